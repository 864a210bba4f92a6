import type { ColumnType, Field, Kind } from '../../batch/types.ts';
import { type Type, TYPE_KINDS, type TypeKind } from './messages.ts';

/**
 * Marks a TIMESTAMP whose readings are those of instants in UTC. The format's own TIMESTAMP_INSTANT cannot be read as
 * a catalog's `timestamp` by Trino, nor at all by Spark and by Hive before 4.
 */
export const INSTANT_KEY = 'sluice.instant';

export const KINDS = {
  boolean: 'BOOLEAN',
  int8: 'BYTE',
  int16: 'SHORT',
  int32: 'INT',
  int64: 'LONG',
  float32: 'FLOAT',
  float64: 'DOUBLE',
  decimal: 'DECIMAL',
  date: 'DATE',
  timestamp: 'TIMESTAMP',
  string: 'STRING',
  binary: 'BINARY',
  list: 'LIST',
} as const satisfies Record<Kind, TypeKind>;

/** The types of the columns after the root, in the order of their ids: a list's elements follow it. */
export function flatten(fields: readonly Field[]): ColumnType[] {
  return fields.flatMap(({ type }) => (type.kind === 'list' ? [type, type.element] : type));
}

export function toTypes(fields: readonly Field[]): Type[] {
  let next = 1;
  const subtypes = fields.map(({ type }) => (type.kind === 'list' ? (next += 2) - 2 : next++));
  const root = { kind: TYPE_KINDS.indexOf('STRUCT'), subtypes, fieldNames: fields.map(({ name }) => name) };
  return [root, ...flatten(fields).map((type, index) => toType(type, index + 1))];
}

function toType(type: ColumnType, id: number): Type {
  const kind = TYPE_KINDS.indexOf(KINDS[type.kind]);
  if (type.kind === 'list') return { kind, subtypes: [id + 1] };
  if (type.kind === 'decimal') return { kind, precision: type.precision, scale: type.scale };
  const isInstant = type.kind === 'timestamp' && type.utc;
  return isInstant ? { kind, attributes: [{ key: INSTANT_KEY, value: Buffer.from('true') }] } : { kind };
}
