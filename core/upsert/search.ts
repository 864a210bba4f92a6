// The rounds that find the old rows which new ones replace, and refuse a new key that repeats.
import { type Batch, createBatch } from '../batch/batch.ts';
import { appendRows, everyRow } from '../batch/ops/take.ts';
import type { Field } from '../batch/types.ts';
import { sumBy } from '../support/sum.ts';
import { KeyBitmap } from './key-bitmap.ts';
import { hashKeys, type KeySet, KeyTable, TABLE_BYTES_PER_KEY } from '../shuffle/key-table.ts';
import { BUCKETS, BucketSorter, repeatedKey } from './new-keys.ts';
import { overlap, type RankRange } from '../dataset/ranks.ts';
import { listBlocks, type Block } from '../shuffle/spill-index.ts';
import { BlockReader } from '../shuffle/spill-file.ts';
import type { KeyScratches, MergeCounts, OldSection, Share, Task, TaskScope, UpsertResult } from './state.ts';
import { numberRows, readOldRows } from './old-rows.ts';
import { readRowList, RowLists } from './row-lists.ts';

/** The most that a table of new keys may take. */
export const TABLE_BYTES = 48 << 20;

/** The section of a marked row is inverted. */
const PLACE_FIELDS: Field[] = ['section', 'row'].map((name) => ({ name, type: { kind: 'int32' } }));

/** A set, or its blocks, for each kind of keys. */
type ByKind<Keys> = { written: Keys; deleted?: Keys; present?: Keys };
/** Whether a batch's row is none of this search's concern. */
type IsSkipped = (row: number) => boolean;

/** What is known of a batch of old rows besides their keys. */
interface OldRows {
  isSkipped?: IsSkipped;
  /** A marked row goes only if it is replaced. */
  isMarked?: (row: number) => boolean;
  /** After a comparison: 1 for each row that goes, whatever its key. */
  missing?: Uint8Array;
}

/** Runs one task. */
export class Searcher {
  private readonly counts: MergeCounts = { replaced: 0, deleted: 0 };
  private readonly fields: Field[];
  /** All rows that go, and those of them that no new row replaces, where those must be marked. */
  private readonly going: RowLists;
  private readonly unreplaced: RowLists;
  private matches = new Int32Array(0);

  constructor(private readonly scope: TaskScope) {
    this.fields = scope.keyFields;
    [this.going, this.unreplaced] = [new RowLists(scope), new RowLists(scope)];
  }

  async run(task: Task<'find' | 'scatter' | 'join'>): Promise<UpsertResult> {
    const { store, run } = this.scope;
    const sorter =
      task.kind === 'scatter' ? new BucketSorter(store, run, [...this.fields, ...PLACE_FIELDS]) : this.going;
    try {
      if (task.kind === 'scatter') await this.scatter(task, sorter as BucketSorter);
      else if (task.kind === 'find') await this.find(task);
      else await this.join(task);
      const sections = task.kind === 'join' ? [] : task.sections;
      const [scratch, missing] = await Promise.all([sorter.finish(), this.unreplaced.finish()]);
      return { kind: task.kind, sections, files: [], ...this.counts, scratch, missing };
    } catch (error) {
      await Promise.all([sorter.discard(), this.unreplaced.discard()]);
      throw error;
    }
  }

  private async find({ keys, range, sections }: Task<'find'>): Promise<void> {
    const blocks = await this.listKeys(keys, BUCKETS);
    const wanted = await this.load(blocks(0, BUCKETS.length), [0, 1], range);
    const { written, deleted, present } = wanted;
    const mayHold = (stored: RankRange) =>
      Boolean(present) || written.mayHold(stored) || Boolean(deleted?.mayHold(stored));
    for (const section of sections)
      await this.scan(section, mayHold, keys.missing, (batch, firstRow, old) =>
        this.match(wanted, batch, old, (lists, rows) =>
          lists.addAll(
            section.number,
            rows.map((row) => firstRow + row),
          ),
        ),
      );
  }

  private async scatter({ sections, ranges, missing }: Task<'scatter'>, sorter: BucketSorter): Promise<void> {
    const mayHold = (range: RankRange) => ranges?.some((other) => overlap(range, other)) ?? true;
    const [places, fields] = [createBatch(PLACE_FIELDS, 0).columns, [...this.fields, ...PLACE_FIELDS]];
    for (const section of sections) {
      await this.scan(section, mayHold, missing, (keys, firstRow, { isSkipped, isMarked }) => {
        const { columns, rows } = keys;
        for (const column of places) {
          column.reserveRows(rows);
          column.valid.fill(1, 0, rows);
        }
        for (let row = 0; row < rows; row++) {
          places[0].words[row] = isMarked?.(row) ? ~section.number : section.number;
          places[1].words[row] = firstRow + row;
        }
        const chosen =
          isSkipped &&
          everyRow(rows)
            .subarray(0, rows)
            .filter((row) => !isSkipped(row));
        return sorter.addKeyed(keys, { fields, columns: [...columns, ...places], rows }, chosen);
      });
    }
  }

  private async join({ keys, oldKeys, buckets }: Task<'join'>): Promise<void> {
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
          const [sections, numbers] = columns.slice(fields.length).map(({ words }) => words);
          const known: OldRows = {
            isSkipped: outsideShare(oldKeys, [pass, passes]),
            isMarked: scope.marker && ((row) => sections[row] < 0),
            missing: keys.missing && new Uint8Array(rows).fill(1),
          };
          return this.match(wanted, oldKeys, known, (lists, going) =>
            lists.addAll(
              going.map((row) => Math.max(sections[row], ~sections[row])),
              going.map((row) => numbers[row]),
            ),
          );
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
      if (repeated >= 0) throw repeatedKey(keys, repeated, scope.keyAdvice);
    });
    return { written, deleted: await include(blocks.deleted), present: await include(blocks.present) };
  }

  /** Delivers a section's keys, but for those that their ranges rule out. After a comparison, only its `lists` have rows to go. */
  private async scan(
    { number, file: index, section }: OldSection,
    mayHold: (range: RankRange) => boolean,
    lists: string[] | undefined,
    consume: (keys: Batch, firstRow: number, old: OldRows) => Promise<void>,
  ): Promise<void> {
    const { scope, fields } = this;
    const { marker } = scope;
    const listed = lists && (await readRowList(scope.store, lists, number));
    const isWanted = (range: RankRange | undefined, first = 0, rows = 2 ** 31) =>
      (listed && listed.nextFrom(first, first + rows) < first + rows) ||
      ((!listed || marker !== undefined) && (!range || mayHold(range)));
    if (!isWanted(scope.getRange(index))) return;
    const file = await scope.openOld(index);
    const wanted = (await numberRows(file, section)).filter(({ getRange, firstRow, group }) =>
      isWanted(getRange?.(fields[0]), firstRow, group?.rows),
    );
    const deleted = wanted.length > 0 ? await file.findDeleted?.() : undefined;
    await readOldRows(file, wanted, marker ? [...fields, marker] : fields, ({ columns, rows }, firstRow) => {
      scope.signal.throwIfAborted();
      const marks = marker && columns[fields.length].valid;
      const missing = listed?.toFlags(firstRow, rows);
      const isSkipped: IsSkipped | undefined = missing
        ? (row) => missing[row] === 0 && (!marks?.[row] || deleted?.has(firstRow + row) === true)
        : deleted && ((row) => deleted.has(firstRow + row));
      const keys = { fields, columns: columns.slice(0, fields.length), rows };
      return consume(keys, firstRow, { isSkipped, isMarked: marks && ((row) => marks[row] === 1), missing });
    });
  }

  /** Has `list` set aside the rows that go. */
  private async match(
    { written, deleted, present }: ByKind<KeySet>,
    keys: Batch,
    { isSkipped, isMarked, missing }: OldRows,
    list: (lists: RowLists, rows: Int32Array) => Promise<void>,
  ): Promise<void> {
    if (this.matches.length < keys.rows) this.matches = new Int32Array(keys.rows);
    const { matches } = this;
    const find = (set: KeySet): Int32Array => matches.subarray(0, set.findAll(keys, matches));
    const goes =
      missing?.slice() ?? (deleted || present ? new Uint8Array(keys.rows).fill(present ? 1 : 0) : undefined);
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
      if (!isSkipped?.(row) && !isMarked?.(row)) matches[count++] = row;
    this.counts.replaced += replaced;
    this.counts.deleted += count - replaced;
    if (count > 0) await list(this.going, matches.subarray(0, count));
    if (this.scope.marker && count > replaced) await list(this.unreplaced, matches.subarray(replaced, count));
  }
}

/** Tells the keys that other passes take. Undefined if there is only one. */
export function outsideShare(keys: Batch, [pass, passes]: Share): IsSkipped | undefined {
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
