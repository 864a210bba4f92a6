import { type Batch, createBatch } from './batch.ts';
import type { Column } from './column.ts';
import type { Field } from './types.ts';

/**
 * One value as JavaScript holds it, for code off the hot path. An int64, a timestamp (microseconds) and a
 * decimal (unscaled) are bigints; a date (days) and the other numbers are numbers.
 */
export type Value = null | boolean | number | bigint | string | Uint8Array | Value[];

const bits = new Int32Array(2);
const float32 = new Float32Array(bits.buffer);
const float64 = new Float64Array(bits.buffer);

export function getValue(column: Column, row: number): Value {
  if (column.valid[row] === 0) return null;
  const { words, offsets, items, width } = column;
  if (items) {
    return Array.from({ length: offsets[row + 1] - offsets[row] }, (_, item) =>
      getValue(items, offsets[row] + item),
    );
  }
  switch (column.type.kind) {
    case 'string':
      return column.bytes.toString('utf8', offsets[row], offsets[row + 1]);
    case 'binary':
      return Buffer.from(column.bytes.subarray(offsets[row], offsets[row + 1]));
    case 'boolean':
      return words[row] !== 0;
    case 'float32':
      bits[0] = words[row];
      return float32[0];
    case 'float64':
      bits[0] = words[row * 2];
      bits[1] = words[row * 2 + 1];
      return float64[0];
    default: {
      if (width === 1) return words[row];
      let value = BigInt(words[row * width + width - 1]);
      for (let word = width - 2; word >= 0; word--)
        value = (value << 32n) | BigInt(words[row * width + word] >>> 0);
      return value;
    }
  }
}

/** Rows must be set in order, and the value must fit the column's type. */
export function setValue(column: Column, row: number, value: Value): void {
  column.reserveRows(row + 1);
  if (value === null) return column.setNull(row);
  const { words, offsets, items, width } = column;
  column.valid[row] = 1;
  if (Array.isArray(value)) {
    if (items) value.forEach((item, index) => setValue(items, offsets[row] + index, item));
    offsets[row + 1] = offsets[row] + value.length;
  } else if (typeof value === 'string' || value instanceof Uint8Array) {
    const bytes = typeof value === 'string' ? Buffer.from(value) : value;
    column.setBytes(row, bytes, 0, bytes.length);
  } else if (column.type.kind === 'float32' || column.type.kind === 'float64') {
    (width === 1 ? float32 : float64)[0] = Number(value);
    words.set(bits.subarray(0, width), row * width);
  } else {
    let rest = BigInt(value);
    for (let word = 0; word < width; word++, rest >>= 32n)
      words[row * width + word] = Number(BigInt.asIntN(32, rest));
  }
}

/** Value `index` of a column that has two words a value, as a double: exact up to 2^53, and never out of order. */
export function int64At(words: Int32Array, index: number): number {
  return words[index * 2 + 1] * 2 ** 32 + (words[index * 2] >>> 0);
}

/** The code points of a string. */
export function countCharacters({ bytes, offsets }: Column, row: number): number {
  let count = 0;
  for (let at = offsets[row]; at < offsets[row + 1]; at++) if ((bytes[at] & 0xc0) !== 0x80) count++;
  return count;
}

export function rowsToBatch(fields: readonly Field[], rows: readonly (readonly Value[])[]): Batch {
  const batch = createBatch(fields, rows.length);
  rows.forEach((values, row) =>
    batch.columns.forEach((column, index) => setValue(column, row, values[index])),
  );
  batch.rows = rows.length;
  return batch;
}

export function batchToRows(batch: Batch): Value[][] {
  return Array.from({ length: batch.rows }, (_, row) => batch.columns.map((column) => getValue(column, row)));
}
