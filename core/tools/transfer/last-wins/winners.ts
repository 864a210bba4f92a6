// Finds the last event of each key.
import { type Batch, batchByteLength, createBatch, project } from '../../../batch/batch.ts';
import type { Column } from '../../../batch/column.ts';
import { EVENT_FIELDS, POSITION, STREAM, TIME } from '../../../batch/events.ts';
import { copyValue } from '../../../batch/ops/take.ts';
import type { Field } from '../../../batch/types.ts';
import { hashKeys, KeyTable, TABLE_BYTES_PER_KEY } from '../../../shuffle/key-table.ts';

const NUMBER: Field = { name: 'number', type: { kind: 'int32' } };

/** Takes events in any order, each with a number of the caller's. */
export class Winners {
  /** Each key once for each stream that has it, and beside it the last event there and its number. */
  readonly #table: KeyTable;
  readonly #last = createBatch([...EVENT_FIELDS, NUMBER], 0);

  constructor(private readonly keyFields: readonly Field[]) {
    this.#table = new KeyTable([...keyFields, EVENT_FIELDS[STREAM]], 0);
  }

  /** What it takes in memory once `finish` has its own table. */
  get bytes(): number {
    const { keys } = this.#table;
    return 2 * (batchByteLength(keys) + keys.rows * TABLE_BYTES_PER_KEY) + batchByteLength(this.#last);
  }

  add(keys: Batch, events: Batch, firstNumber: number, isSkipped?: (row: number) => boolean): void {
    const [table, last] = [this.#table, this.#last.columns];
    const columns = [...keys.columns, events.columns[STREAM]];
    const hashes = hashKeys({ ...keys, columns });
    for (const column of last) column.reserveRows(this.#last.rows + keys.rows);
    for (let row = 0; row < keys.rows; row++) {
      if (isSkipped?.(row)) continue;
      let entry = table.find(columns, row, hashes[row]);
      if (entry < 0) entry = table.add(columns, row, hashes[row]);
      else if (compare(events.columns[POSITION], row, last[POSITION], entry) < 0) continue;
      copyValue(last[POSITION], entry, events.columns[POSITION], row);
      copyValue(last[TIME], entry, events.columns[TIME], row);
      last[EVENT_FIELDS.length].words[entry] = firstNumber + row;
    }
    this.#last.rows = table.keys.rows;
  }

  /** The numbers of the winners, in order. Of several streams the later time wins, and then the higher stream. */
  finish(): Int32Array {
    const [{ keys: all }, last] = [this.#table, this.#last.columns];
    const keys = project(all, [...this.keyFields.keys()]);
    const streams = all.columns[this.keyFields.length].words;
    const [table, hashes] = [new KeyTable(this.keyFields, all.rows), hashKeys(keys)];
    const best = new Int32Array(all.rows);
    for (let entry = 0; entry < all.rows; entry++) {
      const key = table.find(keys.columns, entry, hashes[entry]);
      if (key < 0) best[table.add(keys.columns, entry, hashes[entry])] = entry;
      else if ((compare(last[TIME], entry, last[TIME], best[key]) || streams[entry] - streams[best[key]]) > 0)
        best[key] = entry;
    }
    const numbers = last[EVENT_FIELDS.length].words;
    return best
      .subarray(0, table.keys.rows)
      .map((entry) => numbers[entry])
      .sort();
  }
}

function compare({ words: left }: Column, a: number, { words: right }: Column, b: number): number {
  return left[2 * a + 1] - right[2 * b + 1] || (left[2 * a] >>> 0) - (right[2 * b] >>> 0);
}
