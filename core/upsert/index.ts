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
import { Searcher } from './search.ts';
import type { OutputPlan, Work } from '../shuffle/output-plan.ts';
import type { UpsertPlan, UpsertResult, UpsertTask, Spill } from './state.ts';
import { writeOutputs } from './write.ts';

export { nextRound } from './rounds.ts';
export type { UpsertPlan, UpsertResult, UpsertTask, Spill } from './state.ts';

export interface SpillWriter extends RowWriter<Spill> {
  /** Takes the merge keys, and nothing else, of rows that must not stay in the dataset. */
  delete(keys: Batch): Promise<void>;
}

export async function openSpill(upsert: UpsertPlan, split: number, context: Context): Promise<SpillWriter> {
  const store = await openStore(upsert.location);
  const keyWriters = upsert.mergeKey
    ? [false, true].map((deleted) => new KeyWriter(store, upsert, deleted))
    : [];
  const [newKeys, deletedKeys] = keyWriters;
  const keyIndexes = keyFields(upsert).map((field) => upsert.fields.indexOf(field));
  const rows = openRows(store, upsert, split);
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

function openRows(store: Store, upsert: UpsertPlan, split: number): RowWriter<Work> {
  const directory = fixedDirectory(upsert);
  if (directory === undefined) return new Router(store, upsert, split);
  const file = new OutputFile(store, upsert, { directory, index: split });
  return {
    write: (batch) => file.write(batch),
    finish: async () => ({ files: await file.finish() }),
    discard: () => file.discard(),
  };
}

export async function runUpsertTask(
  upsert: UpsertPlan,
  task: UpsertTask,
  { signal }: Context,
): Promise<UpsertResult> {
  const scope = { store: await openStore(upsert.location), upsert, signal };
  if (task.kind !== 'write') return new Searcher(scope).run(task);
  const files = await writeOutputs(scope, task);
  return { kind: 'write', sections: task.outputs.flatMap((output) => output.sections), files };
}

/** Undoes the work of a duplicate or late task. */
export async function discardWork({ location }: OutputPlan, work: Spill | UpsertResult): Promise<void> {
  const store = await openStore(location);
  const scratches = [work.scratch, ...('keys' in work ? work.keys.map(({ scratch }) => scratch) : [])];
  for (const id of scratches) if (id !== undefined) await removeScratch(store, id);
  await pMap(work.files, (file) => store.discard(file), { concurrency: CALLS_AT_ONCE });
}

/** Removes what was set aside, once the run has committed or aborted. */
export async function removeSpills({ location, run }: OutputPlan): Promise<void> {
  await sweepScratch(await openStore(location), run);
}
