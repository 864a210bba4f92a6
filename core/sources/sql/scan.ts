import type { Description, Session } from '../../databases/database.ts';
import type { KeySpan, Scan } from '../source.ts';

/** Lets `work` read a table on one snapshot, as often as it likes. */
export async function scanTable<T>(
  session: Session,
  description: Description,
  work: (scan: Scan) => Promise<T>,
): Promise<T> {
  const inSpan = (column: string, [from, to]: KeySpan): string => {
    const sql = session.quoteName(column);
    if (from !== null) return to === null ? `${sql} >= ${from}` : `${sql} BETWEEN ${from} AND ${to}`;
    return to === null ? '1 = 1' : `${sql} <= ${to} OR ${sql} IS NULL`;
  };
  await session.beginRead(description, { kind: 'own' });
  const result = await work(async (consume, only) => {
    const condition = only && `(${only.spans.map((span) => inSpan(only.column, span)).join(' OR ')})`;
    await session.read(description, { condition }, consume);
  });
  await session.endRead();
  return result;
}
