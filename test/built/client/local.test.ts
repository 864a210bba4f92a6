import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { ADMIN } from '../../../scripts/servers.ts';
import { startSluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { filesUnder, scratchDirectory } from '../../support/scratch.ts';

const { SluiceClient, SluiceError } = await import(resolve('dist/client.js'));

const db = useDatabase('postgres');
const { password } = ADMIN;

beforeAll(() =>
  db.sql(`CREATE TABLE tides AS SELECT n AS id FROM ${db.series(5000)};
    CREATE VIEW slow AS SELECT pg_sleep(60)::text AS nap`),
);

async function setUp() {
  const [home, lake] = [scratchDirectory(), scratchDirectory()];
  const client = new SluiceClient({ home });
  await client.links.create({
    name: 'sea',
    connector: 'postgresql',
    connect: db.url,
    username: db.connection.username,
  });
  await client.links.create({ name: 'lake', connector: 'local', location: lake });
  const job = (table) => ({
    tool: 'import',
    from: { link: 'sea', table },
    to: { link: 'lake' },
    driver: { mappers: 1 },
  });
  return { client, other: new SluiceClient({ home }), lake, job };
}

test('connectors come with the schema of their links', () => {
  const connectors = new SluiceClient().connectors();
  expect(connectors.map(({ name, configSchema }) => [name, configSchema.required])).toEqual([
    ['mysql', ['connect']],
    ['postgresql', ['connect']],
    ['kafka', ['connect']],
    ['schema-registry', ['connect']],
    ['s3', ['location']],
    ['hdfs', ['location']],
    ['local', ['location']],
  ]);
});

test('links are checked, updated and deleted', async () => {
  const { client } = await setUp();
  const link = { name: 'lake', connector: 's3', location: 's3://bucket/raw' };
  const refusals = [
    [() => client.links.create(link), 'ALREADY_EXISTS'],
    [() => client.links.update({ ...link, name: 'absent' }), 'NOT_FOUND'],
    [
      () => client.links.create({ name: 'a', connector: 'postgresql', connect: db.url, schema: 's' }),
      'USAGE',
    ],
    [() => client.links.create({ name: 'a', connector: 'mysql', connect: db.url }), 'USAGE'],
    [
      () => client.links.create({ name: 'a', connector: 'postgresql', connect: `${db.url}?password=x` }),
      'USAGE',
    ],
  ];
  for (const [attempt, code] of refusals) await expect(attempt()).rejects.toMatchObject({ code });
  await client.links.update(link);
  await client.links.delete('sea');
  expect(await client.links.list()).toEqual([link]);
});

test('a saved job runs with progress, and another client sees its end', async () => {
  const { client, other, lake, job } = await setUp();
  await client.jobs.create({ name: 'nightly', job: job('tides') });
  const seen = [];
  const report = await client.run('nightly', { password, onProgress: ({ rows }) => seen.push(rows) });
  expect([report.rows, seen.at(-1)]).toEqual([5000, 5000]);
  expect(await duck(`SELECT count(DISTINCT id)::int FROM ${parquetIn(join(lake, 'tides'))}`)).toEqual([
    [5000],
  ]);
  expect(await other.wait(report.run)).toEqual(report);
  expect(await other.history('nightly')).toMatchObject([{ run: report.run, state: 'succeeded', rows: 5000 }]);
  expect(await other.history('weekly')).toEqual([]);
});

test('a failure is a SluiceError with a code, for whoever waits', async () => {
  const { client, other, job } = await setUp();
  const run = await client.start(job('absent'), { password });
  for (const each of [client, other]) {
    const error = await each.wait(run).catch((thrown) => thrown);
    expect([error instanceof SluiceError, error.code]).toEqual([true, 'NOT_FOUND']);
  }
});

test('a run is stopped by another client, or by its signal', async () => {
  const { client, other, job } = await setUp();
  const run = await client.start(job('slow'), { password });
  expect(await other.status(run)).toMatchObject({ state: 'running', rows: 0 });
  expect(await other.stop(run)).toMatchObject({ state: 'stopped' });
  const signal = AbortSignal.timeout(200);
  await expect(client.run(job('slow'), { password, signal })).rejects.toMatchObject({ code: 'STOPPED' });
});

test('stopping a run whose process has died discards what it staged', async () => {
  const [home, lake] = [scratchDirectory(), scratchDirectory()];
  const client = new SluiceClient({ home });
  const query = 'SELECT id, repeat(id::text, 500) AS pad FROM tides WHERE $CONDITIONS';
  const places = ['--meta-connect', home, '--target-dir', lake];
  const slowly = ['--query', query, '--split-by', 'id', '-m', '2', '--max-rows-per-second', '500'];
  const { child, done } = startSluice(['import', ...db.flags, ...places, ...slowly]);
  await vi
    .waitFor(() => expect(filesUnder(lake)).not.toEqual([]), 60_000)
    .finally(() => child.kill('SIGKILL'));
  await done;
  const [{ run, state }] = await client.history();
  expect(state).toBe('failed');
  expect(await client.stop(run)).toMatchObject({ state: 'stopped' });
  expect(filesUnder(lake)).toEqual([]);
  expect(readdirSync(join(home, 'runs', run))).not.toContain('work');
});
