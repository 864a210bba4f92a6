import type { FieldPacket } from 'mysql2';
import { type ColumnType, type Field, JDBC, MAX_DECIMAL_PRECISION } from '../../batch/types.ts';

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

/** Goes by what the protocol says of a result column, so that tables, views and queries all map alike. */
export function resultType(column: ResultColumn, tinyInt1isBit: boolean): Typed {
  const [family, sourceType, type, jdbcType] = findMapping(column, tinyInt1isBit);
  return {
    family,
    sourceType,
    field: { name: column.name, type: typeof type === 'string' ? { kind: type } : type, jdbcType },
  };
}

const DECLARED: [pattern: RegExp, columnType: number][] = [
  [/^tinyint/, WIRE.TINY],
  [/^smallint/, WIRE.SHORT],
  [/^mediumint/, WIRE.INT24],
  [/^int/, WIRE.LONG],
  [/^bigint/, WIRE.LONGLONG],
  [/^year/, WIRE.YEAR],
  [/^bit/, WIRE.BIT],
  [/^decimal/, WIRE.NEWDECIMAL],
  [/^float/, WIRE.FLOAT],
  [/^double/, WIRE.DOUBLE],
  [/^datetime/, WIRE.DATETIME],
  [/^date/, WIRE.DATE],
  [/^timestamp/, WIRE.TIMESTAMP],
  [/^time/, WIRE.TIME],
  [/^json/, WIRE.JSON],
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
  const integer = (name: string, signed: [Kind, number], wider: [Kind | ColumnType, number]): Mapping =>
    unsigned ? ['integer', `${name} unsigned`, ...wider] : ['integer', name, ...signed];
  switch (columnType) {
    case WIRE.TINY:
      if (tinyInt1isBit && length === 1) return ['integer', 'tinyint(1)', 'boolean', JDBC.BIT];
      return integer('tinyint', ['int8', JDBC.TINYINT], ['int16', JDBC.SMALLINT]);
    case WIRE.SHORT:
      return integer('smallint', ['int16', JDBC.SMALLINT], ['int32', JDBC.INTEGER]);
    case WIRE.INT24:
      return integer('mediumint', ['int32', JDBC.INTEGER], ['int32', JDBC.INTEGER]);
    case WIRE.LONG:
      return integer('int', ['int32', JDBC.INTEGER], ['int64', JDBC.BIGINT]);
    case WIRE.LONGLONG:
      return integer('bigint', ['int64', JDBC.BIGINT], [UINT64, JDBC.DECIMAL]);
    case WIRE.YEAR:
      return ['integer', 'year', 'int16', JDBC.SMALLINT];
    case WIRE.BIT:
      if (length === 1) return ['bit', 'bit(1)', 'boolean', JDBC.BIT];
      if (length < 32) return ['bit', `bit(${length})`, 'int32', JDBC.INTEGER];
      return length < 64
        ? ['bit', `bit(${length})`, 'int64', JDBC.BIGINT]
        : ['bit', 'bit(64)', UINT64, JDBC.DECIMAL];
    case WIRE.DECIMAL:
    case WIRE.NEWDECIMAL: {
      // The length counts the point and the sign.
      const precision = Math.max(1, scale, length - (scale > 0 ? 1 : 0) - (unsigned ? 0 : 1));
      const type: Mapping[2] =
        precision > MAX_DECIMAL_PRECISION ? 'string' : { kind: 'decimal', precision, scale };
      return ['decimal', `decimal(${precision},${scale})`, type, JDBC.DECIMAL];
    }
    case WIRE.FLOAT:
      return ['float', 'float', 'float32', JDBC.REAL];
    case WIRE.DOUBLE:
      return ['float', 'double', 'float64', JDBC.DOUBLE];
    case WIRE.DATE:
      return ['date', 'date', 'date', JDBC.DATE];
    case WIRE.DATETIME:
      return ['date', 'datetime', { kind: 'timestamp', utc: false }, JDBC.TIMESTAMP];
    case WIRE.TIMESTAMP:
      return ['date', 'timestamp', { kind: 'timestamp', utc: true }, JDBC.TIMESTAMP];
    case WIRE.TIME:
      return ['time', 'time', 'string', JDBC.TIME];
    case WIRE.JSON:
      return ['json', 'json', 'string', JDBC.LONGVARCHAR];
    case WIRE.GEOMETRY:
      return ['geometry', 'geometry', 'binary', JDBC.VARBINARY];
    case WIRE.NULL:
      return ['text', 'null', 'string', JDBC.VARCHAR];
    default:
      return stringMapping(column);
  }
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
  return columnType === WIRE.STRING
    ? ['text', 'char', 'string', JDBC.CHAR]
    : ['text', 'varchar', 'string', JDBC.VARCHAR];
}

/** The expression that gives a column in a form that the decoders take for `decoded`. */
export function selectExpression(sql: string, { family, field }: Typed, decoded: Field): string {
  const asText = decoded.type.kind === 'string';
  switch (family) {
    case 'bit':
      // The server sends a BIT column as bytes, but an expression of that type as digits.
      return asText ? `CAST(${sql} + 0 AS CHAR)` : `CAST(${sql} AS UNSIGNED)`;
    case 'decimal':
      // Adding 0 drops the padding of ZEROFILL, which only a mapping to String keeps.
      return asText && decoded.jdbcType === field.jdbcType ? `${sql} + 0` : sql;
    case 'integer':
    case 'date':
    case 'time':
      return asText ? `CAST(${sql} AS CHAR)` : sql;
    case 'geometry':
      return asText ? `ST_AsText(${sql})` : sql;
    default:
      return sql;
  }
}
