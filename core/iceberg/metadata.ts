// A table's metadata file, under the specification's own keys. Keys that are not listed here are carried along untouched.
import { randomUUID } from 'node:crypto';
import { isInteger, LosslessNumber, parse, stringify } from 'lossless-json';
import { damaged } from '../store/keys.ts';
import { SluiceError } from '../support/errors.ts';

/** A bigint only where a number would be rounded, so that equal ids are equal by `===`. */
export type Long = number | bigint;

export type IcebergType =
  | string
  | { type: 'list'; 'element-id': number; element: IcebergType; 'element-required': boolean }
  | { type: 'map'; key: IcebergType; value: IcebergType }
  | { type: 'struct'; fields: SchemaField[] };

export interface SchemaField {
  id: number;
  name: string;
  required: boolean;
  type: IcebergType;
  doc?: string;
}

export interface Schema {
  type: 'struct';
  'schema-id': number;
  'identifier-field-ids'?: number[];
  fields: SchemaField[];
}

export interface PartitionField {
  'source-id': number;
  'field-id': number;
  name: string;
  transform: string;
}

export interface PartitionSpec {
  'spec-id': number;
  fields: PartitionField[];
}

export interface SortOrder {
  'order-id': number;
  fields: { 'source-id': number }[];
}

export interface Snapshot {
  'snapshot-id': Long;
  'parent-snapshot-id'?: Long | null;
  'sequence-number': number;
  'timestamp-ms': number;
  'manifest-list': string;
  summary?: Record<string, string>;
  'schema-id'?: number | null;
}

export interface Ref {
  'snapshot-id': Long;
  type: 'branch' | 'tag';
  'min-snapshots-to-keep'?: number;
  'max-snapshot-age-ms'?: Long;
}

type StatisticsFile = { 'snapshot-id': Long; 'statistics-path': string };

export interface Metadata {
  'format-version': number;
  'table-uuid': string;
  location: string;
  'last-sequence-number': number;
  'last-updated-ms': number;
  'last-column-id': number;
  schemas: Schema[];
  'current-schema-id': number;
  'partition-specs': PartitionSpec[];
  'default-spec-id': number;
  'last-partition-id': number;
  'sort-orders': SortOrder[];
  'default-sort-order-id': number;
  properties: Record<string, string>;
  'current-snapshot-id'?: Long | null;
  refs: Record<string, Ref>;
  snapshots: Snapshot[];
  'snapshot-log': { 'timestamp-ms': number; 'snapshot-id': Long }[];
  'metadata-log': { 'timestamp-ms': number; 'metadata-file': string }[];
  statistics?: StatisticsFile[];
  'partition-statistics'?: StatisticsFile[];
}

export const MAIN = 'main';
export const UNSORTED: SortOrder = { 'order-id': 0, fields: [] };
const WRITTEN_VERSION = 2;
export const FIRST_PARTITION_ID = 1000;

export function toLong(value: bigint): Long {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Snapshot ids have 64 bits, which `JSON.parse` would round. */
export function parseExactly(text: string): unknown {
  return parse(text, null, (number) =>
    isInteger(number) ? toLong(BigInt(number)) : new LosslessNumber(number),
  );
}

export function stringifyExactly(value: unknown): string {
  return stringify(value)!;
}

/** A table that has yet to get its first schema. */
export function createMetadata(location: string): Metadata {
  return {
    'format-version': WRITTEN_VERSION,
    'table-uuid': randomUUID(),
    location,
    'last-sequence-number': 0,
    'last-updated-ms': 0,
    'last-column-id': 0,
    schemas: [],
    'current-schema-id': -1,
    'partition-specs': [],
    'default-spec-id': -1,
    'last-partition-id': FIRST_PARTITION_ID - 1,
    'sort-orders': [UNSORTED],
    'default-sort-order-id': 0,
    properties: {},
    'current-snapshot-id': -1,
    refs: {},
    snapshots: [],
    'snapshot-log': [],
    'metadata-log': [],
  };
}

type Stored = Partial<Metadata> & { schema?: Schema; 'partition-spec'?: PartitionField[] };

/** Checks parsed metadata, and fills in what is optional or what version 1 spells otherwise. */
export function toMetadata(value: unknown, file: string): Metadata {
  const stored = (value ?? {}) as Stored;
  const { 'format-version': version, location, schema, 'partition-spec': fields = [] } = stored;
  if (typeof version !== 'number' || typeof location !== 'string')
    throw damaged(file, "is not an Iceberg table's metadata");
  if (version > WRITTEN_VERSION) {
    const problem = `${location} has Iceberg format version ${version}, and Sluice knows versions 1 and 2.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Use a table of version 2.');
  }
  const given = Object.entries(stored).filter(([, item]) => item !== null);
  const numbered = fields.map((field, at) => ({
    ...field,
    'field-id': field['field-id'] ?? FIRST_PARTITION_ID + at,
  }));
  const metadata: Metadata = {
    ...createMetadata(location),
    schemas: schema ? [{ ...schema, 'schema-id': schema['schema-id'] ?? 0 }] : [],
    'current-schema-id': schema?.['schema-id'] ?? 0,
    'partition-specs': [{ 'spec-id': 0, fields: numbered }],
    'default-spec-id': 0,
    ...Object.fromEntries(given),
  };
  for (const snapshot of metadata.snapshots) snapshot['sequence-number'] ??= 0;
  const current = findSnapshot(metadata, metadata['current-snapshot-id']);
  if (current) metadata.refs[MAIN] ??= { 'snapshot-id': current['snapshot-id'], type: 'branch' };
  const namesSnapshot = metadata['current-snapshot-id'] !== -1;
  if (!getSchema(metadata) || !getSpec(metadata) || (namesSnapshot && !current))
    throw damaged(file, 'lacks its current schema, partition spec or snapshot');
  return metadata;
}

export function requireWritable({ 'format-version': version, location }: Metadata): void {
  if (version === WRITTEN_VERSION) return;
  const problem = `${location} has Iceberg format version ${version}, and Sluice writes version ${WRITTEN_VERSION} only.`;
  throw new SluiceError(
    'UNSUPPORTED',
    problem,
    "Upgrade it, as with Spark's SET TBLPROPERTIES ('format-version' = '2').",
  );
}

export function getSchema(metadata: Metadata, id = metadata['current-schema-id']): Schema {
  return metadata.schemas.find((schema) => schema['schema-id'] === id)!;
}

export function getSpec(metadata: Metadata, id = metadata['default-spec-id']): PartitionSpec {
  return metadata['partition-specs'].find((spec) => spec['spec-id'] === id)!;
}

export function findSnapshot({ snapshots }: Metadata, id: Long | null | undefined): Snapshot | undefined {
  return snapshots.find((snapshot) => snapshot['snapshot-id'] === id);
}

export function findCurrent(metadata: Metadata): Snapshot | undefined {
  return findSnapshot(metadata, metadata.refs[MAIN]?.['snapshot-id']);
}

/** A snapshot and its ancestors, newest first, up to the first that has expired. */
export function listAncestry({ snapshots }: Metadata, from: Snapshot | undefined): Snapshot[] {
  const byId = new Map<unknown, Snapshot>(snapshots.map((snapshot) => [snapshot['snapshot-id'], snapshot]));
  const ancestry: Snapshot[] = [];
  for (let next = from; next && byId.delete(next['snapshot-id']); next = byId.get(next['parent-snapshot-id']))
    ancestry.push(next);
  return ancestry;
}

/** The column as `schema` has it or, if it has been dropped, as it last was. It may lie inside a struct. */
export function findColumn(
  { schemas }: Metadata,
  schema: Pick<Schema, 'fields'>,
  id: number,
): SchemaField | undefined {
  const flatten = (field: SchemaField): SchemaField[] =>
    typeof field.type === 'object' && field.type.type === 'struct'
      ? [field, ...field.type.fields.flatMap(flatten)]
      : [field];
  for (const { fields } of [schema, ...schemas.toReversed()]) {
    const found = fields.flatMap(flatten).find((field) => field.id === id);
    if (found) return found;
  }
  return undefined;
}

/** The table's location as a prefix to which `/` and a key are added. Other writers may end it in a slash. */
export function getRoot({ location }: Metadata): string {
  return location.replace(/\/+$/, '');
}

/** Format 1 has no sequence numbers, so time decides there. */
export function listNewestFirst({ snapshots }: Metadata): Snapshot[] {
  return snapshots.toSorted(
    (a, b) => b['sequence-number'] - a['sequence-number'] || b['timestamp-ms'] - a['timestamp-ms'],
  );
}
