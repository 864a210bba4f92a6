import { FORMATS } from '../../formats/registry.ts';
import { type ColumnType, indexOfField, sameType, getScalar, WIDE } from '../../batch/types.ts';
import { findExistingLayout } from '../../dataset/existing-layout.ts';
import { hasCode } from '../../support/errors.ts';
import type { TargetRequest } from '../sink.ts';
import { planTarget } from './plan.ts';
import type { DecimalColumn } from '../misfits.ts';
import type { FoundTarget, PlannedDirectory } from './target.ts';

/** `planTarget`, with a type for each number of no declared size. New columns that `textColumns` names stay text. */
export async function planDecimals(
  found: FoundTarget,
  request: TargetRequest,
  textColumns: string[],
): Promise<PlannedDirectory> {
  const { fields } = request;
  const types = new Map<number, ColumnType>();
  const decimals: DecimalColumn[] = [];
  const planWithTypes = async (): Promise<PlannedDirectory> => {
    const typed = fields.map((field, index) => ({ ...field, type: types.get(index) ?? field.type }));
    const { writer, plan } = await planTarget(found, { ...request, fields: typed });
    const incoming = writer.incoming.map((own, index) => ({ ...own, type: fields[index].type }));
    return { writer: { ...writer, incoming, decimals }, plan };
  };
  const asked = Object.keys(found.to.table?.columnTypes ?? {}).map((name) => ({ name }));
  const numbers = request.numbers.filter(({ index }) => indexOfField(asked, fields[index].name) < 0);
  if (numbers.length === 0) return planWithTypes();

  const old = await storedLayout(found);
  const stored = (index: number): ColumnType | undefined =>
    old?.fields?.[indexOfField(old.fields, fields[index].name)]?.type;
  for (const { index } of numbers) {
    const type = stored(index);
    if (type && getScalar(type).kind === 'decimal') types.set(index, type);
  }
  const trial = await planWithTypes();
  const { layout, declared } = trial.writer;
  const isBound = !trial.plan.replacesAll || declared;
  for (const { index, source } of numbers) {
    const { name, type } = fields[index];
    const wide: ColumnType = type.kind === 'list' ? { kind: 'list', element: WIDE } : WIDE;
    const isTyped = FORMATS[layout.format.name].selfDescribing && indexOfField(layout.fields, name) >= 0;
    const before = stored(index);
    // An overwrite keeps the choice too, or queries would meet another type from night to night.
    const wasChosen = isTyped && old !== undefined && FORMATS[old.format.name].selfDescribing;
    const isNew = !before || !(isBound || (wasChosen && [type, wide].some((own) => sameType(own, before))));
    if (isNew) types.delete(index);
    if (isNew && isTyped && !textColumns.includes(source)) types.set(index, wide);
    if (types.has(index)) decimals.push({ index, source, isNew });
  }
  return planWithTypes();
}

async function storedLayout(found: FoundTarget): ReturnType<typeof findExistingLayout> {
  if (found.to.table?.ifExists === 'recreate') return undefined;
  // Files that are about to be replaced need not be readable. If they stay, planning the target says so.
  return findExistingLayout(found.dataset, found.catalog?.existing).catch((error: unknown) => {
    if (hasCode(error, 'BAD_FILE', 'UNSUPPORTED')) return undefined;
    throw error;
  });
}
