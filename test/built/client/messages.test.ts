import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inspect } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { ADMIN } from '../../../scripts/servers.ts';
import { sluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const db = useDatabase('postgres');
const { password } = ADMIN;
const FLAG_OR_MARKER = /⟦|\s--[a-z]/;

beforeAll(() => db.sql(`CREATE TABLE tides AS SELECT n AS id FROM ${db.series(5000)}`));

const access = () => ({ connect: db.url, username: db.connection.username });

function importTides(rest?) {
  const to = { directory: join(scratchDirectory(), 'tides') };
  return { tool: 'import', from: { ...access(), table: 'tides' }, to, ...rest };
}

/** The first job succeeds with a notice. The second then fails, since its directory exists. */
function createJobs() {
  const to = { warehouse: scratchDirectory() };
  return [
    { tool: 'import-all-tables', from: { ...access(), excludeTables: ['absent'] }, to },
    importTides({ to }),
  ];
}

function runFile(job, ...args) {
  const path = join(scratchDirectory(), 'job.json');
  writeFileSync(path, JSON.stringify(job));
  return sluice(['run', path, '--password', password, ...args]);
}

describe("the client names a job's keys", () => {
  test('when it refuses a job', async () => {
    const job = importTides({ reload: true });
    const error = await new SluiceClient({ home: scratchDirectory() }).start(job).catch((thrown) => thrown);
    expect(error.message).toMatch(/^`reload` is for/);
    expect(error.wayOut).toContain('`to.mode: "overwrite"`');
    expect(inspect(error, { depth: null }) + JSON.stringify(error)).not.toMatch(FLAG_OR_MARKER);
  });

  test('in failures, notices, statuses and history, whoever asks', async () => {
    const home = scratchDirectory();
    const [client, other] = [new SluiceClient({ home }), new SluiceClient({ home })];
    const [noticed, failing] = createJobs();
    const report = await client.run(noticed, { password });
    const run = await client.start(failing, { password });
    const errors = await Promise.all([client, other].map((each) => each.wait(run).catch((error) => error)));
    const history = await other.history();
    for (const { message } of [...errors, (await other.status(run)).failure, history[0].failure])
      expect(message).toContain('`to.mode: "append"`');
    for (const { notices } of [report, await other.wait(report.run), history[1].report])
      expect(notices.join()).toContain('`from.excludeTables`');
    expect(inspect([report, errors, history], { depth: null })).not.toMatch(FLAG_OR_MARKER);
  });
});

test('the command names keys for a JSON job, and flags for flags', async () => {
  const [noticed, failing] = createJobs();
  const [first, second] = [await runFile(noticed, '--json'), await runFile(failing)];
  expect(first.stdout).toContain('`from.excludeTables`');
  expect(second.stderr).toContain('`to.mode: "append"`');
  expect(first.stdout + first.stderr + second.stderr).not.toMatch(FLAG_OR_MARKER);

  const home = ['--meta-connect', scratchDirectory()];
  const flags = [...db.flags, ...home, '--warehouse-dir', scratchDirectory()];
  const outputs = [
    await sluice(['import-all-tables', ...flags, '--exclude-tables', 'absent']),
    await sluice(['import', ...flags, '--table', 'tides']),
    await sluice(['status', '--json', ...home]),
  ];
  const named = outputs.map(
    ({ stdout, stderr }) => new Set((stdout + stderr).match(/⟦|--exclude-tables|--append/g)),
  );
  expect(named.map((flags) => [...flags].join(' '))).toEqual([
    '--exclude-tables',
    '--append',
    '--append --exclude-tables',
  ]);
});

test('--verbose times each phase, and nothing does without it', async () => {
  const job = () => importTides({ driver: { mappers: 2, splitBy: 'id', splitLimit: 2500 } });
  const listPhases = ({ stderr }) => stderr.match(/^\w+: (\d+ tasks?, )?\d+\.\d\d s$/gm);
  expect(listPhases(await runFile(job()))).toBeNull();
  expect(listPhases(await runFile(job(), '--verbose'))).toEqual([
    expect.stringMatching(/^plan: [\d.]+ s$/),
    expect.stringMatching(/^read: 2 tasks, [\d.]+ s$/),
    expect.stringMatching(/^commit: [\d.]+ s$/),
  ]);
});

test('a transfer job takes no overrides', async () => {
  const job = { tool: 'transfer', from: { kind: 'module', module: './feed.ts' }, to: { kind: 'directory' } };
  const { status, stderr } = await runFile(job, '--', '--target-dir', 'elsewhere');
  expect([status, stderr]).toEqual([1, expect.stringContaining('A transfer job has no flags')]);
});
