import type { FormatTraits } from '../format.ts';

export const parquet: FormatTraits = {
  selfDescribing: true,
  columnar: true,
  hasLegacyForm: true,
  hiveClasses: /\.ParquetHiveSerDe /,
  claims: (magic, name) => magic === 'PAR1' || /\.parquet$/i.test(name),
  load: () => import('./index.ts'),
};
