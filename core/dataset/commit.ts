import { openCatalog } from '../catalog/registry.ts';
import { SluiceError } from '../support/errors.ts';
import { getJson, putFirstJson, putJson } from '../store/json.ts';
import type { Store } from '../store/store.ts';
import { FORMAT_VERSION } from '../store/versioned.ts';
import { Clock, OutOfTime } from './clock.ts';
import { findPlace, findTakenKey } from './conflicts.ts';
import { commitDraft, dropDrafts } from './finish.ts';
import { type PendingCommit, draftKey, Log } from './log.ts';
import type { CommitRequest } from './record.ts';

/** The key for which a run's commit and abort compete. It must outlast every late step of the run. */
export interface DecisionKey {
  store: Store;
  key: string;
}

type Ending = { state: 'committed' } | { state: 'aborted' } | { state: 'refused'; reason: string };
/** `committing` holds all that an abort needs to finish the commit. The ending replaces it. */
type Decision = Ending | { state: 'committing'; proposals: CommitRequest[] };

// The logs decide what is committed, so a decision need not outlive a power cut.
const TEMPORARY = { temporary: true };

/**
 * Commits every proposal or none. Throws CONFLICT, with nothing changed for readers and the uploads discarded, if
 * the run must plan again, and STOPPED if an abort came first. After 'unfinished', call it again.
 */
export async function commitRun(
  key: DecisionKey,
  proposals: CommitRequest[],
  options: { deadlineMs?: number } = {},
): Promise<'committed' | 'unfinished'> {
  let ending: Ending;
  try {
    const decision =
      (await getJson<Decision>(key.store, key.key)) ?? (await decide(key, await vet(proposals)));
    ending = await carryOut(key, decision, new Clock(options.deadlineMs));
  } catch (error) {
    if (error instanceof OutOfTime) return 'unfinished';
    throw error;
  }
  if (ending.state === 'committed') return 'committed';
  for (const { run, location } of proposals) await dropDrafts(run, [await Log.open(location)]);
  if (ending.state === 'aborted')
    throw new SluiceError('STOPPED', 'The run was stopped before it committed.');
  throw new SluiceError('CONFLICT', `${ending.reason} This run changed nothing; run it again.`);
}

/**
 * Discards a run's uploads, unless it has begun to commit: then the commit is finished instead. After OutOfTime,
 * call it again.
 */
export async function abortRun(
  key: DecisionKey,
  run: string,
  locations: readonly string[],
  options: { deadlineMs?: number } = {},
): Promise<'aborted' | 'committed'> {
  const ending = await carryOut(key, await decide(key, { state: 'aborted' }), new Clock(options.deadlineMs));
  if (ending.state === 'committed') return 'committed';
  await dropDrafts(run, await Promise.all(locations.map(Log.open)));
  return 'aborted';
}

/** Whether a run's commit is known to have gone through. */
export async function hasCommitted({ store, key }: DecisionKey): Promise<boolean> {
  return (await getJson<Decision>(store, key))?.state === 'committed';
}

/** Undefined unless a run has passed its commit point. Then the datasets in which the commit has yet to be finished. */
export async function unfinishedPlaces({ store, key }: DecisionKey): Promise<string[] | undefined> {
  const decision = await getJson<Decision>(store, key);
  if (decision?.state !== 'committing') return decision?.state === 'committed' ? [] : undefined;
  let places: string[] | undefined;
  for (const { log, draft } of await toDrafts(decision.proposals)) {
    const place = await findPlace(log, draft.run, draft.base);
    if (!('record' in place)) break;
    places ??= [];
    if ((await log.head()).summary.number < place.record.number) places.push(log.store.location);
  }
  return places;
}

function decide({ store, key }: DecisionKey, decision: Decision): Promise<Decision> {
  return putFirstJson(store, key, decision, TEMPORARY);
}

/**
 * Finds a file that is in the way, and the conflicts that would make a fork spend a number on a void commit. Throws
 * what a catalog would refuse after the commit point.
 */
async function vet(proposals: CommitRequest[]): Promise<Decision> {
  for (const { log, draft } of await toDrafts(proposals)) {
    const taken = await findTakenKey(log, draft);
    if (!taken && !draft.fork) continue;
    const place = await findPlace(log, draft.run, draft.base, draft);
    if ('record' in place) break;
    const reason = 'conflict' in place ? place.conflict : taken;
    if (reason) return { state: 'refused', reason };
  }
  for (const { table } of proposals) if (table) await (await openCatalog(table.warehouse)).check(table);
  return { state: 'committing', proposals };
}

async function carryOut(key: DecisionKey, decision: Decision, clock: Clock): Promise<Ending> {
  if (decision.state !== 'committing') return decision;
  const ending = await commitDrafts(await toDrafts(decision.proposals), clock);
  await putJson(key.store, key.key, ending, TEMPORARY);
  return ending;
}

async function commitDrafts(
  [first, ...others]: { log: Log; draft: PendingCommit }[],
  clock: Clock,
): Promise<Ending> {
  if (!first) return { state: 'committed' };
  for (const { log, draft } of others) await putJson(log.store, draftKey(draft.run), draft);
  const verdict = await commitDraft(first.log, first.draft, clock);
  return verdict.published ? { state: 'committed' } : { state: 'refused', reason: verdict.reason };
}

function toDrafts(proposals: CommitRequest[]): Promise<{ log: Log; draft: PendingCommit }[]> {
  const ordered = proposals.toSorted((left, right) => (left.location < right.location ? -1 : 1));
  const branches = ordered.map(({ location, base }) => ({ location, base }));
  const twice = branches.find(({ location }, index) => location === branches[index + 1]?.location);
  if (twice)
    throw new SluiceError('USAGE', `Two branches write to ${twice.location}.`, 'Give each its own target.');
  return Promise.all(
    ordered.map(async ({ location, ...proposal }, index) => {
      const fork = branches.length > 1 ? { branches, index } : undefined;
      const draft: PendingCommit = { formatVersion: FORMAT_VERSION, ...proposal, fork };
      return { log: await Log.open(location), draft };
    }),
  );
}
