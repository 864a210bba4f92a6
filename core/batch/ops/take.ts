import type { Batch } from '../batch.ts';
import type { Column } from '../column.ts';
import { SHORT_BYTES, createView } from './copy-bytes.ts';

let counting = new Int32Array(0);

/** 0, 1, 2 and so on: the list that names every row of a batch. */
export function everyRow(rows: number): Int32Array {
  if (counting.length < rows) counting = Int32Array.from({ length: rows }, (_, row) => row);
  return counting;
}

/** Appends the rows of `from` that the first `count` entries of `rows` name. The batches have the same types. */
export function appendRows(into: Batch, from: Batch, rows: Int32Array, count: number): void {
  into.columns.forEach((column, index) => takeRows(column, into.rows, from.columns[index], rows, count));
  into.rows += count;
}

/** Copies the chosen rows of one column, to row `at` onward. */
export function takeRows(into: Column, at: number, from: Column, rows: Int32Array, count: number): void {
  into.reserveRows(at + count);
  if (from.items) for (let index = 0; index < count; index++) copyValue(into, at + index, from, rows[index]);
  else if (from.width === 0) takeBytes(into, at, from, rows, count);
  else takeWords(into, at, from, rows, count);
}

function takeWords(into: Column, at: number, from: Column, rows: Int32Array, count: number): void {
  const { width, valid, words } = from;
  const { valid: intoValid, words: intoWords } = into;
  const top = width - 1;
  for (let index = 0; index < count; index++, at++) {
    const row = rows[index];
    const source = Math.imul(row, width);
    const target = Math.imul(at, width);
    intoValid[at] = valid[row];
    intoWords[target] = words[source];
    intoWords[target + top] = words[source + top];
    if (width === 4) {
      intoWords[target + 1] = words[source + 1];
      intoWords[target + 2] = words[source + 2];
    }
  }
}

/** Rows that follow each other are copied in one piece. */
function takeBytes(into: Column, at: number, column: Column, rows: Int32Array, count: number): void {
  const { valid, offsets, bytes } = column;
  const { valid: intoValid, offsets: intoOffsets } = into;
  let to = intoOffsets[at];
  let end = to;
  for (let index = 0; index < count; index++) {
    const row = rows[index];
    intoValid[at + index] = valid[row];
    intoOffsets[at + index + 1] = end += offsets[row + 1] - offsets[row];
  }
  into.reserveBytes(end);
  const [source, target] = [createView(bytes), createView(into.bytes)];
  for (let index = 0; index < count; index++) {
    let from = offsets[rows[index]];
    while (index + 1 < count && rows[index + 1] === rows[index] + 1) index++;
    const stop = offsets[rows[index] + 1];
    if (stop - from > SHORT_BYTES) {
      to += bytes.copy(into.bytes, to, from, stop);
      continue;
    }
    for (; from + 4 <= stop; from += 4, to += 4) target.setInt32(to, source.getInt32(from, true), true);
    for (; from < stop; from++) target.setUint8(to++, source.getUint8(from));
  }
}

/** Copies one value into a row that `into` already has room for. */
export function copyValue(into: Column, at: number, from: Column, row: number): void {
  if (from.valid[row] === 0) return into.setNull(at);
  const { width, offsets } = from;
  if (width > 0) {
    for (let word = 0; word < width; word++) into.words[at * width + word] = from.words[row * width + word];
  } else if (into.items && from.items) {
    let next = into.offsets[at];
    into.items.reserveRows(next + offsets[row + 1] - offsets[row]);
    for (let item = offsets[row]; item < offsets[row + 1]; item++)
      copyValue(into.items, next++, from.items, item);
    into.offsets[at + 1] = next;
  } else {
    into.setBytes(at, from.bytes, offsets[row], offsets[row + 1]);
  }
  into.valid[at] = 1;
}
