import type { Format } from '../format.ts';
import { filtersAcross } from './schema.ts';

// Reading and writing load apart, so that an import does not wait for the reader's code.
const reader = () => import('./reader.ts');

export const format: Format = {
  codecs: ['snappy', 'none', 'gzip', 'deflate', 'zstd'],
  compressed: 'snappy',
  suffix: () => '.parquet',
  hiveStorage: () => ({
    inputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat',
    outputFormat: 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat',
    serde: 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe',
    serdeParameters: { 'serialization.format': '1' },
    tableParameters: { classification: 'parquet' },
  }),
  filtersAcross: ({ legacy = false }, narrow, wide) => filtersAcross(narrow, wide, legacy),
  openWriter: async (fileFormat, fields, sink, expectedRows) =>
    (await import('./writer.ts')).openParquetWriter(fileFormat, fields, sink, { expectedRows }),
  readFields: async (file) => (await reader()).readFields(file),
  sections: async (file, _format, bytes) => (await reader()).sections(file, bytes),
  read: async (file, request, consume) => (await reader()).read(file, request, consume),
};
