import { abortRun, commitRun, requireCatalog } from '../../dataset/index.ts';
import { isDataKey } from '../../dataset/log.ts';
import { partitionOf, partitionsOf } from '../../dataset/partitions.ts';
import type { DataFile, Json, NewFile, CommitRequest } from '../../dataset/record.ts';
import { windDownMs } from '../../runner/context.ts';
import { type Checkpoint, listFiles } from '../../sources/sql/incremental/checkpoint.ts';
import {
  deliveredRange,
  nextCheckpoint,
  type WindowStats,
  writtenLists,
} from '../../sources/sql/incremental/increment.ts';
import { RunFiles } from '../../runner/run-files.ts';
import { sumBy } from '../../support/sum.ts';
import { TREATED_NOTE } from '../../steps/import/origin.ts';
import { missingNote, ONLY_NOTE, ROWS_NOTE } from '../../steps/import/plan.ts';
import type { ImportRun, ImportState, Missing } from '../../steps/import/state.ts';
import { DECLARED_NOTE, type TargetPlan } from './target.ts';

/** Commits every branch. False if time ran out first, and it must be called again. */
export async function commitImport(run: ImportRun, state: ImportState): Promise<boolean> {
  const checkpoint = checkpointAfter(state);
  const proposals = state.plan.branches.map((_, branch) => proposalFor(state, branch, checkpoint));
  const decision = decisionOf(run, state);
  const commit = async () => (await commitRun(decision, proposals, deadlineOf(run))) === 'committed';
  const noted = checkpoint && { checkpoint, sightings: sightingsOf(state), decision: decision.key };
  if (
    !(await (noted
      ? (await import('../../steps/import/increment.ts')).remembering(run, state.plan, noted, commit)
      : commit()))
  )
    return false;
  await removeSpills(state);
  await requireCatalogs(state);
  return true;
}

/** After the commit: throws CATALOG_PENDING unless every catalog has taken it. */
export async function requireCatalogs({ plan }: ImportState): Promise<void> {
  for (const { target } of plan.branches) if (target.table) await requireCatalog(target.location, plan.name);
}

/** Discards all that a round has staged. If it has committed, finishes it instead and answers true. */
export async function abortImport(run: ImportRun, state: ImportState): Promise<boolean> {
  const { name, branches } = state.plan;
  const outcome = await abortRun(
    decisionOf(run, state),
    name,
    branches.map(({ target }) => target.location),
    deadlineOf(run),
  );
  await removeSpills(state);
  return outcome === 'committed';
}

/** The data files that a branch adds and removes. */
export function changesOf(
  { plan, done, arranging }: ImportState,
  branch: number,
): { add: NewFile[]; remove: DataFile[] } {
  const { mode, oldFiles, reloaded = [], layout, scope, directory } = plan.branches[branch].target;
  const arranged = arranging?.[branch].arranged;
  const add = arranged?.add ?? done.flatMap((split) => split.branches[branch].files);
  if (mode === 'merge') return { add, remove: [...(arranged?.remove ?? []), ...reloaded] };
  if (mode === 'append') return { add, remove: reloaded };
  if (mode !== 'overwrite-partitions' || directory === scope) return { add, remove: oldFiles };
  const written = new Set(add.map((file) => partitionOf(file.key, layout)));
  return { add, remove: oldFiles.filter((file) => written.has(partitionOf(file.key, layout))) };
}

export function rowsWritten({ done }: ImportState, branch: number): number {
  return sumBy(done, (split) => split.branches[branch].rows);
}

/** Undefined where the run leaves the checkpoint as it is. */
export function checkpointAfter(state: ImportState): Checkpoint | undefined {
  const { increment } = state.plan;
  const moves = increment?.note !== undefined && state.failed.length === 0;
  return moves ? nextCheckpoint(increment, sightingsOf(state)) : undefined;
}

function proposalFor(state: ImportState, branch: number, checkpoint: Checkpoint | undefined): CommitRequest {
  const { plan, done } = state;
  const { increment } = plan;
  const { target, origin, foreignKeys } = plan.branches[branch];
  const { add, remove } = changesOf(state, branch);
  const gone = [...remove, ...(target.reloadedExtras ?? [])];
  const { written, ...partitions } = partitionChanges(
    target,
    add,
    gone.filter(({ key }) => isDataKey(key)),
  );
  const sightings = done.flatMap((split) => split.sighting ?? []);
  // The lists of seen rows are kept once, with the job's own target.
  const lists = branch === 0 ? sightings.flatMap(writtenLists) : [];
  const needed = new Set(checkpoint && listFiles(checkpoint));
  const outdated =
    branch === 0 && checkpoint ? increment!.outdated.filter(({ key }) => !needed.has(key)) : [];
  const load = { startedMs: origin.startedMs!, rows: rowsWritten(state, branch) };
  const foreign = new Set(foreignKeys);
  return {
    location: target.location,
    run: plan.name,
    base: target.base,
    layout: target.layout,
    origin: {
      ...origin,
      checkpoint: increment?.next.id,
      range: increment && deliveredRange(sightings),
      mixed: remove.some(({ key }) => foreign.has(key)) || undefined,
    },
    add: [...add, ...done.flatMap((split) => split.branches[branch].quarantine), ...lists],
    remove: [...gone, ...outdated].map(({ key, etag }) => ({ key, etag })),
    claims: target.reloaded ? [''] : claimsOf(target, written),
    ...notesFor(state, branch, checkpoint),
    table: target.table && { ...target.table, ...partitions, load },
  };
}

/** The directories of the partitions that a run writes to, and of those that the catalog gains and loses. */
function partitionChanges(
  { layout, directory, oldFiles, overdue }: TargetPlan,
  add: NewFile[],
  remove: { key: string }[],
): { written: string[]; addPartitions: string[]; dropPartitions: string[] } {
  const written = partitionsOf(directory ? [{ key: directory }] : add, layout);
  const removed = new Set(remove.map(({ key }) => key));
  const remaining = partitionsOf(
    oldFiles.filter(({ key }) => !removed.has(key)),
    layout,
  );
  const emptied = new Set(
    [...partitionsOf(remove, layout), ...overdue.drop].filter(
      (each) => !written.has(each) && !remaining.has(each),
    ),
  );
  const added = new Set([...written, ...overdue.add.filter((each) => !emptied.has(each))]);
  return { written: [...written], addPartitions: [...added], dropPartitions: [...emptied] };
}

function claimsOf({ mode, scope, replacesAll, layout }: TargetPlan, written: string[]): string[] {
  switch (mode) {
    case 'append':
      return [];
    case 'merge':
      return [''];
    case 'create':
      return [scope];
    case 'overwrite':
      return [replacesAll ? '' : scope];
    case 'overwrite-partitions':
      return layout.partitions.length > 0 ? written.map((directory) => `${directory}/`) : [''];
  }
}

function notesFor(
  state: ImportState,
  branch: number,
  checkpoint: Checkpoint | undefined,
): Pick<CommitRequest, 'notes' | 'lastWinsNotes'> {
  const { plan } = state;
  const { target } = plan.branches[branch];
  const notes: Record<string, Json> = Object.fromEntries(target.staleNotes.map((note) => [note, null]));
  const lastWinsNotes: Record<string, Json> = { [DECLARED_NOTE]: target.declared || null };
  lastWinsNotes[ONLY_NOTE] = plan.description.source.only ?? null;
  const { origin, vouches } = plan.branches[branch];
  if (vouches)
    lastWinsNotes[TREATED_NOTE] = asJson({ origin, columns: target.fields.map(({ name }) => name) });
  if (state.failed.length > 0) {
    notes[missingNote(plan.stream)] = asJson(missingOf(state));
    // Named so that a racing run of the same job conflicts with this one.
    if (plan.increment?.note) notes[plan.increment.note] = plan.storedCheckpoint ?? null;
  } else {
    if (plan.resumed || plan.increment) notes[missingNote(plan.stream)] = null;
    delete notes[ROWS_NOTE];
    lastWinsNotes[ROWS_NOTE] = rowsSoFar(state, branch);
    for (const note of plan.increment?.replaces ?? []) notes[note] = null;
    if (checkpoint) notes[plan.increment!.note!] = asJson(checkpoint);
  }
  return { notes, lastWinsNotes };
}

function missingOf(state: ImportState): Missing {
  const { plan, failed } = state;
  return {
    splits: failed.map(({ split: { condition, estimatedRows } }) => ({ condition, estimatedRows })),
    increment: plan.increment,
    sightings: sightingsOf(state),
    rows: Object.fromEntries(plan.branches.map(({ name }, branch) => [name, rowsSoFar(state, branch)])),
  };
}

/** With the rows of the partial runs that this one completes. */
function rowsSoFar(state: ImportState, branch: number): number {
  const { branches, resumed } = state.plan;
  return rowsWritten(state, branch) + (resumed?.rows[branches[branch].name] ?? 0);
}

function sightingsOf({ plan, done }: ImportState): WindowStats[] {
  return [...(plan.resumed?.sightings ?? []), ...done.flatMap((split) => split.sighting ?? [])];
}

function asJson(value: object | null): Json {
  return value as Json;
}

function deadlineOf({ context: { limits } }: ImportRun): { deadlineMs?: number } {
  return { deadlineMs: limits && windDownMs(limits) };
}

function decisionOf({ id, context }: ImportRun, { plan }: ImportState) {
  return { store: context.home, key: new RunFiles(context.home, id).keptKey(`decision-${plan.name}`) };
}

async function removeSpills({ plan }: ImportState): Promise<void> {
  for (const { target } of plan.branches) {
    if (target.directory === undefined) await (await import('../../upsert/index.ts')).removeSpills(target);
  }
}
