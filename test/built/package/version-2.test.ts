import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { lakeIds, lakeRows, refusal } from '../import/support.ts';

const FIXTURE = 'test/fixtures/version-2';

// A checkpoint holds only for the database that it was made from.
const db = useDatabase('postgres', undefined, 'harbour');
let lake;
let env;

const exec = (job, ...flags) => ['job', '--exec', job, '--', '--password', db.connection.password, ...flags];

beforeEach(async () => {
  const copy = scratchDirectory();
  cpSync(FIXTURE, copy, { recursive: true });
  [lake, env] = [join(copy, 'lake'), { SLUICE_HOME: join(copy, 'home') }];
  for (const args of [
    ['shop', ...db.flags.slice(0, 4)],
    ['lake', '--location', lake],
  ])
    expect((await sluice(['link', '--update', ...args], { env })).status).toBe(0);
  await db.sql(`DROP TABLE IF EXISTS visits; ${readFileSync(join(FIXTURE, 'source.sql'), 'utf8')}
    INSERT INTO visits VALUES (3, 'late', 1, now()), (6, 'new', 2, now())`);
});

test('the history of runs opens', async () => {
  const { stdout } = await sluice(['status', '--json'], { env });
  expect(
    JSON.parse(stdout)
      .map(({ job, report }) => [job.name, report.rows])
      .sort(),
  ).toEqual([
    ['masked', 4],
    ['merged', 4],
    ['yearly', 4],
  ]);
});

test('an append goes on from its list of ids, and only with the converters that wrote its rows', async () => {
  const unmasked = join(lake, 'stages.json');
  writeFileSync(
    unmasked,
    JSON.stringify({ converters: [{ type: 'redact', columns: ['guest'], with: 'y' }] }),
  );
  expect(await refusal(exec('masked', '--stages', unmasked), { env })).toMatch(
    /converters of the column "guest"/,
  );
  expect(await sluiceReport(exec('masked'), { env })).toMatchObject({
    load: 'increment',
    rows: 2,
    lastValue: '6',
  });
  expect(await lakeIds(join(lake, 'warehouse/visits'))).toEqual([1, 2, 3, 4, 5, 6]);
});

test('a merge replaces its rows', async () => {
  await db.sql("UPDATE visits SET guest = 'changed', changed = now() WHERE id = 2");
  await sluiceReport(exec('merged'), { env });
  expect(await lakeRows(join(lake, 'merged'), 'id, guest')).toEqual(
    await db.sql('SELECT id, guest FROM visits ORDER BY id'),
  );
});

test("a job with a new directory goes on from the home's copy of its checkpoint", async () => {
  rmSync(join(lake, 'yearly'), { recursive: true });
  const { location } = await sluiceReport(exec('yearly'), { env });
  expect(await lakeIds(location)).toEqual([3, 6]);
});
