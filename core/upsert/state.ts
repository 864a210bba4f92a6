import type { DataFile } from '../dataset/record.ts';
import type { Section } from '../formats/format.ts';
import type { InputOptions } from '../formats/input-options.ts';
import type { RankRange } from '../dataset/ranks.ts';
import type { OutputPlan, Work } from '../shuffle/output-plan.ts';
import type { Store } from '../store/store.ts';

export interface UpsertPlan extends OutputPlan {
  /** What a merge may replace. */
  oldFiles: DataFile[];
  /** Where the old files lie, if that is not `location`. They then stay, and all that they keep is carried over. */
  oldLocation?: string;
  /** How to read those of them that no record describes. */
  input?: InputOptions;
}

export type TaskScope = { store: Store; upsert: UpsertPlan; signal: AbortSignal };

/** One split's rows: in files of their own, or set aside under their partition directories. */
export interface Spill extends Work {
  split: number;
  /** Empty without a merge key, or without rows. */
  keys: NewKeys[];
}

export interface NewKeys {
  /** These keys come with no row: the old rows that have them only go. */
  deleted: boolean;
  /** Holds the keys, under their buckets. */
  scratch: string;
  /** What they take in a table in memory. */
  bytes: number;
  /** Of the first key column. */
  range: RankRange;
  /** The first and last key, encoded, if each key was greater than the one before. */
  ends?: string;
}

/** An old file, or a section of a large one. Its rows are numbered from 0. */
export interface OldSection {
  /** Unique in the run. */
  number: number;
  /** An index into `oldFiles`. */
  file: number;
  section?: Section;
  bytes: number;
}

/** The k-th of n parts. */
export type Share = [k: number, n: number];

/** One new file: what some sections keep, and then a share of the rows that were set aside for its directory. */
export interface Output {
  directory: string;
  index: number;
  sections: OldSection[];
  share?: Share;
  /** Written even with no row, so that the dataset has a file to show its columns. */
  keepEmpty?: boolean;
}

/** The scratches of the new rows' keys, and of the deleted keys. */
interface KeyScratches {
  keys: string[];
  deletedKeys: string[];
}

/** The old rows that a merge takes out. */
export interface MergeCounts {
  replaced: number;
  deleted: number;
}

export type UpsertTask =
  /** Looks for all new keys in some sections. */
  | ({ kind: 'find'; range: RankRange; sections: OldSection[] } & KeyScratches)
  /** Where the new keys do not fit in memory: sets the old keys aside under their buckets, and then joins by bucket. */
  | { kind: 'scatter'; sections: OldSection[]; ranges: RankRange[] }
  | ({ kind: 'join'; oldKeys: string[]; buckets: string[] } & KeyScratches)
  | { kind: 'write'; outputs: Output[]; rows: string[]; replaced: string[] };

export type Task<Kind> = Extract<UpsertTask, { kind: Kind }>;

export interface UpsertResult extends Work, Partial<MergeCounts> {
  kind: UpsertTask['kind'];
  /** Those that were searched, or written anew. */
  sections: OldSection[];
}
