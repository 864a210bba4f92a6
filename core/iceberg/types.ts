// Iceberg's types in the terms of a batch, and single values as its metadata holds them.
import { columnOfText } from '../batch/ops/constant.ts';
import { type ColumnType, type Field, JDBC, type ScalarType, typeName } from '../batch/types.ts';
import { getValue, type Value } from '../batch/values.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import type { IcebergType, Long, SchemaField } from './metadata.ts';

const TYPES: Record<string, ScalarType> = {
  boolean: { kind: 'boolean' },
  int: { kind: 'int32' },
  long: { kind: 'int64' },
  float: { kind: 'float32' },
  double: { kind: 'float64' },
  date: { kind: 'date' },
  timestamp: { kind: 'timestamp', utc: false },
  timestamptz: { kind: 'timestamp', utc: true },
  string: { kind: 'string' },
  binary: { kind: 'binary' },
};

/** A type that we can write. */
export function parseScalar(type: IcebergType): ScalarType | undefined {
  if (typeof type !== 'string') return undefined;
  const [, precision, scale] = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(type) ?? [];
  return precision ? { kind: 'decimal', precision: Number(precision), scale: Number(scale) } : TYPES[type];
}

/** What a column is written as. Undefined for a struct, a map, a nested list, a time, a UUID and bytes of a fixed length. */
export function toWritable({ id, name, type, required }: SchemaField): Field | undefined {
  const list = typeof type === 'object' && type.type === 'list' ? type : undefined;
  const scalar = parseScalar(list?.element ?? type);
  if (!scalar) return undefined;
  const own: ColumnType = list ? { kind: 'list', element: scalar } : scalar;
  return { name, type: own, id, elementId: list?.['element-id'], notNull: required || undefined };
}

/** What a column is read as. Undefined for a struct, a map and a nested list. */
export function toReadable(column: SchemaField): Field | undefined {
  const standIn = (type: IcebergType): IcebergType =>
    typeof type === 'string' ? type.replace(/^(uuid|time)$/, 'string').replace(/^fixed.*/, 'binary') : type;
  const { type } = column;
  const isList = typeof type === 'object' && type.type === 'list';
  const field = toWritable({
    ...column,
    type: isList ? { ...type, element: standIn(type.element) } : standIn(type),
  });
  return field && { ...field, jdbcType: type === 'time' ? JDBC.TIME : undefined };
}

/** Iceberg has no integer narrower than 32 bits. */
export function widenForIceberg(type: ColumnType): ColumnType {
  if (type.kind === 'list') return { kind: 'list', element: widenForIceberg(type.element) as ScalarType };
  return type.kind === 'int8' || type.kind === 'int16' ? TYPES.int : type;
}

export function toIcebergType(type: ColumnType, getElementId: () => number): IcebergType {
  if (type.kind === 'list') {
    const element = toIcebergType(type.element, getElementId);
    return { type: 'list', 'element-id': getElementId(), element, 'element-required': false };
  }
  if (type.kind === 'decimal') return `decimal(${type.precision}, ${type.scale})`;
  if (type.kind === 'timestamp') return type.utc ? 'timestamptz' : 'timestamp';
  return Object.keys(TYPES).find((name) => TYPES[name].kind === widenForIceberg(type).kind)!;
}

/** Whether Iceberg lets a column of one type become the other. */
export function promotes(from: ColumnType, to: ColumnType): boolean {
  if (from.kind === 'list') return to.kind === 'list' && promotes(from.element, to.element);
  if (from.kind === 'decimal')
    return to.kind === 'decimal' && to.scale === from.scale && to.precision > from.precision;
  return (from.kind === 'int32' && to.kind === 'int64') || (from.kind === 'float32' && to.kind === 'float64');
}

/** Two's complement with the high byte first, in as few bytes as it takes, or in `size`. */
export function toBigEndian(value: bigint, size?: number): Buffer {
  size ??= ((value < 0n ? ~value : value).toString(2).length >> 3) + 1;
  return Buffer.from(
    BigInt.asUintN(size * 8, value)
      .toString(16)
      .padStart(size * 2, '0'),
    'hex',
  );
}

export function fromBigEndian(bytes: Buffer): bigint {
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`));
}

/** A column's bound, in the specification's form for single values. */
export function encodeBound({ kind }: ColumnType, value: Value): Buffer {
  if (typeof value === 'string' || value instanceof Uint8Array) return Buffer.from(value);
  if (kind === 'boolean') return Buffer.of(Number(value));
  if (kind === 'decimal') return toBigEndian(BigInt(value as Long));
  const bytes = Buffer.alloc(['int32', 'date', 'float32'].includes(kind) ? 4 : 8);
  if (kind === 'float32') bytes.writeFloatLE(Number(value));
  else if (kind === 'float64') bytes.writeDoubleLE(Number(value));
  else
    toBigEndian(BigInt(value as Long), bytes.length)
      .reverse()
      .copy(bytes);
  return bytes;
}

/** Text comes as its bytes. A file from before its column was widened has the narrower form. */
export function decodeBound({ kind }: ColumnType, bytes: Buffer): Value {
  if (kind === 'string' || kind === 'binary') return bytes;
  if (kind === 'float32' || kind === 'float64')
    return bytes.length === 4 ? bytes.readFloatLE() : bytes.readDoubleLE();
  return fromBigEndian(kind === 'decimal' ? bytes : Buffer.from(bytes).reverse());
}

/** A partition's value as JSON can hold it: a number's or boolean's text, a string itself, or bytes in hex. */
export type PartitionValue = string | null;

export function toPartitionValue(value: Value): PartitionValue {
  if (value instanceof Uint8Array) return Buffer.from(value).toString('hex');
  return value === null ? null : Object.is(value, -0) ? '-0' : String(value);
}

export function fromPartitionValue({ kind }: ColumnType, text: PartitionValue): Value {
  if (text === null || kind === 'string') return text;
  if (kind === 'binary') return Buffer.from(text, 'hex');
  if (kind === 'boolean') return text === 'true';
  return ['int64', 'timestamp', 'decimal'].includes(kind) ? BigInt(text) : Number(text);
}

/** A value as a user types it, as that of an identity partition. */
export function parsePartitionText({ name, type }: Field, text: string | null): PartitionValue {
  const column = columnOfText(type, text);
  if (typeof column !== 'string') return toPartitionValue(getValue(column, 0));
  const problem = `Partition ${quoted(name)} is ${typeName(type)}, and the value ${quoted(text!)} ${column}.`;
  throw new SluiceError('USAGE', problem, 'Give a value of that type.');
}
