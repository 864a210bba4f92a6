export type ScalarType =
  | { kind: 'boolean' | 'int8' | 'int16' | 'int32' | 'int64' | 'float32' | 'float64' }
  | { kind: 'decimal'; precision: number; scale: number }
  /** Days since 1970-01-01, on the proleptic Gregorian calendar. */
  | { kind: 'date' }
  /** Microseconds since 1970-01-01: an instant when `utc`, otherwise a wall-clock reading. */
  | { kind: 'timestamp'; utc: boolean }
  /** Always UTF-8. */
  | { kind: 'string' }
  | { kind: 'binary' };

export type ColumnType = ScalarType | { kind: 'list'; element: ScalarType };
export type Kind = ColumnType['kind'];

export interface Field {
  name: string;
  type: ColumnType;
  /** The `java.sql.Types` number that Sqoop would see after any mapping. It tells a time or a wide decimal from real text. */
  jdbcType?: number;
  /** Its text is the JSON of what another writer stored as a struct, a map, a union or the like. */
  nested?: boolean;
  /**
   * How an Avro table holds a timestamp, since query engines know only milliseconds there. Absent for microseconds.
   * Sqoop's Parquet and Avro hold dates and times as `epoch-millis`, counted in `timeZone`.
   */
  storedAs?: 'millis' | 'text' | 'epoch-millis';
  timeZone?: string;
  /** An Iceberg table's ids for the column and for a list's elements, which its files carry. */
  id?: number;
  elementId?: number;
  /** It holds no NULL, as an Iceberg table may demand. Every other field may. */
  notNull?: boolean;
  /** What the source says of the column. These go into a catalog table's plan, and are not recorded. */
  comment?: string;
  fractionDigits?: number;
}

/** The type itself, or that of a list's elements. */
export function getScalar(type: ColumnType): ScalarType {
  return type.kind === 'list' ? type.element : type;
}

export const JDBC = {
  BIT: -7,
  TINYINT: -6,
  SMALLINT: 5,
  INTEGER: 4,
  BIGINT: -5,
  REAL: 7,
  DOUBLE: 8,
  NUMERIC: 2,
  DECIMAL: 3,
  CHAR: 1,
  VARCHAR: 12,
  LONGVARCHAR: -1,
  DATE: 91,
  TIME: 92,
  TIMESTAMP: 93,
  BINARY: -2,
  VARBINARY: -3,
  LONGVARBINARY: -4,
  ARRAY: 2003,
  TIME_WITH_TIMEZONE: 2013,
} as const;

export const MAX_DECIMAL_PRECISION = 38;
/** For numbers of no declared size. */
export const WIDE = { kind: 'decimal', precision: MAX_DECIMAL_PRECISION, scale: 18 } as const;
export const MAX_INT64_DECIMAL_PRECISION = 18;
export const INTEGER_DIGITS: Partial<Record<Kind, number>> = { int8: 3, int16: 5, int32: 10, int64: 19 };

/** 32-bit words per value; 0 for the types whose values vary in length. */
export function wordsPerValue(type: ColumnType): 0 | 1 | 2 | 4 {
  if (type.kind === 'decimal') return type.precision <= MAX_INT64_DECIMAL_PRECISION ? 2 : 4;
  if (['string', 'binary', 'list'].includes(type.kind)) return 0;
  return ['int64', 'float64', 'timestamp'].includes(type.kind) ? 2 : 1;
}

/** The fewest bytes that hold every decimal of so many digits. */
export function countDecimalBytes(precision: number): number {
  return Math.ceil((precision * Math.log2(10) + 1) / 8);
}

/** The type as messages, docs and jobs spell it. */
export function typeName(type: ColumnType): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`;
  if (type.kind === 'list') return `list<${typeName(type.element)}>`;
  return type.kind === 'timestamp' && type.utc ? 'timestamptz' : type.kind;
}

export function sameType(left: ColumnType, right: ColumnType): boolean {
  return typeName(left) === typeName(right);
}

/** The exact name if there is one, otherwise the same name in another letter case; -1 for neither. */
export function indexOfField(fields: readonly { name: string }[], name: string): number {
  const exact = fields.findIndex((field) => field.name === name);
  const folded = name.toLowerCase();
  return exact >= 0 ? exact : fields.findIndex((field) => field.name.toLowerCase() === folded);
}
