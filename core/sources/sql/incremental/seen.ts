import { SluiceError } from '../../../support/errors.ts';
import type { Store } from '../../../store/store.ts';
import { OR_RELOAD } from '../../../dataset/reload-advice.ts';

export const SEEN_DIRECTORY = '_sluice/seen/';

/**
 * The rows seen in a window are pairs of little-endian doubles: a position and a hash, or the first and last id
 * of a run.
 */
export class SeenRows {
  values = new Float64Array(1024);
  length = 0;

  push(first: number, second: number): void {
    if (this.length === this.values.length) this.#reserve(2);
    this.values[this.length++] = first;
    this.values[this.length++] = second;
  }

  #reserve(more: number): void {
    if (this.length + more <= this.values.length) return;
    const grown = new Float64Array(Math.max(this.length + more, this.length * 2));
    grown.set(this.values.subarray(0, this.length));
    this.values = grown;
  }

  get count(): number {
    return this.length / 2;
  }

  /** One half of every pair, in ascending order. */
  sorted(half: 0 | 1): Float64Array {
    const { values, count } = this;
    const halves = new Float64Array(count);
    let ascends = true;
    for (let pair = 0; pair < count; pair++) {
      halves[pair] = values[pair * 2 + half];
      if (pair > 0 && halves[pair] < halves[pair - 1]) ascends = false;
    }
    return ascends ? halves : halves.sort();
  }

  greatest(half: 0 | 1): number {
    let most = -Infinity;
    for (let at = half; at < this.length; at += 2) if (this.values[at] > most) most = this.values[at];
    return most;
  }

  /** Keeps the pairs whose first half passes. */
  keep(passes: (first: number) => boolean): void {
    const { values, length } = this;
    this.length = 0;
    for (let at = 0; at < length; at += 2) if (passes(values[at])) this.push(values[at], values[at + 1]);
  }

  append(other: SeenRows): void {
    this.appendBytes(other.bytes());
  }

  appendBytes(bytes: Uint8Array): void {
    this.#reserve(bytes.length / 8);
    new Uint8Array(this.values.buffer).set(bytes, this.length * 8);
    this.length += bytes.length / 8;
  }

  bytes(): Uint8Array {
    return new Uint8Array(this.values.buffer, 0, this.length * 8);
  }
}

export async function loadSeenRows(store: Store, keys: string[], pairs: SeenRows): Promise<void> {
  for (const key of keys) {
    const file = await store.get(key);
    if (!file || file.bytes.length % 16 !== 0) {
      const problem = `${store.location}/${key} lists the rows imported last, and is missing or damaged.`;
      const wayOut = `Restore it from a copy. ${OR_RELOAD}`;
      // Most often another run of the job has just replaced it.
      throw new SluiceError('CONFLICT', problem, { wayOut, transient: true });
    }
    pairs.appendBytes(file.bytes);
  }
}

/** Pairs as a bag from which each can be taken once. A Map would need an object or a string for each. */
export class SeenRowBag {
  readonly #values: Float64Array;
  /** One more than the pair's number; 0 for a free slot. */
  readonly #slots: Int32Array;
  /** How many equal pairs are left, at the first of them. */
  readonly #left: Int32Array;

  constructor({ values, count }: SeenRows) {
    this.#values = values;
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(count * 2 + 2)));
    this.#left = new Int32Array(count + 1);
    for (let pair = 0; pair < count; pair++) {
      const slot = this.#find(values[pair * 2], values[pair * 2 + 1]);
      this.#left[(this.#slots[slot] ||= pair + 1)]++;
    }
  }

  take(position: number, hash: number): boolean {
    const pair = this.#slots[this.#find(position, hash)];
    if (this.#left[pair] === 0) return false;
    this.#left[pair]--;
    return true;
  }

  /** How many pairs are left at each position. */
  leftAt(): Map<number, number> {
    const counts = new Map<number, number>();
    this.#left.forEach((left, pair) => {
      const position = this.#values[pair * 2 - 2];
      if (left > 0) counts.set(position, (counts.get(position) ?? 0) + left);
    });
    return counts;
  }

  #find(position: number, hash: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = (hash ^ position) & mask; ; slot = (slot + 1) & mask) {
      const at = this.#slots[slot] * 2 - 2;
      if (at < 0 || (this.#values[at] === position && this.#values[at + 1] === hash)) return slot;
    }
  }
}
