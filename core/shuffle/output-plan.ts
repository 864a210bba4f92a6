import type { Field } from '../batch/types.ts';
import type { Projection } from '../catalog/projection.ts';
import type { DataFileWriter, FileSpec } from '../dataset/data-file.ts';
import type { Layout, NewFile } from '../dataset/record.ts';
import type { Store } from '../store/store.ts';

/** Where a run's rows must end up. Plain JSON. */
export interface OutputPlan {
  location: string;
  /** Owns the uploads. */
  run: string;
  /** What `partStem` gets as its run. */
  runInNames?: string;
  layout: Layout;
  /** The columns of incoming batches: the layout's, then those that exist only as partition directories. */
  fields: Field[];
  /** The values of the partitions that this run fixes. The others come from the rows. */
  fixed: Record<string, string>;
  mergeKey?: string[];
  /** A merge also removes the rows whose keys the source does not list. */
  deletesMissing?: boolean;
  /** What becomes of the empty string. It is kept only for a dataset that has such a directory already. Default: `keep`. */
  emptyPartition?: 'error' | 'null' | 'keep';
  /** The partitions that Athena looks at, as of `nowMs`. */
  projection?: Projection & { nowMs: number };
}

/** What a split or a task leaves in the store. */
export interface Work {
  files: NewFile[];
  /** Rows set aside, by the id of their scratch. */
  scratch?: string;
}

/** Where a new file goes. `directory` is the tag of its partition. */
export type Place = { directory: string; index: number } & Pick<
  FileSpec,
  'sharers' | 'idleWriters' | 'keepEmpty' | 'expectedRows'
>;

/** All that a shuffle knows of the files that it makes. */
export interface Outputs {
  /** Takes what is set aside. */
  store: Store;
  run: string;
  /** The columns inside the files. */
  fields: readonly Field[];
  open(place: Place): DataFileWriter;
}
