import { commitRun, requireCatalog, settleDataset } from '../dataset/index.ts';
import { expandPlaceholders } from '../job/placeholders.ts';
import type { ImportJob } from '../job/schema.ts';
import type { Context } from '../runner/context.ts';
import { newRunId, RunFiles } from '../runner/run-files.ts';
import { planDecimals } from '../sinks/directory/decimals.ts';
import { sourceOf } from '../steps/import/plan.ts';
import { describeForTables } from '../steps/import/table-source.ts';
import { findTarget } from '../sinks/directory/target.ts';

/** Registers an empty table with a source's columns, as a commit with no files. A table that exists is left alone. */
export async function createTable(
  job: ImportJob,
  context: Context,
): Promise<{ table: string; location: string }> {
  const run = newRunId();
  const found = await findTarget(
    { ...expandPlaceholders(job, Date.now()).to, table: job.to?.table ?? {}, mode: 'append' },
    job.from.table,
    context,
    settleDataset,
  );
  const { fields, columns, comment } = await context.sessions.use(
    await context.connection(job.from),
    async (session) => {
      const source = await session.describe(sourceOf(job));
      return { ...source, ...(await describeForTables(session, source, [found])) };
    },
  );
  const { location } = found.dataset;
  if (!found.catalog?.existing) {
    const options = { run, appendByDefault: true, onlyAppend: true, comment };
    const { base, layout, table, overdue } = (
      await planDecimals(found, fields, options, { columns, stages: [] })
    ).target;
    const decision = { store: context.home, key: new RunFiles(context.home, run).keptKey('decision') };
    const change = table && { ...table, addPartitions: overdue.add, dropPartitions: [] };
    await commitRun(decision, [
      { location, run, base, layout, add: [], remove: [], claims: [], notes: {}, table: change },
    ]);
    await requireCatalog(location, run);
  }
  return { table: `${found.catalog?.name.database}.${found.catalog?.name.name}`, location };
}
