import type { Description, ReadCounts, Split } from '../../databases/database.ts';
import type { Json, NewFile, Origin } from '../../dataset/record.ts';
import type { Failure } from '../../support/errors.ts';
import type { Report } from '../../job/report.ts';
import type { ImportJob, RunChecks } from '../../job/schema.ts';
import type { Arranged, ArrangeResult, ArrangeTask, Spill } from '../../upsert/index.ts';
import type { Increment, WindowStats } from '../../sources/sql/incremental/increment.ts';
import type { Recalled } from '../../sources/sql/incremental/recall.ts';
import type { Run, Stage } from '../tool.ts';
import type { DecimalColumn } from '../../sinks/directory/decimals.ts';
import type { TargetPlan } from '../../sinks/directory/target.ts';

export type ImportRun = Run<ImportJob>;

/** Whether the run publishes its good splits when others fail. */
export function isTolerant({ job }: ImportRun): boolean {
  return job.driver?.commitPolicy === 'successful';
}

/** What earlier rounds of a run have taught it. A run that starts over plans a new round. */
export interface Lessons {
  round: number;
  /** Why the readers cannot share a snapshot after all. */
  noSnapshot?: string;
  /** The least number of splits, when a single one has proved too slow. */
  minSplits?: number;
  /** Why each `pinned` round was lost. */
  lostPins?: string[];
  /** The numbers of no declared size that have proved not to fit a decimal. */
  textColumns?: string[];
}

export interface BranchPlan {
  name: string;
  runChecks?: RunChecks;
  /** The rows that the last whole run wrote here. */
  previousRows?: number;
  target: TargetPlan;
  decimals: DecimalColumn[];
  origin: Origin;
  /** The run is the first to go on after files that do not say how they were treated. */
  vouches: boolean;
  /** The files of a merge that hold other jobs' rows. */
  foreignKeys: string[];
}

export interface ImportPlan extends Lessons {
  /** Names this round's uploads and files. */
  name: string;
  description: Description;
  /** How the splits come to see one snapshot. With `own` each has its own, and with `pinned` too, while a lease keeps the tables. */
  sharing: 'exported' | 'gathered' | 'pinned' | 'own';
  consistency: Report['consistency'];
  /** How many of the described fields go to the branches. The rest serve the increment. */
  width: number;
  /** The condition that the splits divide. */
  within?: string;
  increment?: Increment;
  /** The note of the job's checkpoint as it is now. */
  storedCheckpoint?: Json;
  /** Set if the home keeps a copy of the job's checkpoint. `etag` is that of the copy that the run planned on. */
  memory?: Omit<Recalled, 'remembered'> & { keepsLists: boolean; rotates: boolean };
  /** Tells this job's notes in a dataset from those of other jobs. */
  stream: string;
  /** Set when this run only fetches what a partial one left out. */
  resumed?: Missing;
  branches: BranchPlan[];
  notices: string[];
}

/** The note that a partial run leaves. */
export interface Missing {
  splits: Split[];
  increment?: Increment;
  sightings: WindowStats[];
  /** The rows published so far, for each branch. */
  rows: Record<string, number>;
}

export interface NumberedSplit extends Split {
  index: number;
  /** How often the split's ancestors have been cut again for being too slow. */
  cuts?: number;
}

export interface BranchResult {
  files: NewFile[];
  spill?: Spill;
  quarantine: NewFile[];
  rows: number;
  dropped: number;
  quarantined: number;
  /** Dropped or quarantined by a check, and not just filtered out. */
  rejected: number;
}

export interface SplitResult extends ReadCounts {
  index: number;
  branches: BranchResult[];
  /** Rows that an earlier run has imported, or that a later one will. */
  known: number;
  sighting?: WindowStats;
  /** Equal among the splits that read the same tables, and the same snapshot if they share one. */
  snapshot?: string;
  /** What the source counted for `--validate`: all rows under a shared snapshot, otherwise this split's. */
  counted?: number;
}

export interface ReadTask {
  kind: 'read';
  splits: NumberedSplit[];
  reader: number;
  readers: number;
  /** Whether this task makes the one count of a shared snapshot. */
  counts: boolean;
}

export interface ReadResult {
  kind: 'read';
  done: SplitResult[];
  /** The splits that there was no time for. */
  left: NumberedSplit[];
  /** The first of `left` had the whole time limit to itself. */
  tooSlow?: boolean;
  /** The snapshot is gone or was never had, or another run has replaced what this one planned on. */
  lost?: Failure;
  /** What the next round must know, if these columns are why this one is lost. */
  textColumns?: string[];
}

export type ImportTask = ReadTask | { kind: 'arrange'; branch: number; task: ArrangeTask };
export type ImportResult =
  | ReadResult
  | { kind: 'arrange'; branch: number; result: ArrangeResult }
  /** Another run has replaced a file that a merge was reading. */
  | { kind: 'overtaken'; failure: Failure };

export interface ImportState {
  plan: ImportPlan;
  /** The splits of the current stage, by task. */
  reading: NumberedSplit[][];
  nextIndex: number;
  done: SplitResult[];
  failed: { split: NumberedSplit; failure: Failure }[];
  startOver?: Lessons;
  /** Set once the reading is over: for each branch, its rounds of arranging and then their outcome. */
  arranging?: { rounds: ArrangeResult[][]; arranged?: Arranged }[];
}

export type ImportStage = Stage<ImportState, ImportTask>;
