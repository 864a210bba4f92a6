import { type Batch, createBatch } from '../../../batch/batch.ts';
import { RowHashes } from '../../../batch/ops/row-hash.ts';
import { appendRows } from '../../../batch/ops/take.ts';
import type { NewFile } from '../../../dataset/record.ts';
import { UNDATED } from './check-column.ts';
import type { IdRuns } from './id-runs.ts';
import { type Increment, type Listing, orNull, type WindowStats, type WrittenIds } from './increment.ts';
import type { KnownLists } from './known-lists.ts';
import { lazyHash, Lister } from './lister.ts';
import { SeenRowBag, type SeenRows } from './seen.ts';

type Filtering = Listing &
  Pick<Increment, 'known' | 'horizon' | 'counted' | 'oncePerKey' | 'skipsUndated' | 'note'>;

/** Lets through the rows that no earlier run has imported, and lists what the next run must know. */
export class SeenRowFilter {
  readonly #seen: SeenRowBag;
  /** No row above this position was imported. */
  readonly #knownUpTo: number;
  readonly #lister: Lister;
  readonly #hashes = new RowHashes();
  readonly #delivered = { low: Infinity, high: -Infinity, undated: false };
  #heldBack = 0;
  #chosen = new Int32Array(0);
  #fresh: Batch | undefined;
  /** Rows of a keyless source that are either new or changed, which only the count at the end can tell. */
  #doubtful: { rows: Batch; positions: number[] } | undefined;

  /** The filter that `carries` writes the known ids into its own lists, where they are written anew. */
  constructor(
    private readonly increment: Filtering,
    private readonly lists: KnownLists,
    carries: boolean,
  ) {
    this.#seen = new SeenRowBag(lists.seen);
    const { known } = increment;
    const { seen, values, shared } = lists;
    const ends = [seen.greatest(0), values.greatest(1) + 1, shared.greatest(1), values.floor];
    this.#knownUpTo = known.repeats ? -Infinity : Math.max(known.floor ?? -Infinity, ...ends);
    this.#lister = new Lister(increment);
    if (!carries || !known.rewrite) return;
    for (const [own, old] of [
      [this.#lister.values, lists.values],
      [this.#lister.undatedIds, lists.undated],
    ]) {
      own.append(old);
      own.floor = old.floor;
      own.unlisted = old.unlisted;
    }
  }

  newRows(batch: Batch): Batch {
    const { rows, fields } = batch;
    const { known, counted, skipsUndated, horizon = Infinity } = this.increment;
    const lister = this.#lister;
    lister.read(batch, horizon);
    if (this.#chosen.length < rows) this.#chosen = new Int32Array(rows);
    const [{ positions }, chosen] = [lister, this.#chosen];
    const knownUpTo = this.#knownUpTo;
    const hash = lazyHash(this.#hashes, batch, known.identity);
    const wasUndated = this.#undatedTest(batch, hash);
    let count = 0;
    for (let row = 0; row < rows; row++) {
      const position = positions[row];
      if (position >= horizon) {
        // A plain import takes rows from the future too, and they stay listed until their time has come.
        if (position <= knownUpTo && this.#seen.take(position, hash(row))) lister.addRecent(row);
        else this.#heldBack++;
        continue;
      }
      const status = position > knownUpTo ? 'new' : this.#status(position, row, hash);
      if (status === 'known' || (wasUndated && position !== UNDATED && wasUndated(row))) continue;
      if (status === 'unlisted' && counted) {
        const doubtful = (this.#doubtful ??= { rows: createBatch(fields), positions: [] });
        appendRows(doubtful.rows, batch, Int32Array.of(row), 1);
        doubtful.positions.push(position);
        continue;
      }
      lister.addId(row);
      if (position === UNDATED && skipsUndated) continue;
      this.#note(position);
      chosen[count++] = row;
    }
    return count === rows ? batch : this.#only(batch, count);
  }

  /** At each check value, the doubtful rows beyond the number of old rows that went missing, and so were changed. */
  lastRows(): Batch[] {
    if (!this.#doubtful) return [];
    const { rows, positions } = this.#doubtful;
    const changed = this.#seen.leftAt();
    this.#chosen = new Int32Array(rows.rows);
    let count = 0;
    positions.forEach((position, row) => {
      const left = changed.get(position) ?? 0;
      if (left > 0) return void changed.set(position, left - 1);
      this.#note(position);
      this.#chosen[count++] = row;
    });
    return [this.#only(rows, count)];
  }

  /** `write` stores one of the split's lists, which `suffix` tells apart. */
  async finish(write: (suffix: string, list: SeenRows) => Promise<NewFile>): Promise<WindowStats> {
    const lister = this.#lister;
    const stored = async (suffix: string, list: SeenRows) =>
      list.count > 0 && this.increment.note !== undefined ? write(suffix, list) : undefined;
    const ids = async (suffix: string, runs: IdRuns): Promise<WrittenIds> => ({
      file: await stored(suffix, runs),
      floor: orNull(runs.floor) ?? undefined,
      unlisted: runs.unlisted,
    });
    const seen = lister.finish();
    const [file, values, undated] = await Promise.all([
      stored('', seen),
      ids('-values', lister.values),
      ids('-undated', lister.undatedIds),
    ]);
    const { low, high } = this.#delivered;
    return {
      file,
      values,
      undated,
      newest: orNull(lister.newest) ?? undefined,
      cutoff: orNull(lister.cutoff) ?? undefined,
      delivered: { ...this.#delivered, low: orNull(low), high: orNull(high) },
      heldBack: this.#heldBack,
    };
  }

  /** An `unlisted` row has a check value that was seen, but a hash that was not. */
  #status(position: number, row: number, hash: (row: number) => number): 'new' | 'known' | 'unlisted' {
    const { known, domain } = this.increment;
    const { values, shared, undated } = this.lists;
    if (position === UNDATED) {
      if (!known.undated) return 'new';
      if (this.#lister.hasExactKey(row)) return undated.has(this.#lister.keys[row]) ? 'known' : 'new';
    } else {
      const isId = domain === 'number';
      if (isId && shared.has(position)) return 'known';
      if (isId && position >= values.floor) {
        if (!values.has(Math.floor(position))) return 'new';
      } else if (
        known.reopened.some(([from, to]) => position >= (from ?? -Infinity) && position <= to) &&
        position < (known.floor ?? -Infinity)
      ) {
        return 'new';
      }
      if (known.identity === 'ids' || position < (known.floor ?? -Infinity)) return 'known';
    }
    return this.#seen.take(position, hash(row)) ? 'known' : 'unlisted';
  }

  /** In an append by key, a row that was imported before it had a check value does not come again. */
  #undatedTest(batch: Batch, hash: (row: number) => number): ((row: number) => boolean) | undefined {
    const { oncePerKey, undatedKey } = this.increment;
    const { undated } = this.lists;
    if (!oncePerKey) return undefined;
    if (undatedKey === undefined) return (row) => this.#seen.take(UNDATED, hash(row));
    this.#lister.readKeys(batch);
    return (row) =>
      undated.count > 0 && this.#lister.keys[row] >= undated.floor && undated.has(this.#lister.keys[row]);
  }

  #note(position: number): void {
    const delivered = this.#delivered;
    if (position === UNDATED) delivered.undated = true;
    else if (position < delivered.low) delivered.low = position;
    if (position > delivered.high) delivered.high = position;
  }

  #only(batch: Batch, count: number): Batch {
    const fresh = (this.#fresh ??= createBatch(batch.fields));
    fresh.rows = 0;
    appendRows(fresh, batch, this.#chosen, count);
    return fresh;
  }
}
