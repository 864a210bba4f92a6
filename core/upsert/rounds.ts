// Decides each round from the results of those before it: search for replaced rows, then write, then commit.
import pMap from 'p-map';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import { openStore } from '../store/registry.ts';
import type { Context } from '../runner/context.ts';
import { sumBy } from '../support/sum.ts';
import { BUCKETS, keyFields, provenDistinct } from './new-keys.ts';
import { MAX_PARTITIONS, tooManyPartitions } from '../shuffle/partitioner.ts';
import { planOutputs } from './plan-outputs.ts';
import { joinRanges, overlap, recordedRange } from '../dataset/ranks.ts';
import { scratchTotals } from '../shuffle/spill-index.ts';
import { TABLE_BYTES, sectionTag } from './search.ts';
import type { Work } from '../shuffle/output-plan.ts';
import type { UpsertPlan, UpsertResult, UpsertTask, NewKeys, Spill, OldSection } from './state.ts';
import { cutFile, getDirectory } from '../dataset/stored-file.ts';
import { Workload } from '../runner/workload.ts';

type Round = { tasks: UpsertTask[]; light?: boolean };
type Planner = { upsert: UpsertPlan; workload: Workload };

/** The next round of tasks, given the results of all earlier ones. Undefined once there is only the commit left. */
export async function nextRound(
  upsert: UpsertPlan,
  spills: Spill[],
  results: UpsertResult[],
  mappers: number,
  context: Context,
): Promise<Round | undefined> {
  const planner = { upsert, workload: new Workload(mappers, context.limits) };
  const last = results.at(-1)?.kind;
  const keys = spills.flatMap((spill) => spill.keys);
  if (last === 'write') return undefined;
  if (last === 'scatter') return joinRound(planner, keys, results);
  const search = !last && keys.length > 0 ? await searchRound(planner, keys) : undefined;
  return search ?? writeRound(planner, spills, results);
}

/** Undefined where no old file can hold a new key, and no new key can repeat. */
async function searchRound(planner: Planner, keys: NewKeys[]): Promise<Round | undefined> {
  const { upsert, workload } = planner;
  const fields = keyFields(upsert);
  const ranges = keys.map(({ range }) => range);
  const candidates = upsert.oldFiles.flatMap((file, index) => {
    const recorded = recordedRange(file, fields[0]);
    const isEmpty = file.size === 0 || file.recorded?.rows === 0;
    return isEmpty || (recorded && !ranges.some((range) => overlap(recorded, range))) ? [] : [index];
  });
  if (candidates.length === 0) {
    const withRows = keys.filter(({ deleted }) => !deleted);
    return provenDistinct(fields, withRows) ? undefined : joinRound(planner, withRows, []);
  }
  const sections = await cutSections(planner, candidates, 0);
  const { groups, light } = workload.divide(sections, ({ bytes }) => bytes);
  const fits = sumBy(keys, ({ bytes }) => bytes) <= TABLE_BYTES;
  if (!fits)
    return { tasks: groups.map((own) => ({ kind: 'scatter', sections: own, ranges })), light: false };
  const range = ranges.reduce((left, right) => joinRanges(left, right)!);
  return {
    tasks: groups.map((own) => ({ kind: 'find', ...keyScratches(keys), range, sections: own })),
    light,
  };
}

function joinRound({ workload }: Planner, keys: NewKeys[], scattered: UpsertResult[]): Round {
  const bytes = sumBy([...keys, ...scattered.flatMap(({ sections }) => sections)], (each) => each.bytes);
  const { groups, light } = workload.divide(BUCKETS, () => bytes / BUCKETS.length, 0);
  const ids = { ...keyScratches(keys), oldKeys: listScratches(scattered) };
  return { tasks: groups.map((buckets) => ({ kind: 'join', ...ids, buckets })), light };
}

/** Undefined where the splits have written all that there is to write. */
async function writeRound(
  planner: Planner,
  spills: Spill[],
  results: UpsertResult[],
): Promise<Round | undefined> {
  const { upsert, workload } = planner;
  const store = await openStore(upsert.location);
  const found = results.filter(({ kind }) => kind !== 'scatter');
  const ids = { rows: listScratches(spills), replaced: listScratches(found) };
  const readTotals = (scratches: string[]) => scratchTotals(store, scratches);
  const [newRows, replaced] = await Promise.all([ids.rows, ids.replaced].map(readTotals));
  const direct = spills.flatMap(({ files }) => files.map(({ key }) => getDirectory(key)));
  if (new Set([...newRows.keys(), ...direct]).size > MAX_PARTITIONS) throw tooManyPartitions();

  const searched = results.flatMap(({ sections }) => sections);
  const hits = searched.filter(({ number }) => replaced.has(sectionTag(number)));
  const changed = new Set(hits.map(({ file }) => file));
  const outputs = await planOutputs(upsert, {
    spills,
    newRows,
    changed: searched.filter(({ file }) => changed.has(file)),
    outputBytes: workload.taskBytes,
    cutFiles: (files) => cutSections(planner, files, searched.length),
  });
  if (outputs.length === 0) return undefined;
  const { groups, light } = workload.divide(outputs, ({ sections, directory, share }) => {
    return sumBy(sections, ({ bytes }) => bytes) + (share ? newRows.get(directory)!.bytes / share[1] : 0);
  });
  return { tasks: groups.map((own) => ({ kind: 'write', outputs: own, ...ids })), light };
}

async function cutSections(planner: Planner, files: number[], firstNumber: number): Promise<OldSection[]> {
  const { oldFiles, oldLocation, location, layout, input } = planner.upsert;
  const store = await openStore(oldLocation ?? location);
  const cut = (file: number) => cutFile(store, oldFiles[file], layout, planner.workload.sectionBytes, input);
  const sections = await pMap(files, cut, { concurrency: CALLS_AT_ONCE });
  let number = firstNumber;
  return files.flatMap((file, at) => sections[at].map((part) => ({ number: number++, file, ...part })));
}

function keyScratches(keys: NewKeys[]) {
  return {
    keys: listScratches(keys.filter(({ deleted }) => !deleted)),
    deletedKeys: listScratches(keys.filter(({ deleted }) => deleted)),
  };
}

function listScratches(works: readonly Pick<Work, 'scratch'>[]): string[] {
  return works.flatMap(({ scratch }) => scratch ?? []);
}
