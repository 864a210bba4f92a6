import type { TableName } from '../../catalog/catalog.ts';
import type { CatalogSettings } from '../../job/schema.ts';
import type { Metadata } from '../metadata.ts';
import type { Definition, Update } from '../updates.ts';

/** Where to find a table. Plain JSON without secrets. */
export interface TableAddress extends TableName {
  catalog: CatalogSettings;
  /** Where it lies if it is new. A REST catalog chooses a place if there is none. */
  location?: string;
}

export interface LoadedTable {
  metadata: Metadata;
  /** The path of the metadata's file, and what the catalog knows this version by. */
  file: string;
  version?: unknown;
}

export interface Swap {
  updates: Update[];
  /** The metadata that results from them. */
  next: Metadata;
  attempt: string;
}

/** One table's entry in a catalog. */
export interface IcebergCatalog {
  /** The service lets nobody list or delete the table's files, and does the upkeep itself. */
  readonly isManaged: boolean;
  /** Undefined if there is no such table. One that is not Iceberg's is refused. */
  load(): Promise<LoadedTable | undefined>;
  /** Changes with every commit, and takes less time than `load`. Undefined if there is no such table. */
  point?(): Promise<string | undefined>;
  /** Makes an empty table, unless there is one. Only where a table gets its place from the catalog. */
  create?(definition: Definition, properties: Record<string, string>): Promise<void>;
  /**
   * The commit point: makes the change if the table is still as in `base`. After false or a transient error, the change may
   * have been made all the same, and only loading the table tells.
   */
  swap(base: LoadedTable | undefined, change: Swap): Promise<boolean>;
  /** Keeps other writers waiting while `action` loads the table and swaps it. False if it could not. */
  holdOthers?(action: () => Promise<boolean>): Promise<boolean>;
  /** Completes a swap whose writer died before every reader could see it. */
  repair?(table: LoadedTable): Promise<void>;
}
