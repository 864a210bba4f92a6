import type { ByteSource } from '../../batch/bytes.ts';
import { setting } from '../../support/errors.ts';
import { fileError } from '../errors.ts';
import { LF } from './syntax.ts';

/** A BOM and a line end in the other byte order. Neither is a character. */
const SWAPPED = /[\ufffe\u0a00]/;

export function needsDecoding(encoding: string | undefined): encoding is string {
  return encoding !== undefined && encoding !== 'utf-8';
}

export async function* asUtf8(
  file: ByteSource,
  chunks: AsyncIterable<Uint8Array>,
  encoding: string,
): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (chunk?: Uint8Array): Buffer => {
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      if (SWAPPED.test(text)) throw new Error('the byte order is wrong');
      return Buffer.from(text);
    } catch {
      throw fileError('BAD_FILE', file, ` is not ${encoding} text.`, `Check ${setting('input-encoding')}.`);
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}

/** Most UTF-16 is valid UTF-8 too, and would load with a NUL beside each letter. */
export function refuseUtf16(file: ByteSource, head: Buffer): void {
  const lineEnd = head.indexOf(LF);
  const nul = head.subarray(0, lineEnd < 0 ? head.length : lineEnd + 2).indexOf(0);
  if (nul < 0) return;
  // The byte order shows best in the line end, which is sure to be ASCII.
  const isLittle = lineEnd < 0 ? nul % 2 === 1 : lineEnd % 2 === 0;
  const add = (encoding: string) => `add ${setting('input-encoding', encoding)}`;
  const wayOut = `If that is its encoding, ${add(isLittle ? 'utf-16le' : 'utf-16be')}. If the NULs are part of the values, ${add('utf-8')}.`;
  throw fileError('BAD_FILE', file, ' has NUL bytes in its first line, as UTF-16 has.', wayOut);
}
