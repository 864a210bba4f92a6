// Tables and queries of a SQL database, as a source.
import { getReplanHints } from '../../runner/replan.ts';
import type { Source } from '../source.ts';
import { concludeRead } from './conclude.ts';
import { describeTable } from './describe.ts';
import { holdSnapshot } from './holder.ts';
import type { SplitSummary, SqlPlan, SqlRun, SqlSplit } from './plan.ts';
import { openReader } from './read.ts';
import { isLost, replanAfterLoss, reviewRead } from './review.ts';
import { listTables } from './tables.ts';
import { findEngine } from '../../databases/connection/url.ts';

export function createSource(run: SqlRun): Source<SqlPlan, SqlSplit, SplitSummary> {
  const { from, excludeTables, incremental } = run.job;
  const loadIncremental = () => import('./incremental/run.ts');
  return {
    listTables: async () => (excludeTables ? listTables(run, excludeTables) : { table: from.table }),
    describe: (request) => describeTable(run, request),
    openReader: (seat, plans) => openReader(run, seat, plans),
    classify: (plan, error) =>
      !getReplanHints(error) && isLost(plan.sharing, error) ? replanAfterLoss(plan, error.failure) : error,
    review: (plan, progress) => reviewRead(run, plan, progress),
    conclude: (plan, progress, rows) => concludeRead(run, plan, progress, rows),
    async prepareCommit(plan, progress, decision) {
      if (plan.incremental) await (await loadIncremental()).prepareMemory(run, plan, progress, decision);
    },
    async acknowledge(plan) {
      if (plan.incremental)
        await (await loadIncremental()).confirmMemory(run, plan.attempt, plan.incremental);
    },
    hold: ({ terms }, onHeld) => holdSnapshot(run, terms as Pick<SqlPlan, 'sharing' | 'description'>, onHeld),
    async warmUp() {
      if (from.connect) await findEngine(from.connect).load();
      if (incremental) await loadIncremental();
    },
  };
}
