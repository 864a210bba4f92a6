// The run-length encoding of bytes, and the streams that have no runs.
import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { putZigzag } from '../binary.ts';
import { SHORTEST_REPEAT } from './runs.ts';

const LONGEST_REPEAT = 130;
const LONGEST_LITERAL = 128;
const LONGEST_VARINT = 19;
/** Says of four bytes of a varint that more follow. */
const MORE = 0x80808080 | 0;

export function writeByteRuns(out: ByteBuffer, values: Uint8Array, count: number): void {
  out.reserve(count * 2);
  const { bytes } = out;
  let at = out.length;
  for (let from = 0, end = 0; from < count; from = end) {
    const value = values[from];
    const last = Math.min(count, from + LONGEST_REPEAT);
    for (end = from + 1; end < last && values[end] === value;) end++;
    if (end - from >= SHORTEST_REPEAT) {
      bytes[at++] = end - from - SHORTEST_REPEAT;
      bytes[at++] = value;
      continue;
    }
    const header = at++;
    const stop = Math.min(count, from + LONGEST_LITERAL);
    for (end = from; end < stop; end++) {
      const own = values[end];
      if (((own ^ values[end + 1]) | (own ^ values[end + 2])) === 0 && end + 2 < count) break;
      bytes[at++] = own;
    }
    bytes[header] = from - end;
  }
  out.length = at;
}

/** Each unscaled value as a zigzag varint. */
export function writeDecimals(out: ByteBuffer, { words, width }: Column, count: number): void {
  out.reserve(count * LONGEST_VARINT + 1);
  const { bytes, view } = out;
  let at = out.length;
  for (let base = 0; base < count * width; base += width) {
    const low = words[base];
    const high = words[base + 1];
    const sign = high >> 31;
    if (width === 4 && ((words[base + 2] ^ sign) | (words[base + 3] ^ sign)) !== 0) {
      at = putWideZigzag(view, at, words, base);
    } else if (((high ^ sign) | ((low ^ sign) >>> 27)) === 0) {
      // Up to four bytes are spread at once, since a loop's end would be mispredicted.
      const value = (low << 1) ^ sign;
      const size = ((38 - Math.clz32(value | 1)) * 37) >> 8;
      view.setInt32(at, spread(value) | (0x808080 >> (32 - size * 8)), true);
      at += size;
    } else {
      at = putZigzag(bytes, at, low, high);
    }
  }
  out.length = at;
}

/** The low 28 bits, as seven in each byte. */
function spread(bits: number): number {
  return (bits & 0x7f) | ((bits << 1) & 0x7f00) | ((bits << 2) & 0x7f0000) | ((bits << 3) & 0x7f000000);
}

/** Writes all the bytes that a varint may have, and then ends it where its bits do. */
function putWideZigzag(view: DataView, at: number, words: Int32Array, base: number): number {
  const sign = words[base + 3] >> 31;
  const first = (words[base] << 1) ^ sign;
  const second = ((words[base + 1] << 1) | (words[base] >>> 31)) ^ sign;
  const third = ((words[base + 2] << 1) | (words[base + 1] >>> 31)) ^ sign;
  const fourth = ((words[base + 3] << 1) | (words[base + 2] >>> 31)) ^ sign;
  view.setInt32(at, spread(first) | MORE, true);
  view.setInt32(at + 4, spread((first >>> 28) | (second << 4)) | MORE, true);
  view.setInt32(at + 8, spread((second >>> 24) | (third << 8)) | MORE, true);
  view.setInt32(at + 12, spread((third >>> 20) | (fourth << 12)) | MORE, true);
  view.setInt32(at + 16, spread(fourth >>> 16) | MORE, true);
  const bits = fourth === 0 ? 96 - Math.clz32(third) : 128 - Math.clz32(fourth);
  const last = at + (((bits - 1) / 7) | 0);
  view.setUint8(last, view.getUint8(last) & 0x7f);
  return last + 1;
}
