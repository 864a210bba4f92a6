import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { argumentsOf, failure, linesIn, output, workplace } from './support.ts';

const aws = useAws();
const db = useDatabase('postgres');
beforeAll(() =>
  db.sql(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
    CREATE SCHEMA other; CREATE TABLE other.copy (id int)`),
);

const YEAR = new Date().getUTCFullYear();
const args = (line) => argumentsOf(line, { DB: db.flags, LOGIN: db.flags.slice(0, 4) });
const report = (line, me) => sluiceReport(args(line), me);

function expectRowsAt({ cwd }, path) {
  expect(linesIn(join(cwd, path))).toEqual(['1', '2']);
  expect(readdirSync(cwd, { recursive: true }).join()).not.toContain('$');
}

test.concurrent.each([
  ['--target-dir x/y=${year}', `x/y=${YEAR}`],
  ['--warehouse-dir w${year-12m}', `w${YEAR - 1}/t`],
  ['-fs f${year}', `f${YEAR}/t`],
  ['--hive-import --warehouse-dir w${year}', `w${YEAR}/t`],
  ['--hive-import --external-table-dir e${year}', `e${YEAR}`],
  ['--hive-import --hive-partition-key y --hive-partition-value ${year}', `warehouse/t/y=${YEAR}`],
])('import, verify and a saved job fill in %s', async (flags, path) => {
  const [me, you] = [workplace(), workplace()];
  await report(`import DB --table t ${flags}`, me);
  expect(await report(`verify DB --table t ${flags}`, me)).toMatchObject({ agrees: true, datasetRows: 2 });
  expectRowsAt(me, path);

  await output(args(`job --create j -- import LOGIN --table t ${flags}`), you);
  expect(await output(args('job --show j'), you)).toContain('${year');
  await report(`job --exec j -- --password ${db.connection.password}`, you);
  expectRowsAt(you, path);
});

test.concurrent.each([
  ['import-all-tables DB --warehouse-dir w${year}', `w${YEAR}/t`],
  ['import-all-tables DB --hive-import -fs f${year}', `f${YEAR}/user/hive/warehouse/t`],
  ['import DB --table t --stages stages', `fork${YEAR}`],
])('%s', async (line, path) => {
  const to = { directory: 'fork${year}' };
  const me = workplace({ stages: { forks: [{ name: 'f', to }] } });
  await report(line, me);
  expectRowsAt(me, path);
});

test('create-hive-table, export and merge', async () => {
  const me = workplace();
  await output(args('create-hive-table DB --table t --warehouse-dir w${year}'), me);
  await report(`import DB --table t --hcatalog-table t --warehouse-dir w${YEAR}`, me);
  for (const from of ['--export-dir w${year}/t/part-*', '--hcatalog-table t --warehouse-dir w${year}'])
    await report(`export DB --schema other --table copy ${from}`, me);
  expect(await db.sql('SELECT count(*) FROM other.copy')).toEqual([['4']]);
  await report('merge --new-data w${year}/t --onto w${year}/t --target-dir m${year} --merge-key id', me);
  expectRowsAt(me, `m${YEAR}`);
});

test("a job's scheduled time and zone give the date, on S3 too", async () => {
  const bucket = aws.s3.createBucket();
  const job = {
    tool: 'import',
    scheduledTime: '2024-03-09T20:00:00Z',
    timeZone: 'Asia/Tokyo',
    from: { connect: db.url, table: 't' },
    to: { directory: `${bucket}/dt=\${date}`, format: 'text' },
  };
  await report('run job -- DB', workplace({ job }));
  expect(String(aws.s3.objects(bucket).get('dt=2024-03-10/part-m-00000'))).toBe('1\n2\n');
});

test('a link and SLUICE_FS, which no run fills in, refuse a placeholder', async () => {
  const refusal = /cannot hold a date placeholder.*--target-dir/;
  expect(await failure(args('link --create l --location x/${date}'), workplace())).toMatch(refusal);
  expect(await failure(args('import DB --table t'), { env: { SLUICE_FS: 'x/${date}' } })).toMatch(refusal);
});
