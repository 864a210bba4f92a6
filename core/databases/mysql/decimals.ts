import { exactNumberParser, MAX_EXACT_DIGITS, setSafeInteger } from '../../batch/text/parse-number.ts';
import { MAX_INT64_DECIMAL_PRECISION } from '../../batch/types.ts';
import { WideInteger } from '../../batch/wide-integer.ts';
import type { Tally } from '../wire/row-stream.ts';
import type { Decoder } from './rows.ts';

const MINUS = 0x2d;
const POINT = 0x2e;

/** The number that the last `count` of the four bytes before `end` spell, or -1 if one of them is no digit. */
function digitsBefore(view: DataView, end: number, count: number): number {
  const digits = (view.getInt32(end - 4) ^ 0x30303030) & ~((-1 << (count * 4)) << (count * 4));
  if (((digits | (digits + 0x06060606)) & 0xf0f0f0f0) !== 0) return -1;
  const pairs = ((digits >> 8) & 0x00ff00ff) * 10 + (digits & 0x00ff00ff);
  return (pairs >> 16) * 100 + (pairs & 0xffff);
}

const wide = new WideInteger();

/** Adds the digits from `start` up to `end` to `wide`, the last at `exponent`. False if one of them is no digit. */
function addDigits(view: DataView, start: number, end: number, exponent: number): boolean {
  let all = 0;
  for (; end > start; end -= 4, exponent += 4) {
    const group = digitsBefore(view, end, Math.min(4, end - start));
    wide.add(group, exponent);
    all |= group;
  }
  return all >= 0;
}

/** Decimals come as text, nearly always at the column's scale; the general parser takes the rest. */
export function decimalDecoder(precision: number, scale: number, name: string, tally: Tally): Decoder {
  const parse = exactNumberParser(precision, scale);
  const limit = 10 ** Math.min(precision, MAX_EXACT_DIGITS);
  const hasShortForm = scale >= 1 && scale <= 4 && precision >= 9 && precision <= MAX_INT64_DECIMAL_PRECISION;
  const unit = 10 ** Math.min(scale, 4);
  return ({ bytes, view, cursors, first, end }, column) => {
    const { valid, words, width } = column;
    for (let row = first; row < end; row++) {
      if (valid[row] === 0) continue;
      const start = cursors[row] + 1;
      const stop = start + view.getUint8(start - 1);
      cursors[row] = stop;
      const whole = stop - start - scale - 1;
      if (
        hasShortForm &&
        whole >= 1 &&
        whole <= 9 - scale &&
        start >= 8 &&
        view.getUint8(start + whole) === POINT
      ) {
        // Money: no loop, because a processor cannot guess how long each amount is.
        const upper = digitsBefore(view, start + whole - 4, Math.max(0, whole - 4));
        const lower = digitsBefore(view, start + whole, Math.min(4, whole));
        const fraction = digitsBefore(view, stop, scale);
        if ((upper | lower | fraction) >= 0) {
          words[row * 2] = Math.imul(upper * 10_000 + lower, unit) + fraction;
          words[row * 2 + 1] = 0;
          continue;
        }
      }
      const negative = view.getUint8(start) === MINUS;
      const point = scale === 0 ? stop : stop - scale - 1;
      const firstDigit = negative ? start + 1 : start;
      const digits = point - firstDigit + scale;
      let usual = scale === 0 || (point > start && view.getUint8(point) === POINT);
      if (usual && digits > MAX_EXACT_DIGITS && digits <= precision) {
        usual = addDigits(view, firstDigit, point, scale) && addDigits(view, point + 1, stop, 0);
        wide.store(words, row, width, negative);
        if (usual) continue;
      }
      let value = 0;
      for (let at = firstDigit; at < stop; at++) {
        if (at === point) continue;
        const digit = view.getUint8(at) - 0x30;
        if (digit >>> 0 > 9) usual = false;
        value = value * 10 + digit;
      }
      if (usual && value < limit) setSafeInteger(column, row, negative ? -value : value);
      else if (parse(bytes, start, stop, column, row))
        tally.cannotHold(name, column, row, bytes.toString('latin1', start, stop));
    }
  };
}
