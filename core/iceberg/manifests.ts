// Reads and writes manifests, which list a table's files, and manifest lists, which list a snapshot's manifests.
import pMap from 'p-map';
import { countDecimalBytes } from '../batch/types.ts';
import type { Value } from '../batch/values.ts';
import { CALLS_AT_ONCE, damaged } from '../store/keys.ts';
import { SluiceError } from '../support/errors.ts';
import { sumBy } from '../support/sum.ts';
import { type AvroField, encodeAvro, readAvro } from './avro.ts';
import {
  CONTENT,
  type ContentFile,
  createEntrySchema,
  type Entry,
  type Manifest,
  MANIFEST_LIST,
  nameField,
  type PartitionColumn,
  partitionKey,
  STATUS,
} from './manifest-schemas.ts';
import { findColumn, getSchema, getSpec, type Metadata, type Snapshot, toLong } from './metadata.ts';
import { getResultType } from './transforms.ts';
import {
  encodeBound,
  fromBigEndian,
  fromPartitionValue,
  parseScalar,
  type PartitionValue,
  toBigEndian,
  toPartitionValue,
} from './types.ts';

/** A manifest with the files that it still has. */
export interface LoadedManifest {
  manifest: Manifest;
  entries: Entry[];
}

type StoredEntry = Partial<Entry> & {
  status: number;
  data_file: ContentFile & { partition: Record<string, Value> };
};

export async function readManifestList(snapshot: Snapshot): Promise<Manifest[]> {
  if (!snapshot['manifest-list']) {
    const problem = `Snapshot ${snapshot['snapshot-id']} has no manifest list, like those of Iceberg before 0.7.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Write to the table once with a newer engine.');
  }
  const { rows } = await readAvro<Manifest>(snapshot['manifest-list'], nameField);
  // Version 1 has none of these.
  return rows.map((row) => Object.assign({ content: 0, sequence_number: 0, min_sequence_number: 0 }, row));
}

export async function readManifest(metadata: Metadata, manifest: Manifest): Promise<LoadedManifest> {
  const { manifest_path: path, partition_spec_id: specId } = manifest;
  const { schema, rows } = await readAvro<StoredEntry>(path, nameField);
  const keys = getSpec(metadata, specId)?.fields.map((field) => partitionKey(field['field-id']));
  if (!keys) throw damaged(path, 'has a partition spec that its table lacks');
  const decimals = listDecimalKeys(schema);
  const toEntry = ({ status, data_file: file, ...own }: StoredEntry): Entry => ({
    status,
    snapshot_id: own.snapshot_id ?? manifest.added_snapshot_id,
    sequence_number: own.sequence_number ?? manifest.sequence_number,
    file_sequence_number:
      own.file_sequence_number ?? (status === STATUS.added ? manifest.sequence_number : null),
    data_file: Object.assign(file, { content: file.content ?? CONTENT.data }),
    specId,
    partition: keys.map((key) => {
      const value = file.partition[key] ?? null;
      return toPartitionValue(decimals.has(key) && Buffer.isBuffer(value) ? fromBigEndian(value) : value);
    }),
  });
  return { manifest, entries: rows.filter(({ status }) => status !== STATUS.deleted).map(toEntry) };
}

/** Taken from the manifest itself, since the table's column may have another type by now. */
function listDecimalKeys(schema: string): Set<string> {
  const keys = new Set<string>();
  JSON.parse(schema, (_, item: Partial<AvroField> | null) => {
    const isDecimal = [item?.type]
      .flat()
      .some((type) => (type as { logicalType?: string })?.logicalType === 'decimal');
    if (isDecimal) keys.add(partitionKey(item!['field-id']!));
    return item;
  });
  return keys;
}

export async function readManifests(
  metadata: Metadata,
  snapshot: Snapshot | undefined,
): Promise<LoadedManifest[]> {
  const manifests = snapshot ? await readManifestList(snapshot) : [];
  return pMap(manifests, (manifest) => readManifest(metadata, manifest), { concurrency: CALLS_AT_ONCE });
}

type Stamp = Pick<Snapshot, 'snapshot-id' | 'parent-snapshot-id' | 'sequence-number'>;

/** The entries have one partition spec, and are all data files or all delete files. */
export async function encodeManifest(metadata: Metadata, snapshot: Stamp, path: string, entries: Entry[]) {
  const [{ specId, data_file: first }, current] = [entries[0], getSchema(metadata)];
  const { fields } = getSpec(metadata, specId);
  const columns = fields.map(({ name, transform, 'field-id': id, 'source-id': source }): PartitionColumn => ({
    id,
    name,
    type: getResultType(transform, findColumn(metadata, current, source)?.type ?? 'int'),
  }));
  const toRow = ({ data_file: file, partition, ...entry }: Entry) => {
    const values = columns.map((column, level) => [
      partitionKey(column.id),
      toAvroValue(column, partition[level]),
    ]);
    return { ...entry, data_file: { ...file, partition: Object.fromEntries(values) } };
  };
  const holdsData = first.content === CONTENT.data;
  const hasSources = ({ fields: own }: typeof current) =>
    fields.every((field) => own.some(({ id }) => id === field['source-id']));
  const schema = [current, ...metadata.schemas.toReversed()].find(hasSources) ?? current;
  const keys = {
    schema: JSON.stringify(schema),
    'schema-id': String(schema['schema-id']),
    'partition-spec': JSON.stringify(fields),
    'partition-spec-id': String(specId),
    'format-version': '2',
    content: holdsData ? 'data' : 'deletes',
  };
  const bytes = await encodeAvro(createEntrySchema(columns), nameField, keys, entries.map(toRow));
  const [added, existing, deleted] = [STATUS.added, STATUS.existing, STATUS.deleted].map((wanted) =>
    entries.filter(({ status }) => status === wanted),
  );
  const countRows = (own: Entry[]): number => sumBy(own, (entry) => entry.data_file.record_count);
  const manifest: Manifest = {
    manifest_path: path,
    manifest_length: bytes.length,
    partition_spec_id: specId,
    content: holdsData ? 0 : 1,
    sequence_number: snapshot['sequence-number'],
    min_sequence_number: Math.min(
      snapshot['sequence-number'],
      ...[...added, ...existing].map((entry) => entry.sequence_number),
    ),
    added_snapshot_id: snapshot['snapshot-id'],
    added_files_count: added.length,
    existing_files_count: existing.length,
    deleted_files_count: deleted.length,
    added_rows_count: countRows(added),
    existing_rows_count: countRows(existing),
    deleted_rows_count: countRows(deleted),
    partitions: columns.map((column, level) =>
      summarize(
        column,
        entries.map(({ partition }) => partition[level]),
      ),
    ),
  };
  return { bytes, manifest };
}

export function encodeManifestList(snapshot: Stamp, manifests: Manifest[]): Promise<Buffer> {
  const keys = {
    'snapshot-id': String(snapshot['snapshot-id']),
    'parent-snapshot-id': String(snapshot['parent-snapshot-id'] ?? null),
    'sequence-number': String(snapshot['sequence-number']),
    'format-version': '2',
  };
  return encodeAvro(MANIFEST_LIST, nameField, keys, manifests);
}

/** The type whose values are spelled and ordered as those of a partition's. */
function toStandIn({ type }: PartitionColumn) {
  return parseScalar(type) ?? ({ kind: type === 'time' ? 'int64' : 'binary' } as const);
}

function toAvroValue(column: PartitionColumn, text: PartitionValue): Value {
  const type = toStandIn(column);
  const value = fromPartitionValue(type, text);
  if (typeof value !== 'bigint') return value;
  return type.kind === 'decimal' ? toBigEndian(value, countDecimalBytes(type.precision)) : toLong(value);
}

/** Lets engines pass over a manifest without reading it. */
function summarize(
  column: PartitionColumn,
  texts: PartitionValue[],
): NonNullable<Manifest['partitions']>[number] {
  const type = toStandIn(column);
  const all = [...new Set(texts)].map((text) => fromPartitionValue(type, text));
  const values = all.filter((value) => value !== null && !Number.isNaN(value));
  const isBytes = type.kind === 'string' || type.kind === 'binary';
  const byNumber = (left: Value, right: Value): number =>
    Number(left! > right!) - Number(left! < right!) ||
    Number(Object.is(right, -0)) - Number(Object.is(left, -0));
  const bounds = (isBytes ? values : values.sort(byNumber)).map((value) => encodeBound(type, value));
  if (isBytes) bounds.sort(Buffer.compare);
  return {
    contains_null: all.includes(null),
    contains_nan: all.includes(NaN),
    lower_bound: bounds[0],
    upper_bound: bounds.at(-1),
  };
}
