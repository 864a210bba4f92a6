// Which tables the next stage works on, and how its tasks share them.
import { countMappers } from '../../runner/mappers.ts';
import type { Next, Stage } from '../../runner/tool.ts';
import { type Failure, fromFailure } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import { finishRun } from './report.ts';
import {
  type Ended,
  PHASES,
  type Reading,
  type ReadPart,
  type Result,
  type State,
  type Task,
} from './state.ts';
import type { Transfer } from './transfer.ts';

// Below these, the work takes less time than starting a thread.
const LIGHT_BYTES = 16 << 20;
const LIGHT_TABLES = 50;
/** Enough to even out the workers' loads, and few enough to keep an execution's history short. */
const TASKS_PER_MAPPER = { underLimits: 2, otherwise: 4 };

export async function nextStage(transfer: Transfer, state: State): Promise<Next<State, Task>> {
  const { isList, tables, ticket, lease } = state;
  if (ticket !== undefined) {
    const phase = 'discover';
    return { phase, state, tasks: [{ phase, isList, ticket }], concurrency: 1, lease, commitsTo: 'lake' };
  }
  const phase = PHASES.find((each) => tables.some((table) => table.phase === each));
  if (!phase) return { report: await finishRun(transfer, state, tables as Ended[], false) };
  if (phase === 'read') return readStage(transfer, state);
  const concurrency = countMappers(transfer);
  const stage = { phase, state, concurrency, tolerant: isList };
  if (phase === 'shuffle') {
    const shuffling = tables.filter((table) => table.phase === 'shuffle');
    const all = shuffling.flatMap(({ index, plan, tasks }) =>
      tasks.map((task) => ({ ...task, table: index, writer: plan.branches[task.branch].writer })),
    );
    const most = shuffling.length > 1 ? mostTasks(transfer) : (transfer.context.limits?.tasks ?? Infinity);
    const light = shuffling.length < LIGHT_TABLES && shuffling.every((table) => table.light);
    return { ...stage, tasks: deal(all, most).map((tasks) => ({ phase, isList, tasks })), light };
  }
  // A single table gets a stage with no task. That lets go of its lease, and tells an abort what there is to report.
  const share = <Item>(items: Item[]) =>
    deal(isList ? items : [], Math.min(concurrency, mostTasks(transfer)));
  const cohort = tables.length > 1 ? `${transfer.id}-s${state.reads}` : undefined;
  const tasks: Task[] =
    phase === 'plan'
      ? share(tables.filter((table) => table.phase === phase)).map((own) => ({
          phase,
          isList,
          tables: own,
          cohort,
        }))
      : share(tables.filter((table) => table.phase === phase)).map((own) => ({ phase, isList, tables: own }));
  const light = tables.filter((table) => table.phase === phase).length < LIGHT_TABLES;
  return { ...stage, tasks, light, commitsTo: 'lake', lease: phase === 'plan' ? lease : undefined };
}

/** Reads one group of tables: the one whose lease is still held, or else that of the first table. */
function readStage(transfer: Transfer, state: State): Stage<State, Task> {
  const { isList } = state;
  const { limits } = transfer.context;
  const waiting = state.tables.filter((table) => table.phase === 'read');
  const { group } = (
    waiting.find(({ plan }) => plan.group && plan.group.name === state.lease?.name) ?? waiting[0]
  ).plan;
  const tables = waiting.filter(({ plan }) => plan.group?.name === group?.name);
  const splits = tables.flatMap((table) => table.left.map((split) => ({ table, split })));
  // A task that fails takes all of its splits with it, which a run that publishes the others must keep few.
  const packs = tables.length > 1 || (limits && !transfer.publishesPartial);
  const shares = deal(splits, group?.tasks ?? (packs ? mostTasks(transfer) : (limits?.tasks ?? Infinity)));
  const readers = Math.min(group?.concurrency ?? countMappers(transfer), shares.length);
  const toParts = (share: typeof splits): ReadPart[] => {
    const parts = new Map<Reading, ReadPart>();
    for (const { table, split } of share)
      parts
        .set(table, parts.get(table) ?? toPart(table))
        .get(table)!
        .splits.push(split);
    return [...parts.values()];
  };
  const lease = group?.lease === undefined ? undefined : { name: group.name, terms: group.lease };
  return {
    phase: 'read',
    state: { ...state, reads: state.reads + 1, lease: group?.onRestart === 'wait' ? lease : undefined },
    tasks: shares.map((share, reader) => ({
      phase: 'read',
      isList,
      parts: toParts(share),
      seat: { reader, readers },
    })),
    concurrency: readers,
    lease,
    tolerant: isList || transfer.publishesPartial,
    light:
      tables.length < LIGHT_TABLES &&
      sumBy(tables, ({ plan }) => plan.estimatedBytes ?? Infinity) < LIGHT_BYTES,
    estimatedRows: sumBy(splits, ({ split }) => split.estimatedRows),
  };
}

export function toPart({
  index,
  settings,
  plan: { label, fields, key, source, branches },
}: Reading): ReadPart {
  const writers = branches.map(({ writer, deleteBy, deletesMissing, keepsOrder }) => ({
    writer,
    deleteBy,
    deletesMissing,
    keepsOrder,
  }));
  return { table: index, settings, label, fields, key, source, branches: writers, splits: [] };
}

/** A task that has failed for good fails all that it had to do. */
export function listFailures(task: Task, failure: Failure): Result[] {
  const failed = (table: number, split?: number): Result => ({ kind: 'failed', table, split, failure });
  if (task.phase === 'discover') throw fromFailure(failure);
  if (task.phase === 'read')
    return task.parts.flatMap(({ table, splits }) => splits.map(({ index }) => failed(table, index)));
  return task.phase === 'shuffle'
    ? task.tasks.map(({ table }) => failed(table))
    : task.tables.map(({ index }) => failed(index));
}

function mostTasks(transfer: Transfer): number {
  const { limits } = transfer.context;
  return Math.min(
    limits?.tasks ?? Infinity,
    countMappers(transfer) * TASKS_PER_MAPPER[limits ? 'underLimits' : 'otherwise'],
  );
}

/** Shares items out like cards. */
function deal<Item>(items: Item[], most: number): Item[][] {
  const hands = Array.from({ length: Math.min(most, items.length) }, (): Item[] => []);
  items.forEach((item, at) => hands[at % hands.length].push(item));
  return hands;
}
