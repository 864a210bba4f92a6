import { isUtf8 } from 'node:buffer';

/** Up to this length, a loop beats making a view and calling into the runtime. */
const SHORT_BYTES = 512;

/** Whether a value is UTF-8, where the bytes around it are not. With a `view` of the bytes, it passes over ASCII faster. */
export function isText(bytes: Buffer, start: number, end: number, view?: DataView): boolean {
  for (let at = start; at < end && end - start <= SHORT_BYTES;) {
    if (view !== undefined)
      while (at + 8 < end && ((view.getInt32(at, true) | view.getInt32(at + 4, true)) & 0x80808080) === 0)
        at += 8;
    const byte = bytes[at++];
    // Characters of two bytes are simple enough, and most others come in runs.
    if (byte >= 0x80 && (byte < 0xc2 || byte > 0xdf || at === end || (bytes[at++] & 0xc0) !== 0x80)) break;
    if (at === end) return true;
  }
  return start === end || isUtf8(new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start));
}
