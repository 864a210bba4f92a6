// Snappy blocks for the pages where the library's search for matches would find little, or only the obvious.
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { appendVarint } from '../binary.ts';

/** The tags of a copy from 8 bytes back: of 4 to 11 bytes, and of up to 64. */
const SHORT_COPY = 0x0801;
const LONG_COPY = 0x0802;
const LONGEST_COPY = 64;
/** Each change of the upper word costs a literal, and a page with more of them than this share is left to the library. */
const MOST_JUMPS = 1 / 64;

const out = new ByteBuffer();

/** The block that holds `bytes` as they are, in two parts. Like the next function's, it is valid until the next call. */
export function storeAsLiteral(bytes: Uint8Array): Uint8Array[] {
  begin(bytes.length, bytes.length);
  return [out.contents(), bytes];
}

/**
 * The block of a page that ends in `count` 64-bit integers, where most have the upper bytes of the one before,
 * as keys and amounts do. Undefined where they do not.
 */
export function compressLongs(page: ByteBuffer, count: number): Uint8Array[] | undefined {
  const { view: from, length: end } = page;
  let next = end - (count - 1) * 8;
  begin(end, next);
  out.append(page.bytes, 0, next);
  out.reserve(count * 9 + 4);
  const { view } = out;
  let at = out.length;
  let jumps = count * MOST_JUMPS;
  let low = from.getInt32(next - 8, true);
  let high = from.getInt32(next - 4, true);
  while (next < end) {
    const changed = from.getInt32(next, true) ^ low;
    low ^= changed;
    view.setInt32(at + 1, low, true);
    if (from.getInt32(next + 4, true) !== high) {
      if (--jumps < 0) return undefined;
      view.setUint8(at, 7 << 2);
      view.setInt32(at + 5, (high = from.getInt32(next + 4, true)), true);
      at += 9;
      next += 8;
      continue;
    }
    const literal = 4 - (Math.clz32(changed | 1) >> 3);
    view.setUint8(at, (literal - 1) << 2);
    at += 1 + literal;
    let copy = 8 - literal;
    for (next += 8; next < end && from.getInt32(next, true) === low; next += 8, copy += 8) {
      if (copy + 8 > LONGEST_COPY || from.getInt32(next + 4, true) !== high) break;
    }
    view.setInt32(at, copy < 8 ? SHORT_COPY | ((copy - 4) << 2) : LONG_COPY | ((copy - 1) << 2), true);
    at += copy < 8 ? 2 : 3;
  }
  out.length = at;
  return [out.contents()];
}

/** A block's size, then the tag of its first literal, with a length of three or four bytes. */
function begin(size: number, literal: number): void {
  const lengthBytes = literal > 2 ** 24 ? 4 : 3;
  out.length = 0;
  appendVarint(out, size);
  out.appendByte((59 + lengthBytes) << 2);
  out.view.setInt32(out.length, literal - 1, true);
  out.length += lengthBytes;
}
