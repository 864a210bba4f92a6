import { type ColumnType, JDBC, MAX_DECIMAL_PRECISION, type ScalarType } from '../../batch/types.ts';
import type { KeyKind } from '../splits/split-keys.ts';
import type { Client } from './client.ts';
import { NUMERIC, type TypeId } from './type-id.ts';

/** How a value travels in binary form. */
export type Wire = 'small' | 'four' | 'eight' | 'numeric' | 'date' | 'timestamp' | 'bytes' | 'jsonb' | 'uuid';

export interface PostgresType extends TypeId {
  name: string;
  /** For an array, these describe its elements. */
  scalar: Scalar;
  array: boolean;
}

interface Scalar {
  type: ScalarType;
  jdbcType: number;
  /** Absent where the server has to turn the value into text. */
  wire?: Wire;
  /** Absent where the type has no order that `<` is sure to follow. */
  key?: KeyKind;
  /** Whether `::text` gives the type's output form. It does not for inet or char(n), say. */
  castsToOutput: boolean;
  /** Its arrays' text has another separator than the comma, as box and PostGIS's geometry do. */
  hasOwnDelimiter?: boolean;
  /** A `numeric` with no precision. */
  unconstrained?: boolean;
}

export const MONEY = 790;
const BIT = 1560;
const TEXT: ScalarType = { kind: 'string' };

type Builtin = [oid: number, arrayOid: number, name: string, ScalarType, jdbcType: number, Wire?, KeyKind?];

/** The common types, whose numbers never change, so that most sources need no look-up. */
const BUILTINS: Builtin[] = [
  [16, 1000, 'boolean', { kind: 'boolean' }, JDBC.BIT, 'small', 'other'],
  [17, 1001, 'bytea', { kind: 'binary' }, JDBC.BINARY, 'bytes', 'hex'],
  [18, 1002, '"char"', TEXT, JDBC.CHAR],
  [19, 1003, 'name', TEXT, JDBC.VARCHAR, 'bytes', 'text'],
  [20, 1016, 'bigint', { kind: 'int64' }, JDBC.BIGINT, 'eight', 'integer'],
  [21, 1005, 'smallint', { kind: 'int16' }, JDBC.SMALLINT, 'small', 'integer'],
  [23, 1007, 'integer', { kind: 'int32' }, JDBC.INTEGER, 'four', 'integer'],
  [25, 1009, 'text', TEXT, JDBC.VARCHAR, 'bytes', 'text'],
  [26, 1028, 'oid', { kind: 'int64' }, JDBC.BIGINT, 'four', 'integer'],
  [114, 199, 'json', TEXT, JDBC.VARCHAR, 'bytes'],
  [650, 651, 'cidr', TEXT, JDBC.VARCHAR, undefined, 'other'],
  [700, 1021, 'real', { kind: 'float32' }, JDBC.REAL, 'four', 'number'],
  [701, 1022, 'double precision', { kind: 'float64' }, JDBC.DOUBLE, 'eight', 'number'],
  [MONEY, 791, 'money', TEXT, JDBC.VARCHAR, undefined, 'other'],
  [869, 1041, 'inet', TEXT, JDBC.VARCHAR, undefined, 'other'],
  [1042, 1014, 'character', TEXT, JDBC.CHAR, 'bytes', 'text'],
  [1043, 1015, 'character varying', TEXT, JDBC.VARCHAR, 'bytes', 'text'],
  [1082, 1182, 'date', { kind: 'date' }, JDBC.DATE, 'date', 'date'],
  [1083, 1183, 'time', TEXT, JDBC.TIME, undefined, 'other'],
  [1114, 1115, 'timestamp', { kind: 'timestamp', utc: false }, JDBC.TIMESTAMP, 'timestamp', 'timestamp'],
  [1184, 1185, 'timestamptz', { kind: 'timestamp', utc: true }, JDBC.TIMESTAMP, 'timestamp', 'timestamp'],
  [1186, 1187, 'interval', TEXT, JDBC.VARCHAR, undefined, 'other'],
  [1266, 1270, 'timetz', TEXT, JDBC.TIME_WITH_TIMEZONE, undefined, 'other'],
  [BIT, 1561, 'bit', TEXT, JDBC.VARCHAR, undefined, 'other'],
  [NUMERIC, 1231, 'numeric', TEXT, JDBC.NUMERIC, undefined, 'number'],
  [2950, 2951, 'uuid', TEXT, JDBC.VARCHAR, 'uuid', 'hex'],
  [3802, 3807, 'jsonb', TEXT, JDBC.VARCHAR, 'jsonb'],
];
const OWN_TEXT_CAST = ['boolean', '"char"', 'cidr', 'inet', 'character'];

interface CatalogType {
  oid: number;
  name: string;
  isEnum: boolean;
  hasTextCast: boolean;
  hasOwnDelimiter: boolean;
  /** A domain's base type, or 0. */
  base: number;
  baseModifier: number;
  /** An array's element type, or 0. */
  element: number;
}

function findBuiltin(oid: number): Builtin | undefined {
  return BUILTINS.find(([scalar, array]) => scalar === oid || array === oid);
}

/** Resolves domains, arrays and enums, in one query at most. */
export async function resolveTypes(client: Client, ids: readonly TypeId[]): Promise<PostgresType[]> {
  const unknown = new Set(ids.map(({ oid }) => oid).filter((oid) => !findBuiltin(oid)));
  const sql = `
    WITH RECURSIVE used(oid) AS (
      SELECT unnest('{${[...unknown].join(',')}}'::oid[])
      UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_type t JOIN used ON t.oid = used.oid)
    SELECT t.oid::int8, format_type(t.oid, NULL) AS name, typtype = 'e' AS "isEnum", typdelim <> ',' AS "hasOwnDelimiter",
      EXISTS (SELECT FROM pg_cast WHERE castsource = t.oid AND casttarget = 25) AS "hasTextCast",
      typbasetype::int8 AS base, typtypmod AS "baseModifier",
      CASE WHEN typinput = 'array_in'::regproc THEN typelem::int8 ELSE 0 END AS element
    FROM pg_type t JOIN used ON t.oid = used.oid`;
  const found = unknown.size > 0 ? await client.records<CatalogType>(sql) : [];
  const catalog = new Map(found.map((type) => [type.oid, type]));
  return ids.map((id) => resolve(id, catalog));
}

function resolve({ oid, modifier }: TypeId, catalog: Map<number, CatalogType>): PostgresType {
  const builtin = findBuiltin(oid);
  if (builtin) {
    const array = builtin[1] === oid;
    const name = builtin[2] + (array ? '[]' : '');
    return { oid, modifier, name, scalar: builtinScalar(builtin, modifier), array };
  }
  const found = catalog.get(oid);
  if (found?.base) return resolve({ oid: found.base, modifier: found.baseModifier }, catalog);
  const { name = 'unknown', isEnum, hasTextCast, hasOwnDelimiter, element } = found ?? {};
  const asText: Scalar = { type: TEXT, jdbcType: JDBC.VARCHAR, castsToOutput: !hasTextCast, hasOwnDelimiter };
  if (isEnum)
    return { oid, modifier, name, scalar: { ...asText, wire: 'bytes', key: 'other' }, array: false };
  if (!element) return { oid, modifier, name, scalar: asText, array: false };
  const inner = resolve({ oid: element, modifier }, catalog);
  return { oid, modifier, name, scalar: inner.array ? asText : inner.scalar, array: true };
}

function builtinScalar([oid, , name, type, jdbcType, wire, key]: Builtin, modifier: number): Scalar {
  const scalar = { type, jdbcType, wire, key, castsToOutput: !OWN_TEXT_CAST.includes(name) };
  if (oid === BIT && modifier === 1)
    return { ...scalar, type: { kind: 'boolean' }, jdbcType: JDBC.BIT, wire: 'small' };
  if (oid !== NUMERIC) return scalar;
  if (modifier < 0) return { ...scalar, unconstrained: true };
  // The scale is 11 bits, signed. It may be negative, or greater than the precision.
  const [digits, declaredScale] = [(modifier - 4) >> 16, ((modifier - 4) << 21) >> 21];
  const scale = Math.max(0, declaredScale);
  const precision = Math.max(scale, digits + scale - declaredScale);
  if (precision > MAX_DECIMAL_PRECISION) return scalar;
  const decimal: ScalarType = { kind: 'decimal', precision, scale };
  return { ...scalar, type: decimal, wire: 'numeric', key: scale === 0 ? 'integer' : key };
}

export function fieldType({ scalar, array }: PostgresType): { type: ColumnType; jdbcType: number } {
  if (array) return { type: { kind: 'list', element: scalar.type }, jdbcType: JDBC.ARRAY };
  return { type: scalar.type, jdbcType: scalar.jdbcType };
}

/** SQL for the value as psql would print it. */
export function outputForm(sql: string, { scalar, array }: PostgresType): string {
  if (array || scalar.castsToOutput) return `${sql}::text`;
  // IS NULL would also hold for a composite whose fields are all NULL.
  return `CASE WHEN num_nulls(${sql}) = 0 THEN concat(${sql}) END`;
}

/** What to select for a column, and how it then travels. `asText` asks for the whole value's output form. */
export function selection(sql: string, type: PostgresType, asText: boolean): { sql: string; wire: Wire } {
  const { scalar, array } = type;
  const natural = !asText || (!array && scalar.type.kind === 'string');
  if (natural && scalar.wire) return { sql, wire: scalar.wire };
  if (!array || asText) return { sql: outputForm(sql, type), wire: 'bytes' };
  if (scalar.hasOwnDelimiter) {
    const items = `ARRAY(SELECT ${outputForm('item', { ...type, array: false })} FROM unnest(${sql}) AS items(item))`;
    // The decoder must still see a second dimension, to refuse it.
    const shape = `array_fill(NULL::text, ARRAY[array_length(${sql}, 1), array_length(${sql}, 2)])`;
    const list = `CASE WHEN array_ndims(${sql}) > 1 THEN ${shape} WHEN ${sql} IS NOT NULL THEN ${items} END`;
    return { sql: list, wire: 'bytes' };
  }
  return { sql: `${sql}${scalar.castsToOutput ? '' : '::text'}::text[]`, wire: 'bytes' };
}
