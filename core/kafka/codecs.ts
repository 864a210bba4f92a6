// A record batch's codecs. Each works on a whole batch, without waiting.
import { type BlockCodec, loadCodec, parseZstdHeader } from '../formats/compression.ts';
import { LZ4_FRAME_MAGIC } from '../formats/lz4.ts';
import { getMessage, SluiceError } from '../support/errors.ts';
import { memoize } from '../support/memoize.ts';

export { crc32c } from '@platformatic/wasm-utils/bundled';

/** In the order of their numbers, which are the low three bits of a batch's attributes. */
export const KAFKA_CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;

export type KafkaCodecName = (typeof KAFKA_CODECS)[number];

/** The stream of snappy-java, with its two version numbers. librdkafka writes a bare block instead. */
const XERIAL_HEADER = Buffer.from('\x82SNAPPY\0\0\0\0\x01\0\0\0\x01', 'latin1');
const XERIAL_MAGIC = XERIAL_HEADER.subarray(0, 8);
const ZSTD_BLOCK_BYTES = 128 * 1024;
const LZ4_MOST_RATIO = 255;

const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
const join = (pieces: Buffer[]) => (pieces.length === 1 ? pieces[0] : Buffer.concat(pieces));

/** `decompress` throws BAD_FILE if the bytes are corrupt or would grow past its limit. */
export const loadKafkaCodec = memoize(async (name: KafkaCodecName): Promise<BlockCodec> => {
  const { compress, decompress } = await load(name);
  return {
    compress,
    decompress(bytes, limit) {
      try {
        const result = decompress(bytes, limit);
        if (result.length > limit) throw new Error(`it has ${result.length} bytes`);
        return result;
      } catch (cause) {
        if (cause instanceof SluiceError) throw cause;
        const problem = `a ${name} block is corrupt or larger than ${limit} bytes (${getMessage(cause)})`;
        throw new SluiceError('BAD_FILE', problem, { cause });
      }
    },
  };
});

async function load(name: KafkaCodecName): Promise<BlockCodec> {
  if (name === 'lz4') {
    const { lz4Compress, lz4Decompress } = await import('@platformatic/wasm-utils/bundled');
    return {
      compress: (bytes) => lz4Compress(asBuffer(bytes)),
      decompress(bytes, limit) {
        // The library knows no limit. Writers fill all blocks but the last, so the bound is close.
        if (measureLz4(asBuffer(bytes)) > 2 * limit + 2 ** 22) throw new Error('it has too many blocks');
        return lz4Decompress(asBuffer(bytes));
      },
    };
  }
  const codec = await loadCodec(name);
  if (name === 'snappy') return withXerialFraming(codec);
  if (name !== 'zstd') return codec;
  return { ...codec, decompress: (bytes, limit) => decompressZstd(codec, asBuffer(bytes), limit) };
}

function withXerialFraming({ compress, decompress }: BlockCodec): BlockCodec {
  return {
    compress(bytes) {
      const block = compress(bytes);
      const framed = Buffer.concat([XERIAL_HEADER, Buffer.alloc(4), block]);
      framed.writeUInt32BE(block.length, XERIAL_HEADER.length);
      return framed;
    },
    decompress(given, limit) {
      const bytes = asBuffer(given);
      if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return decompress(bytes, limit);
      const pieces: Buffer[] = [];
      for (let at = XERIAL_HEADER.length, room = limit; at < bytes.length; room -= pieces.at(-1)!.length) {
        const end = at + 4 + bytes.readUInt32BE(at);
        pieces.push(decompress(bytes.subarray(at + 4, end), room));
        at = end;
      }
      return join(pieces);
    },
  };
}

/** Java's frames do not state their size, and the library then allocates all that it is allowed. Their blocks give a bound. */
function decompressZstd({ decompress }: BlockCodec, bytes: Buffer, limit: number): Buffer {
  const pieces: Buffer[] = [];
  for (let at = 0, room = limit; at < bytes.length; room -= pieces.at(-1)!.length) {
    const start = at;
    const { length, checksumBytes } = parseZstdHeader(bytes.subarray(at));
    let most = 0;
    at += length;
    for (let isLast = false; !isLast; most += ZSTD_BLOCK_BYTES) {
      const header = bytes.readUIntLE(at, 3);
      isLast = (header & 1) === 1;
      at += 3 + ((header & 6) === 2 ? 1 : header >> 3);
    }
    at += checksumBytes;
    pieces.push(decompress(bytes.subarray(start, at), Math.min(most, room)));
  }
  return join(pieces);
}

/** The most that the one frame of a batch can grow to. */
function measureLz4(bytes: Buffer): number {
  if (bytes.readUInt32LE(0) !== LZ4_FRAME_MAGIC) throw new Error('a frame has no header');
  const flags = bytes[4];
  const blockBytes = 2 ** (8 + 2 * ((bytes[5] >> 4) & 7));
  let [at, most] = [flags & 0x08 ? 15 : 7, 0];
  for (let word; (word = bytes.readUInt32LE(at)) !== 0;) {
    const length = word & 0x7fffffff;
    most += Math.min(blockBytes, length * LZ4_MOST_RATIO);
    at += 4 + length + (flags & 0x10 ? 4 : 0);
  }
  if (at + 4 + (flags & 0x04) !== bytes.length) throw new Error('its frame does not end where it does');
  return most;
}
