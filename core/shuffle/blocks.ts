// Rows as their columns lie in memory. Only the run that wrote them reads them, so they need no types or checks.
import type { Batch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import type { ByteBuffer } from '../batch/byte-buffer.ts';

export function encodeBlock({ columns }: Batch, from: number, to: number, out: ByteBuffer): void {
  for (const column of columns) encodeColumn(column, from, to, out);
}

function encodeColumn(column: Column, from: number, to: number, out: ByteBuffer): void {
  const { valid, words, width, offsets, bytes, items } = column;
  out.append(valid, from, to);
  if (width > 0) return out.append(asBytes(words, from * width, (to - from) * width));
  out.append(asBytes(offsets, from, to - from + 1));
  if (items) encodeColumn(items, offsets[from], offsets[to], out);
  else out.append(bytes, offsets[from], offsets[to]);
}

/** Appends a block's rows to a batch of the same types. */
export function appendBlock(into: Batch, block: Buffer, rows: number): void {
  let at = 0;
  const take = (length: number) => block.subarray(at, (at += length));
  for (const column of into.columns) appendColumn(column, into.rows, rows, take);
  into.rows += rows;
}

function appendColumn(into: Column, first: number, rows: number, take: (length: number) => Buffer): void {
  into.reserveRows(first + rows);
  const { valid, words, width, offsets, items } = into;
  valid.set(take(rows), first);
  if (width > 0) return asBytes(words, first * width, rows * width).set(take(rows * width * 4));
  const start = offsets[first];
  asBytes(offsets, first, rows + 1).set(take((rows + 1) * 4));
  const shift = start - offsets[first];
  for (let row = first; row <= first + rows; row++) offsets[row] += shift;
  const end = offsets[first + rows];
  if (items) return appendColumn(items, start, end - start, take);
  into.reserveBytes(end);
  into.bytes.set(take(end - start), start);
}

function asBytes(ints: Int32Array, first: number, count: number): Uint8Array {
  return new Uint8Array(ints.buffer, ints.byteOffset + first * 4, count * 4);
}
