// Rows that share a row key overwrite each other. The splits set their keys aside, and a round looks for one that came twice.
import { valueText } from '../../batch/text/render.ts';
import { hashKeys, KeyTable, TABLE_BYTES_PER_KEY } from '../../shuffle/key-table.ts';
import { BlockReader } from '../../shuffle/spill-file.ts';
import { listBlocks, scratchTotals } from '../../shuffle/spill-index.ts';
import type { Store } from '../../store/store.ts';
import { sumBy } from '../../support/sum.ts';
import type { Round } from '../sink.ts';
import { KEY_FIELDS } from './row-keys.ts';

/** The keys that a task holds at once, and those that it looks at in all. */
const HELD_BYTES = 24 << 20;
const TASK_BYTES = 256 << 20;

export interface KeyCheck {
  scratches: string[];
  buckets: string[];
}

const weigh = ({ rows, bytes }: { rows: number; bytes: number }): number =>
  bytes + rows * TABLE_BYTES_PER_KEY;

export async function planKeyChecks(store: Store, scratches: string[]): Promise<Round<KeyCheck>> {
  const totals = await scratchTotals(store, scratches);
  const buckets = [...totals.keys()].sort();
  const bytes = sumBy([...totals.values()], weigh);
  const step = Math.ceil(buckets.length / Math.ceil(bytes / TASK_BYTES));
  const tasks = Array.from({ length: Math.ceil(buckets.length / step) }, (_, task) => ({
    scratches,
    buckets: buckets.slice(task * step, (task + 1) * step),
  }));
  return { tasks, light: tasks.length === 1 };
}

export async function findRepeatedKey(
  store: Store,
  { scratches, buckets }: KeyCheck,
  signal: AbortSignal,
  heldBytes = HELD_BYTES,
): Promise<string | undefined> {
  // A bucket that is too large is read several times, each time for a share of its keys.
  const passes = (await listBlocks(store, scratches, buckets)).flatMap((blocks) => {
    const shares = Math.ceil(sumBy(blocks, weigh) / heldBytes);
    // Copies, since the reader gives each block up once it has been read.
    return Array.from({ length: shares }, (_, share) => ({ blocks: structuredClone(blocks), share, shares }));
  });
  const reader = new BlockReader(
    store,
    passes.map(({ blocks }) => blocks),
    KEY_FIELDS,
  );
  let repeated: string | undefined;
  for (const { blocks, share, shares } of passes) {
    signal.throwIfAborted();
    const seen = new KeyTable(KEY_FIELDS, Math.ceil(sumBy(blocks, ({ rows }) => rows) / shares));
    await reader.readNext((keys) => {
      const hashes = hashKeys(keys);
      for (let row = 0; row < keys.rows && repeated === undefined; row++) {
        const hash = hashes[row];
        // Mixed again, since the bucket and the table have used the hash's own bits.
        if ((Math.imul(hash, 0x9e3779b1) >>> 16) % shares !== share) continue;
        if (seen.find(keys.columns, row, hash) < 0) seen.add(keys.columns, row, hash);
        else repeated = valueText(keys.columns[0], row)!;
      }
    });
    if (repeated !== undefined) break;
  }
  return repeated;
}
