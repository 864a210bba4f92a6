import type { Column } from '../column.ts';
import { createView } from './copy-bytes.ts';

/**
 * 64 bits for each row's values in some columns. Widening a column keeps them, as does adding a NULL one.
 * The windows of incremental imports store these hashes, so the function is part of the stored format.
 */
export class RowHashes {
  /** Two words a row. */
  words = new Int32Array(0);

  compute(columns: readonly Column[], rows: number): this {
    if (this.words.length < rows * 2) this.words = new Int32Array(rows * 2);
    const state = this.words.fill(0x3c6ef372, 0, rows * 2);
    columns.forEach((column, index) => {
      const salt = Math.imul(index + 1, 0x9e3779b1);
      if (column.width > 0) mixNumbers(state, column, rows, salt);
      else if (column.items) mixLists(state, column, rows, salt);
      else mixStrings(state, column, rows, salt);
    });
    for (let row = 0; row < rows; row++) mix(state, row * 2, 0);
    return this;
  }

  /** 53 of a row's bits. */
  at(row: number): number {
    return (this.words[row * 2 + 1] >>> 11) * 2 ** 32 + (this.words[row * 2] >>> 0);
  }
}

function mixNumbers(state: Int32Array, column: Column, rows: number, salt: number): void {
  const { valid, width } = column;
  const words = column.type.kind.startsWith('float') ? withOneNaN(column, rows) : column.words;
  for (let row = 0; row < rows; row++) {
    if (valid[row] === 0) continue;
    const first = row * width;
    const low = words[first];
    const high = width === 1 ? low >> 31 : words[first + 1];
    mix(state, row * 2, low);
    mix(state, row * 2, high ^ salt);
    if (width < 4 || (words[first + 2] === high >> 31 && words[first + 3] === high >> 31)) continue;
    mix(state, row * 2, words[first + 2]);
    mix(state, row * 2, words[first + 3]);
  }
}

/** NaN has many bit patterns, and a text file keeps none of them. */
function withOneNaN({ words, width }: Column, rows: number): Int32Array {
  const copy = words.slice(0, rows * width);
  const floats = width === 1 ? new Float32Array(copy.buffer) : new Float64Array(copy.buffer);
  for (let row = 0; row < rows; row++)
    if (Number.isNaN(floats[row])) copy.fill(-1, row * width, (row + 1) * width);
  return copy;
}

function mixStrings(state: Int32Array, { valid, offsets, bytes }: Column, rows: number, salt: number): void {
  const view = createView(bytes);
  for (let row = 0; row < rows; row++) {
    if (valid[row] === 0) continue;
    const end = offsets[row + 1];
    let at = offsets[row];
    mix(state, row * 2, (end - at) ^ salt);
    for (; at + 4 <= end; at += 4) mix(state, row * 2, view.getInt32(at, true));
    let rest = 0;
    for (; at < end; at++) rest = (rest << 8) | view.getUint8(at);
    mix(state, row * 2, rest);
  }
}

function mixLists(state: Int32Array, { valid, offsets, items }: Column, rows: number, salt: number): void {
  const { words } = new RowHashes().compute([items!], offsets[rows]);
  for (let row = 0; row < rows; row++) {
    if (valid[row] === 0) continue;
    mix(state, row * 2, (offsets[row + 1] - offsets[row]) ^ salt);
    for (let at = offsets[row] * 2; at < offsets[row + 1] * 2; at++) mix(state, row * 2, words[at]);
  }
}

function mix(state: Int32Array, at: number, word: number): void {
  let low = Math.imul(state[at] ^ word, 0x9e3779b1);
  low ^= low >>> 15;
  let high = Math.imul(state[at + 1] ^ low, 0x85ebca6b);
  high ^= high >>> 13;
  state[at] = low + high;
  state[at + 1] = high;
}
