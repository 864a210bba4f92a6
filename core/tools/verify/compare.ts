import type { Batch, BatchConsumer } from '../../batch/batch.ts';
import { valueText } from '../../batch/text/render.ts';
import { RowHashes } from '../../batch/ops/row-hash.ts';
import type { Field } from '../../batch/types.ts';
import type { KeySpan } from '../../sources/source.ts';
import { Keys, Ranges } from './keys.ts';

/** Reads one side as batches of the given fields. It may leave out the rows whose first field lies in none of `spans`. */
export type Side = (fields: readonly Field[], consume: BatchConsumer, spans?: KeySpan[]) => Promise<void>;

interface DifferingRange {
  /** The range holds `from` and what lies below `to`. Null is an open end. */
  from: string | null;
  to: string | null;
  sourceRows: number;
  datasetRows: number;
  /** The first keys that differ. `missing` is in the source only, and `extra` in the dataset only or too often. */
  keys: { key: string; problem: 'missing' | 'extra' | 'changed' }[];
}

export interface Comparison {
  sourceRows: number;
  datasetRows: number;
  ranges: number;
  differingRanges: number;
  /** The first of the ranges that differ. */
  differences: DifferingRange[];
}

const RANGES = 1024;
const SAMPLES = 16 * RANGES;
const MIN_RANGE_ROWS = 1000;
const RANGES_SHOWN = 20;
const KEYS_SHOWN = 10;
const MAX_ROWS_COMPARED = 100_000;

/** Compares two sides whose first `keyWidth` fields are the key. They are read again only if they differ. */
export async function compareSides(
  source: Side,
  lake: Side,
  fields: Field[],
  keyWidth: number,
): Promise<Comparison> {
  const keyFields = fields.slice(0, keyWidth);
  const cuts = await chooseCuts(lake, keyFields);
  const ranges = new Ranges(cuts);
  const [inSource, inLake] = await Promise.all([tally(source, fields, ranges), tally(lake, fields, ranges)]);
  const differs = (range: number): boolean =>
    inSource.counts[range] !== inLake.counts[range] ||
    [0, 1].some((half) => inSource.sums[range * 2 + half] !== inLake.sums[range * 2 + half]);
  const differing = [...inSource.counts.keys()].filter(differs);

  const suspects = new Map(differing.slice(0, RANGES_SHOWN).map((range) => [range, new Suspects(keyFields)]));
  const firstPart = (cut: number) =>
    cut >= 0 && cut < cuts.count ? valueText(cuts.batch.columns[0], cut) : null;
  const spans = [...suspects.keys()].map((range): KeySpan => [firstPart(range - 1), firstPart(range)]);
  const collect = (side: Side, sign: number) => side(fields, collector(suspects, ranges, sign), spans);
  if (suspects.size > 0) await Promise.all([collect(source, 1), collect(lake, -1)]);
  return {
    sourceRows: inSource.rows,
    datasetRows: inLake.rows,
    ranges: ranges.count,
    differingRanges: differing.length,
    differences: [...suspects].map(([range, rows]) => ({
      from: range > 0 ? cuts.text(range - 1) : null,
      to: range < cuts.count ? cuts.text(range) : null,
      sourceRows: inSource.counts[range],
      datasetRows: inLake.counts[range],
      keys: rows.firstDifferences(),
    })),
  };
}

/** Each range's rows, and the sums of the two halves of their hashes. */
async function tally(side: Side, fields: Field[], ranges: Ranges) {
  const counts = new Float64Array(ranges.count);
  const sums = new Int32Array(2 * ranges.count);
  const hashes = new RowHashes();
  await side(fields, (batch) => {
    const { columns, rows } = batch;
    const { words } = hashes.compute(columns, rows);
    const rowRanges = ranges.locate(batch);
    for (let row = 0; row < rows; row++) {
      const range = rowRanges[row];
      counts[range]++;
      sums[range * 2] += words[row * 2];
      sums[range * 2 + 1] += words[row * 2 + 1];
    }
  });
  return { counts, sums, rows: counts.reduce((total, count) => total + count) };
}

function collector(suspects: Map<number, Suspects>, ranges: Ranges, sign: number): BatchConsumer {
  const byRange = Array.from({ length: ranges.count }, (_, range) => suspects.get(range));
  const hashes = new RowHashes();
  return (batch) => {
    const rowRanges = ranges.locate(batch);
    let computed: RowHashes | undefined;
    for (let row = 0; row < batch.rows; row++) {
      const found = byRange[rowRanges[row]];
      found?.add(batch, row, sign * ((computed ??= hashes.compute(batch.columns, batch.rows)).at(row) + 1));
    }
  };
}

/** Keys that cut the dataset into ranges of about equal size, from an even sample that thins out as it fills. */
async function chooseCuts(lake: Side, keyFields: Field[]): Promise<Keys> {
  const sample = new Keys(keyFields);
  let [stride, next, rows] = [1, 0, 0];
  await lake(keyFields, (batch) => {
    for (; next < rows + batch.rows; next += stride) sample.add(batch, next - rows);
    rows += batch.rows;
    if (sample.count < SAMPLES) return;
    sample.keep(Array.from({ length: sample.count >> 1 }, (_, half) => half * 2));
    stride *= 2;
  });
  const order = sample.order();
  const ranges = Math.min(RANGES, Math.ceil(rows / MIN_RANGE_ROWS));
  const chooseCut = (_: unknown, cut: number) => order[Math.floor(((cut + 1) * order.length) / ranges)];
  sample.keep(Array.from({ length: Math.max(0, ranges - 1) }, chooseCut));
  return sample;
}

/** The rows of one range from both sides; of a very large one, those with the lowest keys. */
class Suspects {
  readonly #keys: Keys;
  /** Each row's hash plus one, negative for the dataset's. */
  #marks: number[] = [];
  /** One of `#keys`, at and above which rows are no longer all here. */
  #ceiling: number | undefined;

  constructor(keyFields: Field[]) {
    this.#keys = new Keys(keyFields);
  }

  add(batch: Batch, row: number, mark: number): void {
    if (this.#ceiling !== undefined && this.#keys.compare(this.#ceiling, batch.columns, row) <= 0) return;
    this.#keys.add(batch, row);
    this.#marks.push(mark);
    if (this.#keys.count < 2 * MAX_ROWS_COMPARED) return;
    const lowest = this.#keys.order().slice(0, MAX_ROWS_COMPARED);
    this.#keys.keep(lowest);
    this.#marks = lowest.map((own) => this.#marks[own]);
    this.#ceiling = MAX_ROWS_COMPARED - 1;
  }

  firstDifferences(): DifferingRange['keys'] {
    const keys = this.#keys;
    const found: DifferingRange['keys'] = [];
    const order = keys.order();
    const isSame = (own: number, other: number): boolean =>
      keys.compare(own, keys.batch.columns, other) === 0;
    for (let at = 0; at < order.length && found.length < KEYS_SHOWN;) {
      const first = order[at];
      if (this.#ceiling !== undefined && isSame(first, this.#ceiling)) break;
      const surplus = new Map<number, number>();
      for (; at < order.length && isSame(first, order[at]); at++) {
        const mark = this.#marks[order[at]];
        surplus.set(Math.abs(mark), (surplus.get(Math.abs(mark)) ?? 0) + Math.sign(mark));
      }
      const [missing, extra] = [1, -1].map((sign) => [...surplus.values()].some((count) => count * sign > 0));
      const problem = missing && extra ? 'changed' : missing ? 'missing' : 'extra';
      if (missing || extra) found.push({ key: keys.text(first), problem });
    }
    return found;
  }
}
