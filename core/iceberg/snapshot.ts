// Makes a table's next snapshot from the files that it gains and loses.
import { randomBytes } from 'node:crypto';
import { groupBy } from '../support/group.ts';
import { slices } from '../support/slices.ts';
import { sumBy } from '../support/sum.ts';
import { CONTENT, type ContentFile, type Entry, STATUS } from './manifest-schemas.ts';
import { encodeManifest, encodeManifestList, type LoadedManifest } from './manifests.ts';
import { findCurrent, getRoot, type Metadata, type Snapshot } from './metadata.ts';
import { type NewTableFile, toContentFile } from './new-files.ts';
import { listLiveFiles } from './scan.ts';
import { parseTag } from './transforms.ts';

const MANIFEST_ENTRIES = 2000;
/** More small manifests than this, of one kind, are joined. */
const MOST_SMALL_MANIFESTS = 8;

export interface SnapshotChange {
  add: NewTableFile[];
  /** The paths of data files. Delete files go by themselves, once they apply to no file or a new one has all that they list. */
  remove: Set<string>;
  /** It changes no row. */
  isUpkeep?: boolean;
  /** No manifest may keep a trace of a file that has gone. */
  forgets?: boolean;
  summary: Record<string, string>;
}

export interface NewSnapshot {
  snapshot: Snapshot;
  manifests: LoadedManifest[];
  /** The manifests and the manifest list to store, by their keys under the table's place. */
  files: Map<string, Buffer>;
}

/** `manifests` are those of the current snapshot. `name` is part of each new file's. */
export async function createSnapshot(
  metadata: Metadata,
  manifests: LoadedManifest[],
  change: SnapshotChange,
  name: string,
): Promise<NewSnapshot> {
  const location = getRoot(metadata);
  const stamp = {
    // 53 bits, which every reader of JSON keeps exact.
    'snapshot-id': Number(randomBytes(8).readBigUInt64LE() >> 11n),
    'parent-snapshot-id': findCurrent(metadata)?.['snapshot-id'],
    'sequence-number': metadata['last-sequence-number'] + 1,
  };
  const { 'snapshot-id': id, 'sequence-number': sequence } = stamp;
  const added = change.add.map((file): Entry => {
    const { specId, values: partition } = parseTag(file.tag);
    const numbers = { snapshot_id: id, sequence_number: sequence, file_sequence_number: sequence };
    return { status: STATUS.added, ...numbers, data_file: toContentFile(location, file), specId, partition };
  });
  const staying = listStaying(metadata, manifests, change);
  const stays = ({ data_file: file }: Entry): boolean => staying.has(file.file_path);
  const removed = manifests.flatMap(({ entries }) => entries.filter((entry) => !stays(entry)));

  const filled = manifests.filter(({ entries }) => entries.length > 0);
  const isSmall = ({ entries }: LoadedManifest): boolean => entries.length < MANIFEST_ENTRIES / 2;
  const small = groupBy(filled.filter(isSmall), ({ entries }) => getKind(entries[0]));
  const isRewritten = (each: LoadedManifest): boolean =>
    Boolean(change.forgets) ||
    !each.entries.every(stays) ||
    (isSmall(each) && small.get(getKind(each.entries[0]))!.length >= MOST_SMALL_MANIFESTS) ||
    // Version 1 may leave the counts out.
    typeof each.manifest.added_rows_count !== 'number';
  const carried = filled.filter(isRewritten).flatMap(({ entries }) => entries.filter(stays));
  const entries = [
    ...added,
    ...carried.map((entry) => ({ ...entry, status: STATUS.existing })),
    ...(change.forgets ? [] : removed).map((entry) => ({
      ...entry,
      status: STATUS.deleted,
      snapshot_id: id,
    })),
  ];
  const [files, written] = [new Map<string, Buffer>(), [] as LoadedManifest[]];
  for (const own of [...groupBy(entries, getKind).values()].flatMap((group) =>
    slices(group, MANIFEST_ENTRIES),
  )) {
    const key = `metadata/${name}-${sequence}-m${files.size}.avro`;
    const { bytes, manifest } = await encodeManifest(metadata, stamp, `${location}/${key}`, own);
    files.set(key, bytes);
    written.push({ manifest, entries: own.filter(({ status }) => status !== STATUS.deleted) });
  }
  const all = [...written, ...filled.filter((each) => !isRewritten(each))];
  const listKey = `metadata/snap-${id}-${name}.avro`;
  files.set(
    listKey,
    await encodeManifestList(
      stamp,
      all.map(({ manifest }) => manifest),
    ),
  );
  const live = all.flatMap((each) => each.entries);
  const snapshot: Snapshot = {
    ...stamp,
    'timestamp-ms': metadata['last-updated-ms'],
    'manifest-list': `${location}/${listKey}`,
    'schema-id': metadata['current-schema-id'],
    summary: {
      ...summarize(
        change,
        ...([added, removed, live].map((own) => own.map((entry) => entry.data_file)) as Counted),
      ),
      ...change.summary,
    },
  };
  return { snapshot, manifests: all, files };
}

function getKind({ specId, data_file: file }: Entry): string {
  return `${specId} ${file.content === CONTENT.data}`;
}

function listStaying(
  metadata: Metadata,
  manifests: LoadedManifest[],
  { add, remove }: SnapshotChange,
): Set<string> {
  const relisted = new Set(add.map(({ deletesFrom }) => deletesFrom));
  const files = listLiveFiles(metadata, manifests).filter(({ file }) => !remove.has(file.path));
  return new Set(
    files.flatMap(({ file }) =>
      [file, ...(relisted.has(file.path) ? [] : file.deletes)].map(({ path }) => path),
    ),
  );
}

type Counted = [added: ContentFile[], removed: ContentFile[], live: ContentFile[]];

function summarize({ isUpkeep }: SnapshotChange, ...[added, removed, live]: Counted): Record<string, string> {
  const count = (files: ContentFile[], names: string[]) => {
    const [data, positions, equalities] = Object.values(CONTENT).map((kind) =>
      files.filter(({ content }) => content === kind),
    );
    const rows = [data, positions, equalities].map((own) => sumBy(own, (file) => file.record_count));
    const counts = [
      data.length,
      files.length - data.length,
      ...rows,
      sumBy(files, (file) => file.file_size_in_bytes),
    ];
    return names.map((name, at): [string, string] => [name, String(counts[at])]);
  };
  const listNames = (data: string, other: string) => [
    `${data}-data-files`,
    `${other}-delete-files`,
    `${data}-records`,
    `${other}-position-deletes`,
    `${other}-equality-deletes`,
    `${other}-files-size`,
  ];
  const changes = [
    ...count(added, listNames('added', 'added')),
    ...count(removed, listNames('deleted', 'removed')),
  ];
  const isData = ({ content }: ContentFile): boolean => content === CONTENT.data;
  const deletes = removed.some(isData) || !added.every(isData);
  return {
    operation: isUpkeep ? 'replace' : !deletes ? 'append' : added.some(isData) ? 'overwrite' : 'delete',
    ...Object.fromEntries([
      ...changes.filter(([, value]) => value !== '0'),
      ...count(live, listNames('total', 'total')),
    ]),
  };
}
