import type { SchemaElement } from 'hyparquet-writer';
import {
  countDecimalBytes,
  type Field,
  MAX_INT64_DECIMAL_PRECISION,
  type ScalarType,
} from '../../batch/types.ts';

const MAX_INT32_DECIMAL_PRECISION = 9;
const PLAIN_TYPES = {
  boolean: 'BOOLEAN',
  int32: 'INT32',
  int64: 'INT64',
  float32: 'FLOAT',
  float64: 'DOUBLE',
  binary: 'BYTE_ARRAY',
} as const;

/** The schema elements of one field, from the top down to the one that holds its values. */
export function schemaPath({ name, type, id, elementId, notNull }: Field, legacy: boolean): SchemaElement[] {
  if (type.kind !== 'list')
    return [
      {
        name,
        field_id: id,
        repetition_type: notNull ? 'REQUIRED' : 'OPTIONAL',
        ...chooseStorage(type, legacy),
      },
    ];
  const list = { converted_type: 'LIST', logical_type: { type: 'LIST' } } as const;
  return [
    { name, field_id: id, repetition_type: 'OPTIONAL', num_children: 1, ...list },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    ...schemaPath({ name: 'element', type: type.element, id: elementId }, legacy),
  ];
}

/**
 * Whether engines filter a column rightly across files of both types. They compare a file's statistics with a value
 * of the table's type, and convert only integers: for other types Trino fails, and Spark skips rows that match.
 */
export function filtersAcross(narrow: ScalarType, wide: ScalarType, legacy: boolean): boolean {
  const [from, to] = [chooseStorage(narrow, legacy), chooseStorage(wide, legacy)];
  return narrow.kind.startsWith('int') || (from.type === to.type && from.type_length === to.type_length);
}

function chooseStorage(type: ScalarType, legacy: boolean): Omit<SchemaElement, 'name'> {
  switch (type.kind) {
    case 'int8':
    case 'int16': {
      const bitWidth = type.kind === 'int8' ? 8 : 16;
      const logical_type = { type: 'INTEGER', bitWidth, isSigned: true } as const;
      return { type: 'INT32', converted_type: `INT_${bitWidth}`, logical_type };
    }
    case 'date':
      return { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } };
    case 'timestamp': {
      if (legacy) return { type: 'INT96' };
      // The format asks for the converted type on wall-clock readings too, for readers that know no other.
      const logical_type = { type: 'TIMESTAMP', isAdjustedToUTC: type.utc, unit: 'MICROS' } as const;
      return { type: 'INT64', converted_type: 'TIMESTAMP_MICROS', logical_type };
    }
    case 'string':
      return { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
    case 'decimal': {
      const { precision, scale } = type;
      const logical_type = { type: 'DECIMAL', precision, scale } as const;
      const decimal = { converted_type: 'DECIMAL', precision, scale, logical_type } as const;
      if (!legacy && precision <= MAX_INT64_DECIMAL_PRECISION)
        return { ...decimal, type: precision <= MAX_INT32_DECIMAL_PRECISION ? 'INT32' : 'INT64' };
      return { ...decimal, type: 'FIXED_LEN_BYTE_ARRAY', type_length: countDecimalBytes(precision) };
    }
    default:
      return { type: PLAIN_TYPES[type.kind] };
  }
}
