import type { Column } from '../../batch/column.ts';
import { JDBC, type ScalarType } from '../../batch/types.ts';
import type { Cursor } from '../binary.ts';
import { type Calendar, JAVA_CALENDAR, rebase } from '../legacy-calendar.ts';
import type { StoredField } from '../named-columns.ts';
import {
  decimalType,
  setBigEndian,
  setTicks,
  setTimeOfDay,
  setUuid,
  TICKS_PER_SECOND,
  Unrepresentable,
} from '../stored-values.ts';
import { DAY_MS, dayAt, NAME_THE_ZONE } from '../time-zone.ts';
import { forEachBlock, type RecordField, type Schema } from './stored-schema.ts';

/** Reads one value into a row, and marks the row valid or NULL. */
export type Decoder = (cursor: Cursor, column: Column, row: number) => void;

export interface StoredColumn extends StoredField {
  schema: Schema;
  decode: Decoder;
}

interface Scalar {
  type: ScalarType;
  jdbcType?: number;
  decode: Decoder;
}

const MAX_LIST_ITEMS = 1 << 24;

export function storedColumn({ name, schema, sqlType }: RecordField, calendar: Calendar): StoredColumn {
  const value = withoutNull(schema);
  const item = value?.type === 'array' ? withoutNull(value.items) : value;
  const scalar = item && describeScalar(item, sqlType, calendar);
  if (!value || !scalar) {
    const unsupported = 'a record, map, nested array or union of several types';
    return { field: { name, type: { kind: 'string' } }, schema, unsupported, decode() {} };
  }
  const { type, jdbcType } = scalar;
  if (value.type !== 'array')
    return { field: { name, type, jdbcType }, schema, decode: nullable(schema, scalar.decode) };
  const decode = nullable(schema, listDecoder(nullable(value.items, scalar.decode)));
  return { field: { name, type: { kind: 'list', element: type } }, schema, decode };
}

function withoutNull(schema: Schema): Schema | undefined {
  if (schema.type !== 'union') return schema;
  const others = schema.branches.filter(({ type }) => type !== 'null');
  return others.length > 1 ? undefined : (others[0] ?? schema.branches[0]);
}

function nullable(schema: Schema, decode: Decoder): Decoder {
  if (schema.type === 'null') return (_cursor, column, row) => column.setNull(row);
  if (schema.type !== 'union') {
    return (cursor, column, row) => {
      decode(cursor, column, row);
      column.valid[row] = 1;
    };
  }
  const present = schema.branches.findIndex(({ type }) => type !== 'null');
  const absent = schema.branches.findIndex(({ type }) => type === 'null');
  return (cursor, column, row) => {
    const branch = cursor.int();
    if (branch < 0 || (branch !== present && branch !== absent))
      throw new Error('a value has a type that its union lacks');
    if (branch === absent) return column.setNull(row);
    decode(cursor, column, row);
    column.valid[row] = 1;
  };
}

function listDecoder(decodeItem: Decoder): Decoder {
  return (cursor, { items, offsets }, row) => {
    let next = offsets[row];
    forEachBlock(cursor, (count) => {
      if (!items || next + count - offsets[row] > MAX_LIST_ITEMS)
        throw new Error(`an array has over ${MAX_LIST_ITEMS} items`);
      items.reserveRows(next + count);
      while (count-- > 0) decodeItem(cursor, items, next++);
    });
    offsets[row + 1] = next;
  };
}

function describeScalar(schema: Schema, sqlType: number, calendar: Calendar): Scalar | undefined {
  switch (schema.type) {
    case 'boolean':
      return {
        type: { kind: 'boolean' },
        decode: (cursor, { words }, row) => void (words[row] = cursor.bytes[cursor.skip(1)] ? 1 : 0),
      };
    case 'float':
    case 'double':
      return { type: { kind: schema.type === 'float' ? 'float32' : 'float64' }, decode: readWords };
    case 'int':
    case 'long': {
      const meaning = sqoopMeaning({ schema, sqlType });
      if (meaning) return sqoopScalar(meaning, { ...JAVA_CALENDAR, offsetAt: calendar.offsetAt });
      return describeInteger(schema.type, schema.logicalType, calendar);
    }
    case 'enum': {
      const symbols = schema.symbols.map((symbol) => Buffer.from(symbol));
      const decode: Decoder = (cursor, column, row) => {
        const symbol = symbols[cursor.int()] as Buffer | undefined;
        if (!symbol) throw new Error('a value is none of the symbols of its enum');
        column.setBytes(row, symbol, 0, symbol.length);
      };
      return { type: { kind: 'string' }, decode };
    }
    case 'null':
    case 'string':
    case 'bytes':
    case 'fixed':
      return describeBytes(schema, sqlType);
    default:
      return undefined;
  }
}

const readWords: Decoder = (cursor, { words, width }, row) => {
  const start = cursor.skip(width * 4);
  for (let word = 0; word < width; word++)
    words[row * width + word] = cursor.view.getInt32(start + word * 4, true);
};

const readInt: Decoder = (cursor, { words }, row) => void (words[row] = cursor.int());

const readLong: Decoder = (cursor, { words }, row) => {
  words[row * 2] = cursor.zigzag();
  words[row * 2 + 1] = cursor.high;
};

function readNumber(cursor: Cursor): number {
  return (cursor.zigzag() >>> 0) + cursor.high * 2 ** 32;
}

/** The JDBC type of a field in which Sqoop keeps the milliseconds of a date, time or timestamp. */
export function sqoopMeaning({ schema, sqlType }: Omit<RecordField, 'name'>): number | undefined {
  const value = withoutNull(schema);
  if (value?.type !== 'long' || value.logicalType) return undefined;
  return [JDBC.DATE, JDBC.TIME, JDBC.TIMESTAMP].find((type) => type === sqlType);
}

function sqoopScalar(sqlType: number, calendar: Calendar): Scalar {
  const { offsetAt } = calendar;
  if (sqlType === JDBC.TIMESTAMP) {
    const { decode } = describeInteger('long', 'timestamp-millis', calendar);
    return { type: { kind: 'timestamp', utc: false }, decode };
  }
  if (sqlType === JDBC.DATE) {
    const decode: Decoder = (cursor, { words }, row) =>
      void (words[row] = dayAt(readNumber(cursor), offsetAt));
    return { type: { kind: 'date' }, decode: rebased(decode, calendar) };
  }
  const decode: Decoder = (cursor, column, row) => {
    const stored = readNumber(cursor);
    const ms = stored + (offsetAt?.(stored) ?? 0);
    if (ms < 0 || ms > DAY_MS) throw new Unrepresentable(`${stored} is no time of day. ${NAME_THE_ZONE}`);
    setTimeOfDay(column, row, ms, TICKS_PER_SECOND.MILLIS);
  };
  return { type: { kind: 'string' }, jdbcType: JDBC.TIME, decode };
}

function rebased(decode: Decoder, calendar: Calendar): Decoder {
  if (!calendar.legacy) return decode;
  return (cursor, column, row) => {
    decode(cursor, column, row);
    rebase(column, row, calendar);
  };
}

function describeInteger(stored: 'int' | 'long', meaning: string | undefined, calendar: Calendar): Scalar {
  if (meaning === 'date' && stored === 'int')
    return { type: { kind: 'date' }, decode: rebased(readInt, calendar) };
  const [, what, unit] = /^(time|timestamp|local-timestamp)-(millis|micros|nanos)$/.exec(meaning ?? '') ?? [];
  const perSecond = TICKS_PER_SECOND[unit?.toUpperCase() as keyof typeof TICKS_PER_SECOND];
  if (what === 'time') {
    const decode: Decoder = (cursor, column, row) => setTimeOfDay(column, row, readNumber(cursor), perSecond);
    return { type: { kind: 'string' }, jdbcType: JDBC.TIME, decode };
  }
  if (stored === 'int') return { type: { kind: 'int32' }, decode: readInt };
  if (!what) return { type: { kind: 'int64' }, decode: readLong };
  const decode: Decoder =
    unit === 'micros'
      ? readLong
      : (cursor, column, row) => setTicks(column, row, cursor.zigzag(), cursor.high, perSecond);
  const utc = what === 'timestamp';
  return { type: { kind: 'timestamp', utc }, decode: utc ? rebased(decode, calendar) : decode };
}

function describeBytes(schema: Extract<Schema, { size?: number }>, sqlType: number): Scalar {
  const { size, logicalType, precision = 0, scale = 0 } = schema;
  const pass = (cursor: Cursor): number => cursor.skip(size ?? cursor.int());
  const isBinary = schema.type === 'bytes' || schema.type === 'fixed';
  if (isBinary && logicalType === 'decimal') {
    const type = decimalType(precision, scale);
    const decode: Decoder = (cursor, column, row) =>
      setBigEndian(column, row, cursor.bytes, pass(cursor), cursor.at, scale);
    return { type, jdbcType: JDBC.DECIMAL, decode };
  }
  if (size === 16 && logicalType === 'uuid') {
    const decode: Decoder = (cursor, column, row) => setUuid(column, row, cursor.bytes, pass(cursor));
    return { type: { kind: 'string' }, decode };
  }
  return {
    type: { kind: isBinary ? 'binary' : 'string' },
    jdbcType: sqlType || undefined,
    decode: (cursor, column, row) => column.setBytes(row, cursor.bytes, pass(cursor), cursor.at),
  };
}
