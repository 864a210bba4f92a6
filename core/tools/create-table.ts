import type { ImportJob, Target } from '../job/schema.ts';
import type { Context } from '../runner/context.ts';
import { unrecordedRun } from '../runner/run-files.ts';
import { findTarget } from '../sinks/directory/find.ts';
import { findTable } from '../sinks/iceberg/find.ts';
import { openTable } from '../iceberg/table.ts';
import type { Run } from '../runner/tool.ts';
import { settleDataset } from '../dataset/index.ts';
import { expandPlaceholders } from '../job/placeholders.ts';
import { toCommit } from './transfer/commit.ts';
import { planTable } from './transfer/plan.ts';
import { openTransfer } from './transfer/transfer.ts';

/** Registers an empty table with a source's columns, as a commit with no files. A table that exists is left alone. */
export async function createTable(
  given: ImportJob,
  context: Context,
): Promise<{ table: string; location: string }> {
  const { ifExists, ...table } = given.to?.table ?? {};
  const to: Target = {
    ...given.to,
    mode: 'append',
    mergeKey: undefined,
    table: { ...table, ifExists: ifExists === 'fail' ? 'fail' : 'use' },
  };
  const run = unrecordedRun({ ...given, to, driver: { mappers: 1 } }, context);
  const name = given.from.table;
  const target = expandPlaceholders(run.job, run.startedMs).to;
  if (target.format === 'iceberg') {
    const found = await findTable(target, name, 'write', [], context);
    if (!found.loaded) await commitNothing(run);
    const { address, location } = (await openTable(found.place.address, 'read', context)).place;
    return { table: `${address.database}.${address.name}`, location };
  }
  const { dataset, catalog } = await findTarget(target, name, context, settleDataset);
  if (!catalog?.existing) await commitNothing(run);
  return { table: `${catalog?.name.database}.${catalog?.name.name}`, location: dataset.location };
}

async function commitNothing(run: Run<ImportJob>): Promise<void> {
  const transfer = await openTransfer(run);
  const { plan } = await planTable(transfer, { name: run.job.from.table }, 'write');
  const nothing = { notes: {}, lastWinsNotes: {}, origin: {}, outdated: [] };
  await transfer.sink.commit(toCommit(transfer, { plan, done: [], failed: [], rounds: [] }), [nothing]);
}
