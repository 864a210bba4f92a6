import { createHash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Isolation, ReadView, Session } from '../../databases/database.ts';
import { type Failure, fromFailure, hasCode, SluiceError, toFailure } from '../../support/errors.ts';
import { getJson, putFirstJson, putJson } from '../../store/json.ts';
import { RunFiles } from '../../runner/run-files.ts';
import type { SessionPool } from '../../databases/connection/session-pool.ts';
import { type ImportPlan, type ImportRun, isTolerant, type ReadTask } from '../../steps/import/state.ts';

type Work<T> = (session: Session, snapshot: string | undefined) => Promise<T>;

/** What a session that has the snapshot tells the others, or why the round is lost. */
type Keeper = { id: string; token?: string } | { failure: Failure };

const TEMPORARY = { temporary: true };
const HOLDER_WAIT_MS = 120_000;
const KEEP_ALIVE_MS = 30_000;
const DROPOUT_POLL_MS = 250;
const MAX_KEEPERS_TRIED = 64;

/** A holder lends its connection to the tasks that share its pool, so that holding costs no connection. */
const lenders = new WeakMap<
  SessionPool,
  { lease: string; session: Session; snapshot?: string; lent: boolean }
>();

/** Runs `work` in a read-only transaction that sees what the plan says it must. */
export async function inSnapshot<T>(
  run: ImportRun,
  plan: ImportPlan,
  task: ReadTask,
  read: Work<T>,
): Promise<T> {
  // A token lists every partition, and each split's result keeps one.
  const work: Work<T> = (session, token) =>
    read(session, token && createHash('sha256').update(token).digest('hex'));
  if (plan.sharing === 'own')
    return inView(run, plan, { kind: 'own', isolation: isolationOf(run, plan) }, work);
  if (plan.sharing === 'gathered') return gather(run, plan, task, work);
  const lender = lenders.get(run.context.sessions);
  if (lender?.lease !== plan.name || !lender.session.usable || isTolerant(run)) {
    return join(run, plan, 'reader', work).catch(async (error: unknown) => {
      // Otherwise each later task would wait out its own lock timeout, while the application queues behind the DDL.
      if (isLost(plan, error)) await tellLoss(run, plan, 'lost', error);
      throw error;
    });
  }
  lender.lent = true;
  try {
    return await work(lender.session, lender.snapshot);
  } catch (error) {
    await lender.session.close();
    throw error;
  } finally {
    lender.lent = false;
  }
}

/** Whether trying the task again would not help, and only a new round can. */
export function isLost({ sharing }: ImportPlan, error: unknown): error is SluiceError {
  if (hasCode(error, 'SNAPSHOT_LOST', 'SNAPSHOT_UNAVAILABLE', 'SCHEMA_CHANGED')) return true;
  if (!(error instanceof SluiceError) || !error.transient) return false;
  // A gathered reader cannot get back into its snapshot. A cluster makes way for DDL by rolling back whoever has the
  // table, which leaves the holder's pin standing for nothing.
  return sharing === 'gathered' || (sharing === 'pinned' && error.code === 'DATABASE');
}

function isolationOf({ job: { driver } }: ImportRun, { sharing }: ImportPlan): Isolation | undefined {
  if (driver?.relaxedIsolation) return 'READ UNCOMMITTED';
  // These transactions last the run, and need not keep old rows for that long. But a count must see its split's rows.
  return sharing === 'pinned' && !driver?.validate ? 'READ COMMITTED' : undefined;
}

/** Takes the run's snapshot, or takes it over from those who have it, and keeps it until the signal fires. */
export async function holdSnapshot(run: ImportRun, plan: ImportPlan, onHeld: () => void): Promise<void> {
  const { home, sessions, signal } = run.context;
  const keep: Work<boolean> = async (session, snapshot) => {
    const lender = { lease: plan.name, session, snapshot, lent: false };
    lenders.set(sessions, lender);
    onHeld();
    try {
      while (await sleep(KEEP_ALIVE_MS, true, { signal }).catch(() => false)) {
        if (!lender.lent) await session.query('SELECT 1');
      }
      return true;
    } finally {
      if (lenders.get(sessions) === lender) lenders.delete(sessions);
    }
  };
  const first = keeperKey(run, plan, 'first');
  const take: Work<boolean> = async (session, snapshot) => {
    const id = await session.exportSnapshot();
    const kept = await putFirstJson<Keeper>(home, first, { id, token: snapshot }, TEMPORARY);
    return 'id' in kept && kept.id === id && keep(session, snapshot);
  };
  const own: ReadView = { kind: 'own', isolation: isolationOf(run, plan) };
  const tellReaders = async (error: unknown): Promise<boolean> => {
    if (!isLost(plan, error)) throw error;
    await tellLoss(run, plan, 'first', error);
    return true;
  };
  if (!(await home.head(first)) && (await inView(run, plan, own, take).catch(tellReaders))) return;
  await join(run, plan, 'holder', keep).catch((error: unknown) => {
    if (!isLost(plan, error)) throw error;
  });
}

/** Readers wait for each other at the server, where one that has no connection cannot call the wait off. It tells the store. */
async function gather<T>(
  run: ImportRun,
  plan: ImportPlan,
  { reader, readers }: ReadTask,
  work: Work<T>,
): Promise<T> {
  const { home } = run.context;
  const key = keeperKey(run, plan, 'dropout');
  const waiting = new AbortController();
  const dropout = async (): Promise<never> => {
    for (;;) {
      await sleep(DROPOUT_POLL_MS, undefined, { signal: waiting.signal });
      const failure = await getJson<Failure>(home, key);
      if (failure) throw fromFailure(failure);
    }
  };
  const arrived: Work<T> = (session, snapshot) => {
    waiting.abort();
    return work(session, snapshot);
  };
  try {
    return await inView(run, plan, { kind: 'gathered', name: plan.name, reader, readers }, arrived, dropout);
  } catch (error) {
    if (!waiting.signal.aborted && hasCode(error, 'CONNECTION'))
      await putFirstJson(home, key, toFailure(error), TEMPORARY);
    throw error;
  } finally {
    waiting.abort();
  }
}

/** `calledOff` can end the wait for the view, by failing. */
async function inView<T>(
  run: ImportRun,
  plan: ImportPlan,
  view: ReadView,
  work: Work<T>,
  calledOff?: () => Promise<never>,
): Promise<T> {
  return run.context.sessions.use(await run.context.connection(run.job.from), async (session) => {
    const begun = session.beginRead(plan.description, view);
    const result = await work(session, await (calledOff ? Promise.race([begun, calledOff()]) : begun));
    // The work is whole, and a read-only transaction has nothing to lose.
    await session.endRead().catch(() => session.close());
    return result;
  });
}

/** Whoever joins exports the snapshot again, so that it lives for as long as anyone is reading it. */
async function join<T>(
  run: ImportRun,
  plan: ImportPlan,
  role: 'holder' | 'reader',
  work: Work<T>,
): Promise<T> {
  const { home } = run.context;
  let loss: SluiceError | undefined;
  for (const key of await keepers(run, plan)) {
    const keeper = await getJson<Keeper>(home, key);
    if (keeper === undefined) continue;
    if ('failure' in keeper) throw fromFailure(keeper.failure);
    const view: ReadView = { kind: 'exported', ...keeper, isolation: isolationOf(run, plan) };
    let joined = false;
    try {
      return await inView(run, plan, view, async (session, snapshot) => {
        joined = true;
        const own = keeperKey(run, plan, `${role}-${Date.now()}-${randomUUID()}`);
        await putJson(home, own, { id: await session.exportSnapshot(), token: snapshot }, TEMPORARY);
        return work(session, snapshot);
      });
    } catch (error) {
      if (joined || !hasCode(error, 'SNAPSHOT_LOST')) throw error;
      loss ??= error;
    }
  }
  throw loss ?? new SluiceError('SNAPSHOT_LOST', 'Every connection that held the snapshot was lost.');
}

async function tellLoss(
  run: ImportRun,
  plan: ImportPlan,
  name: 'first' | 'lost',
  error: SluiceError,
): Promise<void> {
  await putFirstJson<Keeper>(
    run.context.home,
    keeperKey(run, plan, name),
    { failure: toFailure(error) },
    TEMPORARY,
  );
}

/** Who may still have the snapshot, likeliest first, after any word that it is `lost`. Waits for the first holder. */
async function keepers(run: ImportRun, plan: ImportPlan): Promise<string[]> {
  const { home, signal, limits } = run.context;
  const directory = keeperKey(run, plan, '');
  const giveUp = Date.now() + Math.min(HOLDER_WAIT_MS, (limits?.taskMs ?? Infinity) / 2);
  for (let pauseMs = 10; ; pauseMs = Math.min(100, pauseMs * 2)) {
    const keys = (await home.list(directory)).map((entry) => entry.key).reverse();
    const isReader = (key: string): boolean => key.startsWith(`${directory}reader`);
    const likeliest = [...keys.filter((key) => !isReader(key)).slice(0, 3), ...keys.filter(isReader)];
    if (keys.length > 0 || Date.now() > giveUp) return likeliest.slice(0, MAX_KEEPERS_TRIED);
    await sleep(pauseMs);
    signal.throwIfAborted();
  }
}

function keeperKey(run: ImportRun, plan: ImportPlan, name: string): string {
  return new RunFiles(run.context.home, run.id).workKey(`snapshots/${plan.name}/${name}`);
}
