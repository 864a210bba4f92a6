import { spawn } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../../scripts/servers.ts';
import { findPage, TUTORIAL } from './pages.ts';
import { runBlocks } from './shop.ts';

test('the tutorial runs on the database that it starts, and prints what it shows', async () => {
  const { text, blocks } = findPage(TUTORIAL);
  const port = String(await freePort());
  const localize = (code) => code.replaceAll('5433', port);
  const flags = /^npx pglite-server (.*)/m.exec(localize(text))[1].split(' ');
  const server = spawn('node_modules/.bin/pglite-server', flags, { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void server.kill());
  let log = '';
  server.stdout.on('data', (chunk) => (log += chunk));
  await vi.waitFor(() => expect(log).toContain('listening'), 60_000);
  await runBlocks(blocks, localize);
});
