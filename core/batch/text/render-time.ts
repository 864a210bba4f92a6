import type { Column } from '../column.ts';
import type { ByteBuffer } from '../byte-buffer.ts';
import { FOUR_DIGITS, putDigits, putSixDigits, SCALAR_ROOM } from './render-number.ts';

const DAYS_PER_ERA = 146_097;
const DAYS_FROM_YEAR_0_MARCH = 719_468;

function twoDigits(value: number): number {
  return FOUR_DIGITS[value] >> 16;
}

/** Years are astronomical, as in ISO 8601: 0000 is 1 BC, and earlier ones have a minus sign. */
function putAnyDate(view: DataView, start: number, days: number): number {
  // Counted in 400-year eras of years that start in March, which puts the leap day last.
  const era = Math.floor((days + DAYS_FROM_YEAR_0_MARCH) / DAYS_PER_ERA);
  const quarterDays = 4 * (days + DAYS_FROM_YEAR_0_MARCH - era * DAYS_PER_ERA) + 3;
  const century = (quarterDays / DAYS_PER_ERA) | 0;
  const inCentury = (quarterDays % DAYS_PER_ERA) | 3;
  const dayOfYear = (inCentury % 1461) >> 2;
  const fromMarch = ((5 * dayOfYear + 2) / 153) | 0;
  const day = dayOfYear - (((153 * fromMarch + 2) / 5) | 0) + 1;
  const month = fromMarch < 10 ? fromMarch + 3 : fromMarch - 9;
  const year = era * 400 + century * 100 + ((inCentury / 1461) | 0) + (month <= 2 ? 1 : 0);

  let at = start;
  if (year < 0) view.setUint8(at++, 0x2d);
  if (Math.abs(year) > 9999) {
    at = putDigits(view, at, Math.abs(year));
  } else {
    view.setInt32(at, FOUR_DIGITS[Math.abs(year)], true);
    at += 4;
  }
  view.setInt32(at, 0x2d00002d | (twoDigits(month) << 8), true);
  view.setInt16(at + 4, twoDigits(day), true);
  return at + 6;
}

// A table's dates span a few thousand days, so each is worked out once. A slot is the day and its ten bytes.
const SLOTS = 1 << 15;
const knownDates = new Int32Array(SLOTS * 4);

function putDate(view: DataView, at: number, days: number): number {
  const slot = (days & (SLOTS - 1)) * 4;
  if (knownDates[slot] === days && knownDates[slot + 1] !== 0) {
    view.setInt32(at, knownDates[slot + 1], true);
    view.setInt32(at + 4, knownDates[slot + 2], true);
    view.setInt32(at + 8, knownDates[slot + 3], true);
    return at + 10;
  }
  const end = putAnyDate(view, at, days);
  if (end === at + 10) {
    knownDates[slot] = days;
    for (let word = 0; word < 3; word++) knownDates[slot + 1 + word] = view.getInt32(at + word * 4, true);
  }
  return end;
}

export function renderDate(column: Column, row: number, out: ByteBuffer): void {
  out.reserve(SCALAR_ROOM);
  out.length = putDate(out.view, out.length, column.words[row]);
}

/** A timestamp's whole seconds since 1970, rounded down. */
export function epochSeconds({ words }: Column, row: number): number {
  // 2^32 microseconds are 4294 seconds and 967296 microseconds; split so, every step is exact in a double.
  const high = words[row * 2 + 1];
  return high * 4294 + Math.floor((high * 967_296 + (words[row * 2] >>> 0)) / 1e6);
}

/** A timestamp's microseconds after its `epochSeconds`. They are under 2^32, so the low words settle them. */
export function microsPast({ words }: Column, row: number, seconds: number): number {
  return (words[row * 2] - Math.imul(seconds, 1e6)) | 0;
}

/** As `java.sql.Timestamp` prints: no offset, and a fraction without trailing zeros that keeps one digit. */
export function renderTimestamp(column: Column, row: number, out: ByteBuffer): void {
  out.reserve(SCALAR_ROOM);
  const { view } = out;
  const seconds = epochSeconds(column, row);
  const micros = microsPast(column, row, seconds);
  const days = Math.floor(seconds / 86_400);
  const ofDay = (seconds - days * 86_400) | 0;
  const minutes = (ofDay / 60) | 0;
  const hour = (minutes / 60) | 0;

  let at = putDate(view, out.length, days | 0);
  view.setInt32(at, 0x3a000020 | (twoDigits(hour) << 8), true);
  view.setInt32(at + 4, 0x3a0000 | twoDigits(minutes - hour * 60), true);
  view.setInt32(at + 7, 0x302e0000 | twoDigits(ofDay - minutes * 60), true);
  if (micros === 0) {
    at += 11;
  } else {
    at = putSixDigits(view, at + 10, micros);
    while (view.getUint8(at - 1) === 0x30) at--;
  }
  out.length = at;
}
