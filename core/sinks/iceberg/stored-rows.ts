import { createBatch } from '../../batch/batch.ts';
import { appendRows, everyRow } from '../../batch/ops/take.ts';
import { createCaster, widens } from '../../batch/ops/cast.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import { openScanFile, readLiveRows } from '../../iceberg/deletes.ts';
import { hasConstants } from '../../iceberg/proposal.ts';
import { type Columns, describeColumns } from '../../iceberg/scan.ts';
import { parsePartitionText } from '../../iceberg/types.ts';
import type { Target } from '../../job/schema.ts';
import { toIncoming } from '../columns.ts';
import type { StoredRows, TargetRequest } from '../sink.ts';
import { findMarker } from './mirror.ts';
import type { FoundTable, TableWriter } from './target.ts';

/** The partitions whose values the job gives, as it spells them and as the table does. */
export function findFixed(
  { partitions = [], emptyPartition }: Target,
  fields: Field[],
): Pick<TableWriter, 'fixed' | 'constants'> {
  const given = partitions.flatMap(({ name, value }) => {
    const field = fields[indexOfField(fields, name)] as Field | undefined;
    return field && value !== undefined ? { field, value } : [];
  });
  const isNull = ({ type }: Field, value: string): boolean =>
    value === '' && (emptyPartition === 'null' || type.kind !== 'string');
  return {
    fixed: Object.fromEntries(given.map(({ field, value }) => [field.name, value])),
    constants: Object.fromEntries(
      given.map(({ field, value }) => [
        field.id,
        parsePartitionText(field, isNull(field, value) ? null : value),
      ]),
    ),
  };
}

/** `columns` has one for each of `incoming`, whether or not the table has it yet. */
export function describeStoredRows(
  { view, schema }: FoundTable,
  incoming: Field[],
  columns: Columns,
  constants: TableWriter['constants'],
): StoredRows {
  const files = new Map(view.files.map((file) => [file.path, file]));
  const fields = incoming.map(({ name }) => columns.fields[indexOfField(columns.fields, name)]);
  return {
    fields,
    unfilled: columns.fields
      .filter((field) => !fields.includes(field) && !(field.id! in constants))
      .map(({ name }) => name),
    absent: fields
      .filter(({ id }) => schema && !schema.fields.some((column) => column.id === id))
      .map(({ name }) => name),
    keepsText: () => true,
    createConverter: (wanted) => createCaster(incoming, wanted),
    inScope: ({ key }) => hasConstants(files.get(key)!, constants),
    cost: ({ size }, count) => (size * count) / columns.fields.length,
    read: async ({ key }, wanted, consume) =>
      readLiveRows(await openScanFile(files.get(key)!, columns), wanted, undefined, consume),
  };
}

/** For a comparison, which changes no column. One that the table lacks reads as NULL, and a narrower one is widened. */
export function describeAsItIs(found: FoundTable, request: TargetRequest): StoredRows {
  const incoming = toIncoming(request.fields);
  const columns = describeColumns(found.loaded!.metadata, found.schema!, found.view.files);
  const absent = incoming
    .filter(({ name }) => indexOfField(columns.fields, name) < 0)
    .map((field) => ({ ...field, id: -1 }));
  const { constants } = findFixed(found.to, columns.fields);
  const stored = describeStoredRows(
    found,
    incoming,
    { ...columns, fields: [...columns.fields, ...absent] },
    constants,
  );
  const fields = stored.fields.map((field, at) =>
    widens(field.type, incoming[at].type) ? { ...field, type: incoming[at].type } : field,
  );
  const marker = findMarker(found.loaded!.metadata, columns.fields);
  return { ...stored, fields, read: marker ? withoutMarked(stored.read, marker) : stored.read };
}

function withoutMarked(read: StoredRows['read'], marker: Field): StoredRows['read'] {
  return (file, fields, consume) => {
    const standing = createBatch(fields, 0);
    return read(file, [...fields, marker], (batch) => {
      const { valid } = batch.columns[fields.length];
      const rows = everyRow(batch.rows)
        .subarray(0, batch.rows)
        .filter((row) => valid[row] === 0);
      standing.rows = 0;
      appendRows(standing, batch, rows, rows.length);
      return rows.length > 0 ? consume(standing) : undefined;
    });
  };
}
