import type { Column } from '../../batch/column.ts';
import { getValue } from '../../batch/values.ts';
import { createView } from '../../batch/ops/copy-bytes.ts';

/** A longer string is cut to a bound of this length. */
export const BOUND_BYTES = 64;
/** One more, so that what is kept shows whether it was cut. */
const KEPT_BYTES = BOUND_BYTES + 1;

const SIGN = 1 << 31;

export type Bound = boolean | number | bigint | Buffer;

/** The least and greatest value among some rows of a column. Strings and binaries are ordered by unsigned bytes. */
export class Extremes {
  nulls = 0;
  min: Bound | undefined;
  max: Bound | undefined;
  hasNaN = false;

  /** Takes in the first `count` rows, none of them NULL. */
  include(values: Column, count: number): void {
    if (count === 0) return;
    const { kind } = values.type;
    const find =
      values.width === 0 ? extremeBytes : kind.startsWith('float') ? extremeFloats : extremeIntegers;
    const rows = find(values, count);
    if (rows) this.widen(boundAt(values, rows[0]), boundAt(values, rows[1]));
    else this.hasNaN = true;
  }

  widen(min: Bound, max: Bound): void {
    if (this.min === undefined || isBelow(min, this.min)) this.min = min;
    if (this.max === undefined || isBelow(this.max, max)) this.max = max;
  }
}

function boundAt(values: Column, row: number): Bound {
  if (values.width > 0) return getValue(values, row) as Bound;
  const start = values.offsets[row];
  return Buffer.from(values.bytes.subarray(start, Math.min(values.offsets[row + 1], start + KEPT_BYTES)));
}

function isBelow(left: Bound, right: Bound): boolean {
  return Buffer.isBuffer(left) && Buffer.isBuffer(right) ? left.compare(right) < 0 : left < right;
}

type ExtremeRows = [least: number, greatest: number];

function extremeIntegers(values: Column, count: number): ExtremeRows {
  if (values.width === 4) return extremeWideIntegers(values, count);
  const { words, width } = values;
  const top = width - 1;
  let [least, greatest] = [0, 0];
  // With its top bit flipped, the unsigned low word compares as a signed one.
  let [leastLow, leastHigh] = [words[0] ^ SIGN, words[top]];
  let [greatestLow, greatestHigh] = [leastLow, leastHigh];
  for (let row = 1, at: number = width; row < count; row++, at = (at + width) | 0) {
    const low = words[at] ^ SIGN;
    const high = words[(at + top) | 0];
    if (high > greatestHigh || (high === greatestHigh && low > greatestLow)) {
      greatest = row;
      greatestLow = low;
      greatestHigh = high;
    } else if (high < leastHigh || (high === leastHigh && low < leastLow)) {
      least = row;
      leastLow = low;
      leastHigh = high;
    }
  }
  return [least, greatest];
}

function extremeWideIntegers({ words, width }: Column, count: number): ExtremeRows {
  let least = 0;
  let greatest = 0;
  const top = width - 1;
  // Most rows are settled by their value as a double, which is near but never out of order.
  const near = (at: number) => words[at + top] * 2 ** 32 + (words[at + top - 1] >>> 0);
  let low = near(0);
  let high = low;
  for (let at = width; at < count * width; at += width) {
    const value = near(at);
    if (value > high || (value === high && wordsBelow(words, greatest, at, top))) {
      greatest = at;
      high = value;
    } else if (value < low || (value === low && wordsBelow(words, at, least, top))) {
      least = at;
      low = value;
    }
  }
  return [least / width, greatest / width];
}

function wordsBelow(words: Int32Array, left: number, right: number, top: number): boolean {
  if (words[left + top] !== words[right + top]) return words[left + top] < words[right + top];
  let word = top - 1;
  while (word >= 0 && words[left + word] === words[right + word]) word--;
  return word >= 0 && words[left + word] >>> 0 < words[right + word] >>> 0;
}

/** Undefined if a value is NaN. */
function extremeFloats({ words, width }: Column, count: number): ExtremeRows | undefined {
  const floats = new (width === 1 ? Float32Array : Float64Array)(words.buffer as ArrayBuffer, 0, count);
  let least = 0;
  let greatest = 0;
  for (let row = 0; row < count; row++) {
    const value = floats[row];
    if (value < floats[least]) least = row;
    else if (value > floats[greatest]) greatest = row;
    else if (Number.isNaN(value)) return undefined;
  }
  return [least, greatest];
}

function extremeBytes({ bytes, offsets }: Column, count: number): ExtremeRows {
  const view = createView(bytes);
  let least = 0;
  let greatest = 0;
  // Most rows are settled by their first three bytes.
  let low = readPrefix(view, offsets, 0);
  let high = low;
  for (let row = 1; row < count; row++) {
    const prefix = readPrefix(view, offsets, row);
    if (prefix >= high && bytesBelow(view, offsets, greatest, row)) {
      greatest = row;
      high = prefix;
    } else if (prefix <= low && bytesBelow(view, offsets, row, least)) {
      least = row;
      low = prefix;
    }
  }
  return [least, greatest];
}

/** The bytes have SLACK to spare, and a shorter value is padded with zeros. */
function readPrefix(view: DataView, offsets: Int32Array, row: number): number {
  const length = offsets[row + 1] - offsets[row];
  const prefix = view.getInt32(offsets[row]) >>> 8;
  return length >= 3 ? prefix : prefix & ~(0xffffff >> (length * 8));
}

function bytesBelow(view: DataView, offsets: Int32Array, leftRow: number, rightRow: number): boolean {
  const left = offsets[leftRow];
  const right = offsets[rightRow];
  const leftLength = offsets[leftRow + 1] - left;
  const rightLength = offsets[rightRow + 1] - right;
  const shared = Math.min(leftLength, rightLength, KEPT_BYTES);
  let at = 0;
  for (; at + 4 <= shared; at += 4) {
    const leftWord = view.getUint32(left + at);
    const rightWord = view.getUint32(right + at);
    if (leftWord !== rightWord) return leftWord < rightWord;
  }
  for (; at < shared; at++) {
    const difference = view.getUint8(left + at) - view.getUint8(right + at);
    if (difference !== 0) return difference < 0;
  }
  return leftLength < rightLength;
}
