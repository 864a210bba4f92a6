import type { Batch } from '../../../batch/batch.ts';
import { RowHashes } from '../../../batch/ops/row-hash.ts';
import { indexOfField } from '../../../batch/types.ts';
import { setting, SluiceError } from '../../../support/errors.ts';
import { readPositions, UNDATED } from './check-column.ts';
import { type Identity, listHashed } from './checkpoint.ts';
import { IdRuns } from './id-runs.ts';
import { type Listing, windowFloor } from './increment.ts';
import { SeenRows } from './seen.ts';

/** Rows that a split lists beyond those that the guarantee needs, and rows in all. */
const WANTED_ROWS = 500_000;
const MAX_ROWS = 16_000_000;

/** Notes rows as imported: their ids as runs, and the recent and undated ones by their hashes. */
export class Lister {
  readonly values = new IdRuns();
  readonly undatedIds = new IdRuns();
  /** Of the current batch. */
  positions = new Float64Array(0);
  keys = new Float64Array(0);
  newest = -Infinity;
  cutoff = -Infinity;
  readonly #recent = new SeenRows();
  readonly #undated = new SeenRows();
  readonly #hashes = new RowHashes();
  #hash = (_row: number): number => 0;
  #trimAt = 2 * WANTED_ROWS;

  constructor(private readonly listing: Listing) {}

  /** Lists a batch's recent and undated rows, but for those from `horizon` on. */
  read(batch: Batch, horizon = Infinity): void {
    const { fields, columns, rows } = batch;
    const { column, domain, identity } = this.listing;
    if (this.positions.length < rows)
      [this.positions, this.keys] = [new Float64Array(rows), new Float64Array(rows)];
    const { positions } = this;
    readPositions(domain, columns[indexOfField(fields, column)], rows, positions);
    let [newest, hasUndated] = [this.newest, false];
    for (let row = 0; row < rows; row++) {
      if (positions[row] > newest && positions[row] < horizon) newest = positions[row];
      if (positions[row] === UNDATED) hasUndated = true;
    }
    this.newest = newest;
    if (identity === 'ids') return;
    if (hasUndated) this.readKeys(batch);
    const floor = windowFloor(this.listing, newest, this.cutoff);
    const hash = (this.#hash = lazyHash(this.#hashes, batch, identity));
    for (let row = 0; row < rows; row++) {
      const position = positions[row];
      if (position === UNDATED) {
        if (!this.hasExactKey(row)) this.#undated.push(UNDATED, hash(row));
      } else if (position >= floor && position < horizon) this.addRecent(row);
    }
    if (this.#recent.count > this.#trimAt || this.#undated.count > MAX_ROWS) this.#trim();
  }

  readKeys({ fields, columns, rows }: Batch): void {
    const { undatedKey } = this.listing;
    if (undatedKey !== undefined)
      readPositions('number', columns[indexOfField(fields, undatedKey)], rows, this.keys);
  }

  /** Whether an undated row of the current batch is listed by its key. */
  hasExactKey(row: number): boolean {
    return this.listing.undatedKey !== undefined && Number.isSafeInteger(this.keys[row]);
  }

  addRecent(row: number): void {
    this.#recent.push(this.positions[row], this.#hash(row));
  }

  /** Lists the id of a row of the current batch. */
  addId(row: number): void {
    const position = this.positions[row];
    if (position === UNDATED) {
      if (this.hasExactKey(row)) this.undatedIds.add(this.keys[row]);
    } else if (this.listing.domain === 'number') this.values.add(Math.floor(position));
  }

  /** The hashed rows. No row may come after this. */
  finish(): SeenRows {
    this.#trim();
    this.values.settle();
    this.undatedIds.settle();
    this.#recent.append(this.#undated);
    return this.#recent;
  }

  #trim(): void {
    const recent = this.#recent;
    const dropOld = (): void => {
      const floor = windowFloor(this.listing, this.newest, this.cutoff);
      recent.keep((position) => position >= floor);
    };
    dropOld();
    if (recent.count > WANTED_ROWS) {
      const tooOld = recent.sorted(0)[recent.count - WANTED_ROWS - 1];
      const above = tooOld + Math.max(1, Math.abs(tooOld) * 1e-13);
      this.cutoff = Math.max(this.cutoff, Math.min(this.listing.window.required ?? Infinity, above));
      dropOld();
    }
    if (this.#undated.count > MAX_ROWS) {
      const problem = `More than ${MAX_ROWS} rows of one split have no check value and no integer key, and each must be remembered.`;
      const wayOut = `Import a ${setting('query')} whose check column is never NULL, such as COALESCE(updated, created).`;
      throw new SluiceError('LIMIT', problem, wayOut);
    }
    if (recent.count > MAX_ROWS) {
      const problem = `More than ${MAX_ROWS} rows of one split are recent enough to be joined by late commits.`;
      const wayOut = `Run the job more often, raise ${setting('num-mappers')}, or lower ${setting('incremental-overlap')}.`;
      throw new SluiceError('LIMIT', problem, wayOut);
    }
    this.#trimAt = 2 * Math.max(WANTED_ROWS, recent.count);
  }
}

/** Hashes a batch when its first row needs it, since most batches lie outside the window. */
export function lazyHash(hashes: RowHashes, batch: Batch, identity: Identity): (row: number) => number {
  let computed: RowHashes | undefined;
  const hashed = () => listHashed(identity).map((name) => batch.columns[indexOfField(batch.fields, name)]);
  return (row) => (computed ??= hashes.compute(hashed(), batch.rows)).at(row);
}
