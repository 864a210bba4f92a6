import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../core/support/errors.ts';
import type { LambdaContext } from './context.ts';

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 2000;
const GLANCES_PER_PAUSE = 8;

export interface Question {
  ask(): Promise<boolean>;
  /** Costs less than `ask` and is called more often. True ends the pause before the next `ask`. */
  glance?(): Promise<boolean>;
}

/**
 * Asks until the answer is true, or gives false once the context's signal fires. It asks less often as time
 * passes, so that short runs end promptly and long ones make few requests.
 */
export async function pollUntil(
  { signal, limits }: Pick<LambdaContext, 'signal' | 'limits'>,
  { ask, glance }: Question,
): Promise<boolean> {
  const startedMs = performance.now();
  const longestMs = Math.min(LONGEST_PAUSE_MS, limits.taskMs / 30);
  while (!signal.aborted) {
    if (await ask().catch(falseIfPassing)) return true;
    const pauseMs = Math.min(longestMs, FIRST_PAUSE_MS + (performance.now() - startedMs) / 4);
    for (let glances = 0; glances < GLANCES_PER_PAUSE && !signal.aborted; glances++) {
      if (await glance?.().catch(falseIfPassing)) break;
      await sleep(pauseMs / GLANCES_PER_PAUSE, undefined, { signal }).catch(() => {});
    }
  }
  return false;
}

/** Watching must not bring down the work that it watches over. */
function falseIfPassing(error: unknown): false {
  if (hasCode(error, 'STORE') && error.transient) return false;
  throw error;
}

/** Runs `work` with a signal that also fires, with `reason`, once the question is answered true. */
export async function workUntil(
  context: LambdaContext,
  { reason, ...question }: Question & { reason: Error },
  work: (context: LambdaContext) => Promise<void>,
): Promise<void> {
  const stop = new AbortController();
  const watched = { ...context, signal: AbortSignal.any([context.signal, stop.signal]) };
  const watching = pollUntil(watched, question).then(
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
