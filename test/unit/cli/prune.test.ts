import { mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pruneRuns, withLatestValue } from '../../../core/home/history.ts';
import { openStore } from '../../../core/store/registry.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const DAY_MS = 24 * 3600_000;

test('pruning keeps the latest runs, live ones, and what saved jobs need', async () => {
  const directory = scratchDirectory();
  const job = { tool: 'import', from: { table: 't' }, incremental: { mode: 'append', checkColumn: 'id' } };
  const saved = { name: 'nightly', job, savedAt: new Date(0).toISOString() };
  const write = (id, name, days, value) => {
    const [path, time] = [join(directory, 'runs', id, name), new Date(Date.now() - days * DAY_MS)];
    mkdirSync(join(path, '..'), { recursive: true });
    writeFileSync(path, JSON.stringify(value));
    utimesSync(path, time, time);
  };
  const ran = (id, days, name, outcome) => {
    write(id, 'start.json', days, { job: { ...job, name }, startedMs: Date.now() - days * DAY_MS });
    if (outcome) write(id, 'outcome.json', days, outcome);
  };
  const [failed, succeeded] = [
    { failure: {} },
    (lastValue) => ({ report: { status: 'succeeded', lastValue } }),
  ];
  for (let n = 0; n < 1000; n++) ran(`latest-${n}`, 0.1, undefined, failed);
  for (let n = 0; n < 12; n++) ran(`failed-${n}`, 10 + n, 'nightly', failed);
  ran('today', 0.5, undefined, failed);
  ran('yesterday', 2, undefined, failed);
  ran('silent', 2);
  ran('dead', 8);
  ran('live', 40);
  write('live', 'progress.json', 0, {});
  ran('last-value', 50, 'nightly', succeeded('7'));
  ran('earlier-value', 60, 'nightly', succeeded('5'));
  write('half-removed', 'outcome.json', 60, failed);

  const home = await openStore(directory);
  const prune = async () => {
    const before = readdirSync(join(directory, 'runs'));
    await pruneRuns(home, async () => [saved]);
    const after = new Set(readdirSync(join(directory, 'runs')));
    return before.filter((id) => !after.has(id)).sort();
  };
  expect(await prune()).toEqual([
    'dead',
    'earlier-value',
    'failed-10',
    'failed-11',
    'half-removed',
    'yesterday',
  ]);
  expect((await withLatestValue(home, saved)).job.incremental.lastValue).toBe('7');

  ran('within-the-hour', 2, undefined, failed);
  expect(await prune()).toEqual([]);
});
