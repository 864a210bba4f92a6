// Sqoop's `merge`: the rows of one directory, and those of another that they do not replace, into a third.
import { createCaster } from '../../batch/ops/cast.ts';
import { abortRun, commitRun } from '../../dataset/index.ts';
import type { ToolReport } from '../../job/report.ts';
import type { MergeJob } from '../../job/schema.ts';
import { openStore } from '../../store/registry.ts';
import {
  type Arranged,
  type ArrangeResult,
  type ArrangeTask,
  discardArranged,
  nextRound,
  openSpill,
  removeSpills,
  runArrangeTask,
  type Spill,
} from '../../upsert/index.ts';
import { StoredFile } from '../../dataset/stored-file.ts';
import { windDownMs } from '../../runner/context.ts';
import { createDayOrderCheck } from '../../runner/day-orders.ts';
import { countMappers } from '../../runner/mappers.ts';
import { RunFiles } from '../../runner/run-files.ts';
import { sumBy } from '../../support/sum.ts';
import type { Run, Tool } from '../tool.ts';
import { type MergePlan, type Part, planMerge } from './plan.ts';

interface ReadTask {
  kind: 'read';
  split: number;
  parts: Part[];
}

type ReadResult = Spill & { kind: 'read'; rows: number };

interface MergeState {
  plan: MergePlan;
  spills: ReadResult[];
  rounds: ArrangeResult[][];
  arranged?: Arranged;
}

export const tool: Tool<MergeJob, MergeState, ReadTask | ArrangeTask, ReadResult | ArrangeResult> = {
  async plan(run) {
    const { plan, splits, light } = await planMerge(run);
    const tasks = splits.map((parts, split): ReadTask => ({ kind: 'read', split, parts }));
    return { state: { plan, spills: [], rounds: [] }, tasks, concurrency: countMappers(run), light };
  },

  runTask: (run, { plan }, task) =>
    task.kind === 'read' ? readNewRows(run, plan, task) : runArrangeTask(plan.target, task, run.context),

  discard: (_run, { plan }, result) => discardArranged(plan.target, result),

  async publish(run, before, outcomes) {
    const concurrency = countMappers(run);
    if (before.arranged) {
      const committed = await commit(run, before.plan, before.arranged);
      return committed ? { report: reportOf(before) } : { state: before, tasks: [], concurrency };
    }
    const results = outcomes.flatMap((outcome) => ('result' in outcome ? [outcome.result] : []));
    const round = results.filter((result) => result.kind !== 'read');
    const spills = [...before.spills, ...results.filter((result) => result.kind === 'read')];
    const state = { ...before, spills, rounds: round.length > 0 ? [...before.rounds, round] : before.rounds };
    const next = await nextRound(state.plan.target, spills, state.rounds, concurrency, run.context);
    // The commit gets a stage of its own, so that an abort knows the files to report.
    if (!('tasks' in next))
      return { state: { ...state, rounds: [], arranged: next }, tasks: [], concurrency };
    return { state, ...next, concurrency };
  },

  async abort(run, state) {
    const { target } = state.plan;
    const outcome = await abortRun(decisionOf(run), target.run, [target.location], deadlineOf(run));
    await removeSpills(target);
    return outcome === 'committed' ? reportOf(state) : undefined;
  },
};

async function readNewRows(
  { id, context }: Run<MergeJob>,
  { target, newData }: MergePlan,
  { split, parts }: ReadTask,
): Promise<ReadResult> {
  const store = await openStore(newData.location);
  const cast = createCaster(newData.fields, target.fields);
  const spill = await openSpill(target, split, context);
  const checkDayOrders = createDayOrderCheck(context.home, id);
  let rows = 0;
  try {
    for (const { file, section } of parts) {
      const stored = await StoredFile.open(store, file, newData.layout, newData.input);
      await stored.requireKnownColumns();
      await stored.read(newData.fields, section, async (batch) => {
        await checkDayOrders(`${newData.location}/${file.key}`, batch);
        await spill.write(cast(batch));
        rows += batch.rows;
        context.onRows(batch.rows);
      });
    }
    return { kind: 'read', rows, ...(await spill.finish()) };
  } catch (error) {
    await spill.discard();
    throw error;
  }
}

/** False if time ran out first, and it must be called again. */
async function commit(run: Run<MergeJob>, { target, base }: MergePlan, { add }: Arranged): Promise<boolean> {
  const { location, layout } = target;
  const proposal = { location, run: target.run, base, layout, add, remove: [], claims: [''], notes: {} };
  const outcome = await commitRun(decisionOf(run), [proposal], deadlineOf(run));
  if (outcome === 'committed') await removeSpills(target);
  return outcome === 'committed';
}

function deadlineOf({ context: { limits } }: Run<MergeJob>) {
  return { deadlineMs: limits && windDownMs(limits) };
}

function decisionOf({ id, context }: Run<MergeJob>) {
  return { store: context.home, key: new RunFiles(context.home, id).keptKey('decision') };
}

function reportOf({ plan, spills, arranged }: MergeState): ToolReport {
  const { add: files = [], replaced = 0 } = arranged ?? {};
  const rows = sumBy(spills, (spill) => spill.rows);
  return {
    status: 'succeeded',
    rows,
    added: Math.max(0, rows - replaced),
    replaced,
    bytes: sumBy(files, ({ size }) => size),
    files: files.length,
    splits: spills.length,
    consistency: 'snapshot',
    location: plan.target.location,
  };
}
