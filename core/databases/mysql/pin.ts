import { randomUUID } from 'node:crypto';
import { hasCode, messageOf, SluiceError } from '../../support/errors.ts';
import type { Client } from './connect.ts';
import { checkUnchanged, type MysqlDescription } from './describe.ts';
import { errnoOf } from './errors.ts';
import { quoteText } from './sql.ts';

/*
 * MySQL shows an ordinary account nothing that tells a table from one that was swapped in, truncated or exchanged. But a
 * transaction's metadata lock keeps all of that from happening, so transactions that overlap read the same tables.
 * Each proves that it is still open by a user-level lock, which needs no privilege and ends with its session.
 */

/** A reader that queues behind an ALTER TABLE would wait for ever, since the ALTER waits for the run. */
const LOCK_WAIT_SECONDS = 10;
const LOCK_WAIT_TIMEOUT = 1205;

/** Marks the open transaction for others to find, and gives the mark's name. */
export async function takePin(client: Client): Promise<string> {
  const name = `sluice.${randomUUID()}`;
  try {
    await client.run(`DO GET_LOCK('${name}', 0)`);
    return name;
  } catch (error) {
    if (!hasCode(error, 'DATABASE') || error.transient) throw error;
    throw new SluiceError('SNAPSHOT_UNAVAILABLE', `The server has no user-level locks. ${messageOf(error)}`);
  }
}

export async function releasePin(client: Client, name: string): Promise<void> {
  await client.run(`DO RELEASE_LOCK('${name}')`);
}

/** Takes the open transaction's metadata locks while the transaction marked `name` still has its own. */
export async function joinPin(client: Client, description: MysqlDescription, name: string): Promise<void> {
  await client.run(
    `SET @sluice_wait = @@lock_wait_timeout, lock_wait_timeout = CAST(LEAST(@@lock_wait_timeout, ${LOCK_WAIT_SECONDS}) AS UNSIGNED)`,
  );
  await checkUnchanged(client, description).catch((error: unknown) => {
    if (errnoOf(error) !== LOCK_WAIT_TIMEOUT) throw error;
    const problem = `Another session is waiting to alter ${description.label}, and the splits cannot read past it.`;
    // Not a lost snapshot, which another session might still have.
    throw new SluiceError('SCHEMA_CHANGED', problem, { cause: error });
  });
  await client.run('SET lock_wait_timeout = @sluice_wait');
  const [[holder]] = (await client.run(`SELECT IS_USED_LOCK(${quoteText(name)})`)).rows;
  if (holder !== null) return;
  const problem = `The session that kept ${description.label} from being replaced has ended, or this connection reached another server.`;
  throw new SluiceError('SNAPSHOT_LOST', problem, 'If the host name stands for several replicas, name one.');
}
