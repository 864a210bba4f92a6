// Hive-style directories of data files, each with a commit log and perhaps a catalog table, as a sink.
import { indexOfField } from '../../batch/types.ts';
import { readDataset, readFinishedDataset, settleDataset } from '../../dataset/index.ts';
import type { Purpose, TargetState } from '../../dataset/target-state.ts';
import { DEFAULT_FORMAT, getFileFormat, loadFormat } from '../../formats/registry.ts';
import { resolveFilesystem } from '../../job/locations.ts';
import type { LakeSettings } from '../../job/transfer.ts';
import type { Run } from '../../runner/tool.ts';
import { resolveWarehouse } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import { SluiceError } from '../../support/errors.ts';
import type { PlannedTarget, Sink, TargetRequest } from '../sink.ts';
import { refuseDottedName, refuseNested, toTargetJob } from '../targets.ts';
import { findUnreported, toUnreportedKey } from '../unreported.ts';
import { abortTargets, commitTargets } from './commit.ts';
import { planDecimals } from './decimals.ts';
import { explainTarget, listCollisions } from './explain.ts';
import { findTarget } from './find.ts';
import { textNotice } from '../misfits.ts';
import { planCopy } from './plan.ts';
import type { RoundTask } from './rounds.ts';
import { describeStoredRows } from './stored-rows.ts';
import type { CommitPlan, FoundTarget, TargetPlan, Written } from './target.ts';
import { openWriter } from './write.ts';

export function createSink(run: Run<LakeSettings>): Sink<CommitPlan, TargetPlan, Written, RoundTask> {
  const { id, job, context } = run;
  return {
    async open(table, purpose) {
      refuseDottedName(job, table);
      const find = purpose === 'compare' ? findExisting : findTarget;
      const read = { write: settleDataset, 'dry-run': readDataset, compare: readFinishedDataset }[purpose];
      const found: FoundTarget[] = [];
      // In order: finishing the first one's commit finishes those of its forks.
      for (const to of job.targets) found.push(await find(to, table, context, read));
      refuseNested(found.map(({ dataset }) => dataset.location));
      // The first branch names the note in all.
      let unreportedKey: string | undefined;
      return found.map((target) => ({
        state: toState(target, job.rotates),
        async plan(request) {
          const planned = await planBranch(target, request, purpose);
          if (request.increment) return planned;
          unreportedKey ??= toUnreportedKey(request.selection, planned.writer.fixed);
          planned.plan.unreportedKey = unreportedKey;
          if (purpose === 'write' && target.dataset.hasUnreported && !request.resumes) {
            const { change, reload } = planned.plan;
            const table = target.catalog && `${target.catalog.name.database}.${target.catalog.name.name}`;
            planned.unreported = await findUnreported(
              id,
              unreportedKey,
              { ...target.dataset, table },
              change.mode === 'append' && !reload,
            );
          }
          return planned;
        },
      }));
    },

    openWriter: (writer, split) => openWriter(writer, split, context),

    async discard(writer, written) {
      const store = await openStore(writer.location);
      await Promise.all((written.kind === 'split' ? written.extras : []).map((file) => store.discard(file)));
      await (await import('../../upsert/index.ts')).discardWork(writer, written);
    },

    nextRound: async (target, mappers) =>
      target.writer.route.kind === 'shuffle'
        ? (await import('./rounds.ts')).planRound(target, mappers, context)
        : undefined,
    runTask: async (writer, task) => (await import('./rounds.ts')).runRoundTask(writer, task, context),
    commit: (commit, checkpoints) => commitTargets(context, commit, checkpoints),
    abort: (commit, unattended) => abortTargets(context, commit, id, unattended),

    async warmUp() {
      const [to] = job.targets;
      await openStore(resolveWarehouse(to.directory ?? to.warehouse, await resolveFilesystem(to, context)));
      await loadFormat(getFileFormat(to.format) ?? to.defaultFormat ?? DEFAULT_FORMAT);
      if (!to.mergeKey) return;
      await import('./rounds.ts');
      await import('../../formats/parquet/row-groups.ts');
      await import('../../formats/parquet/writer.ts');
      await (await import('../../formats/compression.ts')).loadCodec('snappy');
    },
  };
}

async function planBranch(
  target: FoundTarget,
  request: TargetRequest,
  purpose: Purpose,
): Promise<PlannedTarget<CommitPlan, TargetPlan>> {
  const { base, numbers, hints, ownership } = request;
  const found = { ...target, reload: ownership?.reload };
  const textColumns =
    purpose === 'compare' ? numbers.map(({ source }) => source) : ((hints.textColumns ?? []) as string[]);
  const planned = await (base ? planCopy(found, request, base) : planDecimals(found, request, textColumns));
  const { writer } = planned;
  const { change, reload } = planned.plan;
  const oldFiles = 'old' in change ? (change.mode === 'merge' ? change.old.files : change.old).length : 0;
  const mergeKey = change.mode === 'merge' ? writer.mergeKey : undefined;
  const replacesBy = mergeKey?.map((name) => indexOfField(writer.incoming, name));
  const stored = describeStoredRows(writer, found.dataset.layout);
  const comparesJson = purpose === 'compare' && writer.fields.some(({ nested }) => nested);
  return {
    ...planned,
    replacesBy,
    deleteBy: replacesBy && oldFiles === 0 ? [] : replacesBy,
    deletesMissing: writer.deletesMissing,
    replaces: oldFiles > 0 || reload !== undefined,
    mustBeNew: change.mode === 'create',
    stored: comparesJson ? (await import('./nested-rows.ts')).withOneSpelling(stored) : stored,
    explanation: purpose === 'dry-run' ? explainTarget(found, planned) : undefined,
    notices: [...textColumns.map(textNotice), ...listCollisions(writer.layout)],
  };
}

/** A target as one that is appended to, whatever the job would do to it. */
const findExisting: typeof findTarget = async (to, name, context, read) => {
  const table = to.table && { ...to.table, ifExists: 'use' as const };
  const found = await findTarget({ ...to, mode: 'append', mergeKey: undefined, table }, name, context, read);
  const { location, exists, layout, catalogPending } = found.dataset;
  if (catalogPending) throw new SluiceError('CATALOG_PENDING', catalogPending);
  if (!exists) {
    const wayOut = 'Name the target as the import did.';
    throw new SluiceError('NOT_FOUND', `There is no dataset at ${location}.`, wayOut);
  }
  if (!layout && !found.catalog)
    found.to.text = (await import('../../formats/text/writers.ts')).withInputSeparator(to.text, to.input);
  return { ...found, isOnlyRead: true };
};

function toState({ to, dataset, catalog }: FoundTarget, rotates: boolean): TargetState {
  return {
    ...dataset,
    columns: dataset.layout?.fields.map(({ name }) => name) ?? [],
    partitions: dataset.layout?.partitions.map(({ name }) => name) ?? [],
    ...toTargetJob(to),
    hasCatalog: Boolean(catalog),
    rotates,
  };
}
