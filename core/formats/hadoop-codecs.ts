import type { ByteSink, ByteSource } from '../batch/bytes.ts';
import { hasCode, getMessage, SluiceError } from '../support/errors.ts';
import { ByteReader, readChunks } from './byte-reader.ts';
import { inflated, MAX_WINDOW_BYTES, zstdBlocks } from './codec-streams.ts';
import { type Decompress, loadCodec, loadDecompress, ZLIB_OPTIONS, ZSTD_MAGIC } from './compression.ts';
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
/** The codecs that are only read. As in Hadoop, a file's suffix tells them. */
const READ_ONLY: Record<string, 'bzip2' | 'lz4' | undefined> = { '.bz2': 'bzip2', '.lz4': 'lz4' };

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

/** The codec that a text file's first bytes or suffix show, if any. Gzip stands in for those that are only read. */
export async function sniffCodec(file: ByteSource): Promise<Codec | undefined> {
  const other = /\.(lzo|lzo_deflate|xz|zip|xlsx?)$/i.exec(file.name);
  if (other) {
    const wayOut = 'Convert it to text, plain or compressed with gzip, bzip2, deflate, lz4, snappy or zstd.';
    throw fileError('UNSUPPORTED', file, ` is a .${other[1]} file, which cannot be read.`, wayOut);
  }
  if (findReadOnly(file)) return 'gzip';
  if (file.size < 4) return undefined;
  const head = await file.read(0, 4);
  if (head.readUInt16BE() === 0x1f8b) return 'gzip';
  if (head.readUInt32LE() === ZSTD_MAGIC) return 'zstd';
  const name = file.name.toLowerCase();
  return (['deflate', 'snappy', 'zstd'] as const).find((codec) => name.endsWith(SUFFIXES[codec]));
}

function findReadOnly({ name }: ByteSource) {
  return READ_ONLY[name.slice(-4).toLowerCase()];
}

/** A file's content in chunks of bounded size, however far it expands. */
export async function* decompressed(file: ByteSource, sniffed: Codec): AsyncGenerator<Uint8Array> {
  if (sniffed === 'none' || file.size === 0) return yield* readChunks(file);
  const codec = findReadOnly(file) ?? sniffed;
  try {
    if (codec === 'snappy') yield* hadoopBlocks(new ByteReader(file), await loadDecompress(codec));
    else if (codec === 'zstd') yield* zstdBlocks(file);
    else if (codec === 'bzip2') yield* (await import('./bzip2.ts')).bzip2Blocks(readChunks(file));
    else if (codec === 'lz4') yield* lz4Blocks(new ByteReader(file));
    else yield* inflated(file, codec);
  } catch (error) {
    if (error instanceof SluiceError && (!hasCode(error, 'BAD_FILE') || error.message.includes(file.name)))
      throw error;
    throw corruptFile(file, `it is not valid ${codec} data (${getMessage(error)})`);
  }
}

/** Hadoop and the `lz4` command share the suffix, but not the framing. */
async function* lz4Blocks(reader: ByteReader): AsyncGenerator<Buffer> {
  const { LZ4_FRAME_MAGIC, lz4Frames } = await import('./lz4.ts');
  await reader.fill(4);
  const isFrame = reader.bytes.readUInt32LE() === LZ4_FRAME_MAGIC;
  yield* isFrame ? lz4Frames(reader) : hadoopBlocks(reader, await loadDecompress('lz4'));
}

/** Each run of blocks follows the size that it has when decompressed, and each block its own. */
export async function* hadoopBlocks(reader: ByteReader, decompress: Decompress): AsyncGenerator<Buffer> {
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
