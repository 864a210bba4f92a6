// What each column of a file is, in the terms of a batch.
import type { LogicalType, SchemaElement, SchemaTree } from 'hyparquet';
import type { Column } from '../../batch/column.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { JDBC, MAX_INT64_DECIMAL_PRECISION, type ScalarType } from '../../batch/types.ts';
import { int64At } from '../../batch/values.ts';
import { type Calendar, rebase } from '../legacy-calendar.ts';
import type { StoredField } from '../named-columns.ts';
import {
  decimalType,
  setBigEndian,
  setInstant,
  setTicks,
  setTimeOfDay,
  setUuid,
  TICKS_PER_SECOND,
} from '../stored-values.ts';

/** Turns one value as stored into a value of the column's type. */
type Convert = (stored: Column, row: number, into: Column, at: number) => void;

export interface Meaning {
  type: ScalarType;
  jdbcType?: number;
  /** Absent where the stored bits are already right. */
  convert?: Convert;
}

/** Its `type` is that of its values or elements. */
export interface StoredColumn extends StoredField, Omit<Meaning, 'jdbcType'> {
  /** Which of a row group's chunks holds it. */
  chunk: number;
  element: SchemaElement;
  /** The field id that an Iceberg table has given it. */
  id?: number;
  /** A type that holds the bits of its values as stored. */
  storedType: ScalarType;
  /** Bytes per plain value; 0 where they vary. */
  size: number;
  /** The definition level of a value. */
  valueLevel: number;
  /** In a list, the definition level from which there is an element. One below it, the list is empty. */
  elementLevel?: number;
}

const JULIAN_DAY_OF_1970 = 2_440_588;
const PLAIN_SIZES = { BOOLEAN: 0, INT32: 4, FLOAT: 4, INT64: 8, DOUBLE: 8, INT96: 12, BYTE_ARRAY: 0 };
const STORED_KINDS = {
  BOOLEAN: 'boolean',
  INT32: 'int32',
  FLOAT: 'float32',
  INT64: 'int64',
  DOUBLE: 'float64',
} as const;

export function storedColumns(root: SchemaTree, calendar: Calendar): StoredColumn[] {
  let chunk = 0;
  return root.children.map((node) => {
    const column = storedColumn(node, chunk, calendar);
    chunk += leafCount(node);
    return column;
  });
}

function leafCount(node: SchemaTree): number {
  return node.element.type ? 1 : node.children.reduce((sum, child) => sum + leafCount(child), 0);
}

function storedColumn(node: SchemaTree, chunk: number, calendar: Calendar): StoredColumn {
  const { name } = node.element;
  const path = pathToValues(node);
  const { element } = path[path.length - 1];
  const physical = element.type ?? 'BYTE_ARRAY';
  const size = physical === 'FIXED_LEN_BYTE_ARRAY' ? (element.type_length ?? 0) : PLAIN_SIZES[physical];
  if (physical === 'FIXED_LEN_BYTE_ARRAY' && !(size > 0))
    throw new Error('a fixed-length type has no length');
  const storedType: ScalarType = { kind: STORED_KINDS[physical as keyof typeof STORED_KINDS] ?? 'binary' };
  const repeated = path.filter((step) => step.element.repetition_type === 'REPEATED');
  const optional = path.filter((step) => step.element.repetition_type !== 'REQUIRED');
  const isFlat = element.type !== undefined && repeated.length <= 1;
  const meaning = isFlat ? findMeaning(element, storedType, size) : 'a struct, map or nested list';
  const stored = { chunk, id: node.element.field_id, element, storedType, size, valueLevel: optional.length };
  if (typeof meaning === 'string') {
    const type = { kind: 'string' } as const;
    return { ...stored, type, field: { name, type }, unsupported: meaning };
  }
  const { type, jdbcType } = meaning;
  const isInstant = type.kind === 'timestamp' && type.utc;
  const isLegacy =
    physical === 'INT96' ? calendar.int96 : calendar.legacy && (type.kind === 'date' || isInstant);
  const convert = isLegacy ? rebased(meaning.convert, calendar) : meaning.convert;
  if (repeated.length === 0)
    return { ...stored, type, convert, field: { name, type, ...(jdbcType && { jdbcType }) } };
  const field = { name, type: { kind: 'list', element: type } } as const;
  return { ...stored, type, convert, field, elementLevel: optional.indexOf(repeated[0]) + 1 };
}

/** Follows a list down to its elements, by the format's rules for the layouts of older writers too. */
function pathToValues(node: SchemaTree): SchemaTree[] {
  const isList = getLogicalType(node.element)?.type === 'LIST' && node.children.length === 1;
  if (!isList || node.children[0].element.repetition_type !== 'REPEATED') return [node];
  const [repeated] = node.children;
  const { name } = repeated.element;
  const isElement =
    repeated.children.length !== 1 || name === 'array' || name === `${node.element.name}_tuple`;
  return isElement ? [node, repeated] : [node, repeated, repeated.children[0]];
}

/** Older files have only the converted type. */
function getLogicalType(element: SchemaElement): LogicalType | undefined {
  const { logical_type, converted_type, precision = 0, scale = 0 } = element;
  if (logical_type?.type || !converted_type) return logical_type;
  const [kind, detail] = converted_type.split('_');
  if (kind === 'INT' || kind === 'UINT')
    return { type: 'INTEGER', bitWidth: Number(detail), isSigned: kind === 'INT' };
  if (kind === 'TIME' || kind === 'TIMESTAMP')
    return { type: kind, isAdjustedToUTC: true, unit: detail === 'MILLIS' ? 'MILLIS' : 'MICROS' };
  if (kind === 'DECIMAL') return { type: kind, precision, scale };
  return { type: kind === 'UTF8' ? 'STRING' : kind } as LogicalType;
}

/** A string says what the column is, where it cannot be read. */
function findMeaning(element: SchemaElement, stored: ScalarType, size: number): Meaning | string {
  if (element.type === 'INT96') return { type: { kind: 'timestamp', utc: true }, convert: fromInt96 };
  const logical = getLogicalType(element);
  const isInteger = stored.kind === 'int32' || stored.kind === 'int64';
  switch (logical?.type) {
    case undefined:
    case 'NULL':
    case 'BSON':
    case 'GEOMETRY':
    case 'GEOGRAPHY':
      return { type: stored };
    case 'STRING':
    case 'ENUM':
    case 'JSON':
      if (stored.kind === 'binary') return { type: { kind: 'string' } };
      break;
    case 'UUID':
      if (size !== 16) break;
      return { type: { kind: 'string' }, convert: fromUuid };
    case 'INTEGER':
      if (isInteger) return integerMeaning(logical.bitWidth, logical.isSigned, stored);
      break;
    case 'DECIMAL':
      if (isInteger || stored.kind === 'binary')
        return decimalMeaning(logical.precision, logical.scale, stored);
      break;
    case 'DATE':
      if (stored.kind === 'int32') return { type: { kind: 'date' } };
      break;
    case 'TIME': {
      if (!isInteger) break;
      const perSecond = TICKS_PER_SECOND[logical.unit];
      const convert: Convert = ({ words, width }, row, into, at) => {
        const ticks = width === 1 ? words[row] : int64At(words, row);
        setTimeOfDay(into, at, ticks, perSecond);
      };
      return { type: { kind: 'string' }, jdbcType: JDBC.TIME, convert };
    }
    case 'TIMESTAMP': {
      if (stored.kind !== 'int64') break;
      const type = { kind: 'timestamp', utc: logical.isAdjustedToUTC } as const;
      if (logical.unit === 'MICROS') return { type };
      const perSecond = TICKS_PER_SECOND[logical.unit];
      const convert: Convert = ({ words }, row, into, at) =>
        setTicks(into, at, words[row * 2], words[row * 2 + 1], perSecond);
      return { type, convert };
    }
  }
  return `of the type ${logical?.type} stored as ${element.type}`;
}

/** An unsigned integer takes the next wider type. */
function integerMeaning(bits: number, isSigned: boolean, stored: ScalarType): Meaning {
  if (stored.kind === 'int64')
    return isSigned ? { type: stored } : { type: decimalType(20, 0), convert: widened(false) };
  const needed = isSigned ? bits : bits * 2;
  if (needed > 32) return { type: { kind: 'int64' }, convert: widened(isSigned) };
  return { type: { kind: needed === 8 ? 'int8' : needed === 16 ? 'int16' : 'int32' } };
}

function decimalMeaning(precision: number, scale: number, stored: ScalarType): Meaning {
  const type = decimalType(precision, scale);
  if (stored.kind === 'binary') {
    const convert: Convert = ({ bytes, offsets }, row, into, at) =>
      setBigEndian(into, at, bytes, offsets[row], offsets[row + 1], scale);
    return { type, jdbcType: type.kind === 'string' ? JDBC.DECIMAL : undefined, convert };
  }
  if (precision > MAX_INT64_DECIMAL_PRECISION) throw new Error(`an integer cannot hold ${precision} digits`);
  return { type, convert: stored.kind === 'int32' ? widened(true) : undefined };
}

function widened(isSigned: boolean): Convert {
  return ({ words, width }, row, into, at) => {
    if (width === 1) return setSafeInteger(into, at, isSigned ? words[row] : words[row] >>> 0);
    for (let word = 0; word < 4; word++) into.words[at * 4 + word] = word < 2 ? words[row * 2 + word] : 0;
  };
}

const fromUuid: Convert = ({ bytes, offsets }, row, into, at) => setUuid(into, at, bytes, offsets[row]);

/** Nanoseconds of the day, then the Julian day number. */
const fromInt96: Convert = ({ bytes, offsets }, row, into, at) => {
  const start = offsets[row];
  const nanos = bytes.readInt32LE(start + 4) * 2 ** 32 + bytes.readUInt32LE(start);
  const seconds = Math.floor(nanos / 1e9);
  const days = bytes.readInt32LE(start + 8) - JULIAN_DAY_OF_1970;
  setInstant(into, at, days * 86_400 + seconds, nanos - seconds * 1e9);
};

function rebased(convert: Convert | undefined, calendar: Calendar): Convert {
  return (stored, row, into, at) => {
    if (convert) convert(stored, row, into, at);
    else
      for (let word = 0; word < into.width; word++)
        into.words[at * into.width + word] = stored.words[row * into.width + word];
    rebase(into, at, calendar);
  };
}
