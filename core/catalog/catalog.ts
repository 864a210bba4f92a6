import type { HiveStorage } from '../batch/hive-storage.ts';
import type { PathTemplate } from './path-template.ts';

export interface TableName {
  database: string;
  name: string;
}

export interface TableColumn {
  name: string;
  /** A Hive type, such as `decimal(9,2)`. */
  type: string;
  /** As on a table. */
  comment?: string;
}

export interface Table extends TableName {
  location: string;
  columns: TableColumn[];
  partitionColumns: TableColumn[];
  storage: HiveStorage;
  /** In a change, where the partition directories are not Hive's. */
  template?: PathTemplate;
  /** In a change, an empty one removes the catalog's, and an absent one leaves it. */
  comment?: string;
  /** Its owner has declared that a hash of some columns decides each row's file. */
  bucketed?: boolean;
  /** Sluice took these very columns from a source: no owner has declared them, or changed them since. */
  inferred?: boolean;
  /** In a change: nobody chose its place, so Sqoop would have made a managed table, whose files go when it is dropped. */
  ownsFiles?: boolean;
  /** A commit has been applied to it. Not for a change. */
  loaded?: boolean;
}

export interface MetastoreSettings {
  /** Such as `thrift://a:9083,b:9083`. */
  address: string;
  /** The metastore's own, if it asks for Kerberos. */
  principal?: string;
  tls?: boolean;
  framed?: boolean;
}

/** What picks a catalog; see `openCatalog`. */
export interface CatalogPlace {
  warehouse: string;
  metastore?: MetastoreSettings;
}

/** What one commit does to a table. Plain JSON, kept in the commit record. */
export interface TableChange extends CatalogPlace {
  table: Table;
  /** Partition directories relative to the table, such as `day=2024-03-09/shop=a%2Fb`. */
  addPartitions: string[];
  dropPartitions: string[];
  /** When the run began, and the rows that it wrote. */
  load?: { startedMs: number; rows: number };
}

/** A place in a dataset's log. `dataset` is the id that the first commit gave it. */
export interface Commit {
  dataset: string;
  number: number;
}

export interface Catalog {
  getTable(name: TableName): Promise<Table | undefined>;
  /** Each partition's unescaped values, which `parseCatalogValue` tells from NULL, and its location. */
  listPartitions(name: TableName): Promise<{ values: string[]; location: string }[]>;
  /** Throws if no new table can have this name. */
  checkName?(name: TableName): void;
  /** Whether its readers include Hive 2 or 3, which need Parquet's legacy form. */
  servesOldHive?(): Promise<boolean>;
  /** Throws where `apply` is sure to be refused. It changes no table, but may create the database. */
  check(change: TableChange): Promise<void>;
  /**
   * Creates the database and table, or updates the table while keeping what others have set on it, and then
   * changes the partitions. Repeatable, and does nothing once a later commit of that dataset has been applied.
   */
  apply(change: TableChange, commit: Commit): Promise<void>;
}
