import type { Field } from '../../batch/types.ts';
import { hasCode, messageOf, quoted, SluiceError } from '../../support/errors.ts';
import type { Description, SqlSource, SourceColumn } from '../database.ts';
import { chooseColumns, findNamed, queryAsTable, selectFrom, sourceLabel } from '../source-sql.ts';
import { mapFields } from '../type-mapping.ts';
import type { Client } from './connect.ts';
import { errnoOf } from './errors.ts';
import { dialectOf, quoteName, quoteText } from './sql.ts';
import { declaredType, type Family, selectExpression, type Typed, typeOf } from './types.ts';

export interface MysqlColumn extends SourceColumn {
  family: Family;
  /** Whether the account may select it. */
  readable: boolean;
  /** Known for the text columns of tables and views. */
  collation?: string;
  /** Imported only if asked for by name. */
  isGeneratedKey?: boolean;
}

export interface Table {
  database: string;
  name: string;
  isView: boolean;
  engine: string;
  rowBytes: number;
}

export interface MysqlDescription extends Description {
  columns: MysqlColumn[];
  /** The table or view, by its true name. */
  table?: Table;
  isMariadb: boolean;
  from: string;
  /** What is selected for each field, and what that is decoded into. */
  expressions: string[];
  decoded: Field[];
  /** The chosen columns' types before any mapping, to tell if they change. */
  naturalTypes: string[];
}

const GUESSED_COLUMN_BYTES = 16;
const DUPLICATE_COLUMN = 1060;

export async function describe(client: Client, source: SqlSource): Promise<MysqlDescription> {
  const label = sourceLabel(source);
  const table = source.table === undefined ? undefined : await findTable(client, source.table, source.schema);
  const [server] = await client.records('SELECT @@sql_mode AS modes, @@version AS version');
  const dialect = dialectOf(server.modes);
  const from = table ? tableSql(table) : queryAsTable(dialect, source.query ?? '');
  const declared = table && (await declaredColumns(client, from));
  const readable = declared?.filter((column) => column.readable);
  const typed = readable?.length === 0 ? [] : await resultTypes(client, { dialect, source, from }, readable);
  const byName = new Map(typed.map((column) => [column.field.name, column]));
  // An account that only writes a column, as for an export, cannot ask the server to select it.
  const typeOfColumn = ({ name, sourceType }: Omit<MysqlColumn, 'family'>): Typed =>
    byName.get(name) ?? declaredType(name, sourceType, client.address.tinyInt1isBit);
  const isBase = table?.isView === false;
  const columns = (
    declared ??
    typed.map(({ field, sourceType }) => ({ name: field.name, sourceType, nullable: true, readable: true }))
  ).map((column): MysqlColumn => ({
    ...column,
    family: typeOfColumn(column).family,
    // Only a table's NOT NULL is a promise. Wrongly trusted, it would lose the rows whose split key is NULL.
    nullable: column.nullable || !isBase,
  }));
  const offered = source.columns ? columns : columns.filter((column) => !column.isGeneratedKey);
  const chosen = chooseColumns(offered, source).map(typeOfColumn);
  const { decoded, fields } = mapFields(
    chosen.map(({ field }) => field),
    source,
    label,
  );
  chosen.forEach(({ family, field }, at) => {
    // The server's text for a FLOAT has only six digits, so the text is made from the bits.
    if (family === 'float') decoded[at] = field;
    // As in JDBC, every number but 0 is true.
    if (fields[at].type.kind === 'boolean' && (family === 'integer' || family === 'bit'))
      decoded[at] = fields[at];
  });
  const estimatedRows = await explainRows(client, `SELECT 1 FROM ${from}`);
  return {
    source,
    label,
    kind: table ? (table.isView ? 'view' : 'table') : 'query',
    fields,
    columns,
    primaryKey: isBase ? await primaryKey(client, from, columns) : [],
    estimatedRows,
    estimatedBytes: estimatedRows * (table?.rowBytes || columns.length * GUESSED_COLUMN_BYTES),
    table,
    dialect,
    isMariadb: server.version.includes('MariaDB'),
    from,
    expressions: chosen.map((column, at) =>
      selectExpression(quoteName(column.field.name), column, decoded[at]),
    ),
    decoded,
    naturalTypes: chosen.map(signature),
  };
}

/** Inside a transaction, this also takes the metadata lock that keeps the columns as they are. */
export async function checkUnchanged(client: Client, description: MysqlDescription): Promise<void> {
  const { fields, label, naturalTypes } = description;
  const changed = (what: string) =>
    new SluiceError(
      'SCHEMA_CHANGED',
      `The columns of ${label} changed during the run. ${what} Run it again.`,
    );
  const now = await resultTypes(client, description, fields).catch((error: unknown) => {
    // A column, the table, or something under the view is gone.
    throw error instanceof SluiceError && [1054, 1146, 1356].includes(errnoOf(error))
      ? changed(error.message)
      : error;
  });
  const at = now.findIndex((column, index) => signature(column) !== naturalTypes[index]);
  if (at >= 0) throw changed(`Column ${quoted(fields[at].name)} is now ${now[at].sourceType}.`);
}

function signature({ field }: Typed): string {
  return JSON.stringify(field.type);
}

async function resultTypes(
  client: Client,
  { dialect, source, from }: Pick<MysqlDescription, 'dialect' | 'source' | 'from'>,
  columns?: readonly { name: string }[],
): Promise<Typed[]> {
  const list = columns?.map(({ name }) => quoteName(name)).join(', ') ?? '*';
  const { fields } = await client
    .run(`${selectFrom(dialect, source, from, list)} LIMIT 0`)
    .catch((error: unknown) => {
      if (errnoOf(error) !== DUPLICATE_COLUMN) throw error;
      throw new SluiceError('USAGE', `${messageOf(error)} Rename one of the query's columns with AS.`);
    });
  return fields.map((field) => typeOf(field, client.address.tinyInt1isBit));
}

export function tableSql({ database, name }: Table): string {
  return `${quoteName(database)}.${quoteName(name)}`;
}

/** The database that a command means: the one it names, or else the URL's. */
export function databaseOf(client: Client, schema: string | undefined): string {
  const database = schema ?? client.address.database;
  if (database !== undefined) return database;
  throw new SluiceError(
    'USAGE',
    'The connection URL names no database.',
    'Write it as jdbc:mysql://host:3306/database.',
  );
}

export async function tableNames(client: Client, database: string): Promise<{ name: string }[]> {
  const { rows } = await client.run(`SHOW TABLES FROM ${quoteName(database)}`);
  return rows.map(([name]) => ({ name: String(name) }));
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
  return (
    row && {
      database: row.table_schema,
      name: row.table_name,
      isView: row.table_type === 'VIEW',
      engine: row.engine,
      rowBytes: Number(row.avg_row_length),
    }
  );
}

/** By its exact name, or else in quotes, in another letter case, or as `database.table`. */
export async function findTable(client: Client, typed: string, schema?: string): Promise<Table> {
  const find = async (database: string, name: string): Promise<Table | undefined> => {
    const exact = await lookUpTable(client, database, name);
    const alike = exact ? undefined : findNamed(await tableNames(client, database), name);
    return alike ? lookUpTable(client, database, alike.name) : exact;
  };
  const qualified = schema === undefined ? /^`?([^.`]+)`?\.(.+)$/s.exec(typed) : null;
  const inOwn =
    qualified && !client.address.database ? undefined : await find(databaseOf(client, schema), typed);
  const table = inOwn ?? (qualified && (await find(qualified[1], qualified[2])));
  if (table) return table;
  throw new SluiceError(
    'NOT_FOUND',
    `There is no table ${quoted(typed)} in database ${quoted(qualified?.[1] ?? databaseOf(client, schema))} that this account can see.`,
    'See the names with `sluice list-tables`.',
  );
}

/** Unlike `SELECT *`, this includes invisible columns. */
async function declaredColumns(client: Client, table: string): Promise<Omit<MysqlColumn, 'family'>[]> {
  return (await client.records(`SHOW FULL COLUMNS FROM ${table}`)).map((row) => ({
    name: row.field,
    sourceType: row.type,
    nullable: row.null === 'YES',
    readable: row.privileges.includes('select'),
    collation: row.collation || undefined,
    isGeneratedKey: isGeneratedKey(row.field, row.extra) || undefined,
  }));
}

/** The hidden key that MySQL gives a keyless table under `sql_generate_invisible_primary_key`. */
export function isGeneratedKey(name: string, extra: string): boolean {
  return name === 'my_row_id' && /^auto_increment\W+invisible$/i.test(extra);
}

/** The primary key, or else the unique key without NULLs that InnoDB uses as one. */
async function primaryKey(client: Client, table: string, columns: MysqlColumn[]): Promise<string[]> {
  const parts = await client.records(`SHOW KEYS FROM ${table}`).catch(unlessDenied([]));
  const usable = new Set(columns.filter(({ nullable }) => !nullable).map(({ name }) => name));
  const keys = new Map<string, string[]>();
  for (const { key_name, column_name, non_unique } of parts) {
    // A system-versioned table adds a hidden column to its keys, which is the same in all current rows.
    if (non_unique !== '0' || (column_name === 'row_end' && !usable.has(column_name))) continue;
    keys.set(key_name, [...(keys.get(key_name) ?? []), column_name]);
  }
  return [...keys.values()].find((names) => names.every((name) => usable.has(name))) ?? [];
}

export function unlessDenied<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (hasCode(error, 'DENIED')) return fallback;
    throw error;
  };
}

/** The optimizer's plan, which is empty for a view whose tables the account may not see. */
export function explain(client: Client, select: string): Promise<Record<string, string>[]> {
  return client.records(`EXPLAIN FORMAT=TRADITIONAL ${select}`).catch(unlessDenied([]));
}

/** The optimizer's guess, which unlike the catalog's row count is there for views and queries too. */
export async function explainRows(client: Client, select: string): Promise<number> {
  const plan = await explain(client, select);
  const joined = plan.filter(({ id }) => id === plan[0].id).map(({ rows }) => Number.parseInt(rows) || 0);
  const rows = joined.reduce((product, factor) => product * Math.max(1, factor), Math.min(1, joined[0] ?? 0));
  return Math.min(rows, Number.MAX_SAFE_INTEGER);
}
