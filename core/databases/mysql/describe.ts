import { getMessage, quoted, SluiceError } from '../../support/errors.ts';
import type { Description, SqlSource, SourceColumn } from '../database.ts';
import { chooseColumns, queryAsTable, type Selectable, selectFrom, sourceLabel } from '../source-sql.ts';
import { schemaChanged } from '../errors.ts';
import { mapFields } from '../type-mapping.ts';
import type { Client } from './client.ts';
import { getErrno } from './errors.ts';
import { quoteName, syntaxUnder } from './dialect.ts';
import { explainRows } from './estimate.ts';
import { findTable, type Table, tableSql } from './relation.ts';
import { declaredType, type Family, selectExpression, type Typed, resultType } from './types.ts';

export interface MysqlColumn extends SourceColumn {
  family: Family;
  /** Whether the account may select it. */
  readable: boolean;
  /** Known for the text columns of tables and views. */
  collation?: string;
  /** Imported only if asked for by name. */
  isGeneratedKey?: boolean;
}

export interface MysqlDescription extends Description {
  columns: MysqlColumn[];
  /** The table or view, by its true name. */
  table?: Table;
  isMariadb: boolean;
  /** The chosen columns' types before any mapping, to tell if they change. */
  naturalTypes: string[];
}

const GUESSED_COLUMN_BYTES = 16;
const DUPLICATE_COLUMN = 1060;

export async function describe(client: Client, source: SqlSource): Promise<MysqlDescription> {
  const label = sourceLabel(source);
  const table = source.table === undefined ? undefined : await findTable(client, source.table, source.schema);
  const [server] = await client.records('SELECT @@sql_mode AS modes, @@version AS version');
  const syntax = syntaxUnder(server.modes);
  const from = table ? tableSql(table) : queryAsTable(syntax, source.query ?? '');
  const declared = table && (await declaredColumns(client, from));
  const readable = declared?.filter((column) => column.readable);
  const typed = readable?.length === 0 ? [] : await resultTypes(client, { syntax, source, from }, readable);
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
  const natural = chosen.map(({ field }) => field);
  const { decoded, fields } = mapFields(natural, source, label);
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
    syntax,
    isMariadb: server.version.includes('MariaDB'),
    from,
    expressions: chosen.map((column, at) => selectExpression(column, decoded[at])),
    decoded,
    naturalTypes: chosen.map(signature),
  };
}

/** Inside a transaction, this also takes the metadata lock that keeps the columns as they are. */
export async function checkUnchanged(client: Client, description: MysqlDescription): Promise<void> {
  const { fields, naturalTypes } = description;
  const now = await resultTypes(client, description, fields).catch((error: unknown) => {
    // A column, the table, or something under the view is gone.
    if (!(error instanceof SluiceError && [1054, 1146, 1356].includes(getErrno(error)))) throw error;
    throw schemaChanged(description, error.message);
  });
  const at = now.findIndex((column, index) => signature(column) !== naturalTypes[index]);
  if (at >= 0)
    throw schemaChanged(description, `Column ${quoted(fields[at].name)} is now ${now[at].sourceType}.`);
}

function signature({ field }: Typed): string {
  return JSON.stringify(field.type);
}

async function resultTypes(client: Client, description: Selectable, columns?: { name: string }[]) {
  const list = columns?.map(({ name }) => quoteName(name)).join(', ') ?? '*';
  const { fields } = await client.run(`${selectFrom(description, list)} LIMIT 0`).catch((error: unknown) => {
    if (getErrno(error) !== DUPLICATE_COLUMN) throw error;
    throw new SluiceError('USAGE', getMessage(error), "Rename one of the query's columns with AS.");
  });
  return fields.map((field) => resultType(field, client.address.tinyInt1isBit));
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
  const parts = await client.recordsIfAllowed(`SHOW KEYS FROM ${table}`);
  const usable = new Set(columns.filter(({ nullable }) => !nullable).map(({ name }) => name));
  const keys = new Map<string, string[]>();
  for (const { key_name, column_name, non_unique } of parts) {
    // A system-versioned table adds a hidden column to its keys, which is the same in all current rows.
    if (non_unique !== '0' || (column_name === 'row_end' && !usable.has(column_name))) continue;
    keys.set(key_name, [...(keys.get(key_name) ?? []), column_name]);
  }
  return [...keys.values()].find((names) => names.every((name) => usable.has(name))) ?? [];
}
