import { readDataset } from '../../../dataset/index.ts';
import type { Selection } from '../../../dataset/record.ts';
import type { TargetState } from '../../../dataset/target-state.ts';
import type { MemoryPlan, SqlRun } from '../plan.ts';
import { readCheckpoints } from './checkpoint.ts';
import { commandName, isFrom, JobMemory } from './job-memory.ts';
import { asksTheSame } from './ownership.ts';
import type { Remembered } from './start.ts';

/** What the home knows of the run before this one. */
export async function recallRun(
  { job, context }: SqlRun,
  selection: Selection,
  { location, rotates }: Pick<TargetState, 'location' | 'rotates'>,
  settle: boolean,
): Promise<MemoryPlan & { remembered?: Remembered }> {
  const { saved, resume, lastValue, checkColumn } = job.incremental!;
  if (job.name !== undefined && (saved || job.scheduledTime || rotates)) {
    const memory = new JobMemory(context.home, job.name);
    const { reached, etag } = await memory.recall(location, settle && !saved?.oneOff);
    const before = reached?.checkpoint.selection;
    if (!saved?.oneOff || (before && asksTheSame(before, selection))) {
      const start = resume === false || saved?.oneOff ? reached?.start : lastValue;
      const remembered = isFrom(reached, start)
        ? reached
        : await latestOfVersion1(job.name, saved?.location, location);
      return { name: job.name, isJob: true, etag, start, remembered };
    }
  }
  const name = commandName(selection, checkColumn);
  const { reached } =
    lastValue === undefined ? {} : await new JobMemory(context.home, name).recall(location, false);
  const goesOn = resume === false && reached?.checkpoint.last === lastValue;
  return { name, isJob: false, remembered: goesOn ? reached : undefined };
}

/** Version 0.1.0 kept no copy in the home, but the directory of the job's latest run may still have its checkpoint. */
async function latestOfVersion1(job: string, latest: string | undefined, location: string) {
  if (latest === undefined || latest === location) return undefined;
  const checkpoints = [...readCheckpoints(await readDataset(latest)).values()];
  const checkpoint = checkpoints.find((each) => each.job === job);
  return checkpoint && { checkpoint, location: latest, lists: latest };
}
