import type { Batch, BatchConsumer } from '../../batch/batch.ts';
import { createCaster } from '../../batch/ops/cast.ts';
import { Column } from '../../batch/column.ts';
import { withoutDelimiters } from '../../batch/text/hive-delimiters.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { Description, Session } from '../../databases/database.ts';
import type { DataFile } from '../../dataset/record.ts';
import type { Transforms } from '../../job/transforms.ts';
import { openStore } from '../../store/registry.ts';
import type { Chain } from '../../transform/index.ts';
import { StoredFile } from '../../dataset/stored-file.ts';
import type { TargetPlan } from '../../sinks/directory/target.ts';

/** Values of the first field, as text, with both ends included. Null is an open end, and the lowest value is NULL. */
export type Span = [from: string | null, to: string | null];

/** Reads one side as batches of the given fields. It may leave out the rows that lie in none of `spans`. */
export type Side = (fields: readonly Field[], consume: BatchConsumer, spans?: Span[]) => Promise<void>;

/** The target's columns that the source can vouch for. */
export function comparableFields(stages: Transforms[], { fields, incoming }: TargetPlan): Field[] {
  const perRun = stages
    .flatMap(({ converters = [] }) => converters)
    .flatMap((settings) => (settings.type === 'run' ? { name: settings.column } : []));
  return fields.filter(({ name }) => indexOfField(incoming, name) >= 0 && indexOfField(perRun, name) < 0);
}

/** The source's rows as an import would write them. `converted` says that values may differ from the server's. */
export function sourceSide(
  session: Session,
  description: Description,
  chain: Chain,
  { layout, incoming, emptyPartition }: TargetPlan,
  converted: boolean,
): Side {
  const replacement = layout.format.dialect?.hiveDelimiterReplacement;
  const conditionFor = (key: Field, spans: Span[]): string | undefined => {
    const column = description.fields[indexOfField(incoming, key.name)] as Field | undefined;
    // Only integers are sure to have the same order here and on the server.
    if (converted || !column || ![column, key].every(({ type }) => type.kind.startsWith('int')))
      return undefined;
    const sql = session.columnSql(description, column.name);
    const inSpan = ([from, to]: Span): string => {
      if (from !== null) return to === null ? `${sql} >= ${from}` : `${sql} BETWEEN ${from} AND ${to}`;
      return to === null ? '1 = 1' : `${sql} <= ${to} OR ${sql} IS NULL`;
    };
    return `(${spans.map(inSpan).join(' OR ')})`;
  };
  return async (fields, consume, spans) => {
    const cast = createCaster(incoming, fields);
    await session.read(description, { condition: spans && conditionFor(fields[0], spans) }, (batch) => {
      const kept = cast(chain.apply(batch).kept);
      const rows = emptyPartition === 'null' ? withNullPartitions(kept, layout.fields) : kept;
      return consume(
        replacement === undefined ? rows : withoutHiveDelimiters(rows, layout.fields, replacement),
      );
    });
  };
}

/** The rows of a dataset's files, with the columns that their directories hold. */
export function lakeSide({ location, layout, input, emptyPartition }: TargetPlan, files: DataFile[]): Side {
  return async (fields, consume) => {
    const store = await openStore(location);
    for (const entry of files) {
      const file = await StoredFile.open(store, entry, layout, input);
      await file.read(fields, undefined, (batch) =>
        consume(emptyPartition === 'null' ? withNullPartitions(batch, layout.fields) : batch),
      );
    }
  };
}

function withNullPartitions(batch: Batch, inFiles: Field[]): Batch {
  const columns = batch.columns.map((column, index) => {
    if (column.type.kind !== 'string' || indexOfField(inFiles, batch.fields[index].name) >= 0) return column;
    const { offsets } = column;
    const valid = column.valid
      .subarray(0, batch.rows)
      .map((_, row) => Number(offsets[row + 1] > offsets[row]));
    return Object.assign(new Column(column.type, 0), column, { valid });
  });
  return { ...batch, columns };
}

function withoutHiveDelimiters(batch: Batch, inFiles: Field[], replacement: string): Batch {
  const columns = batch.columns.map((column, index) => {
    const field = inFiles[indexOfField(inFiles, batch.fields[index].name)] as Field | undefined;
    if (field?.type.kind !== 'string') return column;
    return withoutDelimiters(column, batch.rows, Buffer.from(replacement), new Column(column.type, 0));
  });
  return { ...batch, columns };
}
