import type { Batch } from '../batch.ts';
import type { Column } from '../column.ts';
import { copyValue } from './take.ts';

/**
 * Fills a batch with some runs of another's rows, given as pairs of first row and end. Where few rows go,
 * copying everything and closing the holes is faster than `takeRows`.
 */
export function compact(into: Batch, from: Batch, runs: Int32Array): void {
  from.columns.forEach((column, index) => compactColumn(into.columns[index], column, runs));
  into.rows = rowsIn(runs);
}

export function compactColumn(into: Column, from: Column, runs: Int32Array): void {
  if (runs.length === 0) return;
  const end = runs[runs.length - 1];
  into.reserveRows(end);
  if (from.items) return compactLists(into, from, runs);
  if (hasNull(from, end)) compactArray(into.valid, from.valid, runs, 1);
  else into.valid.fill(1, 0, end);
  if (from.width > 0) compactArray(into.words, from.words, runs, from.width);
  else compactBytes(into, from, runs);
}

function rowsIn(runs: Int32Array): number {
  let rows = 0;
  for (let run = 0; run < runs.length; run += 2) rows += runs[run + 1] - runs[run];
  return rows;
}

function compactArray<T extends Uint8Array | Int32Array>(into: T, from: T, runs: Int32Array, width: number) {
  into.set(from.subarray(0, runs[runs.length - 1] * width));
  for (let run = 0, to = 0; run < runs.length; run += 2) {
    into.copyWithin(to, runs[run] * width, runs[run + 1] * width);
    to += (runs[run + 1] - runs[run]) * width;
  }
}

function compactBytes(into: Column, from: Column, runs: Int32Array): void {
  const { offsets } = from;
  const size = offsets[runs[runs.length - 1]];
  into.reserveBytes(size);
  const { bytes, offsets: intoOffsets } = into;
  from.bytes.copy(bytes, 0, 0, size);
  for (let run = 0, at = 0; run < runs.length; run += 2) {
    const first = runs[run];
    const end = runs[run + 1];
    const shift = offsets[first] - intoOffsets[at];
    bytes.copyWithin(intoOffsets[at], offsets[first], offsets[end]);
    for (let row = first + 1; row <= end; row++) intoOffsets[++at] = offsets[row] - shift;
  }
}

function compactLists(into: Column, from: Column, runs: Int32Array): void {
  for (let run = 0, at = 0; run < runs.length; run += 2)
    for (let row = runs[run]; row < runs[run + 1]; row++) copyValue(into, at++, from, row);
}

/** A Buffer's search is memchr, where a Uint8Array's is a loop. */
export function hasNull({ valid }: Column, rows: number, first = 0): boolean {
  return Buffer.from(valid.buffer, valid.byteOffset + first, rows).includes(0);
}
