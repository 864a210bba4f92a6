import type { Description, SqlSource } from '../../databases/database.ts';
import { findSourceColumn } from '../../databases/source-sql.ts';
import { readDataset, settleDataset } from '../../dataset/index.ts';
import type { Origin } from '../../dataset/record.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import { forkTarget } from '../../job/forks.ts';
import { expandPlaceholders } from '../../job/placeholders.ts';
import type { Branch, ImportJob } from '../../job/schema.ts';
import type { Transforms } from '../../job/transforms.ts';
import { checkpointNote } from '../../sources/sql/incremental/checkpoint.ts';
import { digest, filledFiles } from '../../sources/sql/incremental/ownership.ts';
import { planDecimals } from '../../sinks/directory/decimals.ts';
import { refuseOtherTreatment, selectionOf, TREATED_NOTE, treatmentsOf } from './origin.ts';
import { findOwn, planReload } from '../../sources/sql/incremental/reload.ts';
import { openChain, type TransformContext } from '../../transform/index.ts';
import { hides } from '../../transform/lineage.ts';
import { chooseSplits, readStage } from '../../sources/sql/splits.ts';
import {
  type BranchPlan,
  type ImportPlan,
  type ImportRun,
  type ImportStage,
  isTolerant,
  type Lessons,
  type Missing,
} from './state.ts';
import { describeForTables } from './table-source.ts';
import { findTarget, type FoundTarget } from '../../sinks/directory/target.ts';
import { refuseWithheldColumns } from '../../sources/sql/withheld-columns.ts';

export const missingNote = (stream: string): string => `missing:${stream}`;
export const ROWS_NOTE = 'rows';
/** The dataset lacks the rows of inheriting tables, which have datasets of their own. */
export const ONLY_NOTE = 'only';

/** Plans a round of an import. A dry run writes nothing, so it leaves an unfinished commit as it is. */
export async function planImport(run: ImportRun, lessons: Lessons, dryRun = false): Promise<ImportStage> {
  const { context } = run;
  const job = expandPlaceholders(run.job, run.startedMs);
  const name = lessons.round === 0 ? run.id : `${run.id}-${lessons.round}`;
  const stream = streamOf(job.incremental ? run.job : job);
  // First, so that a commit that was cut short is finished even if the source is then refused.
  const found = await findTargets(run, job, !dryRun);
  const connection = await context.connection(job.from);
  return context.sessions.use(connection, async (session) => {
    const source = await session.describe(sourceOf(job));
    refuseMaskedBookmarks(run, source);
    const selection = selectionOf(session, connection, source, (job.incremental ? run.job : job).from);
    const owner = { job: job.name, note: checkpointNote(stream, selection, found[0].dataset), selection };
    for (const each of job.reload ? found : [])
      each.reload = planReload(each.dataset, owner, Boolean(each.to.mergeKey));
    const partial = job.reload
      ? undefined
      : (found[0].dataset.notes[missingNote(stream)] as unknown as Missing | undefined);
    const described = await describeForTables(session, source, found);
    const chains = await Promise.all(
      branchesOf(job).map(({ stages }) => openChain(described.fields, stages, surroundingsOf(run))),
    );
    const branches = await Promise.all(
      branchesOf(job).map(async ({ name: branch, stages, runChecks }, index): Promise<BranchPlan> => {
        const { dataset, to } = found[index];
        const origin = {
          selection,
          startedMs: run.startedMs,
          treatments: await treatmentsOf(source, stages, context.secret),
        };
        const { wrote, notes } = findOwn(dataset, owner);
        const isKeptInStep = Boolean(job.incremental ?? to.mergeKey) && !job.reload;
        const isOwn = (other: Origin) =>
          wrote(other) || (Boolean(to.mergeKey) && other.selection?.table === selection.table);
        const doubtsStrangers =
          notes.length === 0 && job.incremental !== undefined && !job.incremental.trustCheckpoint;
        if (isKeptInStep) refuseOtherTreatment(dataset, source, stages, origin, { isOwn, doubtsStrangers });
        const vouches =
          isKeptInStep &&
          !(TREATED_NOTE in dataset.notes) &&
          filledFiles(dataset).some(({ committed }) => !committed?.origin.selection);
        const options = {
          run: name,
          appendByDefault: job.incremental?.mode === 'append',
          onlyAppend: Boolean(partial),
          isIncremental: Boolean(job.incremental),
          comment: described.comment,
        };
        const previousRows = dataset.notes[ROWS_NOTE] as number | undefined;
        const numbers = { columns: source.columns, stages, textColumns: lessons.textColumns };
        const { target, decimals } = await planDecimals(found[index], chains[index].fields, options, numbers);
        await refuseWithheldColumns(session, source, dataset, target);
        const foreign =
          target.mode === 'merge'
            ? target.oldFiles.filter(({ key }) => isForeign(dataset.committed.get(key)?.origin, wrote))
            : [];
        return {
          name: branch,
          runChecks,
          previousRows,
          target,
          decimals,
          origin,
          vouches,
          foreignKeys: foreign.map(({ key }) => key),
        };
      }),
    );
    const planned = {
      name,
      note: owner.note,
      selection,
      source,
      found,
      branches,
      converted: chains[0].fields,
      resumed: partial,
      dryRun,
    };
    const {
      description,
      increment,
      resumed = partial,
      memory,
    } = job.incremental
      ? await (await import('./increment.ts')).planImportIncrement(run, session, job.incremental, planned)
      : { description: source };
    const within = increment?.condition;
    const wishes = { ...lessons, oneSplit: increment?.counted };
    const { splits, ...sharing } = await chooseSplits(
      run,
      session,
      description,
      within,
      wishes,
      resumed?.splits,
    );
    const width = source.fields.length;
    const plan: ImportPlan = {
      ...lessons,
      ...sharing,
      name,
      description,
      width,
      within,
      increment,
      memory,
      storedCheckpoint: found[0].dataset.notes[owner.note],
      stream,
      resumed,
      branches,
    };
    return readStage(run, { plan, nextIndex: splits.length, done: [], failed: [] }, splits);
  });
}

export function sourceOf({ from }: ImportJob): SqlSource {
  const { table, schema, query, columns, where, mapColumnJava, unrepresentable } = from;
  const { only } = from as SqlSource;
  return { table, schema, only, query, columns, where, mapColumnJava, unrepresentable };
}

/** The job's own target first. Its stages apply to every fork too, and so do its run checks unless a fork has its own. */
export function branchesOf(
  job: ImportJob,
): (Pick<Branch, 'name' | 'to' | 'runChecks'> & { stages: Transforms[] })[] {
  const own = { name: 'main', to: job.to ?? {}, runChecks: job.runChecks, stages: [job] };
  const forks = (job.forks ?? []).map((fork) => ({
    name: fork.name,
    to: forkTarget(job, fork),
    runChecks: fork.runChecks ?? job.runChecks,
    stages: [job, fork],
  }));
  return [own, ...forks];
}

export function surroundingsOf({ id, startedMs, context }: ImportRun): TransformContext {
  return { run: id, startedMs, secret: context.secret, loadModule: context.loadModule };
}

/** Commit records keep the last value and the bounds of missing ranges as they are in the source. */
function refuseMaskedBookmarks(run: ImportRun, description: Description): void {
  const { incremental, driver } = run.job;
  const [checkColumn, splitBy] = [incremental?.checkColumn, driver?.splitBy].map(
    (typed) => typed && findSourceColumn(description.dialect, description, typed),
  );
  const bounds = isTolerant(run) ? [...description.primaryKey, splitBy] : [];
  const masked = [checkColumn, ...bounds].find(
    (name) =>
      name !== undefined && branchesOf(run.job).some(({ stages }) => hides(stages, name, ['redact', 'hash'])),
  );
  if (masked === undefined) return;
  const problem = `Column ${quoted(masked)} is masked, but the commit record would keep some of its values`;
  const wayOut =
    masked === checkColumn ? `Choose another ${setting('check-column')}.` : 'Use the commit policy `all`.';
  throw new SluiceError('USAGE', `${problem} to know where the next run begins.`, wayOut);
}

async function findTargets({ context }: ImportRun, job: ImportJob, settle: boolean): Promise<FoundTarget[]> {
  const found: FoundTarget[] = [];
  // In order: finishing the first one's commit finishes those of its forks.
  for (const { to } of branchesOf(job))
    found.push(await findTarget(to, job.from.table, context, settle ? settleDataset : readDataset));
  const roots = found.map(({ dataset }) => `${dataset.location}/`);
  const shared = roots.find((root, index) =>
    roots.some((other, at) => at !== index && other.startsWith(root)),
  );
  if (shared)
    throw new SluiceError('USAGE', `Two branches write under ${shared}.`, 'Give each a target of its own.');
  return found;
}

function isForeign(origin: Origin | undefined, isOwn: (origin: Origin) => boolean): boolean {
  return origin?.selection !== undefined && (Boolean(origin.mixed) || !isOwn(origin));
}

/** Names the rows that a job reads. An incremental job is one stream of rows, whatever its date placeholders stand for. */
function streamOf({ from, incremental, to }: ImportJob): string {
  const server = from.link ?? from.connect?.replace(/^jdbc:|\?.*/g, '');
  const partitions = incremental ? undefined : to?.partitions;
  const identity = [
    server,
    from.schema,
    from.table,
    from.query,
    from.where,
    incremental?.checkColumn.toLowerCase(),
    partitions,
  ];
  return digest(identity);
}
