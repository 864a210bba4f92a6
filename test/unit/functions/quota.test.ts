import { afterEach, expect, test, vi } from 'vitest';
import { RunFiles } from '../../../core/runner/run-files.ts';
import { openStore } from '../../../core/store/registry.ts';
import { waitedForTurn } from '../../../functions/quota.ts';
import { scratchDirectory } from '../../support/scratch.ts';

afterEach(() => vi.useRealTimers());

test('runs go in order as they fit, and one that has ended or fallen silent holds up none', async () => {
  const home = await openStore(scratchDirectory());
  const goes = async (run, mappers) => (await waitedForTurn(home, { run, mappers, quota: 10 })) === undefined;
  expect([await goes('a', 2), await goes('b', 3), await goes('c', 7), await goes('d', 1)]).toEqual([
    true,
    true,
    false,
    false,
  ]);
  for (const run of ['a', 'b']) await new RunFiles(home, run).putOutcome({ report: {} });
  expect([await goes('d', 1), await goes('c', 7)]).toEqual([false, true]);
  vi.setSystemTime(Date.now() + 3 * 3600_000);
  expect(await goes('d', 1)).toBe(true);
  expect(await home.list('turns/')).toMatchObject([{ key: 'turns/d' }]);
});

test('under an ample quota there is no line', async () => {
  const home = await openStore(scratchDirectory());
  expect(await waitedForTurn(home, { run: 'a', mappers: 40, quota: 1000 })).toBeUndefined();
  expect(await home.list('')).toEqual([]);
});
