import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import { filesUnder } from '../../support/scratch.ts';

const FIXTURE = 'test/fixtures/version-2-iceberg';
const aws = useAws();
// A checkpoint holds only for the database that it was made from.
const db = useDatabase('postgres', undefined, 'marina');
const env = { SLUICE_HOME: 's3://marina/home' };
const exec = (job) =>
  sluiceReport(['job', '--exec', job, '--', '--password', db.connection.password], { env });
const expectSource = async (table) =>
  expect(await table.rows('id, guest')).toEqual(await db.sql('SELECT id, guest FROM visits ORDER BY id'));

beforeEach(async () => {
  aws.s3.buckets.delete('marina');
  aws.s3.createBucket('marina');
  for (const path of filesUnder(`${FIXTURE}/bucket`))
    await fetch(`${aws.endpoint}/marina/${relative(`${FIXTURE}/bucket`, path)}`, {
      method: 'PUT',
      body: readFileSync(path),
    });
  const table = JSON.parse(readFileSync(`${FIXTURE}/glue-table.json`, 'utf8'));
  aws.glue.databases.set(
    'default',
    new Map([['merged', { table, partitions: new Map(), archivedVersions: 0 }]]),
  );
  expect((await sluice(['link', '--update', 'shop', ...db.flags.slice(0, 4)], { env })).status).toBe(0);
  await db.sql(`DROP TABLE IF EXISTS visits; ${readFileSync(`${FIXTURE}/source.sql`, 'utf8')}`);
});

test('an append goes on from its list of ids', async () => {
  await db.sql("INSERT INTO visits VALUES (3, 'late', 1, now()), (30, 'new', 2, now())");
  expect(await exec('appended')).toMatchObject({ load: 'increment', rows: 2 });
  await sluiceReport(
    ['table', '--rollback', 'appended', '--warehouse-dir', 's3://marina/lake', '--catalog', 'disk'],
    { env },
  );
  expect(await exec('appended')).toMatchObject({ load: 'increment', rows: 2 });
  await expectSource(
    new IcebergReader(
      's3://marina/lake/appended',
      aws,
      () => 's3://marina/lake/appended/metadata/v4.metadata.json',
    ),
  );
});

test("a merge goes on past a killed run's journal, which is cleared away after a week", async () => {
  const objects = aws.s3.buckets.get('marina');
  const listJournals = () => [...objects.keys()].filter((key) => key.includes('/_sluice/commits/'));
  objects.get(listJournals()[0]).modifiedMs = 0;
  await db.sql("UPDATE visits SET guest = 'changed', changed = now() WHERE id IN (10, 11)");
  expect(await exec('merged')).toMatchObject({ added: 0 });
  const table = IcebergReader.onGlue(aws, 'default', 'merged');
  await expectSource(table);
  expect([listJournals(), await table.orphans()]).toEqual([[], []]);
});
