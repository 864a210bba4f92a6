import { isUtf8 } from 'node:buffer';

/** Up to this length, a loop beats making a view and calling into the runtime. */
const SHORT_BYTES = 64;

/** Whether a value is UTF-8, where the bytes around it are not. */
export function isText(bytes: Buffer, start: number, end: number): boolean {
  let all = end - start > SHORT_BYTES ? 0x80 : 0;
  if (all === 0) for (let at = start; at < end; at++) all |= bytes[at];
  return all < 0x80 || isUtf8(new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start));
}
