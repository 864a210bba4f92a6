// The exclusive lock on a table under which Iceberg's own HiveTableOperations commits.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { quoted, SluiceError } from '../../support/errors.ts';
import { hasEnded, processTag } from '../../support/liveness.ts';
import { poll } from '../../support/poll.ts';
import type { TableName } from '../catalog.ts';
import { CHECK_LOCK, LOCK, NO_LOCK, SHOW_LOCKS, UNLOCK } from './api.ts';
import type { Connection } from './connection.ts';

const [EXCLUSIVE, TABLE, NO_TRANSACTION, ACQUIRED] = [3, 2, 6, 1];
/** As Iceberg waits. */
const WAITING = { timeoutMs: 180_000, pauseMs: (waitedMs: number) => Math.min(50 + waitedMs / 2, 5000) };
/** Hive's own `hive.txn.timeout`. */
const EXPIRY_MS = 300_000n;
const OUR_AGENT = /^Sluice (\S+) /;

/** Gives false if the lock was lost while it waited. `action` may renew the lock, and so learn that it still has it. */
export async function withLock(
  connection: Connection,
  { database, name }: TableName,
  action: (renew: () => Promise<boolean>) => Promise<boolean>,
): Promise<boolean> {
  const agent = `Sluice ${processTag('boot')} ${randomUUID()}`;
  const list = async () => (await connection.call(SHOW_LOCKS, { request: { database, name } })).locks ?? [];
  const unlock = (id: bigint | undefined) => connection.callUnless(NO_LOCK, UNLOCK, { request: { id } });

  /** Many a metastore expires no locks, so those of our own dead runs would hold the table for good. */
  const clearAbandoned = async (): Promise<void> => {
    const locks = await list();
    const nowMs = locks.find((lock) => lock.agent === agent)?.heartbeatMs ?? 0n;
    for (const { id, agent: other = '', heartbeatMs = nowMs } of locks) {
      const tag = OUR_AGENT.exec(other)?.[1];
      if (tag && (hasEnded(tag) || nowMs - heartbeatMs > EXPIRY_MS)) await unlock(id);
    }
  };

  let id: bigint | undefined;
  try {
    const components = [{ type: EXCLUSIVE, level: TABLE, database, name, operation: NO_TRANSACTION }];
    const request = { components, user: await connection.getUser(), host: hostname(), agent };
    const first = await connection.call(LOCK, { request });
    id = first.id;
    const check = async () => {
      const lock = await connection.callUnless(NO_LOCK, CHECK_LOCK, { request: { id } });
      return lock ? lock.state === ACQUIRED && 'held' : 'lost';
    };
    const outcome =
      first.state === ACQUIRED ? 'held' : await poll(() => clearAbandoned().then(check), WAITING);
    if (outcome) return outcome === 'held' && (await action(async () => (await check()) === 'held'));
    const holder = (await list()).find((lock) => lock.agent !== agent);
    const who = holder
      ? `${quoted(`${holder.user}@${holder.host}`)}, with lock ${holder.id},`
      : 'Another writer';
    const problem = `${who} has kept the table ${database}.${name} locked for ${WAITING.timeoutMs / 1000} seconds.`;
    throw new SluiceError('CATALOG', problem, {
      wayOut: 'Run the job again once SHOW LOCKS no longer has it.',
      transient: true,
    });
  } finally {
    // A lock whose answer was lost is found by its agent. A failure here must not pass for one of the commit.
    const release = async (): Promise<void> => {
      id ??= (await list()).find((lock) => lock.agent === agent)?.id;
      if (id !== undefined) await unlock(id);
    };
    await connection.run('unlock a table', release).catch(() => {});
  }
}
