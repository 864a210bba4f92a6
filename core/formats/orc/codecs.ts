import type { BlockCodecName } from '../compression.ts';
import type { Codec } from '../format.ts';

/** CompressionKind, by its number. */
export const COMPRESSIONS = ['NONE', 'ZLIB', 'SNAPPY', 'LZO', 'LZ4', 'ZSTD', 'BROTLI'] as const;
export type Compression = (typeof COMPRESSIONS)[number];

/** ORC's names for our codecs, the default first. */
export const ORC_CODECS = {
  snappy: 'SNAPPY',
  none: 'NONE',
  deflate: 'ZLIB',
  gzip: 'ZLIB',
  zstd: 'ZSTD',
} as const satisfies Record<Codec, Compression>;

export const CODECS = Object.keys(ORC_CODECS) as Codec[];

export const BLOCK_CODECS = {
  NONE: 'none',
  ZLIB: 'raw-deflate',
  SNAPPY: 'snappy',
  ZSTD: 'zstd',
  LZ4: 'lz4',
  BROTLI: 'brotli',
} as const satisfies Partial<Record<Compression, BlockCodecName | 'lz4' | 'brotli'>>;

/** The default stands in for a compression that is only read. */
export function toCodec(compression: string | undefined): Codec {
  return CODECS.find((codec) => ORC_CODECS[codec] === compression?.toUpperCase()) ?? CODECS[0];
}
