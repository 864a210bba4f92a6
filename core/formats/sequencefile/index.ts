import { evenSections } from '../byte-reader.ts';
import type { Format } from '../format.ts';
import { HADOOP_CODECS } from '../hadoop-codecs.ts';
import { parseDialect, describeSerDe } from '../text/serde.ts';
import { readHeader } from './header.ts';
import { read } from './read.ts';
import { openWriter } from './write.ts';

export const format: Format = {
  codecs: HADOOP_CODECS,
  compressed: 'gzip',
  suffix: () => '',
  recognize: async (file) => (await readHeader(file)).codec,

  parseDialect,
  hiveStorage: ({ dialect }, fields) => ({
    inputFormat: 'org.apache.hadoop.mapred.SequenceFileInputFormat',
    outputFormat: 'org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat',
    ...describeSerDe(dialect, fields),
    tableParameters: {},
  }),

  openWriter,
  sections: async (file, _format, bytes) => evenSections(file, bytes),
  read,
};
