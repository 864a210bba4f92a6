import { type Batch, createBatch } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { compareNullable, type Comparer, createComparer } from '../../batch/ops/compare.ts';
import { valueText } from '../../batch/text/render.ts';
import { appendRows } from '../../batch/ops/take.ts';
import type { Field } from '../../batch/types.ts';
import { int64At } from '../../batch/values.ts';

/** Some keys, copied out of batches whose first columns they are. Both sides are ordered here, so no collation matters. */
export class Keys {
  batch: Batch;
  readonly #comparers: Comparer[];
  readonly #one = new Int32Array(1);

  constructor(fields: readonly Field[]) {
    this.batch = createBatch(fields);
    this.#comparers = fields.map(({ type }) => createComparer(type));
  }

  get count(): number {
    return this.batch.rows;
  }

  add(from: Batch, row: number): void {
    this.#one[0] = row;
    appendRows(this.batch, from, this.#one, 1);
  }

  /** Orders one of these keys against a row's. */
  compare(own: number, columns: readonly Column[], row: number): number {
    for (let index = 0; index < this.#comparers.length; index++) {
      const order = compareNullable(
        this.#comparers[index],
        this.batch.columns[index],
        own,
        columns[index],
        row,
      );
      if (order !== 0) return order;
    }
    return 0;
  }

  /** The numbers of the keys, in ascending order of the keys. */
  order(): number[] {
    return Array.from({ length: this.count }, (_, own) => own).sort((left, right) =>
      this.compare(left, this.batch.columns, right),
    );
  }

  keep(chosen: readonly number[]): void {
    const kept = createBatch(this.batch.fields);
    appendRows(kept, this.batch, Int32Array.from(chosen), chosen.length);
    this.batch = kept;
  }

  text(own: number): string {
    return this.batch.columns.map((column) => valueText(column, own) ?? 'NULL').join(', ');
  }
}

/** The ranges that some sorted keys cut all keys into. Range `n` holds cut `n - 1` and what lies below cut `n`. */
export class Ranges {
  /** The `position` of each cut, which settles most comparisons. */
  readonly #positions: Float64Array;
  #ofRows = new Int32Array(0);

  constructor(private readonly cuts: Keys) {
    const [first] = cuts.batch.columns;
    this.#positions = Float64Array.from({ length: cuts.count }, (_, cut) =>
      position(first, isInteger(first), cut),
    );
  }

  get count(): number {
    return this.cuts.count + 1;
  }

  /** The range of each row. The next call reuses the result. */
  locate({ columns, rows }: Batch): Int32Array {
    if (this.#ofRows.length < rows) this.#ofRows = new Int32Array(rows);
    const ofRows = this.#ofRows;
    const [first] = columns;
    const integer = isInteger(first);
    // Rows mostly come in order, so the range of the last one is tried first.
    let [range, above, below] = [0, Infinity, -Infinity];
    for (let row = 0; row < rows; row++) {
      const at = position(first, integer, row);
      if (at <= above || at >= below) {
        range = this.#find(columns, row, at, range);
        above = range > 0 ? this.#positions[range - 1] : -Infinity;
        below = range < this.cuts.count ? this.#positions[range] : Infinity;
      }
      ofRows[row] = range;
    }
    return ofRows;
  }

  #find(columns: readonly Column[], row: number, at: number, guess: number): number {
    let low = 0;
    let high = this.cuts.count;
    const fitsBelow = guess === high || this.#isAbove(guess, columns, row, at);
    if (fitsBelow && (guess === 0 || !this.#isAbove(guess - 1, columns, row, at))) return guess;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#isAbove(middle, columns, row, at)) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  #isAbove(cut: number, columns: readonly Column[], row: number, at: number): boolean {
    const own = this.#positions[cut];
    return own === at ? this.cuts.compare(cut, columns, row) > 0 : own > at;
  }
}

function isInteger({ width, type }: Column): boolean {
  return (width === 1 || width === 2) && !type.kind.startsWith('float');
}

/** A number that is never out of the values' order, though it may tie. */
function position({ valid, width, words }: Column, integer: boolean, row: number): number {
  if (valid[row] === 0) return -Infinity;
  return !integer ? 0 : width === 1 ? words[row] : int64At(words, row);
}
