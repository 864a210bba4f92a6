import { getMessage, SluiceError } from '../support/errors.ts';
import type { Codec } from './format.ts';

/** `deflate` has zlib's header and checksum, as Hadoop writes it; Avro's `raw-deflate` has neither. */
export type BlockCodecName = Codec | 'raw-deflate';

/** Throws BAD_FILE, with no file name, if the block is corrupt or would grow past `limit` bytes. */
export type Decompress = (bytes: Uint8Array, limit: number) => Buffer;

/** Compresses whole blocks. With `none`, the result is the input itself, not a copy. */
export interface BlockCodec {
  compress(bytes: Uint8Array): Buffer;
  decompress: Decompress;
}

/** The most that one page or block of a file may hold, once decompressed. */
export const MAX_BLOCK_BYTES = 256 * 1024 * 1024;

export function tooLarge(subject: string): SluiceError {
  return new SluiceError('LIMIT', `${subject} is larger than the limit of ${MAX_BLOCK_BYTES / 2 ** 20} MB.`);
}

// At the libraries' default levels, compressing would take longer than the rest of an import.
const ZSTD_LEVEL = 1;
export const ZLIB_OPTIONS = { level: 1, chunkSize: 256 * 1024 };
export const ZSTD_MAGIC = 0xfd2fb528;

const loaded = new Map<BlockCodecName, Promise<BlockCodec>>();

export function loadCodec(name: BlockCodecName): Promise<BlockCodec> {
  if (!loaded.has(name)) loaded.set(name, loadGuarded(name));
  return loaded.get(name)!;
}

async function load(name: BlockCodecName): Promise<BlockCodec> {
  if (name === 'none') return { compress: asBuffer, decompress: asBuffer };
  if (name === 'snappy') {
    const { compressSync, uncompressSync } = await import('snappy');
    // Without the copy, results are freed only between turns of the event loop, and pile up.
    const options = { copyOutputData: true };
    return {
      compress: (bytes) => compressSync(bytes, options),
      decompress(bytes, limit) {
        checkSize(snappyLength(bytes), limit);
        return uncompressSync(bytes, options) as Buffer;
      },
    };
  }
  if (name === 'zstd') {
    const zstd = await import('@bokuweb/zstd-wasm');
    await zstd.init();
    return {
      compress: (bytes) => asBuffer(zstd.compress(bytes, ZSTD_LEVEL)),
      decompress(bytes, limit) {
        checkSize(parseZstdHeader(asBuffer(bytes)).size, limit);
        return asBuffer(zstd.decompress(bytes, { defaultHeapSize: limit }));
      },
    };
  }
  const zlib = await import('node:zlib');
  const [compress, decompress] = {
    gzip: [zlib.gzipSync, zlib.gunzipSync],
    deflate: [zlib.deflateSync, zlib.inflateSync],
    'raw-deflate': [zlib.deflateRawSync, zlib.inflateRawSync],
  }[name];
  return {
    // A small block would spend most of its time on getting a large buffer.
    compress: (bytes) =>
      compress(bytes, { ...ZLIB_OPTIONS, chunkSize: Math.min(ZLIB_OPTIONS.chunkSize, bytes.length + 64) }),
    decompress: (bytes, limit) => decompress(bytes, { maxOutputLength: Math.max(1, limit) }),
  };
}

async function loadGuarded(name: BlockCodecName): Promise<BlockCodec> {
  const { compress, decompress } = await load(name);
  return { compress, decompress: guarded(name, decompress) };
}

/** Brotli and bare LZ4 blocks are only read. */
export async function loadDecompress(name: BlockCodecName | 'brotli' | 'lz4'): Promise<Decompress> {
  if (name === 'lz4') return guarded(name, (await import('./lz4.ts')).decompressLz4);
  if (name !== 'brotli') return (await loadCodec(name)).decompress;
  const { brotliDecompressSync } = await import('node:zlib');
  return guarded(name, (bytes, limit) =>
    brotliDecompressSync(bytes, { maxOutputLength: Math.max(1, limit) }),
  );
}

function guarded(name: string, decompress: Decompress): Decompress {
  return (bytes, limit) => {
    try {
      const result = decompress(bytes, limit);
      checkSize(result.length, limit);
      return result;
    } catch (cause) {
      const message = `a ${name} block is corrupt or larger than ${limit} bytes (${getMessage(cause)})`;
      throw new SluiceError('BAD_FILE', message, { cause });
    }
  };
}

function checkSize(size: number, limit: number): void {
  if (size > limit) throw new Error(`it claims ${size} bytes`);
}

// Both libraries allocate whatever size a block's header claims, so the claim is read first.

function snappyLength(bytes: Uint8Array): number {
  let length = 0;
  for (let at = 0; at < 5; at++) {
    length += (bytes[at] & 0x7f) * 2 ** (7 * at);
    if (bytes[at] < 0x80) return length;
  }
  throw new Error('it has no length');
}

/** A frame's header in RFC 8878. `size` is its Frame_Content_Size, or 0 where the frame leaves that out. */
export function parseZstdHeader(bytes: Buffer) {
  if (bytes.length < 6 || bytes.readUInt32LE(0) !== ZSTD_MAGIC) throw new Error('a frame has no header');
  const descriptor = bytes[4];
  const singleSegment = (descriptor >> 5) & 1;
  const at = 6 - singleSegment + [0, 1, 2, 4][descriptor & 3];
  const length = at + [singleSegment, 2, 4, 8][descriptor >> 6];
  const stored = bytes.subarray(at, length).reduceRight((sum, byte) => sum * 256 + byte, 0);
  const size = length - at === 2 ? stored + 256 : stored;
  const window = singleSegment ? size : 2 ** (10 + (bytes[5] >> 3));
  return { length, size, window, checksumBytes: descriptor & 4 };
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
