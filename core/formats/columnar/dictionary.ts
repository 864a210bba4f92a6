import { Column } from '../../batch/column.ts';
import { copyValue } from '../../batch/ops/take.ts';
import type { ScalarType } from '../../batch/types.ts';
import { SLACK, createView } from '../../batch/ops/copy-bytes.ts';

/** Past this the table leaves the processor's cache, and indexes save little over values. */
export const MAX_ENTRIES = 65_536;
/** The memory that an entry takes in the table, beside its value. */
const ENTRY_OVERHEAD = 24;
const INITIAL_ENTRIES = 16;
/** Integers within this span, such as days and codes, are found by subtraction and need no hash. */
const NEAR_SPAN = 32_768;
const FEWEST_FOR_NEAR = 4096;
const GOLDEN = 0x9e3779b1 | 0;
/** A dictionary is judged on its first values. Among these, 65,000 evenly spread ones repeat 1.5% of the time. */
export const TRIAL_VALUES = 2048;
export const FEWEST_REPEATS = 0.015;
export const FEWEST_TRIAL_VALUES = 64;

/** The distinct values of a column chunk, in a hash table with linear probing. */
export class Dictionary {
  readonly entries: Column;
  size = 0;
  /** An entry's index plus one; 0 for a free slot. */
  private slots = new Int32Array(INITIAL_ENTRIES * 8);
  private hashes = new Int32Array(INITIAL_ENTRIES);
  private known: DataView;
  /** By a value's distance from `nearBase`: its index plus one. Only for columns that are long, and have the memory. */
  private near: Int32Array | undefined;
  private nearBase = 0;
  private nearTop = 0;
  /** The hash of the value that was last found missing, and the slot where it belongs. */
  private missedHash = 0;
  private missedSlot = 0;

  /** `mayOverflow`: it takes every value, and its owner watches its size. */
  constructor(
    type: ScalarType,
    private readonly budget: number,
    private readonly mayOverflow = false,
  ) {
    this.entries = new Column(type, INITIAL_ENTRIES);
    this.known = createView(this.entries.bytes);
  }

  get byteLength(): number {
    return this.entries.byteLength(this.size) + this.size * ENTRY_OVERHEAD;
  }

  clear(): void {
    this.size = 0;
    this.slots.fill(0);
    this.near = undefined;
  }

  /** Gives each row its entry's index, adding entries. False once the dictionary is full. */
  lookUp(values: Column, from: number, to: number, indexes: Int32Array): boolean {
    const isLong = to - from >= FEWEST_FOR_NEAR && this.budget >= NEAR_SPAN * 32;
    if (isLong && this.size > 0 && (values.width === 1 || values.width === 2))
      from = this.lookUpNear(values, from, to, indexes);
    const view = createView(values.bytes);
    for (let row = from; ; row++) {
      row =
        values.width === 0
          ? this.findBytes(view, values.offsets, row, to, indexes)
          : this.findWords(values, row, to, indexes);
      if (row === to) return true;
      indexes[row] = this.size;
      if (!this.add(values, row)) return false;
    }
  }

  /** Goes on for as long as the values are near the first entry, and gives the row where it stopped. */
  private lookUpNear(values: Column, from: number, to: number, indexes: Int32Array): number {
    const { words, width } = values;
    if (!this.near) {
      this.nearBase = (this.entries.words[0] - NEAR_SPAN / 2) | 0;
      this.nearTop = this.entries.words[width - 1];
    }
    const near = (this.near ??= new Int32Array(NEAR_SPAN));
    for (let row = from; ; row++) {
      row = findNear(words, width, near, this.nearBase, this.nearTop, row, to, indexes);
      if (row === to) return row;
      const distance = (words[row * width] - this.nearBase) >>> 0;
      if (distance >= NEAR_SPAN || (width === 2 && words[row * 2 + 1] !== this.nearTop)) return row;
      if (this.findWords(values, row, row + 1, indexes) === row) {
        indexes[row] = this.size;
        if (!this.add(values, row)) return row;
      }
      near[distance] = indexes[row] + 1;
    }
  }

  // Each search stops at the first value that is missing, so that no array changes under its loop.

  private findWords({ words, width }: Column, from: number, to: number, indexes: Int32Array): number {
    const { slots } = this;
    const known = this.entries.words;
    const mask = slots.length - 1;
    const shift = Math.clz32(mask);
    const top = width - 1;
    for (let row = from, at = from * width; row < to; row++, at += width) {
      const first = words[at];
      const last = words[at + top];
      const hash = Math.imul((mix(width === 4 ? first ^ mix(words[at + 1]) : first) + last) | 0, GOLDEN);
      for (let slot = (hash >> shift) & mask; ; slot = (slot + 1) & mask) {
        const index = slots[slot] - 1;
        if (index < 0) return this.missed(row, hash, slot);
        const entry = Math.imul(index, width);
        if (known[entry] !== first || known[entry + top] !== last) continue;
        if (width === 4 && (known[entry + 1] !== words[at + 1] || known[entry + 2] !== words[at + 2]))
          continue;
        indexes[row] = index;
        break;
      }
    }
    return to;
  }

  private findBytes(
    view: DataView,
    offsets: Int32Array,
    from: number,
    to: number,
    indexes: Int32Array,
  ): number {
    const { slots, known } = this;
    const knownOffsets = this.entries.offsets;
    const mask = slots.length - 1;
    const shift = Math.clz32(mask);
    for (let row = from; row < to; row++) {
      const start = offsets[row];
      const length = offsets[row + 1] - start;
      const whole = length & ~3;
      const tailMask = (1 << ((length & 3) << 3)) - 1;
      const tail = view.getInt32(start + whole, true) & tailMask;
      let hash = length;
      for (let at = 0; at < whole; at += 4) hash = mix(hash ^ view.getInt32(start + at, true));
      hash = Math.imul(hash ^ tail, GOLDEN);
      for (let slot = (hash >> shift) & mask; ; slot = (slot + 1) & mask) {
        const index = slots[slot] - 1;
        if (index < 0) return this.missed(row, hash, slot);
        const entry = knownOffsets[index];
        if (knownOffsets[index + 1] - entry !== length) continue;
        if ((known.getInt32(entry + whole, true) & tailMask) !== tail) continue;
        let at = 0;
        while (at < whole && known.getInt32(entry + at, true) === view.getInt32(start + at, true)) at += 4;
        if (at < whole) continue;
        indexes[row] = index;
        break;
      }
    }
    return to;
  }

  private missed(row: number, hash: number, slot: number): number {
    this.missedHash = hash;
    this.missedSlot = slot;
    return row;
  }

  /** Adds the value that was found missing, if there is room for it. */
  private add(values: Column, row: number): boolean {
    const { entries, size } = this;
    const valueBytes =
      values.width > 0
        ? (size + 1) * values.width * 4
        : entries.offsets[size] + values.offsets[row + 1] - values.offsets[row];
    const isFull = size === MAX_ENTRIES || valueBytes + size * ENTRY_OVERHEAD > this.budget;
    if (isFull && !this.mayOverflow) return false;
    entries.reserveRows(size + 1);
    if (values.width === 0 && valueBytes + SLACK > entries.bytes.length) {
      entries.reserveBytes(valueBytes + SLACK);
      this.known = createView(entries.bytes);
    }
    copyValue(entries, size, values, row);
    this.hashes[size] = this.missedHash;
    this.slots[this.missedSlot] = ++this.size;
    if (this.size === this.hashes.length) this.grow();
    return true;
  }

  private grow(): void {
    const hashes = new Int32Array(this.size * 2);
    hashes.set(this.hashes);
    // Each collision is a mispredicted branch, so a table is kept emptier while that costs little memory.
    const slots = new Int32Array(hashes.length * (hashes.length * 1024 <= this.budget ? 16 : 4));
    const mask = slots.length - 1;
    const shift = Math.clz32(mask);
    for (let index = 0; index < this.size; index++) {
      let slot = hashes[index] >>> shift;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = index + 1;
    }
    this.hashes = hashes;
    this.slots = slots;
  }
}

function findNear(
  words: Int32Array,
  width: number,
  near: Int32Array,
  base: number,
  top: number,
  from: number,
  to: number,
  indexes: Int32Array,
): number {
  const topMask = width === 1 ? 0 : -1;
  for (let row = from, at = from * width; row < to; row++, at += width) {
    const distance = (words[at] - base) | 0;
    if (((distance & -NEAR_SPAN) | ((words[at + width - 1] ^ top) & topMask)) !== 0) return row;
    const index = near[distance] - 1;
    if (index < 0) return row;
    indexes[row] = index;
  }
  return to;
}

function mix(word: number): number {
  const product = Math.imul(word, 0x85ebca6b);
  return product ^ (product >>> 15);
}
