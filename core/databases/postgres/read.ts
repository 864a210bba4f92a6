import { type Batch, batchCapacity, type BatchConsumer } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import type { Field } from '../../batch/types.ts';
import { SluiceError } from '../../support/errors.ts';
import type { ReadCounts, ReadOptions } from '../database.ts';
import { END_OF_ROWS, pumpRows, type RowDecoder, Tally } from '../wire/row-stream.ts';
import { checkText, isAllText } from '../wire/text-check.ts';
import { castingConsumer } from '../type-mapping.ts';
import { type Cells, decoderFor } from './decoders.ts';
import type { PostgresDescription } from './describe.ts';
import { RECODE_ADVICE } from './errors.ts';
import type { PostgresSession } from './session.ts';
import { streamRows } from './wire.ts';

const DATA_ROW = 0x44;
const COMMAND_COMPLETE = 0x43;
const ERROR_RESPONSE = 0x45;
/** A message's type and length. */
const MESSAGE_HEADER = 5;
/** Rows are decoded in runs of about this size, which stay in the processor's cache from column to column. */
const RUN_BYTES = 48 * 1024;
const MIN_RUN_ROWS = 64;
const SHORT_ROW_BYTES = 512;

export async function read(
  session: PostgresSession,
  description: PostgresDescription,
  options: ReadOptions,
  consume: BatchConsumer,
): Promise<ReadCounts> {
  const decoded = description.selected.map(({ field }) => field);
  const tally = new Tally(description);
  const deliver = await castingConsumer(decoded, description.fields, consume, tally);
  const decode = createRowDecoder(description, tally);
  const sql = session.selectSql(description, options.condition);
  const { uncheckedText } = session.server;
  const checked: BatchConsumer = (batch) => deliver(checkAllText(batch, decoded, tally));
  const ownTransaction = !session.inTransaction;
  if (ownTransaction) await session.run('BEGIN READ ONLY');
  // The server's own check would end the read at the first bad byte, and name no column.
  if (uncheckedText) await session.run("SET LOCAL client_encoding = 'SQL_ASCII'");
  let rows = 0;
  const sent = await streamRows(
    session,
    description.label,
    sql,
    binaryColumns(description),
    async (inbox) => {
      rows = await pumpRows(inbox, decoded, options, decode, uncheckedText ? checked : deliver);
    },
  );
  if (uncheckedText) await session.run("SET LOCAL client_encoding = 'UTF8'");
  if (ownTransaction) await session.endRead();
  if (rows !== sent)
    throw new SluiceError('INTERNAL', `PostgreSQL sent ${sent} rows, but ${rows} were read.`);
  return { rows, zeroDates: 0, unrepresentable: tally.unrepresentable };
}

function checkAllText(batch: Batch, fields: readonly Field[], tally: Tally): Batch {
  batch.columns.forEach((column, index) => {
    const [values, count] = column.items ? [column.items, column.offsets[batch.rows]] : [column, batch.rows];
    if (values.type.kind === 'string' && !isAllText(values, count))
      checkText(values, count, fields[index].name, tally, RECODE_ADVICE);
  });
  return batch;
}

/** A string is the same bytes in either format. The server makes the text of a short one faster, and of a long one slower. */
function binaryColumns({ selected, storage, estimatedBytes, estimatedRows }: PostgresDescription): boolean[] {
  const short = storage && estimatedBytes < estimatedRows * SHORT_ROW_BYTES;
  return selected.map(({ wire, field }) => !(short && wire === 'bytes' && field.type.kind === 'string'));
}

/** The server sends each row as one message. The statement's last messages are left for the driver. */
function createRowDecoder({ selected, fields }: PostgresDescription, tally: Tally): RowDecoder {
  const cursors = new Int32Array(batchCapacity(fields));
  const columns = selected.map(({ wire, field }) => ({
    decode: decoderFor(wire, field.type.kind === 'list'),
    cannotHold: (column: Column, row: number, value: string) =>
      tally.cannotHold(field.name, column, row, value),
  }));
  let needed = 0;

  /** Notes where the next rows start, and gives their number. Unless more are at hand, it sets `needed`. */
  function findRows(inbox: Cells['inbox'], limit: number): number {
    const { view, end } = inbox;
    const runEnd = inbox.start + RUN_BYTES;
    let at = inbox.start;
    let count = 0;
    needed = 0;
    while (count < limit && (at < runEnd || count < MIN_RUN_ROWS)) {
      const size = end - at < MESSAGE_HEADER ? MESSAGE_HEADER : 1 + view.getInt32(at + 1);
      if (size > end - at) {
        needed = size;
        break;
      }
      const type = view.getUint8(at);
      if (type === DATA_ROW) {
        // A row starts with its number of columns.
        cursors[count++] = at + MESSAGE_HEADER + 2;
      } else if (type === COMMAND_COMPLETE || type === ERROR_RESPONSE) {
        needed = END_OF_ROWS;
        break;
      }
      at += size;
    }
    inbox.start = at;
    return count;
  }

  return (inbox, batch, maxRows) => {
    do {
      const first = batch.rows;
      const count = findRows(inbox, maxRows - first);
      for (let index = 0; count > 0 && index < columns.length; index++) {
        const { decode, cannotHold } = columns[index];
        decode({ inbox, cursors, count, first, cannotHold }, batch.columns[index]);
      }
      batch.rows += count;
    } while (needed === 0 && batch.rows < maxRows);
    return needed;
  };
}
