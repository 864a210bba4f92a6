// The last steps of decoding: from a dictionary's indexes to values, and from values to rows.
import type { Column } from '../../batch/column.ts';
import { copyBytes, createView, SLACK } from '../../batch/ops/copy-bytes.ts';

/** Puts the entries that `count` indexes name in a column from row `at`. The bytes of `entries` have SLACK to spare. */
export function gather(
  entries: Column,
  size: number,
  indexes: Int32Array,
  into: Column,
  at: number,
  count: number,
): void {
  if (signsOutside(indexes, count, size) < 0) throw new Error('an index lies outside its dictionary');
  if (into.width > 0) gatherWords(entries.words, indexes, into, at, count);
  else gatherBytes(entries, indexes, into, at, count);
}

/** Negative if an index lies outside. A comparison after the loop would undo its compilation in every early call. */
function signsOutside(indexes: Int32Array, count: number, size: number): number {
  const last = size - 1;
  let signs = 0;
  for (let row = 0; row < count; row++) signs |= indexes[row] | (last - indexes[row]);
  return signs;
}

function gatherWords(known: Int32Array, indexes: Int32Array, into: Column, at: number, count: number): void {
  const { words, width } = into;
  if (width === 1) {
    for (let row = 0; row < count; row++) words[(at + row) | 0] = known[indexes[row]];
    return;
  }
  const shift = width >> 1;
  for (let row = 0, to = at * width; row < count; row++, to = (to + width) | 0) {
    const from = indexes[row] << shift;
    words[to] = known[from];
    words[to | 1] = known[from | 1];
    if (width === 2) continue;
    words[to | 2] = known[from | 2];
    words[to | 3] = known[from | 3];
  }
}

function gatherBytes(entries: Column, indexes: Int32Array, into: Column, at: number, count: number): void {
  const { offsets } = into;
  const known = entries.offsets;
  let offset = offsets[at];
  for (let row = 0; row < count; row++) {
    const index = indexes[row];
    offsets[at + row + 1] = offset += known[index + 1] - known[index];
  }
  into.reserveBytes(offset + SLACK);
  const view = createView(into.bytes);
  const from = createView(entries.bytes);
  const fromEnd = entries.bytes.length;
  for (let row = 0, start = offsets[at]; row < count; row++) {
    const end = offsets[at + row + 1];
    copyBytes(view, start, from, known[indexes[row]], end - start, fromEnd);
    start = end;
  }
}

/** Moves the `present` values that begin at row `at` to the rows, among the next `count`, that are marked valid. */
export function spread(column: Column, at: number, count: number, present: number): void {
  const { valid, words, offsets, width } = column;
  let from = at + present - 1;
  for (let row = at + count - 1; row > from; row--) {
    if (width === 0) offsets[row + 1] = offsets[from + 1];
    if (valid[row] === 0) continue;
    for (let word = 0; word < width; word++) words[row * width + word] = words[from * width + word];
    from--;
  }
}
