import { unescape } from 'node:querystring';
import { quoted, SluiceError } from '../support/errors.ts';

const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__';
const MAX_VALUE_LENGTH = 1024;
const ESCAPED_BY_HIVE = /[\x00-\x1f\x7f"#%'*/:=?\\{[\]^]/g;
/** The text that spells Hive's name for NULL, and each further escaping of it. */
const LIKE_NULL_PARTITION = /^(_|%(25)*5F)_HIVE_DEFAULT_PARTITION__$/;

/** Such as `day=2024-03-09/shop=a%2Fb`. Unlike Hive, it never gives two values one directory. */
export function partitionDirectory(names: readonly string[], values: readonly (string | null)[]): string {
  return names.map((name, level) => `${escapeName(name)}=${escapeValue(values[level])}`).join('/');
}

/** What the metastore calls the partition that has these of the catalog's values. */
export function toPartitionName(keys: readonly string[], values: readonly string[]): string {
  const escape = (text: string): string => text.replace(ESCAPED_BY_HIVE, percent);
  return keys.map((key, level) => `${escape(key.toLowerCase())}=${escape(values[level])}`).join('/');
}

/** Levels that are not `name=value` are left out. */
export function parsePartitionDirectory(directory: string): { name: string; value: string | null }[] {
  return directory.split('/').flatMap((level) => {
    const equals = level.indexOf('=');
    if (equals < 1) return [];
    const text = level.slice(equals + 1);
    return { name: unescape(level.slice(0, equals)), value: text === NULL_PARTITION ? null : unescape(text) };
  });
}

/** A directory's values as a catalog holds them: raw, but for text that would pass for NULL. */
export function catalogValues(directory: string): string[] {
  return parsePartitionDirectory(directory).map(({ value }) =>
    value === null || LIKE_NULL_PARTITION.test(value) ? escapeValue(value) : value,
  );
}

/** The value that one of `Catalog.listPartitions` stands for. */
export function parseCatalogValue(text: string): string | null {
  if (text === NULL_PARTITION) return null;
  return LIKE_NULL_PARTITION.test(text) ? unescape(text) : text;
}

/** Whether query engines give a partition's own text. Trino takes `\N` for NULL, and none undoes our escaping. */
export function isReadAsItself(value: string): boolean {
  return value !== '\\N' && !LIKE_NULL_PARTITION.test(value);
}

/** Readers skip a directory that starts with `_` or `.`. */
function escapeName(name: string): string {
  return name.replace(ESCAPED_BY_HIVE, percent).replace(/^[_.]/, percent);
}

function escapeValue(value: string | null): string {
  if (value === null) return NULL_PARTITION;
  if (value.length > MAX_VALUE_LENGTH) {
    const problem = `The partition value ${quoted(value)} is over ${MAX_VALUE_LENGTH} characters.`;
    throw new SluiceError('LIMIT', problem, 'Partition by another column.');
  }
  // DuckDB takes a bare `null` in any letter case for NULL.
  if (value === NULL_PARTITION || /^null$/i.test(value)) return value.replace(/^./, percent);
  return value.replace(ESCAPED_BY_HIVE, percent);
}

function percent(character: string): string {
  return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
}
