// Rows that cannot simply be appended: those of dynamic partitions, and those of a merge. A split writes what it
// can and sets the rest aside; rounds of tasks then find the old rows to replace, and write the remaining files.
import pMap from 'p-map';
import { recordedRange } from '../dataset/ranks.ts';
import { StoredFile } from '../dataset/stored-file.ts';
import type { Context } from '../runner/context.ts';
import { createDirectoryPartitioner, fixedDirectory } from '../shuffle/directories.ts';
import { OutputFile } from '../shuffle/output-file.ts';
import type { OutputPlan } from '../shuffle/output-plan.ts';
import { sweepScratch } from '../shuffle/spill-file.ts';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import { openStore } from '../store/registry.ts';
import { findKeyFields } from './new-keys.ts';
import { Searcher } from './search.ts';
import { openSplit, removeScratches, type SpillWriter } from './spill.ts';
import type { Spill, TaskScope, UpsertPlan, UpsertResult, UpsertTask } from './state.ts';
import { writeOutputs } from './write.ts';

export { nextRound } from './rounds.ts';
export type { SpillWriter } from './spill.ts';
export type { UpsertPlan, UpsertResult, UpsertTask, Spill } from './state.ts';

async function openScope(upsert: UpsertPlan, { signal }: Context): Promise<TaskScope> {
  const { location, oldLocation = location, oldFiles, run, layout, input } = upsert;
  const [store, oldStore] = await Promise.all([location, oldLocation].map(openStore));
  const keyFields = findKeyFields(upsert);
  return {
    store,
    run,
    fields: layout.fields,
    keyFields,
    signal,
    open: (place) => new OutputFile(store, upsert, place),
    getRange: (file) => recordedRange(oldFiles[file], keyFields[0]),
    openOld: (file) => StoredFile.open(oldStore, oldFiles[file], layout, input, upsert.mergeKey),
  };
}

export async function openSpill(upsert: UpsertPlan, split: number, context: Context): Promise<SpillWriter> {
  return openSplit(
    await openScope(upsert, context),
    split,
    fixedDirectory(upsert) ?? createDirectoryPartitioner(upsert),
  );
}

export async function runUpsertTask(
  upsert: UpsertPlan,
  task: UpsertTask,
  context: Context,
): Promise<UpsertResult> {
  const scope = await openScope(upsert, context);
  if (task.kind !== 'write') return new Searcher(scope).run(task);
  const files = await writeOutputs(scope, task);
  return { kind: 'write', sections: task.outputs.flatMap((output) => output.sections), files };
}

/** Undoes the work of a duplicate or late task. */
export async function discardWork({ location }: OutputPlan, work: Spill | UpsertResult): Promise<void> {
  const store = await openStore(location);
  await removeScratches(store, work);
  await pMap(work.files, (file) => store.discard(file), { concurrency: CALLS_AT_ONCE });
}

/** Removes what was set aside, once the run has committed or aborted. */
export async function removeSpills({ location, run }: OutputPlan): Promise<void> {
  await sweepScratch(await openStore(location), run);
}
