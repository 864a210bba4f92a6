import { putJson } from '../store/json.ts';
import { joinLocation, OWN_DIRECTORY } from '../store/keys.ts';
import type { Store } from '../store/store.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../store/versioned.ts';
import type { Catalog, Commit, Table, TableChange, TableName } from './catalog.ts';
import { columnsDigest, fitsTable, isSuperseded, keepOthersParameters } from './changes.ts';
import { catalogValues } from './partition-path.ts';

const DIRECTORY = `${OWN_DIRECTORY}/catalog/`;

/** `location` is relative when it is inside the warehouse, which can then be moved as a whole. */
interface TableFile extends Versioned, Omit<Table, 'inferred'> {
  inferredColumns?: string;
  partitions: string[];
  commit: Commit;
}

/** One JSON file per table, in the warehouse's `_sluice/catalog/`. */
export class LocalCatalog implements Catalog {
  constructor(private readonly warehouse: Store) {}

  async getTable({ database, name }: TableName): Promise<Table | undefined> {
    const file = (await this.#read({ database, name }))?.file;
    if (!file) return undefined;
    const { columns, partitionColumns, storage, comment } = file;
    const location = this.#locate(file);
    const inferred = file.inferredColumns === columnsDigest(file);
    const loaded = file.commit !== undefined;
    return { database, name, location, columns, partitionColumns, storage, comment, inferred, loaded };
  }

  async listPartitions(name: TableName): Promise<{ values: string[]; location: string }[]> {
    const file = (await this.#read(name))?.file;
    if (!file) return [];
    const root = this.#locate(file);
    return file.partitions.map((each) => ({
      values: catalogValues(each),
      location: joinLocation(root, each),
    }));
  }

  async check({ table }: TableChange): Promise<void> {
    const probe = `${DIRECTORY}${table.database}/.probe`;
    await this.warehouse.put(probe, new Uint8Array(), { temporary: true });
    await this.warehouse.delete([probe]);
  }

  async apply(change: TableChange, commit: Commit): Promise<void> {
    const { inferred, ...table } = change.table;
    const { file: old, etag } = (await this.#read(table)) ?? {};
    if (isSuperseded(commit, old?.commit)) return;
    const dropped = new Set(change.dropPartitions);
    const kept = (old?.partitions ?? []).filter((each) => !dropped.has(each) && fitsTable(each, table));
    const inside = `${this.warehouse.location}/`;
    const file: TableFile = {
      ...old,
      formatVersion: FORMAT_VERSION,
      ...table,
      location: table.location.startsWith(inside) ? table.location.slice(inside.length) : table.location,
      columns: table.columns.map((column) => ({
        ...old?.columns.find(({ name }) => name === column.name),
        ...column,
      })),
      inferredColumns: inferred ? columnsDigest(table) : undefined,
      storage: keepOthersParameters(table.storage, old?.storage),
      partitions: [...new Set([...kept, ...change.addPartitions])].sort(),
      commit,
    };
    const condition = etag === undefined ? { ifAbsent: true } : { ifMatch: etag };
    if (!(await putJson(this.warehouse, tableKey(table), file, condition))) return this.apply(change, commit);
    await this.warehouse.sweep(DIRECTORY);
  }

  async #read(name: TableName): Promise<{ file: TableFile; etag: string } | undefined> {
    const stored = await this.warehouse.get(tableKey(name));
    const path = joinLocation(this.warehouse.location, tableKey(name));
    return stored && { file: parseVersioned<TableFile>(stored.bytes, path), etag: stored.etag };
  }

  #locate({ location }: TableFile): string {
    return /^(\w+:\/)?\//.test(location) ? location : joinLocation(this.warehouse.location, location);
  }
}

function tableKey({ database, name }: TableName): string {
  return `${DIRECTORY}${database}/${name}.json`;
}
