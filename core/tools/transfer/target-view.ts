import { createCaster } from '../../batch/ops/cast.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { Transforms } from '../../job/transforms.ts';
import type { PlannedTarget, StoredRows } from '../../sinks/sink.ts';
import type { TargetView } from '../../sources/source.ts';
import { lineage } from '../../transform/lineage.ts';

/** A target as its source sees it, back through the converters. `converted` are the columns that those deliver. */
export function viewTarget(
  fields: readonly Field[],
  transforms: Transforms[],
  converted: readonly Field[],
  target: PlannedTarget,
): TargetView {
  const { stored, mustBeNew = false, deletesMissing, deleteBy = [], replacesBy, comparison } = target;
  const trace = (key: number[]) =>
    traceKey(
      fields,
      transforms,
      key.map((index) => converted[index]),
    );
  const sourceField = (column: string): Field => fields[indexOfField(fields, column)];
  const storedField = (column: string): Field | undefined => {
    const { name, converters } = lineage(transforms, column);
    const isText = sourceField(column).type.kind === 'string';
    const field = stored?.fields[indexOfField(converted, name)];
    if (converters.some(({ type }) => isText || type !== 'one-line')) return undefined;
    return field && (!isText || stored.keepsText(field)) ? field : undefined;
  };
  return {
    columns: (stored?.fields ?? converted).map(({ name }) => name),
    unfilled: stored?.unfilled ?? [],
    absent: stored?.absent ?? [],
    mustBeNew,
    spans: comparison?.spans,
    keyColumns: deletesMissing ? (trace(deleteBy) ?? fields.map(({ name }) => name)) : undefined,
    mergeColumns: replacesBy && (trace(replacesBy) ?? []),
    keepsOrder: target.keepsOrder,
    // A target that cannot be read back holds no column, and has no file to ask about.
    rows: {
      holds(column, spelled) {
        const kind = storedField(column)?.type.kind;
        return (
          kind !== undefined && !(spelled && sourceField(column).type.kind === 'string' && kind !== 'string')
        );
      },
      inScope: (file) => stored!.inScope(file),
      cost: (file, columns) => stored!.cost(file, columns),
      read(file, columns, consume) {
        const [own, wanted] = [columns.map((column) => storedField(column)!), columns.map(sourceField)];
        const cast = createCaster(
          own.map(({ type }, at) => ({ name: wanted[at].name, type })),
          wanted,
        );
        return stored!.read(file, own, (batch) => consume(cast(batch)));
      },
    },
  };
}

/** The source's columns that a key is made of. Undefined where a module or a JSON path may take it from any. */
function traceKey(fields: readonly Field[], transforms: Transforms[], key: Field[]): string[] | undefined {
  const names = fields.map(({ name }) => name);
  const isOpaque = transforms.some(({ converters = [] }) =>
    converters.some(({ type }) => type === 'module' || type === 'json'),
  );
  const isInKey = (column: string): boolean => indexOfField(key, lineage(transforms, column).name) >= 0;
  return isOpaque || !names.some(isInKey) ? undefined : names.filter(isInKey);
}

/** The target's columns that the source can vouch for, which are all but those that name the run. */
export function listComparable(transforms: Transforms[], { fields }: StoredRows): Field[] {
  const perRun = transforms
    .flatMap(({ converters = [] }) => converters)
    .flatMap((settings) => (settings.type === 'run' ? { name: settings.column } : []));
  return fields.filter(({ name }) => indexOfField(perRun, name) < 0);
}
