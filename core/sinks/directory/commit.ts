import { abortRun, commitRun, requireCatalog } from '../../dataset/index.ts';
import { isDataKey } from '../../dataset/log.ts';
import { findPartition, listPartitions } from '../../dataset/partitions.ts';
import type { CommitRequest, NewFile } from '../../dataset/record.ts';
import type { CheckpointChange, FileRef } from '../../dataset/target-state.ts';
import { type Context, windDownMs } from '../../runner/context.ts';
import { hasCode } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import { sumUp } from '../../upsert/outcome.ts';
import type { Commit, TargetReport } from '../sink.ts';
import { noteUnreported } from '../unreported.ts';
import { type CommitPlan, DECLARED_NOTE, type TargetPlan, type Work, type Written } from './target.ts';

type DirectoryCommit = Commit<CommitPlan, TargetPlan, Written>;

export async function commitTargets(
  { home, limits }: Context,
  commit: DirectoryCommit,
  checkpoints: CheckpointChange[],
): Promise<TargetReport[] | undefined> {
  const requests = commit.targets.map((target, branch) => toRequest(target, checkpoints[branch]));
  const deadlineMs = limits && windDownMs(limits);
  const outcome = await commitRun({ store: home, key: commit.decision }, requests, { deadlineMs });
  if (outcome !== 'committed') return undefined;
  await removeSpills(commit);
  await requireCatalogs(commit);
  return commit.targets.map(toReport);
}

export async function abortTargets(
  { home, limits }: Context,
  commit: DirectoryCommit,
  run: string,
  unattended: boolean,
): Promise<TargetReport[] | undefined> {
  const { attempt, decision, targets, isPartial } = commit;
  const locations = targets.map(({ writer }) => writer.location);
  const deadlineMs = limits && windDownMs(limits);
  const outcome = await abortRun({ store: home, key: decision }, attempt, locations, { deadlineMs });
  await removeSpills(commit);
  if (outcome !== 'committed') return undefined;
  const pending = await requireCatalogs(commit).catch((error: unknown) => {
    if (!hasCode(error, 'CATALOG_PENDING')) throw error;
    return error;
  });
  // A partial run has a note of its own, by which the next fetches only what is missing.
  for (const target of (pending || unattended) && !isPartial ? targets : []) {
    const { plan, writer } = target;
    if (plan.unreportedKey && plan.change.mode === 'append')
      await noteUnreported(run, plan.unreportedKey, writer.location, listChanges(target).add);
  }
  if (pending) throw pending;
  return targets.map(toReport);
}

/** Throws CATALOG_PENDING unless every catalog has taken the commit. */
async function requireCatalogs({ attempt, targets }: DirectoryCommit): Promise<void> {
  for (const { writer } of targets) if (writer.table) await requireCatalog(writer.location, attempt);
}

async function removeSpills({ targets }: DirectoryCommit): Promise<void> {
  for (const { writer } of targets)
    if (writer.route.kind === 'shuffle') await (await import('../../upsert/index.ts')).removeSpills(writer);
}

/** The data files that a target gains and loses, and those of the old ones that the run has planned on. */
function listChanges({ plan: { change, reload }, writer: { layout, route }, written }: Work) {
  const isCopy = route.kind === 'shuffle' && route.oldLocation !== undefined;
  const old: FileRef[] =
    !('old' in change) || isCopy ? [] : change.mode === 'merge' ? change.old.files : change.old;
  const { remove: rewritten, ...outcome } = sumUp(old, written);
  let remove = change.mode === 'merge' ? rewritten : old;
  if (change.mode === 'overwrite-partitions' && route.kind === 'shuffle') {
    const partitions = listPartitions(outcome.add, layout);
    remove = old.filter(({ key }) => partitions.has(findPartition(key, layout)!));
  }
  return { ...outcome, old, remove: [...remove, ...(reload?.files ?? [])] };
}

function toRequest(target: Work, checkpoint: CheckpointChange): CommitRequest {
  const { notes, lastWinsNotes, origin, outdated } = checkpoint;
  const { plan, writer, written, rows } = target;
  const { add, remove, old } = listChanges(target);
  const gone = [...remove, ...(plan.reload?.extras ?? [])];
  const { filled, ...partitions } = listPartitionChanges(target, add, gone, old);
  const foreign = new Set(plan.change.mode === 'merge' ? plan.change.foreign : []);
  const stale = plan.staleNotes.filter((note) => !(note in lastWinsNotes)).map((note) => [note, null]);
  return {
    location: writer.location,
    run: writer.run,
    base: plan.base,
    layout: writer.layout,
    origin: { ...origin, mixed: remove.some(({ key }) => foreign.has(key)) || undefined },
    add: [...add, ...written.flatMap((each) => (each.kind === 'split' ? each.extras : []))],
    remove: [...gone, ...outdated].map(({ key, etag }) => ({ key, etag })),
    claims: listClaims(target, filled),
    notes: { ...Object.fromEntries(stale), ...notes },
    lastWinsNotes: { ...lastWinsNotes, [DECLARED_NOTE]: writer.declared || null },
    table: writer.table && {
      ...writer.table,
      ...partitions,
      load: origin.startedMs === undefined ? undefined : { startedMs: origin.startedMs, rows },
    },
  };
}

/** The directories of the partitions that a run writes to, and of those that the catalog gains and loses. */
function listPartitionChanges(
  { plan: { overdue, reload }, writer: { layout, route }, written }: Work,
  add: NewFile[],
  gone: FileRef[],
  old: FileRef[],
): { filled: string[]; addPartitions: string[]; dropPartitions: string[] } {
  const list = (files: { key: string }[]) => listPartitions(files, layout);
  const hasOwnDirectory = route.kind === 'direct' && route.directory && written.length > 0;
  const filled = list(hasOwnDirectory ? [{ key: route.directory }] : add);
  const remove = gone.filter(({ key }) => isDataKey(key));
  const removed = new Set(remove.map(({ key }) => key));
  const remaining = list(old.filter(({ key }) => !removed.has(key)));
  const kept = new Set([...filled, ...remaining, ...(reload?.staying ?? [])]);
  const emptied = new Set([...list(remove), ...overdue.drop].filter((each) => !kept.has(each)));
  // One that only loses files has outdated statistics too.
  const touched = [...overdue.add, ...list(remove)].filter((each) => !emptied.has(each));
  const added = new Set([...filled, ...touched]);
  return { filled: [...filled], addPartitions: [...added], dropPartitions: [...emptied] };
}

function listClaims({ plan: { change, reload }, writer: { layout } }: Work, filled: string[]): string[] {
  if (reload || change.mode === 'merge') return [''];
  if (change.mode === 'append') return [];
  if (change.mode !== 'overwrite-partitions') return [change.scope];
  return layout.partitions.length > 0 ? filled.map((directory) => `${directory}/`) : [''];
}

function toReport(target: Work): TargetReport {
  const { add, remove, replaced, deleted } = listChanges(target);
  const { location, table } = target.writer;
  const name = table && `${table.table.database}.${table.table.name}`;
  const bytes = sumBy(add, ({ size }) => size);
  return { replaced, deleted, bytes, files: add.length, filesRemoved: remove.length, location, table: name };
}
