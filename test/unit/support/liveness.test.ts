import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { hasEnded, processTag } from '../../../core/support/liveness.ts';

test.each(['host', 'boot'] as const)('a %s tag tells a live process from one that has ended', (scope) => {
  const tag = processTag(scope);
  expect(tag).toMatch(/^[a-f\d]{8}-\d+$/);
  expect(hasEnded(tag)).toBe(false);
  expect(hasEnded(tag.replace(/\d+$/, String(spawnSync('true').pid)))).toBe(true);
});

test('nothing is known of another machine, or of what is no tag', () => {
  for (const tag of [`00000000-${spawnSync('true').pid}`, '', 'old', `${processTag()}0000000000`]) {
    expect(hasEnded(tag)).toBe(false);
  }
});

test('a process has ended before its parent asks after it, where /proc shows that', async () => {
  const parent = spawn('sh', ['-c', 'sleep 0.1 & echo $!; exec sleep 30']);
  onTestFinished(() => void parent.kill());
  const [pid] = await once(parent.stdout, 'data');
  const tag = processTag().replace(/\d+$/, String(pid).trim());
  await expect.poll(() => hasEnded(tag), { timeout: 10_000 }).toBe(process.platform === 'linux');
});
