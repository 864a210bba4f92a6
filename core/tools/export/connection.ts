import type { Loader, Target } from '../../databases/loader.ts';
import { windDownMs } from '../../runner/context.ts';
import { isTransient, setting, SluiceError } from '../../support/errors.ts';
import type { ExportRun } from './state.ts';

export function tooLong(): SluiceError {
  return new SluiceError(
    'LIMIT',
    'A transaction of this export cannot finish within the time limit of one function.',
    `Use ${setting('commit-per-split')}, export fewer files at a time, or run it with the sluice command, which has no time limit.`,
  );
}

/** Runs `work` on one connection, which is closed, and so rolled back, on a failure, a stop or the deadline. */
export async function withLoader<T>(run: ExportRun, work: (loader: Loader) => Promise<T>): Promise<T> {
  const { signal, limits, sessions } = run.context;
  return sessions.use(await run.context.connection(run.job.to), async (session) => {
    signal.throwIfAborted();
    let reason: unknown;
    let loader: Loader | undefined;
    let interrupted: Promise<void> | undefined;
    const giveUp = (why: unknown): void => {
      reason ??= why;
      interrupted ??= loader?.interrupt() ?? session.close();
    };
    const onAbort = (): void => giveUp(signal.reason);
    signal.addEventListener('abort', onAbort);
    const timer = limits && setTimeout(() => giveUp(tooLong()), windDownMs(limits) - Date.now());
    try {
      loader = await session.openLoader();
      return await work(loader);
    } catch (error) {
      // Giving up shows as a lost connection.
      throw isTransient(error) ? (reason ?? error) : error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', onAbort);
      await interrupted;
    }
  });
}

/** As `withLoader`, for work that writes to the target or beside it. */
export function withTarget<T>(run: ExportRun, { schema }: Target, work: (loader: Loader) => Promise<T>) {
  return withLoader(run, async (loader) => {
    await loader.enterSchema(schema);
    return work(loader);
  });
}

export async function queryNumber({ session }: Loader, sql: string): Promise<number> {
  return Number((await session.query(sql)).rows[0][0]);
}
