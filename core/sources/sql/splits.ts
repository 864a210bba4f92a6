import type { Description, EngineName, Session, Split, SplitRequest } from '../../databases/database.ts';
import { type Failure, setting, SluiceError } from '../../support/errors.ts';
import { countMappers } from '../../runner/mappers.ts';
import { sumBy } from '../../support/sum.ts';
import { bytesPerRow, FAST_TO_SLOW, sizeSplits, slowSeconds } from './split-size.ts';
import {
  type ImportPlan,
  type ImportRun,
  type ImportStage,
  type ImportState,
  isTolerant,
  type Lessons,
  type NumberedSplit,
  type ReadResult,
} from '../../steps/import/state.ts';

// Below this, the work takes less time than starting a thread.
const LIGHT_BYTES = 16 << 20;

const PIECES_OF_A_SLOW_SPLIT = 4;
const MAX_CUTS = 8;
// After this many lost rounds on MySQL, the next plainer way to read is the better bet.
const ROUNDS_PER_SHARING = 2;

const NO_SHARING: Record<EngineName, string> = {
  postgres: 'The readers cannot share a snapshot of rows that other servers hold.',
  mysql:
    'The readers cannot share a snapshot: that takes the LOCK TABLES privilege on a transactional table.',
};
const MIGHT_NOT_LAST =
  'A MySQL snapshot might not last the run, because it ends with the worker that opened it.';

export type SplitPlan = Pick<ImportPlan, 'sharing' | 'consistency' | 'notices'> & { splits: NumberedSplit[] };

/** Decides how the readers share a snapshot, and cuts the rows that meet `within` to suit, unless splits are `given`. */
export async function chooseSplits(
  run: ImportRun,
  session: Session,
  description: Description,
  within: string | undefined,
  lessons: Lessons & { oneSplit?: boolean },
  given?: Split[],
): Promise<SplitPlan> {
  const driver = run.job.driver ?? {};
  const relaxed = Boolean(driver.relaxedIsolation) && session.engine === 'mysql';
  const { count, minRows } = lessons.oneSplit
    ? { count: 1, minRows: 1 }
    : sizeSplits(run, description, lessons);
  const cut = async (by: SplitRequest['by']): Promise<NumberedSplit[]> => {
    const { splitBy, splitLimit, boundaryQuery } = driver;
    const request = { count, minRows, within, by, splitBy, splitLimit, boundaryQuery };
    return (given ?? (await session.planSplits(description, request))).map((split, index) => ({
      ...split,
      index,
    }));
  };
  const limit = (run.context.limits?.taskMs ?? Infinity) / 1000;
  const separately = (splits: NumberedSplit[], notices: string[] = []): SplitPlan => {
    const consistency = splits.length === 1 && !relaxed && !given ? 'snapshot' : 'per-split';
    // Under a time limit, one split may yet be cut into several.
    const staysOne = splits.length === 1 && (consistency === 'snapshot' || limit === Infinity);
    // PostgreSQL can tell afterwards whether the splits read the same tables. MySQL can only keep them from changing.
    if (staysOne || session.engine !== 'mysql') return { sharing: 'own', consistency, splits, notices };
    const { lostPins = [], minSplits } = lessons;
    const canLast = !minSplits && slowSeconds(run, description, totalRows(splits)) <= limit * FAST_TO_SLOW;
    if (lostPins.length < ROUNDS_PER_SHARING || !canLast)
      return { sharing: 'pinned', consistency, splits, notices };
    const condition = given ? given.map((split) => `(${split.condition ?? 'TRUE'})`).join(' OR ') : within;
    return {
      sharing: 'own',
      consistency: relaxed || given ? 'per-split' : 'snapshot',
      splits: [{ index: 0, condition, estimatedRows: totalRows(splits) }],
      notices: [`${lostPins.at(-1)} One reader was used.`],
    };
  };
  if (relaxed || driver.consistency === 'per-split') return separately(await cut('primary-key'));

  const splits = await cut(sharedKey(run));
  if (splits.length === 1) return separately(splits);
  const sharing = lessons.noSnapshot ? 'none' : await session.snapshotSharing(description);
  const seconds = slowSeconds(run, description, totalRows(splits) / countMappers(run));
  const must = driver.consistency === 'snapshot';
  if (sharing === 'exported' || (sharing === 'gathered' && seconds <= limit * (must ? FAST_TO_SLOW : 1))) {
    return { sharing, consistency: given ? 'per-split' : 'snapshot', splits, notices: [] };
  }
  if (must && seconds > limit * FAST_TO_SLOW) throw cannotLast(description);
  const reason = lessons.noSnapshot ?? (sharing === 'none' ? NO_SHARING[session.engine] : MIGHT_NOT_LAST);
  if (must && !given) {
    const whole = { index: 0, condition: within, estimatedRows: totalRows(splits) };
    return separately([whole], [`${reason} One reader was used, to keep to one snapshot.`]);
  }
  const byKey = await cut('primary-key');
  const instead =
    byKey.length > 1 ? 'Splits went by the primary key, each at its own moment.' : 'One reader was used.';
  return separately(byKey, [`${reason} ${instead}`]);
}

/** What the next round should do otherwise, after this one was lost. */
export function lessonsOfLoss(
  plan: ImportPlan,
  lost: Failure,
  results: ReadResult[],
): Omit<Lessons, 'round'> {
  const { sharing, round, lostPins = [], textColumns = [] } = plan;
  const misfits = results.flatMap((result) => result.textColumns ?? []);
  if (misfits.length > 0) return { textColumns: [...new Set([...textColumns, ...misfits])] };
  if (sharing === 'pinned') return { lostPins: [...lostPins, lost.message] };
  const giveUp =
    sharing === 'gathered' && (lost.code === 'SNAPSHOT_UNAVAILABLE' || round + 1 >= ROUNDS_PER_SHARING);
  return giveUp ? { noSnapshot: `The readers could not keep one snapshot. ${lost.message}` } : {};
}

/** Cuts a split that did not fit in the time limit into smaller ones. */
export async function cutAgain(
  run: ImportRun,
  plan: ImportPlan,
  slow: NumberedSplit,
): Promise<Omit<NumberedSplit, 'index'>[]> {
  // On MySQL, nothing would keep the pieces to the same tables.
  if (plan.sharing === 'own' && plan.description.dialect !== 'postgres') throw cannotCut(plan.description);
  const cuts = (slow.cuts ?? 0) + 1;
  const request: SplitRequest = {
    count: PIECES_OF_A_SLOW_SPLIT,
    minRows: 1,
    within: slow.condition,
    by: plan.sharing === 'own' || plan.sharing === 'pinned' ? 'primary-key' : sharedKey(run),
    splitBy: run.job.driver?.splitBy,
  };
  const { sessions, connection } = run.context;
  const pieces = await sessions.use(await connection(run.job.from), (session) =>
    session.planSplits(plan.description, request),
  );
  if (pieces.length === 1 || cuts > MAX_CUTS) throw cannotCut(plan.description);
  return pieces.map((piece) => ({ ...piece, cuts }));
}

/** Shares splits out among tasks. */
export function readStage(
  run: ImportRun,
  state: Omit<ImportState, 'reading'>,
  splits: NumberedSplit[],
): ImportStage {
  const { plan } = state;
  const { limits } = run.context;
  const mappers = countMappers(run);
  const tolerant = isTolerant(run);
  const isLeased = plan.sharing === 'exported' || plan.sharing === 'pinned';
  // Gathered readers all run at once. So do pinned ones where they can, since a late one would queue behind a RENAME
  // that waits for the run. On Lambda, few long tasks keep the execution's history short.
  const most =
    plan.sharing === 'gathered' || (plan.sharing === 'pinned' && !limits && !tolerant)
      ? mappers
      : Math.min(limits?.tasks ?? Infinity, limits && !tolerant ? mappers * 2 : Infinity);
  const reading: NumberedSplit[][] = Array.from({ length: Math.min(most, splits.length) }, () => []);
  splits.forEach((split, at) => reading[at % reading.length].push(split));
  // A failed split takes its connection with it, so here the snapshot's holder keeps one to itself.
  const holders = tolerant && isLeased && !limits ? 1 : 0;
  const readers = Math.min(Math.max(1, mappers - holders), reading.length);
  const counted = state.done.some((split) => split.counted !== undefined);
  const estimatedRows = totalRows(splits);
  return {
    state: { ...state, reading },
    tasks: reading.map((own, reader) => ({
      kind: 'read',
      splits: own,
      reader,
      readers,
      counts: reader === 0 && !counted,
    })),
    concurrency: readers,
    lease: isLeased ? plan.name : undefined,
    tolerant,
    light: estimatedRows * bytesPerRow(plan.description) < LIGHT_BYTES,
    estimatedRows,
  };
}

export function cannotLast({ label }: Description): SluiceError {
  const problem = `A MySQL snapshot ends with the worker that opened it, and ${label} takes longer than a worker's time limit.`;
  return new SluiceError(
    'LIMIT',
    problem,
    `Raise ${setting('num-mappers')}, use ${setting('consistency', 'per-split')}, or run the job with the command.`,
  );
}

export function cannotCut({ label }: Description): SluiceError {
  const problem = `Reading ${label} takes longer than a worker's time limit, and it cannot be cut into smaller parts.`;
  return new SluiceError(
    'LIMIT',
    problem,
    `Give it a primary key or an indexed ${setting('split-by')} column, or run the job with the command.`,
  );
}

/** A later run may have to fetch a failed split, which only a key can name. */
function sharedKey(run: ImportRun): SplitRequest['by'] {
  if (!isTolerant(run)) return 'any';
  return run.job.from.query ? 'column' : 'primary-key';
}

function totalRows(splits: NumberedSplit[]): number {
  return sumBy(splits, (split) => split.estimatedRows);
}
