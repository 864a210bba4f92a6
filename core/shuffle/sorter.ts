import { type Batch, BATCH_BYTES, batchByteLength, batchCapacity, createBatch } from '../batch/batch.ts';
import { appendRows, everyRow } from '../batch/ops/take.ts';
import type { Field } from '../batch/types.ts';
import type { Store } from '../store/store.ts';
import { Permuter } from './permute.ts';
import { ScratchWriter, type TaggedRows } from './spill-file.ts';

/** Sets rows aside by group, in bounded memory. Groups are small numbers, and are stored under their tags. */
export class Sorter {
  private readonly scratch: ScratchWriter;
  private held: Batch;
  private permuter = new Permuter();
  private groups = new Int32Array(0);
  private readonly counts: number[] = [];

  constructor(
    store: Store,
    run: string,
    fields: readonly Field[],
    private readonly budget: number,
    private readonly getTag: (group: number) => string,
  ) {
    this.scratch = new ScratchWriter(store, run);
    this.held = createBatch(fields, 0);
  }

  get isFull(): boolean {
    return this.heldBytes >= this.budget;
  }

  /** Holds the first `count` of `rows`. `groups` has an entry for each row of the batch. */
  hold(batch: Batch, groups: Int32Array, rows = everyRow(batch.rows), count = batch.rows): void {
    const { held, counts } = this;
    if (held.rows + count > this.groups.length) this.grow(held.rows + count);
    const own = this.groups;
    for (let index = 0, at = held.rows; index < count; index++) {
      const group = groups[rows[index]];
      own[at++] = group;
      while (counts.length <= group) counts.push(0);
      counts[group]++;
    }
    appendRows(held, batch, rows, count);
  }

  async add(batch: Batch, groups: Int32Array, rows?: Int32Array, count?: number): Promise<void> {
    this.hold(batch, groups, rows, count);
    if (this.isFull) await this.flush();
  }

  /** The groups that have at least this fraction of the rows held. */
  groupsOver(fraction: number): number[] {
    return [...this.counts.keys()].filter((group) => this.counts[group] >= this.held.rows * fraction);
  }

  /** Stores what is held, but for the groups that `divert` gives a file of their own. */
  async flush(divert?: (group: number) => { write(batch: Batch): Promise<void> } | undefined): Promise<void> {
    const { held, counts } = this;
    const ends = this.sort();
    const kept: TaggedRows[] = [];
    const rowsAtOnce = Math.ceil((BATCH_BYTES * held.rows) / batchByteLength(held));
    const step = Math.min(batchCapacity(held.fields), rowsAtOnce);
    const block = createBatch(held.fields, 0);
    for (const [group, end] of ends.entries()) {
      const file = divert?.(group);
      for (let from = end - counts[group]; from < end; from += step) {
        const to = Math.min(end, from + step);
        if (file) await file.write(copySlice(held, from, to, block));
        else kept.push([this.getTag(group), from, to]);
      }
    }
    kept.sort(([left], [right]) => (left < right ? -1 : left > right ? 1 : 0));
    if (kept.length > 0) await this.scratch.addSegment(held, kept);
    else this.release();
    held.rows = 0;
    counts.fill(0);
  }

  /** The id of the scratch; undefined if no row was stored. */
  async finish(): Promise<string | undefined> {
    await this.flush();
    return this.scratch.finish();
  }

  discard(): Promise<void> {
    return this.scratch.discard();
  }

  private get heldBytes(): number {
    return batchByteLength(this.held) + this.held.rows * 4;
  }

  /** Once there are many rows, it makes room for all that fit: doubling would leave as much again behind as garbage. */
  private grow(rows: number): void {
    const { held, heldBytes, budget } = this;
    const isLarge = heldBytes > budget / 16;
    const factor = isLarge ? (budget * 1.1) / heldBytes : 1;
    const larger = new Int32Array(isLarge ? Math.max(rows, Math.ceil(held.rows * factor)) : rows * 2);
    larger.set(this.groups);
    this.groups = larger;
    for (const column of held.columns) {
      column.reserveRows(larger.length);
      if (column.bytes.length > 0) column.reserveBytes(Math.ceil(column.offsets[held.rows] * factor));
    }
  }

  /** Where no row had to be stored, few are likely to come. */
  private release(): void {
    this.held = createBatch(this.held.fields, 0);
    this.groups = new Int32Array(0);
    this.permuter = new Permuter();
  }

  /** A counting sort of the rows held. Gives the row where each group ends. */
  private sort(): Int32Array {
    const { groups: places, counts, held } = this;
    let end = 0;
    const next = Int32Array.from(counts, (count) => (end += count) - count);
    let moves = 0;
    for (let row = 0, { rows } = held; row < rows; row++) moves |= row ^ (places[row] = next[places[row]]++);
    if (moves !== 0) for (const column of held.columns) this.permuter.permute(column, held.rows, places);
    return next;
  }
}

function copySlice(batch: Batch, from: number, to: number, into: Batch): Batch {
  into.rows = 0;
  const rows = Int32Array.from({ length: to - from }, (_, row) => from + row);
  appendRows(into, batch, rows, rows.length);
  return into;
}
