import type { FormatTraits } from '../format.ts';

export const sequencefile: FormatTraits = {
  selfDescribing: false,
  delimited: 'in-tables',
  firstMisreadDay: Date.UTC(1582, 9, 5) / 86_400_000,
  hiveClasses: /\.(lazy\.LazySimpleSerDe|OpenCSVSerde) .*\.SequenceFileInputFormat$/,
  claims: (magic) => magic === 'SEQ\x06',
  load: () => import('./index.ts'),
};
