import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sluice, sluiceReport } from '../support/command.ts';
import { uniqueName, useDatabase } from '../support/databases.ts';
import { duck, parquetIn } from '../support/duckdb.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { getCluster } from './servers/cluster.ts';
import { writeSiteFile } from './servers/daemon.ts';
import { runHdfs } from './servers/hdfs.ts';
import { logIn } from './servers/kdc.ts';
import { openWeb } from './servers/web.ts';

const ROWS = 40_000;
const SUMS = 'count(*), sum(id), sum(version), max(name)';

const { hdfs, kdc } = getCluster();
const db = useDatabase('postgres');
const site = { env: { HADOOP_CONF_DIR: hdfs.conf } };
const withSite = (env) => ({ env: { ...site.env, ...env } });
const NO_TICKET = { KRB5CCNAME: 'FILE:/nonexistent' };
let web;

beforeAll(async () => {
  web = await openWeb(hdfs);
  await db.sql(`CREATE TABLE small AS SELECT 1 AS id; ${createSql('orders')}`);
});

function createSql(table) {
  return `CREATE TABLE ${table} (id int PRIMARY KEY, version int, name text, changed timestamp);
    INSERT INTO ${table} SELECT n, 1, md5(n::text), '2024-01-01' FROM ${db.series(ROWS)}; ANALYZE ${table}`;
}

const newPath = () => `/tmp/${uniqueName('test')}`;
const importing = (table, ...flags) => [
  'import',
  ...db.flags,
  '--table',
  table,
  '-m',
  table === 'small' ? '1' : '2',
  ...flags,
];
const sourceSums = async (table) => (await db.sql(`SELECT ${SUMS} FROM ${table}`))[0];

async function datasetSums(path) {
  const copy = scratchDirectory();
  for (const file of (await web.tree(path)).filter(({ pathSuffix }) => pathSuffix.startsWith('part-'))) {
    mkdirSync(dirname(join(copy, file.path)), { recursive: true });
    writeFileSync(join(copy, file.path), await web.read(file.path));
  }
  return (await duck(`SELECT ${SUMS} FROM ${parquetIn(copy)}`))[0].map(String);
}

describe('an old script, with the site files of a secure cluster', () => {
  test("imports to its user's directory, with a password file there, for Hadoop's own client to read", async () => {
    const name = uniqueName('orders');
    await web.write(`/user/etl/${name}.password`, db.connection.password);
    const login = [...db.flags.slice(0, 4), '--password-file', `${name}.password`];
    const flags = ['--table', 'orders', '--columns', 'id,name', '-m', '2', '--target-dir', name];
    const { status, stderr } = await sluice(['import', '-D', 'dfs.blocksize=1m', ...login, ...flags], site);
    expect([status, stderr]).toEqual([0, expect.stringContaining(`to hdfs://lake/user/etl/${name} `)]);
    const lines = (await runHdfs(hdfs, ['dfs', '-cat', `${name}/part-m-*`], {})).trimEnd().split('\n');
    expect(lines.sort()).toEqual((await db.sql('SELECT id, name FROM orders')).map(String).sort());
    expect(await web.stat(`/user/etl/${name}/part-m-00001`)).toMatchObject({
      owner: 'etl',
      blockSize: 1 << 20,
    });
  });

  test('merges as a saved job that is kept on HDFS, and verifies and exports the result', async () => {
    const [path, table] = [newPath(), uniqueName('changing')];
    await db.sql(`${createSql(table)}; CREATE TABLE ${table}_copy (LIKE ${table})`);
    await web.write(`${path}/password`, db.connection.password);
    const flags = [
      ...db.flags.slice(0, 4),
      '--password-file',
      `${path}/password`,
      '--table',
      table,
      '--target-dir',
      `hdfs://lake${path}/data`,
    ];
    const merging = [
      '--as-parquetfile',
      '--incremental',
      'lastmodified',
      '--check-column',
      'changed',
      '--merge-key',
      'id',
    ];
    const job = ['job', '--meta-connect', `hdfs://lake${path}/home`];
    expect(
      await sluice([...job, '--create', 'nightly', '--', 'import', ...flags, ...merging], site),
    ).toMatchObject({ status: 0 });
    expect(await sluiceReport([...job, '--exec', 'nightly'], site)).toMatchObject({ rows: ROWS });
    await db.sql(`UPDATE ${table} SET version = 2, changed = '2025-01-01' WHERE id % 1000 = 0`);
    await sluiceReport([...job, '--exec', 'nightly'], site);
    expect(await datasetSums(`${path}/data`)).toEqual(await sourceSums(table));
    expect(await sluiceReport(['verify', ...flags], site)).toMatchObject({ agrees: true });
    await sluiceReport(
      ['export', ...db.flags, '--table', `${table}_copy`, '--export-dir', `${path}/data`],
      site,
    );
    expect(await sourceSums(`${table}_copy`)).toEqual(await sourceSums(table));
  });

  test("syncs to Iceberg through HttpFS, and writes the cluster's own URLs", async () => {
    const [path, table] = [newPath(), uniqueName('live')];
    await db.sql(createSql(table));
    const flags = [...db.flags, '--tables', table, '--warehouse-dir', path, '--hive-database', 'shop'];
    const gateway = withSite({ SLUICE_WEBHDFS: hdfs.httpFs });
    await sluiceReport(['sync', ...flags], gateway);
    await db.sql(`DELETE FROM ${table} WHERE id % 1000 = 0; UPDATE ${table} SET version = 2 WHERE id = 7`);
    await sluiceReport(['sync', ...flags], gateway);
    const place = `${path}/shop.db/${table}`;
    const version = await web.read(`${place}/metadata/version-hint.text`);
    const metadata = String(await web.read(`${place}/metadata/v${version}.metadata.json`));
    expect([JSON.parse(metadata).location, metadata.includes('webhdfs')]).toEqual([
      `hdfs://lake${place}`,
      false,
    ]);
    await db.sql(`CREATE TABLE ${table}_copy (LIKE ${table})`);
    await sluiceReport(
      ['export', ...db.flags, '--table', `${table}_copy`, '--export-dir', hdfs.nameNodes[0] + place],
      site,
    );
    expect(await sourceSums(`${table}_copy`)).toEqual(await sourceSums(table));
  });

  test('shows what it took in a dry run, and writes nothing', async () => {
    const [path, extra] = [newPath(), join(scratchDirectory(), 'extra.xml')];
    writeSiteFile(extra, { 'dfs.replication': 2, 'parquet.compression': 'gzip' });
    const flags = ['-conf', extra, '--target-dir', path, '--as-parquetfile', '--dry-run'];
    const { status, stdout, stderr } = await sluice(importing('small', ...flags), site);
    expect(stderr).toContain(`Hadoop: fs.defaultFS = "hdfs://lake", from ${hdfs.conf}/core-site.xml`);
    expect(stderr).toContain(`Hadoop: dfs.replication = "2", from ${extra}`);
    expect(stdout).toContain(`hdfs://lake${path}`);
    expect(stdout).toContain('gzip');
    expect([status, await web.stat(path)]).toEqual([0, undefined]);
  });

  test('is refused a Hive table that Hive would not know', async () => {
    const { status, stderr } = await sluice(importing('small', '--hive-import'), site);
    expect([status, stderr]).toEqual([1, expect.stringContaining('Set HIVE_CONF_DIR')]);
  });
});

describe('logging in', () => {
  const standbyFirst = ['-D', 'dfs.ha.namenodes.lake=nn2,nn1'];

  test('passes by a standby with a ticket', async () => {
    const path = newPath();
    await sluiceReport(importing('orders', ...standbyFirst, '--as-parquetfile', '--target-dir', path), site);
    expect(await datasetSums(path)).toEqual(await sourceSums('orders'));
  });

  test('takes a delegation token in place of a ticket, and never shows it', async () => {
    const { token } = await openWeb(hdfs, logIn(kdc, 'oozie'));
    const options = withSite({ ...NO_TICKET, HADOOP_TOKEN_FILE_LOCATION: token.file });
    const run = (name) =>
      sluice(
        importing('orders', ...standbyFirst, '--as-parquetfile', '--verbose', '--target-dir', name),
        options,
      );
    const name = uniqueName('orders');
    const first = await run(name);
    expect(await datasetSums(`/user/oozie/${name}`), first.stderr).toEqual(await sourceSums('orders'));
    await runHdfs(hdfs, ['fetchdt', '--cancel', token.file], logIn(kdc, 'oozie'));
    const second = await run(`${name}2`);
    expect([second.status, second.stderr]).toEqual([
      1,
      expect.stringContaining('Get a new delegation token.'),
    ]);
    expect(first.stderr + second.stderr).not.toContain(token.encoded.slice(20, 60));
  });

  test.each([
    ['no ticket', hdfs.nameNodes[0], NO_TICKET, /Kerberos failed for "HTTP\/localhost".*kinit/],
    [
      'an unknown authority',
      hdfs.nameNodes[0],
      { NODE_EXTRA_CA_CERTS: '' },
      /self.signed.*NODE_EXTRA_CA_CERTS/,
    ],
    ['another name', hdfs.nameNodes[0].replace('localhost', '127.0.0.1'), {}, /as its certificate does/],
    ['no TLS', hdfs.nameNodes[0].slice(1), {}, /swebhdfs:\/\//],
    ['a closed port', 'webhdfs://127.0.0.1:1', {}, /ECONNREFUSED.*web port/],
  ])('says what is wrong with %s', async (_, url, env, message) => {
    const { status, stderr } = await sluice(importing('small', '--target-dir', url + newPath()), { env });
    expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
  });
});

describe.each([
  ['NameNodes', site],
  ['HttpFS', withSite({ SLUICE_WEBHDFS: hdfs.httpFs })],
])('a refusal through %s', (_, options) => {
  test('names the right that is missing', async () => {
    const { status, stderr } = await sluice(importing('small', '--target-dir', '/forbidden'), options);
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/Permission denied: user=etl, access=WRITE.*granted/),
    ]);
  });

  test('names a full quota, and leaves the old rows', async () => {
    const path = newPath();
    const flags = ['-D', 'dfs.blocksize=1m', '--target-dir', path, '--delete-target-dir'];
    await sluiceReport(importing('small', ...flags), options);
    const before = (await web.tree(path)).map((file) => file.path);
    await runHdfs(hdfs, ['dfsadmin', '-setSpaceQuota', '3m', path]);
    const query = `SELECT md5(n::text) FROM ${db.series(1_000_000)} WHERE $CONDITIONS`;
    const { status, stderr } = await sluice(
      ['import', ...db.flags, '--query', query, '-m', '1', ...flags],
      options,
    );
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/quota of .* is exceeded.*have the quota raised/),
    ]);
    expect((await web.tree(path)).map((file) => file.path)).toEqual(before);
  });
});
