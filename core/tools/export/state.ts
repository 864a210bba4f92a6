import type { Field } from '../../batch/types.ts';
import type { Target, TargetColumn } from '../../databases/loader.ts';
import type { FileFormat, Section } from '../../formats/format.ts';
import type { ExportJob } from '../../job/schema.ts';
import type { Entry } from '../../store/store.ts';
import { sumBy } from '../../support/sum.ts';
import type { Run } from '../../runner/tool.ts';

export type ExportRun = Run<ExportJob>;

/** How to read the files that have the same format and columns. */
export interface Shape {
  format: FileFormat;
  /** What to ask the reader for: the files' names, with the target's types. */
  fields: Field[];
  writtenFields?: Field[];
  /** For each exported column, its place in `fields`, or -1 where the files lack it. */
  places: number[];
}

/** A file, or a section of one. */
export interface Piece {
  location: string;
  entry: Entry;
  shape: number;
  section?: Section;
  /** The partition values that stand in for columns which the file lacks, by exported column. */
  constants: { column: number; value: string | null }[];
}

export interface Counts {
  /** Input rows. */
  rows: number;
  inserted: number;
  updated: number;
  unmatched: number;
  /** Of a step that wrote to the target: only those that a sequence could not be moved past. */
  furthest?: Furthest[];
}

/** The last of a column's exported values that its sequence could give again. */
export interface Furthest {
  column: string;
  value: string;
  /** What moves the sequence, where the account could not. */
  sql?: string;
}

export const NO_ROWS: Counts = { rows: 0, inserted: 0, updated: 0, unmatched: 0 };

export function sumCounts(all: readonly Counts[]): Counts {
  const sum = (name: Exclude<keyof Counts, 'furthest'>) => sumBy(all, (counts) => counts[name]);
  return {
    rows: sum('rows'),
    inserted: sum('inserted'),
    updated: sum('updated'),
    unmatched: sum('unmatched'),
  };
}

/** One split's rows, in a table of ours. */
export interface StagedSplit {
  split: number;
  /** As SQL names it. */
  table: string;
  rows: number;
  furthest: Furthest[];
}

/** A task with a `step` is one transaction, which the ledger lets commit once. */
export type Task =
  /** Reads a split straight into the target. */
  | { do: 'write'; step: string; split: number }
  /** Through tables of ours. */
  | { do: 'stage'; split: number }
  | { do: 'apply'; step: string; staged: StagedSplit[] }
  /** Writes the first split while the stage's other tasks stage theirs, and then applies those. */
  | { do: 'gather'; step: string }
  /** Through the user's staging table. */
  | { do: 'prepare'; step: string }
  | { do: 'fill'; step: string; split: number }
  | { do: 'move'; step: string; rows: number; furthest: Furthest[] };

export type Result = Counts | StagedSplit;

export interface Plan {
  target: Target;
  /** The columns written, in the order that every batch has. */
  columns: TargetColumn[];
  /** Empty unless rows are updated. */
  keys: string[];
  userStaging?: Target;
  shapes: Shape[];
  splits: Piece[][];
  /** The directory that holds the input, and its quarantine. */
  location: string;
  bytes: number;
  files: number;
  /** The name of the run's own table, which begins the names of its staging tables; none if it needs or may create none. */
  ownTables?: string;
  /** Whether rows go through staging tables of ours. */
  stages: boolean;
  /** What keeps a step from committing twice. */
  ledger: 'receipts' | 'markers' | 'claims';
  /** The steps that write to the target: one for all rows, or one for each split. */
  commits: string[];
  /** Whether staged rows are applied as they come, rather than in a stage of their own. */
  gathers: boolean;
  notices: string[];
}

export interface State extends Plan {
  /** What the stage's tasks do. */
  doing: Task['do'];
}
