// The two commonest values, each found and stored in one pass. Whatever they pass over goes to its column's parser.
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
      // The lowest byte that is zero gets its top bit set here, and no lower byte does.
      const quotes = word ^ 0x22222222;
      const backslashes = word ^ 0x5c5c5c5c;
      const found =
        ((((quotes - 0x01010101) | 0) & ~quotes) | (((backslashes - 0x01010101) | 0) & ~backslashes)) &
        0x80808080;
      if (found === 0) continue;
      const first = at + ((31 - Math.clz32(found & -found)) >> 3);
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
