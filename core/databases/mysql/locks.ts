import { unlessDenied } from '../../support/errors.ts';
import { queryColumn } from '../session.ts';
import { unquoted } from '../source-sql.ts';
import type { Client } from './client.ts';
import type { MysqlDescription } from './describe.ts';
import { explain } from './estimate.ts';
import { lookUpTable, type Table, tableNames, tableSql } from './relation.ts';
import { quoteText } from './dialect.ts';

/** Locking more tables than this could keep the first one's writers waiting too long. */
const MAX_TABLES = 16;

/** The tables that the source reads, if they are known and all have snapshots. */
export async function transactionalTables(
  client: Client,
  description: MysqlDescription,
): Promise<Table[] | undefined> {
  const tables = await tablesRead(client, description).catch(unlessDenied);
  return tables?.length && tables.every(({ engine }) => /^innodb$/i.test(engine)) ? tables : undefined;
}

/** Whether locking the tables would give the readers one snapshot. */
export async function canLock(client: Client, tables: Table[]): Promise<boolean> {
  if (tables.length > MAX_TABLES || (await writesBypassLocks(client))) return false;
  // Trying the lock would tell too, but would hold up writers.
  const grants = await queryColumn(client, 'SHOW GRANTS');
  return tables.every(({ database }) => grants.some((grant) => grantsLocking(grant, database)));
}

/** On Galera, an Aurora replica or a distributed look-alike, changes arrive whatever this server has locked. */
async function writesBypassLocks(client: Client): Promise<boolean> {
  const { rows } = await client.run(
    'SELECT @@version, @@version_comment, @@innodb_read_only /*M!100100 , @@wsrep_on */',
  );
  const [version, comment, ...flags] = rows[0];
  const isClustered = /tidb|vitess|oceanbase|xtradb cluster|wsrep/i.test(`${version} ${comment}`);
  return isClustered || flags.some((flag) => flag === '1' || flag === 'ON');
}

function grantsLocking(grant: string, database: string): boolean {
  const [, privileges = '', scope = ''] = /^GRANT (.+?) ON (.+?)\.\* TO /s.exec(grant) ?? [];
  if (!/(^|, )(ALL PRIVILEGES|LOCK TABLES)(,|$)/.test(privileges)) return false;
  if (scope === '*') return true;
  const wildcards = unquoted(scope).replace(/\\?./gs, (part) =>
    part === '%' ? '.*' : part === '_' ? '.' : escaped(part.slice(-1)),
  );
  return new RegExp(`^${wildcards}$`, 's').test(database);
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * Every base table that the source may read. No SQL is parsed: a table counts if its name appears anywhere in the
 * text, which can lock one too many but never one too few. Stored functions may read anything, so they rule it out.
 */
async function tablesRead(
  client: Client,
  { table, source, from }: MysqlDescription,
): Promise<Table[] | undefined> {
  const found = new Map<string, Table>();
  const texts: { sql: string; database?: string }[] = [];
  const add = async (next: Table): Promise<boolean> => {
    if (found.has(tableSql(next))) return true;
    found.set(tableSql(next), next);
    if (!next.isView) return true;
    const [view] = await client.records(`SHOW CREATE VIEW ${tableSql(next)}`);
    texts.push({ sql: view['create view'].replace(/^.*? VIEW /s, ''), database: next.database });
    // This succeeds only if the account can see all the tables underneath.
    return (await explain(client, `SELECT 1 FROM ${tableSql(next)}`)).length > 0;
  };
  if (table && !(await add(table))) return undefined;
  const own = `${table ? '' : from} ${source.where ?? ''}`;
  if (own.trim()) texts.push({ sql: own, database: client.address.database });

  const databases = texts.length > 0 ? await queryColumn(client, 'SHOW DATABASES') : [];
  for (const { sql, database } of texts) {
    const mentions = createNameSearch(sql);
    for (const name of databases.filter((other) => other === database || mentions(other, '[`"]?\\s*\\.'))) {
      const functions = `SELECT routine_name FROM information_schema.routines WHERE routine_schema = ${quoteText(name)} AND routine_type = 'FUNCTION'`;
      if ((await queryColumn(client, functions)).some((routine) => mentions(routine))) return undefined;
      // A plain filter, with no subquery, reads no other table.
      if (!/\b(select|table)\b/i.test(sql)) continue;
      for (const candidate of (await tableNames(client, name)).filter((other) => mentions(other))) {
        const next = await lookUpTable(client, name, candidate);
        if (!next || !(await add(next))) return undefined;
      }
    }
  }
  return [...found.values()].filter(({ isView }) => !isView);
}

function createNameSearch(sql: string): (name: string, followedBy?: string) => boolean {
  const text = sql.toLowerCase();
  return (name, followedBy = '(?![\\w$])') => {
    const lower = name.toLowerCase();
    return [lower, lower.replaceAll('`', '``'), lower.replaceAll('"', '""')].some(
      (one) => text.includes(one) && new RegExp(`(?<![a-z_$])${escaped(one)}${followedBy}`).test(text),
    );
  };
}
