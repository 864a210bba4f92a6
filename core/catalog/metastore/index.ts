// Hive-style tables in the Hive metastore.
import { isDeepStrictEqual } from 'node:util';
import pRetry from 'p-retry';
import { joinLocation, resolveLocation } from '../../store/location.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { memoize } from '../../support/memoize.ts';
import { isThrown } from '../../thrift/errors.ts';
import type { Catalog, Commit, MetastoreSettings, Table, TableChange, TableName } from '../catalog.ts';
import { isSuperseded, listFitting } from '../changes.ts';
import { COMMIT, getLastCommit, hasSameKeys, isIceberg, toTableInput } from '../entry.ts';
import { tableLocation } from '../names.ts';
import { DROP_TABLE, type Entry, GET_DATABASE, GET_DATABASE_4, MISSING } from './api.ts';
import { type Connection, getConnection } from './connection.ts';
import { MetastorePartitions } from './partitions.ts';
import { fromHadoopPath, toHadoopPath } from './paths.ts';
import {
  requireKeptNames,
  requirePlainNames,
  requireWithinLimits,
  toTable,
  withoutSparkSchema,
} from './rules.ts';
import { alterEntry, createEntry, describe, fetchEntry, isTypeRefusal, requireDatabase } from './tables.ts';

const MANAGED = 'MANAGED_TABLE';
const RACE_RETRIES = { retries: 8, minTimeout: 20, randomize: true };

const isBefore4 = memoize(async (settings: MetastoreSettings) => {
  const request = { name: 'default', catalog: 'hive' };
  return getConnection(settings)
    .call(GET_DATABASE_4, { request })
    .then(
      () => false,
      (error: unknown) => {
        if (isThrown(error, 'UnknownMethod', 'MetaException', MISSING)) return error.name === 'UnknownMethod';
        throw error;
      },
    );
});

export class MetastoreCatalog implements Catalog {
  readonly #connection: Connection;

  constructor(settings: MetastoreSettings) {
    this.#connection = getConnection(settings);
  }

  async getTable(name: TableName): Promise<Table | undefined> {
    const entry = await this.#fetch(name);
    return entry && toTable(name, entry);
  }

  async isIceberg(name: TableName): Promise<boolean> {
    const entry = await this.#fetch(name);
    return entry !== undefined && isIceberg(entry);
  }

  /** Where Hive would make the table: in its database's directory. A new database lies in the warehouse. */
  placeTable(name: TableName): Promise<string> {
    const locate = async (database: string): Promise<string | undefined> => {
      const path = (await this.#connection.callUnless(MISSING, GET_DATABASE, { name: database }))?.location;
      return path && resolveLocation(fromHadoopPath(path));
    };
    return this.#connection.run(describe('place', name), async () => {
      const own = await locate(name.database);
      if (own) return joinLocation(own, name.name);
      const warehouse = await locate('default');
      if (warehouse) return tableLocation(warehouse, name);
      const problem = `The metastore has no place for the database ${quoted(name.database)}.`;
      throw new SluiceError('NOT_FOUND', problem, `Create it, or give ${setting('warehouse-dir')}.`);
    });
  }

  checkName(name: TableName): void {
    requirePlainNames(name);
  }

  servesOldHive(): Promise<boolean> {
    return this.#connection.run('tell its release', () => isBefore4(this.#connection.settings));
  }

  listPartitions(name: TableName): Promise<{ values: string[]; location: string }[]> {
    return this.#connection.run(describe('list the partitions of', name), async () => {
      const entry = await fetchEntry(this.#connection, name);
      const all: { values: string[]; location: string }[] = [];
      for await (const page of entry?.PartitionKeys?.length ? this.#partitions(entry).pages() : [])
        for (const { Values = [], StorageDescriptor } of page)
          all.push({ values: Values, location: fromHadoopPath(StorageDescriptor?.Location ?? '') });
      return all;
    });
  }

  async check(change: TableChange): Promise<void> {
    const { table } = change;
    const [old, isOld] = await Promise.all([this.#fetch(table), this.servesOldHive()]);
    const entry = toEntry(change, { dataset: '', number: 0 }, old);
    requireWithinLimits(change, entry, old, isOld);
    await this.#connection.run(describe('update', table), async () => {
      if (!old) return requireDatabase(this.#connection, table.database, entry.StorageDescriptor!.Location!);
      // It may have become another kind of table during the run.
      toTable(table, old);
      if (hasSameKeys(old, entry)) await this.#requireOneFormat(change, old);
    });
  }

  apply(change: TableChange, commit: Commit): Promise<void> {
    const applyOrLose = async (): Promise<void> => {
      if (await this.#applyOnce(change, commit)) return;
      const problem = `Others kept changing the table ${change.table.database}.${change.table.name} first.`;
      throw new SluiceError('CATALOG', problem, { transient: true });
    };
    const shouldRetry = ({ error }: { error: Error }) =>
      error instanceof SluiceError && error.code === 'CATALOG' && error.transient;
    return this.#connection.run(describe('update', change.table), () =>
      pRetry(applyOrLose, { ...RACE_RETRIES, shouldRetry }),
    );
  }

  /** False if another writer came between our read and our write. */
  async #applyOnce(change: TableChange, commit: Commit): Promise<boolean> {
    const { table } = change;
    const old = await fetchEntry(this.#connection, table);
    if (isSuperseded(commit, getLastCommit(old))) return true;
    const entry = toEntry(change, commit, old);
    if (!isDeepStrictEqual(getLastCommit(old), commit) && !(await this.#write(table, entry, old)))
      return false;
    const partitions = this.#partitions(entry);
    await partitions.drop(listFitting(change.dropPartitions, table).map(({ values }) => values));
    await partitions.add(listFitting(change.addPartitions, table));
    const now = await fetchEntry(this.#connection, table);
    if (!isSuperseded(commit, getLastCommit(now))) requireKeptNames(table, now);
    // Partitions have no versions. If a later commit overtook this one, they must end up with its columns.
    else if (table.partitionColumns.length > 0)
      await partitions.follow(entry.StorageDescriptor, now!.StorageDescriptor);
    return true;
  }

  async #write(name: Table, entry: Entry, old: Entry | undefined): Promise<boolean> {
    const connection = this.#connection;
    if (old && !hasSameKeys(old, entry)) {
      // Partition keys cannot be altered. They change only when all of the rows do.
      await connection.callUnless(MISSING, DROP_TABLE, {
        database: name.database,
        name: name.name,
        deleteData: false,
      });
      return old.TableType === MANAGED
        ? this.#createOwning(name, entry)
        : createEntry(connection, name, entry);
    }
    if (!old) return name.ownsFiles ? this.#createOwning(name, entry) : createEntry(connection, name, entry);
    // Partitions go first: after a crash, the table's old definition is what shows that they need the work.
    if (old.PartitionKeys?.length)
      await this.#partitions(old).follow(old.StorageDescriptor, entry.StorageDescriptor);
    const fence = getLastCommit(old) ? COMMIT : 'transient_lastDdlTime';
    try {
      return await alterEntry(connection, old, entry, fence);
    } catch (error) {
      if (!isTypeRefusal(error)) throw error;
    }
    // That rule guards old files, and the plan has made sure that none is misread. Unlike a drop, this keeps the grants.
    const bare = { ...old, StorageDescriptor: { ...old.StorageDescriptor, Columns: [] } };
    return (await alterEntry(connection, old, bare, fence)) && alterEntry(connection, old, entry, fence);
  }

  /** Scripts drop, truncate and rename Sqoop's tables and their partitions, and count on the files going with them. */
  async #createOwning(name: TableName, entry: Entry): Promise<boolean> {
    const { EXTERNAL: _external, ...parameters } = entry.Parameters!;
    if (await isBefore4(this.#connection.settings)) {
      // Hive 3 may make it transactional unless it is told not to.
      const managed = { TableType: MANAGED, Parameters: { ...parameters, transactional: 'false' } };
      try {
        return await createEntry(this.#connection, name, { ...entry, ...managed });
      } catch (error) {
        if (!isThrown(error, 'MetaException') || !/managed/i.test(error.message)) throw error;
      }
    }
    // What Hive 4 makes of a managed table that is not transactional.
    const Parameters = {
      ...parameters,
      EXTERNAL: 'TRUE',
      'external.table.purge': 'TRUE',
      TRANSLATED_TO_EXTERNAL: 'TRUE',
    };
    return createEntry(this.#connection, name, { ...entry, TableType: 'EXTERNAL_TABLE', Parameters });
  }

  /** `ALTER TABLE SET FILEFORMAT` leaves old partitions in the old format, in which our files would be read. */
  async #requireOneFormat({ table, addPartitions }: TableChange, old: Entry): Promise<void> {
    const serdes = [old.StorageDescriptor?.SerdeInfo?.SerializationLibrary, table.storage.serde];
    const filled = listFitting(addPartitions, table).map(({ values }) => values);
    for await (const page of this.#partitions(old).pages(filled)) {
      const odd = page.find(
        (each) => !serdes.includes(each.StorageDescriptor?.SerdeInfo?.SerializationLibrary),
      );
      if (!odd) continue;
      const problem = `The partition at ${odd.StorageDescriptor?.Location} has another format than its table, so new files there would be misread.`;
      throw new SluiceError('UNSUPPORTED', problem, 'Rewrite it in the format of the table, or drop it.');
    }
  }

  #fetch(name: TableName): Promise<Entry | undefined> {
    return this.#connection.run(describe('read', name), () => fetchEntry(this.#connection, name));
  }

  #partitions(entry: Entry): MetastorePartitions {
    return new MetastorePartitions(this.#connection, entry);
  }
}

/** A table that exists keeps its kind. */
function toEntry(change: TableChange, commit: Commit, old: Entry | undefined): Entry {
  const { database, name, location } = change.table;
  const input = toTableInput(change, commit, old);
  const Location = old?.StorageDescriptor?.Location ?? toHadoopPath(location);
  const entry = {
    ...old,
    ...input,
    Name: name,
    DatabaseName: database,
    StorageDescriptor: { ...input.StorageDescriptor, Location },
  };
  return withoutSparkSchema(entry, old);
}
