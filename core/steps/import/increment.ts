// An import's side of an incremental job: what its planner is told, and where its splits keep their lists.
import type { Field } from '../../batch/types.ts';
import type { Description, Session } from '../../databases/database.ts';
import type { Selection } from '../../dataset/record.ts';
import { hasCode, SluiceError } from '../../support/errors.ts';
import type { Incremental } from '../../job/schema.ts';
import { joinLocation } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import { hides } from '../../transform/lineage.ts';
import type { Checkpoint } from '../../sources/sql/incremental/checkpoint.ts';
import { isHashable } from '../../sources/sql/incremental/identity.ts';
import { type Increment, type WindowStats, writtenLists } from '../../sources/sql/incremental/increment.ts';
import { JobMemory } from '../../sources/sql/incremental/job-memory.ts';
import { loadKnown } from '../../sources/sql/incremental/known-lists.ts';
import { digest } from '../../sources/sql/incremental/ownership.ts';
import { planIncrement, withKeyColumns } from '../../sources/sql/incremental/plan.ts';
import { SEEN_DIRECTORY } from '../../sources/sql/incremental/seen.ts';
import { SeenRowFilter } from '../../sources/sql/incremental/seen-row-filter.ts';
import { upgradePartial } from '../../sources/sql/incremental/version-1.ts';
import { recallRun } from '../../sources/sql/incremental/recall.ts';
import { RELOAD } from '../../dataset/reload-advice.ts';
import { RunFiles } from '../../runner/run-files.ts';
import { lakeRows } from './lake-rows.ts';
import { branchesOf } from './plan.ts';
import type { BranchPlan, ImportPlan, ImportRun, Missing } from './state.ts';
import { type FoundTarget, hasValues } from '../../sinks/directory/target.ts';

interface Planned {
  name: string;
  note: string;
  selection: Selection;
  source: Description;
  found: FoundTarget[];
  branches: BranchPlan[];
  /** The columns that the job's own stages deliver. */
  converted: readonly Field[];
  resumed?: Missing;
  dryRun: boolean;
}

export async function planImportIncrement(
  run: ImportRun,
  session: Session,
  settings: Incremental,
  { name, note, selection, source, found, branches, converted, resumed, dryRun }: Planned,
): Promise<Pick<ImportPlan, 'description' | 'increment' | 'resumed' | 'memory'>> {
  const { job, context } = run;
  const description = await withKeyColumns(session, source, settings);
  const datasets = found.map(({ dataset }) => dataset);
  const [{ location, number: base, layout }] = datasets;
  const [{ target }] = branches;
  const isTable = target.mode === 'merge' || target.table !== undefined;
  const rotates = [job.to?.directory, job.to?.warehouse].some((place) => place?.includes('${'));
  const { remembered, ...kept } = await recallRun(run, settings, {
    selection,
    location,
    rotates,
    settle: !dryRun,
  });
  const memory = { ...kept, keepsLists: !isTable, rotates: rotates && kept.isJob };

  if (resumed?.increment) {
    const { increment, sightings } = upgradePartial(resumed.increment, resumed.sightings, location);
    if (![increment.identity, increment.known.identity].every((each) => isHashable(description.fields, each)))
      throw new SluiceError(
        'SCHEMA_CHANGED',
        'A column was dropped or has another type since the partial run.',
        RELOAD,
      );
    return { description, increment, resumed: { ...resumed, sightings }, memory };
  }
  const stages = branchesOf(job).map((branch) => branch.stages);
  const merging = branches.filter((branch) => branch.target.mode === 'merge');
  const scratch = joinLocation(
    context.home.location,
    new RunFiles(context.home, run.id).workKey(`known/${name}`),
  );
  const increment = await planIncrement(session, description, {
    settings,
    job: job.name,
    run: name,
    note,
    selection,
    base,
    datasets,
    columns: [...new Set(branches.flatMap((branch) => branch.target.incoming.map((field) => field.name)))],
    storedColumns: found.flatMap(({ dataset }) =>
      [...(dataset.layout?.fields ?? []), ...(layout?.partitions ?? [])].map((each) => each.name),
    ),
    merges: merging.length === branches.length,
    someMerge: merging.length > 0,
    isTable,
    rotates,
    remembered,
    isSingleUse: target.mode === 'create' && !memory.isJob,
    reloads: found[0].reload?.checkpoints,
    lake: lakeRows(description, stages[0], converted, target),
    inScope: (file) => hasValues(file, target.fixed, target.layout),
    isHidden: (column) => stages.some((own) => hides(own, column)),
    scratch: dryRun ? undefined : await openStore(scratch),
  });
  return { description, increment, memory };
}

export async function openSieve(
  run: ImportRun,
  { name, memory }: ImportPlan,
  increment: Increment,
  split: number,
) {
  const { home } = run.context;
  const store = await openStore(increment.location);
  const sieve = new SeenRowFilter(
    increment,
    await loadKnown(increment.known, increment.location),
    split === 0,
  );
  const finish = (): Promise<WindowStats> =>
    sieve.finish(async (suffix, list) => {
      const upload = await store.stage(`${SEEN_DIRECTORY}${name}-${split}${suffix}`, name);
      await upload.write(list.bytes());
      const staged = await upload.finish();
      // Staged bytes cannot be read back, and the home needs them before the commit.
      if (memory?.keepsLists) await home.put(copyKey(run, staged.handle), list.bytes(), { temporary: true });
      return { ...staged, rows: 0 };
    });
  return { newRows: sieve.newRows.bind(sieve), lastRows: sieve.lastRows.bind(sieve), finish };
}

/** Runs a commit so that the home remembers its checkpoint if, and only if, it is made. */
export async function remembering(
  run: ImportRun,
  { name, memory, increment }: ImportPlan,
  { checkpoint, sightings, decision }: { checkpoint: Checkpoint; sightings: WindowStats[]; decision: string },
  commit: () => Promise<boolean>,
): Promise<boolean> {
  if (!memory || !increment) return commit();
  const { home } = run.context;
  const { location } = increment;
  const jobMemory = new JobMemory(home, memory.name);
  const staged = sightings.flatMap(writtenLists);
  const readList = async (key: string): Promise<Uint8Array | undefined> => {
    const handle = staged.find((file) => file.key === key)?.handle;
    const copy = handle === undefined ? undefined : await home.get(copyKey(run, handle));
    return (copy ?? (await (await openStore(location)).get(key)))?.bytes;
  };
  const kept = memory.keepsLists
    ? checkpoint
    : { ...checkpoint, seen: [], values: undefined, undated: undefined };
  // Once the commit has begun, it must be finished whatever the memory says.
  if (!(await home.head(decision))) {
    // Runs into one dataset are kept in order by its log.
    const expected = memory.isJob && (memory.rotates || checkpoint.continued) ? memory : undefined;
    const pending = { checkpoint: kept, location, start: memory.start, run: name, decision };
    await jobMemory.prepare(pending, readList, expected).catch((error: unknown) => {
      // Plain commands on one table need not be runs of one job, so neither waits for the other.
      if (memory.isJob || !hasCode(error, 'CONFLICT')) throw error;
    });
  }
  if (!(await commit())) return false;
  await jobMemory.confirm(name);
  return true;
}

function copyKey({ id, context }: ImportRun, handle: string): string {
  return new RunFiles(context.home, id).workKey(`lists/${digest(handle)}`);
}
