// The calls on a table's entry, which plain tables and Iceberg tables share.
import { splitLocation } from '../../store/location.ts';
import { isThrown } from '../../thrift/errors.ts';
import type { TableName } from '../catalog.ts';
import {
  ALTER_TABLE,
  CREATE_DATABASE,
  CREATE_TABLE,
  type Entry,
  EXISTS,
  GET_DATABASE,
  GET_TABLE,
  MISSING,
} from './api.ts';
import type { Connection } from './connection.ts';

/** Hive 3 and 4 show such a table only to a client that says it knows them. */
const INSERT_ONLY_TABLES = 2;
const OWNED_BY_USER = 1;

/** Otherwise the metastore lists the table's files, to count them. */
export const WITHOUT_STATISTICS = { DO_NOT_UPDATE_STATS: 'true' };

export function describe(verb: string, { database, name }: TableName): string {
  return `${verb} the table ${database}.${name}`;
}

export async function fetchEntry(
  connection: Connection,
  { database, name }: TableName,
): Promise<Entry | undefined> {
  const request = { database, name, capabilities: { values: [INSERT_ONLY_TABLES] } };
  return (await connection.callUnless(MISSING, GET_TABLE, { request }))?.table as Entry | undefined;
}

/** A new database lies where its first table shows it to, or else where the metastore chooses. */
export async function requireDatabase(
  connection: Connection,
  name: string,
  tablePath: string,
): Promise<void> {
  if (await connection.callUnless(MISSING, GET_DATABASE, { name })) return;
  const [parent] = splitLocation(tablePath);
  const location = parent.endsWith(`/${name}.db`) ? parent : undefined;
  const database = { name, location, owner: await connection.getUser(), ownerType: OWNED_BY_USER };
  await unlessRaced(connection.call(CREATE_DATABASE, { database }), () =>
    connection.callUnless(MISSING, GET_DATABASE, { name }),
  );
}

/** False if there is such a table already. */
export async function createEntry(connection: Connection, name: TableName, entry: Entry): Promise<boolean> {
  await requireDatabase(connection, name.database, entry.StorageDescriptor!.Location!);
  const Owner = entry.Owner ?? (await connection.getUser());
  const table = { PartitionKeys: [], ...entry, DatabaseName: name.database, Owner };
  return unlessRaced(connection.call(CREATE_TABLE, { table }), () => fetchEntry(connection, name));
}

/** The loser of a close race is told only that an insert into the metastore's own database failed. */
async function unlessRaced(
  creation: Promise<void>,
  find: () => Promise<object | undefined>,
): Promise<boolean> {
  try {
    await creation;
    return true;
  } catch (error) {
    if (isThrown(error, EXISTS) || (isThrown(error, 'MetaException') && (await find()))) return false;
    throw error;
  }
}

/** False if the parameter `key` is no longer as in `old`. Releases before 2.3.10, and 3.1, do not check that. */
export async function alterEntry(
  connection: Connection,
  old: Entry,
  entry: Entry,
  key: string,
): Promise<boolean> {
  const value = old.Parameters?.[key];
  const expected = value &&
    entry.Parameters?.[key] && { expected_parameter_key: key, expected_parameter_value: value };
  const environment = { properties: { ...WITHOUT_STATISTICS, ...expected } };
  try {
    await connection.call(ALTER_TABLE, {
      database: old.DatabaseName,
      name: old.Name,
      table: entry,
      environment,
    });
    return true;
  } catch (error) {
    if (isThrown(error, 'MetaException') && error.message.includes('The table has been modified'))
      return false;
    throw error;
  }
}

/** The metastore holds each column's type against the one that was in its position, whatever their names. */
export function isTypeRefusal(error: unknown): boolean {
  return isThrown(error, 'InvalidOperationException') && error.message.includes('types incompatible');
}
