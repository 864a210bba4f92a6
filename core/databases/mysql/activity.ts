import { hasCode } from '../../support/errors.ts';
import type { Activity } from '../database.ts';
import type { Client } from './connect.ts';
import { type MysqlDescription, unlessDenied } from './describe.ts';
import { quoteText } from './sql.ts';

/** Never complete: InnoDB lists a transaction only once it has touched a table, and its list may be 0.1 s old. */
export async function activity(client: Client): Promise<Activity> {
  const [{ now, offset }] = await client.records(
    `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) AS now,
       TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@GLOBAL.time_zone)) AS \`offset\``,
  );
  // MySQL gives the start in the system's zone, and some versions of MariaDB in the session's. So they are made one.
  await client.run("SET time_zone = 'SYSTEM'");
  const transactions = await client
    .records(
      `SELECT CONCAT(trx_mysql_thread_id, '@', trx_started) AS id, TIMESTAMPDIFF(SECOND, trx_started, NOW()) AS age
       FROM information_schema.innodb_trx
       WHERE trx_is_read_only = 0 AND trx_autocommit_non_locking = 0 AND trx_mysql_thread_id <> CONNECTION_ID()`,
    )
    .catch(unlessDenied([]))
    .finally(() => client.run("SET time_zone = '+00:00'"));
  return {
    nowMicros: Number(now),
    zoneOffsetSeconds: Number(offset),
    // The start is given in whole seconds, so the age is rounded up.
    open: transactions.map(({ id, age }) => ({ id, ageSeconds: Math.max(0, Number(age)) + 1 })),
    complete: false,
  };
}

/** InnoDB's own number for a table, which only the PROCESS privilege shows. */
export async function storageId(
  client: Client,
  { table, isMariadb }: MysqlDescription,
): Promise<string | undefined> {
  if (table?.engine.toLowerCase() !== 'innodb') return undefined;
  const rows = await client
    .records(
      `SELECT table_id AS id FROM information_schema.${isMariadb ? 'innodb_sys_tables' : 'innodb_tables'}
       WHERE name = ${quoteText(`${table.database}/${table.name}`)}`,
    )
    // Older servers, and those that only speak MySQL's protocol, have no such view.
    .catch((error: unknown) => (hasCode(error, 'DATABASE', 'NOT_FOUND') ? [] : unlessDenied([])(error)));
  return rows.at(0)?.id;
}
