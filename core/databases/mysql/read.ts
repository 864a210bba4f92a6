import type { RowRequest } from '../session.ts';
import { pumpRows } from '../wire/row-stream.ts';
import { checkingText } from '../wire/text-check.ts';
import type { Client } from './client.ts';
import type { MysqlDescription } from './describe.ts';
import { serverRefusal } from './errors.ts';
import { ResultSet } from './result-set.ts';

export function readRows(client: Client, request: RowRequest<MysqlDescription>): Promise<number> {
  const { description, sql, tally, signal } = request;
  const { decoded, columns, label } = description;
  const policy = { tally, label, zeroDates: client.address.zeroDates };
  const result = new ResultSet(decoded, policy, (errno, text) => serverRefusal(client.address, errno, text));
  // The server's utf8mb4 lets surrogates through, and a binary column mapped to String may hold anything.
  const binary = new Set(columns.filter(({ family }) => family === 'binary').map(({ name }) => name));
  const consume = checkingText(request, (name) => binary.has(name), 'Import the column as binary');
  const abort = (): void => void client.close();
  signal?.throwIfAborted();
  signal?.addEventListener('abort', abort);
  return client
    .stream(label, sql, (input) => pumpRows(input, decoded, request, result.decode.bind(result), consume))
    .finally(() => signal?.removeEventListener('abort', abort));
}
