// The rounds that find the old rows which new ones replace, and refuse a new key that repeats.
import { type Batch, createBatch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { appendRows } from '../batch/ops/take.ts';
import type { Field } from '../batch/types.ts';
import { sumBy } from '../support/sum.ts';
import { KeyBitmap } from './key-bitmap.ts';
import { hashKeys, type KeySet, KeyTable, TABLE_BYTES_PER_KEY } from '../shuffle/key-table.ts';
import { BUCKETS, BucketSorter, repeatedKey } from './new-keys.ts';
import { overlap, type RankRange } from '../dataset/ranks.ts';
import { listBlocks, type Block } from '../shuffle/spill-index.ts';
import { BlockReader } from '../shuffle/spill-file.ts';
import { everyRow, Sorter } from '../shuffle/sorter.ts';
import type { KeyScratches, MergeCounts, OldSection, Share, Task, TaskScope, UpsertResult } from './state.ts';
import { numberRows, readOldRows } from './old-rows.ts';

/** The most that a table of new keys may take. */
export const TABLE_BYTES = 48 << 20;

const HELD_BYTES = 4 << 20;
const int32 = (name: string): Field => ({ name, type: { kind: 'int32' } });
/** A replaced row is set aside as its number, under the tag of its section. */
export const REPLACED_FIELDS = [int32('row')];
const PLACE_FIELDS = [int32('section'), int32('row')];

export function sectionTag(number: number): string {
  return String(number).padStart(9, '0');
}

/** A set, or its blocks, for each kind of keys. */
type ByKind<Keys> = { written: Keys; deleted?: Keys; present?: Keys };
/** Whether a batch's row is none of this search's concern. */
type IsSkipped = (row: number) => boolean;

/** Runs one task. */
export class Searcher {
  private readonly counts: MergeCounts = { replaced: 0, deleted: 0 };
  private readonly fields: Field[];
  private readonly places = createBatch(PLACE_FIELDS, 0).columns;
  private matches = new Int32Array(0);

  constructor(private readonly scope: TaskScope) {
    this.fields = scope.keyFields;
  }

  async run(task: Task<'find' | 'scatter' | 'join'>): Promise<UpsertResult> {
    const { store, run } = this.scope;
    const sorter =
      task.kind === 'scatter'
        ? new BucketSorter(store, run, [...this.fields, ...PLACE_FIELDS])
        : new Sorter(store, run, REPLACED_FIELDS, HELD_BYTES, sectionTag);
    try {
      if (task.kind === 'scatter') await this.scatter(task, sorter as BucketSorter);
      else if (task.kind === 'find') await this.find(task, sorter);
      else await this.join(task, sorter);
      const sections = task.kind === 'join' ? [] : task.sections;
      return { kind: task.kind, sections, files: [], ...this.counts, scratch: await sorter.finish() };
    } catch (error) {
      await sorter.discard();
      throw error;
    }
  }

  private async find({ keys, range, sections }: Task<'find'>, replaced: Sorter): Promise<void> {
    const blocks = await this.listKeys(keys, BUCKETS);
    const wanted = await this.load(blocks(0, BUCKETS.length), [0, 1], range);
    const { written, deleted, present } = wanted;
    const mayHold = (stored: RankRange) =>
      Boolean(present) || written.mayHold(stored) || Boolean(deleted?.mayHold(stored));
    for (const section of sections) {
      await this.scan(section, mayHold, (batch, firstRow, isDeleted) => {
        const rows = this.match(wanted, batch, isDeleted);
        const [sectionNumbers, rowNumbers] = this.fillPlaces(section.number, firstRow, rows, this.matches);
        return replaced.add({ fields: REPLACED_FIELDS, columns: [rowNumbers], rows }, sectionNumbers.words);
      });
    }
  }

  private async scatter({ sections, ranges }: Task<'scatter'>, sorter: BucketSorter): Promise<void> {
    const mayHold = (range: RankRange) => ranges?.some((other) => overlap(range, other)) ?? true;
    const fields = [...this.fields, ...PLACE_FIELDS];
    for (const section of sections) {
      await this.scan(section, mayHold, (keys, firstRow, isDeleted) => {
        const { columns, rows } = keys;
        const all = everyRow(rows).subarray(0, rows);
        const places = this.fillPlaces(section.number, firstRow, rows, all);
        const chosen = isDeleted && all.filter((row) => !isDeleted(row));
        return sorter.addKeyed(keys, { fields, columns: [...columns, ...places], rows }, chosen);
      });
    }
  }

  private async join({ keys, oldKeys, buckets }: Task<'join'>, replaced: Sorter): Promise<void> {
    const { scope, fields } = this;
    const [blocks, old] = await Promise.all([
      this.listKeys(keys, buckets),
      listBlocks(scope.store, oldKeys, buckets),
    ]);
    const sizes = buckets.map((_, bucket) => {
      const { written, deleted = [], present = [] } = blocks(bucket, bucket + 1);
      return sumBy(
        [...written, ...deleted, ...present],
        ({ bytes, rows }) => bytes + rows * TABLE_BYTES_PER_KEY,
      );
    });
    for (let from = 0, to = 0; from < buckets.length; from = to) {
      let bytes = sizes[to++];
      while (to < buckets.length && bytes + sizes[to] <= TABLE_BYTES / 2) bytes += sizes[to++];
      // A bucket that is too large by itself takes several passes.
      const passes = Math.max(1, Math.ceil(bytes / TABLE_BYTES));
      for (let pass = 0; pass < passes; pass++) {
        const wanted = await this.load(blocks(from, to), [pass, passes]);
        const reader = new BlockReader(
          scope.store,
          [old.slice(from, to).flat()],
          [...fields, ...PLACE_FIELDS],
        );
        await reader.readNext(({ columns, rows }) => {
          const oldKeys = { fields, columns: columns.slice(0, fields.length), rows };
          const count = this.match(wanted, oldKeys, outsideShare(oldKeys, [pass, passes]));
          const [sectionNumbers, rowNumbers] = columns.slice(fields.length);
          const numbers = { fields: REPLACED_FIELDS, columns: [rowNumbers], rows };
          return replaced.add(numbers, sectionNumbers.words, this.matches, count);
        });
      }
    }
  }

  /** Gives a way to the blocks of some of the buckets. */
  private async listKeys(keys: KeyScratches, buckets: string[]) {
    const list = (ids: string[] = []) => listBlocks(this.scope.store, ids, buckets);
    const lists = await Promise.all([keys.written, keys.deleted, keys.present].map(list));
    return (from: number, to: number): ByKind<Block[]> => {
      const [written, deleted, present] = lists.map((blocks) => blocks.slice(from, to).flat());
      return { written, deleted: deleted.length > 0 ? deleted : undefined, present: keys.present && present };
    };
  }

  /** `range` is that of all the keys, where it is known. */
  private async load(blocks: ByKind<Block[]>, share: Share, range?: RankRange): Promise<ByKind<KeySet>> {
    const { fields, scope } = this;
    const spare = createBatch(fields, 0);
    const read = async (own: Block[], add: (set: KeySet, keys: Batch) => void): Promise<KeySet> => {
      const expected = Math.ceil(sumBy(own, ({ rows }) => rows) / share[1]);
      const set = KeyBitmap.over(fields, range) ?? new KeyTable(fields, expected);
      await new BlockReader(scope.store, [own], fields).readNext((batch) => {
        scope.signal.throwIfAborted();
        add(set, takeShare(batch, share, spare));
      });
      return set;
    };
    const include = async (own: Block[] | undefined) => own && read(own, (set, keys) => set.include(keys));
    const written = await read(blocks.written, (set, keys) => {
      const repeated = set.addAll(keys);
      if (repeated >= 0) throw repeatedKey(keys, repeated);
    });
    return { written, deleted: await include(blocks.deleted), present: await include(blocks.present) };
  }

  /** Delivers a section's keys, but for those that their ranges rule out. */
  private async scan(
    { file: index, section }: OldSection,
    mayHold: (range: RankRange) => boolean,
    consume: (keys: Batch, firstRow: number, isDeleted?: IsSkipped) => Promise<void>,
  ): Promise<void> {
    const { scope, fields } = this;
    const isWanted = (range: RankRange | undefined) => !range || mayHold(range);
    if (!isWanted(scope.getRange(index))) return;
    const file = await scope.openOld(index);
    const wanted = (await numberRows(file, section)).filter(({ getRange }) =>
      isWanted(getRange?.(fields[0])),
    );
    const deleted = wanted.length > 0 ? await file.findDeleted?.() : undefined;
    await readOldRows(file, wanted, fields, (keys, firstRow) => {
      scope.signal.throwIfAborted();
      return consume(keys, firstRow, deleted && ((row) => deleted.has(firstRow + row)));
    });
  }

  /** Lists in `matches` the rows that go, and gives their count. */
  private match({ written, deleted, present }: ByKind<KeySet>, keys: Batch, isSkipped?: IsSkipped): number {
    if (this.matches.length < keys.rows) this.matches = new Int32Array(keys.rows);
    const { matches } = this;
    const find = (set: KeySet): Int32Array => matches.subarray(0, set.findAll(keys, matches));
    const goes = deleted || present ? new Uint8Array(keys.rows).fill(present ? 1 : 0) : undefined;
    if (present) for (const row of find(present)) goes![row] = 0;
    // No key of the source can vouch for a row that has none.
    for (const { valid } of present ? keys.columns : [])
      for (let row = 0; row < keys.rows; row++) goes![row] &= valid[row];
    if (deleted) for (const row of find(deleted)) goes![row] = 1;
    let count = 0;
    for (const row of find(written)) {
      if (goes) goes[row] = 0;
      if (!isSkipped?.(row)) matches[count++] = row;
    }
    const replaced = count;
    for (let row = 0; goes && (row = goes.indexOf(1, row)) >= 0; row++)
      if (!isSkipped?.(row)) matches[count++] = row;
    this.counts.replaced += replaced;
    this.counts.deleted += count - replaced;
    return count;
  }

  /** Columns of PLACE_FIELDS for the first `count` of some rows of a batch. They are valid until the next call. */
  private fillPlaces(section: number, firstRow: number, count: number, rows: Int32Array): readonly Column[] {
    const { places } = this;
    for (const column of places) {
      column.reserveRows(count);
      column.valid.fill(1, 0, count);
    }
    places[0].words.fill(section, 0, count);
    const { words } = places[1];
    for (let index = 0; index < count; index++) words[index] = firstRow + rows[index];
    return places;
  }
}

/** Tells the keys that other passes take. Undefined if there is only one. */
function outsideShare(keys: Batch, [pass, passes]: Share): IsSkipped | undefined {
  if (passes === 1) return undefined;
  const hashes = hashKeys(keys).slice(0, keys.rows);
  // Multiplied, because the bucket and the table go by the hash's own bits.
  return (row) => (Math.imul(hashes[row], 0x9e3779b1) >>> 16) % passes !== pass;
}

/** The keys that one of several passes takes: the batch itself if there is only one, and otherwise in `spare`. */
function takeShare(keys: Batch, share: Share, spare: Batch): Batch {
  const isOthers = outsideShare(keys, share);
  if (!isOthers) return keys;
  const rows = everyRow(keys.rows)
    .subarray(0, keys.rows)
    .filter((row) => !isOthers(row));
  spare.rows = 0;
  appendRows(spare, keys, rows, rows.length);
  return spare;
}
