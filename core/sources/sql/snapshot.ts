// How sessions get into a snapshot. Those that have one tell the others through the home store.
import { randomUUID } from 'node:crypto';
import type { SessionPool } from '../../databases/connection/session-pool.ts';
import type { Connection, Isolation, Session } from '../../databases/database.ts';
import { RunFiles } from '../../runner/run-files.ts';
import { getJson, putFirstJson, putJson } from '../../store/json.ts';
import { type Failure, fromFailure, hasCode, SluiceError } from '../../support/errors.ts';
import { poll } from '../../support/poll.ts';
import type { Seat } from '../source.ts';
import { publishesPartial, type Sharing, type SqlPlan, type SqlRun } from './plan.ts';
import { isLost } from './review.ts';
import { cannotLast } from './splits.ts';

/** A read-only transaction. */
export interface Transaction {
  session: Session;
  /** As `Session.beginRead` gives it. */
  token?: string;
  /** Never fails. */
  end(): Promise<void>;
}

/** How to join a session that has the snapshot. */
export type Export = { id: string; token?: string };
type Announcement = Export | { failure: Failure };

const TEMPORARY = { temporary: true };
const HOLDER_WAIT_MS = 120_000;
const DROPOUT_POLL_MS = 250;
const MAX_EXPORTS_TRIED = 64;

/** A holder lends its connection to the tasks that share its pool, so that holding costs no connection. */
export const holders = new WeakMap<
  SessionPool,
  Omit<Transaction, 'end'> & { name: string; isLent: boolean }
>();

export class Snapshots {
  readonly #run: SqlRun;
  #connection: Promise<Connection> | undefined;
  /** The export that was joined last, which saves a look at the store for each table of a cohort. */
  #joined: Export | undefined;

  constructor(run: SqlRun) {
    this.#run = run;
  }

  /** Opens a reader's transaction, which sees what the plan says it must. `plans` are all that its task reads. */
  async enter(plan: SqlPlan, seat: Seat, plans: SqlPlan[]): Promise<Transaction> {
    const { sharing, description } = plan;
    const isolation = this.chooseIsolation(sharing);
    switch (sharing.kind) {
      case 'own':
        return this.begin((session) => session.beginRead(description, { kind: 'own', isolation }));
      case 'serial': {
        // A later stage has only the tables that were left, and cannot get the snapshot of the others.
        if ((await this.putFirst(sharing, 'tables', plans.length)) !== plans.length)
          throw cannotLast('the whole database');
        const others = plans.filter((other) => other !== plan).map((other) => other.description);
        return this.begin((session) => session.beginRead(description, { kind: 'own', others }));
      }
      case 'barrier':
        return this.#passBarrier(plan, seat);
      case 'cohort':
        return this.join(sharing, undefined, (session, { id }) =>
          session.beginRead(description, { kind: 'exported', id, token: sharing.token }),
        );
      default:
        return (
          this.#borrow(sharing) ??
          this.join(sharing, 'reader', (session, exported) =>
            session.beginRead(description, { kind: 'exported', ...exported, isolation }),
          ).catch(async (error: unknown) => {
            // Otherwise each later task would wait out its own lock timeout, while the application queues behind the DDL.
            if (isLost(sharing, error))
              await this.putFirst<Announcement>(sharing, 'lost', { failure: error.failure });
            throw error;
          })
        );
    }
  }

  chooseIsolation({ kind }: Sharing): Isolation | undefined {
    const { relaxedIsolation, validate } = this.#run.job.driver ?? {};
    if (relaxedIsolation) return 'READ UNCOMMITTED';
    // These transactions last the run, and need not keep old rows for that long. But a count must see its split's rows.
    return kind === 'pinned' && !validate ? 'READ COMMITTED' : undefined;
  }

  /** `open` begins the transaction, and gives its token. */
  async begin(open: (session: Session) => Promise<string | undefined>): Promise<Transaction> {
    const { job, context } = this.#run;
    const connection = await (this.#connection ??= context.connection(job.from));
    const session = await context.sessions.take(connection);
    const token = await open(session).catch(async (error: unknown) => {
      await session.close();
      throw error;
    });
    const end = async (): Promise<void> => {
      // A read-only transaction has nothing to lose.
      if (session.usable) await session.endRead().catch(() => session.close());
      await context.sessions.giveBack(connection, session);
    };
    return { session, token, end };
  }

  /** With a role, it exports the snapshot again, which then lives for as long as anyone is reading it. */
  async join(
    sharing: Sharing,
    role: 'holder' | 'reader' | undefined,
    open: (session: Session, exported: Export) => Promise<string | undefined>,
  ): Promise<Transaction> {
    let loss: SluiceError | undefined;
    for await (const exported of this.#listExports(sharing)) {
      try {
        return await this.begin(async (session) => {
          const token = await open(session, exported);
          if (!role) this.#joined = exported;
          else {
            const own: Export = { id: await session.exportSnapshot(), token };
            await putJson(
              this.#run.context.home,
              this.key(sharing, `${role}-${Date.now()}-${randomUUID()}`),
              own,
              TEMPORARY,
            );
          }
          return token;
        });
      } catch (error) {
        if (!hasCode(error, 'SNAPSHOT_LOST')) throw error;
        loss ??= error;
      }
    }
    throw loss ?? new SluiceError('SNAPSHOT_LOST', 'Every connection that held the snapshot was lost.');
  }

  /** Gives what the first caller has put under this name. */
  putFirst<T>(sharing: Sharing, name: string, value: T): Promise<T> {
    return putFirstJson(this.#run.context.home, this.key(sharing, name), value, TEMPORARY);
  }

  key({ name: group }: Sharing, name: string): string {
    return new RunFiles(this.#run.context.home, this.#run.id).workKey(`snapshots/${group}/${name}`);
  }

  #borrow({ name }: Sharing): Transaction | undefined {
    const holder = holders.get(this.#run.context.sessions);
    if (holder?.name !== name || !holder.session.usable || publishesPartial(this.#run)) return undefined;
    holder.isLent = true;
    return { session: holder.session, token: holder.token, end: async () => void (holder.isLent = false) };
  }

  /** Readers wait for each other at the server, where one that has no connection cannot call the wait off. It tells the store. */
  async #passBarrier({ sharing, description }: SqlPlan, seat: Seat): Promise<Transaction> {
    const waiting = new AbortController();
    const dropout = async (): Promise<never> => {
      const look = () => getJson<Failure>(this.#run.context.home, this.key(sharing, 'dropout'));
      throw fromFailure(await poll(look, { pauseMs: DROPOUT_POLL_MS, signal: waiting.signal }));
    };
    try {
      const view = { kind: 'barrier', name: sharing.name, ...seat } as const;
      return await this.begin((session) => Promise.race([session.beginRead(description, view), dropout()]));
    } catch (error) {
      if (hasCode(error, 'CONNECTION')) await this.putFirst(sharing, 'dropout', error.failure);
      throw error;
    } finally {
      waiting.abort();
    }
  }

  /** Those who may still have the snapshot, likeliest first, after any word that it is `lost`. Waits for the first holder. */
  async *#listExports(sharing: Sharing): AsyncGenerator<Export> {
    const { home, signal, limits } = this.#run.context;
    const [directory, tried] = [this.key(sharing, ''), this.#joined];
    if (tried) yield tried;
    const list = async (): Promise<string[] | false> => {
      const entries = await home.list(directory);
      return entries.length > 0 && entries.map(({ key }) => key).reverse();
    };
    const timeoutMs = Math.min(HOLDER_WAIT_MS, (limits?.taskMs ?? Infinity) / 2);
    const keys =
      (await poll(list, { pauseMs: (waitedMs) => Math.min(100, 10 + waitedMs), timeoutMs, signal })) ?? [];
    const isReader = (key: string): boolean => key.startsWith(`${directory}reader`);
    const likeliest = [...keys.filter((key) => !isReader(key)).slice(0, 3), ...keys.filter(isReader)];
    for (const key of likeliest.slice(0, MAX_EXPORTS_TRIED)) {
      const announced = await getJson<Announcement>(home, key);
      if (announced && 'failure' in announced) throw fromFailure(announced.failure);
      if (announced && announced.id !== tried?.id) yield announced;
    }
  }
}
