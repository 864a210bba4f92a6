import type { Column } from '../../batch/column.ts';
import { MAX_EXACT_DIGITS, POWERS_OF_TEN } from '../../batch/text/parse-number.ts';
import { WideInteger } from '../../batch/wide-integer.ts';
import type { Cells } from './cells.ts';

const NEGATIVE = 0x4000;
const NOT_NUMBERS: Record<number, string> = { 0xc000: 'NaN', 0xd000: 'Infinity', 0xf000: '-Infinity' };
/** What moves twelve digits to a value of so many. Rounding undoes the error of the negative powers. */
const SHIFTS = Float64Array.from({ length: 64 }, (_, digits) => Number(`1e${digits - 12}`));
const wide = new WideInteger();

/**
 * A numeric is four 16-bit fields (digit count, weight, sign, display scale) and then digits in base 10,000, the
 * first of which counts 10,000 to the power of the weight. The server has already rounded it to the column's scale.
 */
export function decodeNumeric(cells: Cells, column: Column): void {
  const { input, cursors, count, first } = cells;
  const { view } = input;
  const { valid, words, width, type } = column;
  const { precision, scale } = type.kind === 'decimal' ? type : { precision: 0, scale: 0 };
  for (let cell = 0; cell < count; cell++) {
    const row = first + cell;
    const at = cursors[cell] + 4;
    const length = view.getInt32(at - 4);
    if (length < 0) {
      valid[row] = 0;
      cursors[cell] = at;
      continue;
    }
    const end = at + length;
    cursors[cell] = end;
    const sign = view.getUint16(at + 4);
    if (sign > NEGATIVE) {
      cells.cannotHold(column, row, NOT_NUMBERS[sign]);
      continue;
    }
    valid[row] = 1;
    // Decimal digits of the unscaled value that are still to come.
    let left = (view.getInt16(at + 2) + 1) * 4 + scale;
    let next = at + 8;
    const base = row * width;
    if (left > MAX_EXACT_DIGITS && precision > MAX_EXACT_DIGITS) {
      for (; next < end && left >= 4; next += 2, left -= 4) wide.add(view.getUint16(next), left - 4);
      if (next < end) wide.add((view.getUint16(next) / POWERS_OF_TEN[4 - left]) | 0, 0);
      wide.store(words, row, width, sign === NEGATIVE);
      continue;
    }
    let value = 0;
    if (length <= 14) {
      // Up to three digits, as money has, without a loop: the processor cannot guess how long each amount is.
      const one = view.getUint16(next) & ((8 - length) >> 31);
      const two = view.getUint16(next + 2) & ((10 - length) >> 31);
      const three = view.getUint16(next + 4) & ((12 - length) >> 31);
      const digits = (Math.imul(one, 10_000) + two) * 10_000 + three;
      value = Math.floor(digits * SHIFTS[left] + 0.5);
    } else {
      for (; next < end && left >= 4; next += 2, left -= 4) value = value * 10_000 + view.getUint16(next);
      value *= POWERS_OF_TEN[left];
      if (next < end) value += view.getUint16(next) / POWERS_OF_TEN[4 - left];
    }
    if (sign === NEGATIVE) value = -value;
    const high = Math.floor(value / 2 ** 32);
    words[base] = value;
    words[base + 1] = high;
    if (width === 4) words[base + 2] = words[base + 3] = high >> 31;
  }
}
