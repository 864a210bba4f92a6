import { quoted, SluiceError } from '../../support/errors.ts';
import { queryColumn } from '../session.ts';
import { findNamed } from '../source-sql.ts';
import type { Client } from './client.ts';
import { quoteName, quoteText } from './dialect.ts';

export interface Table {
  database: string;
  name: string;
  isView: boolean;
  engine: string;
  rowBytes: number;
}

export function tableSql({ database, name }: Table): string {
  return `${quoteName(database)}.${quoteName(name)}`;
}

/** The database that a command means: the one it names, or else the URL's. */
export function chooseDatabase(client: Client, schema: string | undefined): string {
  const database = schema ?? client.address.database;
  if (database !== undefined) return database;
  const wayOut = 'Write it as jdbc:mysql://host:3306/database.';
  throw new SluiceError('USAGE', 'The connection URL names no database.', wayOut);
}

export function tableNames(client: Client, database: string): Promise<string[]> {
  return queryColumn(client, `SHOW TABLES FROM ${quoteName(database)}`);
}

export async function lookUpTable(
  client: Client,
  database: string,
  name: string,
): Promise<Table | undefined> {
  // No name has a character beyond the basic plane, and the catalog refuses to compare with one.
  if (/[\ud800-\udfff]/.test(database + name)) return undefined;
  const rows = await client.records(
    `SELECT table_schema, table_name, table_type, engine, avg_row_length FROM information_schema.tables
     WHERE table_schema = ${quoteText(database)} AND table_name = ${quoteText(name)}`,
  );
  const row = rows.find(({ table_name }) => table_name === name) ?? rows.at(0);
  if (!row) return undefined;
  const { table_schema, table_name, table_type, engine, avg_row_length } = row;
  const rowBytes = Number(avg_row_length);
  return { database: table_schema, name: table_name, isView: table_type === 'VIEW', engine, rowBytes };
}

/** By its exact name, or else in quotes, in another letter case, or as `database.table`. */
export async function findTable(client: Client, typed: string, schema?: string): Promise<Table> {
  const find = async (database: string, name: string): Promise<Table | undefined> => {
    const exact = await lookUpTable(client, database, name);
    if (exact) return exact;
    const tables = (await tableNames(client, database)).map((each) => ({ name: each }));
    const alike = findNamed(tables, name);
    return alike && lookUpTable(client, database, alike.name);
  };
  const qualified = schema === undefined ? /^`?([^.`]+)`?\.(.+)$/s.exec(typed) : null;
  const inOwn =
    qualified && !client.address.database ? undefined : await find(chooseDatabase(client, schema), typed);
  const table = inOwn ?? (qualified && (await find(qualified[1], qualified[2])));
  if (table) return table;
  const problem = `There is no table ${quoted(typed)} in database ${quoted(qualified?.[1] ?? chooseDatabase(client, schema))} that this account can see.`;
  const wayOut = 'See the names with `sluice list-tables`.';
  throw new SluiceError('NOT_FOUND', problem, { wayOut, subject: { table: typed } });
}
