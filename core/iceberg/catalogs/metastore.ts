// A table of the Hive metastore, committed as Iceberg's own HiveTableOperations does, so that the two can race.
import type { MetastoreSettings } from '../../catalog/catalog.ts';
import { STATISTIC, without } from '../../catalog/changes.ts';
import type { Entry } from '../../catalog/metastore/api.ts';
import { type Connection, getConnection } from '../../catalog/metastore/connection.ts';
import { withLock } from '../../catalog/metastore/lock.ts';
import { requirePlainNames } from '../../catalog/metastore/rules.ts';
import {
  alterEntry,
  createEntry,
  describe,
  fetchEntry,
  isTypeRefusal,
} from '../../catalog/metastore/tables.ts';
import { findCurrent, type Metadata } from '../metadata.ts';
import type { IcebergCatalog, LoadedTable, Swap, TableAddress } from './catalog.ts';
import { loadEntry, toTableInput, writeMetadata } from './entry.ts';

const POINTER = 'metadata_location';
/** What Iceberg's Java copies from the metadata for people to read, and a commit outdates. */
const COPIED = /^(current-snapshot-.*|snapshot-count|current-schema|default-(partition-spec|sort-order))$/;
const TOTALS = { numFiles: 'total-data-files', numRows: 'total-records', totalSize: 'total-files-size' };
/** As Iceberg has them. Its own classes would break the engines that lack them, even for a DROP TABLE. */
const NO_FORMAT = {
  InputFormat: 'org.apache.hadoop.mapred.FileInputFormat',
  OutputFormat: 'org.apache.hadoop.mapred.FileOutputFormat',
  SerdeInfo: { SerializationLibrary: 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe', Parameters: {} },
};

export class MetastoreCatalog implements IcebergCatalog {
  readonly isManaged = false;
  readonly #connection: Connection;
  /** Set while others are held. */
  #renew: (() => Promise<boolean>) | undefined;
  /** As last loaded. */
  #takesLock = false;

  constructor(
    private readonly table: TableAddress,
    settings: MetastoreSettings,
  ) {
    this.#connection = getConnection(settings);
  }

  async point(): Promise<string | undefined> {
    return (await this.#fetch())?.Parameters?.[POINTER];
  }

  async load(): Promise<LoadedTable | undefined> {
    const loaded = await loadEntry(this.table, await this.#fetch());
    this.#takesLock = loaded !== undefined && takesLock(loaded.metadata);
    return loaded;
  }

  holdOthers(action: () => Promise<boolean>): Promise<boolean> {
    if (!this.#takesLock) return action();
    const hold = () =>
      withLock(this.#connection, this.table, (renew) => {
        this.#renew = renew;
        return action().finally(() => (this.#renew = undefined));
      });
    return this.#connection.run(describe('lock', this.table), hold, 1);
  }

  async swap(base: LoadedTable | undefined, change: Swap): Promise<boolean> {
    const [connection, { table }, { next }] = [this.#connection, this, change];
    if (!base) requirePlainNames(table);
    const { file, tidy } = await writeMetadata(base, change);
    const commit = async (): Promise<boolean> => {
      if (!base) return createEntry(connection, table, toEntry(table, next, file));
      const alter = () => this.#alter(base, next, file);
      if (this.#renew) return (await this.#renew()) && alter();
      return takesLock(base.metadata) ? withLock(connection, table, alter) : alter();
    };
    // Only once: after a lost connection, the caller reads the table again.
    const isMade = await connection.run(describe('update', table), commit, 1);
    if (isMade) await tidy();
    return isMade;
  }

  async #alter(base: LoadedTable, next: Metadata, file: string): Promise<boolean> {
    const old = await fetchEntry(this.#connection, this.table);
    if (old?.Parameters?.[POINTER] !== base.file) return false;
    const entry = toEntry(this.table, next, file, old);
    try {
      return await alterEntry(this.#connection, old, entry, POINTER);
    } catch (error) {
      if (!isTypeRefusal(error)) throw error;
      // Engines read the columns from the metadata.
      return alterEntry(
        this.#connection,
        old,
        { ...entry, StorageDescriptor: old.StorageDescriptor },
        POINTER,
      );
    }
  }

  #fetch(): Promise<Entry | undefined> {
    return this.#connection.run(describe('read', this.table), () => fetchEntry(this.#connection, this.table));
  }
}

/** Those who turn locks off for a table rely on the metastore's own check of the pointer. */
function takesLock({ properties }: Metadata): boolean {
  return properties['engine.hive.lock-enabled']?.toLowerCase() !== 'false';
}

function toEntry({ name }: TableAddress, metadata: Metadata, file: string, old?: Entry): Entry {
  const input = toTableInput(name, metadata, file, old);
  const summary = findCurrent(metadata)?.summary ?? {};
  const totals = Object.entries(TOTALS).flatMap(([key, total]) =>
    summary[total] ? [[key, summary[total]]] : [],
  );
  return {
    ...old,
    ...input,
    Name: name,
    Parameters: {
      ...(!old && { EXTERNAL: 'TRUE', uuid: metadata['table-uuid'] }),
      ...without(without(input.Parameters, COPIED), STATISTIC),
      ...Object.fromEntries(totals),
    },
    StorageDescriptor: { ...NO_FORMAT, ...input.StorageDescriptor },
  };
}
