// Version 2 of the run-length encoding of integers. Patched runs are never written.
import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import { appendVarint, appendZigzag } from '../binary.ts';
import { DELTA, DIRECT, LONGEST_RUN, SHORTEST_REPEAT, WIDTHS } from './runs.ts';

/** A shorter run saves less than the headers around it take. */
const SHORTEST_RUN = 24;
const LONGEST_SHORT_REPEAT = 10;

/** For each number of bits, the code of the next width that readers unpack quickly and codecs compress well. */
const CODES = Uint8Array.from({ length: 65 }, (_, bits) =>
  WIDTHS.indexOf(bits > 4 ? (bits + 7) & ~7 : bits > 2 ? 4 : Math.max(1, bits)),
);

/** Up to one run's values as 32 bits: themselves, or else their distances from the first. */
const narrowed = new Int32Array(LONGEST_RUN);
const packed = new Int32Array(LONGEST_RUN + 8);

/** `words` has `width` words for each value, which is 1 or 2. Values that are not signed have one. */
export function writeIntegers(
  out: ByteBuffer,
  words: Int32Array,
  width: number,
  count: number,
  isSigned: boolean,
): void {
  for (let from = 0; from < count; from += LONGEST_RUN) {
    const to = Math.min(count, from + LONGEST_RUN);
    // No split into runs takes more, with the slack that packing needs.
    out.reserve(LONGEST_RUN * 12);
    if (width === 1) writeBlock(out, words, from, to, isSigned);
    else if (narrow(words, from, to)) writeBlock(out, narrowed, 0, to - from, true);
    else writeWideBlock(out, words, from, to);
  }
}

export function writeConstant(out: ByteBuffer, value: number, count: number): void {
  for (; count > 0; count -= LONGEST_RUN) {
    out.reserve(16);
    writeRepeat(out, Math.min(count, LONGEST_RUN), value, value >> 31, true);
  }
}

/** Whether all values fit 32 bits. */
function narrow(words: Int32Array, from: number, to: number): boolean {
  let lost = 0;
  for (let row = from; row < to; row++) {
    const low = words[row << 1];
    narrowed[row - from] = low;
    lost |= words[(row << 1) | 1] ^ (low >> 31);
  }
  return lost === 0;
}

function writeBlock(out: ByteBuffer, values: Int32Array, from: number, to: number, isSigned: boolean): void {
  let literalFrom = from;
  for (let at = from; at + SHORTEST_RUN <= to;) {
    const step = (values[at + 1] - values[at]) | 0;
    let end = at + 2;
    if (((values[at + SHORTEST_RUN - 1] - values[at]) | 0) === Math.imul(step, SHORTEST_RUN - 1))
      while (end < to && ((values[end] - values[end - 1]) | 0) === step) end++;
    if (end - at < SHORTEST_RUN || values[at] + step * (end - at - 1) !== values[end - 1]) {
      at += 8;
      continue;
    }
    while (at > literalFrom && values[at] - values[at - 1] === step) at--;
    writeLiterals(out, values, literalFrom, at, isSigned);
    writeSteps(out, end - at, values[at], values[at] >> 31, step, isSigned);
    literalFrom = at = end;
  }
  writeLiterals(out, values, literalFrom, to, isSigned);
}

function writeLiterals(
  out: ByteBuffer,
  values: Int32Array,
  from: number,
  to: number,
  isSigned: boolean,
): void {
  if (from === to) return;
  const first = findDeltas(values, from, to);
  if (first < 0) return writeDirect(out, values, from, to, isSigned);
  const low = values[from];
  writeDeltas(out, values, from, first, to, low, low >> 31, isSigned);
}

function writeDirect(out: ByteBuffer, values: Int32Array, from: number, to: number, isSigned: boolean): void {
  const shift = isSigned ? 1 : 0;
  let bits = 0;
  for (let row = from; row < to; row++) {
    const value = values[row];
    bits |= packed[row - from] = (value << shift) ^ (value >> 31);
  }
  const code = CODES[32 - Math.clz32(bits)];
  writeHeader(out, DIRECT, code, to - from);
  pack(out, to - from, WIDTHS[code]);
}

/** The width of the steps that `findDeltas` left in `packed`. */
let deltaCode = 0;

/**
 * Where values only rise or only fall, in steps that are smaller than they are, gives the row before the first step that
 * is not zero, since the sign of a run's first step is that of all. Otherwise -1.
 */
function findDeltas(values: Int32Array, from: number, to: number, isWide = false): number {
  let first = from;
  while (first + 1 < to && values[first + 1] === values[from]) first++;
  if (to - first < 8) return -1;
  const flip = values[first + 1] > values[first] ? 0 : -1;
  let bits = 0;
  for (let row = first + 2; row < to; row++) {
    const [value, before] = [values[row] ^ flip, values[row - 1] ^ flip];
    if (value < before) return -1;
    bits |= packed[row - first - 2] = (value - before) | 0;
  }
  // The code 0 means that all steps are the same.
  deltaCode = CODES[32 - Math.clz32(bits | 2)];
  const size = Math.max(Math.abs(values[first]), Math.abs(values[to - 1]));
  return isWide || deltaCode < CODES[33 - Math.clz32(size)] ? first : -1;
}

/** Follows `findDeltas`. `low` and `high` are the value of the rows from `from` to `first`. */
function writeDeltas(
  out: ByteBuffer,
  values: Int32Array,
  from: number,
  first: number,
  to: number,
  low: number,
  high: number,
  isSigned: boolean,
): void {
  if (first > from) writeRepeat(out, first - from, low, high, isSigned);
  beginDeltas(out, deltaCode, to - first, low, high, isSigned);
  appendZigzag(out, values[first + 1] - values[first]);
  pack(out, to - first - 2, WIDTHS[deltaCode]);
}

/** Fewer than three values are a direct run, since some readers take two from any run of deltas. */
function writeRepeat(out: ByteBuffer, count: number, low: number, high: number, isSigned: boolean): void {
  if (count > LONGEST_SHORT_REPEAT) return writeSteps(out, count, low, high, 0, isSigned);
  const upper = isSigned ? zigzagHigh(low, high) : 0;
  const lower = isSigned ? (low << 1) ^ (high >> 31) : low;
  const size = Math.max(1, (countBits(lower, upper) + 7) >> 3);
  if (count < SHORTEST_REPEAT) writeHeader(out, DIRECT, CODES[size * 8], count);
  else out.appendByte(((size - 1) << 3) | (count - SHORTEST_REPEAT));
  for (let copies = count < SHORTEST_REPEAT ? count : 1; copies > 0; copies--)
    out.length = putBigEndian(out.view, out.length, lower, upper, size);
}

function writeSteps(
  out: ByteBuffer,
  count: number,
  low: number,
  high: number,
  step: number,
  isSigned: boolean,
): void {
  beginDeltas(out, 0, count, low, high, isSigned);
  appendZigzag(out, step);
}

function writeWideBlock(out: ByteBuffer, words: Int32Array, from: number, to: number): void {
  const [low, high] = [words[from * 2], words[from * 2 + 1]];
  const step = to - from > 1 ? (words[from * 2 + 2] - low) | 0 : 0;
  let [lost, uneven, lowerBits, upperBits] = [0, 0, 0, 0];
  for (let row = from; row < to; row++) {
    const ownLow = words[row << 1];
    const ownHigh = words[(row << 1) | 1];
    const distance = (ownLow - low) | 0;
    const borrow = ownLow >>> 0 < low >>> 0 ? 1 : 0;
    // Values at the two ends of the range are not near each other, though their difference wraps.
    lost |= (((ownHigh - high - borrow) | 0) ^ (distance >> 31)) | ((ownHigh ^ high) >> 31);
    narrowed[row - from] = distance;
    uneven |= distance ^ Math.imul(step, row - from);
    lowerBits |= (ownLow << 1) ^ (ownHigh >> 31);
    upperBits |= zigzagHigh(ownLow, ownHigh);
  }
  if ((lost | uneven) === 0 && to - from >= SHORTEST_RUN && Math.abs(step) < 2 ** 31 / LONGEST_RUN)
    return writeSteps(out, to - from, low, high, step, true);
  const first = lost === 0 ? findDeltas(narrowed, 0, to - from, true) : -1;
  if (first >= 0) return writeDeltas(out, narrowed, 0, first, to - from, low, high, true);
  const size = (countBits(lowerBits, upperBits) + 7) >> 3;
  writeHeader(out, DIRECT, CODES[size * 8], to - from);
  const { view } = out;
  let at = out.length;
  for (let row = from; row < to; row++) {
    const ownLow = words[row << 1];
    const ownHigh = words[(row << 1) | 1];
    at = putBigEndian(view, at, (ownLow << 1) ^ (ownHigh >> 31), zigzagHigh(ownLow, ownHigh), size);
  }
  out.length = at;
}

function zigzagHigh(low: number, high: number): number {
  return ((high << 1) | (low >>> 31)) ^ (high >> 31);
}

function countBits(low: number, high: number): number {
  return high === 0 ? 32 - Math.clz32(low) : 64 - Math.clz32(high);
}

function putBigEndian(view: DataView, at: number, low: number, high: number, size: number): number {
  if (size > 4) {
    view.setInt32(at, high << (64 - size * 8));
    view.setInt32(at + size - 4, low);
  } else {
    view.setInt32(at, low << (32 - size * 8));
  }
  return at + size;
}

function writeHeader(out: ByteBuffer, kind: number, code: number, count: number): void {
  out.view.setUint16(out.length, (kind << 14) | (code << 9) | (count - 1));
  out.length += 2;
}

function beginDeltas(
  out: ByteBuffer,
  code: number,
  count: number,
  low: number,
  high: number,
  isSigned: boolean,
): void {
  writeHeader(out, DELTA, code, count);
  if (isSigned) appendZigzag(out, low, high);
  else appendVarint(out, low);
}

/** Packs the start of `packed`, highest bit first. */
function pack(out: ByteBuffer, count: number, width: number): void {
  const { view } = out;
  let at = out.length;
  out.length += (count * width + 7) >> 3;
  if (width >= 8) {
    const [size, shift] = [width >> 3, 32 - width];
    for (let row = 0; row < count; row++, at += size) view.setInt32(at, packed[row] << shift);
    return;
  }
  packed.fill(0, count, count + 8);
  for (let row = 0; row < count; row += 8, at += width) {
    let word = 0;
    for (let index = row; index < row + 8; index++) word = (word << width) | packed[index];
    view.setInt32(at, word << (32 - width * 8));
  }
}
