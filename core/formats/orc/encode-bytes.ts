// The run-length encoding of bytes, and the streams that have no runs.
import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { putZigzag } from '../binary.ts';
import { SHORTEST_REPEAT } from './runs.ts';

const LONGEST_REPEAT = 130;
const LONGEST_LITERAL = 128;
const LONGEST_VARINT = 19;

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
  out.reserve(count * LONGEST_VARINT);
  const { bytes, view } = out;
  let at = out.length;
  for (let base = 0; base < count * width; base += width) {
    const low = words[base];
    const high = words[base + 1];
    const sign = high >> 31;
    if (width === 4 && ((words[base + 2] ^ sign) | (words[base + 3] ^ sign)) !== 0) {
      at = putWideZigzag(bytes, at, words, base);
    } else if (((high ^ sign) | ((low ^ sign) >>> 27)) === 0) {
      // Up to four bytes are spread at once, since a loop's end would be mispredicted.
      const value = (low << 1) ^ sign;
      const size = ((38 - Math.clz32(value | 1)) * 37) >> 8;
      const spread =
        (value & 0x7f) | ((value << 1) & 0x7f00) | ((value << 2) & 0x7f0000) | ((value << 3) & 0x7f000000);
      view.setInt32(at, spread | (0x808080 >> (32 - size * 8)), true);
      at += size;
    } else {
      at = putZigzag(bytes, at, low, high);
    }
  }
  out.length = at;
}

function putWideZigzag(bytes: Uint8Array, at: number, words: Int32Array, base: number): number {
  const sign = words[base + 3] >> 31;
  let first = (words[base] << 1) ^ sign;
  let second = ((words[base + 1] << 1) | (words[base] >>> 31)) ^ sign;
  let third = ((words[base + 2] << 1) | (words[base + 1] >>> 31)) ^ sign;
  let fourth = ((words[base + 3] << 1) | (words[base + 2] >>> 31)) ^ sign;
  while (((first & ~0x7f) | second | third | fourth) !== 0) {
    bytes[at++] = first | 0x80;
    first = (first >>> 7) | (second << 25);
    second = (second >>> 7) | (third << 25);
    third = (third >>> 7) | (fourth << 25);
    fourth >>>= 7;
  }
  bytes[at] = first;
  return at + 1;
}
