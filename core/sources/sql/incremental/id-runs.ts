import type { Store } from '../../../store/store.ts';
import type { IdList } from './checkpoint.ts';
import { loadSeenRows, SeenRows } from './seen.ts';

/** A list keeps its highest runs, up to this many: 16 MB. */
export const MAX_RUNS = 1_000_000;

export type Range = [low: number, high: number];

/** A set of whole numbers, as the first and last of each run of consecutive ones. */
export class IdRuns extends SeenRows {
  /** Numbers below this have been dropped, and count as being in the set. */
  floor = -Infinity;
  /** How many of them there were. */
  unlisted = 0;

  constructor(readonly most = MAX_RUNS) {
    super();
  }

  /** Adds a run, as part of the last one if it begins within or right after that. */
  add(first: number, last = first): void {
    const { values, length } = this;
    if (length > 0 && first <= values[length - 1] + 1 && first >= values[length - 2]) {
      if (last > values[length - 1]) values[length - 1] = last;
    } else {
      this.push(first, last);
      if (length >= 4 * this.most) this.settle();
    }
  }

  /** Sorts the runs, joins those that touch, and drops what is too low. `has` and `gaps` need it done. */
  settle(): this {
    // The ends can be sorted apart without changing what they cover.
    const [firsts, lasts] = [this.sorted(0), this.sorted(1)];
    let count = 0;
    firsts.forEach((first, run) => {
      if (count === 0 || first > lasts[count - 1] + 1) firsts[count++] = first;
      lasts[count - 1] = lasts[run];
    });
    if (count > this.most) this.floor = Math.max(this.floor, firsts[count - this.most]);
    const floor = Math.ceil(this.floor);
    this.length = 0;
    for (let run = 0; run < count; run++) {
      if (firsts[run] < floor) this.unlisted += Math.min(lasts[run] + 1, floor) - firsts[run];
      if (lasts[run] >= floor) this.push(Math.max(firsts[run], floor), lasts[run]);
    }
    return this;
  }

  /** Forgets the numbers from `low` on. */
  dropFrom(low: number): void {
    this.keep((first) => first < low);
    if (this.length > 0)
      this.values[this.length - 1] = Math.min(this.values[this.length - 1], Math.ceil(low) - 1);
  }

  has(id: number): boolean {
    const { values, count } = this;
    let [low, high] = [0, count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (values[middle * 2 + 1] < id) low = middle + 1;
      else high = middle;
    }
    return id < this.floor || (low < count && values[low * 2] <= id);
  }

  /** The numbers up to `high` that are not in the set, with the runs between them that are shorter than `shortest`. */
  gaps(high: number, shortest = 0): Range[] {
    const { values, length } = this;
    const gaps: Range[] = [];
    let next = Math.ceil(this.floor);
    const add = (last: number): void => {
      const before = gaps.at(-1);
      if (before && next - before[1] <= shortest) before[1] = last;
      else gaps.push([next, last]);
    };
    for (let at = 0; at < length && next <= high; at += 2) {
      if (values[at] > next) add(Math.min(high, values[at] - 1));
      next = values[at + 1] + 1;
    }
    if (next <= high) add(high);
    return gaps;
  }

  ranges(): Range[] {
    return Array.from({ length: this.count }, (_, run) => [this.values[run * 2], this.values[run * 2 + 1]]);
  }
}

/** Settles as it goes, so that it holds no more than one list's worth however many files there are. */
export async function loadIds(store: Store, { files, floor }: IdList, runs: IdRuns): Promise<void> {
  runs.floor = Math.max(runs.floor, floor ?? -Infinity);
  for (const file of files) {
    await loadSeenRows(store, [file], runs);
    if (runs.count > 2 * runs.most) runs.settle();
  }
  runs.settle();
}

/** Joins the closest ranges until at most `most` are left. */
export function coalesce(ranges: Range[], most: number): Range[] {
  if (ranges.length <= most) return ranges;
  const distances = Float64Array.from(ranges.slice(1), ([low], at) => low - ranges[at][1]);
  const least = distances.toSorted()[ranges.length - most - 1];
  let ties = most - 1 - distances.filter((distance) => distance > least).length;
  const joined: Range[] = [];
  ranges.forEach(([low, high], at) => {
    const distance = distances[at - 1];
    if (at === 0 || distance > least || (distance === least && ties-- > 0)) joined.push([low, high]);
    else joined[joined.length - 1][1] = high;
  });
  return joined;
}
