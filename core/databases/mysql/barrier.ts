import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, getMessage, setting, SluiceError } from '../../support/errors.ts';
import { poll } from '../../support/poll.ts';
import type { ReadView } from '../database.ts';
import { schemaChanged } from '../errors.ts';
import type { Client } from './client.ts';
import { checkUnchanged, type MysqlDescription } from './describe.ts';
import { canLock, transactionalTables } from './locks.ts';
import { tableSql } from './relation.ts';

const ARRIVAL_MS = 20_000;
/** The longest that the lock is waited for, and then the longest that it is held. */
const LOCK_MS = 1000;
const MAX_POLL_MS = 20;

/**
 * The locking connection's limits. The server enforces them itself, so that a frozen or cut-off process cannot
 * hold up writers. Without autocommit InnoDB takes its own table lock too, which also stops foreign key cascades.
 */
const LOCKER_SETTINGS =
  'SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1' +
  ' /*M!100101 , max_statement_time = 1 */';
const LOCKER_IDLE_LIMIT = 'SET wait_timeout = 1, net_read_timeout = 1, net_write_timeout = 1';

/** For each of some user-level locks, the id of the connection that holds it. */
type Holders = (string | null)[];
const allHeld = (holders: Holders): boolean => holders.every(Boolean);
const noneHeld = (holders: Holders): boolean => !holders.some(Boolean);

/**
 * MySQL cannot hand a snapshot to another session, but snapshots that start while the tables are locked against
 * writes are equal. Readers signal to each other with user-level locks, which need no privilege and end with
 * their session:
 *
 * - `seat.N`: reader N is here. Reader 0 leads, and locks nothing until all seats are taken.
 * - `open`: held by the leader's second connection while that has the tables locked. Its id names the snapshot.
 * - `ready.ID.N`: reader N started its snapshot, and saw `open` with this id both before and after.
 * - `done`, `failed`: the outcome that the leader reports. It is `done` only if the tables were still locked once all were ready.
 */
export class SnapshotBarrier {
  readonly #prefix: string;
  readonly #followers: number[];
  readonly #held = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly description: MysqlDescription,
    private readonly view: Extract<ReadView, { kind: 'barrier' }>,
  ) {
    // A lock's name has at most 64 characters.
    this.#prefix = `sluice.${createHash('sha256').update(view.name).digest('hex').slice(0, 20)}`;
    this.#followers = Array.from({ length: view.readers - 1 }, (_, index) => index + 1);
  }

  /** Leaves a transaction open on the shared snapshot, and returns its token. */
  async join(): Promise<string> {
    if (!(await this.#take(`seat.${this.view.reader}`)))
      throw unavailable('another attempt at this split is running');
    const id = this.view.reader === 0 ? await this.#lead() : await this.#follow();
    return `${this.#prefix}.${id}`;
  }

  /** Seats and the outcome are held until the read ends, so that a late or duplicate reader fails at once. */
  async leave(): Promise<void> {
    if (this.#held.size > 0) await this.#release(...this.#held);
  }

  async #lead(): Promise<string> {
    const { client, description } = this;
    const lockableTables = async () => {
      const tables = await transactionalTables(client, description);
      return tables && (await canLock(client, tables)) ? tables.map(tableSql) : undefined;
    };
    const seats = this.#followers.map((reader) => `seat.${reader}`);
    const opening = client.another();
    opening.catch(() => {});
    try {
      const tables = await lockableTables();
      if (!tables) throw unavailable(`this account cannot lock ${description.label} against writes`);
      const locker = await opening;
      await locker.run(LOCKER_SETTINGS);
      if (!(await this.#watch(seats, ARRIVAL_MS, allHeld)))
        throw unavailable(`not all readers arrived within ${ARRIVAL_MS / 1000} s`);
      const id = await this.#startUnderLock(locker, tables);
      // Views are not locked, so one may have come to stand for other tables before the readers had it.
      const isPlain = description.kind === 'table' && description.source.where === undefined;
      const now = isPlain ? tables : await lockableTables();
      if (now?.join() !== tables.join()) throw schemaChanged(description, 'It now reads other tables.');
      await this.#take('done');
      // Were this reader to finish first, the others might never see the outcome.
      await this.#watch(this.#readyNames(id), 5 * LOCK_MS, noneHeld);
      return id;
    } catch (error) {
      opening.then((locker) => locker.close()).catch(() => {});
      if (!client.usable) throw error;
      await this.#take('failed');
      await sleep(2 * MAX_POLL_MS);
      await this.#watch(seats, LOCK_MS, noneHeld);
      throw hasCode(error, 'SNAPSHOT_UNAVAILABLE', 'SCHEMA_CHANGED')
        ? error
        : unavailable(`the tables could not be locked in time (${getMessage(error)})`);
    }
  }

  async #startUnderLock(locker: Client, tables: string[]): Promise<string> {
    await locker.run(LOCKER_IDLE_LIMIT);
    // MySQL's timeouts count for each table anew.
    const timer = setTimeout(() => locker.close(), LOCK_MS * 1.2);
    await locker
      .run(`LOCK TABLES ${tables.map((table) => `${table} READ`).join(', ')}`)
      .finally(() => clearTimeout(timer));
    const [{ id, taken }] = await locker.records(
      `SELECT CONNECTION_ID() AS id, GET_LOCK(${this.#name('open')}, 0) AS taken`,
    );
    await this.#startSnapshot();
    // A proxy might have sent the two connections to different servers.
    const [opener] = await this.#holders(['open']);
    if (taken !== '1' || opener !== id) throw unavailable('the connections did not reach the same server');
    // The locker's own answer shows that it was alive, and so had the lock, after every snapshot began.
    if (!(await this.#watch(['open', ...this.#readyNames(id)], LOCK_MS, allHeld, locker)))
      throw unavailable('a reader did not start in time');
    await locker.run(`DO RELEASE_LOCK(${this.#name('open')})`);
    await locker.run('UNLOCK TABLES');
    locker.close();
    return id;
  }

  async #follow(): Promise<string> {
    let leader: string | null = null;
    const leaderFailed = (seat: string | null, failed: string | null): boolean => {
      leader ??= seat;
      // A leader that cannot get the lock says so. One that has only gone says nothing against gathering again.
      if (failed === null && seat !== leader)
        throw new SluiceError('SNAPSHOT_LOST', 'The first reader has left.');
      return failed !== null;
    };
    const signals = ['open', 'done', 'seat.0', 'failed'];
    const [id, over] =
      (await this.#watch(signals, ARRIVAL_MS + 2 * LOCK_MS, ([open, done, seat, failed]) =>
        Boolean(leaderFailed(seat, failed) || open || done),
      )) ?? [];
    if (!id || over) throw unavailable(over ? 'the other readers have already started' : LEADER_FAILED);
    await this.#startSnapshot();
    const ready = `ready.${id}.${this.view.reader}`;
    const [opener] = await this.#holders(['open']);
    if (opener !== id || !(await this.#take(ready))) throw unavailable('this reader did not start in time');
    const outcome = await this.#watch(signals, 5 * LOCK_MS, ([, done, seat, failed]) =>
      Boolean(leaderFailed(seat, failed) || done),
    );
    if (!outcome?.[1] || outcome[1] !== leader) throw unavailable(LEADER_FAILED);
    await this.#release(ready);
    return id;
  }

  /** Only under the lock against writes, which keeps the tables as they are until this has its own metadata locks. */
  async #startSnapshot(): Promise<void> {
    await this.client.run('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ');
    await this.client.run('START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT');
    await checkUnchanged(this.client, this.description);
  }

  #readyNames(id: string): string[] {
    return this.#followers.map((reader) => `ready.${id}.${reader}`);
  }

  /** Polls until the holders of the named locks pass the test; undefined if they do not in time. */
  async #watch(names: string[], limitMs: number, test: (holders: Holders) => boolean, client = this.client) {
    const check = () => this.#holders(names, client).then((holders) => test(holders) && holders);
    return poll(check, { timeoutMs: limitMs, pauseMs: (waitedMs) => Math.min(MAX_POLL_MS, waitedMs / 20) });
  }

  async #holders(names: string[], client = this.client): Promise<Holders> {
    if (names.length === 0) return [];
    return (await client.run(`SELECT ${names.map((name) => `IS_USED_LOCK(${this.#name(name)})`).join(', ')}`))
      .rows[0];
  }

  async #take(name: string): Promise<boolean> {
    const { rows } = await this.client.run(`SELECT GET_LOCK(${this.#name(name)}, 0)`);
    if (rows[0][0] === '1') this.#held.add(name);
    return this.#held.has(name);
  }

  async #release(...names: string[]): Promise<void> {
    await this.client.run(`DO ${names.map((name) => `RELEASE_LOCK(${this.#name(name)})`).join(', ')}`);
    for (const name of names) this.#held.delete(name);
  }

  #name(name: string): string {
    return `'${this.#prefix}.${name}'`;
  }
}

const LEADER_FAILED = 'the first reader timed out waiting for the others or for the table locks';

function unavailable(reason: string): SluiceError {
  const problem = `The readers could not share one snapshot: ${reason}.`;
  const wayOut = `Try again, use ${setting('num-mappers', '1')}, or allow ${setting('consistency', 'per-split')}.`;
  return new SluiceError('SNAPSHOT_UNAVAILABLE', problem, wayOut);
}
