import type { FormatTraits } from '../format.ts';

export const avro: FormatTraits = {
  selfDescribing: true,
  firstMisreadDay: -Infinity,
  hiveClasses: /\.AvroSerDe /,
  claims: (magic) => magic === 'Obj\x01',
  load: () => import('./index.ts'),
};
