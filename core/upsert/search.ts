// The rounds that find the old rows which new ones replace, and refuse a new key that repeats.
import { type Batch, createBatch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { appendRows } from '../batch/ops/take.ts';
import type { Field } from '../batch/types.ts';
import { sumBy } from '../support/sum.ts';
import { KeyBitmap } from './key-bitmap.ts';
import { hashKeys, type KeySet, KeyTable, TABLE_BYTES_PER_KEY } from '../shuffle/key-table.ts';
import { BUCKETS, BucketSorter, keyFields, repeatedKey } from './new-keys.ts';
import { overlap, type RankRange, recordedRange } from '../dataset/ranks.ts';
import { listBlocks, type Block } from '../shuffle/spill-index.ts';
import { BlockReader } from '../shuffle/spill-file.ts';
import { everyRow, Sorter } from '../shuffle/sorter.ts';
import type { MergeCounts, OldSection, Share, Task, TaskScope, UpsertResult } from './state.ts';
import { openOldRows, readOldRows } from './old-rows.ts';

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

/** The keys of new rows, and those that are deleted. */
type Wanted = { fresh: KeySet; deleted?: KeySet };

/** Runs one task. */
export class Searcher {
  private readonly counts: MergeCounts = { replaced: 0, deleted: 0 };
  private readonly fields: Field[];
  private readonly places = createBatch(PLACE_FIELDS, 0).columns;
  private matches = new Int32Array(0);

  constructor(private readonly scope: TaskScope) {
    this.fields = keyFields(scope.upsert);
  }

  async run(task: Task<'find' | 'scatter' | 'join'>): Promise<UpsertResult> {
    const { store, upsert } = this.scope;
    const sorter =
      task.kind === 'scatter'
        ? new BucketSorter(store, upsert.run, [...this.fields, ...PLACE_FIELDS])
        : new Sorter(store, upsert.run, REPLACED_FIELDS, HELD_BYTES, sectionTag);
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

  private async find({ keys, deletedKeys, range, sections }: Task<'find'>, replaced: Sorter): Promise<void> {
    const [fresh, deleted] = await Promise.all(
      [keys, deletedKeys].map(async (ids) => (await listBlocks(this.scope.store, ids, BUCKETS)).flat()),
    );
    const wanted = await this.load(fresh, deleted, [0, 1], KeyBitmap.over(this.fields, range));
    const mayHold = (stored: RankRange) =>
      wanted.fresh.mayHold(stored) || Boolean(wanted.deleted?.mayHold(stored));
    for (const section of sections) {
      await this.scan(section, mayHold, (batch, firstRow) => {
        const rows = this.match(wanted, batch);
        const [sectionNumbers, rowNumbers] = this.fillPlaces(section.number, firstRow, rows, this.matches);
        return replaced.add({ fields: REPLACED_FIELDS, columns: [rowNumbers], rows }, sectionNumbers.words);
      });
    }
  }

  private async scatter({ sections, ranges }: Task<'scatter'>, sorter: BucketSorter): Promise<void> {
    const mayHold = (range: RankRange) => ranges.some((other) => overlap(range, other));
    const fields = [...this.fields, ...PLACE_FIELDS];
    for (const section of sections) {
      await this.scan(section, mayHold, (keys, firstRow) => {
        const { columns, rows } = keys;
        const places = this.fillPlaces(section.number, firstRow, rows, everyRow(rows));
        return sorter.addKeyed(keys, { fields, columns: [...columns, ...places], rows });
      });
    }
  }

  private async join(task: Task<'join'>, replaced: Sorter): Promise<void> {
    const { keys, deletedKeys, oldKeys, buckets } = task;
    const { scope, fields } = this;
    const [fresh, deleted, old] = await Promise.all(
      [keys, deletedKeys, oldKeys].map((ids) => listBlocks(scope.store, ids, buckets)),
    );
    const sizes = fresh.map((blocks, bucket) =>
      sumBy([...blocks, ...deleted[bucket]], ({ bytes, rows }) => bytes + rows * TABLE_BYTES_PER_KEY),
    );
    for (let from = 0, to = 0; from < buckets.length; from = to) {
      let bytes = sizes[to++];
      while (to < buckets.length && bytes + sizes[to] <= TABLE_BYTES / 2) bytes += sizes[to++];
      // A bucket that is too large by itself takes several passes.
      const passes = Math.ceil(bytes / TABLE_BYTES);
      const inGroup = (blocks: Block[][]) => blocks.slice(from, to).flat();
      for (let pass = 0; pass < passes; pass++) {
        const wanted = await this.load(inGroup(fresh), inGroup(deleted), [pass, passes]);
        const reader = new BlockReader(scope.store, [inGroup(old)], [...fields, ...PLACE_FIELDS]);
        await reader.readNext(({ columns, rows }) => {
          const count = this.match(wanted, { fields, columns: columns.slice(0, fields.length), rows });
          const [sectionNumbers, rowNumbers] = columns.slice(fields.length);
          const numbers = { fields: REPLACED_FIELDS, columns: [rowNumbers], rows };
          return replaced.add(numbers, sectionNumbers.words, this.matches, count);
        });
      }
    }
  }

  private async load(fresh: Block[], deleted: Block[], share: Share, bitmap?: KeySet): Promise<Wanted> {
    const spare = createBatch(this.fields, 0);
    const tableFor = (blocks: Block[]) =>
      new KeyTable(this.fields, Math.ceil(sumBy(blocks, ({ rows }) => rows) / share[1]));
    const read = (blocks: Block[], add: (keys: Batch) => void) =>
      new BlockReader(this.scope.store, [blocks], this.fields).readNext((batch) => {
        this.scope.signal.throwIfAborted();
        add(takeShare(batch, share, spare));
      });
    const set = bitmap ?? tableFor(fresh);
    await read(fresh, (keys) => {
      const repeated = set.addAll(keys);
      if (repeated >= 0) throw repeatedKey(keys, repeated);
    });
    if (deleted.length === 0) return { fresh: set };
    const table = tableFor(deleted);
    await read(deleted, (keys) => table.include(keys));
    return { fresh: set, deleted: table };
  }

  /** Delivers a section's keys, but for those that their ranges rule out. */
  private async scan(
    section: OldSection,
    mayHold: (range: RankRange) => boolean,
    consume: (keys: Batch, firstRow: number) => Promise<void>,
  ): Promise<void> {
    const [first] = this.fields;
    const isWanted = (range: RankRange | undefined) => !range || mayHold(range);
    if (!isWanted(recordedRange(this.scope.upsert.oldFiles[section.file], first))) return;
    const { file, sections } = await openOldRows(this.scope.upsert, section);
    const wanted = sections.filter(({ getRange }) => isWanted(getRange?.(first)));
    await readOldRows(file, wanted, this.fields, (keys, firstRow) => {
      this.scope.signal.throwIfAborted();
      return consume(keys, firstRow);
    });
  }

  /** Lists in `matches` the rows whose keys are wanted, and gives their count. */
  private match({ fresh, deleted }: Wanted, keys: Batch): number {
    if (this.matches.length < keys.rows) this.matches = new Int32Array(keys.rows);
    const replaced = fresh.findAll(keys, this.matches);
    this.counts.replaced += replaced;
    if (!deleted) return replaced;
    const found = new Int32Array(keys.rows);
    const gone = found.subarray(0, deleted.findAll(keys, found));
    const both = new Set([...this.matches.subarray(0, replaced), ...gone]);
    this.matches.set([...both]);
    this.counts.deleted += both.size - replaced;
    return both.size;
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

/** The keys that one of several passes takes: the batch itself if there is only one, and otherwise in `spare`. */
function takeShare(keys: Batch, [pass, passes]: Share, spare: Batch): Batch {
  if (passes === 1) return keys;
  const hashes = hashKeys(keys);
  // Multiplied, because the bucket and the table go by the hash's own bits.
  const isOwn = (row: number) => (Math.imul(hashes[row], 0x9e3779b1) >>> 16) % passes === pass;
  const rows = everyRow(keys.rows).subarray(0, keys.rows).filter(isOwn);
  spare.rows = 0;
  appendRows(spare, keys, rows, rows.length);
  return spare;
}
