import { type Batch, BATCH_BYTES, batchCapacity } from '../../batch/batch.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { type ColumnType, type Field, getScalar, indexOfField } from '../../batch/types.ts';
import { quoted } from '../../support/errors.ts';
import { cutAt } from '../columnar/ranges.ts';
import type { Format, Section } from '../format.ts';
import type { InputRequest } from '../input-options.ts';
import { readFailure, selectColumns } from '../named-columns.ts';
import { nameColumns } from '../numbered-columns.ts';
import { createClock } from '../time-zone.ts';
import { ColumnReader, createListReader } from './column-reader.ts';
import { Times } from './decode-times.ts';
import { createNestedReader } from './nested-reader.ts';
import { refusePaddedKeys } from './padded-keys.ts';
import { listNodes, type StoredColumn, storedColumns } from './stored-columns.ts';
import { StripeReader } from './stripe-reader.ts';
import { readTail, type Stripe } from './tail.ts';

export function openFile(file: ByteSource) {
  return explained(file, async () => {
    const tail = await readTail(file);
    return { tail, columns: storedColumns(tail.footer) };
  });
}

export function explained<Result>(file: ByteSource, parse: () => Promise<Result>): Promise<Result> {
  return parse().catch((error: unknown) => {
    throw readFailure(error, file, 'ORC');
  });
}

export async function readFields(file: ByteSource): Promise<Field[]> {
  return (await openFile(file)).columns.map(({ field }) => field);
}

export async function sections(file: ByteSource, bytes: number): Promise<Section[]> {
  return cutAt((await openFile(file)).tail.stripes, file, bytes);
}

export const read: Format['read'] = async (file, request: InputRequest, consume) => {
  const { tail, columns: own } = await openFile(file);
  const fields = nameColumns(
    own.map(({ field }) => field),
    request.format.columnNames,
  );
  const columns = own.map((column, index) => asWanted({ ...column, field: fields[index] }, request.fields));
  const clock = createClock('other', request.format.timeZone);
  const { wanted, batch, deliver } = selectColumns(file, { columns, clock }, request, consume);
  const ids = new Set(wanted.flatMap(({ node }) => listNodes(node).map(({ id }) => id)));
  const keys = request.format.mergeKey?.map((name) => name.toLowerCase()) ?? [];
  const times = new Times(tail.footer, request.format);
  const open = async (stored: Stripe) => {
    const stripe = await StripeReader.open(file, tail, stored, ids);

    const readers = wanted.map(({ node, field }) => {
      const context = { stripe, times, wantsInstants: holdsInstants(field.type) };
      if (field.nested) return createNestedReader(node, context);
      return node.kind === 'LIST' ? createListReader(node, context) : new ColumnReader(node, context);
    });
    return { stripe, readers };
  };
  const { start, end } = request.section ?? { start: 0, end: file.size };
  let rows = batchCapacity(batch.fields);
  for (const stored of tail.stripes) {
    if (stored.start < start || stored.start >= end || stored.rows === 0) continue;
    const { stripe, readers } = await explained(file, () => open(stored));
    for (let done = 0; done < stored.rows;) {
      await fill(file, batch, readers, Math.min(stored.rows - done, rows));
      for (const [at, column] of wanted.entries())
        if (column.node.kind === 'CHAR' && keys.includes(column.field.name.toLowerCase()))
          refusePaddedKeys(file, column, batch.columns[at], batch.rows);
      const before = stored.firstRow + done;
      done += batch.rows;
      if (done === stored.rows) await explained(file, () => stripe.requireEnd());
      else rows = Math.min(batchCapacity(batch.fields), batch.rows * 2);
      await deliver((row) => `row ${before + row + 1}`);
    }
  }
};

function holdsInstants(type: ColumnType): boolean {
  const scalar = getScalar(type);
  return scalar.kind === 'timestamp' && scalar.utc;
}

/** A stripe names its writer's zone, so a TIMESTAMP gives an instant where one is wanted. */
function asWanted(column: StoredColumn, wanted: readonly Field[]): StoredColumn {
  const { node, field } = column;
  const target = wanted[indexOfField(wanted, field.name)] as Field | undefined;
  if (!target || !holdsInstants(target.type) || field.nested) return column;
  if ((node.children[0] ?? node).kind !== 'TIMESTAMP') return column;
  const instant = { kind: 'timestamp', utc: true } as const;
  return {
    ...column,
    field: { ...field, type: node.kind === 'LIST' ? { kind: 'list', element: instant } : instant },
  };
}

/** Reads `rows` rows, or fewer where those would be too large for a batch. */
async function fill(file: ByteSource, batch: Batch, readers: ColumnReader[], rows: number): Promise<void> {
  let index = 0;
  try {
    while (rows > 1) {
      let bytes = 0;
      for (index = 0; index < readers.length; index++) bytes += await readers[index].measure(rows);
      if (bytes <= BATCH_BYTES * 2) break;
      rows = Math.max(1, Math.floor((rows * BATCH_BYTES) / bytes));
    }
    for (index = 0; index < readers.length; index++) await readers[index].read(batch.columns[index], rows);
    batch.rows = rows;
  } catch (error) {
    throw readFailure(error, file, 'ORC', `column ${quoted(batch.fields[index].name)}`);
  }
}
