import type { Loader, Target, TargetColumn } from '../../databases/loader.ts';
import { findNamed } from '../../databases/source-sql.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import { countMappers } from '../../runner/mappers.ts';
import { matchColumns } from './columns.ts';
import { tooLong, withLoader, withTarget } from './connection.ts';
import { findInput } from './input.ts';
import { createRunTable, dropLeftovers } from './own-tables.ts';
import { checkQuarantine } from './quarantine.ts';
import { constantOf } from './read.ts';
import { cutSplits, MIN_SPLIT_BYTES, relaySplits } from './splits.ts';
import type { ExportRun, Plan } from './state.ts';

/** No server takes more bytes of files in a millisecond over one connection. */
const FAST_BYTES_PER_MS = 100_000;

export async function planExport(run: ExportRun): Promise<Plan> {
  const { to, driver } = run.job;
  if (to.updateMode && !to.updateKey) {
    const wayOut = `Name the columns that tell rows apart, or leave ${setting('update-mode')} out to insert every row.`;
    throw new SluiceError('USAGE', `${setting('update-mode')} needs ${setting('update-key')}.`, wayOut);
  }
  const perSplit = driver?.commitPerSplit ?? false;
  const { target, userStaging } = await withLoader(run, (loader) => describe(run, loader));
  const { location, files } = await findInput(run);
  const { pieces, ...matching } = matchColumns(to, target, files);
  const { columns, keys, shapes } = matching;
  for (const piece of pieces)
    for (const { column } of piece.constants) if (column >= 0) constantOf(piece, columns[column], column);
  const missing = userStaging && columns.find(({ name }) => !findNamed(userStaging.columns, name));
  if (missing) {
    throw new SluiceError(
      'USAGE',
      `The staging ${userStaging.label} has no column ${quoted(missing.name)}.`,
      `Give it the columns of ${target.label}.`,
    );
  }
  await checkQuarantine(run, location);
  const bytes = pieces.reduce((sum, { entry }) => sum + entry.size, 0);
  const { limits } = run.context;
  if (limits && !perSplit && bytes > limits.taskMs * FAST_BYTES_PER_MS) throw tooLong();
  const sharing = sharingOf(run, target, bytes);
  const wanted = sharing === 'relay' ? relaySplits(run, bytes) : countMappers(run);
  const cut =
    sharing === 'none' || pieces.length === 0
      ? [pieces]
      : await cutSplits(run, shapes, pieces, bytes, wanted);

  const needsStaging = !userStaging && (keys.length > 0 || (!perSplit && cut.length > 1));
  // Last, so that a plan that fails leaves no table.
  const route = await withTarget(run, target, (loader) => prepareRoute(run, loader, target, needsStaging));
  const splits = needsStaging && !route.stages ? [pieces] : cut;
  const commits = perSplit ? splits.map((_, split) => `split-${split}`) : ['all'];
  return {
    ...matching,
    target: loading(target, columns),
    userStaging: userStaging && loading(userStaging, columns),
    splits,
    commits,
    gathers: sharing === 'relay',
    ...route,
    location,
    bytes,
    files: files.length,
  };
}

async function prepareRoute(
  run: ExportRun,
  loader: Loader,
  target: Target,
  needsStaging: boolean,
): Promise<Pick<Plan, 'ownTables' | 'stages' | 'ledger'>> {
  await dropLeftovers(loader, target);
  const stages = needsStaging && loader.mayStage;
  const ownTables = stages || !loader.receipts ? await createRunTable(run, loader, target) : undefined;
  const created = ownTables !== undefined;
  const ledger = loader.receipts ? 'receipts' : created && target.transactional ? 'markers' : 'claims';
  return { ownTables, stages: stages && created, ledger };
}

/** Where a required column is left out, only INSERT is sure to complain, unless a trigger fills it. */
function loading(table: Target, columns: readonly TargetColumn[]): Target {
  const leftOut = ({ name, required, generated }: TargetColumn) =>
    required && !generated && !findNamed(columns, name);
  return table.columns.some(leftOut) ? { ...table, bulk: false } : table;
}

/** How connections share the rows: not at all, side by side, or by staging for one that is applying already. */
function sharingOf({ job, context }: ExportRun, target: Target, bytes: number): 'none' | 'even' | 'relay' {
  const { to, driver } = job;
  if (driver?.commitPerSplit) return 'even';
  // Calls cannot be staged.
  if (bytes < MIN_SPLIT_BYTES || to.call !== undefined) return 'none';
  // Under a time limit, the applying transaction must be brief, and must not wait for other tasks.
  if (context.limits || to.updateKey || to.stagingTable !== undefined) return 'even';
  // PostgreSQL must have all rows in one statement, and takes them from COPY nearly as fast as from a table.
  if (!target.rowByRow) return 'none';
  // The snapshot of --validate would be older than the staging tables.
  return driver?.validate ? 'even' : 'relay';
}

export async function describe(
  run: ExportRun,
  loader: Loader,
): Promise<{ target: Target; userStaging?: Target }> {
  const { table = '', call, schema, stagingTable } = run.job.to;
  if (call !== undefined) return { target: await loader.describeRoutine(call, schema) };
  const target = await loader.describeTable(table, schema);
  if (!target.transactional && !run.job.driver?.commitPerSplit) {
    throw new SluiceError(
      'UNSUPPORTED',
      `The storage engine of ${target.label} cannot roll back, so a failure would leave part of the rows in it.`,
      `Change it to InnoDB, or accept that with ${setting('commit-per-split')}.`,
    );
  }
  if (stagingTable === undefined) return { target };
  const userStaging = await loader.describeTable(stagingTable, schema);
  if (userStaging.schema === target.schema && userStaging.name === target.name)
    throw new SluiceError(
      'USAGE',
      `${setting('staging-table')} names ${target.label} itself.`,
      'Give it another table.',
    );
  return { target, userStaging };
}
