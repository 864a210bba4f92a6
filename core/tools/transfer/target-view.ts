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
  const pick = (key: number[]): Field[] => key.map((index) => converted[index]);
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
    keyColumns: deletesMissing ? listKeyInputs(fields, transforms, pick(deleteBy)) : undefined,
    mergeColumns: replacesBy && traceKey(fields, transforms, pick(replacesBy)),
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

/** The source's columns that a key is made of, or that its JSON paths begin at. What a module reads is not known. */
function traceKey(fields: readonly Field[], transforms: Transforms[], key: Field[]): string[] {
  const isInKey = (column: string): boolean => indexOfField(key, lineage(transforms, column).name) >= 0;
  const documents = transforms
    .flatMap(({ converters = [] }) => converters)
    .flatMap((each) =>
      each.type === 'json' && each.fields.some(({ name }) => isInKey(name)) ? { name: each.column } : [],
    );
  const isDocument = (column: string): boolean =>
    [column, lineage(transforms, column).name].some((name) => indexOfField(documents, name) >= 0);
  return fields.map(({ name }) => name).filter((name) => isInKey(name) || isDocument(name));
}

/** The source's columns that the converters need to give a key. A module or a JSON path may take it from any. */
function listKeyInputs(fields: readonly Field[], transforms: Transforms[], key: Field[]): string[] {
  const isOpaque = transforms.some(({ converters = [] }) =>
    converters.some(({ type }) => type === 'module' || type === 'json'),
  );
  const traced = traceKey(fields, transforms, key);
  return isOpaque || traced.length === 0 ? fields.map(({ name }) => name) : traced;
}

/** The target's columns that the source can vouch for, which are all but those that name the run. */
export function listComparable(transforms: Transforms[], { fields }: StoredRows): Field[] {
  const perRun = transforms
    .flatMap(({ converters = [] }) => converters)
    .flatMap((settings) => (settings.type === 'run' ? { name: settings.column } : []));
  return fields.filter(({ name }) => indexOfField(perRun, name) < 0);
}
