import { evenSections } from '../byte-reader.ts';
import type { Format } from '../format.ts';
import { sniffCodec } from './codecs.ts';
import { chooseStoredAs, parseStoredAs, createSchema, storedFields } from './schema.ts';
import { openWriter } from './writer.ts';

export const format: Format = {
  codecs: ['none', 'deflate', 'gzip', 'snappy', 'zstd'],
  compressed: 'deflate',
  suffix: () => '.avro',
  recognize: sniffCodec,

  storedFields,
  chooseStoredAs,
  parseStoredAs,
  // Trino fails on a char(n) that ends in a space.
  declaredType: (type) => type.replace(/^char/, 'varchar'),
  hiveStorage: ({ recordName }, fields) => {
    const literal = { 'avro.schema.literal': createSchema(fields, recordName) };
    return {
      inputFormat: 'org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat',
      outputFormat: 'org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat',
      serde: 'org.apache.hadoop.hive.serde2.avro.AvroSerDe',
      // Athena looks among the SerDe's parameters, and Hive lets the table's win.
      serdeParameters: literal,
      tableParameters: { ...literal, classification: 'avro' },
    };
  },

  openWriter,
  sections: async (file, _format, bytes) => evenSections(file, bytes),
  readFields: async (file) => (await import('./reader.ts')).readFields(file),
  read: async (file, request, consume) => (await import('./reader.ts')).read(file, request, consume),
};
