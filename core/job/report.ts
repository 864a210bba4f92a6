import type { Failure } from '../support/errors.ts';

/** What a run did to one target. */
interface TargetReport {
  /** Rows written, to the first target if there are several. A merge counts the new rows. */
  rows: number;
  bytes: number;
  files: number;
  location?: string;
  table?: string;
  topic?: string;
  /** Set where the target takes rows at once, so that some may arrive twice. */
  delivery?: 'at-least-once';
  /** Of `rows`, those that are new; the old rows that a merge replaced; and those that it deleted. */
  added?: number;
  replaced?: number;
  deleted?: number;
  dropped?: number;
  quarantined?: number;
  filesRemoved?: number;
}

/** What a run did; `--json` prints it. */
export interface Report extends TargetReport {
  run: string;
  tool: string;
  /** `partial`: some splits or tables failed and the others were published. `skipped`: another run of the same sync was under way. */
  status: 'succeeded' | 'partial' | 'skipped';
  splits: number;
  seconds: number;
  /** `per-table`: each of several tables is from one moment, but not all from the same. */
  consistency: 'snapshot' | 'per-table' | 'per-split';
  /** The ISO 8601 time of the source's moment that the rows stand at. Where absent, the run's start stands for it. */
  asOf?: string;
  /** Nothing was committed, as the target was current. */
  unchanged?: boolean;
  /** The columns of a sync's table that its masks have matched. */
  masked?: string[];
  /** How much of its log the server holds for this job. */
  logBytes?: number;
  /** Whether an import read every row or only those that are new, and why. */
  load?: 'full' | 'increment';
  reason?: string;
  /** The check values that an incremental import went from and to. */
  fromValue?: string | null;
  lastValue?: string | null;
  /** For each topic, the next offset of each partition, and how many offsets a cap has left for later runs. */
  offsets?: Record<string, number[]>;
  backlog?: number;
  /** Rows whose check value lies in the future. They come once their time has. */
  heldBack?: number;
  rowsRead?: number;
  zeroDates?: number;
  unrepresentable?: number;
  inserted?: number;
  updated?: number;
  unmatched?: number;
  /** An Iceberg table's history, newest first. */
  snapshots?: SnapshotReport[];
  /** The snapshot that a rollback has gone to, or null if it has undone the table's first load. */
  snapshot?: string | null;
  /** One entry for each target of a forked import. */
  branches?: BranchReport[];
  tables?: TableReport[];
  /** Why a partial run's splits failed. */
  failures?: Failure[];
  /** What a user should know although the run did its job. */
  notices?: string[];
}

export type BranchReport = { name: string } & TargetReport;

export type TableReport = { name: string } & ({ report: ToolReport } | { failure: Failure });

/** A tool's part of the report; the runner adds the rest. */
export type ToolReport = Omit<Report, 'run' | 'tool' | 'seconds'>;

/** What went wrong in a partial run, as one error. */
export function describePartial({ rows, failures = [], tables = [] }: ToolReport): {
  code: 'PARTIAL';
  message: string;
} {
  const reasons = [
    ...failures.map(({ message }) => message),
    ...tables.flatMap((table) =>
      ('failure' in table ? [table.failure] : (table.report.failures ?? [])).map(
        ({ message }) => `${table.name}: ${message}`,
      ),
    ),
  ];
  const message = `The run published ${rows} rows, but part of it failed. ${[...new Set(reasons)].join(' ')}`;
  return { code: 'PARTIAL', message };
}

export interface SnapshotReport {
  /** As text, since a number would be rounded. */
  id: string;
  /** An ISO 8601 time. */
  time: string;
  /** Iceberg's word: `append`, `overwrite`, `delete`, or `replace` where no row changed. */
  operation?: string;
  /** `current`, a forerunner of that one, or one that was rolled back or lies on another branch. */
  state: 'current' | 'ancestor' | 'aside';
  /** The tags and branches at it, but for `main`. */
  refs: string[];
  /** The run that made it, or else the engine, where that says so. */
  run?: string;
  engine?: string;
  /** The rows that a run of ours wrote, and the old ones that it took out. */
  rows?: number;
  removed?: number;
}
