// Parquet's value encodings. Each takes a column with no NULL in its first `count` rows.
import type { SchemaElement } from 'hyparquet-writer';
import type { Column } from '../../batch/column.ts';
import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import { copyBytes, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import { appendVarint } from '../binary.ts';

const TWO_32 = 2 ** 32;
const JULIAN_DAY_OF_1970 = 2_440_588;
/** A day has 2^13 times this many microseconds. */
const DAY_IN_8192_MICROS = 10_546_875;

export function bitWidth(max: number): number {
  return 32 - Math.clz32(max);
}

export function writePlain(out: ByteBuffer, values: Column, count: number, element: SchemaElement): void {
  switch (element.type) {
    case 'BOOLEAN':
      return writeBits(out, values.words, 0, count, 1);
    case 'BYTE_ARRAY':
      return writeByteArrays(out, values, count);
    case 'FIXED_LEN_BYTE_ARRAY':
      return writeBigEndian(out, values, count, element.type_length!);
    case 'INT96':
      return writeInt96(out, values, count);
    default:
      out.append(new Uint8Array(values.words.buffer, 0, count * values.width * 4));
  }
}

function writeByteArrays(out: ByteBuffer, { bytes, offsets }: Column, count: number): void {
  out.reserve(count * 4 + offsets[count] + SLACK);
  const { view } = out;
  const from = createView(bytes);
  const fromEnd = bytes.length;
  let at = out.length;
  for (let row = 0; row < count; row++) {
    const start = offsets[row];
    const length = offsets[row + 1] - start;
    view.setInt32(at, length, true);
    copyBytes(view, at + 4, from, start, length, fromEnd);
    at += 4 + length;
  }
  out.length = at;
}

function writeBigEndian(out: ByteBuffer, { words, width }: Column, count: number, length: number): void {
  out.reserve(count * length + SLACK);
  const { view } = out;
  const top = (length - 1) >> 2;
  const topBytes = length - top * 4;
  let at = out.length;
  for (let base = 0; base < count * width; base += width) {
    view.setInt32(at, words[base + top] << (32 - topBytes * 8));
    at += topBytes;
    for (let word = top - 1; word >= 0; word--, at += 4) view.setInt32(at, words[base + word]);
  }
  out.length = at;
}

/** Nanoseconds of the day, then the Julian day number. Without their lowest 13 bits, microseconds are exact as doubles. */
function writeInt96(out: ByteBuffer, { words }: Column, count: number): void {
  out.reserve(count * 12);
  const { view } = out;
  let at = out.length;
  for (let row = 0; row < count; row++, at += 12) {
    const low = words[row * 2];
    const coarse = words[row * 2 + 1] * 2 ** 19 + (low >>> 13);
    const day = Math.floor(coarse / DAY_IN_8192_MICROS);
    const nanos = ((coarse - day * DAY_IN_8192_MICROS) * 8192 + (low & 8191)) * 1000;
    view.setInt32(at, nanos | 0, true);
    view.setInt32(at + 4, (nanos / TWO_32) | 0, true);
    view.setInt32(at + 8, day + JULIAN_DAY_OF_1970, true);
  }
  out.length = at;
}

/** The hybrid of run-length and bit-packed runs, for levels and dictionary indexes. */
export function writeHybrid(out: ByteBuffer, values: Int32Array, count: number, width: number): void {
  // A shorter run takes more bytes, with the header that follows it, than its packed bits do.
  const shortestRun = Math.max(8, Math.ceil(32 / width));
  let packedFrom = 0;
  for (let at = 0; at + shortestRun <= count;) {
    const value = values[at];
    let end = at + 1;
    if (values[at + shortestRun - 1] === value) while (end < count && values[end] === value) end++;
    if (end - at < shortestRun) {
      at += 8;
      continue;
    }
    writePackedRun(out, values, packedFrom, at, width);
    writeRun(out, value, end - at, width);
    packedFrom = at = end;
  }
  writePackedRun(out, values, packedFrom, count, width);
}

export function writeRun(out: ByteBuffer, value: number, length: number, width: number): void {
  appendVarint(out, length * 2);
  out.reserve(4);
  out.view.setInt32(out.length, value, true);
  out.length += (width + 7) >> 3;
}

function writePackedRun(out: ByteBuffer, values: Int32Array, from: number, to: number, width: number): void {
  if (from === to) return;
  const groups = (to - from + 7) >> 3;
  appendVarint(out, groups * 2 + 1);
  out.reserve(groups * width);
  const end = out.length + groups * width;
  writeBits(out, values, from, to, width);
  while (out.length < end) out.bytes[out.length++] = 0;
}

/** Packs values of up to 32 bits, lowest bit first. */
function writeBits(out: ByteBuffer, values: Int32Array, from: number, to: number, width: number): void {
  out.reserve((((to - from) * width) >> 3) + 2 * SLACK);
  const { view } = out;
  let at = out.length;
  // Eight values, or four of an even width, make whole bytes, so they can be packed without a branch that depends on the bits so far.
  if (width <= 4) {
    for (; from + 8 <= to; from += 8, at += width) {
      view.setInt32(
        at,
        packFour(values, from, width) | (packFour(values, from + 4, width) << (width * 4)),
        true,
      );
    }
  } else if (width <= 16 && width % 2 === 0) {
    for (; from + 4 <= to; from += 4, at += width >> 1) {
      const low = values[from] | (values[from + 1] << width);
      const high = values[from + 2] | (values[from + 3] << width);
      view.setInt32(at, width === 16 ? low : low | (high << (width * 2)), true);
      view.setInt32(at + 4, high >>> (32 - width * 2), true);
    }
  }
  let word = 0;
  let used = 0;
  for (let index = from; index < to; index++) {
    const value = values[index];
    word |= value << used;
    used += width;
    if (used >= 32) {
      view.setInt32(at, word, true);
      at += 4;
      used -= 32;
      word = used === 0 ? 0 : value >>> (width - used);
    }
  }
  view.setInt32(at, word, true);
  out.length = at + ((used + 7) >> 3);
}

function packFour(values: Int32Array, from: number, width: number): number {
  return (
    values[from] |
    (values[from + 1] << width) |
    (values[from + 2] << (width * 2)) |
    (values[from + 3] << (width * 3))
  );
}
