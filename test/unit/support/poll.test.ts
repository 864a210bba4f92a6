import { expect, test } from 'vitest';
import { poll } from '../../../core/support/poll.ts';

test('gives the first answer that is neither undefined nor false', async () => {
  const answers = [undefined, false, 0, 1];
  expect(await poll(async () => answers.shift(), { pauseMs: 1 })).toBe(0);
  expect(answers).toEqual([1]);
});

test('tries once even with no time, and then gives undefined', async () => {
  let tries = 0;
  expect(await poll(async () => void tries++, { pauseMs: 60_000, timeoutMs: 0 })).toBeUndefined();
  expect(tries).toBe(1);
});

test('tells a function of the pause how long it has waited', async () => {
  const waits: number[] = [];
  await poll(async () => waits.length === 3, { pauseMs: (waitedMs) => waits.push(waitedMs) });
  expect(waits[2]).toBeGreaterThan(waits[0]);
});

test("a signal ends a pause with the signal's own reason", async () => {
  const stop = new AbortController();
  const polling = poll(async () => false, { pauseMs: 60_000, signal: stop.signal });
  const reason = new Error('stopped');
  setTimeout(() => stop.abort(reason), 5);
  await expect(polling).rejects.toBe(reason);
});
