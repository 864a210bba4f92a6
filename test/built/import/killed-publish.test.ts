import { beforeAll, expect, it } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport, startSluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { newGlueTable } from './glue.ts';
import { newTarget, refusal } from './support.ts';

const aws = useAws();
const db = useDatabase('postgres');
const newHome = () => ({ env: { SLUICE_HOME: scratchDirectory() } });
const exportOf = (path) => ['export', ...db.flags, '--table', 'back', '--export-dir', path];
const removesOldFiles = ({ operation, keys }) => operation === 'DeleteObjects' && keys[0].includes('/part-');

beforeAll(() => db.sql('CREATE TABLE back (id int, p text)'));

async function loaded() {
  const table = await newGlueTable(aws, db, 'id int PRIMARY KEY, p text', "(1, 'a')");
  await table.load('--partition-by', 'p');
  await table.sql('UPDATE $ SET id = 2');
  return table;
}

/** Leaves the old row and the new one side by side. */
async function killed(flag = '--hive-overwrite', isFatal = removesOldFiles) {
  const [table, home] = [await loaded(), newHome()];
  const { child, done } = startSluice(table.args('import', flag), home);
  aws.atCall(1, () => (child.kill('SIGKILL'), done.then(() => 'dropped')), isFatal);
  await done;
  expect(await table.rows()).toEqual(['1', '2']);
  return { table, home };
}

async function expectFinished(table, rows = ['2']) {
  expect([await table.rows(), table.keys().includes('_SUCCESS')]).toEqual([rows, true]);
}

it('is reported, and refused by export, until it is stopped', async () => {
  const { table, home } = await killed();
  const { location, warehouse, database, name } = table;
  const file = table.keys().find((key) => key.includes('part-'));
  const paths = [
    location,
    `${location}/p=a`,
    `${location}/${file}`,
    `${location}/*/part-*`,
    `${warehouse}/*/t*`,
    warehouse,
  ];
  const byName = ['--warehouse-dir', warehouse, '--hcatalog-database', database, '--hcatalog-table', name];
  const readers = [...paths.map(exportOf), [...exportOf('').slice(0, -2), ...byName], table.args('verify')];
  const messages = await Promise.all(readers.map((args) => refusal(args, home)));
  const [{ run, state, failure }] = await sluiceReport(['status', '--limit', '99'], home).then((runs) =>
    runs.filter(({ job }) => job.tool === 'import'),
  );
  for (const message of messages)
    expect(message).toMatch(new RegExp(`mix of old and new.*"sluice stop ${run}"`));
  expect([state, failure.message]).toEqual(['unfinished', expect.stringContaining(location)]);
  expect((await sluice(table.args('import', '--dry-run'), home)).stdout).toMatch(/mix of old and new/);
  expect([await table.rows(), await db.sql('SELECT * FROM back')]).toEqual([['1', '2'], []]);

  expect(await sluiceReport(['stop', run], home)).toMatchObject({ state: 'succeeded' });
  await expectFinished(table);
});

it.each([
  ['an import of no rows', (table) => table.args('import', '--append', '--where', '1=0'), 0],
  ['an import that is refused', (table) => table.args('import', '--columns', 'absent'), 1],
  ['create-hive-table', (table) => table.args('create-hive-table').toSpliced(-6, 1).slice(0, -1), 0],
  [
    'a merge that reads it',
    ({ location }) => [
      'merge',
      '--new-data',
      location,
      '--onto',
      location,
      '--merge-key',
      'id',
      '--target-dir',
      newTarget(),
    ],
    0,
  ],
  [
    'a merge that is refused',
    ({ location }) => [
      'merge',
      '--new-data',
      'absent',
      '--onto',
      'absent',
      '--merge-key',
      'id',
      '--target-dir',
      location,
    ],
    1,
  ],
])('is finished from another home by %s', async (_, argsFor, expected) => {
  const { table } = await killed();
  const { status, stderr } = await sluice(argsFor(table), newHome());
  expect(status, stderr).toBe(expected);
  await expectFinished(table);
});

it('is finished by an import into another place with the same home', async () => {
  const { table, home } = await killed();
  await sluiceReport(['import', ...db.flags, '--table', table.name, '--target-dir', newTarget()], home);
  await expectFinished(table);
  expect((await sluiceReport(['status'], home)).map(({ state }) => state)).toEqual([
    'succeeded',
    'succeeded',
  ]);
});

it('an append that was killed after its commit point is not doubled by starting it again', async () => {
  const { table, home } = await killed(
    '--append',
    ({ operation, key }) => operation === 'PutObject' && key.endsWith('_SUCCESS'),
  );
  expect(await sluiceReport(table.args('import', '--append'), home)).toMatchObject({ rows: 0 });
  await expectFinished(table, ['1', '2']);
});

it('an export waits for a publish that is under way', async () => {
  const table = await loaded();
  let exporting;
  const hold = async () => {
    exporting = sluiceReport(exportOf(table.location));
    await new Promise((resolve) =>
      aws.atCall(
        2,
        () => void resolve(),
        ({ operation, key }) => operation === 'GetObject' && key.endsWith('2.verdict.json'),
      ),
    );
  };
  aws.atCall(1, hold, removesOldFiles);
  await table.load('--hive-overwrite');
  await exporting;
  expect(await db.sql('DELETE FROM back RETURNING id')).toEqual([['2']]);
});
