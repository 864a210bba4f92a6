import type { Column } from '../column.ts';
import { type ColumnType, wordsPerValue } from '../types.ts';

/** Orders two values of one type, neither of them NULL. Text goes by code point, and NaN comes last. */
export type Comparer = (left: Column, leftRow: number, right: Column, rightRow: number) => number;

const bits = new Int32Array(4);
const singles = new Float32Array(bits.buffer);
const doubles = new Float64Array(bits.buffer);

export function createComparer(type: ColumnType): Comparer {
  if (type.kind === 'list') return listComparer(createComparer(type.element));
  if (type.kind === 'float32' || type.kind === 'float64') return compareFloats;
  const width = wordsPerValue(type);
  return width === 0 ? compareBytes : width === 1 ? compareWord : compareWords;
}

const compareWord: Comparer = (left, leftRow, right, rightRow) => {
  const [a, b] = [left.words[leftRow], right.words[rightRow]];
  return a === b ? 0 : a < b ? -1 : 1;
};

const compareWords: Comparer = (left, leftRow, right, rightRow) => {
  const { width } = left;
  for (let word = width - 1; word >= 0; word--) {
    const a = left.words[leftRow * width + word];
    const b = right.words[rightRow * width + word];
    // Only the top word has a sign.
    if (a !== b) return (word === width - 1 ? a < b : a >>> 0 < b >>> 0) ? -1 : 1;
  }
  return 0;
};

const compareFloats: Comparer = (left, leftRow, right, rightRow) => {
  const { width } = left;
  for (let word = 0; word < width; word++) {
    bits[word] = left.words[leftRow * width + word];
    bits[width + word] = right.words[rightRow * width + word];
  }
  const floats = width === 1 ? singles : doubles;
  const a = floats[0];
  const b = floats[1];
  return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
};

const compareBytes: Comparer = (left, leftRow, right, rightRow) => {
  let a = left.offsets[leftRow];
  let b = right.offsets[rightRow];
  const leftEnd = left.offsets[leftRow + 1];
  const rightEnd = right.offsets[rightRow + 1];
  for (; a < leftEnd && b < rightEnd; a++, b++)
    if (left.bytes[a] !== right.bytes[b]) return left.bytes[a] - right.bytes[b];
  return leftEnd - a - (rightEnd - b);
};

function listComparer(compareItems: Comparer): Comparer {
  return (left, leftRow, right, rightRow) => {
    let [a, b] = [left.offsets[leftRow], right.offsets[rightRow]];
    const [leftEnd, rightEnd] = [left.offsets[leftRow + 1], right.offsets[rightRow + 1]];
    for (; left.items && right.items && a < leftEnd && b < rightEnd; a++, b++) {
      const order = compareNullable(compareItems, left.items, a, right.items, b);
      if (order !== 0) return order;
    }
    return leftEnd - a - (rightEnd - b);
  };
}

/** NULL comes first. */
export function compareNullable(
  compare: Comparer,
  left: Column,
  leftRow: number,
  right: Column,
  rightRow: number,
): number {
  const leftValid = left.valid[leftRow];
  const rightValid = right.valid[rightRow];
  return leftValid & rightValid ? compare(left, leftRow, right, rightRow) : leftValid - rightValid;
}
