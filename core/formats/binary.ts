// What the binary formats share: variable-length integers, and reading within bounds.
import { createView } from '../batch/ops/copy-bytes.ts';
import type { ByteBuffer } from '../batch/byte-buffer.ts';

/** Writes a 64-bit integer, given as two words, as a zigzag varint of up to 10 bytes. Returns where it ends. */
export function putZigzag(bytes: Uint8Array, at: number, low: number, high: number): number {
  const sign = high >> 31;
  high = ((high << 1) | (low >>> 31)) ^ sign;
  low = (low << 1) ^ sign;
  while (high !== 0 || (low & ~0x7f) !== 0) {
    bytes[at++] = low | 0x80;
    low = (low >>> 7) | (high << 25);
    high >>>= 7;
  }
  bytes[at] = low;
  return at + 1;
}

/** Unsigned LEB128, of up to 32 bits. */
export function appendVarint(out: ByteBuffer, value: number): void {
  for (; value > 0x7f; value >>>= 7) out.appendByte(value | 0x80);
  out.appendByte(value);
}

/** A safe integer, or a 64-bit one as its two words. */
export function appendZigzag(out: ByteBuffer, low: number, high = Math.floor(low / 2 ** 32)): void {
  out.reserve(10);
  out.length = putZigzag(out.bytes, out.length, low | 0, high);
}

/** Reads through untrusted bytes, and throws rather than pass their end. */
export class Cursor {
  readonly view: DataView;
  end: number;
  at = 0;
  /** The upper word of the integer that was read last. */
  high = 0;

  constructor(readonly bytes: Buffer) {
    this.view = createView(bytes);
    this.end = bytes.length;
  }

  /** Passes `length` bytes, and returns where they begin. */
  skip(length: number): number {
    const { at } = this;
    if (!(length >= 0 && length <= this.end - at)) throw new Error('a value runs past the end of its block');
    this.at = at + length;
    return at;
  }

  take(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.at);
  }

  /** The lower word of an unsigned LEB128 integer. */
  varint(): number {
    const { view } = this;
    let { at } = this;
    let low = 0;
    let high = 0;
    for (let shift = 0; shift < 70; shift += 7) {
      const byte = view.getUint8(at++);
      const bits = byte & 0x7f;
      if (shift < 32) low |= bits << shift;
      if (shift >= 28) high |= shift === 28 ? bits >> 4 : bits << (shift - 32);
      if (byte < 0x80) {
        this.at = at;
        this.high = high;
        return low;
      }
    }
    throw new Error('an integer is longer than 64 bits');
  }

  /** The lower word of a signed integer. */
  zigzag(): number {
    const low = this.varint();
    const { high } = this;
    const sign = -(low & 1);
    this.high = (high >>> 1) ^ sign;
    return ((low >>> 1) | (high << 31)) ^ sign;
  }

  /** A signed integer that must fit 32 bits. */
  int(): number {
    const low = this.zigzag();
    if (this.high !== low >> 31) throw new Error('an integer is out of range');
    return low;
  }
}
