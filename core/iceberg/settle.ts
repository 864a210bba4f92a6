// Before a run plans on a table: finishes or clears away what earlier runs have left there.
import { isDeepStrictEqual } from 'node:util';
import { findLogSlot } from '../dataset/conflicts.ts';
import { Log } from '../dataset/log.ts';
import type { CatalogSettings } from '../job/schema.ts';
import { isRemote } from '../job/resources.ts';
import type { Context } from '../runner/context.ts';
import { ABANDONED_AFTER_MS } from '../store/keys.ts';
import { hasCode } from '../support/errors.ts';
import { hasEnded } from '../support/liveness.ts';
import { type Leader, PendingCommit } from './pending.ts';
import { PENDING_DIRECTORY } from './sweep.ts';
import { openStores, openTable, type OpenedTable } from './table.ts';

/** True if the table may have changed. `catalogs` are those that the job names, and no other is sent a secret. */
export async function settleTable(
  { place, catalog, loaded }: OpenedTable,
  catalogs: CatalogSettings[],
  context: Context,
): Promise<boolean> {
  const { files, own } = await openStores(place);
  const [journals, abandoned] = await Promise.all([
    own.list(PENDING_DIRECTORY),
    files.abandonedRuns(),
    loaded && catalog.repair?.(loaded),
  ]);
  const attempts = journals.map(({ key }) => key.slice(PENDING_DIRECTORY.length).split('.')[0]);
  for (const [at, attempt] of attempts.entries()) {
    const pending = await PendingCommit.open(place, attempt, context);
    const journal = await pending.readJournal();
    if (!journal) continue;
    const { leader, owner = '', isVoid } = journal;
    const named = leader && 'table' in leader ? leader.table.catalog : undefined;
    if (
      isRemote(named) &&
      !catalogs.some((each) => isDeepStrictEqual(JSON.parse(JSON.stringify(each)), named))
    )
      continue;
    const isDead = hasEnded(owner) || Date.now() - journals[at].modifiedMs > ABANDONED_AFTER_MS;
    if (!isVoid && leader && (await hasCommitted(leader, attempt, context))) {
      // A fork that can no longer follow lags behind, which the next run of an incremental job refuses.
      await pending
        .stage()
        .then(() => pending.publish())
        .catch((error: unknown) => {
          if (!hasCode(error, 'CONFLICT')) throw error;
        });
      await pending.end();
    } else if (isVoid || (isDead && (await pending.rewriteJournal(journal, { isVoid: true }))))
      await pending.end();
  }
  for (const attempt of abandoned.filter((each) => !attempts.includes(each)))
    await (await PendingCommit.open(place, attempt, context)).end();
  return attempts.length > 0;
}

async function hasCommitted(leader: Leader, attempt: string, context: Context): Promise<boolean> {
  if ('table' in leader) {
    const { place, loaded } = await openTable(leader.table, 'write', context);
    return loaded !== undefined && (await PendingCommit.open(place, attempt, context)).isCommitted();
  }
  context.checkLocation(leader.directory, 'write');
  const log = await Log.open(leader.directory);
  const slot = await findLogSlot(log, attempt, leader.base);
  return 'record' in slot && (await log.outcome(slot.record.number))?.published === true;
}
