import type { Activity } from '../database.ts';
import type { PostgresSession } from './session.ts';

/** Ends the application name of a session in one of our read-only transactions, which other accounts can see. */
export const READING_MARK = ' (reading)';

// Every transaction locks its own virtual id, which a prepared one keeps. Autovacuum has no user.
const OPEN_TRANSACTIONS = `
  SELECT virtualtransaction, extract(epoch FROM now() - xact_start)
  FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE virtualxid = virtualtransaction AND pid <> pg_backend_pid() AND datname = current_database()
    AND usesysid IS NOT NULL AND application_name NOT LIKE '%${READING_MARK}'
  UNION ALL
  SELECT virtualtransaction, NULL FROM pg_locks JOIN pg_prepared_xacts prepared ON transactionid = transaction
  WHERE pid IS NULL AND prepared.database = current_database()`;

// Rows that reach this server from another were written by transactions that it cannot list.
const HAS_REMOTE_WRITERS = `pg_is_in_recovery()
  OR EXISTS (SELECT FROM pg_subscription_rel) OR EXISTS (SELECT FROM pg_foreign_table)`;

export async function activity(session: PostgresSession): Promise<Activity> {
  const [, clock, open] = await session.run(`
    SET LOCAL TimeZone TO DEFAULT;
    SELECT (extract(epoch FROM now()) * 1e6)::int8, extract(timezone FROM now()), ${HAS_REMOTE_WRITERS};
    ${OPEN_TRANSACTIONS}`);
  const [now, offset, remote] = clock.rows[0];
  return {
    nowMicros: Number(now),
    zoneOffsetSeconds: Number(offset),
    open: open.rows.map(([id, age]) => ({
      id: id ?? '',
      ...(age === null ? {} : { ageSeconds: Math.max(0, Number(age)) }),
    })),
    complete: remote === 'f',
  };
}

/** The files of a table and of its own sequences. */
export async function storageId(
  session: PostgresSession,
  oid: number | undefined,
): Promise<string | undefined> {
  if (oid === undefined) return undefined;
  const { rows } = await session.query(`
    SELECT string_agg(pg_relation_filenode(oid)::text, ' ' ORDER BY oid) FROM pg_class
    WHERE oid = ${oid} OR (relkind = 'S' AND oid IN (
      SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = ${oid}))`);
  return rows[0][0] ?? undefined;
}
