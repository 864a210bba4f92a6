/** Short copies move 16 bytes at a time, so they touch up to this many bytes past a value's end. */
export const SLACK = 16;

/** Up to this length, a loop beats calling into the runtime. */
export const SHORT_BYTES = 160;

export function createView(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Both views have SLACK to spare. Most values take one turn, so the processor need not guess at their lengths. */
export function copyShort(into: DataView, at: number, from: DataView, start: number, end: number): void {
  do {
    into.setInt32(at, from.getInt32(start, true), true);
    into.setInt32(at + 4, from.getInt32(start + 4, true), true);
    into.setInt32(at + 8, from.getInt32(start + 8, true), true);
    into.setInt32(at + 12, from.getInt32(start + 12, true), true);
    at += 16;
    start += 16;
  } while (start < end);
}

/** Copies one value. `into` has SLACK bytes to spare after it, and `fromEnd` is the length of `from`. */
export function copyBytes(
  into: DataView,
  at: number,
  from: DataView,
  start: number,
  length: number,
  fromEnd: number,
): void {
  if (length <= SHORT_BYTES && start + length + SLACK <= fromEnd) {
    copyShort(into, at, from, start, start + length);
  } else {
    const source = new Uint8Array(from.buffer, from.byteOffset + start, length);
    new Uint8Array(into.buffer, into.byteOffset + at, length).set(source);
  }
}
