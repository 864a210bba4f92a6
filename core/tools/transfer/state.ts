import type { Field } from '../../batch/types.ts';
import type { Json, Origin } from '../../dataset/record.ts';
import type { Hints } from '../../runner/replan.ts';
import type { Lease } from '../../runner/tool.ts';
import type { PlannedTarget } from '../../sinks/sink.ts';
import type { Conclusion, ReadPlan, Seat, Split, TableEnding } from '../../sources/source.ts';
import type { Failure } from '../../support/errors.ts';

/** A table goes through these phases in order, unless it starts over. Each stage works on the earliest that any table is in. */
export const PHASES = ['plan', 'read', 'shuffle', 'commit'] as const;

export interface State {
  /** Whether the source gave a list, whose tables succeed and fail one by one. */
  isList: boolean;
  tables: Table[];
  notices: string[];
  /** The source's own, until a task has discovered the tables, and then until the run ends. */
  ticket?: unknown;
  memo?: unknown;
  /** The stages of reading so far. */
  reads: number;
  /** The lease of the last of them, if it stays while tables are planned again. */
  lease?: Lease;
}

export type Table = Planning | Reading | Shuffling | Committing | Ended;

export interface TableId {
  /** Its place in the state. */
  index: number;
  name?: string;
}

export interface Attempt extends TableId {
  settings?: unknown;
  restarts: number;
  /** The restarts that brought nothing new, of which there can be only so many. */
  setbacks: number;
  hints: Hints;
}

export interface Planning extends Attempt {
  phase: 'plan';
  /** Set if it has started over, and the rest of this group must too. */
  recall?: { group: string; reason: Failure };
}

export interface Reading extends Attempt, Progress {
  phase: 'read';
  left: Split[];
}

export interface Shuffling extends Attempt, Progress {
  phase: 'shuffle';
  conclusion: Conclusion;
  /** What is left of the sink's current round. */
  tasks: SinkTask[];
  light: boolean;
}

export interface Committing extends Attempt, Progress {
  phase: 'commit';
  conclusion: Conclusion;
}

export interface Ended extends TableId, TableEnding {
  phase: 'ended';
  /** Set once it has committed. */
  group?: string;
}

/** A table that may have staged something. */
export type Begun = Reading | Shuffling | Committing;

export function isBegun(table: Table): table is Begun {
  return 'plan' in table;
}

export interface Progress {
  plan: TablePlan;
  done: SplitResult[];
  failed: { split: Split; failure: Failure }[];
  /** What the sink's later rounds have written. */
  rounds: { branch: number; written: unknown }[];
}

export interface TablePlan extends Omit<ReadPlan, 'plan' | 'splits' | 'explain'> {
  /** Names the attempt's uploads and files. */
  attempt: string;
  label: string;
  location: string;
  fields: Field[];
  key: string[];
  source: unknown;
  branches: BranchPlan[];
  notices: string[];
}

export interface BranchPlan extends Pick<
  PlannedTarget,
  'plan' | 'writer' | 'deleteBy' | 'deletesMissing' | 'keepsOrder' | 'replaces'
> {
  origin: Origin;
  lastWinsNotes: Record<string, Json>;
  /** The rows that the last whole run wrote here. */
  previousRows?: number;
}

export interface SplitResult {
  split: Split;
  summary: unknown;
  /** Those that the source delivered. */
  rows: number;
  branches: BranchResult[];
}

export interface BranchResult {
  written: unknown;
  rows: number;
  dropped: number;
  quarantined: number;
  /** Dropped or quarantined by a check, and not just filtered out. */
  rejected: number;
}

export interface SinkTask {
  /** Unique in the table's round. */
  id: number;
  branch: number;
  task: unknown;
}

/** A read task's share of one table. */
export interface ReadPart extends Pick<TablePlan, 'label' | 'fields' | 'key' | 'source'> {
  table: number;
  settings?: unknown;
  branches: Pick<BranchPlan, 'writer' | 'deleteBy' | 'deletesMissing' | 'keepsOrder'>[];
  splits: Split[];
}

export type Task = { isList: boolean } & (
  | { phase: 'discover'; ticket: unknown }
  | { phase: 'plan'; tables: Planning[]; cohort?: string }
  | { phase: 'read'; parts: ReadPart[]; seat: Seat }
  | { phase: 'shuffle'; tasks: (SinkTask & { table: number; writer: unknown })[] }
  | { phase: 'commit'; tables: Committing[] }
);

/** What a task has done for one table. Whatever no result names is still to do. */
export type Result = { table: number } &
  /** For all tables, before any other result. */
  (
    | { kind: 'discovered'; list: Pick<State, 'tables' | 'notices' | 'memo'> }
    | { kind: 'advanced'; next: Table }
    | { kind: 'read'; done: SplitResult }
    | { kind: 'slow'; split: number }
    | { kind: 'written'; id: number; branch: number; written: unknown }
    | { kind: 'failed'; failure: Failure; split?: number }
    | { kind: 'replan'; failure: Failure; hints: Hints }
  );
