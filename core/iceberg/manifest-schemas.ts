// The records of manifests and manifest lists in format version 2, with the specification's field ids.
import { countDecimalBytes } from '../batch/types.ts';
import type { AvroField, AvroType, Naming } from './avro.ts';
import { FIRST_PARTITION_ID, type IcebergType, type Long } from './metadata.ts';
import { parseScalar, type PartitionValue } from './types.ts';

export const CONTENT = { data: 0, positionDeletes: 1, equalityDeletes: 2 } as const;
export const STATUS = { existing: 0, added: 1, deleted: 2 } as const;

/** By the id of a column. */
export type ByColumn<Value> = { key: number; value: Value }[] | null;

/** A data file or a delete file. */
export interface ContentFile {
  content: number;
  file_path: string;
  file_format: string;
  record_count: number;
  file_size_in_bytes: number;
  column_sizes?: ByColumn<number>;
  value_counts?: ByColumn<number>;
  null_value_counts?: ByColumn<number>;
  nan_value_counts?: ByColumn<number>;
  lower_bounds?: ByColumn<Buffer>;
  upper_bounds?: ByColumn<Buffer>;
  key_metadata?: Buffer | null;
  equality_ids?: number[] | null;
  referenced_data_file?: string | null;
}

/** A file in a manifest, with all that it inherits filled in. */
export interface Entry {
  status: number;
  snapshot_id: Long;
  sequence_number: number;
  file_sequence_number: number | null;
  data_file: ContentFile;
  specId: number;
  partition: PartitionValue[];
}

/** A manifest, as the manifest list has it. */
export interface Manifest {
  manifest_path: string;
  manifest_length: number;
  partition_spec_id: number;
  /** 0 for data files, and 1 for delete files. */
  content: number;
  sequence_number: number;
  min_sequence_number: number;
  added_snapshot_id: Long;
  added_files_count: number;
  existing_files_count: number;
  deleted_files_count: number;
  added_rows_count: number;
  existing_rows_count: number;
  deleted_rows_count: number;
  partitions?: {
    contains_null: boolean;
    contains_nan: boolean | null;
    lower_bound?: Buffer;
    upper_bound?: Buffer;
  }[];
}

const names = new Map<number | undefined, string>();

function required(id: number, name: string, type: AvroType): AvroField {
  names.set(id, name);
  return { name, type, 'field-id': id };
}

const optional = (id: number, name: string, type: AvroType): AvroField => ({
  ...required(id, name, ['null', type]),
  default: null,
});
const record = (name: string, fields: AvroField[]): AvroType => ({ type: 'record', name, fields });
const list = (id: number, items: AvroType): AvroType => ({ type: 'array', items, 'element-id': id });

function byColumn(keyId: number, valueId: number, type: string): AvroType {
  const pair = record(`k${keyId}_v${valueId}`, [
    required(keyId, 'key', 'int'),
    required(valueId, 'value', type),
  ]);
  return { type: 'array', items: pair, logicalType: 'map' };
}

export const MANIFEST_LIST = record('manifest_file', [
  required(500, 'manifest_path', 'string'),
  required(501, 'manifest_length', 'long'),
  required(502, 'partition_spec_id', 'int'),
  required(517, 'content', 'int'),
  required(515, 'sequence_number', 'long'),
  required(516, 'min_sequence_number', 'long'),
  required(503, 'added_snapshot_id', 'long'),
  required(504, 'added_files_count', 'int'),
  required(505, 'existing_files_count', 'int'),
  required(506, 'deleted_files_count', 'int'),
  required(512, 'added_rows_count', 'long'),
  required(513, 'existing_rows_count', 'long'),
  required(514, 'deleted_rows_count', 'long'),
  optional(
    507,
    'partitions',
    list(
      508,
      record('r508', [
        required(509, 'contains_null', 'boolean'),
        optional(518, 'contains_nan', 'boolean'),
        optional(510, 'lower_bound', 'bytes'),
        optional(511, 'upper_bound', 'bytes'),
      ]),
    ),
  ),
  optional(519, 'key_metadata', 'bytes'),
]);

export interface PartitionColumn {
  id: number;
  name: string;
  type: IcebergType;
}

export function createEntrySchema(partitions: PartitionColumn[]): AvroType {
  // Iceberg's own spelling of what an Avro name cannot hold.
  const spelled = partitions.map(({ name }) =>
    name.replace(/^\d|\W/g, (unit) =>
      /\d/.test(unit) ? `_${unit}` : `_x${unit.charCodeAt(0).toString(16).toUpperCase()}`,
    ),
  );
  const toField = ({ id, type }: PartitionColumn, at: number): AvroField => ({
    name: spelled.indexOf(spelled[at]) < at ? `${spelled[at]}_${id}` : spelled[at],
    type: ['null', toAvroType(type as string, `fixed_${id}`)],
    default: null,
    'field-id': id,
  });
  return record('manifest_entry', [
    required(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    optional(4, 'file_sequence_number', 'long'),
    required(
      2,
      'data_file',
      record('r2', [
        required(134, 'content', 'int'),
        required(100, 'file_path', 'string'),
        required(101, 'file_format', 'string'),
        required(102, 'partition', record('r102', partitions.map(toField))),
        required(103, 'record_count', 'long'),
        required(104, 'file_size_in_bytes', 'long'),
        optional(108, 'column_sizes', byColumn(117, 118, 'long')),
        optional(109, 'value_counts', byColumn(119, 120, 'long')),
        optional(110, 'null_value_counts', byColumn(121, 122, 'long')),
        optional(137, 'nan_value_counts', byColumn(138, 139, 'long')),
        optional(125, 'lower_bounds', byColumn(126, 127, 'bytes')),
        optional(128, 'upper_bounds', byColumn(129, 130, 'bytes')),
        optional(131, 'key_metadata', 'bytes'),
        optional(132, 'split_offsets', list(133, 'long')),
        optional(135, 'equality_ids', list(136, 'int')),
        optional(140, 'sort_order_id', 'int'),
        optional(143, 'referenced_data_file', 'string'),
      ]),
    ),
  ]);
}

function toAvroType(type: string, name: string): AvroType {
  const scalar = parseScalar(type);
  if (scalar?.kind === 'decimal') {
    const { precision, scale } = scalar;
    return {
      type: 'fixed',
      name,
      size: countDecimalBytes(precision),
      logicalType: 'decimal',
      precision,
      scale,
    };
  }
  if (scalar?.kind === 'timestamp')
    return { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': scalar.utc };
  if (type === 'date') return { type: 'int', logicalType: 'date' };
  if (type === 'time') return { type: 'long', logicalType: 'time-micros' };
  if (type === 'uuid') return { type: 'fixed', name, size: 16, logicalType: 'uuid' };
  if (type.startsWith('fixed')) return { type: 'fixed', name, size: Number(/\d+/.exec(type)) };
  return type === 'binary' ? 'bytes' : type;
}

const SNAPSHOT_IDS = [1, 503];

/** The key of a partition's value in a record. */
export const partitionKey = (id: number): string => `p${id}`;

// Notes the names of a manifest's fields.
createEntrySchema([]);

export const nameField: Naming = ({ name, 'field-id': id = -1 }) =>
  id >= FIRST_PARTITION_ID
    ? { name: partitionKey(id), isExact: true }
    : { name: names.get(id) ?? name, isExact: SNAPSHOT_IDS.includes(id) };
