// Compares a whole read with the old rows, so that only the difference is written. A split that knows its share of the
// old rows does that as it reads. Any other sets its rows aside by their hashes, and two more rounds compare bucket by bucket.
import { type Batch, batchByteLength, createBatch, project } from '../batch/batch.ts';
import { RowHashes } from '../batch/ops/row-hash.ts';
import { appendRows, everyRow } from '../batch/ops/take.ts';
import { type Field, indexOfField } from '../batch/types.ts';
import type { Span } from '../dataset/target-state.ts';
import { Replan } from '../runner/replan.ts';
import { Sorter } from '../shuffle/sorter.ts';
import { BlockReader } from '../shuffle/spill-file.ts';
import { type Block, listBlocks } from '../shuffle/spill-index.ts';
import { sumBy } from '../support/sum.ts';
import { Lockstep } from './lockstep.ts';
import { BUCKETS } from './new-keys.ts';
import { type CompareScope, type OldRows, readSpan } from './old-span.ts';
import { RowLists } from './row-lists.ts';
import { INDEX_ROWS, RowIndex } from './row-index.ts';
import type { SpillWriter } from './spill.ts';
import type { Spill } from './state.ts';

const HELD_BYTES = 24 << 20;
const HASH_FIELDS: Field[] = ['low', 'high', 'file', 'row'].map((name) => ({
  name,
  type: { kind: 'int32' },
}));

/** The old rows that a split is compared with: those of its span, in files that have so many rows in all. */
export interface OldShare {
  span: Span;
  /** Files whose ranges of the span's column follow each other, in that order, and the others. */
  ordered: number[];
  others: number[];
  rows: number;
}

export type CompareTask =
  /** Sets the hashes of some old files' rows aside. */
  | { kind: 'hash'; files: number[] }
  /** Acts as one more split, with the rows of some buckets. */
  | { kind: 'compare'; split: number; buckets: string[]; rows: string[]; hashes: string[] };

/**
 * Rows that come in the order of the old ones are matched as both go by. The hashes of the other old rows are kept, and
 * decide about the other new ones.
 */
export async function openComparer(
  scope: CompareScope,
  output: SpillWriter,
  share: OldShare,
): Promise<SpillWriter> {
  const [differ, missing, hasher] = [new Differ(scope, output), new RowLists(scope), new OldRowHasher(scope)];
  let room = INDEX_ROWS;
  const addTo =
    (index: RowIndex) =>
    (old: OldRows): void => {
      if ((room -= old.count) < 0)
        throw new Replan(
          { code: 'LIMIT', message: 'A split has too many old rows to hold.' },
          { spills: true },
        );
      const hashes = hasher.compute(old);
      for (let at = 0; at < old.count; at++)
        index.add(hashes[2 * at], hashes[2 * at + 1], old.file, old.firstRow + old.chosen[at]);
    };
  const indexes = [0, 1].map(() => new RowIndex(Math.min(share.rows, INDEX_ROWS)));
  await readSpan(scope, share.others, share.span, addTo(indexes[0]));
  let lockstep =
    share.ordered.length > 0 ? new Lockstep(scope, share.ordered, share.span, addTo(indexes[1])) : undefined;
  const waiting = createBatch(scope.fields, 0);
  const endLockstep = async (): Promise<void> => {
    await lockstep?.finish();
    lockstep = undefined;
    await differ.write(indexes[1], waiting);
  };
  return {
    async write(batch) {
      const unpaired = lockstep ? differ.choose(batch, await lockstep.pass(batch)) : batch;
      const left = differ.subtract(indexes[0], unpaired);
      if (!lockstep) return differ.write(indexes[1], left);
      appendRows(waiting, left, everyRow(left.rows), left.rows);
      if (batchByteLength(waiting) > HELD_BYTES / 2) await endLockstep();
    },
    addKeys: output.addKeys,
    async finish() {
      if (lockstep) await endLockstep();
      for (const index of indexes) await index.drain((file, rows) => missing.addAll(file, rows));
      return {
        ...(await output.finish()),
        missing: await missing.finish(),
        missed: missing.rows,
        unwritten: differ.unchanged,
      };
    },
    async discard() {
      await lockstep?.cancel();
      await Promise.all([output.discard(), missing.discard()]);
    },
  };
}

/** For a split whose rows may equal any of the old ones. */
export function openDeferrer(scope: CompareScope, split: number): SpillWriter {
  const sorter = new Sorter(scope.store, scope.run, scope.fields, HELD_BYTES, (bucket) => BUCKETS[bucket]);
  const hash = createHasher(scope);
  let unwritten = 0;
  return {
    write(batch) {
      scope.signal.throwIfAborted();
      unwritten += batch.rows;
      return sorter.add(batch, toBuckets(hash(batch), batch.rows));
    },
    addKeys: async () => {},
    finish: async () => ({
      split,
      files: [],
      keys: [],
      unwritten,
      deferred: { scratch: await sorter.finish() },
    }),
    discard: () => sorter.discard(),
  };
}

/** Gives the id of the scratch. */
export async function setHashesAside(scope: CompareScope, files: number[]): Promise<string | undefined> {
  const sorter = new Sorter(scope.store, scope.run, HASH_FIELDS, HELD_BYTES, (bucket) => BUCKETS[bucket]);
  const batch = createBatch(HASH_FIELDS, 0);
  const hasher = new OldRowHasher(scope);
  await readSpan(scope, files, {}, (old) => {
    const [{ file, firstRow, chosen, count }, hashes] = [old, hasher.compute(old)];
    const [low, high, fileNumbers, rowNumbers] = batch.columns.map((column) => {
      column.reserveRows(count);
      column.valid.fill(1, 0, count);
      return column.words;
    });
    for (let at = 0; at < count; at++) {
      low[at] = hashes[2 * at];
      high[at] = hashes[2 * at + 1];
      rowNumbers[at] = firstRow + chosen[at];
    }
    fileNumbers.fill(file, 0, count);
    batch.rows = count;
    return sorter.add(batch, toBuckets(hashes, count));
  });
  return sorter.finish();
}

export async function compareBuckets(
  scope: CompareScope,
  output: SpillWriter,
  task: CompareTask & { kind: 'compare' },
): Promise<Spill> {
  const { store, fields, signal } = scope;
  const [rows, hashes] = await Promise.all(
    [task.rows, task.hashes].map((ids) => listBlocks(store, ids, task.buckets)),
  );
  const [differ, missing] = [new Differ(scope, output), new RowLists(scope)];
  const count = (blocks: Block[]): number => sumBy(blocks, (block) => block.rows);
  try {
    for (let from = 0, to = 0; from < hashes.length; from = to) {
      let size = count(hashes[to++]);
      while (to < hashes.length && size + count(hashes[to]) <= INDEX_ROWS / 4) size += count(hashes[to++]);
      const index = new RowIndex(size);
      await new BlockReader(store, [hashes.slice(from, to).flat()], HASH_FIELDS).readNext((batch) => {
        const [low, high, file, row] = batch.columns.map(({ words }) => words);
        for (let at = 0; at < batch.rows; at++) index.add(low[at], high[at], file[at], row[at]);
      });
      await new BlockReader(store, [rows.slice(from, to).flat()], fields).readNext((batch) => {
        signal.throwIfAborted();
        return differ.write(index, batch);
      });
      await index.drain((file, left) => missing.addAll(file, left));
    }
    return {
      ...(await output.finish()),
      missing: await missing.finish(),
      missed: missing.rows,
      unwritten: differ.unchanged - count(rows.flat()),
    };
  } catch (error) {
    await Promise.all([output.discard(), missing.discard()]);
    throw error;
  }
}

/** Passes on the rows that the old ones lack, and counts the others. */
class Differ {
  unchanged = 0;
  readonly #hash: (batch: Batch) => Int32Array;
  readonly #spares: Batch[];
  #changed = new Int32Array(0);

  constructor(
    scope: CompareScope,
    private readonly output: SpillWriter,
  ) {
    this.#hash = createHasher(scope);
    this.#spares = [0, 1].map(() => createBatch(scope.fields, 0));
  }

  write(index: RowIndex, batch: Batch): Promise<void> {
    return this.output.write(this.subtract(index, batch));
  }

  subtract(index: RowIndex, batch: Batch): Batch {
    if (index.isEmpty || batch.rows === 0) return batch;
    if (this.#changed.length < batch.rows) this.#changed = new Int32Array(batch.rows);
    return this.choose(
      batch,
      this.#changed.subarray(0, index.take(this.#hash(batch), batch.rows, this.#changed)),
    );
  }

  /** All but these rows are unchanged. The result may be given to the next call, and is valid until the one after. */
  choose(batch: Batch, rows: Int32Array): Batch {
    this.unchanged += batch.rows - rows.length;
    if (rows.length === batch.rows) return batch;
    const spare = this.#spares.find((each) => each !== batch)!;
    spare.rows = 0;
    appendRows(spare, batch, rows, rows.length);
    return spare;
  }
}

/** Gives two words for each chosen row, which are valid until the next call. */
class OldRowHasher {
  readonly #hashes = new RowHashes();
  readonly #spare: Batch;

  constructor({ compared }: CompareScope) {
    this.#spare = createBatch(compared, 0);
  }

  compute({ batch, chosen, count }: OldRows): Int32Array {
    this.#spare.rows = 0;
    if (count < batch.rows) appendRows(this.#spare, batch, chosen, count);
    return this.#hashes.compute((count < batch.rows ? this.#spare : batch).columns, count).words;
  }
}

/** For batches of the scope's `fields`. The words are valid until the next call. */
function createHasher({ fields, compared }: CompareScope): (batch: Batch) => Int32Array {
  const [hashes, places] = [new RowHashes(), compared.map(({ name }) => indexOfField(fields, name))];
  return (batch) => hashes.compute(project(batch, places).columns, batch.rows).words;
}

function toBuckets(hashes: Int32Array, rows: number): Int32Array {
  const buckets = new Int32Array(rows);
  for (let row = 0; row < rows; row++) buckets[row] = hashes[2 * row + 1] >>> 24;
  return buckets;
}
