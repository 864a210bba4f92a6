import { setTimeout as sleep } from 'node:timers/promises';

interface PollOptions {
  /** The pause between two tries. A function is given the time since the first try, so it can back off. */
  pauseMs: number | ((waitedMs: number) => number);
  /** No pause begins after this time. Default: no limit. */
  timeoutMs?: number;
  /** Ends a pause by throwing its reason. */
  signal?: AbortSignal;
}

type Check<T> = () => Promise<T | undefined | false>;

/** Calls `check` at once, and again until it gives something other than undefined or false. Undefined on a timeout. */
export function poll<T>(check: Check<T>, options: PollOptions & { timeoutMs?: never }): Promise<T>;
export function poll<T>(check: Check<T>, options: PollOptions): Promise<T | undefined>;
export async function poll<T>(check: Check<T>, { pauseMs, timeoutMs = Infinity, signal }: PollOptions) {
  const startedMs = performance.now();
  for (;;) {
    const answer = await check();
    if (answer !== undefined && answer !== false) return answer;
    const waitedMs = performance.now() - startedMs;
    if (waitedMs >= timeoutMs) return undefined;
    const ms = typeof pauseMs === 'number' ? pauseMs : pauseMs(waitedMs);
    await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
