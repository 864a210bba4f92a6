import { openCatalog } from '../catalog/registry.ts';
import { SluiceError } from '../support/errors.ts';
import { getJson, putFirstJson, putJson } from '../store/json.ts';
import type { Store } from '../store/store.ts';
import { FORMAT_VERSION } from '../store/versioned.ts';
import { Deadline, OutOfTime } from './clock.ts';
import { findLogSlot, findTakenKey } from './conflicts.ts';
import { commitPending, dropPending } from './finish.ts';
import { Log, pendingCommitKey } from './log.ts';
import type { CommitRequest, PendingCommit } from './record.ts';

/** The key for which a run's commit and abort compete. It must outlast every late step of the run. */
export interface DecisionKey {
  store: Store;
  key: string;
}

type Ending = { state: 'committed' } | { state: 'aborted' } | { state: 'refused'; reason: string };
/** `committing` holds all that an abort needs to finish the commit. The ending replaces it. Iceberg tables keep theirs while `swapping`. */
export type Decision = Ending | { state: 'swapping' } | { state: 'committing'; proposals: CommitRequest[] };

// The logs decide what is committed, so a decision need not outlive a power cut.
const TEMPORARY = { temporary: true };

/**
 * Commits every request or none. Throws CONFLICT, with nothing changed for readers and the uploads discarded, if
 * the run must plan again, and STOPPED if an abort came first. After 'unfinished', call it again.
 */
export async function commitRun(
  key: DecisionKey,
  requests: CommitRequest[],
  options: { deadlineMs?: number } = {},
): Promise<'committed' | 'unfinished'> {
  let ending: Decision;
  try {
    const decision =
      (await getJson<Decision>(key.store, key.key)) ?? (await decide(key, await vet(requests)));
    ending = await carryOut(key, decision, new Deadline(options.deadlineMs));
  } catch (error) {
    if (error instanceof OutOfTime) return 'unfinished';
    throw error;
  }
  if (ending.state === 'committed') return 'committed';
  for (const { run, location } of requests) await dropPending(run, [await Log.open(location)]);
  if (ending.state !== 'refused')
    throw new SluiceError('STOPPED', 'The run was stopped before it committed.');
  throw new SluiceError('CONFLICT', ending.reason, 'This run changed nothing; run it again.');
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
  const decision = await decide(key, { state: 'aborted' });
  const ending = await carryOut(key, decision, new Deadline(options.deadlineMs));
  if (ending.state === 'committed') return 'committed';
  await dropPending(run, await Promise.all(locations.map(Log.open)));
  return 'aborted';
}

/** Whether a run's commit is known to have gone through. */
export async function hasCommitted({ store, key }: DecisionKey): Promise<boolean> {
  return (await getJson<Decision>(store, key))?.state === 'committed';
}

/** Undefined unless a run has passed its commit point. Then the datasets in which the commit has yet to be finished. */
export async function findUnfinishedDatasets({ store, key }: DecisionKey): Promise<string[] | undefined> {
  const decision = await getJson<Decision>(store, key);
  if (decision?.state !== 'committing')
    return decision?.state === 'committed' || decision?.state === 'swapping' ? [] : undefined;
  let locations: string[] | undefined;
  for (const { log, pending } of await toPendingCommits(decision.proposals)) {
    const slot = await findLogSlot(log, pending.run, pending.base);
    if (!('record' in slot)) break;
    locations ??= [];
    if ((await log.head()).summary.number < slot.record.number) locations.push(log.store.location);
  }
  return locations;
}

export function decide({ store, key }: DecisionKey, decision: Decision): Promise<Decision> {
  return putFirstJson(store, key, decision, TEMPORARY);
}

/**
 * Finds a file that is in the way, and the conflicts that would make a fork spend a number on a void commit. Throws
 * what a catalog would refuse after the commit point.
 */
async function vet(requests: CommitRequest[]): Promise<Decision> {
  for (const { log, pending } of await toPendingCommits(requests)) {
    const taken = await findTakenKey(log, pending);
    if (!taken && !pending.fork) continue;
    const slot = await findLogSlot(log, pending.run, pending.base, pending);
    if ('record' in slot) break;
    const reason = 'conflict' in slot ? slot.conflict : taken;
    if (reason) return { state: 'refused', reason };
  }
  for (const { table } of requests)
    if (table) await (await openCatalog(table.warehouse, table.metastore)).check(table);
  return { state: 'committing', proposals: requests };
}

async function carryOut(key: DecisionKey, decision: Decision, clock: Deadline): Promise<Decision> {
  if (decision.state !== 'committing') return decision;
  const [first, ...others] = await toPendingCommits(decision.proposals);
  for (const { log, pending } of others) await putJson(log.store, pendingCommitKey(pending.run), pending);
  const outcome = first ? await commitPending(first.log, first.pending, clock) : undefined;
  const ending: Ending =
    outcome?.published === false ? { state: 'refused', reason: outcome.reason } : { state: 'committed' };
  return noteEnding(key, ending);
}

export async function noteEnding({ store, key }: DecisionKey, ending: Ending): Promise<Ending> {
  await putJson(store, key, ending, TEMPORARY);
  return ending;
}

function toPendingCommits(requests: CommitRequest[]): Promise<{ log: Log; pending: PendingCommit }[]> {
  const ordered = requests.toSorted((left, right) => (left.location < right.location ? -1 : 1));
  const branches = ordered.map(({ location, base }) => ({ location, base }));
  const twice = branches.find(({ location }, index) => location === branches[index + 1]?.location);
  if (twice)
    throw new SluiceError('USAGE', `Two branches write to ${twice.location}.`, 'Give each its own target.');
  return Promise.all(
    ordered.map(async ({ location, ...request }, index) => {
      const fork = branches.length > 1 ? { branches, index } : undefined;
      const pending: PendingCommit = { formatVersion: FORMAT_VERSION, ...request, fork };
      return { log: await Log.open(location), pending };
    }),
  );
}
