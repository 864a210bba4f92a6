import type { FieldPacket } from 'mysql2';
import { type ColumnType, type Field, JDBC, MAX_DECIMAL_PRECISION } from '../../batch/types.ts';
import { quoteName } from './dialect.ts';

/** The protocol's numbers for column types. */
export const WIRE = {
  DECIMAL: 0,
  TINY: 1,
  SHORT: 2,
  LONG: 3,
  FLOAT: 4,
  DOUBLE: 5,
  NULL: 6,
  TIMESTAMP: 7,
  LONGLONG: 8,
  INT24: 9,
  DATE: 10,
  TIME: 11,
  DATETIME: 12,
  YEAR: 13,
  BIT: 16,
  JSON: 245,
  NEWDECIMAL: 246,
  BLOB: 252,
  STRING: 254,
  GEOMETRY: 255,
} as const;

export const UNSIGNED_FLAG = 32;
export const BINARY_CHARSET = 63;
const ENUM_FLAG = 256;
const SET_FLAG = 2048;

/** Types that are selected, and cut into ranges, in the same way. */
export type Family =
  | 'integer'
  | 'bit'
  | 'decimal'
  | 'float'
  | 'date'
  | 'time'
  | 'text'
  | 'enum'
  | 'json'
  | 'uuid'
  | 'inet'
  | 'binary'
  | 'geometry';

export interface Typed {
  family: Family;
  field: Field;
  sourceType: string;
}

type ResultColumn = Pick<
  FieldPacket,
  'name' | 'columnType' | 'columnLength' | 'decimals' | 'flags' | 'characterSet' | 'extendedTypeName'
>;
type Kind = Exclude<ColumnType['kind'], 'decimal' | 'timestamp' | 'list'>;
type Mapping = [family: Family, sourceType: string, type: Kind | ColumnType, jdbcType: number];

const UINT64: ColumnType = { kind: 'decimal', precision: 20, scale: 0 };

/** By the protocol's number: the types whose length does not matter. Their names are those of the catalog. */
const MAPPINGS = new Map<number | undefined, Mapping>([
  [WIRE.TINY, ['integer', 'tinyint', 'int8', JDBC.TINYINT]],
  [WIRE.SHORT, ['integer', 'smallint', 'int16', JDBC.SMALLINT]],
  [WIRE.INT24, ['integer', 'mediumint', 'int32', JDBC.INTEGER]],
  [WIRE.LONG, ['integer', 'int', 'int32', JDBC.INTEGER]],
  [WIRE.LONGLONG, ['integer', 'bigint', 'int64', JDBC.BIGINT]],
  [WIRE.YEAR, ['integer', 'year', 'int16', JDBC.SMALLINT]],
  [WIRE.FLOAT, ['float', 'float', 'float32', JDBC.REAL]],
  [WIRE.DOUBLE, ['float', 'double', 'float64', JDBC.DOUBLE]],
  [WIRE.DATE, ['date', 'date', 'date', JDBC.DATE]],
  [WIRE.DATETIME, ['date', 'datetime', { kind: 'timestamp', utc: false }, JDBC.TIMESTAMP]],
  [WIRE.TIMESTAMP, ['date', 'timestamp', { kind: 'timestamp', utc: true }, JDBC.TIMESTAMP]],
  [WIRE.TIME, ['time', 'time', 'string', JDBC.TIME]],
  [WIRE.JSON, ['json', 'json', 'string', JDBC.LONGVARCHAR]],
  [WIRE.GEOMETRY, ['geometry', 'geometry', 'binary', JDBC.VARBINARY]],
  [WIRE.NULL, ['text', 'null', 'string', JDBC.VARCHAR]],
]);

const UNSIGNED_MAPPINGS = new Map<number | undefined, Mapping>([
  [WIRE.TINY, ['integer', 'tinyint unsigned', 'int16', JDBC.SMALLINT]],
  [WIRE.SHORT, ['integer', 'smallint unsigned', 'int32', JDBC.INTEGER]],
  [WIRE.INT24, ['integer', 'mediumint unsigned', 'int32', JDBC.INTEGER]],
  [WIRE.LONG, ['integer', 'int unsigned', 'int64', JDBC.BIGINT]],
  [WIRE.LONGLONG, ['integer', 'bigint unsigned', UINT64, JDBC.DECIMAL]],
]);

/** Goes by what the protocol says of a result column, so that tables, views and queries all map alike. */
export function resultType(column: ResultColumn, tinyInt1isBit: boolean): Typed {
  const [family, sourceType, type, jdbcType] = findMapping(column, tinyInt1isBit);
  const field = { name: column.name, type: typeof type === 'string' ? { kind: type } : type, jdbcType };
  return { family, sourceType, field };
}

const DECLARED: [pattern: RegExp, columnType?: number][] = [
  ...Array.from(MAPPINGS, ([wire, [, name]]): [RegExp, number?] => [new RegExp(`^${name}$`), wire]),
  [/^bit/, WIRE.BIT],
  [/^decimal/, WIRE.NEWDECIMAL],
  [/^(geom|(multi)?(point|linestring|polygon))/, WIRE.GEOMETRY],
  [/^\w*(text|blob)/, WIRE.BLOB],
  [/^(char|binary)/, WIRE.STRING],
];

/** The same mapping, from a type as the catalog spells it, such as `decimal(9,2) unsigned`. */
export function declaredType(name: string, spelling: string, tinyInt1isBit: boolean): Typed {
  const [, base = '', size = '0', scale = '0'] = /^(\w+)(?:\((\d+)(?:,(\d+))?\))?/.exec(spelling) ?? [];
  const unsigned = / unsigned( zerofill)?$/.test(spelling);
  const marks = base === 'decimal' ? Number(scale !== '0') + Number(!unsigned) : 0;
  const column = {
    name,
    columnType: DECLARED.find(([pattern]) => pattern.test(base))?.[1],
    columnLength: Number(size) + marks,
    decimals: Number(scale),
    flags:
      (unsigned ? UNSIGNED_FLAG : 0) | (base === 'enum' ? ENUM_FLAG : 0) | (base === 'set' ? SET_FLAG : 0),
    characterSet: /binary|blob|vector/.test(base) ? BINARY_CHARSET : undefined,
    extendedTypeName: base,
  };
  return resultType(column, tinyInt1isBit);
}

function findMapping(column: ResultColumn, tinyInt1isBit: boolean): Mapping {
  const { columnType, columnLength: length = 0, decimals: scale } = column;
  const unsigned = (Number(column.flags) & UNSIGNED_FLAG) !== 0;
  if (columnType === WIRE.TINY && tinyInt1isBit && length === 1)
    return ['integer', 'tinyint(1)', 'boolean', JDBC.BIT];
  if (columnType === WIRE.BIT) {
    if (length === 1) return ['bit', 'bit(1)', 'boolean', JDBC.BIT];
    if (length < 32) return ['bit', `bit(${length})`, 'int32', JDBC.INTEGER];
    if (length < 64) return ['bit', `bit(${length})`, 'int64', JDBC.BIGINT];
    return ['bit', 'bit(64)', UINT64, JDBC.DECIMAL];
  }
  if (columnType === WIRE.DECIMAL || columnType === WIRE.NEWDECIMAL) {
    // The length counts the point and the sign.
    const precision = Math.max(1, scale, length - (scale > 0 ? 1 : 0) - (unsigned ? 0 : 1));
    const type: Mapping[2] =
      precision > MAX_DECIMAL_PRECISION ? 'string' : { kind: 'decimal', precision, scale };
    return ['decimal', `decimal(${precision},${scale})`, type, JDBC.DECIMAL];
  }
  return (unsigned && UNSIGNED_MAPPINGS.get(columnType)) || MAPPINGS.get(columnType) || stringMapping(column);
}

function stringMapping({ columnType, characterSet, flags, extendedTypeName }: ResultColumn): Mapping {
  if (extendedTypeName === 'uuid') return ['uuid', 'uuid', 'string', JDBC.CHAR];
  if (extendedTypeName?.startsWith('inet')) return ['inet', extendedTypeName, 'string', JDBC.CHAR];
  const long = Number(columnType) >= 249 && Number(columnType) <= WIRE.BLOB;
  if (characterSet === BINARY_CHARSET) {
    if (long) return ['binary', 'blob', 'binary', JDBC.LONGVARBINARY];
    if (columnType === WIRE.STRING) return ['binary', 'binary', 'binary', JDBC.BINARY];
    return ['binary', 'varbinary', 'binary', JDBC.VARBINARY];
  }
  if (Number(flags) & ENUM_FLAG) return ['enum', 'enum', 'string', JDBC.CHAR];
  if (Number(flags) & SET_FLAG) return ['enum', 'set', 'string', JDBC.CHAR];
  if (long) return ['text', 'text', 'string', JDBC.LONGVARCHAR];
  if (columnType === WIRE.STRING) return ['text', 'char', 'string', JDBC.CHAR];
  return ['text', 'varchar', 'string', JDBC.VARCHAR];
}

/** The expression that gives a column in a form that the decoders take for `decoded`. */
export function selectExpression({ family, field }: Typed, decoded: Field): string {
  const sql = quoteName(field.name);
  const asText = decoded.type.kind === 'string';
  // The server sends a BIT column as bytes, but an expression of that type as digits.
  if (family === 'bit') return asText ? `CAST(${sql} + 0 AS CHAR)` : `CAST(${sql} AS UNSIGNED)`;
  if (!asText) return sql;
  // Adding 0 drops the padding of ZEROFILL, which only a mapping to String keeps.
  if (family === 'decimal' && decoded.jdbcType === field.jdbcType) return `${sql} + 0`;
  if (family === 'geometry') return `ST_AsText(${sql})`;
  return ['integer', 'date', 'time'].includes(family) ? `CAST(${sql} AS CHAR)` : sql;
}
