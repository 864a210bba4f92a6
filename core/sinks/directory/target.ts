// What the directory sink knows of a target: as it was found, for the tasks that write it, and for its commit.
import type { CatalogPlace, Table, TableChange, TableName } from '../../catalog/catalog.ts';
import type { Projection } from '../../catalog/projection.ts';
import type { PackedFiles } from '../../dataset/packed-files.ts';
import type { DatasetState } from '../../dataset/record.ts';
import type { FileRef, Reload } from '../../dataset/target-state.ts';
import type { InputOptions } from '../../formats/input-options.ts';
import type { Target } from '../../job/schema.ts';
import type { OutputPlan } from '../../shuffle/output-plan.ts';
import type { UpsertResult } from '../../upsert/state.ts';
import type { TargetColumns } from '../misfits.ts';
import type { TargetWork } from '../sink.ts';
import type { SplitWork } from '../split-writer.ts';

/** A target as it stands before the run. */
export interface FoundTarget {
  to: Target;
  /** The source table's name, if it has one. */
  sourceName?: string;
  dataset: DatasetState;
  /** Whether the place is a bucket, or holds the default warehouse, and so is not one dataset's own. */
  isShared?: boolean;
  /** No file is added to it: it is compared, or merged into a copy. */
  isOnlyRead?: boolean;
  reload?: Reload;
  catalog?: CatalogPlace & {
    name: TableName;
    existing?: Table;
    projection?: Projection;
    /** Hive 2 or 3 reads it. */
    servesOldHive?: boolean;
  };
}

/** What a task needs to write to a target. */
export interface TargetPlan extends OutputPlan, TargetColumns {
  route:
    | /** Each split writes its own file. `needsFile`: without one, nothing would show the dataset's columns. */
      { kind: 'direct'; directory: string; needsFile: boolean }
      /** Rows are sorted into partitions or merged with old ones, which may lie in another dataset. */
    | { kind: 'shuffle'; oldLocation?: string };
  /** How to read the files that no record describes. */
  input?: InputOptions;
  table?: Pick<TableChange, 'warehouse' | 'metastore' | 'table'>;
}

/** What becomes of the files that are there. `scope` is the directory that the run's fixed partition values confine it to. */
export type Change =
  | { mode: 'append' }
  | { mode: 'create'; scope: string }
  | { mode: 'overwrite'; scope: string; old: FileRef[] }
  | { mode: 'overwrite-partitions'; old: FileRef[] }
  /** `foreign` are the keys of the files that hold other jobs' rows. */
  | { mode: 'merge'; old: PackedFiles; foreign: string[] };

export interface CommitPlan {
  change: Change;
  /** The last commit that the run has seen. */
  base: number;
  /** Whether the run replaces all that the dataset holds. */
  replacesAll: boolean;
  /** The data files that a reload replaces, what else goes with them, and the partitions of those that stay. */
  reload?: { files: FileRef[]; extras: FileRef[]; staying: string[] };
  /** The partitions that the catalog lacks, or has too many, whatever the run writes. */
  overdue: { add: string[]; drop: string[] };
  /** The notes that describe the rows, which go when the rows do. */
  staleNotes: string[];
  /** Where to note that this append has committed, if nobody hears of it. */
  unreportedKey?: string;
}

export type Work = TargetWork<CommitPlan, TargetPlan, Written>;
export type PlannedDirectory = Pick<Work, 'plan' | 'writer'>;

/** By a split, or by a task of a later round. */
export type Written = SplitWork | UpsertResult;

export const DECLARED_NOTE = 'declared-columns';
