// Which files a snapshot has, and which deletes apply to each.
import type { Field } from '../batch/types.ts';
import { type RankRange, toRank } from '../dataset/ranks.ts';
import { digest } from '../support/digest.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { sumBy } from '../support/sum.ts';
import { type ByColumn, CONTENT, type Entry } from './manifest-schemas.ts';
import type { LoadedManifest } from './manifests.ts';
import {
  findColumn,
  findCurrent,
  findSnapshot,
  getSchema,
  getSpec,
  type Metadata,
  type Schema,
  type Snapshot,
  toLong,
} from './metadata.ts';
import { toTag } from './transforms.ts';
import { decodeBound, type PartitionValue, toReadable } from './types.ts';

/** The columns of a position delete file. */
export const DELETED_PATH: Field = {
  name: 'file_path',
  type: { kind: 'string' },
  id: 2147483546,
  notNull: true,
};
export const DELETED_POSITION: Field = {
  name: 'pos',
  type: { kind: 'int64' },
  id: 2147483545,
  notNull: true,
};

export interface StoredPath {
  path: string;
  size: number;
  rows: number;
  /** Absent for Parquet that is not encrypted, which is all that we read. */
  unreadable?: string;
}

export interface DeleteFile extends StoredPath {
  /** The ids of the columns by whose values it deletes. Absent where it lists positions. */
  equalityIds?: number[];
  /** It lists the positions of one data file alone. */
  isOwn?: true;
}

/** A data file, with all that a task needs to read its rows. Plain JSON. */
export interface ScanFile extends StoredPath {
  /** Of its partition. */
  tag: string;
  deletes: DeleteFile[];
  /** The values of its identity partitions by column id, which stand in for columns that the file lacks. */
  constants?: Record<number, PartitionValue>;
}

/** A data file, with a digest of the deletes that it had. */
export type SeenFile = [path: string, deletes: string];

export function toSeenFile({ path, deletes }: ScanFile): SeenFile {
  return [path, digest(deletes.map((own) => own.path).sort())];
}

export interface LiveFile {
  entry: Entry;
  file: ScanFile;
}

/** A table's columns as a task needs them. Plain JSON. */
export interface Columns {
  /** Those that can be read, with their ids. */
  fields: Field[];
  /** Columns that have been dropped, but by which some delete file still goes. */
  dropped: Field[];
  /** The names that each id has in files that carry no ids. */
  names?: Record<number, string[]>;
}

export function listLiveFiles(metadata: Metadata, manifests: LoadedManifest[]): LiveFile[] {
  const entries = manifests.flatMap((manifest) => manifest.entries);
  const getFields = ({ specId }: Entry) => getSpec(metadata, specId).fields;
  // By the data file's path, by the partition's tag, or under '' for the whole table.
  const deletes = new Map<string, { entry: Entry; file: DeleteFile }[]>();
  for (const entry of entries.filter(({ data_file }) => data_file.content !== CONTENT.data)) {
    const { content, equality_ids: ids, referenced_data_file: referenced } = entry.data_file;
    const [lower, upper] = findBounds(entry, DELETED_PATH.id!);
    const isEquality = content === CONTENT.equalityDeletes;
    const only = isEquality
      ? undefined
      : (referenced ?? (lower && upper?.equals(lower) ? String(lower) : undefined));
    const isGlobal = isEquality && getFields(entry).every(({ transform }) => transform === 'void');
    const scope = only ?? (isGlobal ? '' : toTag(entry.specId, entry.partition));
    const file: DeleteFile = {
      ...toStoredPath(entry),
      equalityIds: isEquality ? ids! : undefined,
      isOwn: only ? true : undefined,
    };
    if (!deletes.get(scope)?.push({ entry, file })) deletes.set(scope, [{ entry, file }]);
  }
  const toLive = (entry: Entry): LiveFile => {
    const [{ file_path: path }, tag] = [entry.data_file, toTag(entry.specId, entry.partition)];
    const applies = (own: { entry: Entry; file: DeleteFile }): boolean => {
      if (own.file.equalityIds) return own.entry.sequence_number > entry.sequence_number;
      const [lower, upper] = own.file.isOwn ? [] : findBounds(own.entry, DELETED_PATH.id!);
      const isOutside =
        lower && upper && (lower.compare(Buffer.from(path)) > 0 || upper.compare(Buffer.from(path)) < 0);
      return own.entry.sequence_number >= entry.sequence_number && !isOutside;
    };
    const identities = getFields(entry).flatMap((field, level) =>
      field.transform === 'identity' ? [[field['source-id'], entry.partition[level]]] : [],
    );
    const applying = [path, tag, ''].flatMap((scope) => deletes.get(scope)?.filter(applies) ?? []);
    const constants = identities.length > 0 ? Object.fromEntries(identities) : undefined;
    return {
      entry,
      file: { ...toStoredPath(entry), tag, deletes: applying.map(({ file }) => file), constants },
    };
  };
  return entries.filter(({ data_file }) => data_file.content === CONTENT.data).map(toLive);
}

/** It goes by the delete files that are the file's own, as all of ours are. */
export function countLiveRows({ rows, deletes }: ScanFile): number {
  return Math.max(0, rows - sumBy(deletes, (own) => (own.isOwn ? own.rows : 0)));
}

function toStoredPath({ data_file: file }: Entry): StoredPath {
  const isParquet = file.file_format.toLowerCase() === 'parquet';
  const unreadable = file.key_metadata?.length
    ? 'encrypted'
    : isParquet
      ? undefined
      : `in the format ${file.file_format}`;
  return { path: file.file_path, size: file.file_size_in_bytes, rows: file.record_count, unreadable };
}

function findBounds({ data_file: file }: Entry, id: number): (Buffer | undefined)[] {
  const find = (bounds: ByColumn<Buffer> | undefined) => bounds?.find(({ key }) => key === id)?.value;
  return [find(file.lower_bounds), find(file.upper_bounds)];
}

/** What the manifest says of a column's values in a file. A float's bounds leave NaN out. */
export function findRange(entry: Entry, { id, type }: Field): RankRange | undefined {
  const [lower, upper] = findBounds(entry, id!);
  if (!lower || !upper || type.kind.startsWith('float')) return undefined;
  return { min: toRank(decodeBound(type, lower)), max: toRank(decodeBound(type, upper)) };
}

export function describeColumns(
  metadata: Metadata,
  schema: Omit<Schema, 'schema-id'>,
  files: ScanFile[],
): Columns {
  const fields = schema.fields.flatMap((column) => toReadable(column) ?? []);
  const needed = new Set(
    files.flatMap(({ deletes }) => deletes.flatMap(({ equalityIds = [] }) => equalityIds)),
  );
  const isTopLevel = (id: number) =>
    metadata.schemas.some((each) => each.fields.some((field) => field.id === id));
  const dropped = [...needed]
    .filter((id) => isTopLevel(id) && !fields.some((field) => field.id === id))
    .flatMap((id) => toReadable(findColumn(metadata, schema, id)!) ?? []);
  const mapping = metadata.properties['schema.name-mapping.default'];
  const mapped = mapping ? (JSON.parse(mapping) as { 'field-id'?: number; names: string[] }[]) : undefined;
  return {
    fields,
    dropped,
    names: mapped && Object.fromEntries(mapped.map((each) => [each['field-id'], each.names])),
  };
}

/** The snapshot of an id, a branch or a tag, or else the current one. A branch has today's columns, and any other those of its time. */
export function chooseSnapshot(
  metadata: Metadata,
  name: string | undefined,
): { snapshot?: Snapshot; schema: Schema } {
  if (name === undefined) return { snapshot: findCurrent(metadata), schema: getSchema(metadata) };
  const ref = Object.hasOwn(metadata.refs, name) ? metadata.refs[name] : undefined;
  const snapshot = findSnapshot(
    metadata,
    ref?.['snapshot-id'] ?? (/^-?\d+$/.test(name) ? toLong(BigInt(name)) : undefined),
  );
  if (!snapshot) {
    const problem = `${metadata.location} has no snapshot, branch or tag ${quoted(name)}.`;
    throw new SluiceError(
      'NOT_FOUND',
      problem,
      '"sluice table --history" lists those that have not expired.',
    );
  }
  const schemaId = ref?.type === 'branch' ? undefined : (snapshot['schema-id'] ?? undefined);
  return { snapshot, schema: getSchema(metadata, schemaId) ?? getSchema(metadata) };
}
