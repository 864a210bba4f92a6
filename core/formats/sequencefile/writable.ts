import type { ByteBuffer } from '../../batch/byte-buffer.ts';

// The big-endian primitives of Hadoop's Writable.

/** Bytes that are not what they should be. The message is a phrase that follows what was being read. */
export class Malformed extends Error {}

export function appendInt32(out: ByteBuffer, value: number): void {
  out.reserve(4);
  out.view.setInt32(out.length, value);
  out.length += 4;
}

export function appendInt64(out: ByteBuffer, safeInteger: number): void {
  appendInt32(out, Math.floor(safeInteger / 2 ** 32));
  appendInt32(out, safeInteger | 0);
}

/** A length: one byte up to 127, and otherwise a byte that counts the bytes that follow. */
export function appendVint(out: ByteBuffer, value: number): void {
  if (value <= 127) return out.appendByte(value);
  const count = 4 - (Math.clz32(value) >> 3);
  out.appendByte(0x90 - count);
  for (let byte = count - 1; byte >= 0; byte--) out.appendByte((value >>> (8 * byte)) & 0xff);
}

export function appendText(out: ByteBuffer, bytes: Uint8Array, start = 0, end = bytes.length): void {
  appendVint(out, end - start);
  out.append(bytes, start, end);
}

/** Reads through untrusted bytes, as Java's interface of this name does. Throws Malformed. */
export class DataInput {
  at = 0;
  end: number;

  constructor(readonly bytes: Buffer) {
    this.end = bytes.length;
  }

  /** Passes over `count` bytes, and gives their start. */
  skip(count: number): number {
    if (count < 0 || count > this.end - this.at) throw new Malformed('ends too soon');
    this.at += count;
    return this.at - count;
  }

  take(count: number): Buffer {
    return this.bytes.subarray(this.skip(count), this.at);
  }

  byte(): number {
    return this.bytes[this.skip(1)];
  }

  boolean(): boolean {
    const flag = this.byte();
    if (flag > 1) throw new Malformed('is not of this type');
    return flag === 1;
  }

  int32(): number {
    const { bytes } = this;
    const at = this.skip(4);
    return (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3];
  }

  /** Exact only for safe integers. */
  int64(): number {
    return this.int32() * 2 ** 32 + (this.int32() >>> 0);
  }

  vint(): number {
    const first = this.byte();
    if (first <= 127) return first;
    const count = 0x90 - first;
    if (count < 1 || count > 4) throw new Malformed('has a length that cannot be right');
    return this.bytes.readUIntBE(this.skip(count), count);
  }
}
