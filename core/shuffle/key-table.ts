// Keys are equal when their stored bits or bytes are: no collation applies, and NULL equals NULL.
import { type Batch, createBatch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { compareNullable, createComparer } from '../batch/ops/compare.ts';
import { RowHashes } from '../batch/ops/row-hash.ts';
import { copyValue } from '../batch/ops/take.ts';
import type { Field } from '../batch/types.ts';
import { rangeTest, type RankRange } from '../dataset/ranks.ts';

const hasher = new RowHashes();

/** A hash for each row. The result is valid until the next call. */
export function hashKeys({ columns, rows }: Batch): Int32Array {
  const { words } = hasher.compute(columns, rows);
  for (let row = 0; row < rows; row++) words[row] = words[row * 2];
  return words;
}

type Columns = readonly Column[];

function sameKey(left: Columns, leftRow: number, right: Columns, rightRow: number): boolean {
  for (let index = 0; index < left.length; index++) {
    const a = left[index];
    const b = right[index];
    if (a.valid[leftRow] !== b.valid[rightRow]) return false;
    if (a.valid[leftRow] === 0) continue;
    const { width } = a;
    let differences = 0;
    if (width > 0) {
      for (let word = 0; word < width; word++)
        differences |= a.words[leftRow * width + word] ^ b.words[rightRow * width + word];
    } else {
      const aStart = a.offsets[leftRow];
      const bStart = b.offsets[rightRow];
      const length = a.offsets[leftRow + 1] - aStart;
      if (length !== b.offsets[rightRow + 1] - bStart) return false;
      for (let at = 0; at < length; at++) differences |= a.bytes[aStart + at] ^ b.bytes[bStart + at];
    }
    if (differences !== 0) return false;
  }
  return true;
}

/** Negative, zero or positive. */
export type KeyOrder = (left: Columns, leftRow: number, right: Columns, rightRow: number) => number;

export function keyOrder(fields: readonly Field[]): KeyOrder {
  const comparers = fields.map(({ type }) => createComparer(type));
  return (left, leftRow, right, rightRow) => {
    for (let index = 0; index < comparers.length; index++) {
      const order = compareNullable(comparers[index], left[index], leftRow, right[index], rightRow);
      if (order !== 0) return order;
    }
    return 0;
  };
}

/** New keys, to be looked for among old ones. None is added after the first look. */
export interface KeySet {
  /** Adds keys, none of them NULL. Gives the first row whose key was there already, or -1. */
  addAll(keys: Batch): number;
  /** Adds keys that may repeat. */
  include(keys: Batch): void;
  /** Lists the rows whose keys are in the set, and gives their count. */
  findAll(keys: Batch, found: Int32Array): number;
  /** False if no key's first column lies in the range. */
  mayHold(range: RankRange): boolean;
}

/** What a key takes in a table, beside its own bytes. */
export const TABLE_BYTES_PER_KEY = 24;

/** A set of keys, numbered in the order that they were added. */
export class KeyTable implements KeySet {
  readonly keys: Batch;
  /** Pairs of a hash and its key's number plus one, with linear probing. */
  private slots: Int32Array;
  /** One bit for each hash. Most keys looked for are absent, and this tells so from the cache and without a branch. */
  private filter: Int32Array | undefined;
  private inRange: KeySet['mayHold'] | undefined;

  constructor(fields: readonly Field[], expected: number) {
    this.keys = createBatch(fields, expected);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(Math.max(1024, expected * 4))));
  }

  /** The key's number, or -1. */
  find(columns: Columns, row: number, hash: number): number {
    const { slots } = this;
    const mask = slots.length - 1;
    for (let slot = (hash << 1) & mask; slots[slot + 1] !== 0; slot = (slot + 2) & mask) {
      if (slots[slot] === hash && sameKey(this.keys.columns, slots[slot + 1] - 1, columns, row))
        return slots[slot + 1] - 1;
    }
    return -1;
  }

  addAll(keys: Batch): number {
    const hashes = hashKeys(keys);
    for (let row = 0; row < keys.rows; row++) {
      if (this.find(keys.columns, row, hashes[row]) >= 0) return row;
      this.add(keys.columns, row, hashes[row]);
    }
    return -1;
  }

  include(keys: Batch): void {
    const hashes = hashKeys(keys);
    for (let row = 0; row < keys.rows; row++)
      if (this.find(keys.columns, row, hashes[row]) < 0) this.add(keys.columns, row, hashes[row]);
  }

  mayHold(range: RankRange): boolean {
    return (this.inRange ??= rangeTest(this.keys.columns[0], this.keys.rows))(range);
  }

  findAll(keys: Batch, found: Int32Array): number {
    const { columns, rows } = keys;
    const hashes = hashKeys(keys);
    const filter = (this.filter ??= this.buildFilter());
    const mask = filter.length - 1;
    let candidates = 0;
    for (let row = 0; row < rows; row++) {
      const hash = hashes[row];
      found[candidates] = row;
      candidates += (filter[(hash >>> 5) & mask] >>> hash) & 1;
    }
    let count = 0;
    for (let index = 0; index < candidates; index++) {
      const row = found[index];
      if (this.find(columns, row, hashes[row]) >= 0) found[count++] = row;
    }
    return count;
  }

  private buildFilter(): Int32Array {
    const { slots } = this;
    const filter = new Int32Array(slots.length / 8);
    for (let slot = 0; slot < slots.length; slot += 2) {
      if (slots[slot + 1] !== 0) filter[(slots[slot] >>> 5) & (filter.length - 1)] |= 1 << slots[slot];
    }
    return filter;
  }

  /** Adds a key that is not there yet. */
  add(columns: Columns, row: number, hash: number): number {
    const { keys } = this;
    const number = keys.rows++;
    for (let index = 0; index < columns.length; index++) {
      keys.columns[index].reserveRows(keys.rows);
      copyValue(keys.columns[index], number, columns[index], row);
    }
    if (keys.rows * 4 > this.slots.length) {
      const old = this.slots;
      this.slots = new Int32Array(old.length * 2);
      for (let slot = 0; slot < old.length; slot += 2)
        if (old[slot + 1] !== 0) this.place(old[slot], old[slot + 1]);
    }
    this.place(hash, number + 1);
    return number;
  }

  private place(hash: number, entry: number): void {
    const { slots } = this;
    const mask = slots.length - 1;
    let slot = (hash << 1) & mask;
    while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
    slots[slot] = hash;
    slots[slot + 1] = entry;
  }
}
