import type { Field } from '../batch/types.ts';
import type { TableChange } from '../catalog/catalog.ts';
import type { PathTemplate } from '../catalog/path-template.ts';
import type { FileFormat } from '../formats/format.ts';
import type { Entry, Staged } from '../store/store.ts';
import type { Versioned } from '../store/versioned.ts';

/** A partition directory level: a column's value, a date part of one, or a fixed value when it has no `column`. */
export interface PartitionKey {
  name: string;
  column?: string;
  unit?: 'hour' | 'day' | 'month' | 'year';
}

export interface Layout {
  format: FileFormat;
  /** The columns inside the files. */
  fields: Field[];
  /** The columns in the directory names. */
  partitions: (PartitionKey & { field: Field })[];
  /** Where a table's partition projection asks for other directories than Hive's. */
  template?: PathTemplate;
}

/** The least and greatest key in a file, in the form that merges compare. */
export interface KeyRange {
  columns: string[];
  min: string;
  max: string;
}

export interface NewFile extends Staged {
  rows: number;
  keyRange?: KeyRange;
}

/** Which rows of which table a job reads. */
export interface Selection {
  /** The table's bare name in lower case; absent for a query. */
  table?: string;
  /** A digest of the database and the relation in it, and one of those and the server. */
  relation: string;
  source: string;
  /** A digest of the query and the filter; absent for a whole table. */
  filter?: string;
}

/** What brought a commit's rows. Commits of format version 1 do not say. */
export interface Origin {
  selection?: Selection;
  /** When the run began, in epoch milliseconds. */
  startedMs?: number;
  /** The id of the incremental job's checkpoint. */
  checkpoint?: string;
  /** The check values of the rows, as positions, and whether some have none. */
  range?: { low: number | null; high: number | null; undated: boolean };
  /** A digest of the converters of each source column that has some. */
  treatments?: Record<string, string>;
  /** A merge has carried over rows that came from elsewhere. */
  mixed?: true;
}

/** What the log knows of a file by its key. */
export interface Committed {
  commit: number;
  rows: number;
  origin: Origin;
  /** Of the file and its directories. */
  columns: string[];
}

/** A file in the listing. */
export interface DataFile extends Entry {
  /** What a commit record says of the file. It is there only while the record's key and ETag match. */
  recorded?: { rows: number; layout: Layout; keyRange?: KeyRange };
  /**
   * A copy has a new ETag, and text and SequenceFiles do not describe themselves. This is the dataset's dialect and
   * columns for such a file with a committed name and size. It is a guess, for `findWrittenLayout` to check.
   */
  ifCopy?: Layout;
}

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json | undefined };

/** A dataset as of its last commit, with every earlier commit finished. */
export interface DatasetState {
  location: string;
  /** The last number in the log; 0 before the first commit. */
  number: number;
  layout?: Layout;
  /** The catalog table that the last commit kept in step. */
  table?: Pick<TableChange, 'warehouse' | 'metastore' | 'table'>;
  /** What runs left for later ones, by name: watermarks, missing ranges, row counts. */
  notes: Record<string, Json>;
  /** The files that readers see: no part of their key starts with `_` or `.`. */
  files: DataFile[];
  /** By key, for each of `files` that has the size that it was committed with. */
  committed: Map<string, Committed>;
  /** The committed data files that users have removed or changed. */
  lost: (Committed & Pick<Entry, 'key' | 'etag'>)[];
  /** The files of quarantined rows. */
  quarantined: (Committed & Entry)[];
  /** Whether there are files or a `_SUCCESS` marker. */
  exists: boolean;
  /** Whether some job's last append committed, although it was taken for failed. */
  hasUnreported?: true;
  /** Only where the dataset was read and not settled: what to tell a user of a commit that has not ended. */
  unfinished?: string;
  catalogPending?: string;
}

/** What a run asks to commit to one dataset. */
export interface CommitRequest {
  location: string;
  run: string;
  /** The `number` of the state that the run planned on. */
  base: number;
  layout: Layout;
  origin?: Origin;
  /** Keys under `_sluice/`, such as quarantined rows, are committed too but are not data files. */
  add: NewFile[];
  remove: Pick<Entry, 'key' | 'etag'>[];
  /**
   * Directories (`''` is the whole dataset) whose content the run planned on, because it replaces or merges
   * them or needs them empty. A commit after `base` that adds or removes a file there is a conflict.
   */
  claims: string[];
  /** Notes to set, or with `null` to clear. A commit after `base` that changed one of them is a conflict. */
  notes: Record<string, Json>;
  /** Notes to set whatever other commits did with them. */
  lastWinsNotes?: Record<string, Json>;
  table?: TableChange;
}

/** A commit request as its dataset keeps it. It holds no path of its own, so a dataset can be moved. */
export interface PendingCommit extends Versioned, Omit<CommitRequest, 'location'> {
  /** The datasets that commit together, in order of location, and which of them this is. */
  fork?: { branches: Pick<CommitRequest, 'location' | 'base'>[]; index: number };
}

export interface CommitRecord extends PendingCommit {
  number: number;
  dataset: string;
  time: string;
}

/** Whether a commit's files all became visible. `etags` has a list for each branch, in the order of its `add`. */
export type CommitOutcome = Versioned &
  ({ published: true; etags: string[][] } | { published: false; reason: string });

/** A note on the catalog change of the commit with this number. */
export interface CatalogNote extends Versioned {
  number: number;
}
