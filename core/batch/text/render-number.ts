import type { Column } from '../column.ts';
import { nearestFloat32, POWERS_OF_TEN } from './parse-number.ts';
import type { ByteBuffer } from '../byte-buffer.ts';

/** Room for any number, date or timestamp, and for the word-sized stores that run past its end. */
export const SCALAR_ROOM = 64;

const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;

/** The four digits of 0 to 9999, ready for one little-endian store. */
export const FOUR_DIGITS = new Int32Array(10_000);
for (let n = 0; n < 10_000; n++) {
  FOUR_DIGITS[n] =
    0x30303030 | (n / 1000) | (((n / 100) % 10) << 8) | (((n / 10) % 10) << 16) | ((n % 10) << 24);
}

function putLeadingGroup(view: DataView, at: number, group: number): number {
  const digits = group < 100 ? (group < 10 ? 1 : 2) : group < 1000 ? 3 : 4;
  view.setInt32(at, FOUR_DIGITS[group] >> (32 - digits * 8), true);
  return at + digits;
}

function putUpToEightDigits(view: DataView, at: number, value: number): number {
  if (value < 10_000) return putLeadingGroup(view, at, value);
  const high = (value / 10_000) | 0;
  const next = putLeadingGroup(view, at, high);
  view.setInt32(next, FOUR_DIGITS[value - high * 10_000], true);
  return next + 4;
}

/** Stores a whole number from 0 to 2^53, and gives the position after it. */
export function putDigits(view: DataView, at: number, value: number): number {
  if (value < 1e8) return putUpToEightDigits(view, at, value | 0);
  const high = Math.floor(value / 1e8);
  const low = (value - high * 1e8) | 0;
  const middle = (low / 10_000) | 0;
  const next = putUpToEightDigits(view, at, high | 0);
  view.setInt32(next, FOUR_DIGITS[middle], true);
  view.setInt32(next + 4, FOUR_DIGITS[low - middle * 10_000], true);
  return next + 8;
}

/** Stores 0 to 999999 with its leading zeros. */
export function putSixDigits(view: DataView, at: number, value: number): number {
  const high = (value / 10_000) | 0;
  view.setInt16(at, FOUR_DIGITS[high] >> 16, true);
  view.setInt32(at + 2, FOUR_DIGITS[value - high * 10_000], true);
  return at + 6;
}

function appendSafeInteger(out: ByteBuffer, value: number): void {
  out.reserve(SCALAR_ROOM);
  let at = out.length;
  if (value < 0) out.view.setUint8(at++, MINUS);
  out.length = putDigits(out.view, at, Math.abs(value));
}

export function renderInt32(column: Column, row: number, out: ByteBuffer): void {
  appendSafeInteger(out, column.words[row]);
}

/** An int64, or the unscaled value of a decimal. */
export function renderWideInteger(column: Column, row: number, out: ByteBuffer): void {
  const { words, width } = column;
  const first = row * width;
  const high = words[first + 1];
  const low = words[first];
  if (high === 0 && width === 2 && low >= 0 && low < 1e8) {
    out.reserve(SCALAR_ROOM);
    out.length = putUpToEightDigits(out.view, out.length, low);
    return;
  }
  const sign = high >> 31;
  const fitsDouble =
    high >> 21 === sign && (width === 2 || (words[first + 2] === sign && words[first + 3] === sign));
  if (fitsDouble) appendSafeInteger(out, high * 2 ** 32 + (low >>> 0));
  else appendLimbs(out, words, first, width);
}

const limbs = new Uint32Array(4);
const groups = new Int32Array(7);

/** Long division by a million, the largest power of ten whose steps stay exact in a double. */
function appendLimbs(out: ByteBuffer, words: Int32Array, first: number, width: number): void {
  out.reserve(SCALAR_ROOM);
  const sign = words[first + width - 1] >> 31;
  for (let limb = 0; limb < 4; limb++) limbs[limb] = limb < width ? words[first + limb] : sign;
  let at = out.length;
  if (sign !== 0) {
    negateLimbs(limbs);
    out.bytes[at++] = MINUS;
  }
  let count = 0;
  for (let top = width - 1; top >= 0;) {
    let rest = 0;
    for (let limb = top; limb >= 0; limb--) {
      const part = rest * 2 ** 32 + limbs[limb];
      const quotient = Math.floor(part / 1e6);
      limbs[limb] = quotient;
      rest = part - quotient * 1e6;
    }
    groups[count++] = rest;
    while (top >= 0 && limbs[top] === 0) top--;
  }
  at = putDigits(out.view, at, groups[--count]);
  while (count > 0) at = putSixDigits(out.view, at, groups[--count]);
  out.length = at;
}

/** Makes the last `scale` digits of the integer that begins at `start` a fraction. */
export function placePoint(out: ByteBuffer, start: number, scale: number): void {
  const { bytes, length } = out;
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (length - first > scale) {
    for (let at = length; at > length - scale; at--) bytes[at] = bytes[at - 1];
    bytes[length - scale] = POINT;
    out.length = length + 1;
    return;
  }
  const end = first + 2 + scale;
  for (let at = end - 1, from = length - 1; at >= first; at--, from--) {
    bytes[at] = from >= first ? bytes[from] : ZERO;
  }
  bytes[first + 1] = POINT;
  out.length = end;
}

const bits = new Int32Array(2);
const asFloat32 = new Float32Array(bits.buffer);
const asFloat64 = new Float64Array(bits.buffer);

export function renderFloat32(column: Column, row: number, out: ByteBuffer): void {
  bits[0] = column.words[row];
  const value = asFloat32[0];
  if (isPlain(value)) {
    for (let scale = Math.max(0, 6 - wholeDigits(value)); ; scale++) {
      const scaled = value * POWERS_OF_TEN[scale];
      let digits = Math.round(scaled);
      if (digits - scaled === 0.5 && digits % 2 !== 0) digits--;
      if (Math.fround(digits / POWERS_OF_TEN[scale]) === value) return appendPlain(out, digits, scale);
    }
  }
  if (value === 0 || !Number.isFinite(value)) return appendSpecial(out, value);
  let fractionDigits = 1;
  while (nearestFloat32(value.toExponential(fractionDigits)) !== value) fractionDigits++;
  appendScientific(out, value.toExponential(fractionDigits));
}

export function renderFloat64(column: Column, row: number, out: ByteBuffer): void {
  bits[0] = column.words[row * 2];
  bits[1] = column.words[row * 2 + 1];
  const value = asFloat64[0];
  if (isPlain(value)) {
    // No two decimals of 15 digits share a double, so one that reads back is the shortest, but for its zeros.
    const scale = 15 - wholeDigits(value);
    const digits = Math.round(value * POWERS_OF_TEN[scale]);
    if (digits / POWERS_OF_TEN[scale] === value) appendPlain(out, digits, scale);
    else out.appendAscii(String(value));
  } else if (value === 0 || !Number.isFinite(value)) {
    appendSpecial(out, value);
  } else {
    const text = value.toExponential();
    appendScientific(out, text.includes('.') ? text : value.toExponential(1));
  }
}

/** Whether Java writes the number without an exponent. */
function isPlain(value: number): boolean {
  return Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7;
}

/** The digits before the point: 0 from 0.1 up to 1, and fewer below. */
function wholeDigits(value: number): number {
  const size = Math.abs(value);
  if (size < 1) return size < 0.01 ? -2 : size < 0.1 ? -1 : 0;
  let digits = 1;
  while (size >= POWERS_OF_TEN[digits]) digits++;
  return digits;
}

function appendPlain(out: ByteBuffer, digits: number, scale: number): void {
  const start = out.length;
  appendSafeInteger(out, digits);
  if (scale === 0) return out.appendAscii('.0');
  placePoint(out, start, scale);
  const { bytes } = out;
  let end = out.length;
  while (bytes[end - 1] === ZERO && bytes[end - 2] !== POINT) end--;
  out.length = end;
}

function appendSpecial(out: ByteBuffer, value: number): void {
  out.appendAscii(value !== 0 ? String(value) : Object.is(value, 0) ? '0.0' : '-0.0');
}

function appendScientific(out: ByteBuffer, exponential: string): void {
  out.appendAscii(exponential.replace(/e\+?/, 'E'));
}

function negateLimbs(limbs: Uint32Array): void {
  let carry = 1;
  for (let limb = 0; limb < limbs.length; limb++) {
    limbs[limb] = ~limbs[limb] + carry;
    if (limbs[limb] !== 0) carry = 0;
  }
}
