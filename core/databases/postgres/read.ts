import { batchCapacity } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import type { RowRequest } from '../session.ts';
import {
  END_OF_ROWS,
  pumpRows,
  type ReceiveBuffer,
  type RowDecoder,
  type Tally,
} from '../wire/row-stream.ts';
import { checkingText } from '../wire/text-check.ts';
import type { Client } from './client.ts';
import { decoderFor } from './decoders.ts';
import type { PostgresDescription } from './describe.ts';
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

const RECODE_ADVICE = `Name its true encoding in a ${setting('query')}, as in convert_from(convert(convert_to(c, getdatabaseencoding()), 'LATIN1', 'UTF8'), 'UTF8')`;

export async function readRows(client: Client, request: RowRequest<PostgresDescription>): Promise<number> {
  const { description } = request;
  const decode = createRowDecoder(description, request.tally);
  const { uncheckedText } = client.server;
  const consume = uncheckedText ? checkingText(request, () => true, RECODE_ADVICE) : request.consume;
  const ownTransaction = !client.inTransaction;
  if (ownTransaction) await client.run('BEGIN READ ONLY');
  // The server's own check would end the read at the first bad byte, and name no column.
  if (uncheckedText) await client.run("SET LOCAL client_encoding = 'SQL_ASCII'");
  let rows = 0;
  const sent = await streamRows(client, request, binaryColumns(description), async (input) => {
    rows = await pumpRows(input, description.decoded, request, decode, consume);
  });
  if (uncheckedText) await client.run("SET LOCAL client_encoding = 'UTF8'");
  if (ownTransaction) await client.run('ROLLBACK');
  if (rows === sent) return rows;
  throw new SluiceError('INTERNAL', `PostgreSQL sent ${sent} rows, but ${rows} were read.`);
}

/** A string is the same bytes in either format. The server makes the text of a short one faster, and of a long one slower. */
function binaryColumns(description: PostgresDescription): boolean[] {
  const { wires, decoded, storage, estimatedBytes, estimatedRows } = description;
  const short = storage && estimatedBytes < estimatedRows * SHORT_ROW_BYTES;
  return wires.map((wire, at) => !(short && wire === 'bytes' && decoded[at].type.kind === 'string'));
}

/** The server sends each row as one message. The statement's last messages are left for the driver. */
function createRowDecoder({ wires, decoded, fields }: PostgresDescription, tally: Tally): RowDecoder {
  const cursors = new Int32Array(batchCapacity(fields));
  const columns = decoded.map(({ name, type }, at) => ({
    decode: decoderFor(wires[at], type.kind === 'list'),
    cannotHold: (column: Column, row: number, value: string) => tally.cannotHold(name, column, row, value),
  }));
  let needed = 0;

  /** Notes where the next rows start, and gives their number. Unless more are at hand, it sets `needed`. */
  function findRows(input: ReceiveBuffer, limit: number): number {
    const { view, end } = input;
    const runEnd = input.start + RUN_BYTES;
    let at = input.start;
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
    input.start = at;
    return count;
  }

  return (input, batch, maxRows) => {
    do {
      const first = batch.rows;
      const count = findRows(input, maxRows - first);
      for (let index = 0; count > 0 && index < columns.length; index++) {
        const { decode, cannotHold } = columns[index];
        decode({ input, cursors, count, first, cannotHold }, batch.columns[index]);
      }
      batch.rows += count;
    } while (needed === 0 && batch.rows < maxRows);
    return needed;
  };
}
