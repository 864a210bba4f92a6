// Sets a split's events aside by key, and later hands the last of each key to the target's own writer.
import { type Batch, createBatch, project } from '../../../batch/batch.ts';
import { DELETES, EVENT_FIELDS } from '../../../batch/events.ts';
import { createCaster } from '../../../batch/ops/cast.ts';
import { appendRows } from '../../../batch/ops/take.ts';
import type { Field } from '../../../batch/types.ts';
import { BlockReader } from '../../../shuffle/spill-file.ts';
import { type Block, listBlocks } from '../../../shuffle/spill-index.ts';
import type { Store } from '../../../store/store.ts';
import { divideEvenly } from '../../../support/divide.ts';
import { sumBy } from '../../../support/sum.ts';
import { BucketSorter } from '../../../upsert/new-keys.ts';
import { outsideShare, TABLE_BYTES } from '../../../upsert/search.ts';
import type { Share } from '../../../upsert/state.ts';
import type { SplitWriter } from '../../../sinks/sink.ts';
import { Winners } from './winners.ts';

/** So many events' keys mostly fit in memory. */
const GROUP_ROWS = 50_000;
/** More would not help, as it must then be a single key that is too large. */
const MOST_PASSES = 256;

/** A target that replaces rows by a key. */
export interface Keyed {
  attempt: string;
  fields: readonly Field[];
  /** The places of the key among them. */
  key: number[];
  /** Whether it may have rows to delete. */
  deletes: boolean;
}

export function openEventSorter(store: Store, { attempt, fields, key }: Keyed) {
  const all = [...fields, ...EVENT_FIELDS];
  const sorter = new BucketSorter(store, attempt, all);
  const makeNulls = createCaster([], fields);
  const add = (columns: Batch['columns'], events: Batch): Promise<void> => {
    const both = { fields: all, columns: [...columns, ...events.columns], rows: events.rows };
    return sorter.addKeyed(project(both, key), both);
  };
  return {
    sorter,
    write: (rows: Batch, events: Batch) => add(rows.columns, events),
    delete: (keys: Batch, events: Batch) =>
      add(
        makeNulls(keys).columns.map((nulls, at) => keys.columns[key.indexOf(at)] ?? nulls),
        events,
      ),
  };
}

export async function writeWinners(
  store: Store,
  { fields, key, deletes }: Keyed,
  { scratches, buckets }: { scratches: string[]; buckets: string[] },
  writer: SplitWriter,
  signal: AbortSignal,
): Promise<void> {
  const all = [...fields, ...EVENT_FIELDS];
  const [places, keyFields] = [[...all.keys()], key.map((at) => fields[at])];
  const [written, deleted] = [createBatch(fields, 0), createBatch(keyFields, 0)];
  const read = async (blocks: Block[], consume: (batch: Batch, first: number) => void | Promise<void>) => {
    let next = 0;
    await new BlockReader(store, [blocks], all).readNext((batch) => {
      signal.throwIfAborted();
      return consume(batch, (next += batch.rows) - batch.rows);
    });
  };

  /** Undefined if the keys do not fit in memory. */
  const findWinners = async (blocks: Block[], share: Share): Promise<Int32Array | undefined> => {
    const winners = new Winners(keyFields);
    const isFull = (): boolean => winners.bytes > TABLE_BYTES && share[1] < MOST_PASSES;
    await read(blocks, (batch, first) => {
      if (isFull()) return;
      const keys = project(batch, key);
      winners.add(keys, project(batch, places.slice(fields.length)), first, outsideShare(keys, share));
    });
    return isFull() ? undefined : winners.finish();
  };

  const resolve = async (blocks: Block[], [pass, passes]: Share): Promise<void> => {
    const numbers = await findWinners(blocks, [pass, passes]);
    if (!numbers) {
      for (const half of [pass, pass + passes]) await resolve(blocks, [half, 2 * passes]);
      return;
    }
    let next = 0;
    await read(blocks, async (batch, first) => {
      const from = next;
      while (next < numbers.length && numbers[next] < first + batch.rows) next++;
      const rows = numbers.subarray(from, next).map((number) => number - first);
      const isDelete = batch.columns[fields.length + DELETES].words;
      const take = (into: Batch, columns: number[], wanted: number): boolean => {
        const chosen = rows.filter((row) => isDelete[row] === wanted);
        into.rows = 0;
        appendRows(into, project(batch, columns), chosen, chosen.length);
        return chosen.length > 0;
      };
      if (take(written, places.slice(0, fields.length), 0)) await writer.write(written);
      if (deletes && take(deleted, key, 1)) await writer.delete!(deleted);
    });
  };

  const lists = await listBlocks(store, scratches, buckets);
  const countRows = (blocks: Block[]): number => sumBy(blocks, ({ rows }) => rows);
  for (const group of divideEvenly(lists, countRows, Math.ceil(countRows(lists.flat()) / GROUP_ROWS)))
    await resolve(group.flat(), [0, 1]);
}
