import {
  type ColumnType,
  type Field,
  MAX_DECIMAL_PRECISION,
  type ScalarType,
  typeName,
} from '../batch/types.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import { OWN_DIRECTORY } from '../store/keys.ts';
import { joinLocation, splitLocation } from '../store/location.ts';
import type { TableColumn, TableName } from './catalog.ts';

const DEFAULT_DATABASE = 'default';
/** Glue takes 255, and a local name must leave room for its suffix. */
const MAX_TABLE_NAME_BYTES = 250;
const MAX_COLUMN_NAME_LENGTH = 255;

export function isMetastore(catalog: { address: string } | undefined): boolean {
  return catalog?.address.startsWith('thrift:') ?? false;
}

/** The name as catalogs keep it. `name` may be `database.table`, as Sqoop's `--hive-table` may. */
export function tableName({ database, name }: { database?: string; name: string }): TableName {
  const [, qualifier, bare = name] = /^([^.]+)\.([^.]+)$/.exec(name) ?? [];
  if (qualifier && database && qualifier.toLowerCase() !== database.toLowerCase()) {
    const problem = `Table ${quoted(name)} is not in database ${quoted(database)}.`;
    throw new SluiceError('USAGE', problem, 'Name the database once.');
  }
  return {
    database: checkedName(database ?? qualifier ?? DEFAULT_DATABASE, 'database'),
    name: checkedName(bare, 'table'),
  };
}

function checkedName(text: string, kind: 'database' | 'table'): string {
  const name = text.toLowerCase();
  const fits = Buffer.byteLength(name) <= MAX_TABLE_NAME_BYTES;
  if (fits && /^[^./\\\p{Cc}]+$/u.test(name) && name === name.trim() && name !== OWN_DIRECTORY) return name;
  throw new SluiceError(
    'USAGE',
    `${quoted(text)} cannot name a catalog ${kind}: a name has 1 to ${MAX_TABLE_NAME_BYTES} bytes, with no dot, slash, ` +
      `control character or outer space, and is not ${OWN_DIRECTORY}.`,
    `Choose another with ${setting(`hive-${kind}`)}.`,
  );
}

/** Sqoop scripts often give the database's own directory, `<warehouse>/<db>.db`, as the warehouse. */
export function findWarehouse(location: string, { database }: TableName): string {
  const [parent, name] = splitLocation(location);
  return database !== DEFAULT_DATABASE && name === `${database}.db` ? parent : location;
}

export function tableLocation(warehouse: string, { database, name }: TableName): string {
  return joinLocation(warehouse, database === DEFAULT_DATABASE ? '' : `${database}.db`, name);
}

/** Names are only lower-cased: engines find a column in a Parquet file by its name, so any other change would read as NULL. */
export function tableColumns(fields: readonly Field[]): TableColumn[] {
  const wayOut = `Rename it with AS in ${setting('query')} or with a converter, or leave it out with ${setting('columns')}.`;
  const sources = new Map<string, string>();
  return fields.map((field) => {
    const name = field.name.toLowerCase();
    if (!/^\P{Cc}+$/u.test(name) || name.length > MAX_COLUMN_NAME_LENGTH) {
      const rule = `1 to ${MAX_COLUMN_NAME_LENGTH} characters on one line`;
      throw new SluiceError('USAGE', `Column ${quoted(field.name)} needs a catalog name of ${rule}.`, wayOut);
    }
    const other = sources.get(name);
    if (other !== undefined) {
      const clash = `collides with ${quoted(other)}: the catalog calls both ${quoted(name)}`;
      throw new SluiceError('USAGE', `Column ${quoted(field.name)} ${clash}.`, wayOut);
    }
    sources.set(name, field.name);
    return { name, type: hiveType(field.type) };
  });
}

const HIVE_NAMES = {
  boolean: 'boolean',
  int8: 'tinyint',
  int16: 'smallint',
  int32: 'int',
  int64: 'bigint',
  float32: 'float',
  float64: 'double',
  date: 'date',
  string: 'string',
  binary: 'binary',
  timestamp: 'timestamp',
} as const;

export function hiveType(type: ColumnType): string {
  if (type.kind === 'list') return `array<${hiveType(type.element)}>`;
  return type.kind === 'decimal' ? typeName(type) : HIVE_NAMES[type.kind];
}

export function parseHiveType(text: string): ColumnType {
  const plain = text.toLowerCase().replace(/\s+/g, '');
  const element = /^array<(.*)>$/.exec(plain)?.[1];
  const scalar = parseScalar(element ?? plain);
  if (scalar) return element ? { kind: 'list', element: scalar } : scalar;
  const known = [...Object.values(HIVE_NAMES), 'varchar(n)', 'decimal(p,s) up to 38 digits'].join(', ');
  const wayOut = `Use ${known}, or an array of one.`;
  throw new SluiceError('UNSUPPORTED', `The Hive type ${quoted(text)} is not supported.`, wayOut);
}

function parseScalar(text: string): ScalarType | undefined {
  if (text === 'integer') return { kind: 'int32' };
  if (text === 'doubleprecision') return { kind: 'float64' };
  if (/^(var)?char(\(\d+\))?$/.test(text)) return { kind: 'string' };
  const decimal = /^(?:decimal|numeric)(?:\((\d+)(?:,(\d+))?\))?$/.exec(text);
  if (decimal) {
    const [precision, scale] = [Number(decimal[1] ?? 10), Number(decimal[2] ?? 0)];
    const valid = precision >= 1 && precision <= MAX_DECIMAL_PRECISION && scale <= precision;
    return valid ? { kind: 'decimal', precision, scale } : undefined;
  }
  const kinds = Object.keys(HIVE_NAMES) as (keyof typeof HIVE_NAMES)[];
  const kind = kinds.find((each) => HIVE_NAMES[each] === text);
  return kind === 'timestamp' ? { kind, utc: false } : kind && { kind };
}
