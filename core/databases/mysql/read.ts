import { isUtf8 } from 'node:buffer';
import type { Batch, BatchConsumer } from '../../batch/batch.ts';
import type { ReadCounts, ReadOptions } from '../database.ts';
import { pumpRows, Tally } from '../wire/row-stream.ts';
import { selectFrom } from '../source-sql.ts';
import { checkText } from '../wire/text-check.ts';
import { castingConsumer } from '../type-mapping.ts';
import type { Client } from './connect.ts';
import type { MysqlDescription } from './describe.ts';
import { serverError, toSluiceError } from './errors.ts';
import { ResultSet } from './result-set.ts';

export function selectSql(
  { dialect, source, from, expressions }: MysqlDescription,
  condition?: string,
): string {
  return selectFrom(dialect, source, from, expressions.join(', '), condition);
}

export async function read(
  client: Client,
  description: MysqlDescription,
  options: ReadOptions,
  consume: BatchConsumer,
): Promise<ReadCounts> {
  const { decoded, fields, label } = description;
  const { signal } = options;
  const tally = new Tally(description);
  const result = new ResultSet(
    decoded,
    { tally, label, zeroDates: client.address.zeroDates },
    (errno, message) => toSluiceError(serverError(errno, message), client.address),
  );
  const checked = textChecker(description, tally);
  const abort = (): void => client.close();
  signal?.addEventListener('abort', abort);
  try {
    signal?.throwIfAborted();
    const deliver = await castingConsumer(decoded, fields, consume, tally);
    const rows = await client.stream(label, selectSql(description, options.condition), (inbox) =>
      pumpRows(inbox, decoded, options, result.decode.bind(result), (batch) => deliver(checked(batch))),
    );
    return { rows, zeroDates: tally.zeroDates, unrepresentable: tally.unrepresentable };
  } catch (error) {
    client.close();
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

/** The server's utf8mb4 lets surrogates through, and a binary column mapped to String may hold anything. */
function textChecker({ decoded, columns }: MysqlDescription, tally: Tally): (batch: Batch) => Batch {
  const binary = new Set(columns.filter(({ family }) => family === 'binary').map(({ name }) => name));
  return (batch) => {
    decoded.forEach(({ name, type }, index) => {
      const column = batch.columns[index];
      if (type.kind !== 'string') return;
      // Binary values are checked one by one, since two broken halves could join into a character.
      if (!binary.has(name) && isUtf8(column.bytes.subarray(0, column.offsets[batch.rows]))) return;
      checkText(column, batch.rows, name, tally, 'Import the column as binary');
    });
    return batch;
  };
}
