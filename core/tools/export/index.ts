import { loadDatabase } from '../../databases/registry.ts';
import { engineOf } from '../../databases/connection/url.ts';
import type { ExportJob } from '../../job/schema.ts';
import { countMappers } from '../../runner/mappers.ts';
import type { Stage, Tool } from '../../runner/tool.ts';
import { resolveWarehouse } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import { withTarget } from './connection.ts';
import { abort, finish } from './finish.ts';
import { planExport } from './plan.ts';
import { mergeFurthest } from './sequences.ts';
import { MIN_SPLIT_BYTES } from './splits.ts';
import { refuseRepeatedKeys } from './staging.ts';
import {
  type Counts,
  type ExportRun,
  type Plan,
  type Result,
  type StagedSplit,
  type State,
  sumCounts,
  type Task,
} from './state.ts';
import { runExportTask } from './tasks.ts';

type PlannedTask = { plan: State; task: Task };

const DROP_WAIT_SECONDS = 1;

/*
 * Rows take one of three routes:
 *   write                    one transaction for all rows, or one for each split
 *   stage -> apply           through tables of ours; `gather` applies them while they are being filled
 *   prepare -> fill -> move  through the user's staging table
 */
export const tool: Tool<ExportJob, State, PlannedTask, Result> = {
  async plan(run) {
    const plan = await planExport(run);
    return stageOf(run, plan, firstTasks(plan));
  },

  explain: async (run) => (await import('./explain.ts')).explainExport(run),

  // The files' formats are not known until the plan has looked at them.
  async warmUp({ job: { from, to }, context }) {
    if (to.connect) await loadDatabase(engineOf(to.connect));
    const filesystem = from.link
      ? await context.linkLocation(from.link)
      : (from.filesystem ?? context.filesystem);
    await openStore(resolveWarehouse(from.directory ?? from.warehouse, filesystem));
  },

  runTask: (run, { plan, task }) => runExportTask(run, plan, task),

  async publish(run, state, outcomes) {
    const results = outcomes.flatMap((outcome) => ('result' in outcome ? [outcome.result] : []));
    const { commits, splits, keys } = state;
    switch (state.doing) {
      case 'stage': {
        const staged = results as StagedSplit[];
        if (keys.length > 0)
          await withTarget(run, state.target, (loader) => refuseRepeatedKeys(run, loader, state, staged));
        const share = (index: number) => (commits.length > 1 ? [staged[index]] : staged);
        return stageOf(
          run,
          state,
          commits.map((step, index) => ({ do: 'apply', step, staged: share(index) })),
        );
      }
      case 'prepare':
        return stageOf(
          run,
          state,
          splits.map((_, split) => ({ do: 'fill', step: `fill-${split}`, split })),
        );
      case 'fill':
        return stageOf(run, state, [
          {
            do: 'move',
            step: commits[0],
            rows: sumCounts(results as Counts[]).rows,
            furthest: mergeFurthest(state, results),
          },
        ]);
      default:
        return { report: await finish(run, state, results.slice(0, commits.length) as Counts[]) };
    }
  },

  // Each attempt stages in a table of its own. What any other task did, the ledger has counted once.
  async discard(run, { plan }, result) {
    if ('table' in result)
      await withTarget(run, plan.target, (loader) => loader.dropTable(result.table, DROP_WAIT_SECONDS));
  },

  abort,
};

function firstTasks({ splits, commits, stages, userStaging, gathers }: Plan): Task[] {
  if (userStaging) return [{ do: 'prepare', step: 'prepare' }];
  if (!stages) return commits.map((step, split) => ({ do: 'write', step, split }));
  const tasks = splits.map((_, split): Task => ({ do: 'stage', split }));
  return gathers ? tasks.with(0, { do: 'gather', step: commits[0] }) : tasks;
}

function stageOf(run: ExportRun, plan: Plan, tasks: Task[]): Stage<State, PlannedTask> {
  const doing = tasks[0].do;
  const light = doing === 'apply' || plan.bytes < MIN_SPLIT_BYTES;
  const state = { ...plan, doing };
  return {
    phase: doing,
    state,
    tasks: tasks.map((task) => ({ plan: state, task })),
    concurrency: countMappers(run),
    commitsTo: 'database',
    light,
  };
}
