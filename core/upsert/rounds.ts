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
import type {
  UpsertPlan,
  UpsertResult,
  UpsertTask,
  KeyScratches,
  NewKeys,
  Spill,
  OldSection,
} from './state.ts';
import { cutFile, getDirectory } from '../dataset/stored-file.ts';
import { Workload } from '../runner/workload.ts';

type Round = { tasks: UpsertTask[]; light?: boolean };

/** The next round of tasks, given the results of all earlier ones. Undefined once there is only the commit left. */
export async function nextRound(
  upsert: UpsertPlan,
  spills: Spill[],
  results: UpsertResult[],
  mappers: number,
  context: Context,
): Promise<Round | undefined> {
  const workload = new Workload(mappers, context.limits);
  const last = results.at(-1)?.kind;
  const keys = spills.flatMap((spill) => spill.keys);
  if (last === 'write') return undefined;
  if (last === 'scatter') return joinRound(keys, results, workload);
  const search = !last && keys.length > 0 ? await searchRound(upsert, keys, workload) : undefined;
  return search ?? writeRound(upsert, spills, results, workload);
}

/** Undefined where no old file can hold a new key, and no new key can repeat. */
async function searchRound(
  upsert: UpsertPlan,
  keys: NewKeys[],
  workload: Workload,
): Promise<Round | undefined> {
  const fields = keyFields(upsert);
  const ranges = keys.map(({ range }) => range);
  const candidates = upsert.oldFiles.flatMap((file, index) => {
    const recorded = recordedRange(file, fields[0]);
    const isEmpty = file.size === 0 || file.recorded?.rows === 0;
    return isEmpty || (recorded && !ranges.some((range) => overlap(recorded, range))) ? [] : [index];
  });
  if (candidates.length === 0) {
    const withRows = keys.filter(({ deleted }) => !deleted);
    return provenDistinct(fields, withRows) ? undefined : joinRound(withRows, [], workload);
  }
  const units = await cutSections(upsert, candidates, 0, workload);
  const { groups, light } = workload.divide(units, ({ bytes }) => bytes);
  const fits = sumBy(keys, ({ bytes }) => bytes) <= TABLE_BYTES;
  const ids = keyScratches(keys);
  const range = ranges.reduce((left, right) => joinRanges(left, right)!);
  return {
    tasks: groups.map((own) =>
      fits ? { kind: 'find', ...ids, range, units: own } : { kind: 'scatter', units: own, ranges },
    ),
    light: light && fits,
  };
}

function joinRound(keys: NewKeys[], scattered: UpsertResult[], workload: Workload): Round {
  const bytes = sumBy([...keys, ...scattered.flatMap(({ units }) => units)], (each) => each.bytes);
  const { groups, light } = workload.divide(BUCKETS, () => bytes / BUCKETS.length, 0);
  const ids = { ...keyScratches(keys), oldKeys: listScratches(scattered) };
  return { tasks: groups.map((buckets) => ({ kind: 'join', ...ids, buckets })), light };
}

/** Undefined where the splits have written all that there is to write. */
async function writeRound(
  upsert: UpsertPlan,
  spills: Spill[],
  results: UpsertResult[],
  workload: Workload,
): Promise<Round | undefined> {
  const store = await openStore(upsert.location);
  const ids = {
    rows: listScratches(spills),
    replaced: listScratches(results.filter(({ kind }) => kind !== 'scatter')),
  };
  const [newRows, replaced] = await Promise.all([
    scratchTotals(store, ids.rows),
    scratchTotals(store, ids.replaced),
  ]);
  const direct = spills.flatMap(({ files }) => files.map(({ key }) => getDirectory(key)));
  if (new Set([...newRows.keys(), ...direct]).size > MAX_PARTITIONS) throw tooManyPartitions();

  const searched = results.flatMap(({ units }) => units);
  const changed = new Set(
    searched.filter(({ number }) => replaced.has(sectionTag(number))).map(({ file }) => file),
  );
  const outputs = await planOutputs(upsert, {
    spills,
    newRows,
    changed: searched.filter(({ file }) => changed.has(file)),
    outputBytes: workload.taskBytes,
    unitsOf: (files) => cutSections(upsert, files, searched.length, workload),
  });
  if (outputs.length === 0) return undefined;
  const { groups, light } = workload.divide(outputs, ({ units, directory, share }) => {
    return sumBy(units, ({ bytes }) => bytes) + (share ? newRows.get(directory)!.bytes / share[1] : 0);
  });
  return { tasks: groups.map((own) => ({ kind: 'write', outputs: own, ...ids })), light };
}

async function cutSections(
  { oldFiles, oldLocation, location, layout, input }: UpsertPlan,
  files: number[],
  firstNumber: number,
  { unitBytes }: Workload,
): Promise<OldSection[]> {
  const store = await openStore(oldLocation ?? location);
  const cut = (file: number) => cutFile(store, oldFiles[file], layout, unitBytes, input);
  const sections = await pMap(files, cut, { concurrency: CALLS_AT_ONCE });
  let number = firstNumber;
  return files.flatMap((file, at) => sections[at].map((part) => ({ number: number++, file, ...part })));
}

function keyScratches(keys: NewKeys[]): KeyScratches {
  return {
    keys: listScratches(keys.filter(({ deleted }) => !deleted)),
    deletedKeys: listScratches(keys.filter(({ deleted }) => deleted)),
  };
}

function listScratches(works: readonly Pick<Work, 'scratch'>[]): string[] {
  return works.flatMap(({ scratch }) => scratch ?? []);
}
