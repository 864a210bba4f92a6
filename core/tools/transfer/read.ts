import { setTimeout as sleep } from 'node:timers/promises';
import { type Batch, project } from '../../batch/batch.ts';
import type { Session } from '../../databases/database.ts';
import { hasCode, setting, quoted, SluiceError, toFailure } from '../../support/errors.ts';
import { openStore } from '../../store/registry.ts';
import { hides } from '../../transform/lineage.ts';
import { windDownMs } from '../../runner/context.ts';
import type { RowWriter } from '../../dataset/data-file.ts';
import { writtenLists } from '../../sources/sql/incremental/increment.ts';
import { openBranch } from './branch-writer.ts';
import { NeedsText, throwIfMisfit } from '../../sinks/directory/misfits.ts';
import { branchesOf } from '../../steps/import/plan.ts';
import { inSnapshot, isLost } from '../../sources/sql/snapshot.ts';
import {
  type BranchResult,
  type ImportPlan,
  type ImportRun,
  isTolerant,
  type NumberedSplit,
  type ReadResult,
  type ReadTask,
  type SplitResult,
} from '../../steps/import/state.ts';

const THROTTLE_STEPS_PER_SECOND = 10;

/** Reads a task's splits, one after another in one transaction, for as long as there is time. */
export async function readSplits(run: ImportRun, plan: ImportPlan, task: ReadTask): Promise<ReadResult> {
  const { limits, signal: stopped } = run.context;
  const stopMs = limits ? windDownMs(limits) : Infinity;
  const reading = new AbortController();
  const outOfTime = new SluiceError('LIMIT', 'The worker is out of time.');
  const timer = limits && setTimeout(() => reading.abort(outOfTime), stopMs - Date.now());
  const onStop = (): void => reading.abort(stopped.reason);
  stopped.throwIfAborted();
  stopped.addEventListener('abort', onStop);

  const done: SplitResult[] = [];
  const result = (): ReadResult => ({ kind: 'read', done, left: task.splits.slice(done.length) });
  try {
    await inSnapshot(run, plan, task, async (session, snapshot) => {
      let longestMs = 0;
      for (const split of task.splits) {
        const startedMs = Date.now();
        if (done.length > 0 && startedMs + longestMs > stopMs) break;
        const counted = await countFor(
          run,
          plan,
          session,
          split,
          task.counts && done.length === 0,
          reading.signal,
        );
        done.push({
          ...(await readSplit(run, plan, session, split, task, reading.signal)),
          snapshot,
          counted,
        });
        longestMs = Math.max(longestMs, Date.now() - startedMs);
      }
    });
    return result();
  } catch (error) {
    if (reading.signal.reason === outOfTime) return { ...result(), tooSlow: done.length === 0 };
    if (error instanceof NeedsText)
      return { ...result(), lost: toFailure(error), textColumns: error.columns };
    const transient = error instanceof SluiceError && error.transient;
    if (hasCode(error, 'CONFLICT') || isLost(plan, error)) return { ...result(), lost: toFailure(error) };
    if (transient && done.length > 0) return result();
    await discardSplits(plan, done);
    throw withoutHiddenValues(run, plan, error);
  } finally {
    clearTimeout(timer);
    stopped.removeEventListener('abort', onStop);
  }
}

/** Readers and writers name a value that they cannot handle, which must not happen to one that any branch hides. */
function withoutHiddenValues(
  { job }: ImportRun,
  { description, branches }: ImportPlan,
  error: unknown,
): unknown {
  if (!hasCode(error, 'BAD_VALUE')) return error;
  const isAbout = (name: string, next: string): boolean =>
    error.message.startsWith(`Column ${quoted(name)} ${next}`);
  const field = [...description.fields, ...branches.flatMap(({ target }) => target.fields)].find(
    ({ name }) => isAbout(name, 'of ') || isAbout(name, '('),
  );
  if (!field || !branchesOf(job).some(({ stages }) => hides(stages, field.name))) return error;
  const problem = isAbout(field.name, `of ${description.label}`)
    ? `of ${description.label} has a value that its type cannot hold. Map the column to String with ${setting('map-column-java')}, or use ${setting('unrepresentable', 'null')}.`
    : 'has a value that a target cannot hold. It is not shown, since a stage hides the column. Give the target a wider type, or another format or null token.';
  return new SluiceError('BAD_VALUE', `Column ${quoted(field.name)} ${problem}`);
}

export async function discardSplits(plan: ImportPlan, splits: SplitResult[]): Promise<void> {
  for (const [index, { target }] of plan.branches.entries()) {
    const store = await openStore(target.location);
    for (const { branches, sighting } of splits) {
      const { files, quarantine, spill } = branches[index];
      const seen = index === 0 && sighting ? writtenLists(sighting) : [];
      await Promise.all([...files, ...quarantine, ...seen].map((file) => store.discard(file)));
      if (spill) await (await import('../../upsert/index.ts')).discardArranged(target, spill);
    }
  }
}

async function readSplit(
  run: ImportRun,
  plan: ImportPlan,
  session: Session,
  split: NumberedSplit,
  task: ReadTask,
  signal: AbortSignal,
): Promise<SplitResult> {
  const { maxRowsPerSecond = Infinity, fetchSize = Infinity } = run.job.driver ?? {};
  const rowsPerSecond = maxRowsPerSecond / task.readers;
  const batchRows = Math.min(fetchSize, Math.ceil(rowsPerSecond / THROTTLE_STEPS_PER_SECOND));
  const sieve =
    plan.increment &&
    (await (
      await import('../../steps/import/increment.ts')
    ).openSieve(run, plan, plan.increment, split.index));
  const wanted = Array.from({ length: plan.width }, (_, index) => index);
  const writers: RowWriter<BranchResult>[] = [];
  const startedMs = Date.now();
  let read = 0;
  let passed = 0;

  const write = async (batch: Batch): Promise<void> => {
    passed += batch.rows;
    const visible = batch.columns.length > plan.width ? project(batch, wanted) : batch;
    try {
      for (const writer of writers) await writer.write(visible);
    } catch (error) {
      if (hasCode(error, 'BAD_VALUE')) await throwIfMisfit(run, plan, visible);
      throw error;
    }
  };
  const consume = async (batch: Batch): Promise<void> => {
    const { rows } = batch;
    await write(sieve ? sieve.newRows(batch) : batch);
    read += rows;
    run.context.onRows(rows);
    const earlyMs = startedMs + (read / rowsPerSecond) * 1000 - Date.now();
    if (rowsPerSecond < Infinity && earlyMs > 0)
      await sleep(earlyMs, undefined, { signal }).catch(() => signal.throwIfAborted());
  };
  try {
    for (const branch of plan.branches.keys()) writers.push(await openBranch(run, plan, branch, split));
    const options = {
      condition: split.condition,
      fetchSize: batchRows < Infinity ? batchRows : undefined,
      signal,
    };
    const counts = await session.read(plan.description, options, consume);
    await session.beginRead(plan.description, { kind: 'open' });
    for (const batch of sieve?.lastRows() ?? []) await write(batch);
    const branches: BranchResult[] = [];
    for (const writer of writers) branches.push(await writer.finish());
    return {
      ...counts,
      index: split.index,
      branches,
      known: counts.rows - passed,
      sighting: await sieve?.finish(),
    };
  } catch (error) {
    await Promise.all(writers.map((writer) => writer.discard()));
    throw error;
  }
}

/** Under one snapshot the whole source is counted once, which also proves that the splits cover it. */
async function countFor(
  run: ImportRun,
  plan: ImportPlan,
  session: Session,
  split: NumberedSplit,
  ownsWholeCount: boolean,
  signal: AbortSignal,
): Promise<number | undefined> {
  const whole = plan.consistency === 'snapshot' && !isTolerant(run);
  if (!run.job.driver?.validate || (whole && !ownsWholeCount)) return undefined;
  const interrupt = (): Promise<void> => session.close();
  signal.addEventListener('abort', interrupt);
  try {
    const { rows } = await session.query(
      session.probeSql(plan.description, 'COUNT(*)', whole ? plan.within : split.condition),
    );
    return Number(rows[0][0]);
  } finally {
    signal.removeEventListener('abort', interrupt);
  }
}
