import type { QueryResult, Session } from '../../core/databases/database.ts';
import type { DatabaseAccess, ImportJob } from '../../core/job/schema.ts';
import { mapConnection } from '../mapping/connection.ts';
import { buildJob } from '../mapping/job.ts';
import { overlay } from '../mapping/overlay.ts';
import type { Options } from '../options.ts';
import { log, oneLine, printResult } from '../output.ts';
import { withContext } from './setup.ts';

const MAX_CELL_WIDTH = 20;

export async function withSession<T>(
  options: Options,
  work: (session: Session, schema?: string) => Promise<T>,
): Promise<T> {
  if (!options.has('link')) options.required('connect');
  const { access: patch, password } = mapConnection(options);
  const access: DatabaseAccess = overlay({}, patch);
  return withContext(options, password, async (context) =>
    context.sessions.use(await context.connection(access), (session) => work(session, access.schema)),
  );
}

export async function listDatabases(options: Options): Promise<void> {
  const names = await withSession(options, (session) => session.listDatabases());
  printResult(options, names, () => names.map(oneLine));
}

export async function listTables(options: Options): Promise<void> {
  const tables = await withSession(options, (session, schema) => session.listTables(schema));
  const names = tables.map((table) => table.name);
  printResult(options, names, () => names.map(oneLine));
}

export async function evaluate(options: Options): Promise<void> {
  const sql = options.required('query');
  const result = await withSession(options, (session, schema) => session.evaluate(sql, schema));
  const { rows, affectedRows } = result;
  const columns = result.columns.map(({ name }) => name);
  if (columns.length > 0) return printResult(options, { columns, rows }, () => resultTable(result));
  log(`${affectedRows} row(s) updated.`);
  printResult(options, { affectedRows }, () => []);
}

/** Sqoop's layout to the byte, since scripts cut values out of it. */
function resultTable({ columns, rows }: QueryResult): string[] {
  const widths = columns.map(({ displaySize }) => Math.min(displaySize, MAX_CELL_WIDTH));
  const rule = '-'.repeat(widths.reduce((sum, width) => sum + width + 3, 1));
  const line = (cells: (string | null)[]): string =>
    `| ${cells.map((cell, column) => `${(cell ?? '(null)').padEnd(widths[column])} | `).join('')}`;
  return [rule, line(columns.map(({ name }) => name)), rule, ...rows.map(line), rule];
}

export async function createHiveTable(options: Options): Promise<void> {
  const { job, password } = buildJob(options);
  const { createTable } = await import('../../core/tools/create-table.ts');
  const { table, location } = await withContext(options, password, (context) =>
    createTable(job as ImportJob, context),
  );
  log(`Table ${oneLine(table)} is at ${oneLine(location)}.`);
}
