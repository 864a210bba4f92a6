// Rows that cannot simply be appended: those of dynamic partitions, and those of a merge. A split writes what it
// can and sets the rest aside; rounds of tasks then find the old rows to replace, and write the remaining files.
import pMap from 'p-map';
import { type Batch, project } from '../batch/batch.ts';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import { openStore } from '../store/registry.ts';
import type { Store } from '../store/store.ts';
import type { Context } from '../runner/context.ts';
import type { RowWriter } from '../dataset/data-file.ts';
import { keyFields, KeyWriter } from './new-keys.ts';
import { OutputFile } from '../shuffle/output-file.ts';
import { fixedDirectory } from '../shuffle/partitioner.ts';
import { Router } from '../shuffle/router.ts';
import { removeScratch, sweepScratch } from '../shuffle/spill-file.ts';
import { search } from './search.ts';
import type { OutputPlan, Work } from '../shuffle/output-plan.ts';
import type { Arrangement, ArrangeResult, ArrangeTask, Spill } from './state.ts';
import { writeOutputs } from './write.ts';

export { nextRound } from './rounds.ts';
export type { Arrangement, ArrangeResult, ArrangeTask, Spill } from './state.ts';

export interface SpillWriter extends RowWriter<Spill> {
  /** Takes the merge keys, and nothing else, of rows that must not stay in the dataset. */
  delete(keys: Batch): Promise<void>;
}

export async function openSpill(
  arrangement: Arrangement,
  split: number,
  context: Context,
): Promise<SpillWriter> {
  const store = await openStore(arrangement.location);
  const keyWriters = arrangement.mergeKey
    ? [false, true].map((deleted) => new KeyWriter(store, arrangement, deleted))
    : [];
  const [newKeys, deletedKeys] = keyWriters;
  const keyIndexes = keyFields(arrangement).map((field) => arrangement.fields.indexOf(field));
  const rows = openRows(store, arrangement, split);
  return {
    async write(batch: Batch) {
      context.signal.throwIfAborted();
      if (batch.rows === 0) return;
      if (newKeys) await newKeys.write(project(batch, keyIndexes));
      await rows.write(batch);
    },
    delete: (keys) => deletedKeys.write(keys),
    async finish() {
      const keys = await Promise.all(keyWriters.map((writer) => writer.finish()));
      return { split, keys: keys.filter((each) => each !== undefined), ...(await rows.finish()) };
    },
    discard: async () => void (await Promise.all([...keyWriters, rows].map((writer) => writer.discard()))),
  };
}

function openRows(store: Store, arrangement: Arrangement, split: number): RowWriter<Work> {
  const directory = fixedDirectory(arrangement);
  if (directory === undefined) return new Router(store, arrangement, split);
  const file = new OutputFile(store, arrangement, { directory, index: split });
  return {
    write: (batch) => file.write(batch),
    finish: async () => ({ files: await file.finish() }),
    discard: () => file.discard(),
  };
}

export async function runArrangeTask(
  arrangement: Arrangement,
  task: ArrangeTask,
  { signal }: Context,
): Promise<ArrangeResult> {
  const store = await openStore(arrangement.location);
  const { kind } = task;
  if (kind === 'write') {
    const units = task.outputs.flatMap((output) => output.units);
    return { kind, units, files: await writeOutputs(store, arrangement, task, signal) };
  }
  const units = kind === 'join' ? [] : task.units;
  return { kind, units, files: [], ...(await search(store, arrangement, task, signal)) };
}

/** Undoes the work of a duplicate or late task. */
export async function discardArranged({ location }: OutputPlan, work: Spill | ArrangeResult): Promise<void> {
  const store = await openStore(location);
  const scratches = [work.scratch, ...('keys' in work ? work.keys.map(({ scratch }) => scratch) : [])];
  for (const id of scratches) if (id !== undefined) await removeScratch(store, id);
  await pMap(work.files, (file) => store.discard(file), { concurrency: CALLS_AT_ONCE });
}

/** Removes what was set aside, once the run has committed or aborted. */
export async function removeSpills({ location, run }: OutputPlan): Promise<void> {
  await sweepScratch(await openStore(location), run);
}
