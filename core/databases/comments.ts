import type { Description, Session } from './database.ts';
import type { MysqlDescription } from './mysql/describe.ts';
import type { PostgresDescription } from './postgres/describe.ts';

/** A table's comments by column name. Its own is under the empty name, which no column has. */
export async function readComments(session: Session, description: Description): Promise<Map<string, string>> {
  const sql =
    session.engine === 'postgres'
      ? (await import('./postgres/comments.ts')).commentsSql(description as PostgresDescription)
      : (await import('./mysql/comments.ts')).commentsSql(description as MysqlDescription);
  const rows = sql === undefined ? [] : (await session.query(sql)).rows;
  return new Map(rows.map(([name, hex]) => [name ?? '', Buffer.from(hex ?? '', 'hex').toString()]));
}
