// The commonest values, each found and stored in one pass. Whatever they pass over goes to its column's parser.
import type { Column } from '../../batch/column.ts';
import { createView } from '../../batch/ops/copy-bytes.ts';
import { MAX_EXACT_DIGITS, setSafeInteger } from '../../batch/text/parse-number.ts';
import { CLOSE_OBJECT, COMMA, QUOTE } from './scan.ts';

/** Copies strings that have no escape into one column. */
export class StringCopier {
  private bytes: Buffer = Buffer.alloc(0);
  private view = createView(this.bytes);

  /** Gives the end of the string that begins at `start`, or -1. `limit` is the length of `from`. */
  copy(from: DataView, limit: number, start: number, end: number, column: Column, row: number): number {
    if (from.getUint8(start) !== QUOTE) return -1;
    const shift = column.offsets[row] - start - 1;
    const stop = Math.min(end, limit - 3, start + LONGEST);
    column.reserveBytes(stop + shift + 4);
    if (column.bytes !== this.bytes) this.view = createView((this.bytes = column.bytes));
    const into = this.view;
    for (let at = start + 1; at < stop; at += 4) {
      const word = from.getInt32(at, true);
      into.setInt32(at + shift, word, true);
      const found = findSpecial(word);
      if (found === 0) continue;
      const first = at + countBefore(found);
      if (first >= end || from.getUint8(first) !== QUOTE) return -1;
      column.offsets[row + 1] = first + shift;
      column.valid[row] = 1;
      return first + 1;
    }
    return -1;
  }
}

/** Room is made before a string's length is known, so only for so much. */
const LONGEST = 4096;

/** Gives the end of a plain whole number, or -1. The column is an int32 or an int64. */
export function readInteger(bytes: Buffer, start: number, end: number, column: Column, row: number): number {
  const stop = Math.min(end, start + (column.width === 1 ? 9 : MAX_EXACT_DIGITS));
  let at = start;
  let value = 0;
  for (let digit; at < stop && (digit = bytes[at] - 0x30) >>> 0 <= 9; at++) value = value * 10 + digit;
  if (at === start || at === end || (bytes[at] !== COMMA && bytes[at] !== CLOSE_OBJECT)) return -1;
  setSafeInteger(column, row, value);
  return at;
}

const [NULL, TRUE, FALS] = ['null', 'true', 'fals'].map((word) => Buffer.from(word).readInt32LE());
const LETTER_E = 0x65;

/** Gives the end of `null`, or in a boolean column of `true` or `false`, or else -1. */
export function readWord(
  view: DataView,
  start: number,
  end: number,
  column: Column,
  row: number,
  isBoolean: boolean,
): number {
  if (end - start < 6) return -1;
  const word = view.getInt32(start, true);
  const stop = start + (word === FALS && view.getUint8(start + 4) === LETTER_E ? 5 : 4);
  if (word !== NULL && !(isBoolean && (word === TRUE || stop - start === 5))) return -1;
  if (view.getUint8(stop) !== COMMA && view.getUint8(stop) !== CLOSE_OBJECT) return -1;
  if (word === NULL) column.setNull(row);
  else {
    column.words[row] = word === TRUE ? 1 : 0;
    column.valid[row] = 1;
  }
  return stop;
}

/** The next quote or backslash, or a place near `end` before which there is none. */
export function skipPlainWords(view: DataView, start: number, end: number): number {
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const found = findSpecial(view.getInt32(at, true));
    if (found !== 0) return at + countBefore(found);
  }
  return at;
}

/** Sets the top bit of a word's first quote or backslash, and of no byte before it. */
function findSpecial(word: number): number {
  const quotes = word ^ 0x22222222;
  const backslashes = word ^ 0x5c5c5c5c;
  return (
    ((((quotes - 0x01010101) | 0) & ~quotes) | (((backslashes - 0x01010101) | 0) & ~backslashes)) & 0x80808080
  );
}

function countBefore(found: number): number {
  return (31 - Math.clz32(found & -found)) >> 3;
}
