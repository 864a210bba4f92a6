import { hasCode, toFailure } from '../../support/errors.ts';
import type { ImportJob } from '../../job/schema.ts';
import type { Tool } from '../tool.ts';
import { abortImport, requireCatalogs } from '../../sinks/directory/commit.ts';
import { planImport } from './plan.ts';
import { publishImport } from './publish.ts';
import { discardSplits, readSplits } from '../../tools/transfer/read.ts';
import { importReport } from '../../tools/transfer/report.ts';
import { holdSnapshot } from '../../sources/sql/snapshot.ts';
import type { ImportResult, ImportState, ImportTask } from './state.ts';

export const tool: Tool<ImportJob, ImportState, ImportTask, ImportResult> = {
  async plan(run) {
    const stage = await planImport(run, { round: 0 });
    const { plan } = stage.state;
    if (!plan.branches.some(({ target }) => target.hasUnreported)) return stage;
    const report = await (await import('../../sinks/directory/repeat.ts')).reportOfRepeat(run, plan);
    return report ? { report } : stage;
  },
  async runTask(run, { plan }, task) {
    if (task.kind === 'read') return readSplits(run, plan, task);
    const { runArrangeTask } = await import('../../upsert/index.ts');
    const { branch } = task;
    try {
      return {
        kind: 'arrange',
        branch,
        result: await runArrangeTask(plan.branches[branch].target, task.task, run.context),
      };
    } catch (error) {
      if (!hasCode(error, 'CONFLICT')) throw error;
      return { kind: 'overtaken', failure: toFailure(error) };
    }
  },
  async discard(_run, { plan }, result) {
    if (result.kind === 'overtaken') return;
    if (result.kind === 'read') return discardSplits(plan, result.done);
    const { discardArranged } = await import('../../upsert/index.ts');
    return discardArranged(plan.branches[result.branch].target, result.result);
  },
  publish: publishImport,
  async abort(run, state, { unattended }) {
    if (!(await abortImport(run, state))) return undefined;
    const failure = await requireCatalogs(state).catch((error: unknown) => {
      if (!hasCode(error, 'CATALOG_PENDING')) throw error;
      return toFailure(error);
    });
    if (failure || unattended)
      await (await import('../../sinks/directory/repeat.ts')).noteUnreported(run, state);
    return failure ? { failure } : importReport(state);
  },
  hold: (run, { plan }, onHeld) => holdSnapshot(run, plan, onHeld),
};
