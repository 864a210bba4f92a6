// Commits an attempt to one or more tables, or calls it off. The first table's swap is the commit point of all.
import { decide, type Decision, type DecisionKey, noteEnding } from '../dataset/commit.ts';
import { getJson } from '../store/json.ts';
import { getMessage, hasCode, isTransient, setting, SluiceError } from '../support/errors.ts';
import type { Leader, PendingCommit } from './pending.ts';
import type { Proposal } from './proposal.ts';
import { getLabel } from './table.ts';

/** Throws CONFLICT if the run must plan again, and STOPPED if an abort came first. */
export async function commitTables(
  key: DecisionKey,
  tables: PendingCommit[],
  proposals: Proposal[],
): Promise<void> {
  let decision = await getJson<Decision>(key.store, key.key);
  if (!decision) {
    const leader = { table: tables[0].place.address };
    await Promise.all(tables.map((table, at) => table.begin(proposals[at], at === 0 ? undefined : leader)));
    decision = await decide(key, { state: 'swapping' });
  }
  if (decision.state === 'swapping') decision = await carryOut(key, tables);
  await endAll(tables);
  if (decision.state === 'aborted')
    throw new SluiceError('STOPPED', 'The run was stopped before it committed.');
  if (decision.state === 'refused')
    throw new SluiceError('CONFLICT', decision.reason, 'This run changed nothing; run it again.');
}

/** Removes an attempt's files, unless it has begun to commit: then the commit is finished instead, and this gives true. */
export async function abortTables(key: DecisionKey, tables: PendingCommit[]): Promise<boolean> {
  let decision = await decide(key, { state: 'aborted' });
  if (decision.state === 'swapping')
    decision = await carryOut(key, tables).catch(async (error: unknown) => {
      // A refusal is final, where a call that failed in another way may yet take effect.
      if (isTransient(error) || !(error instanceof SluiceError) || (await tables[0].isCommitted()))
        throw error;
      return noteEnding(key, { state: 'aborted' });
    });
  await endAll(tables);
  return decision.state === 'committed';
}

async function carryOut(key: DecisionKey, tables: PendingCommit[]) {
  const [first, ...others] = tables;
  try {
    await stageAll(tables, others);
    await first.publish();
  } catch (error) {
    if (!hasCode(error, 'CONFLICT')) throw error;
    if (!(await first.isCommitted())) return noteEnding(key, { state: 'refused', reason: getMessage(error) });
  }
  await followLeader(others);
  return noteEnding(key, { state: 'committed' });
}

/** Does all that can fail before the commit point. Those that will only follow are checked now. */
async function stageAll(tables: PendingCommit[], followers: PendingCommit[]): Promise<void> {
  for (const table of tables) await table.stage();
  for (const table of followers) await table.vet();
}

/** Readies tables to follow a commit to directories, unless that has been decided already. */
export async function prepareFollowers(
  key: DecisionKey,
  tables: PendingCommit[],
  proposals: Proposal[],
  leader: Leader,
): Promise<void> {
  if (await key.store.head(key.key)) return;
  await Promise.all(tables.map((table, at) => table.begin(proposals[at], leader)));
  await stageAll(tables, tables);
}

/** After the commit point, so no failure may pass for one that changed nothing. */
export async function followLeader(tables: PendingCommit[]): Promise<void> {
  for (const table of tables) {
    await table
      .stage()
      .then(() => table.publish())
      .catch((error: unknown) => {
        if (isTransient(error)) throw error;
        const problem = `The run has committed, with its catalog pending: the table ${getLabel(table.place.address)} lacks its rows.`;
        const wayOut = hasCode(error, 'CONFLICT')
          ? `Replace that table's rows, as with ${setting('reload')}.`
          : 'The next import into it tries again.';
        throw new SluiceError('CATALOG_PENDING', `${problem} ${getMessage(error)}`, wayOut);
      });
  }
}

export async function endAll(tables: PendingCommit[]): Promise<void> {
  await Promise.all(tables.map((table) => table.end()));
}
