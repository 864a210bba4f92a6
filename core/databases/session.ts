import type { BatchConsumer } from '../batch/batch.ts';
import type { Description, ReadOptions, Session } from './database.ts';
import type { SqlClient } from './sql-client.ts';
import { selectFrom } from './source-sql.ts';
import { castingConsumer } from './type-mapping.ts';
import { Tally } from './wire/row-stream.ts';

/** A read, as an engine gets it. `consume` takes batches of the description's `decoded` fields. */
export interface RowRequest<D extends Description = Description> extends ReadOptions {
  description: D;
  sql: string;
  tally: Tally;
  consume: BatchConsumer;
}

type SharedMember = keyof SqlClient | 'selectSql' | 'probeSql' | 'read';

interface OwnMembers<D extends Description> extends Omit<Session<D>, SharedMember> {
  /** Gives the number of rows. */
  readRows(request: RowRequest<D>): Promise<number>;
}

/** Adds to an engine's own methods those that are the same on every engine. */
export function createSession<D extends Description>(client: SqlClient, members: OwnMembers<D>): Session<D> {
  const { readRows, ...own } = members;
  const selectSql = (description: D, condition?: string): string =>
    selectFrom(description, description.expressions.join(', '), condition);
  return {
    ...own,
    get usable() {
      return client.usable;
    },
    query: (sql) => client.query(sql),
    close: () => client.close(),
    selectSql,
    probeSql: selectFrom,

    async read(description, options, deliver) {
      const tally = new Tally(description);
      try {
        options.signal?.throwIfAborted();
        const consume = await castingConsumer(description, deliver, tally);
        const sql = selectSql(description, options.condition);
        const rows = await readRows({ ...options, description, sql, tally, consume });
        return { rows, zeroDates: tally.zeroDates, unrepresentable: tally.unrepresentable };
      } catch (error) {
        await client.close();
        throw options.signal?.aborted ? options.signal.reason : error;
      }
    },
  };
}

/** The first value of each row. */
export async function queryColumn(client: SqlClient, sql: string): Promise<string[]> {
  return (await client.query(sql)).rows.map(([value]) => value ?? '');
}

/** `sql` selects each name, and its comment in hexadecimal. */
export async function queryComments(client: SqlClient, sql: string): Promise<Map<string, string>> {
  const { rows } = await client.query(sql);
  return new Map(rows.map(([name, hex]) => [name ?? '', Buffer.from(hex ?? '', 'hex').toString()]));
}
