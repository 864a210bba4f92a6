import { openCatalog } from '../catalog/registry.ts';
import { FORMAT_VERSION } from '../store/versioned.ts';
import { type Deadline, OutOfTime } from './clock.ts';
import { findLogSlot } from './conflicts.ts';
import { Log, MARKER, pendingCommitKey } from './log.ts';
import { listPartitions } from './partitions.ts';
import { filledDirectories, mark, Publication } from './publication.ts';
import type { CommitOutcome, CommitRecord, PendingCommit } from './record.ts';
import type { Summary } from './summary.ts';

/** Takes a pending commit through its commit point to its end, together with the other branches of its fork. */
export async function commitPending(
  log: Log,
  pending: PendingCommit,
  clock: Deadline,
): Promise<CommitOutcome> {
  // Nearly always nothing has been committed since the plan, and the conditional write is check enough.
  const { summary } = await log.storedSummary();
  const record = summary.number === pending.base && !pending.fork && (await log.append(pending, summary));
  if (record) {
    const branches = [new Publication(log, record, clock)];
    return publish(record, branches, () => decideOutcome(branches, []), clock);
  }
  const slot = await takeNumber(log, pending, clock);
  return 'conflict' in slot ? voided(slot.conflict) : finishCommit(log, slot.record, clock);
}

/** Gives a pending commit the next number in its log, unless it has one already or a commit since its base conflicts with it. */
async function takeNumber(log: Log, pending: PendingCommit, clock: Deadline) {
  for (let base = pending.base; ;) {
    const slot = await findLogSlot(log, pending.run, base, pending);
    if (!('free' in slot)) return slot;
    base = slot.free - 1;
    const { summary, unfinished } = await log.head();
    if (unfinished?.number === base) {
      await finishCommit(log, unfinished, clock);
    } else if (summary.number < base) {
      return { conflict: `The commit log of ${log.store.location} was deleted during the run.` };
    } else if (summary.number === base) {
      const record = await log.append(pending, summary);
      if (record) return { record };
    } else if (!(await log.record(slot.free))) {
      return { conflict: `Commit ${slot.free} is missing from the log of ${log.store.location}.` };
    }
  }
}

/** Takes a commit from its record to its end, together with the other branches of its fork. */
export async function finishCommit(log: Log, record: CommitRecord, clock: Deadline): Promise<CommitOutcome> {
  const { branches, conflict } = await collectBranches(log, record, clock);
  const open: Publication[] = [];
  for (const branch of branches) {
    if ((await branch.log.head()).summary.number < branch.record.number) open.push(branch);
  }
  const reachOutcome = async (): Promise<CommitOutcome> => {
    for (const branch of open) await branch.resume();
    const stored = await Promise.all(branches.map((each) => each.log.outcome(each.record.number)));
    return decideOutcome(branches, stored, conflict);
  };
  return publish(record, open, reachOutcome, clock);
}

/** Carries out an outcome on the branches that are still open, and closes them. */
async function publish(
  { run, fork }: CommitRecord,
  open: Publication[],
  reachOutcome: () => Promise<CommitOutcome>,
  clock: Deadline,
): Promise<CommitOutcome> {
  let outcome: CommitOutcome;
  try {
    outcome = await reachOutcome();
    for (const branch of open) {
      await (outcome.published ? branch.replaceOld() : branch.withdrawNew());
      if (!branch.isCatalogPending) await mark(branch.log, outcome.published);
    }
  } catch (error) {
    if (error instanceof OutOfTime) for (const branch of open) await branch.suspend();
    for (const branch of open)
      await repairIfLate(branch, clock)
        .then(() => branch.leave())
        .catch(() => {});
    throw error;
  }
  // No branch is closed before all are published, so that settling any one of them finishes the rest.
  if (fork)
    await dropPending(run, await Promise.all(fork.branches.map(({ location }) => Log.open(location))));
  for (const branch of open) {
    await branch.log.store.delete(branch.scratchKeys);
    const first = await branch.log.close(branch.record, outcome);
    // Whoever brings the catalog up to date repairs the rest too.
    if (!branch.isCatalogPending && (!first || !(await branch.log.store.head(MARKER))))
      await repairIfLate(branch, clock);
    await branch.leave();
  }
  return outcome;
}

/** Finishes whatever commit is unfinished. */
export async function finishAll(log: Log, clock: Deadline): Promise<Summary> {
  for (;;) {
    const { summary, unfinished } = await log.head();
    if (!unfinished) return summary;
    await finishCommit(log, unfinished, clock);
  }
}

/** Removes all that a run has left in these datasets without committing it. */
export async function dropPending(run: string, logs: readonly Log[]): Promise<void> {
  for (const { store } of logs) {
    await store.delete([pendingCommitKey(run)]);
    await store.discardRun(run);
  }
}

/**
 * A fork is committed once every branch has its record, and void if one can never have it. Branches take their
 * numbers in order of location, so two forks never wait for each other in a circle.
 */
async function collectBranches(own: Log, record: CommitRecord, clock: Deadline) {
  const { run, fork } = record;
  if (!fork) return { branches: [new Publication(own, record, clock)] };
  const branches: Publication[] = [];
  let conflict: string | undefined;
  for (const [index, { location, base }] of fork.branches.entries()) {
    if (index === fork.index) {
      branches.push(new Publication(own, record, clock));
      continue;
    }
    const log = await Log.open(location);
    const pending =
      index > fork.index && !conflict ? await log.document<PendingCommit>(pendingCommitKey(run)) : undefined;
    const slot = pending ? await takeNumber(log, pending, clock) : await findLogSlot(log, run, base);
    if ('record' in slot) branches.push(new Publication(log, slot.record, clock));
    else conflict ??= 'conflict' in slot ? slot.conflict : `The files staged in ${location} are gone.`;
  }
  return { branches, conflict };
}

/** Finishers may disagree, as when an upload expires between them. The first outcome stored holds for all. */
async function decideOutcome(
  branches: Publication[],
  stored: (CommitOutcome | undefined)[],
  conflict?: string,
): Promise<CommitOutcome> {
  let outcome = stored.find(Boolean) ?? (conflict ? voided(conflict) : await completeUploads(branches));
  for (const [index, { log, record }] of branches.entries()) {
    if (!stored[index]) outcome = await log.putOutcome(record.number, outcome);
  }
  return outcome;
}

async function completeUploads(branches: Publication[]): Promise<CommitOutcome> {
  const etags: string[][] = [];
  for (const branch of branches) {
    const completed = await branch.completeUploads();
    const { location } = branch.log.store;
    if (!completed)
      return voided(`The files staged in ${location} were removed before they could be published.`);
    etags.push(completed);
  }
  return { formatVersion: FORMAT_VERSION, published: true, etags };
}

/**
 * An empty marker, a catalog's partitions and an older metastore's tables take no conditions. So a finisher that was overtaken between
 * looking and acting puts right what it may have touched, going by the dataset as it is now.
 */
async function repairIfLate({ log, record }: Publication, clock: Deadline): Promise<void> {
  if ((await log.head()).summary.number >= record.number) await repair(log, record, clock);
}

/** Goes on until no commit has overtaken it. With `isPending`, the catalog may lack all of the record's change. */
export async function repair(log: Log, record: CommitRecord, clock: Deadline, isPending = false) {
  const { addPartitions = [], dropPartitions = [], metastore } = record.table ?? {};
  const isUnfenced = metastore !== undefined || addPartitions.length + dropPartitions.length > 0;
  for (let repaired = 0; ;) {
    const summary = await finishAll(log, clock);
    if (summary.number <= repaired) return;
    repaired = summary.number;
    if (isPending || (summary.number > record.number && isUnfenced))
      await repairCatalog(log, record, summary);
    if (!(await log.store.head(MARKER))) await mark(log);
  }
}

/** Brings the table, and the partitions that a commit touched, in line with the dataset. */
async function repairCatalog(log: Log, record: CommitRecord, summary: Summary): Promise<void> {
  if (!summary.table || !summary.layout) return;
  const change = { addPartitions: [], ...(summary.number === record.number ? record.table! : summary.table) };
  const catalog = await openCatalog(change.warehouse, change.metastore);
  const [filled, existing] = await Promise.all([filledDirectories(log), catalog.getTable(change.table)]);
  const touched = new Set([
    ...record.table!.addPartitions,
    ...record.table!.dropPartitions,
    ...(existing ? [] : listPartitions(summary.files, summary.layout)),
  ]);
  const wanted = new Set([...filled, ...change.addPartitions]);
  const addPartitions = [...touched].filter((directory) => wanted.has(directory));
  const dropPartitions = [...touched].filter((directory) => !wanted.has(directory));
  const commit = { dataset: record.dataset, number: summary.number };
  await catalog.apply({ ...change, addPartitions, dropPartitions }, commit);
}

function voided(reason: string): CommitOutcome {
  return { formatVersion: FORMAT_VERSION, published: false, reason };
}
