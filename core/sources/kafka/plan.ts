// What the steps of a run from Kafka tell each other.
import type { Split } from '../source.ts';
import type { TopicCheckpoint } from './checkpoint.ts';
import type { Schema } from './columns.ts';
import type { Merge } from './merge-key.ts';
import type { Range } from './scan.ts';

/** All that a task needs to know of a table, which may have several topics. */
export interface TopicPlan {
  label: string;
  schema: Schema;
  /** The names of those that the job takes, in order. */
  columns: string[];
  /** Numbers all partitions: for each topic, the number of its first. */
  firstStreams: Record<string, number>;
  merge?: Merge;
  /** A converter hides some values, so no record's content may be shown or set aside. */
  hides: boolean;
  maxRejected?: number;
  /** No partition may be read by two splits. */
  keepsOrder: boolean;
  commit: TopicCommit;
}

/** What only the commit needs. */
export interface TopicCommit {
  /** By topic, as they stand once all splits are read. */
  checkpoints: Record<string, TopicCheckpoint>;
  /** The note of the columns, if they have changed. */
  columns?: object;
  /** Set if compaction has had time to remove a tombstone that the target has not seen: what to say if it has left holes. */
  tombstoneRisk?: string;
  /** The topics whose checkpoints go, as a reload has found them no more. */
  ended: string[];
  isFirst: boolean;
  backlog: number;
  notices: string[];
}

export interface TopicSplit extends Split {
  ranges: Range[];
}

export interface TopicSummary {
  /** For each range, those of its records. */
  bytes: number[];
  /** The offsets that retention removed during the run, and those that compaction had emptied. */
  lost: number;
  holes: number;
  /** As `MergeKey` counts them. */
  keysDiffer: boolean;
  filled: number;
}
