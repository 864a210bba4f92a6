import type { Format } from '../format.ts';
import { CODECS, ORC_CODECS, toCodec } from './codecs.ts';

// Reading and writing load apart, so that an import does not wait for the reader's code.
const reader = () => import('./reader.ts');

export const format: Format = {
  codecs: CODECS,
  compressed: 'snappy',
  suffix: () => '.orc',
  recognize: async (file) => (await import('./tail.ts')).recognize(file),
  hiveStorage: ({ codec }) => ({
    inputFormat: 'org.apache.hadoop.hive.ql.io.orc.OrcInputFormat',
    outputFormat: 'org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat',
    serde: 'org.apache.hadoop.hive.ql.io.orc.OrcSerde',
    serdeParameters: { 'serialization.format': '1' },
    tableParameters: { classification: 'orc', 'orc.compress': ORC_CODECS[codec] },
  }),
  parseCodec: ({ tableParameters }) => toCodec(tableParameters['orc.compress']),
  // Trino widens a tinyint only to an int.
  filtersAcross: (_format, narrow, { kind }) => narrow.kind !== 'int8' || kind === 'int8' || kind === 'int32',
  openWriter: async (...given) => (await import('./writer.ts')).openOrcWriter(...given),
  listRowGroups: async (file) => (await import('./stripes.ts')).listStripes(file),
  readFields: async (file) => (await reader()).readFields(file),
  sections: async (file, _format, bytes) => (await reader()).sections(file, bytes),
  read: async (file, request, consume) => (await reader()).read(file, request, consume),
};
