import type { ListedTable } from '../../databases/database.ts';
import { quoted, setting } from '../../support/errors.ts';
import type { TableList } from '../source.ts';
import { type SqlRun, useSession } from './plan.ts';

/** A schema's tables. A partition is left to its parent, which shows its rows and all its columns. */
export async function listTables(run: SqlRun, excludeTables: string[]): Promise<TableList> {
  const { schema } = run.job.from;
  const [all, views] = await useSession(
    run,
    async (session) => [await session.listTables(schema), await session.listViews(schema)] as const,
  );
  const excluded = new Set<string>();
  const notices: string[] = [];
  for (const name of excludeTables) {
    const exact = all.filter((table) => table.name === name);
    const found =
      exact.length > 0
        ? exact
        : all.filter((table) => table.name.toLowerCase() === name.trim().toLowerCase());
    for (const table of found) excluded.add(table.name);
    if (found.length === 0)
      notices.push(`${setting('exclude-tables')} names ${quoted(name)}, which is not a table here.`);
  }
  const isPartition = (table: ListedTable): boolean => table.partOfAnother && !table.inherits;
  const whole = all.filter((table) => !isPartition(table));
  const tables = whole.filter(({ name }) => !excluded.has(name));
  for (const { name } of whole)
    if (excluded.has(name)) notices.push(`Skipping table: ${quoted(name).slice(1, -1)}`);
  const parts = all.filter(isPartition).map(({ name }) => quoted(name));
  if (parts.length > 0)
    notices.push(
      `The rows of ${parts.join(', ')} belong to parent tables, and are imported with those only.`,
    );
  if (views.length > 0) {
    const names = views.map((name) => quoted(name)).join(', ');
    notices.push(`Views and foreign tables are left out: ${names}. Import each with ${setting('table')}.`);
  }
  return { tables, notices };
}
