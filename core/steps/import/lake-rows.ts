import { createCaster } from '../../batch/ops/cast.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { Description } from '../../databases/database.ts';
import type { Transforms } from '../../job/transforms.ts';
import { openStore } from '../../store/registry.ts';
import { lineage } from '../../transform/lineage.ts';
import type { LakeRows } from '../../sources/sql/incremental/survey.ts';
import type { TargetPlan } from '../../sinks/directory/target.ts';

/** Text takes about this much longer to read than its size in Parquet would. */
const ROW_FORMAT_COST = 2;

/** A target's files as rows of its source. `converted` are the columns that the stages deliver. */
export function lakeRows(
  { fields }: Description,
  stages: Transforms[],
  converted: readonly Field[],
  target: TargetPlan,
): LakeRows {
  const { location, layout, incoming } = target;
  const sourceField = (column: string): Field => fields[indexOfField(fields, column)];
  const storedField = (column: string): Field | undefined => {
    const { name, converters } = lineage(stages, column);
    const isText = sourceField(column).type.kind === 'string';
    if (converters.some(({ type }) => isText || type !== 'one-line')) return undefined;
    if (isText && layout.format.dialect?.hiveDelimiterReplacement !== undefined) return undefined;
    const stored =
      target.fields[indexOfField(target.fields, incoming[indexOfField(converted, name)]?.name ?? '')];
    // An empty partition value may have become NULL.
    if (isText && target.emptyPartition === 'null' && stored && indexOfField(layout.fields, stored.name) < 0)
      return undefined;
    return stored;
  };
  return {
    holds(column, spelled) {
      const kind = storedField(column)?.type.kind;
      return (
        kind !== undefined && !(spelled && sourceField(column).type.kind === 'string' && kind !== 'string')
      );
    },
    cost: ({ size }, columns) =>
      size * (layout.format.name === 'parquet' ? columns / layout.fields.length : ROW_FORMAT_COST),
    async read(entry, columns, consume) {
      const { StoredFile } = await import('../../dataset/stored-file.ts');
      const stored = columns.map((column) => storedField(column)!);
      const wanted = columns.map(sourceField);
      const cast = createCaster(
        stored.map(({ type }, at) => ({ name: wanted[at].name, type })),
        wanted,
      );
      const file = await StoredFile.open(await openStore(location), entry, layout, target.input);
      await file.read(stored, undefined, (batch) => consume(cast(batch)));
    },
  };
}
