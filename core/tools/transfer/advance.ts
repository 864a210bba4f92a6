// How one table gets from phase to phase.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { DriverSettings } from '../../job/schema.ts';
import { countMappers } from '../../runner/mappers.ts';
import { getReplanHints, type Hints } from '../../runner/replan.ts';
import { CALLS_AT_ONCE } from '../../store/keys.ts';
import {
  type Failure,
  fromFailure,
  isTransient,
  setting,
  SluiceError,
  toFailure,
} from '../../support/errors.ts';
import { checkRead, countRows } from './checks.ts';
import { abortTable, commitTable, toCommit, toReadProgress } from './commit.ts';
import { planTable } from './plan.ts';
import { reportEmpty } from './report.ts';
import {
  type Begun,
  type Committing,
  type Ended,
  isBegun,
  type Planning,
  type Reading,
  type Result,
  type Shuffling,
  type Table,
} from './state.ts';
import type { Transfer } from './transfer.ts';

const MAX_SETBACKS = 5;
const FIRST_BACKOFF_MS = 100;

/** Takes a table a step further. If that fails it starts over, or in a list it ends by itself, or the run fails. */
export async function advance(
  transfer: Transfer,
  isList: boolean,
  table: Table,
  step: () => Promise<Table>,
): Promise<Table> {
  try {
    return await step().catch((error: unknown) => {
      const hints = getReplanHints(error);
      if (!hints || !isBegun(table)) throw error;
      return restart(transfer, table, toFailure(error), [hints]);
    });
  } catch (error) {
    if (!isList || isTransient(error) || transfer.context.signal.aborted) throw error;
    return abortTable(transfer, table, toFailure(error));
  }
}

export async function planOrCommit(
  transfer: Transfer,
  table: Planning | Committing,
  cohort?: string,
): Promise<Table> {
  if (table.phase === 'commit') return commitTable(transfer, table);
  const planned = await planTable(transfer, table, 'write', cohort);
  const hasUnreported = planned.branches.some(({ target }) => target.unreported);
  const report = planned.table.whyEmpty
    ? reportEmpty(transfer, planned.table.whyEmpty)
    : hasUnreported && (await (await import('./repeat.ts')).reportRepeat(transfer, planned));
  if (report) return { phase: 'ended', index: table.index, name: table.name, outcome: { report } };
  const { splits: left } = planned.read;
  const reading: Reading = {
    ...table,
    phase: 'read',
    plan: planned.plan,
    left,
    done: [],
    failed: [],
    rounds: [],
  };
  return left.length > 0 ? reading : afterReading(transfer, reading, []);
}

/** Takes in what a stage's tasks have done for a table. */
export async function applyResults(transfer: Transfer, table: Table, results: Result[]): Promise<Table> {
  const isFatal = (result: Result) =>
    result.kind === 'failed' && !(transfer.publishesPartial && result.split !== undefined);
  const fatal = results.find(isFatal);
  if (fatal?.kind === 'failed') throw fromFailure({ ...fatal.failure, transient: false });
  const replans = results.filter((result) => result.kind === 'replan');
  if (replans.length > 0)
    return restart(
      transfer,
      table as Begun,
      replans[0].failure,
      replans.map(({ hints }) => hints),
    );
  if (table.phase === 'read') return afterReading(transfer, table, results);
  const { tasks, rounds } = table as Shuffling;
  const written = results.filter((result) => result.kind === 'written');
  const ended = new Set(written.map(({ id }) => id));
  const next = {
    ...(table as Shuffling),
    tasks: tasks.filter(({ id }) => !ended.has(id)),
    rounds: [...rounds, ...written],
  };
  return next.tasks.length > 0 ? next : nextRound(transfer, next);
}

async function afterReading(transfer: Transfer, before: Reading, results: Result[]): Promise<Table> {
  const left = new Map(before.left.map((split) => [split.index, split]));
  const table = { ...before, done: [...before.done], failed: [...before.failed] };
  const slow: number[] = [];
  for (const result of results) {
    if (result.kind === 'slow') slow.push(result.split);
    if (result.kind === 'read' && left.delete(result.done.split.index)) table.done.push(result.done);
    if (result.kind !== 'failed') continue;
    table.failed.push({ split: left.get(result.split!)!, failure: result.failure });
    left.delete(result.split!);
  }
  table.done.sort((a, b) => a.split.index - b.split.index);
  const { source } = transfer;
  const progress = { ...toReadProgress(table), left: [...left.values()], slow };
  if (!source.review && slow.length > 0) {
    const problem = `A split of ${table.plan.label} takes longer than a worker's time limit.`;
    throw new SluiceError('LIMIT', problem, 'Run the job with the command.');
  }
  table.left = (await source.review?.(table.plan.source, progress)) ?? progress.left;
  if (table.left.length > 0) return table;
  if (table.failed.length > 0 && table.done.length === 0) throw fromFailure(table.failed[0].failure);
  const conclusion = source.conclude?.(table.plan.source, progress, countRows(transfer, table)) ?? {};
  checkRead(transfer, table);
  return nextRound(transfer, { ...table, conclusion });
}

async function nextRound(
  transfer: Transfer,
  table: Omit<Committing, 'phase'>,
): Promise<Shuffling | Committing> {
  const rounds = await Promise.all(
    toCommit(transfer, table).targets.map((target) =>
      transfer.sink.nextRound?.(target, countMappers(transfer)),
    ),
  );
  const tasks = rounds.flatMap((round, branch) => round?.tasks.map((task) => ({ branch, task })) ?? []);
  if (tasks.length === 0) return { ...table, phase: 'commit' };
  const light = rounds.every((round) => !round || round.light);
  return { ...table, phase: 'shuffle', tasks: tasks.map((task, id) => ({ id, ...task })), light };
}

async function restart(
  transfer: Transfer,
  table: Begun,
  reason: Failure,
  learned: Hints[],
): Promise<Planning | Ended> {
  const { index, name, settings, restarts, plan } = table;
  const hints = { ...table.hints };
  for (const [key, value] of Object.entries(plan.hints ?? {}))
    hints[key] = table.phase === 'read' ? value : undefined;
  let isSetback = true;
  for (const [key, value] of learned.flatMap(Object.entries)) {
    const known = (hints[key] ?? []) as unknown[];
    hints[key] = Array.isArray(value) ? [...new Set([...known, ...value])] : value;
    // A list can grow only so far, so the restarts that lengthen one cannot go on for ever.
    if (Array.isArray(value) && value.some((item) => !known.includes(item))) isSetback = false;
  }
  const setbacks = table.setbacks + Number(isSetback);
  if (setbacks > MAX_SETBACKS) {
    const problem = `The run started over ${restarts} times and gave up${transfer.sink.writesAtOnce ? '' : ', with nothing changed'}.`;
    throw fromFailure({ ...reason, message: `${problem} ${reason.message}`, transient: false });
  }
  const ended = await abortTable(transfer, table, reason);
  // Its commit had begun after all.
  if (!('failure' in ended.outcome) || ended.outcome.failure.code === 'CATALOG_PENDING') return ended;
  await sleep(FIRST_BACKOFF_MS * 2 ** table.setbacks * (1 + Math.random()));
  const recall = plan.group?.onRestart === 'restart' ? { group: plan.group.name, reason } : undefined;
  return { phase: 'plan', index, name, settings, restarts: restarts + 1, setbacks, hints, recall };
}

/** Where tables must stand at one moment, all start over with any one. Once some have committed, it is too late for that. */
export async function keepTogether(transfer: Transfer, before: Table[]): Promise<Table[]> {
  const recall = before.find(
    (table): table is Planning => table.phase === 'plan' && table.recall !== undefined,
  )?.recall;
  if (!recall) return before;
  const isLate = (tables: Table[]) =>
    tables.some((table) => table.phase === 'ended' && table.group === recall.group);
  const follow = (table: Table) =>
    isBegun(table) && table.plan.group?.name === recall.group
      ? advance(transfer, true, table, () => restart(transfer, table, recall.reason, []))
      : table;
  const tables = isLate(before) ? before : await pMap(before, follow, { concurrency: CALLS_AT_ONCE });
  const { failure } = new SluiceError(
    recall.reason.code,
    `${recall.reason.message} Other tables have committed, and their snapshot has ended.`,
    `Run the job again, or leave ${setting('consistency', 'snapshot')} out.`,
  );
  const fails =
    isLate(tables) && (transfer.job.driver as DriverSettings | undefined)?.consistency === 'snapshot';
  return tables.map((table): Table => {
    if (table.phase !== 'plan' || !table.recall) return table;
    return fails
      ? { phase: 'ended', index: table.index, name: table.name, outcome: { failure } }
      : { ...table, recall: undefined };
  });
}
