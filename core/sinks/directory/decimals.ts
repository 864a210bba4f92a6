import { type ColumnType, type Field, indexOfField, JDBC, sameType } from '../../batch/types.ts';
import type { Description } from '../../databases/database.ts';
import { hasCode } from '../../support/errors.ts';
import type { Transforms } from '../../job/transforms.ts';
import { existingLayout } from '../../dataset/existing-layout.ts';
import { type FoundTarget, planTarget, type TargetPlan } from './target.ts';

/*
 * A number of no declared size is read as the server's text, and becomes a decimal only on its way into a target.
 * So row hashes, converters and text files get the same digits, whatever type another target or run chose.
 */

export const WIDE = { kind: 'decimal', precision: 38, scale: 18 } as const;
const TEXT_FORMATS = ['text', 'sequencefile'];
const UNMAPPED: (number | undefined)[] = [JDBC.NUMERIC, JDBC.DECIMAL, JDBC.ARRAY];

/** A number of no declared size that a target holds as a decimal. */
export interface DecimalColumn {
  /** Among the columns that the stages deliver. */
  index: number;
  /** Its name in the source. */
  source: string;
  /** The dataset does not have it yet, so it can still become text. */
  isNew: boolean;
}

/** `planTarget`, with a type for each number of no declared size. New columns that `textColumns` names stay text. */
export async function planDecimals(
  found: FoundTarget,
  fields: readonly Field[],
  options: Parameters<typeof planTarget>[2],
  {
    columns,
    stages,
    textColumns = [],
  }: Pick<Description, 'columns'> & { stages: Transforms[]; textColumns?: string[] },
): Promise<{ target: TargetPlan; decimals: DecimalColumn[] }> {
  const plan = async (types: Map<number, ColumnType>): Promise<TargetPlan> => {
    const typed = fields.map((field, index) => ({ ...field, type: types.get(index) ?? field.type }));
    const target = await planTarget(found, typed, options);
    return {
      ...target,
      incoming: target.incoming.map((own, index) => ({ ...own, type: fields[index].type })),
    };
  };
  const asked = Object.keys(found.to.table?.columnTypes ?? {}).map((name) => ({ name }));
  const numbers = unconstrainedNumbers(columns, stages, fields).filter(
    ({ index }) => indexOfField(asked, fields[index].name) < 0,
  );
  if (numbers.length === 0) return { target: await plan(new Map()), decimals: [] };

  const old = await storedLayout(found);
  const stored = (index: number): ColumnType | undefined =>
    old?.fields?.[indexOfField(old.fields, fields[index].name)]?.type;
  const types = new Map<number, ColumnType>();
  for (const { index } of numbers) {
    const type = stored(index);
    if (type && kindOf(type) === 'decimal') types.set(index, type);
  }
  const { layout, replacesAll, declared } = await plan(types);
  const isBound = !replacesAll || declared;
  const decimals: DecimalColumn[] = [];
  for (const { index, source } of numbers) {
    const { name, type } = fields[index];
    const wide: ColumnType = type.kind === 'list' ? { kind: 'list', element: WIDE } : WIDE;
    const isTyped = !TEXT_FORMATS.includes(layout.format.name) && indexOfField(layout.fields, name) >= 0;
    const before = stored(index);
    // An overwrite keeps the choice too, or queries would meet another type from night to night.
    const wasChosen = isTyped && !TEXT_FORMATS.includes(old?.format.name ?? '');
    const isNew = !before || !(isBound || (wasChosen && [type, wide].some((own) => sameType(own, before))));
    if (isNew) types.delete(index);
    if (isNew && isTyped && !textColumns.includes(source)) types.set(index, wide);
    if (types.has(index)) decimals.push({ index, source, isNew });
  }
  return { target: await plan(types), decimals };
}

/** The stages' columns that are still such a number: no mapping, cast or mask has chosen their type. */
function unconstrainedNumbers(
  columns: Description['columns'],
  stages: Transforms[],
  fields: readonly Field[],
): Pick<DecimalColumn, 'index' | 'source'>[] {
  let followed = columns.flatMap(({ name, unconstrained }) => (unconstrained ? { name, source: name } : []));
  for (const converter of stages.flatMap(({ converters = [] }) => converters)) {
    if (converter.type !== 'rename' && converter.type !== 'cast') continue;
    const named = Object.entries(converter.columns).map(([name, to]) => ({ name, to }));
    followed = followed.flatMap((column) => {
      const at = indexOfField(named, column.name);
      if (at < 0) return column;
      return converter.type === 'rename' ? { ...column, name: named[at].to } : [];
    });
  }
  return fields.flatMap(({ name, type, jdbcType }, index) => {
    const source = followed.find((column) => column.name === name)?.source;
    return source !== undefined && kindOf(type) === 'string' && UNMAPPED.includes(jdbcType)
      ? { index, source }
      : [];
  });
}

async function storedLayout(found: FoundTarget): ReturnType<typeof existingLayout> {
  if (found.to.table?.ifExists === 'recreate') return undefined;
  // Files that are about to be replaced need not be readable. If they stay, planning the target says so.
  return existingLayout(found).catch((error: unknown) => {
    if (hasCode(error, 'BAD_FILE', 'UNSUPPORTED')) return undefined;
    throw error;
  });
}

function kindOf(type: ColumnType): ColumnType['kind'] {
  return type.kind === 'list' ? type.element.kind : type.kind;
}
