// Removes files that no snapshot or state needs.
import pMap from 'p-map';
import { CALLS_AT_ONCE, OWN_DIRECTORY } from '../store/keys.ts';
import type { IcebergCatalog, LoadedTable } from './catalogs/catalog.ts';
import {
  deletesOldMetadata,
  listMetadataNames,
  parseVersion,
  toUuidStart,
} from './catalogs/metadata-file.ts';
import { isWorthSweeping, listUnneeded } from './expiry.ts';
import { readManifests } from './manifests.ts';
import { findCurrent, type Metadata } from './metadata.ts';
import { findKey, toLocation } from './paths.ts';
import { listStateKeys, readState, STATE_DIRECTORY } from './state.ts';
import type { TableStores } from './table.ts';

export const PENDING_DIRECTORY = `${OWN_DIRECTORY}/commits/`;

/** A file outside the table's place was only lent to it, and stays. */
export async function removeFiles({ files, isManaged }: TableStores, locations: string[]): Promise<void> {
  if (!isManaged) await files.delete(locations.flatMap((path) => findKey(files.location, path) ?? []));
}

async function listAttached({ own }: TableStores, states: Iterable<string>): Promise<Set<string>> {
  const read = async (key: string) => (await readState(own, key))?.attached ?? [];
  return new Set((await pMap(states, read, { concurrency: CALLS_AT_ONCE })).flat());
}

/** Removes the states whose snapshots have expired, whoever expired them, with the files that only they name. */
export async function sweepStates(
  stores: TableStores,
  catalog: IcebergCatalog,
  recent: Metadata,
  isDue = false,
): Promise<void> {
  const { own } = stores;
  const stored = (await own.list(STATE_DIRECTORY)).map(({ key }) => key);
  const known = listStateKeys(recent);
  if (!isDue && !isWorthSweeping(stored.filter((key) => !known.has(key)).length, known.size)) return;
  // In this order: a state's attempt is then still pending, or the metadata shows how it ended.
  const pending = (await own.list(PENDING_DIRECTORY)).map(
    ({ key }) => key.slice(PENDING_DIRECTORY.length).split('.')[0],
  );
  const loaded = await catalog.load();
  if (!loaded) return;
  const kept = listStateKeys(loaded.metadata);
  const doomed = stored.filter((key) => !kept.has(key) && !pending.some((attempt) => key.includes(attempt)));
  const [old, needed] = await Promise.all([doomed, kept].map((keys) => listAttached(stores, keys)));
  await own.delete([...old].filter((key) => !needed.has(key)));
  await own.delete(doomed);
}

/** What an attempt may have left, by key in its store, and by location for the files of snapshots that it meant to expire. */
export interface Leftovers {
  files: string[];
  extras: string[];
  garbage: string[];
}

/** Clears up after an attempt that has ended, in whichever way. It removes only what the table does not name. */
export async function sweepAttempt(
  stores: TableStores,
  loaded: LoadedTable | undefined,
  attempt: string,
  left: Leftovers,
): Promise<void> {
  const { files, own, isManaged } = stores;
  const isOwn = (name: string): boolean =>
    name.includes(`${attempt}_`) || name.includes(`-${toUuidStart(attempt)}-`);
  const kept = loaded ? listStateKeys(loaded.metadata) : new Set<string>();
  const states = (await own.list(STATE_DIRECTORY))
    .map(({ key }) => key)
    .filter((key) => isOwn(key) && !kept.has(key));
  const needed = await listAttached(stores, left.extras.length > 0 ? kept : []);
  await own.delete([...states, ...left.extras.filter((key) => !needed.has(key))]);
  if (isManaged) return;
  const names = await listMetadataNames(files);
  const candidates = [...left.files, ...names.filter(isOwn).map((name) => `metadata/${name}`)].map(
    (key) => `${files.location}/${key}`,
  );
  if (!loaded) return removeFiles(stores, candidates);
  const { metadata } = loaded;
  const logged = [loaded.file, ...metadata['metadata-log'].map((entry) => entry['metadata-file'])];
  const current = await readManifests(metadata, findCurrent(metadata));
  const unneeded = await listUnneeded(metadata, current, [], [...candidates, ...left.garbage]);
  await removeFiles(
    stores,
    unneeded.filter((path) => !logged.map(toLocation).includes(path)),
  );
  if (deletesOldMetadata(metadata) && loaded.version !== undefined)
    await removeMetadataBefore(stores, logged);
  await files.sweep('metadata/');
}

/** Removes the metadata files that are older than all of these. */
export async function removeMetadataBefore({ files }: TableStores, paths: string[]): Promise<void> {
  const oldest = Math.min(...paths.map((path) => parseVersion(path) ?? 0));
  const names = (await listMetadataNames(files)).filter((name) => (parseVersion(name) ?? Infinity) < oldest);
  await files.delete(names.map((name) => `metadata/${name}`));
}
