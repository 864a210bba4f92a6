import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { lakeRows } from '../import/support.ts';

const FIXTURE = 'test/fixtures/version-1-windows';

const db = useDatabase('postgres');
let lake;
let env;

const exec = (job, ...flags) =>
  sluiceReport(['job', '--exec', job, '--', '--password', db.connection.password, ...flags], { env });
const expectSource = async (job) =>
  expect(await lakeRows(join(lake, job), 'id')).toEqual(await db.sql('SELECT id FROM buoys ORDER BY id'));

beforeEach(async () => {
  const copy = scratchDirectory();
  cpSync(FIXTURE, copy, { recursive: true });
  [lake, env] = [join(copy, 'lake'), { SLUICE_HOME: join(copy, 'home') }];
  await db.sql(`DROP TABLE IF EXISTS buoys; ${readFileSync(join(FIXTURE, 'source.sql'), 'utf8')}`);
  await sluice(['link', '--create', 'shop', ...db.flags.slice(0, 4)], { env });
  await sluice(['link', '--create', 'lake', '--location', lake], { env });
});

test.each([
  ['merged', '', 4],
  ['versions', '', 3],
  ['versions', 'ALTER TABLE buoys DROP note', 3],
])('the job %s goes on with late, new and undated rows (%s)', async (job, change, rows) => {
  await db.sql(
    `INSERT INTO buoys VALUES (3, '2025-03-02 06:00'), (5, NULL), (10, LOCALTIMESTAMP); ${change}`,
  );
  expect(await exec(job)).toMatchObject({ rows, load: 'increment' });
  expect(await exec(job)).toMatchObject({ rows: 0 });
  await expectSource(job);
  await db.sql('DELETE FROM buoys WHERE id = 1');
  await exec(job, '--reload');
  await expectSource(job);
});

test('a partial run is completed, and its gaps are filled afterwards', async () => {
  await db.sql(
    "UPDATE buoys SET note = 'mended' WHERE id = 7; INSERT INTO buoys VALUES (3, NULL, 'late'), (10, NULL, 'new')",
  );
  expect(await exec('partial')).toMatchObject({ rows: 2, lastValue: '9' });
  expect(await exec('partial')).toMatchObject({ rows: 2, lastValue: '10' });
  await expectSource('partial');
});
