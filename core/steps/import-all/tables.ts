import type { ListedTable, Session, SqlSource } from '../../databases/database.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { ImportAllJob, ImportJob } from '../../job/schema.ts';
import type { Context } from '../../runner/context.ts';

export interface SourceTable {
  name: string;
  estimatedBytes: number;
}

/** The tables to import. A partition is left to its parent, which shows its rows and all its columns. */
export async function chooseTables(
  { from }: ImportAllJob,
  context: Context,
): Promise<{ tables: SourceTable[]; notices: string[] }> {
  const { all, views } = await context.sessions.use(await context.connection(from), async (session) => ({
    all: await session.listTables(from.schema),
    views: await unlistedViews(session, from.schema),
  }));
  const excluded = new Set<string>();
  const notices: string[] = [];
  for (const name of from.excludeTables ?? []) {
    const exact = all.filter((table) => table.name === name);
    const found =
      exact.length > 0
        ? exact
        : all.filter((table) => table.name.toLowerCase() === name.trim().toLowerCase());
    for (const table of found) excluded.add(table.name);
    if (found.length === 0)
      notices.push(`${setting('exclude-tables')} names ${quoted(name)}, which is not a table here.`);
  }
  for (const name of excluded) notices.push(`Skipping table: ${quoted(name).slice(1, -1)}`);
  const chosen = all.filter(({ name }) => !excluded.has(name));
  const isPartition = (table: ListedTable): boolean => table.partOfAnother && !table.inherits;
  const tables = chosen.filter((table) => !isPartition(table));
  const parts = chosen.filter(isPartition).map(({ name }) => quoted(name));
  if (parts.length > 0)
    notices.push(
      `The rows of ${parts.join(', ')} belong to parent tables, and are imported with those only.`,
    );
  if (views.length > 0) {
    const names = views.map((name) => quoted(name)).join(', ');
    notices.push(`Views and foreign tables are left out: ${names}. Import each with ${setting('table')}.`);
  }
  return { tables: tables.map(({ name, estimatedBytes }) => ({ name, estimatedBytes })), notices };
}

/** MySQL lists its views as tables. */
async function unlistedViews(session: Session, schema: string | undefined): Promise<string[]> {
  if (session.engine !== 'postgres') return [];
  return (await import('../../databases/postgres/relation.ts')).listViews(session, schema);
}

/** Two tables whose names differ in letter case only would share one catalog table. */
export function refuseCollisions({ to }: ImportAllJob, tables: SourceTable[]): void {
  const seen = new Map<string, string>();
  for (const { name } of to.table ? tables : []) {
    const other = seen.get(name.toLowerCase());
    if (other !== undefined) {
      const wayOut = `Leave one out with ${setting('exclude-tables')}, and import it with ${setting('hive-table')}.`;
      throw new SluiceError(
        'USAGE',
        `Tables ${quoted(other)} and ${quoted(name)} have the same name in the catalog.`,
        wayOut,
      );
    }
    seen.set(name.toLowerCase(), name);
  }
}

/** A table that inherits from this one has a job of its own. */
export function jobForTable(job: ImportAllJob, table: string): ImportJob & { from: Pick<SqlSource, 'only'> } {
  const { excludeTables: _excluded, ...from } = job.from;
  return { ...job, tool: 'import', from: { ...from, table, only: true } };
}
