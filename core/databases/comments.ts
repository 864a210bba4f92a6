import type { Session } from './database.ts';

/** `sql` selects each name, and its comment in hexadecimal. */
export async function queryComments(session: Session, sql: string | undefined): Promise<Map<string, string>> {
  const rows = sql === undefined ? [] : (await session.query(sql)).rows;
  return new Map(rows.map(([name, hex]) => [name ?? '', Buffer.from(hex ?? '', 'hex').toString()]));
}
