import { chmodSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { output } from '../cli/support.ts';

const db = useDatabase('postgres');
beforeAll(() => db.sql('CREATE TABLE tides (id int PRIMARY KEY); INSERT INTO tides VALUES (1), (2)'));

let usualUmask;
beforeEach(() => void (usualUmask = process.umask(0o022)));
afterEach(() => void process.umask(usualUmask));

const modeOf = (path) => (statSync(path).mode & 0o777).toString(8);
/** The modes of a directory and of all in it. */
const modesIn = (directory) =>
  [
    ...new Set(
      ['', ...readdirSync(directory, { recursive: true })].map((name) => modeOf(join(directory, name))),
    ),
  ].sort();
const saveJob = (env, ...flags) =>
  output(['job', '--create', 'j', ...flags, '--', 'import', '--link', 'sea', '--table', 'tides'], { env });

/** A home as an earlier release left it, under the present umask. */
function earlierHome(home = join(scratchDirectory(), 'home')) {
  mkdirSync(join(home, 'runs/old'), { recursive: true });
  writeFileSync(join(home, 'runs/old/start.json'), '{}');
  return home;
}

test("a new home is private, and a lake beside it keeps the user's umask", async () => {
  const parent = join(scratchDirectory(), 'new');
  const env = { SLUICE_HOME: join(parent, 'home') };
  await saveJob(env);
  await output(['import-all-tables', ...db.flags, '--warehouse-dir', join(parent, 'lake/all')], { env });
  await output(
    ['import', ...db.flags, '--table', 'tides', '-m', '2', '--target-dir', join(parent, 'lake/one')],
    {
      env,
    },
  );
  expect([modesIn(env.SLUICE_HOME), modesIn(join(parent, 'lake')), modeOf(parent)]).toEqual([
    ['600', '700'],
    ['644', '755'],
    '755',
  ]);
});

test.each([
  ['SLUICE_HOME', '022'],
  ['~/.sluice', '002'],
])('%s, as an earlier release made it under umask %s, is closed', async (place, umask) => {
  process.umask(umask);
  const user = scratchDirectory();
  const home = earlierHome(join(user, '.sluice'));
  await saveJob({ HOME: user, SLUICE_HOME: place === 'SLUICE_HOME' ? home : undefined });
  expect(modesIn(home)).toEqual(['600', '700']);
});

test('what else a home holds or links to is left as it is', async () => {
  const home = earlierHome();
  mkdirSync(join(home, 'lake'));
  writeFileSync(join(home, 'lake/part-m-00000'), '');
  symlinkSync(join(home, 'lake'), join(home, 'runs/link'));
  await saveJob({ SLUICE_HOME: home });
  expect([
    modeOf(home),
    modesIn(join(home, 'lake')),
    modesIn(join(home, 'jobs')),
    modeOf(join(home, 'runs/old')),
  ]).toEqual(['755', ['644', '755'], ['600', '700'], '700']);
});

test.each([
  ['named by --meta-connect', 0o775, (home) => saveJob({}, '--meta-connect', home)],
  ['given to a group', 0o2775, (home) => saveJob({ SLUICE_HOME: home })],
])('a home that is %s stays shared', async (_, mode, use) => {
  process.umask(0o002);
  const home = earlierHome();
  chmodSync(home, mode);
  await use(home);
  expect(modesIn(home)).toEqual(['664', '775']);
});

test("a new home in a group's directory is shared, and one that the user's own group may write stays so", async () => {
  process.umask(0o002);
  const [team, own] = [scratchDirectory(), earlierHome()];
  chmodSync(team, 0o2770);
  await Promise.all([saveJob({}, '--meta-connect', join(team, 'home')), saveJob({ SLUICE_HOME: own })]);
  expect([modesIn(join(team, 'home')), modeOf(own), modesIn(join(own, 'runs'))]).toEqual([
    ['664', '775'],
    '770',
    ['660', '770'],
  ]);
});
