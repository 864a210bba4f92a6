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
import type { ToolReport } from '../job/report.ts';
import type { Hints } from '../runner/replan.ts';
import type { Explanation, Lease } from '../runner/tool.ts';
import type { Staged } from '../store/store.ts';
import type { Failure } from '../support/errors.ts';
import type { Hiding } from '../transform/lineage.ts';

/**
 * Where rows come from. An instance serves one step of one run, so whatever a later step needs goes into a `Plan`, a
 * `Split` or a `Summary`. Those are JSON without secrets.
 */
export interface Source<Plan = unknown, Part extends Split = Split, Summary = unknown> {
  /** Its rows come with their events, and one key may have many. A target that replaces rows by key gets the last. */
  isLog?: boolean;
  listTables(lake: LakeView): Promise<TableList>;
  /** Runs as the one task of the first stage, if `listTables` asks for that. */
  discover?(ticket: unknown): Promise<Discovery>;
  describe(request: TableRequest): Promise<SourceTable<Plan, Part>>;
  /** For one task. `plans` are those of the tables that it will read, in order. */
  openReader(seat: Seat, plans: Plan[]): Reader<Plan, Part, Summary>;

  /** Turns an error of a read into a `Replan`, where only a new plan can help. */
  classify?(plan: Plan, error: unknown): unknown;
  /** After each stage of reading: the splits to read next. Default: those that are left, and a slow one is an error. */
  review?(plan: Plan, progress: ReadProgress<Part, Summary>): Promise<Part[]>;
  /** After the last split. `rows` are those that each branch has written, by its name. It may refuse the read. */
  conclude?(plan: Plan, progress: ReadProgress<Part, Summary>, rows: Record<string, number>): Conclusion;
  /** Just before the commit of a whole read. `decision` is the key in the home that will say how it ended. */
  prepareCommit?(plan: Plan, progress: ReadProgress<Part, Summary>, decision: string): Promise<void>;
  /** After the commit. A run that dies in between never gets here. It may give a notice for the report. */
  acknowledge?(plan: Plan): Promise<string | void>;
  /** Once every table has ended, with the `memo` of their list. Gives the run's report, to which it may add. */
  finish?(memo: unknown, tables: TableEnding[], report: ToolReport, wasAborted: boolean): Promise<ToolReport>;
  /** Holds a group's lease, as `Tool.hold` says. */
  hold?(lease: Lease, onHeld: () => void): Promise<void>;
  warmUp?(): Promise<void>;
}

/** One table, which a query gives no name, or several that succeed and fail one by one. A task may have to discover those. */
export type TableList = { table?: string } | Tables | { ticket: unknown; lease?: Lease };

export interface Tables {
  tables: ListedTable[];
  notices?: string[];
  memo?: unknown;
}

export interface ListedTable {
  name: string;
  /** Large tables are begun first. */
  estimatedBytes?: number;
  /** What the job says of this table, where that is not the same for all. */
  settings?: unknown;
  hints?: Hints;
  /** Set if there is nothing to do for it. `group` names the moment that it stands at. */
  ending?: Omit<TableEnding, 'name'> & { group?: string };
}

export interface TableEnding {
  name?: string;
  outcome: { report: ToolReport } | { failure: Failure };
  /** That of its first target. */
  version?: string;
}

/** What a source may ask of the targets while it lists its tables. */
export interface LakeView {
  purpose: Purpose;
  peek(table: ListedTable, known?: Sighting): Promise<Sighting>;
}

export interface Discovery extends Tables {
  /** The tables that this very task must plan and read, in order. Any others follow as usual. */
  here: string[];
  /** Of those, it reads only the ones whose plans join this group. */
  group: string;
  /** Called at least once. Gives those of the tables that were read which must start over, with the reason. */
  close(read: string[]): Promise<Map<string, Failure>>;
}

export interface TableRequest {
  table?: string;
  settings?: unknown;
  /** Names this attempt at the table, in the run. */
  attempt: string;
  /** How often the table has started over, and with what hints. */
  restarts: number;
  hints: Hints;
  /** Set where the run has other tables too. Those that have the same cohort are all planned before any is read. */
  cohort?: string;
  /** One for each branch, the job's own first. */
  targets: TargetState[];
  /** Whether converters, or those of some kinds, hide a column's values from any target. */
  isHidden(column: string, kinds?: Hiding[]): boolean;
  /** Nothing is stored in a dry run. To `compare`, the table is only scanned, as its target's last run read it. */
  purpose: Purpose;
}

/** A described table. It lives only while the table is planned. */
export interface SourceTable<Plan = unknown, Part extends Split = Split> {
  /** For messages, such as `table "orders"`. */
  label: string;
  fields: Field[];
  /** The columns that tell rows apart, which are those that `RowOutput.delete` takes. */
  key: string[];
  comment?: string;
  /** The columns that hold numbers of no declared size, as text. */
  unconstrained?: string[];
  /** Some columns have other types than in the source, so their order there may be another too. */
  isMapped?: boolean;
  /** Set where runs bring only the rows that were added, or also those that were changed, since the last one. */
  increment?: 'additions' | 'changes';
  /** The run only fetches what a partial one left out. */
  resumes?: boolean;
  /** Recorded with the rows, so that later runs can tell whose they are. */
  selection?: Selection;
  /** One for each target. */
  ownership?: Ownership[];
  base?: MergeBase;
  /** Says why the run ends here, and leaves the targets as they are: it has no row, and the columns are not known yet. */
  whyEmpty?: string;

  /** Called once the targets have accepted the columns. */
  plan(targets: TargetView[]): Promise<ReadPlan<Plan, Part>>;
  /** Gives `work` a way to read the whole table on one snapshot, as often as it likes. */
  inSnapshot?<T>(work: (scan: Scan) => Promise<T>): Promise<T>;
}

/** It may leave out the rows whose integer `column` lies in none of the spans. Null is an open end, and NULL is lowest. */
export type Scan = (consume: BatchConsumer, only?: { column: string; spans: KeySpan[] }) => Promise<void>;
export type KeySpan = [from: string | null, to: string | null];

/** A target as it is planned. */
export interface TargetView {
  /** The columns that it gets, under its own names, and those that it has besides. */
  columns: string[];
  unfilled: string[];
  /** Those of `columns` that it does not have yet. */
  absent: string[];
  mustBeNew: boolean;
  /** Set where it deletes the rows that the source no longer has: the source's columns that tell it which remain. */
  keyColumns?: string[];
  /** Set where a new row replaces an old one: the source's columns that make the key, as far as the converters show them. */
  mergeColumns?: string[];
  /** No two splits may share a stream of a log. */
  keepsOrder?: boolean;
  /** Set where it can compare a whole read with its rows: the least number of spans that suits it. */
  spans?: number;
  rows: LakeRows;
}

/** The rows that a target holds, as far as they are the source's own values. */
export interface LakeRows {
  /** Whether the target has a source column's values; with `spelled`, even the digits of a number that was read as text. */
  holds(column: string, spelled: boolean): boolean;
  /** Whether a file lies in the part of the target that the job is confined to. */
  inScope(file: DataFile): boolean;
  /** About how many bytes it takes to read so many of a file's columns. */
  cost(file: DataFile, columns: number): number;
  /** Delivers these source columns, in the source's types. */
  read(file: DataFile, columns: string[], consume: (batch: Batch) => void): Promise<void>;
}

export interface Split {
  /** Unique in the table. One split has the index 0. */
  index: number;
  estimatedRows: number;
  /** Set, for all splits or none, where their spans tell which rows each has. */
  span?: Span;
  /** The transfer's own: what the writer of each branch must know. */
  briefs?: unknown[];
}

export interface ReadPlan<Plan = unknown, Part extends Split = Split> {
  plan: Plan;
  splits: Part[];
  estimatedBytes?: number;
  /** Absent where each split is read by itself. */
  group?: ReadGroup;
  /** Hints for the next attempt, if the table starts over while its group is still being read. */
  hints?: Hints;
  /** Whether the splits give `RowOutput.keep` the targets' `keyColumns` for every row of the table. */
  listsKeys?: boolean;
  /** The splits bring every row, so a target that can compare them with its own writes just the difference. */
  isWhole?: boolean;
  /** Whether a later run could fetch just the splits that fail. */
  canResume?: boolean;
  /** The rows that the partial runs before this one have written, by branch. */
  earlierRows?: Record<string, number>;
  /** For a dry run. Its lines include those of the `targets`. */
  explain?(targets: Explanation[]): Promise<Explanation & { notices: string[] }>;
}

/** Tables whose groups have the same name are read in the same stages, and stand at one moment of the source. */
export interface ReadGroup {
  name: string;
  /** The terms of a lease, which `hold` keeps while the group is read. */
  lease?: unknown;
  /** Limits on a stage's tasks, and on those that run at once. */
  tasks?: number;
  concurrency?: number;
  /** When a table starts over: the lease stays for it to come back to, or all of the group start over too. */
  onRestart?: 'wait' | 'restart';
}

/** A task's place among those of its stage that run at once. */
export interface Seat {
  reader: number;
  readers: number;
}

export interface Reader<Plan, Part, Summary> {
  /** Delivers a split's rows, awaiting each call, and gives up when the signal fires. */
  read(plan: Plan, split: Part, output: RowOutput, signal: AbortSignal): Promise<Summary>;
  close?(): Promise<void>;
}

/** A batch may be reused once the call has ended. */
export interface RowOutput {
  /** A log gives `events` too, with the `EVENT_FIELDS`. A row whose event deletes needs only its key. */
  write(rows: Batch, events?: Batch): Promise<void>;
  /** Quarantines records that make no row, in columns of the source's choice, with the reason last. */
  reject(records: Batch): Promise<void>;
  /** Takes the table's key columns. A key that the same run also writes stays, with its new row. */
  delete(keys: Batch): Promise<void>;
  /** Takes some columns of rows that the table has, whether or not the run writes them. */
  keep(rows: Batch): Promise<void>;
  /** Adds a file to the checkpoint. It lies under the first target's location once the run has committed. */
  attach(key: string, bytes: Uint8Array): Promise<Staged>;
}

export interface ReadProgress<Part = Split, Summary = unknown> {
  done: { split: Part; summary: Summary }[];
  /** Only where the job publishes a partial read. */
  failed: Part[];
  /** There was no time for these. The `slow` ones among them had a worker's whole time limit to themselves. */
  left: Part[];
  slow: number[];
}

export interface Conclusion extends Partial<CheckpointChange> {
  /** Unless it says otherwise, the consistency is `snapshot` for a group or a single split, and else `per-split`. */
  report?: Partial<ToolReport>;
}
