import { FORMATS } from '../../formats/registry.ts';
import type { Batch } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import { createCaster } from '../../batch/ops/cast.ts';
import { withoutDelimiters } from '../../batch/text/hive-delimiters.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { Layout } from '../../dataset/record.ts';
import { openStore } from '../../store/registry.ts';
import type { StoredRows } from '../sink.ts';
import { hasValues } from './plan.ts';
import type { TargetPlan } from './target.ts';

/** Text takes about this much longer to read than its size in Parquet would. */
const ROW_FORMAT_COST = 2;

/** How a target's rows read back. `latest` is the layout of its last commit. */
export function describeStoredRows(target: TargetPlan, latest: Layout | undefined): StoredRows {
  const { location, layout, incoming, fields, fixed, input, emptyPartition } = target;
  const replacement = layout.format.dialect?.hiveDelimiterReplacement;
  const inFiles = (name: string): Field | undefined => layout.fields[indexOfField(layout.fields, name)];
  const mapColumns = (batch: Batch, change: (column: Column, name: string) => Column): Batch => ({
    ...batch,
    columns: batch.columns.map((column, index) =>
      column.type.kind === 'string' ? change(column, batch.fields[index].name) : column,
    ),
  });
  const withNullPartitions = (batch: Batch): Batch =>
    emptyPartition === 'null'
      ? mapColumns(batch, (column, name) => (inFiles(name) ? column : emptyAsNull(column, batch.rows)))
      : batch;
  const names = layout.fields.map(({ name }) => name);
  return {
    fields: incoming.map(({ name }) => fields[indexOfField(fields, name)]),
    unfilled: names.filter((name) => indexOfField(incoming, name) < 0),
    absent: names.filter((name) => latest && indexOfField(latest.fields, name) < 0),
    keepsText: ({ name }) =>
      replacement === undefined && (emptyPartition !== 'null' || inFiles(name) !== undefined),
    createConverter(wanted) {
      const cast = createCaster(incoming, wanted);
      return (batch) => {
        const rows = withNullPartitions(cast(batch));
        if (replacement === undefined) return rows;
        const clean = (column: Column): Column =>
          withoutDelimiters(column, rows.rows, Buffer.from(replacement), new Column(column.type, 0));
        return mapColumns(rows, (column, name) => (inFiles(name) ? clean(column) : column));
      };
    },
    inScope: (file) => hasValues(file, fixed, layout),
    cost: ({ size }, columns) =>
      size * (FORMATS[layout.format.name].columnar ? columns / layout.fields.length : ROW_FORMAT_COST),
    async read(entry, wanted, consume) {
      const { StoredFile } = await import('../../dataset/stored-file.ts');
      const file = await StoredFile.open(await openStore(location), entry, layout, input);
      await file.read(wanted, undefined, (batch) => consume(withNullPartitions(batch)));
    },
  };
}

function emptyAsNull(column: Column, rows: number): Column {
  const { offsets } = column;
  const valid = column.valid.subarray(0, rows).map((_, row) => Number(offsets[row + 1] > offsets[row]));
  return Object.assign(new Column(column.type, 0), column, { valid });
}
