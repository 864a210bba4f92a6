// What Sluice keeps beside each of its snapshots: the checkpoints, and which run brought each file's rows.
import pMap from 'p-map';
import type { Committed, Json } from '../dataset/record.ts';
import { CALLS_AT_ONCE, OWN_DIRECTORY } from '../store/keys.ts';
import type { Store } from '../store/store.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../store/versioned.ts';
import { digest } from '../support/digest.ts';
import { readMetadata } from './catalogs/metadata-file.ts';
import { findCurrent, findSnapshot, listAncestry, type Metadata, type Snapshot } from './metadata.ts';
import { unlessGone } from './paths.ts';
import type { ScanFile } from './scan.ts';

export const STATE_DIRECTORY = `${OWN_DIRECTORY}/states/`;
/** In a snapshot's summary, the key of its state. As a table's property, that of the latest, which outlives its snapshot. */
export const STATE_KEY = 'sluice.state';
/** In a snapshot's summary, the key of the state that it went on from, whose own snapshot may have expired. */
export const PREVIOUS_STATE_KEY = 'sluice.previous-state';
export const RUN_KEY = 'sluice.run';
/** In the summary of a load: the rows that it wrote, and the old ones that it took out. */
export const ROWS_KEY = 'sluice.rows';
export const REMOVED_KEY = 'sluice.removed-rows';
/** In the summary of a load that changed rows in any of its job's tables, so that a rollback of each undoes the same run. */
export const CHANGED_KEY = 'sluice.changed';
/** In the summary of the snapshot that undoes a table's first load. */
export const EMPTIED_KEY = 'sluice.rolled-back';
/** The property that has the partitions which a job last asked for, so that another engine's later change of them stays. */
export const PARTITIONS_KEY = 'sluice.partitions';

/** A file's `commit`, `origin` and `columns`. */
export type Provenance = Omit<Committed, 'rows'>;

export interface TableState extends Versioned {
  /** Counts our commits. */
  number: number;
  notes: Record<string, Json>;
  /** The latest attempts that committed. */
  runs: string[];
  columns: string[][];
  provenances: (Omit<Provenance, 'columns'> & { columns: number })[];
  /** By a digest of its path, each file's index among those. It is -1 for a delete file, and where another engine brought the rows. */
  files: Record<string, number>;
  /** In the data files, deleted ones included. */
  rows: number;
  /** The indexes of the provenances of which another engine may have deleted rows. */
  lost: number[];
  /** The keys of the files that the notes name. */
  attached: string[];
}

export const NO_STATE: TableState = {
  formatVersion: FORMAT_VERSION,
  number: 0,
  notes: {},
  runs: [],
  columns: [],
  provenances: [],
  files: {},
  rows: 0,
  lost: [],
  attached: [],
};

export async function readState(own: Store, key: string | undefined): Promise<TableState | undefined> {
  const stored = key?.startsWith(STATE_DIRECTORY) ? await own.get(key) : undefined;
  return stored && parseVersioned<TableState>(stored.bytes, `${own.location}/${key}`);
}

/** Our latest snapshot among a snapshot's ancestors. */
export function findOwnSnapshot(metadata: Metadata, snapshot: Snapshot | undefined): Snapshot | undefined {
  return listAncestry(metadata, snapshot).find(({ summary }) => summary?.[STATE_KEY]);
}

/** The state that goes with a snapshot, whatever other engines have committed, rolled back or expired. */
export async function findState(
  own: Store,
  metadata: Metadata,
  files: ScanFile[],
  snapshot = findCurrent(metadata),
): Promise<{ key?: string; state: TableState }> {
  const read = async (key: string | undefined) => ({ key, state: (await readState(own, key)) ?? NO_STATE });
  const ours = findOwnSnapshot(metadata, snapshot);
  if (ours) return read(ours.summary![STATE_KEY]);
  const ancestry = listAncestry(metadata, snapshot);
  const ids = new Set<unknown>(ancestry.map((each) => each['snapshot-id']));
  const undone = metadata.snapshots.find(
    (each) => each.summary?.[STATE_KEY] && ids.has(each['parent-snapshot-id']),
  );
  if (undone) return read(undone.summary![PREVIOUS_STATE_KEY]);
  if (!snapshot || !metadata.properties[STATE_KEY]) return { state: NO_STATE };
  const latest = await read(metadata.properties[STATE_KEY]);
  return hasLatestRows(latest.state, files) ? latest : read(await findExpiredKey(metadata, ancestry.at(-1)!));
}

/** A table that was rolled back or replaced has no file of our last load. */
function hasLatestRows({ provenances, files: known }: TableState, files: ScanFile[]): boolean {
  const last = provenances.reduce((most, { commit }) => Math.max(most, commit), 0);
  return files.some(({ path }) => provenances[known[digest(path)]]?.commit === last);
}

/** Follows the ancestry on through the table's earlier metadata files, as far as they are still there. */
async function findExpiredKey(metadata: Metadata, oldest: Snapshot): Promise<string | undefined> {
  for (const { 'metadata-file': file } of metadata['metadata-log'].toReversed()) {
    const earlier = await readMetadata(file).catch(unlessGone);
    if (!earlier) break;
    const from =
      findSnapshot(earlier, oldest['snapshot-id']) ?? findSnapshot(earlier, oldest['parent-snapshot-id']);
    const ours = from && findOwnSnapshot(earlier, from);
    if (ours) return ours.summary![STATE_KEY];
    oldest = listAncestry(earlier, from).at(-1) ?? oldest;
  }
  return undefined;
}

/** The keys of all states that a table's snapshots or properties name. */
export function listStateKeys({ snapshots, properties }: Metadata): Set<string> {
  const holders = [properties, ...snapshots.map(({ summary = {} }) => summary)];
  return new Set(holders.flatMap((each) => [each[STATE_KEY], each[PREVIOUS_STATE_KEY]].filter(Boolean)));
}

/** The states of our snapshots that were rolled back. */
export async function readUndone(own: Store, metadata: Metadata): Promise<TableState[]> {
  const ancestry = listAncestry(metadata, findCurrent(metadata));
  const emptied = ancestry.findIndex(({ summary }) => summary?.[EMPTIED_KEY]);
  const standing = new Set(emptied < 0 ? ancestry : ancestry.slice(0, emptied + 1));
  // Beyond a snapshot that has expired, nothing tells an ancestor from any other.
  const oldest = emptied < 0 ? (ancestry.at(-1)?.['sequence-number'] ?? 0) : 0;
  const undone = metadata.snapshots.filter((each) => !standing.has(each) && each['sequence-number'] > oldest);
  const states = await pMap(undone, ({ summary }) => readState(own, summary?.[STATE_KEY]), {
    concurrency: CALLS_AT_ONCE,
  });
  return states.filter((state) => state !== undefined);
}
