import { isUtf8 } from 'node:buffer';

/** Up to this length, a loop beats making a view and calling into the runtime. */
const SHORT_BYTES = 64;
const SHORT_WORDS = 128;

/** Whether a value is UTF-8, where the bytes around it are not. */
export function isText(bytes: Buffer, start: number, end: number): boolean {
  let all = end - start > SHORT_BYTES ? 0x80 : 0;
  if (all === 0) for (let at = start; at < end; at++) all |= bytes[at];
  return all < 0x80 || isUtf8(new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start));
}

/** The same for longer values, with a view of the bytes. */
export function isLongText(bytes: Buffer, view: DataView, start: number, end: number): boolean {
  let at = start;
  const stop = end - start > 4 * SHORT_WORDS ? start : end - 8;
  while (at < stop && ((view.getInt32(at, true) | view.getInt32(at + 4, true)) & 0x80808080) === 0) at += 8;
  return isText(bytes, at, end);
}
