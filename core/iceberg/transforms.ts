// Hidden partitioning: from a row's values to its partition.
import { Column } from '../batch/column.ts';
import { createView } from '../batch/ops/copy-bytes.ts';
import { setSafeInteger } from '../batch/text/parse-number.ts';
import type { ColumnType, Field } from '../batch/types.ts';
import { getValue, int64At, setValue } from '../batch/values.ts';
import { byColumn, byPeriod, type Level, Partitioner } from '../shuffle/partitioner.ts';
import type { IcebergType, PartitionSpec } from './metadata.ts';
import { type PartitionValue, toBigEndian, toPartitionValue } from './types.ts';

const DAY_MS = 86_400_000;
/** The calendar repeats itself after so many days, which are 400 years. */
const CYCLE_DAYS = 146_097;

const TIMES = ['date', 'timestamp'];
const TRUNCATED = ['int32', 'int64', 'decimal', 'string', 'binary'];
/** The kinds of column that each transform takes. */
const SOURCES: Record<string, string[]> = {
  identity: [...TIMES, ...TRUNCATED, 'boolean', 'float32', 'float64'],
  bucket: [...TIMES, ...TRUNCATED],
  truncate: TRUNCATED,
  year: TIMES,
  month: TIMES,
  day: TIMES,
  hour: ['timestamp'],
};

function parseTransform(transform: string): { name: string; size: number } {
  const [, name = transform, size] = /^(\w+)\[(\d+)\]$/.exec(transform) ?? [];
  return { name, size: Number(size) };
}

export function suitsColumn(transform: string, { kind }: ColumnType): boolean {
  return transform === 'void' || (SOURCES[parseTransform(transform).name]?.includes(kind) ?? false);
}

export function getResultType(transform: string, source: IcebergType): IcebergType {
  const { name } = parseTransform(transform);
  return name === 'day' ? 'date' : ['bucket', 'year', 'month', 'hour'].includes(name) ? 'int' : source;
}

/** A partition of a table, as text: the id of its spec, and then its values. */
export function toTag(specId: number, values: PartitionValue[]): string {
  return JSON.stringify([specId, ...values]);
}

export function parseTag(tag: string): { specId: number; values: PartitionValue[] } {
  const [specId, ...values] = JSON.parse(tag) as [number, ...PartitionValue[]];
  return { specId, values };
}

/** The tag of every row, or a way to find each row's. `fields` have the ids of the spec's sources. */
export function createPartitioner(spec: PartitionSpec, fields: readonly Field[]): string | Partitioner {
  const used = spec.fields.filter(({ transform }) => transform !== 'void');
  const createTag = (columns: readonly Column[], row: number): string => {
    const values = spec.fields.map((field) => {
      const value = used.includes(field) ? getValue(columns[used.indexOf(field)], row) : null;
      const isCalendar = value !== null && (field.transform === 'month' || field.transform === 'year');
      return toPartitionValue(isCalendar ? countSince1970(Number(value), field.transform) : value);
    });
    return toTag(spec['spec-id'], values);
  };
  const levels = used.map(({ transform, 'source-id': source }): Level => {
    const [{ name, size }, index] = [parseTransform(transform), fields.findIndex(({ id }) => id === source)];
    if (name === 'identity') return byColumn(fields, index);
    if (name !== 'bucket' && name !== 'truncate') return byPeriod(fields, index, name);
    const result = new Column(name === 'bucket' ? { kind: 'int32' } : fields[index].type, 0);
    const fill = name === 'bucket' ? fillBuckets : result.width === 0 ? fillPrefixes : fillMultiples;
    return {
      type: result.type,
      derive({ columns, rows }) {
        result.reserveRows(rows);
        fill(columns[index], rows, size, result);
        return result;
      },
    };
  });
  return levels.length === 0 ? createTag([], 0) : new Partitioner(levels, createTag);
}

function countSince1970(days: number, unit: string): number {
  const cycles = Math.floor(days / CYCLE_DAYS);
  const date = new Date((days - cycles * CYCLE_DAYS) * DAY_MS);
  const years = date.getUTCFullYear() - 1970 + 400 * cycles;
  return unit === 'year' ? years : years * 12 + date.getUTCMonth();
}

function fillBuckets(column: Column, rows: number, buckets: number, into: Column): void {
  const { valid, words, width, offsets, type } = column;
  const view = createView(column.bytes);
  into.valid.set(valid.subarray(0, rows));
  for (let row = 0; row < rows; row++) {
    if (valid[row] === 0) continue;
    let hash: number;
    if (width === 0) hash = hashBytes(view, offsets[row], offsets[row + 1]);
    else if (type.kind === 'decimal') {
      const bytes = toBigEndian(getValue(column, row) as bigint);
      hash = hashBytes(createView(bytes), 0, bytes.length);
    } else {
      // Every integer is hashed as 64 bits, so that widening a column keeps its buckets.
      const low = words[row * width];
      hash = endHash(mixWord(mixWord(0, low), width === 1 ? low >> 31 : words[row * 2 + 1]), 8);
    }
    into.words[row] = (hash & 0x7fffffff) % buckets;
  }
}

/** MurmurHash3 for x86, with 32 bits and the seed 0. */
function hashBytes(view: DataView, start: number, end: number): number {
  let [hash, at, rest] = [0, start, 0];
  for (; at + 4 <= end; at += 4) hash = mixWord(hash, view.getInt32(at, true));
  for (let last = end - 1; last >= at; last--) rest = (rest << 8) | view.getUint8(last);
  return endHash(hash ^ scramble(rest), end - start);
}

function scramble(word: number): number {
  const product = Math.imul(word, 0xcc9e2d51);
  return Math.imul((product << 15) | (product >>> 17), 0x1b873593);
}

function mixWord(hash: number, word: number): number {
  const mixed = hash ^ scramble(word);
  return (Math.imul((mixed << 13) | (mixed >>> 19), 5) + 0xe6546b64) | 0;
}

function endHash(state: number, length: number): number {
  let hash = state ^ length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

/** So many characters of a string, or bytes of a binary. */
function fillPrefixes(
  { valid, offsets, bytes, type }: Column,
  rows: number,
  length: number,
  into: Column,
): void {
  const isText = type.kind === 'string';
  for (let row = 0; row < rows; row++) {
    const end = offsets[row + 1];
    let at = offsets[row];
    for (let taken = 0; taken < length && at < end; taken++) {
      at++;
      while (isText && at < end && (bytes[at] & 0xc0) === 0x80) at++;
    }
    if (valid[row] === 0) into.setNull(row);
    else into.setBytes(row, bytes, offsets[row], at);
  }
}

function fillMultiples(column: Column, rows: number, step: number, into: Column): void {
  const { valid, words, width } = column;
  for (let row = 0; row < rows; row++) {
    const near = width === 1 ? words[row] : width === 2 ? int64At(words, row) : Infinity;
    if (valid[row] === 0) into.setNull(row);
    else if (Math.abs(near) < 2 ** 52) setSafeInteger(into, row, near - (((near % step) + step) % step));
    else {
      const [value, wide] = [getValue(column, row) as bigint, BigInt(step)];
      setValue(into, row, value - (((value % wide) + wide) % wide));
    }
  }
}
