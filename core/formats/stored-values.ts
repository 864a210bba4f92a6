// The ways of storing a value that Parquet and Avro have in common, turned into the values of a batch.
import { isUtf8 } from 'node:buffer';
import type { Column } from '../batch/column.ts';
import { setTimestamp } from '../batch/text/parse-time.ts';
import { placePoint } from '../batch/text/render-number.ts';
import { ByteBuffer } from '../batch/byte-buffer.ts';
import { MAX_DECIMAL_PRECISION, type ScalarType } from '../batch/types.ts';

/** A value that is sound in its file, but has no exact counterpart. The message begins with the value. */
export class Unrepresentable extends Error {}

export const TICKS_PER_SECOND = { MILLIS: 1e3, MICROS: 1e6, NANOS: 1e9 };

/** Beyond this a claimed precision is corrupt: PostgreSQL's own limit is 1,000. */
const MAX_TEXT_DECIMAL_PRECISION = 4096;

/** A decimal too wide for a batch is its exact text. */
export function decimalType(precision: number, scale: number): ScalarType {
  const isSound = Number.isInteger(precision) && Number.isInteger(scale) && scale >= 0 && scale <= precision;
  if (!isSound || precision < 1 || precision > MAX_TEXT_DECIMAL_PRECISION)
    throw new Error(`decimal(${precision},${scale}) is no valid type`);
  return precision <= MAX_DECIMAL_PRECISION ? { kind: 'decimal', precision, scale } : { kind: 'string' };
}

const ZERO = 0x30;
const text = new ByteBuffer();

/** Stores a big-endian two's complement number of any length, in a column of the type that `decimalType` gave. */
export function setBigEndian(
  column: Column,
  row: number,
  bytes: Buffer,
  start: number,
  end: number,
  scale: number,
): void {
  const { words, width } = column;
  const sign = start < end ? (bytes[start] << 24) >> 31 : 0;
  if (width === 0) {
    if (Math.max(end - start, Math.abs(scale)) > MAX_TEXT_DECIMAL_PRECISION)
      throw new Error('a decimal is longer than its type');
    text.length = 0;
    text.appendAscii(
      String(BigInt.asIntN((end - start) * 8, BigInt(`0x0${bytes.toString('hex', start, end)}`))),
    );
    if (scale < 0 && text.bytes[0] !== ZERO) text.appendAscii('0'.repeat(-scale));
    text.reserve(scale + 2);
    if (scale > 0) placePoint(text, 0, scale);
    return column.setBytes(row, text.bytes, 0, text.length);
  }
  let at = end;
  for (let index = 0; index < width; index++, at -= 4) {
    let word = sign;
    for (let byte = Math.max(start, at - 4); byte < at; byte++) word = (word << 8) | bytes[byte];
    words[row * width + index] = word;
  }
  let fits = words[row * width + width - 1] >> 31 === sign;
  while (at > start) fits = bytes[--at] === (sign & 0xff) && fits;
  if (!fits) throw new Error('a decimal is longer than its type');
}

/** What `divide` found. The nanoseconds are never negative. */
const quotient = { seconds: 0.5, nanos: 0.5 };

/** Long division in 16-bit digits, because a 64-bit count of ticks need not be exact as a double. */
function divide(low: number, high: number, perSecond: number): void {
  const upper = high * 2 ** 16 + (low >>> 16);
  const whole = Math.floor(upper / perSecond);
  const rest = (upper - whole * perSecond) * 2 ** 16 + (low & 0xffff);
  const carried = Math.floor(rest / perSecond);
  quotient.seconds = whole * 2 ** 16 + carried;
  quotient.nanos = (rest - carried * perSecond) * (1e9 / perSecond);
}

/** Stores a timestamp given as a 64-bit count of ticks since 1970. */
export function setTicks(column: Column, row: number, low: number, high: number, perSecond: number): void {
  divide(low, high, perSecond);
  setInstant(column, row, quotient.seconds, quotient.nanos);
}

/** Stores nanoseconds since 1970 as JSON spells a timestamp, since inside a nested value no digit need go. */
export function setNanosText(column: Column, row: number, low: number, high: number, isUtc: boolean): void {
  divide(low, high, TICKS_PER_SECOND.NANOS);
  setInstantText(column, row, quotient.seconds, quotient.nanos, isUtc);
}

export function setInstantText(
  column: Column,
  row: number,
  seconds: number,
  nanos: number,
  isUtc: boolean,
): void {
  setAscii(column, row, spellInstant(seconds, nanos).replace(/\.?0{1,9}$/, '') + (isUtc ? 'Z' : ''));
}

function spellInstant(seconds: number, nanos: number): string {
  return `${new Date(seconds * 1000).toJSON()?.slice(0, -4)}${String(nanos).padStart(9, '0')}`;
}

export function setInstant(column: Column, row: number, seconds: number, nanos: number): void {
  if (nanos % 1000 !== 0) {
    const value = spellInstant(seconds, nanos);
    throw new Unrepresentable(`${value} is finer than a microsecond. Write the file with microseconds`);
  }
  if (!setTimestamp(column, row, seconds, nanos / 1000))
    throw new Unrepresentable(`${seconds} seconds from 1970 is out of a timestamp's range`);
}

/** Stores ticks since midnight as text, the way that a database's time is kept. */
export function setTimeOfDay(column: Column, row: number, ticks: number, perSecond: number): void {
  if (ticks < 0 || ticks > 86_400 * perSecond) throw new Unrepresentable(`${ticks} is no time of day`);
  setClock(column, row, '', Math.floor(ticks / perSecond), (ticks % perSecond) * (1e9 / perSecond));
}

/** Stores a 64-bit count of ticks as hours, minutes and seconds, which is what both an interval and a time take. */
export function setDuration(column: Column, row: number, low: number, high: number, perSecond: number): void {
  divide(low, high, perSecond);
  const { seconds, nanos } = quotient;
  if (!Number.isSafeInteger(seconds))
    throw new Unrepresentable(`A duration of ${seconds} seconds is out of range`);
  if (seconds >= 0) setClock(column, row, '', seconds, nanos);
  else setClock(column, row, '-', nanos === 0 ? -seconds : -seconds - 1, (1e9 - nanos) % 1e9);
}

export function setMonths(column: Column, row: number, months: number): void {
  setAscii(column, row, `${months} mons`);
}

/** Stores months, days and milliseconds, each as 32 little-endian bits, as an interval's text. */
export function setIntervalText(column: Column, row: number, bytes: Buffer, start: number): void {
  const [months, days, ms] = [0, 4, 8].map((at) => bytes.readUInt32LE(start + at));
  const prefix = (months ? `${months} mons ` : '') + (days ? `${days} days ` : '');
  setClock(column, row, prefix, Math.floor(ms / 1000), (ms % 1000) * 1e6);
}

export function setClock(column: Column, row: number, prefix: string, seconds: number, nanos: number): void {
  const parts = [seconds / 3600, (seconds % 3600) / 60, seconds % 60];
  const clock = parts.map((part) => String(Math.floor(part)).padStart(2, '0')).join(':');
  const fraction = nanos > 0 ? `.${String(nanos).padStart(9, '0').replace(/0+$/, '')}` : '';
  setAscii(column, row, prefix + clock + fraction);
}

function setAscii(column: Column, row: number, value: string): void {
  text.length = 0;
  text.appendAscii(value);
  column.setBytes(row, text.bytes, 0, text.length);
}

const HEX = Buffer.from('0123456789abcdef');
const UUID_TEXT = Buffer.alloc(36, '-');
const UUID_PLACES = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];

export function setUuid(column: Column, row: number, bytes: Buffer, start: number): void {
  for (let index = 0; index < 16; index++) {
    UUID_TEXT[UUID_PLACES[index]] = HEX[bytes[start + index] >> 4];
    UUID_TEXT[UUID_PLACES[index] + 1] = HEX[bytes[start + index] & 15];
  }
  column.setBytes(row, UUID_TEXT, 0, UUID_TEXT.length);
}

/** Other writers do not all check that their strings are UTF-8, and a batch's must be. */
export function checkUtf8({ bytes, offsets }: Column, from: number, to: number): void {
  const end = offsets[to];
  let isSound = isUtf8(bytes.subarray(offsets[from], end));
  // Two broken strings can make one sound character between them.
  for (let row = from; row < to && isSound; row++)
    isSound = offsets[row] === end || (bytes[offsets[row]] & 0xc0) !== 0x80;
  if (isSound) return;
  let row = from;
  while (isUtf8(bytes.subarray(offsets[row], offsets[row + 1]))) row++;
  const hex = bytes.toString('hex', offsets[row], Math.min(offsets[row + 1], offsets[row] + 32));
  throw new Unrepresentable(`The string of the bytes ${hex} is not UTF-8`);
}
