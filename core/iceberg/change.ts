// Turns a proposal into the files and updates of one try at committing it.
import { randomBytes } from 'node:crypto';
import { FORMAT_VERSION } from '../store/versioned.ts';
import type { Swap } from './catalogs/catalog.ts';
import { chooseExpired, listUnneeded, requirePurgeable } from './expiry.ts';
import type { LoadedManifest } from './manifests.ts';
import { createMetadata, findCurrent, getRoot, type Metadata } from './metadata.ts';
import {
  checkProposal,
  type Edit,
  listOverwritten,
  mergeNotes,
  type Proposal,
  type TableView,
} from './proposal.ts';
import { joinProvenances, recordFiles, toLostKey, traceFiles } from './provenance.ts';
import { listLiveFiles, type ScanFile } from './scan.ts';
import { createSnapshot, type SnapshotChange } from './snapshot.ts';
import { PREVIOUS_STATE_KEY, RUN_KEY, STATE_DIRECTORY, STATE_KEY, type TableState } from './state.ts';
import { getLabel, spellLocation, type TablePlace } from './table.ts';
import { applyUpdates, moveMain, redefine, type Update } from './updates.ts';

const RUNS_REMEMBERED = 100;
/** In a snapshot's summary, so that a rollback can bring the partitions of its time back. */
export const SPEC_KEY = 'sluice.spec-id';

export interface Change extends Swap {
  /** To store before the swap: manifests under the table's place, and the state among our own files. */
  files: Map<string, Buffer>;
  stateKey: string;
  state: TableState;
  /** The locations of the files that nothing needs once it is made. */
  garbage: string[];
  /** It has all of the proposal's files. */
  isWhole: boolean;
}

export async function createChange(
  place: TablePlace,
  view: TableView,
  proposal: Proposal,
  attempt: string,
): Promise<Change> {
  const { load, definition, purges } = proposal;
  // Each try has files of its own.
  const name = `${attempt}_${randomBytes(4).toString('hex')}`;
  const edits = checkProposal(proposal, view, getLabel(place.address));
  const [updates, nowMs] = [[] as Update[], Date.now()];
  let next: Metadata = view.loaded?.metadata ?? createMetadata(spellLocation(place));
  const update = (...more: Update[]): void => {
    updates.push(...more);
    next = applyUpdates(next, more, nowMs);
  };
  if (purges) requirePurgeable(next);
  update(...(definition ? redefine(next, definition) : []));

  const stateKey = `${STATE_DIRECTORY}${name}.json`;
  const summary = {
    [RUN_KEY]: attempt,
    [STATE_KEY]: stateKey,
    ...(view.stateKey && { [PREVIOUS_STATE_KEY]: view.stateKey }),
    [SPEC_KEY]: String(next['default-spec-id']),
    'engine-name': 'sluice',
  };
  const toChange = (own: Edit[]): Pick<SnapshotChange, 'add' | 'remove'> => ({
    add: own.flatMap(({ outputs }) => outputs),
    remove: new Set(
      own.flatMap(({ kind, inputs }) => (kind === 'delete' ? [] : inputs.map(([path]) => path))),
    ),
  });
  const [compactions, others] = [true, false].map((wanted) =>
    edits.filter(({ kind }) => (kind === 'compact') === wanted),
  );
  const changes: SnapshotChange[] = [];
  if (load) {
    const { add, remove } = toChange(others);
    for (const { path } of listOverwritten(view.files, proposal)) remove.add(path);
    changes.push({ add: [...proposal.add, ...add], remove, summary: { ...summary, ...load.summary } });
  }
  // Apart from the load, so that those who follow a table's appends do not take moved rows for new ones, or miss the new.
  if (!load || compactions.length > 0)
    changes.push({ ...toChange(compactions), isUpkeep: true, forgets: purges, summary });
  let { manifests } = view;
  const [files, unstored] = [new Map<string, Buffer>(), [] as LoadedManifest[]];
  for (const change of changes) {
    const made = await createSnapshot(next, manifests, change, name);
    update({ action: 'add-snapshot', snapshot: made.snapshot }, moveMain(next, made.snapshot['snapshot-id']));
    for (const [key, bytes] of made.files) files.set(key, bytes);
    ({ manifests } = made);
    unstored.push(...manifests);
  }
  update({ action: 'set-properties', updates: { ...proposal.properties, [STATE_KEY]: stateKey } });

  const stored = next.snapshots.slice(0, -changes.length);
  const due = place.own !== place.location ? [] : purges ? stored : chooseExpired(next, nowMs);
  const expired = due.filter((snapshot) => stored.includes(snapshot));
  const before = view.loaded?.metadata;
  const known =
    before && expired.includes(findCurrent(before)!) ? unstored : [...unstored, ...view.manifests];
  const garbage = expired.length > 0 ? await listUnneeded(before!, known, expired) : [];
  if (expired.length > 0)
    update({ action: 'remove-snapshots', 'snapshot-ids': expired.map((each) => each['snapshot-id']) });

  const after = listLiveFiles(next, manifests).map(({ file }) => file);
  const state = createState(view, { ...proposal, edits }, attempt, after, getRoot(next));
  return {
    updates,
    next,
    attempt,
    files,
    stateKey,
    state,
    garbage,
    isWhole: edits.length === proposal.edits.length,
  };
}

function createState(
  { state, files }: TableView,
  { load, add, edits, extras, overwrite }: Proposal,
  attempt: string,
  after: ScanFile[],
  location: string,
): TableState {
  const number = state.number + 1;
  const { byPath, lost } = traceFiles(state, files);
  for (const { key } of add)
    byPath.set(`${location}/${key}`, { commit: number, origin: load!.origin, columns: load!.columns });
  for (const { inputs, outputs } of edits.filter(({ kind }) => kind !== 'delete')) {
    const known = inputs.flatMap(([path]) => byPath.get(path) ?? []);
    for (const { key } of known.length > 0 ? outputs : [])
      byPath.set(`${location}/${key}`, joinProvenances(known));
  }
  const outdated = new Set(load?.outdated.map(({ key }) => key));
  const stillLost = overwrite === 'all' ? [] : lost.filter((each) => !outdated.has(toLostKey(each)));
  const notes = mergeNotes(overwrite === 'all' ? {} : state.notes, load);
  const named = JSON.stringify(notes);
  return {
    formatVersion: FORMAT_VERSION,
    number,
    notes,
    runs: [...state.runs, attempt].slice(-RUNS_REMEMBERED),
    ...recordFiles({ byPath, lost: stillLost }, after),
    attached: [...state.attached, ...extras.map(({ key }) => key)].filter((key) =>
      named.includes(JSON.stringify(key)),
    ),
  };
}
