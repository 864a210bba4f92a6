import type { FormatTraits } from '../format.ts';

export const orc: FormatTraits = {
  selfDescribing: true,
  mayNumberColumns: true,
  positionProperties: ['orc.force.positional.evolution', 'orc.column.index.access'],
  columnar: true,
  firstMisreadDay: Date.UTC(1582, 9, 5) / 86_400_000,
  hiveClasses: /\.OrcSerde /,
  claims: (magic, name) => magic.startsWith('ORC') || /\.orc$/i.test(name),
  load: () => import('./index.ts'),
};
