// Names and values come from the database, and must not drive the user's terminal.
import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { useDatabase } from '../../support/databases.ts';
import { argumentsOf, output, workplace } from './support.ts';

/** Sets the window's title, clears the screen in 7 and in 8 bits, and overwrites the line. */
const NAME = 'a\x1b]0;b\x07\x1b[2J\x9b2J\rz';
/** What the progress bar itself sends: cursor shown, hidden, saved, restored or moved, and the line cleared. */
const BAR = /\x1b(\[\?(25|7)[hl]|[78]|\[\d*[GK])/g;

const db = useDatabase('postgres');
const macros = () => ({
  DB: db.flags,
  NAME,
  SELECT: `SELECT * FROM "${NAME}"`,
  CAST: `SELECT '${NAME}'::int`,
});

beforeAll(() =>
  db.sql(`CREATE TABLE "${NAME}" ("${NAME}" text PRIMARY KEY); INSERT INTO "${NAME}" VALUES ('${NAME}');
    CREATE TABLE numbers (n int)`),
);

/** What a pseudo-terminal receives from the command. */
async function onTerminal(line, { cwd, env }) {
  const command = [process.execPath, resolve('dist/sluice.js'), ...argumentsOf(line, macros())];
  const quoted = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
  const args = process.platform === 'darwin' ? ['-q', '/dev/null', ...command] : ['-qc', quoted, '/dev/null'];
  const { stdout } = spawn('script', args, {
    cwd,
    env: { ...process.env, ...env, SHELL: '/bin/sh' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  return (await text(stdout)).replace(BAR, '').replaceAll('\r\n', '\n');
}

async function expectEscaped(line, me = workplace()) {
  const shown = await onTerminal(line, me);
  expect(shown).not.toMatch(/[^\P{Cc}\n\t]/u);
  expect(shown).toContain('a\\u001b]0;b');
  return shown;
}

test.concurrent.each([
  'import DB --table NAME --dry-run',
  'import-all-tables DB --dry-run',
  'import-all-tables DB --exclude-tables NAME',
  'import-all-tables DB --json',
  'list-tables DB',
  'eval DB -e SELECT',
  'eval DB -e CAST',
  'eval DB -e CAST --throw-on-error',
  'import DB --table numbers --columns NAME',
])('%s', (line) => expectEscaped(line));

test('the report of a run, and its status', async () => {
  const me = workplace();
  await expectEscaped('import DB --table NAME --target-dir NAME', me);
  await expectEscaped('verify DB --table NAME --target-dir NAME', me);
  await expectEscaped('export DB --table numbers --export-dir NAME', me);
  const runs = JSON.parse(await output(['status', '--json'], me));
  expect(runs.map(({ state }) => state).sort()).toEqual(['failed', 'succeeded']);
  for (const { run } of runs) await expectEscaped(`status ${run}`, me);
});

test('JSON keeps its value on a terminal, and a pipe gets the bytes', async () => {
  expect(JSON.parse(await expectEscaped('eval DB -e SELECT --json')).rows).toEqual([[NAME]]);
  expect(await output(argumentsOf('eval DB -e SELECT', macros()))).toContain(`| ${NAME}`);
});
