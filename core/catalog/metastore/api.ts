// The calls of hive_metastore.thrift that every release from 2.3 to 4.2 has. `get_table` is not one: 4.0.1 removed it.
// Tables and partitions take Glue's names for their fields, so that ../entry.ts serves both catalogs.
import { method } from '../../thrift/client.ts';
import {
  bool,
  type Codec,
  i16,
  i32,
  i64,
  list,
  record,
  string,
  struct,
  type ValueOf,
} from '../../thrift/codecs.ts';

const texts = list(string);
const parameters = record(string);
const columns = list(struct({ Name: [1, string], Type: [2, string], Comment: [3, string] })) as Codec<
  { Name: string | undefined; Type?: string; Comment?: string }[]
>;

const descriptor = struct({
  Columns: [1, columns],
  Location: [2, string],
  InputFormat: [3, string],
  OutputFormat: [4, string],
  NumberOfBuckets: [6, i32],
  SerdeInfo: [7, struct({ SerializationLibrary: [2, string], Parameters: [3, parameters] })],
  Parameters: [10, parameters],
  StoredAsSubDirectories: [12, bool],
});

const table = struct({
  Name: [1, string],
  DatabaseName: [2, string],
  Owner: [3, string],
  Retention: [6, i32],
  StorageDescriptor: [7, descriptor],
  PartitionKeys: [8, columns],
  Parameters: [9, parameters],
  TableType: [12, string],
});

const partition = struct({
  Values: [1, texts],
  DatabaseName: [2, string],
  TableName: [3, string],
  StorageDescriptor: [6, descriptor],
  Parameters: [7, parameters],
});

const database = struct({
  name: [1, string],
  location: [3, string],
  owner: [6, string],
  ownerType: [7, i32],
});
const environment = struct({ properties: [1, parameters] });

export type Entry = ValueOf<typeof table> & { Name: string };
export type Partition = ValueOf<typeof partition>;

export const MISSING = 'NoSuchObjectException';
export const EXISTS = 'AlreadyExistsException';
export const NO_LOCK = 'NoSuchLockException';
const [META, INVALID, REFUSED] = ['MetaException', 'InvalidObjectException', 'InvalidOperationException'];
const [NO_TRANSACTION, ABORTED] = ['NoSuchTxnException', 'TxnAbortedException'];

const NAMES = { database: [1, string], name: [2, string] } as const;
const request = <T extends Parameters<typeof struct>[0]>(fields: T) =>
  ({ request: [1, struct(fields)] }) as const;

export const SET_UGI = method('set_ugi', { user: [1, string], groups: [2, texts] }, texts, [META]);

export const GET_DATABASE = method('get_database', { name: [1, string] }, database, [MISSING, META]);
/** Only since Hive 4, which it serves to recognise. */
export const GET_DATABASE_4 = method(
  'get_database_req',
  request({ name: [1, string], catalog: [2, string] }),
  database,
  [MISSING, META],
);
export const CREATE_DATABASE = method('create_database', { database: [1, database] }, undefined, [
  EXISTS,
  INVALID,
  META,
]);

export const GET_TABLE = method(
  'get_table_req',
  request({ ...NAMES, capabilities: [3, struct({ values: [1, list(i32)] })] }),
  struct({ table: [1, table] }),
  [META, MISSING],
);
export const CREATE_TABLE = method('create_table', { table: [1, table] }, undefined, [
  EXISTS,
  INVALID,
  META,
  MISSING,
]);
export const ALTER_TABLE = method(
  'alter_table_with_environment_context',
  { ...NAMES, table: [3, table], environment: [4, environment] },
  undefined,
  [REFUSED, META],
);
export const DROP_TABLE = method('drop_table', { ...NAMES, deleteData: [3, bool] }, undefined, [
  MISSING,
  META,
]);

/** Hive 2 numbers its exceptions otherwise, so they are not told apart. */
export const GET_PARTITION_NAMES = method('get_partition_names', { ...NAMES, limit: [3, i16] }, texts);
export const GET_PARTITIONS = method(
  'get_partitions_by_names',
  { ...NAMES, names: [3, texts] },
  list(partition),
  [META, MISSING],
);
export const ADD_PARTITIONS = method(
  'add_partitions_req',
  request({ ...NAMES, partitions: [3, list(partition)], ifNotExists: [4, bool], needResult: [5, bool] }),
  struct({}),
  [INVALID, EXISTS, META],
);
export const ALTER_PARTITIONS = method(
  'alter_partitions_with_environment_context',
  { ...NAMES, partitions: [3, list(partition)], environment: [4, environment] },
  undefined,
  [REFUSED, META],
);
export const DROP_PARTITIONS = method(
  'drop_partitions_req',
  request({
    ...NAMES,
    partitions: [3, struct({ names: [1, texts] })],
    deleteData: [4, bool],
    ifExists: [5, bool],
    needResult: [8, bool],
  }),
  struct({}),
  [MISSING, META],
);

const component = struct({
  type: [1, i32],
  level: [2, i32],
  database: [3, string],
  name: [4, string],
  operation: [6, i32],
});
const lockState = struct({ id: [1, i64], state: [2, i32] });
const lockId = request({ id: [1, i64] });
const shownLock = struct({
  id: [1, i64],
  heartbeatMs: [8, i64],
  user: [10, string],
  host: [11, string],
  agent: [13, string],
});

export const LOCK = method(
  'lock',
  request({ components: [1, list(component)], user: [3, string], host: [4, string], agent: [5, string] }),
  lockState,
  [NO_TRANSACTION, ABORTED],
);
export const CHECK_LOCK = method('check_lock', lockId, lockState, [NO_TRANSACTION, ABORTED, NO_LOCK]);
export const UNLOCK = method('unlock', lockId, undefined, [NO_LOCK, 'TxnOpenException']);
export const SHOW_LOCKS = method('show_locks', request(NAMES), struct({ locks: [1, list(shownLock)] }));
