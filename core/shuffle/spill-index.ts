// Where a scratch's blocks lie. The index lists tags with their totals, and tables beside it list the blocks in the
// order of their tags. So a task reads only its own part of each table, however many blocks the others have.
import pMap from 'p-map';
import { ByteBuffer } from '../batch/byte-buffer.ts';
import { getJson, putJson } from '../store/json.ts';
import { CALLS_AT_ONCE, changedWhileRead, OWN_DIRECTORY } from '../store/keys.ts';
import type { Store } from '../store/store.ts';

export const SCRATCH = `${OWN_DIRECTORY}/scratch/`;
export const TEMPORARY = { temporary: true };

/** A table is held in memory until it has this many blocks. */
const TABLE_BLOCKS = 500_000;
/** A table's entry: the block's segment, start, end, rows and bytes, as 32 bits each. */
const ENTRY_BYTES = 20;

export interface Block {
  /** The segment's key, and the block's place in it. */
  key: string;
  start: number;
  end: number;
  rows: number;
  /** In memory. */
  bytes: number;
}

type TagTotals = [tag: string, blocks: number, rows: number, bytes: number];
/** For each table, its tags in order. */
type Index = TagTotals[][];

export function segmentKey(id: string, segment: number): string {
  return `${SCRATCH}${id}/${segment}`;
}

const indexKey = (id: string) => `${SCRATCH}${id}/index`;
const tableKey = (id: string, table: number) => `${SCRATCH}${id}/table-${table}`;

export class IndexWriter {
  private readonly index: Index = [];
  /** Of the table in the making: its entries as they came, the totals that each counts under, and those by tag. */
  private readonly entries = new ByteBuffer();
  private readonly owners: TagTotals[] = [];
  private readonly totals = new Map<string, TagTotals>();

  constructor(
    private readonly store: Store,
    private readonly id: string,
    private readonly tableBlocks = TABLE_BLOCKS,
  ) {}

  add(tag: string, segment: number, { start, end, rows, bytes }: Omit<Block, 'key'>): void {
    const { entries } = this;
    entries.reserve(ENTRY_BYTES);
    for (const word of [segment, start, end, rows, bytes])
      entries.length = entries.bytes.writeUInt32LE(word, entries.length);
    let totals = this.totals.get(tag);
    if (!totals) this.totals.set(tag, (totals = [tag, 0, 0, 0]));
    totals[1]++;
    totals[2] += rows;
    totals[3] += bytes;
    this.owners.push(totals);
  }

  async storeIfFull(): Promise<void> {
    if (this.owners.length >= this.tableBlocks) await this.storeTable();
  }

  async finish(): Promise<void> {
    const table = this.owners.length > 0 ? this.storeTable() : undefined;
    await Promise.all([table, putJson(this.store, indexKey(this.id), this.index, TEMPORARY)]);
  }

  /** The index has the table's tags once this returns. */
  private storeTable(): Promise<unknown> {
    const { entries, owners, index } = this;
    const tags = [...this.totals.values()].sort(([left], [right]) => (left < right ? -1 : 1));
    let end = 0;
    const nextAt = new Map(tags.map((totals) => [totals, ((end += totals[1]) - totals[1]) * ENTRY_BYTES]));
    const table = Buffer.allocUnsafe(entries.length);
    owners.forEach((totals, entry) => {
      const at = nextAt.get(totals)!;
      nextAt.set(totals, at + entries.bytes.copy(table, at, entry * ENTRY_BYTES, (entry + 1) * ENTRY_BYTES));
    });
    entries.length = owners.length = 0;
    this.totals.clear();
    return this.store.put(tableKey(this.id, index.push(tags) - 1), table, TEMPORARY);
  }
}

async function readIndex(store: Store, id: string): Promise<Index> {
  const index = await getJson<Index>(store, indexKey(id));
  if (!index) throw changedWhileRead(`${store.location}/${SCRATCH}${id}`);
  return index;
}

/** How much there is under each tag. */
export async function scratchTotals(store: Store, ids: string[]) {
  const totals = new Map<string, { rows: number; bytes: number }>();
  const add = async (id: string) => {
    for (const [tag, , rows, bytes] of (await readIndex(store, id)).flat()) {
      const before = totals.get(tag) ?? { rows: 0, bytes: 0 };
      totals.set(tag, { rows: before.rows + rows, bytes: before.bytes + bytes });
    }
  };
  await pMap(ids, add, { concurrency: CALLS_AT_ONCE });
  return totals;
}

/** The blocks of each of `tags`, in the same order each time. */
export async function listBlocks(store: Store, ids: string[], tags: string[]): Promise<Block[][]> {
  if (tags.length === 0) return [];
  const wanted = new Set(tags);
  const readTables = async (id: string) => {
    const read = (totals: TagTotals[], table: number) => readTable(store, id, table, totals, wanted);
    return pMap(await readIndex(store, id), read, { concurrency: 1 });
  };
  const found = await pMap(ids, readTables, { concurrency: CALLS_AT_ONCE });
  const lists = new Map(tags.map((tag): [string, Block[][]] => [tag, []]));
  for (const { tag, blocks } of found.flat(2)) lists.get(tag)!.push(blocks);
  return tags.map((tag) => lists.get(tag)!.flat());
}

/** A task's tags are neighbours, so one request has them all. */
async function readTable(store: Store, id: string, table: number, totals: TagTotals[], wanted: Set<string>) {
  let size = 0;
  const spans = totals
    .map(([tag, count]) => ({ tag, count, at: size, end: (size += count * ENTRY_BYTES) }))
    .filter(({ tag }) => wanted.has(tag));
  if (spans.length === 0) return [];
  const first = spans[0].at;
  const entries = await store.open({ key: tableKey(id, table), size }).read(first, spans.at(-1)!.end);
  const keys: string[] = [];
  const blockAt = (at: number): Block => {
    const word = (place: number) => entries.readUInt32LE(at - first + place * 4);
    const key = (keys[word(0)] ??= segmentKey(id, word(0)));
    return { key, start: word(1), end: word(2), rows: word(3), bytes: word(4) };
  };
  return spans.map(({ tag, count, at }) => ({
    tag,
    blocks: Array.from({ length: count }, (_, entry) => blockAt(at + entry * ENTRY_BYTES)),
  }));
}
