import { type Failure, fromFailure, toFailure } from '../../support/errors.ts';
import type { TableReport, ToolReport } from '../../job/report.ts';
import type { ImportAllJob } from '../../job/schema.ts';
import type { Context } from '../../runner/context.ts';
import { countMappers } from '../../runner/mappers.ts';
import { RunFiles } from '../../runner/run-files.ts';
import {
  abortRun,
  type Finished,
  holdLease,
  planRun,
  publishStage,
  runTask,
  type Step,
} from '../../runner/runner.ts';
import { sumBy } from '../../support/sum.ts';
import type { Next, Run, Tool } from '../tool.ts';
import { chooseTables, jobForTable, refuseCollisions } from './tables.ts';

type AllRun = Run<ImportAllJob>;

/** Each table is an import run of its own, so every step on it can be repeated. */
interface Table {
  name: string;
  run: string;
  /** Small tables go side by side, one connection each. The others go one at a time, with all connections. */
  small: boolean;
}

interface State {
  waiting: Table[];
  /** The small tables of each task, or else the large table whose stage this is. */
  groups: Table[][];
  large?: { table: Table; step: Step };
  reports: TableReport[];
  notices: string[];
}

/** What has come of a group's tables. Those that it does not name are still to do. */
type Result = TableReport[];

const SMALL_BYTES = 16 << 20;
const TABLES_WORTH_THREADS = 50;

export const tool: Tool<ImportAllJob, State, number, Result> = {
  async plan(run) {
    const { tables, notices } = await chooseTables(run.job, run.context);
    refuseCollisions(run.job, tables);
    const all = tables.map(({ name, estimatedBytes }, index) => ({
      name,
      run: `${run.id}-t${index}`,
      small: estimatedBytes < SMALL_BYTES,
    }));
    return sideBySide(run, { waiting: all, groups: [], reports: [], notices });
  },

  async runTask(run, { groups, large }, task) {
    const context = await tablesContext(run);
    if (large) return runTask({ ...large.step, task }, context).then(() => []);
    const { limits, signal } = context;
    const reports: Result = [];
    for (const table of groups[task]) {
      signal.throwIfAborted();
      if (limits && reports.length > 0 && limits.deadlineMs - Date.now() < limits.taskMs / 2) break;
      const next = await settled(table, context, () => importAlone(run, table, context));
      if (next.done) reports.push(reportOf(table, next));
    }
    return reports;
  },

  async discard() {},

  async publish(run, state, outcomes) {
    const context = await tablesContext(run);
    const failures = outcomes.map((outcome) => ('failure' in outcome ? outcome.failure : undefined));
    if (state.large) {
      const { table, step } = state.large;
      const failure = step.tolerant ? undefined : failures.find(Boolean);
      const next = failure
        ? await abortRun(table.run, failure, context)
        : await settled(table, context, () => publishStage(step, context));
      return follow(state, table, next);
    }
    const reports = outcomes.flatMap((outcome) => ('result' in outcome ? outcome.result : []));
    const progressed = reports.length > 0;
    for (const [task, failure] of failures.entries()) {
      if (!failure) continue;
      for (const table of state.groups[task])
        reports.push(reportOf(table, await abortRun(table.run, failure, context)));
    }
    const ended = new Set(reports.map(({ name }) => name));
    const left = state.groups.flat().filter(({ name }) => !ended.has(name));
    const waiting = [...left.map((table) => ({ ...table, small: progressed })), ...state.waiting];
    return sideBySide(run, { ...state, waiting, reports: [...state.reports, ...reports] });
  },

  async abort(run, { groups, large, waiting }, failure) {
    const context = await tablesContext(run);
    const begun = [...groups.flat(), ...(large ? [large.table] : []), ...waiting.slice(0, 1)];
    for (const table of begun) await abortRun(table.run, failure, context);
    return undefined;
  },

  async hold(run, { large }, onHeld) {
    if (large) await holdLease(large.step, await tablesContext(run), onHeld);
  },
};

/** The small tables that are waiting, or else the next large one. */
async function sideBySide(run: AllRun, state: State): Promise<Next<State, number>> {
  const small = state.waiting.filter((table) => table.small);
  const [table, ...waiting] = state.waiting.filter((each) => !each.small);
  if (small.length === 0 && table) {
    const context = await tablesContext(run);
    const next = await settled(table, context, () => planRun(table.run, jobOf(run, table), context));
    return follow({ ...state, waiting }, table, next);
  }
  if (small.length === 0) return { report: summarize(state) };
  const concurrency = Math.min(countMappers(run), small.length);
  const tasks = Array.from({ length: concurrency }, (_, task) => task);
  const groups = tasks.map((task) => small.filter((_, index) => index % concurrency === task));
  return {
    state: { ...state, groups, large: undefined, waiting: table ? [table, ...waiting] : [] },
    tasks,
    concurrency,
    tolerant: true,
    light: small.length < TABLES_WORTH_THREADS,
  };
}

/** Makes a large table's step the run's own. Once it has ended, an empty stage leads to the next table. */
function follow(state: State, table: Table, next: Step | Finished): Next<State, number> {
  if (next.done) {
    const reports = [...state.reports, reportOf(table, next)];
    return { state: { ...state, groups: [], large: undefined, reports }, tasks: [], concurrency: 1 };
  }
  const { tasks, concurrency, lease, light, estimatedRows } = next;
  const following = { ...state, groups: [], large: { table, step: next } };
  return {
    state: following,
    tasks,
    concurrency,
    lease: lease ?? undefined,
    light,
    estimatedRows,
    tolerant: true,
  };
}

/** Runs a table's steps in this task, for as long as they need no lease. */
async function importAlone(run: AllRun, table: Table, context: Context): Promise<Step | Finished> {
  const job = jobOf(run, table);
  let next = await planRun(table.run, { ...job, driver: { ...job.driver, mappers: 1 } }, context);
  while (!next.done && next.lease === null) {
    for (const task of next.tasks) await runTask({ ...next, task }, context);
    next = await publishStage(next, context);
  }
  return next;
}

/** A lasting failure ends this table only. A passing one is left to the driver to try again. */
async function settled(
  table: Table,
  context: Context,
  step: () => Promise<Step | Finished>,
): Promise<Step | Finished> {
  try {
    return await step();
  } catch (error) {
    const failure: Failure = toFailure(error);
    if (failure.transient || context.signal.aborted) throw fromFailure(failure);
    return abortRun(table.run, failure, context);
  }
}

function jobOf({ job, startedMs }: AllRun, { name }: Table) {
  return { ...jobForTable(job, name), scheduledTime: job.scheduledTime ?? new Date(startedMs).toISOString() };
}

/** The tables' runs are kept inside this one, out of the list of runs. */
async function tablesContext({ id, context }: AllRun): Promise<Context> {
  return { ...context, home: context.home.at(new RunFiles(context.home, id).keptKey('tables')) };
}

function reportOf({ name }: Table, finished: Finished): TableReport {
  return 'report' in finished ? { name, report: finished.report } : { name, failure: finished.failure };
}

function summarize({ reports, notices }: State): ToolReport {
  const whole = reports.flatMap((table) => ('report' in table ? [table.report] : []));
  const total = (count: 'rows' | 'bytes' | 'files' | 'splits'): number =>
    sumBy(whole, (report) => report[count]);
  const succeeded = whole.filter(({ status }) => status === 'succeeded');
  const eachAtOnce = whole.every(({ consistency }) => consistency === 'snapshot');
  return {
    status: succeeded.length === reports.length ? 'succeeded' : 'partial',
    rows: total('rows'),
    bytes: total('bytes'),
    files: total('files'),
    splits: total('splits'),
    consistency: !eachAtOnce ? 'per-split' : whole.length > 1 ? 'per-table' : 'snapshot',
    tables: reports.toSorted((left, right) => (left.name < right.name ? -1 : 1)),
    notices: notices.length > 0 ? notices : undefined,
  };
}
