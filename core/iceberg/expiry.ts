// Which snapshots expire, and which files no other snapshot needs.
import pMap from 'p-map';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { slices } from '../support/slices.ts';
import type { Manifest } from './manifest-schemas.ts';
import { type LoadedManifest, readManifest, readManifestList } from './manifests.ts';
import {
  findCurrent,
  findSnapshot,
  listAncestry,
  listNewestFirst,
  MAIN,
  type Metadata,
  type Snapshot,
} from './metadata.ts';
import { toLocation, unlessGone } from './paths.ts';

const KEPT_MS = 7 * 86_400_000;
/** A day of loads at every five minutes, in a metadata file of about 300 kB. */
const LATEST_KEPT = 300;
/** Finding what may go takes reads and a listing, so it waits until this share of the snapshots is due. */
const DUE_SHARE = 0.1;

function allowsRemoval({ properties }: Metadata): boolean {
  return properties['gc.enabled']?.toLowerCase() !== 'false';
}

export function requirePurgeable(metadata: Metadata): void {
  const ref = Object.keys(metadata.refs).find((name) => name !== MAIN);
  if (ref === undefined && allowsRemoval(metadata)) return;
  const [cause, wayOut] =
    ref === undefined
      ? ['has gc.enabled set to false, so other tables may share its files', 'If none does, set it to true.']
      : [`has the branch or tag ${quoted(ref)}, which keeps old values`, 'Drop that first.'];
  throw new SluiceError('USAGE', `${metadata.location} ${cause}.`, wayOut);
}

export function isWorthSweeping(due: number, kept: number): boolean {
  return due > 0 && due >= kept * DUE_SHARE;
}

/**
 * Ancestors go only from the old end. Iceberg 1.4 takes those beyond a gap for rolled back, and its own expiry then removes
 * the files that they added, though the table still has them.
 */
export function chooseExpired(metadata: Metadata, nowMs: number): Snapshot[] {
  if (!allowsRemoval(metadata)) return [];
  const { refs, properties } = metadata;
  const getSetting = (name: 'min-snapshots-to-keep' | 'max-snapshot-age-ms'): number =>
    Number(refs[MAIN]?.[name] ?? properties[`history.expire.${name}`]);
  const [least, ownAgeMs] = [getSetting('min-snapshots-to-keep'), getSetting('max-snapshot-age-ms')];
  const kept = new Set(
    Object.entries(refs).flatMap(([name, ref]) => {
      const ancestry = listAncestry(metadata, findSnapshot(metadata, ref['snapshot-id']));
      return name === MAIN
        ? ancestry.slice(0, least || 1)
        : ref.type === 'tag'
          ? ancestry.slice(0, 1)
          : ancestry;
    }),
  );
  const newestFirst = listNewestFirst(metadata);
  const ancestry = listAncestry(metadata, findCurrent(metadata));
  const isKept = (snapshot: Snapshot): boolean => {
    if (ownAgeMs >= 0) return nowMs - snapshot['timestamp-ms'] <= ownAgeMs;
    const line = ancestry.includes(snapshot) ? ancestry : newestFirst;
    const rank = line.indexOf(snapshot);
    // It ages from when the next one came, so that even a monthly load can be undone.
    const endedMs = line[rank - 1]?.['timestamp-ms'] ?? nowMs;
    return nowMs - endedMs <= KEPT_MS && (rank < LATEST_KEPT || snapshot.summary?.['wap.id'] !== undefined);
  };
  for (const snapshot of ancestry.slice(0, ancestry.findLastIndex(isKept) + 1)) kept.add(snapshot);
  const due = newestFirst.filter((snapshot) => !kept.has(snapshot) && !isKept(snapshot));
  return isWorthSweeping(due.length, newestFirst.length - due.length) ? due : [];
}

async function listManifests(snapshots: Snapshot[]): Promise<Map<string, Manifest>> {
  const lists = await pMap(snapshots, (each) => readManifestList(each).catch(unlessGone), {
    concurrency: CALLS_AT_ONCE,
  });
  return new Map(
    lists.flatMap((list) => list?.map((each) => [toLocation(each.manifest_path), each] as const) ?? []),
  );
}

async function listEntryPaths(metadata: Metadata, manifests: Manifest[]): Promise<string[]> {
  const read = async (manifest: Manifest) =>
    listPaths((await readManifest(metadata, manifest).catch(unlessGone))?.entries ?? []);
  return (await pMap(manifests, read, { concurrency: CALLS_AT_ONCE })).flat();
}

function listPaths(entries: LoadedManifest['entries']): string[] {
  return entries.map(({ data_file: file }) => toLocation(file.file_path));
}

/**
 * The locations of the files that only `expired` snapshots name, and of those among `candidates` that no snapshot does.
 * `current` are the manifests of the current snapshot, and of any other that is not stored yet.
 */
export async function listUnneeded(
  metadata: Metadata,
  current: LoadedManifest[],
  expired: Snapshot[],
  candidates: string[] = [],
): Promise<string[]> {
  const kept = metadata.snapshots.filter((snapshot) => !expired.includes(snapshot));
  const ancestry = listAncestry(metadata, findCurrent(metadata));
  const staying = ancestry.slice(0, Math.max(0, ancestry.length - expired.length));
  // What the oldest of the ancestors that stay does not have of older ones, no later one has.
  const isOldEnd =
    candidates.length === 0 &&
    ancestry.slice(staying.length).every((each) => expired.includes(each)) &&
    staying.length > 0;
  const implied = new Set(isOldEnd ? staying.slice(0, -1) : []);
  const [old, needed] = await Promise.all([
    listManifests(expired),
    listManifests(kept.filter((each) => each !== findCurrent(metadata) && !implied.has(each))),
  ]);
  const inCurrent = new Set(current.map(({ manifest }) => toLocation(manifest.manifest_path)));
  const doomed = [...old].filter(([path]) => !needed.has(path) && !inCurrent.has(path));
  const listOwnFiles = (snapshots: Snapshot[]): string[] => {
    const ids = new Set(snapshots.map((snapshot) => snapshot['snapshot-id']));
    const statistics = [...(metadata.statistics ?? []), ...(metadata['partition-statistics'] ?? [])];
    const own = statistics
      .filter((file) => ids.has(file['snapshot-id']))
      .map((file) => file['statistics-path']);
    return [...own, ...snapshots.map((snapshot) => snapshot['manifest-list'])].map(toLocation);
  };
  const unneeded = new Set([
    ...candidates,
    ...listOwnFiles(expired),
    ...(await listEntryPaths(
      metadata,
      doomed.map(([, manifest]) => manifest),
    )),
  ]);
  const spare = (paths: Iterable<string>): void => {
    for (const path of paths) unneeded.delete(path);
  };
  spare([
    ...listOwnFiles(kept),
    ...inCurrent,
    ...needed.keys(),
    ...listPaths(current.flatMap(({ entries }) => entries)),
  ]);
  const mayBeListed = (): boolean => [...unneeded].some((path) => !/\/metadata\/[^/]*$/.test(path));
  for (const some of slices(
    [...needed].filter(([path]) => !inCurrent.has(path)),
    CALLS_AT_ONCE,
  ))
    if (mayBeListed())
      spare(
        await listEntryPaths(
          metadata,
          some.map(([, manifest]) => manifest),
        ),
      );
  return [...unneeded, ...doomed.map(([path]) => path)];
}
