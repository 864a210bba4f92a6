import { Column } from '../../batch/column.ts';
import { copyShort, SHORT_BYTES, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import type { Cells } from './cells.ts';
import { decodeNumeric } from './decimals.ts';
import type { Wire } from './types.ts';

type Decoder = (cells: Cells, column: Column) => void;

/** PostgreSQL counts from 2000-01-01. */
const EPOCH_DAYS = 10_957;
const EPOCH_MICROS = EPOCH_DAYS * 86_400_000_000;
const EPOCH_HIGH = Math.floor(EPOCH_MICROS / 2 ** 32) | 0;
const EPOCH_LOW = (EPOCH_MICROS % 2 ** 32) | 0;
const MAX_INT32 = 0x7fffffff;
const MIN_INT32 = -0x80000000;
const DASH = 0x2d;
const UUID_LENGTH = 36;

/** Booleans, bit(1) and smallints, told apart by their length. */
function decodeSmall({ input: { view }, cursors, count, first }: Cells, { valid, words }: Column): void {
  for (let cell = 0; cell < count; cell++) {
    const at = cursors[cell] + 4;
    const length = view.getInt32(at - 4);
    valid[first + cell] = length < 0 ? 0 : 1;
    cursors[cell] = length < 0 ? at : at + length;
    if (length === 1) words[first + cell] = view.getUint8(at);
    else if (length === 2) words[first + cell] = view.getInt16(at);
    else if (length > 0) words[first + cell] = view.getUint8(at + 4) >> 7;
  }
}

/** Integers, floats and oids of four bytes. */
function decodeFour({ input: { view }, cursors, count, first }: Cells, { valid, words, width }: Column) {
  // An oid is unsigned, so it widens to an int64 whose high word is zero.
  if (width === 2) words.fill(0, first * 2, (first + count) * 2);
  for (let cell = 0; cell < count; cell++) {
    const at = cursors[cell];
    if (view.getInt8(at) < 0) {
      valid[first + cell] = 0;
      cursors[cell] = at + 4;
    } else {
      valid[first + cell] = 1;
      words[(first + cell) * width] = view.getInt32(at + 4);
      cursors[cell] = at + 8;
    }
  }
}

function decodeEight({ input: { view }, cursors, count, first }: Cells, { valid, words }: Column): void {
  for (let cell = 0; cell < count; cell++) {
    const at = cursors[cell];
    const row = first + cell;
    if (view.getInt8(at) < 0) {
      valid[row] = 0;
      cursors[cell] = at + 4;
    } else {
      valid[row] = 1;
      words[row * 2] = view.getInt32(at + 8);
      words[row * 2 + 1] = view.getInt32(at + 4);
      cursors[cell] = at + 12;
    }
  }
}

function decodeDate(cells: Cells, column: Column): void {
  decodeFour(cells, column);
  const { valid, words } = column;
  for (let row = cells.first, end = row + cells.count; row < end; row++) {
    if (valid[row] === 0) continue;
    const days = words[row];
    if (days === MAX_INT32 || days === MIN_INT32)
      cells.cannotHold(column, row, days > 0 ? 'infinity' : '-infinity');
    else words[row] = days + EPOCH_DAYS;
  }
}

function decodeTimestamp(cells: Cells, column: Column): void {
  decodeEight(cells, column);
  const { valid, words } = column;
  for (let row = cells.first, end = row + cells.count; row < end; row++) {
    if (valid[row] === 0) continue;
    const low = (words[row * 2] + EPOCH_LOW) | 0;
    const high = words[row * 2 + 1];
    // The carry, without a branch: it is as good as random, and the processor would guess wrong half the time.
    const carry = ((words[row * 2] & EPOCH_LOW) | ((words[row * 2] | EPOCH_LOW) & ~low)) >>> 31;
    const shifted = (high + EPOCH_HIGH + carry) | 0;
    if (shifted < high || high === MIN_INT32) {
      cells.cannotHold(column, row, distantTimestamp(high, words[row * 2]));
    } else {
      words[row * 2] = low;
      words[row * 2 + 1] = shifted;
    }
  }
}

/** The server's range ends 30 years after that of 64-bit microseconds since 1970. */
function distantTimestamp(high: number, low: number): string {
  if (high === MIN_INT32) return '-infinity';
  if (high === MAX_INT32) return 'infinity';
  // Beyond a Date's range too, but the calendar repeats every 400 years.
  const cycle = 146_097n * 86_400_000n;
  const milliseconds = ((BigInt(high) << 32n) + BigInt(low >>> 0)) / 1000n;
  const text = new Date(Number(milliseconds % cycle) + EPOCH_MICROS / 1000).toISOString();
  return `${Number(milliseconds / cycle) * 400 + Number(text.slice(0, 4))}${text.slice(4, 10)} ${text.slice(11, 19)}`;
}

function decodeBytes(cells: Cells, column: Column, skip = 0): void {
  const { cursors, count, first } = cells;
  const { view, bytes } = cells.input;
  for (let cell = 0; cell < count;) {
    column.reserveBytes(column.offsets[first + cell] + SHORT_BYTES + SLACK);
    cell = decodeShortBytes(cells, column, createView(column.bytes), skip, cell);
    for (; cell < count && view.getInt32(cursors[cell]) > SHORT_BYTES; cell++) {
      const at = cursors[cell] + 4;
      cursors[cell] = at + view.getInt32(at - 4);
      column.setBytes(first + cell, bytes, at + skip, cursors[cell]);
    }
  }
}

/** Stops at a long value, or when room runs out. With no call in it, the loop keeps its arrays in registers. */
function decodeShortBytes(
  { input: { view }, cursors, count, first }: Cells,
  { valid, offsets }: Column,
  target: DataView,
  skip: number,
  cell: number,
): number {
  const longest = SHORT_BYTES | 0;
  const last = (target.byteLength - longest - SLACK) | 0;
  for (let to = offsets[first + cell]; cell < count && to <= last; cell++) {
    const at = cursors[cell] + 4;
    const length = view.getInt32(at - 4);
    if (length > longest) break;
    if (length < 0) {
      valid[first + cell] = 0;
      cursors[cell] = at;
    } else {
      copyShort(target, to, view, at + skip, at + length);
      to += length - skip;
      valid[first + cell] = 1;
      cursors[cell] = at + length;
    }
    offsets[first + cell + 1] = to;
  }
  return cell;
}

function decodeUuid({ input: { view }, cursors, count, first }: Cells, column: Column): void {
  const { valid, offsets } = column;
  let to = offsets[first];
  column.reserveBytes(to + count * UUID_LENGTH);
  column.bytes.fill(DASH, to, to + count * UUID_LENGTH);
  const target = createView(column.bytes);
  for (let cell = 0; cell < count; cell++) {
    const at = cursors[cell] + 4;
    const isNull = view.getInt8(at - 4) < 0;
    valid[first + cell] = isNull ? 0 : 1;
    cursors[cell] = isNull ? at : at + 16;
    if (!isNull) {
      const one = view.getInt32(at);
      const two = view.getInt32(at + 4);
      const three = view.getInt32(at + 8);
      const four = view.getInt32(at + 12);
      target.setInt32(to, toHexDigits(one >> 16));
      target.setInt32(to + 4, toHexDigits(one));
      target.setInt32(to + 9, toHexDigits(two >> 16));
      target.setInt32(to + 14, toHexDigits(two));
      target.setInt32(to + 19, toHexDigits(three >> 16));
      target.setInt32(to + 24, toHexDigits(three));
      target.setInt32(to + 28, toHexDigits(four >> 16));
      target.setInt32(to + 32, toHexDigits(four));
      to += UUID_LENGTH;
    }
    offsets[first + cell + 1] = to;
  }
}

/** The low 16 bits as four hexadecimal digits, one in each byte. */
function toHexDigits(bits: number): number {
  const pairs = ((bits & 0xff00) << 8) | (bits & 0xff);
  const digits = ((pairs << 4) | pairs) & 0x0f0f0f0f;
  const letters = ((digits + 0x06060606) >> 4) & 0x01010101;
  return (digits + 0x30303030 + Math.imul(letters, 39)) | 0;
}

const DECODERS: Record<Wire, Decoder> = {
  small: decodeSmall,
  four: decodeFour,
  eight: decodeEight,
  numeric: decodeNumeric,
  date: decodeDate,
  timestamp: decodeTimestamp,
  bytes: decodeBytes,
  // A version byte, and then the text.
  jsonb: (cells, column) => decodeBytes(cells, column, 1),
  uuid: decodeUuid,
};

export function decoderFor(wire: Wire, list: boolean): Decoder {
  return list ? listDecoder(DECODERS[wire]) : DECODERS[wire];
}

/** An array is its number of dimensions, two other words, each dimension's size and lower bound, and then its cells. */
function listDecoder(decodeItems: Decoder): Decoder {
  const starts = new Column({ kind: 'int32' }, 0);
  return (cells, column) => {
    const { input, cursors, count, first } = cells;
    const { view } = input;
    const { valid, offsets, items } = column;
    let found = 0;
    for (let cell = 0; cell < count; cell++) {
      const row = first + cell;
      const at = cursors[cell] + 4;
      const length = view.getInt32(at - 4);
      cursors[cell] = at + Math.max(0, length);
      const dimensions = length < 0 ? 0 : view.getInt32(at);
      const size = dimensions === 1 ? view.getInt32(at + 12) : 0;
      starts.reserveRows(found + size);
      for (let item = 0, next = at + 20; item < size; item++, next += 4 + Math.max(0, view.getInt32(next)))
        starts.words[found++] = next;
      valid[row] = length < 0 ? 0 : 1;
      offsets[row + 1] = offsets[row] + size;
      if (dimensions > 1) cells.cannotHold(column, row, describeShape(view, at, dimensions));
    }
    if (!items || found === 0) return;
    items.reserveRows(offsets[first] + found);
    decodeItems({ ...cells, cursors: starts.words, count: found, first: offsets[first] }, items);
  };
}

function describeShape(view: DataView, at: number, dimensions: number): string {
  const sizes = Array.from({ length: dimensions }, (_, dimension) => view.getInt32(at + 12 + dimension * 8));
  return `a ${dimensions}-dimensional array of ${sizes.join(' by ')}`;
}
