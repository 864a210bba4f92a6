// A rank stands for a value where ranges are compared. Two values may share one, but it never reverses
// their order. Commit records store ranks, so they are part of the stored format.
import type { Column } from '../batch/column.ts';
import { createComparer } from '../batch/ops/compare.ts';
import { type ColumnType, type Field, indexOfField, sameType } from '../batch/types.ts';
import { getValue, int64At, type Value } from '../batch/values.ts';
import type { DataFile, KeyRange } from './record.ts';

/** A number's nearest double, or a string's first bytes with one character for each. */
type Rank = number | string;

export interface RankRange {
  min: Rank;
  max: Rank;
}

const RANKED_BYTES = 64;

function rankAt(column: Column, row: number): Rank {
  const { words, width, offsets } = column;
  if (width === 0)
    return column.bytes.toString(
      'latin1',
      offsets[row],
      Math.min(offsets[row + 1], offsets[row] + RANKED_BYTES),
    );
  const at = row * width;
  if (width === 1) return words[at];
  const sign = words[at + 1] >> 31;
  if (width === 4 && (words[at + 2] !== sign || words[at + 3] !== sign)) return Number(getValue(column, row));
  return int64At(words, at / 2);
}

export function toRank(value: Value): Rank {
  const isBytes = typeof value === 'string' || value instanceof Uint8Array;
  return isBytes ? Buffer.from(value).toString('latin1', 0, RANKED_BYTES) : Number(value);
}

/** Whether ranks of values stored as one type compare rightly with ranks of another. Those of floats never do. */
export function ranksAgree(stored: ColumnType, wanted: ColumnType): boolean {
  if (stored.kind === 'decimal' && wanted.kind === 'decimal') return stored.scale === wanted.scale;
  const both = (pattern: RegExp) => pattern.test(stored.kind) && pattern.test(wanted.kind);
  return both(/^int/) || both(/^timestamp/) || (sameType(stored, wanted) && !both(/^float/));
}

/** Undefined if the rows are all NULL. */
export function computeRange(column: Column, rows: number): RankRange | undefined {
  const { valid, words, width } = column;
  let least = valid.indexOf(1);
  if (least < 0 || least >= rows) return undefined;
  if (width > 0) {
    let min = Infinity;
    let max = -Infinity;
    for (let row = least; row < rows; row++) {
      if (valid[row] === 0) continue;
      const rank = width === 2 ? int64At(words, row) : (rankAt(column, row) as number);
      if (rank < min) min = rank;
      if (rank > max) max = rank;
    }
    return { min, max };
  }
  const compare = createComparer(column.type);
  let greatest = least;
  for (let row = least + 1; row < rows; row++) {
    if (valid[row] === 0) continue;
    if (compare(column, row, column, greatest) > 0) greatest = row;
    else if (compare(column, row, column, least) < 0) least = row;
  }
  return { min: rankAt(column, least), max: rankAt(column, greatest) };
}

export function joinRanges(left: RankRange | undefined, right: RankRange | undefined): RankRange | undefined {
  if (!left || !right) return left ?? right;
  return {
    min: left.min < right.min ? left.min : right.min,
    max: left.max > right.max ? left.max : right.max,
  };
}

export function overlap(left: RankRange, right: RankRange): boolean {
  return left.min <= right.max && right.min <= left.max;
}

/** Commit records outlive their files, so they keep no text: it may be an address that is masked later. */
export function toKeyRange({ name }: Field, { min, max }: RankRange): KeyRange | undefined {
  if (typeof min === 'string') return undefined;
  return { columns: [name], min: String(min), max: String(max) };
}

/** What a file's commit record says of a column's range. */
export function recordedRange({ recorded }: DataFile, column: Field): RankRange | undefined {
  if (recorded?.keyRange?.columns[0] !== column.name) return undefined;
  const { fields } = recorded.layout;
  const stored = fields[indexOfField(fields, column.name)] as Field | undefined;
  if (!stored || !ranksAgree(stored.type, column.type)) return undefined;
  const { min, max } = recorded.keyRange;
  const isBytes = stored.type.kind === 'string' || stored.type.kind === 'binary';
  return isBytes ? { min, max } : { min: Number(min), max: Number(max) };
}

/** More ranks than this take longer to sort than the reading that they could save. */
const MOST_SORTED = 200_000;

/** Tells whether any of a column's first `rows` values, none of them NULL, may lie in a range. */
export function rangeTest(column: Column, rows: number): (range: RankRange) => boolean {
  const whole = computeRange(column, rows);
  let sorted: ArrayLike<Rank> | undefined;
  return (range) => {
    if (!whole || !overlap(range, whole)) return false;
    if (rows > MOST_SORTED || range.min <= whole.min || range.max >= whole.max) return true;
    if (!sorted) {
      const ranks = Array.from({ length: rows }, (_, row) => rankAt(column, row));
      sorted = column.width === 0 ? ranks.sort() : new Float64Array(ranks as number[]).sort();
    }
    let low = 0;
    for (let high = rows - 1; low < high;) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < range.min) low = middle + 1;
      else high = middle;
    }
    return sorted[low] <= range.max;
  };
}
