import { isUtf8 } from 'node:buffer';
import type { Column } from '../../batch/column.ts';
import { quoted } from '../../support/errors.ts';
import type { Tally } from './row-stream.ts';

const MAX_SHOWN_BYTES = 61;

/** Refuses the strings that are not UTF-8, or makes them NULL. */
export function checkText(column: Column, rows: number, name: string, tally: Tally, wayOut: string): void {
  const { bytes, offsets, valid } = column;
  let dropped = 0;
  for (let row = 0, start = 0; row < rows; row++) {
    const value = bytes.subarray(start, offsets[row + 1]);
    start = offsets[row + 1];
    if (!isUtf8(value)) {
      const hex = quoted(value.toString('hex', 0, MAX_SHOWN_BYTES));
      tally.refuse(name, `the bytes ${hex}, which are not UTF-8 text`, wayOut);
      valid[row] = 0;
      dropped++;
    }
    if (dropped > 0) offsets[row + 1] = offsets[row] + (valid[row] ? value.copy(bytes, offsets[row]) : 0);
  }
}

/** Whether every value is UTF-8, without a look at each. Two broken halves could join into a character. */
export function isAllText({ bytes, offsets }: Column, rows: number): boolean {
  const end = offsets[rows];
  for (let row = 1; row < rows; row++)
    if (offsets[row] < end && (bytes[offsets[row]] & 0xc0) === 0x80) return false;
  return isUtf8(bytes.subarray(0, end));
}
