import type { CompressionCodec } from 'hyparquet';
import type { Codec } from '../format.ts';

/** Parquet's names for our codecs, the default first. It has no deflate but the one inside gzip. */
export const PARQUET_CODECS: Record<Codec, CompressionCodec> = {
  snappy: 'SNAPPY',
  none: 'UNCOMPRESSED',
  gzip: 'GZIP',
  zstd: 'ZSTD',
  deflate: 'GZIP',
};
