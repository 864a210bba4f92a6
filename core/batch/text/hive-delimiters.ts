import type { Column } from '../column.ts';
import { ByteBuffer } from '../byte-buffer.ts';

/** LF, CR and ^A, which Sqoop's Hive flags drop or replace whatever the separators are. */
export const HIVE_DELIMITERS = [0x0a, 0x0d, 0x01];

/** Puts a value in `out`, with `replacement` for each of Hive's delimiters. */
export function replaceDelimiters(value: Buffer, replacement: Buffer, out: ByteBuffer): Buffer {
  out.length = 0;
  for (const byte of value) {
    if (byte <= 0x0d && HIVE_DELIMITERS.includes(byte)) out.append(replacement);
    else out.appendByte(byte);
  }
  return out.contents();
}

/** A string column without Hive's delimiters: itself if it has none, and otherwise `into`. */
export function withoutDelimiters(column: Column, rows: number, replacement: Buffer, into: Column): Column {
  const { bytes, offsets, valid } = column;
  const all = bytes.subarray(0, offsets[rows]);
  if (!HIVE_DELIMITERS.some((byte) => all.includes(byte))) return column;
  const text = new ByteBuffer();
  into.reserveRows(rows);
  for (let row = 0; row < rows; row++) {
    const value = replaceDelimiters(bytes.subarray(offsets[row], offsets[row + 1]), replacement, text);
    if (valid[row]) into.setBytes(row, value, 0, value.length);
    else into.setNull(row);
  }
  return into;
}
