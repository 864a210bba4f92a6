import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { SluiceClient } from '../../../client/index.ts';
import { newRunId, RunFiles } from '../../../core/runner/run-files.ts';
import { openStore } from '../../../core/store/registry.ts';
import { scratchDirectory } from '../../support/scratch.ts';

test("a saved job's last value is that of its latest whole run on the same source, since it was saved", async () => {
  const home = scratchDirectory();
  const { jobs } = new SluiceClient({ home });
  const job = {
    tool: 'import',
    from: { link: 'shop', table: 't' },
    incremental: { mode: 'append', checkColumn: 'id', lastValue: '0' },
  };
  const ran = async (lastValue, changes = {}, status = 'succeeded') => {
    const files = new RunFiles(await openStore(home), newRunId());
    await files.begin({ ...job, name: 'nightly', ...changes });
    await files.putOutcome({ report: { status, lastValue } });
    // Runs are ordered by file times, which are coarse.
    await sleep(20);
  };
  const lastValue = async () => (await jobs.get('nightly')).job.incremental.lastValue;

  await jobs.create({ name: 'nightly', job });
  await ran('5');
  await ran('7');
  await ran('9', {}, 'partial');
  await ran('9', { name: 'other' });
  await ran('9', { from: { link: 'shop', table: 'u' } });
  expect(await lastValue()).toBe('7');

  await jobs.delete('nightly');
  await jobs.create({ name: 'nightly', job });
  expect(await lastValue()).toBe('0');
});
