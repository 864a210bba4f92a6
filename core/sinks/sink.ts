import type { Batch, BatchConsumer } from '../batch/batch.ts';
import type { Field } from '../batch/types.ts';
import type { DataFile, Selection } from '../dataset/record.ts';
import type {
  CheckpointChange,
  MergeBase,
  Ownership,
  Purpose,
  Sighting,
  Span,
  TargetState,
} from '../dataset/target-state.ts';
import type { BranchReport } from '../job/report.ts';
import type { Hints } from '../runner/replan.ts';
import type { Explanation } from '../runner/tool.ts';
import type { Staged } from '../store/store.ts';

/**
 * Where rows go. A table has one target for each branch of the job, and they commit together. An instance serves one step
 * of one run, so whatever a later step needs goes into JSON: a `Plan` for the commit, a `Writer` for the tasks, and what
 * they have `Written`. Every call may be repeated, run twice at once, or come late.
 */
export interface Sink<Plan = unknown, Writer = unknown, Written = unknown, Task = unknown> {
  /** Its targets take rows as they come, so a run that fails has changed them. */
  writesAtOnce?: boolean;
  /** To `write`, it first finishes a commit that was cut short. To `compare`, the targets must exist. `settings` are as the source has listed them. */
  open(table: string | undefined, purpose: Purpose, settings?: unknown): Promise<Target<Plan, Writer>[]>;
  /** The `version` of a table's first target, at less cost than `open`. */
  peek?(table: string, settings: unknown, known?: Sighting): Promise<Sighting>;
  /** Nothing that it writes is visible before the commit. */
  openWriter(writer: Writer, split: SplitInfo): Promise<SplitWriter<Written>>;
  /** Undoes the work of a duplicate or late task. */
  discard(writer: Writer, written: Written): Promise<void>;

  /** Work that must follow the splits, such as a shuffle. It is asked again after each round, until there is none. */
  nextRound?(target: TargetWork<Plan, Writer, Written>, mappers: number): Promise<Round<Task> | undefined>;
  runTask?(writer: Writer, task: Task): Promise<Written>;

  /**
   * Publishes the rows of all targets and their checkpoints, or nothing. It throws CONFLICT if what it planned on has
   * moved. Undefined means that time ran out, and it must be called again.
   */
  commit(
    commit: Commit<Plan, Writer, Written>,
    checkpoints: CheckpointChange[],
  ): Promise<TargetReport[] | undefined>;
  /**
   * Discards all that the attempt has written, by workers that died too. If its commit has begun, finishes that instead and
   * gives its reports. With `unattended`, nobody will hear of that success.
   */
  abort(commit: Commit<Plan, Writer, Written>, unattended: boolean): Promise<TargetReport[] | undefined>;
  warmUp?(): Promise<void>;
  /** Set where an abort cannot take rows back: a sentence that says so, for the failure of a table that was being read. */
  abortNote?: string;
}

/** A target as it was found. It lives only while the table is planned. */
export interface Target<Plan = unknown, Writer = unknown> {
  state: Pick<TargetState, 'location' | 'notes'> & Partial<TargetState>;
  /** Decides what the run does to the target, or refuses. */
  plan(request: TargetRequest): Promise<PlannedTarget<Plan, Writer>>;
}

export interface TargetRequest {
  /** Names this attempt at the table, in the run. It is fit for a file's name. */
  attempt: string;
  /** The columns that the branch's converters deliver, and the places among them of the source's key. */
  fields: readonly Field[];
  key: number[];
  /** The numbers of no declared size among them, which come as text, with their names in the source. */
  numbers: { index: number; source: string }[];
  hints: Hints;
  // The rest is as `SourceTable` has it.
  comment?: string;
  increment?: 'additions' | 'changes';
  resumes?: boolean;
  selection?: Selection;
  ownership?: Ownership;
  base?: MergeBase;
}

export interface PlannedTarget<Plan = unknown, Writer = unknown> {
  plan: Plan;
  writer: Writer;
  /** The places of the incoming columns by which it deletes rows. Empty if it has no row yet, and absent if it cannot delete. */
  deleteBy?: number[];
  /** The places of the incoming columns by which a new row replaces an old one. It takes one row for each such key. */
  replacesBy?: number[];
  /**
   * Its readers see rows in the order in which they were written, so no two splits may share a stream of a log. Unless it
   * `replacesBy` a key, it is given a log's deletions in their place, as rows with `events`.
   */
  keepsOrder?: boolean;
  /** It also deletes every row whose key the source does not list. */
  deletesMissing?: boolean;
  /** Where the catalog has only now given the target its place. */
  location?: string;
  /** The commit removes old rows, which a partial read must not. */
  replaces?: boolean;
  mustBeNew?: boolean;
  /** Set where it can compare a whole read with its rows, and write only the difference. */
  comparison?: {
    /** Into how many spans the read is best cut, at least. */
    spans: number;
    /** What the writer of each split must know. A split that may have any row has no span. */
    brief(spans: (Span | undefined)[]): unknown[];
  };
  /** Absent where the rows cannot be read back. */
  stored?: StoredRows;
  unreported?: UnreportedAppend;
  /** For a dry run. */
  explanation?: Explanation & { notices: string[] };
  notices?: string[];
}

/** How to read a target's rows back. */
export interface StoredRows {
  /** For each incoming column, the one that holds it. */
  fields: Field[];
  /** The target's other columns, and those of `fields` that its latest files lack. */
  unfilled: string[];
  absent: string[];
  /** Whether every string comes back from one of `fields` as it went in. */
  keepsText(field: Field): boolean;
  /** Turns incoming rows into some of `fields`, as they would be read back. */
  createConverter(fields: readonly Field[]): (rows: Batch) => Batch;
  /** Whether a file lies in the part of the target that the job is confined to. */
  inScope(file: DataFile): boolean;
  /** About how many bytes it takes to read so many of a file's columns. */
  cost(file: DataFile, columns: number): number;
  read(file: DataFile, fields: readonly Field[], consume: BatchConsumer): Promise<void>;
}

/** An append of the same job that committed, but was taken for failed. */
export interface UnreportedAppend {
  run: string;
  rows: number;
  /** Empty where this run cannot be a repeat of it. */
  files: DataFile[];
  table?: string;
  /** The note of it, which a user may delete. */
  note: string;
  /** Records whether this run has repeated it. */
  settle(isRepeat: boolean): Promise<void>;
}

export type SplitInfo = { index: number; estimatedRows: number; brief?: unknown };

/** Rows that a check has failed, or records of the source that make no row. The two have other columns. */
export type Rejection = 'rejected' | 'unreadable';

/** It ends with `finish` or `discard`. A batch may be reused once the call has ended. No sink need look at `events`. */
export interface SplitWriter<Written = unknown> {
  write(rows: Batch, events?: Batch): Promise<void>;
  /** Takes the columns of `deleteBy`. A key that the same run also writes stays, with its new row. */
  delete?(keys: Batch, events?: Batch): Promise<void>;
  /** Takes the columns of `deleteBy`, for rows that the source still has. Only where the target `deletesMissing`. */
  keep?(keys: Batch): Promise<void>;
  /** Keeps rejected rows beside the target, with their reason as the last column. */
  quarantine?(rows: Batch, kind: Rejection): Promise<void>;
  /** Adds a file to the commit. */
  attach?(key: string, bytes: Uint8Array): Promise<Staged>;
  /** `rows` are those that it has stored, to be held against those that were read. */
  finish(): Promise<{ rows: number; written: Written }>;
  /** Leaves no trace, even after `finish`. Never fails. */
  discard(): Promise<void>;
}

export interface Round<Task = unknown> {
  tasks: Task[];
  /** Too little work to be worth starting threads for. */
  light?: boolean;
}

export interface TargetWork<Plan = unknown, Writer = unknown, Written = unknown> {
  plan: Plan;
  writer: Writer;
  /** By the splits, in order, and then by the tasks of each round. */
  written: Written[];
  /** The rows that the splits have stored. */
  rows: number;
}

export interface Commit<Plan = unknown, Writer = unknown, Written = unknown> {
  attempt: string;
  /** A key in the home store, for which the commit and the abort can compete. */
  decision: string;
  targets: TargetWork<Plan, Writer, Written>[];
  /** Some splits have failed, and a later run fetches them. */
  isPartial: boolean;
}

/** It gives `rows` only where it has not written all that it took. */
export type TargetReport = Partial<Omit<BranchReport, 'name' | 'dropped' | 'quarantined'>> & {
  /** Set where there was nothing to commit. */
  unchanged?: boolean;
  /** The target's, after the run. */
  version?: string;
};
