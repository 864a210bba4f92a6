// An incremental job's part in each step of a run.
import type { Session } from '../../../databases/database.ts';
import { RELOAD } from '../../../dataset/reload-advice.ts';
import { RunFiles } from '../../../runner/run-files.ts';
import { joinLocation } from '../../../store/location.ts';
import { openStore } from '../../../store/registry.ts';
import { digest } from '../../../support/digest.ts';
import { hasCode, SluiceError } from '../../../support/errors.ts';
import type { RowOutput, TableRequest, TargetView } from '../../source.ts';
import { findNextCheckpoint, listWindows, type SqlProgress } from '../conclude.ts';
import type { IncrementalPlan, SqlPlan, SqlRun } from '../plan.ts';
import { isHashable } from './identity.ts';
import { type WindowStats, writtenLists } from './increment.ts';
import { JobMemory } from './job-memory.ts';
import { loadKnown } from './known-lists.ts';
import { type IncrementRequest, planIncrement, withKeyColumns } from './plan.ts';
import { recallRun } from './recall.ts';
import { SeenRowFilter } from './seen-row-filter.ts';
import { SEEN_DIRECTORY } from './seen.ts';
import { upgradePartial } from './version-1.ts';

/** Narrows the plan for a whole table to the rows that are new. */
export async function planIncremental(
  run: SqlRun,
  session: Session,
  { attempt, resumed, description: source }: SqlPlan,
  { targets, purpose, isHidden }: TableRequest,
  { views, ...own }: Pick<IncrementRequest, 'note' | 'selection' | 'reloads'> & { views: TargetView[] },
): Promise<Pick<SqlPlan, 'description' | 'incremental' | 'resumed'>> {
  const { job, context } = run;
  const settings = job.incremental!;
  const description = await withKeyColumns(session, source, settings);
  const [{ location, notes, merges, hasCatalog, rotates }] = targets;
  const isTable = merges || hasCatalog;
  const writes = purpose === 'write';
  const { remembered, ...recalled } = await recallRun(run, own.selection, targets[0], writes);
  const stored = {
    storedCheckpoint: notes[own.note],
    memory: { ...recalled, keepsLists: !isTable, rotates: rotates && recalled.isJob },
  };

  if (resumed?.increment) {
    const { increment, windows } = upgradePartial(resumed.increment, resumed.sightings, location);
    if (![increment, increment.known].every(({ identity }) => isHashable(description.fields, identity))) {
      const problem = 'A column was dropped or has another type since the partial run.';
      throw new SluiceError('SCHEMA_CHANGED', problem, RELOAD);
    }
    return {
      description,
      incremental: { ...stored, increment },
      resumed: { ...resumed, sightings: windows },
    };
  }
  const scratch = new RunFiles(context.home, run.id).workKey(`known/${attempt}`);
  const increment = await planIncrement(session, description, {
    ...own,
    settings,
    job: job.name,
    run: attempt,
    datasets: targets,
    columns: [...new Set(views.flatMap(({ columns }) => columns))],
    absent: views.flatMap(({ absent }) => absent),
    merges: targets.every((target) => target.merges),
    isTable,
    rotates,
    remembered,
    isSingleUse: views[0].mustBeNew && !recalled.isJob,
    lake: views[0].rows,
    isHidden,
    scratch: writes ? await openStore(joinLocation(context.home.location, scratch)) : undefined,
  });
  return { description, incremental: { ...stored, increment }, resumed };
}

export async function openFilter({ increment }: IncrementalPlan, split: number): Promise<SeenRowFilter> {
  return new SeenRowFilter(increment, await loadKnown(increment.known, increment.location), split === 0);
}

/** Adds the lists of the rows that a split has seen to the commit. */
export function attachLists(
  run: SqlRun,
  plan: SqlPlan,
  split: number,
  filter: SeenRowFilter,
  output: RowOutput,
): Promise<WindowStats> {
  return filter.finish(async (suffix, list) => {
    const staged = await output.attach(`${SEEN_DIRECTORY}${plan.attempt}-${split}${suffix}`, list.bytes());
    // Staged bytes cannot be read back, and the home needs them before the commit.
    if (plan.incremental!.memory.keepsLists)
      await run.context.home.put(copyKey(run, staged.handle), list.bytes(), { temporary: true });
    return { ...staged, rows: 0 };
  });
}

/** Has the home remember the next checkpoint if, and only if, the commit is made. */
export async function prepareMemory(
  run: SqlRun,
  plan: SqlPlan,
  progress: SqlProgress,
  decision: string,
): Promise<void> {
  const { home } = run.context;
  const { memory, increment } = plan.incremental!;
  const { location } = increment;
  const checkpoint = findNextCheckpoint(plan, progress);
  // Once the commit has begun, it must be finished whatever the memory says.
  if (!checkpoint || (await home.head(decision))) return;
  const staged = listWindows(progress, plan.resumed).flatMap(writtenLists);
  const readList = async (key: string): Promise<Uint8Array | undefined> => {
    const handle = staged.find((file) => file.key === key)?.handle;
    const copy = handle === undefined ? undefined : await home.get(copyKey(run, handle));
    return (copy ?? (await (await openStore(location)).get(key)))?.bytes;
  };
  const kept = memory.keepsLists
    ? checkpoint
    : { ...checkpoint, seen: [], values: undefined, undated: undefined };
  // Runs into one dataset are kept in order by its log.
  const expected = memory.isJob && (memory.rotates || checkpoint.continued) ? memory : undefined;
  const pending = { checkpoint: kept, location, start: memory.start, run: plan.attempt, decision };
  await new JobMemory(home, memory.name).prepare(pending, readList, expected).catch((error: unknown) => {
    // Plain commands on one table need not be runs of one job, so neither waits for the other.
    if (memory.isJob || !hasCode(error, 'CONFLICT')) throw error;
  });
}

export function confirmMemory(run: SqlRun, attempt: string, { memory }: IncrementalPlan): Promise<void> {
  return new JobMemory(run.context.home, memory.name).confirm(attempt);
}

function copyKey({ id, context }: SqlRun, handle: string): string {
  return new RunFiles(context.home, id).workKey(`lists/${digest(handle)}`);
}
