import { hasCode } from '../core/support/errors.ts';
import { poll } from '../core/support/poll.ts';
import type { LambdaContext } from './context.ts';

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 2000;
const QUICK_CHECKS_PER_CHECK = 8;

interface Condition {
  check(): Promise<boolean>;
  /** Costs less than `check` and is called more often. True ends the pause before the next `check`. */
  quickCheck?(): Promise<boolean>;
}

/**
 * Waits until the condition holds or the context's signal fires. It checks less often as time passes, so that short
 * runs end promptly and long ones make few requests.
 */
export async function waitUntil({ signal, limits }: LambdaContext, condition: Condition): Promise<void> {
  const longestMs = Math.min(LONGEST_PAUSE_MS, limits.taskMs / 30);
  const pauseMs = (waitedMs: number): number =>
    Math.min(longestMs, FIRST_PAUSE_MS + waitedMs / 4) / QUICK_CHECKS_PER_CHECK;
  let tries = 0;
  const holds = async (): Promise<boolean> => {
    const isDue = tries++ % QUICK_CHECKS_PER_CHECK === 0 || (await condition.quickCheck?.());
    return isDue === true && condition.check();
  };
  await poll(() => holds().catch(falseIfTransient), { pauseMs, signal }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
}

/** Watching must not bring down the work that it watches over. */
function falseIfTransient(error: unknown): false {
  if (hasCode(error, 'STORE') && error.transient) return false;
  throw error;
}

/** Runs `work` with a signal that also fires, with `reason`, once the condition holds. */
export async function workUntil(
  context: LambdaContext,
  { reason, ...condition }: Condition & { reason: Error },
  work: (context: LambdaContext) => Promise<void>,
): Promise<void> {
  const stop = new AbortController();
  const watched = { ...context, signal: AbortSignal.any([context.signal, stop.signal]) };
  const watching = waitUntil(watched, condition).then(
    () => stop.abort(reason),
    (error: unknown) => stop.abort(error),
  );
  try {
    await work(watched);
  } finally {
    stop.abort(reason);
    await watching;
  }
}
