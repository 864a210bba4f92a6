import type { ByteSink, ByteSource } from '../batch/bytes.ts';
import { hasCode, getMessage, SluiceError } from '../support/errors.ts';
import { ByteReader, readChunks } from './byte-reader.ts';
import { loadCodec, parseZstdHeader, ZLIB_OPTIONS, ZSTD_MAGIC } from './compression.ts';
import { corruptFile, fileError } from './errors.ts';
import type { Codec } from './format.ts';

// The byte streams of Hadoop's codecs, which hold whole text files and the blocks of SequenceFiles.

export const HADOOP_CODECS: readonly Codec[] = ['none', 'gzip', 'deflate', 'snappy', 'zstd'];
export const SUFFIXES: Record<Codec, string> = {
  none: '',
  gzip: '.gz',
  deflate: '.deflate',
  snappy: '.snappy',
  zstd: '.zst',
};

/** Hadoop reads a snappy block through a buffer of 256 KiB, which must hold it even if it grew. */
const SNAPPY_BLOCK_BYTES = 128 * 1024;
/** The largest snappy block or zstd window that is read. */
const MAX_WINDOW_BYTES = 128 * 1024 * 1024;
const LONGEST_ZSTD_HEADER = 18;

/** Makes one whole stream. Those of snappy and zstd can follow one another in a file. */
export async function loadCompressor(codec: Codec): Promise<(bytes: Uint8Array) => Buffer> {
  const { compress } = await loadCodec(codec);
  if (codec !== 'snappy') return compress;
  return (bytes) => {
    const parts = [];
    for (let at = 0; at < bytes.length; at += SNAPPY_BLOCK_BYTES) {
      const block = bytes.subarray(at, at + SNAPPY_BLOCK_BYTES);
      const [sizes, compressed] = [Buffer.alloc(8), compress(block)];
      sizes.writeInt32BE(block.length, 0);
      sizes.writeInt32BE(compressed.length, 4);
      parts.push(sizes, compressed);
    }
    return parts.length > 0 ? Buffer.concat(parts) : Buffer.alloc(4);
  };
}

export interface CompressingSink extends ByteSink {
  /** Writes the last bytes, which may be none, and the stream's ending. */
  end(bytes: Uint8Array): Promise<void>;
}

export async function compressInto(sink: ByteSink, codec: Codec): Promise<CompressingSink> {
  if (codec === 'gzip' || codec === 'deflate') return zlibInto(sink, codec);
  const compress = await loadCompressor(codec);
  const write = (bytes: Uint8Array) => sink.write(compress(bytes));
  return { write, end: write };
}

/** Zlib works on another thread, on one chunk, while the caller makes the next. */
async function zlibInto(sink: ByteSink, codec: 'gzip' | 'deflate'): Promise<CompressingSink> {
  const [zlib, { finished }] = await Promise.all([import('node:zlib'), import('node:stream/promises')]);
  const stream = (codec === 'gzip' ? zlib.createGzip : zlib.createDeflate)(ZLIB_OPTIONS);
  const ready: Buffer[] = [];
  const ended = finished(stream.on('data', (chunk: Buffer) => ready.push(chunk)));
  ended.catch(() => {});
  let working: Promise<unknown> | undefined;
  const drain = async () => {
    for (const chunk of ready.splice(0)) await sink.write(chunk);
  };
  return {
    async write(bytes) {
      const copy = Buffer.from(bytes);
      await working;
      working = new Promise((resolve) => stream.write(copy, resolve));
      await drain();
    },
    async end(bytes) {
      stream.end(bytes);
      await ended;
      await drain();
    },
  };
}

/** The codec that a text file's first bytes or suffix show, if any. */
export async function sniffCodec(file: ByteSource): Promise<Codec | undefined> {
  const other = /\.(bz2|lz4|lzo|lzo_deflate|xz|zip|xlsx?|orc)$/i.exec(file.name);
  if (other) {
    const wayOut = 'Convert it to text, plain or compressed with gzip, deflate, snappy or zstd.';
    throw fileError('UNSUPPORTED', file, ` is a .${other[1]} file, which cannot be read.`, wayOut);
  }
  if (file.size < 4) return undefined;
  const head = await file.read(0, 4);
  if (head.readUInt16BE() === 0x1f8b) return 'gzip';
  if (head.readUInt32LE() === ZSTD_MAGIC) return 'zstd';
  const name = file.name.toLowerCase();
  return (['deflate', 'snappy', 'zstd'] as const).find((codec) => name.endsWith(SUFFIXES[codec]));
}

/** A file's content in chunks of bounded size, however far it expands. */
export async function* decompressed(file: ByteSource, codec: Codec): AsyncGenerator<Uint8Array> {
  if (codec === 'none' || file.size === 0) return yield* readChunks(file);
  try {
    if (codec === 'snappy') yield* snappyBlocks(file);
    else if (codec === 'zstd') yield* zstdBlocks(file);
    else yield* inflated(file, codec);
  } catch (error) {
    if (error instanceof SluiceError && (!hasCode(error, 'BAD_FILE') || error.message.includes(file.name)))
      throw error;
    throw corruptFile(file, `it is not valid ${codec} data (${getMessage(error)})`);
  }
}

async function* inflated(file: ByteSource, codec: 'gzip' | 'deflate'): AsyncGenerator<Buffer> {
  const [zlib, { pipeline }] = await Promise.all([import('node:zlib'), import('node:stream')]);
  const { chunkSize } = ZLIB_OPTIONS;
  const stream = (codec === 'gzip' ? zlib.createGunzip : zlib.createInflate)({ chunkSize });
  // A failure of either part reaches the loop over the stream.
  yield* pipeline(readChunks(file), stream, () => {});
  if (stream.bytesWritten < file.size) throw corruptFile(file, `other bytes follow its ${codec} data`);
}

async function* snappyBlocks(file: ByteSource): AsyncGenerator<Buffer> {
  const { decompress } = await loadCodec('snappy');
  const reader = new ByteReader(file);
  const takeSize = async () => (await reader.take(4)).readUInt32BE();
  while (reader.remaining > 0) {
    for (let left = await takeSize(); left > 0;) {
      const size = await takeSize();
      if (size > MAX_WINDOW_BYTES) throw new Error("Hadoop's block framing is missing");
      const block = decompress(await reader.take(size), Math.min(left, MAX_WINDOW_BYTES));
      left -= block.length;
      yield block;
    }
  }
}

/** Follows the framing of RFC 8878, to check each window's size and to hand the decoder one block at a time. */
async function* zstdBlocks(file: ByteSource): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import('fzstd');
  const reader = new ByteReader(file);
  while (reader.remaining > 0) {
    await reader.fill(Math.max(8, Math.min(LONGEST_ZSTD_HEADER, reader.remaining)));
    const { bytes, at } = reader;
    if (bytes.readUInt32LE(at) >>> 4 === 0x184d2a5) {
      await reader.take(8 + Math.min(bytes.readUInt32LE(at + 4), MAX_WINDOW_BYTES));
      continue;
    }
    const { length, window, checksumBytes } = parseZstdHeader(bytes.subarray(at));
    if (window > MAX_WINDOW_BYTES) throw new Error(`its window is larger than ${MAX_WINDOW_BYTES} bytes`);

    const ready: Uint8Array[] = [];
    const decoder = new Decompress((block) => ready.push(block));
    decoder.push(await reader.take(length));
    for (let last = false; !last;) {
      await reader.fill(3);
      const block = reader.bytes.readUIntLE(reader.at, 3);
      last = (block & 1) === 1;
      const isRun = (block & 6) === 2;
      decoder.push(await reader.take(3 + (isRun ? 1 : block >> 3) + (last ? checksumBytes : 0)), last);
      yield* ready.splice(0);
    }
  }
}
