// What a table's read leaves for the next run, and for the report.
import type { Json } from '../../dataset/record.ts';
import { SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { Conclusion, ReadProgress } from '../source.ts';
import { type Checkpoint, listFiles } from './incremental/checkpoint.ts';
import { deliveredRange, nextCheckpoint, type WindowStats } from './incremental/increment.ts';
import type { FailedSplits, SplitSummary, SqlPlan, SqlRun, SqlSplit } from './plan.ts';

export type SqlProgress = ReadProgress<SqlSplit, SplitSummary>;

export const missingNote = (stream: string): string => `missing:${stream}`;
/** The target lacks the rows of inheriting tables, which have targets of their own. */
export const ONLY_NOTE = 'only';

export function concludeRead(
  { job }: SqlRun,
  plan: SqlPlan,
  progress: SqlProgress,
  rows: Record<string, number>,
): Conclusion {
  const { description, resumed, incremental: { increment, storedCheckpoint } = {} } = plan;
  const total = (count: (summary: SplitSummary) => number | undefined) =>
    sumBy(progress.done, ({ summary }) => count(summary) ?? 0);
  const [counted, read] = [total((split) => split.counted), total((split) => split.rows)];
  if (job.driver?.validate && counted !== read) {
    const problem = `Validation failed: the source counts ${counted} rows in ${description.label}, but ${read} were read.`;
    throw new SluiceError('CHECK_FAILED', `${problem} Nothing was changed.`);
  }

  const checkpoint = findNextCheckpoint(plan, progress);
  const notes: Record<string, FailedSplits | Checkpoint | Json> = {};
  if (progress.failed.length > 0) {
    const splits = progress.failed.map(({ condition, estimatedRows }) => ({ condition, estimatedRows }));
    notes[missingNote(plan.stream)] = { splits, increment, sightings: listWindows(progress, resumed), rows };
    // Named so that a racing run of the same job conflicts with this one.
    if (increment?.note) notes[increment.note] = storedCheckpoint ?? null;
  } else {
    if (plan.wasPartial || increment) notes[missingNote(plan.stream)] = null;
    for (const note of increment?.replaces ?? []) notes[note] = null;
    if (checkpoint) notes[increment!.note!] = checkpoint;
  }
  const needed = new Set(checkpoint && listFiles(checkpoint));
  const resumption = resumed
    ? ['This run fetched only the ranges that an earlier, partial run had left out.']
    : [];
  return {
    notes: notes as Record<string, Json>,
    lastWinsNotes: { [ONLY_NOTE]: description.source.only ?? null },
    origin: { checkpoint: increment?.next.id, range: increment && deliveredRange(listWindows(progress)) },
    outdated: checkpoint && increment!.outdated.filter(({ key }) => !needed.has(key)),
    report: {
      consistency: plan.consistency,
      load: increment?.load ?? 'full',
      reason: increment?.reason ?? 'The job is not incremental.',
      fromValue: increment?.from,
      lastValue: increment?.note === undefined ? undefined : (checkpoint?.last ?? increment.from),
      heldBack: increment && total((split) => split.window?.heldBack),
      zeroDates: total((split) => split.zeroDates),
      unrepresentable: total((split) => split.unrepresentable),
      notices: [...listNotices(plan), ...resumption],
    },
  };
}

/** Undefined where the run leaves the checkpoint as it is. */
export function findNextCheckpoint(
  { incremental, resumed }: SqlPlan,
  progress: SqlProgress,
): Checkpoint | undefined {
  const moves = incremental?.increment.note !== undefined && progress.failed.length === 0;
  return moves ? nextCheckpoint(incremental.increment, listWindows(progress, resumed)) : undefined;
}

/** What the splits saw, after those of the partial runs that this one completes. */
export function listWindows({ done }: SqlProgress, resumed?: FailedSplits): WindowStats[] {
  return [...(resumed?.sightings ?? []), ...done.flatMap(({ summary }) => summary.window ?? [])];
}

export function listNotices({ notices, incremental, hints: { leftCohort } }: SqlPlan): string[] {
  const later = leftCohort ? [`The table was read again, on a later snapshot. ${leftCohort}`] : [];
  return [...later, ...notices, ...(incremental?.increment.notices ?? [])];
}
