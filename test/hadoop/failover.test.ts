import { afterAll, beforeAll, expect, test } from 'vitest';
import { poll } from '../../core/support/poll.ts';
import { sluiceReport, startSluice } from '../support/command.ts';
import { useDatabase } from '../support/databases.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { runHdfs, startHdfs } from './servers/hdfs.ts';
import { toOrigin } from './servers/web.ts';

const ROWS = 200_000;

const db = useDatabase('postgres');
let cluster;

// A cluster of its own, with simple authentication, since it loses a NameNode.
beforeAll(async () => {
  cluster = await startHdfs(scratchDirectory(), undefined, { isPair: true });
  await db.sql('CREATE TABLE small AS SELECT 1 AS id');
});
afterAll(() => cluster?.stop());

async function list(path, nameNode = 0) {
  const response = await fetch(
    `${toOrigin(cluster.hdfs.nameNodes[nameNode])}/webhdfs/v1${path}?op=LISTSTATUS`,
  );
  return (await response.json()).FileStatuses?.FileStatus ?? [];
}

test.each([
  ['a NameNode', 'ana', () => cluster.hdfs.nameNodes[0]],
  ['HttpFS', 'bo', () => cluster.hdfs.httpFs],
])('writes through %s as HADOOP_USER_NAME, with no site files', async (_, user, getUrl) => {
  const flags = ['-fs', getUrl(), ...db.flags, '--table', 'small', '-m', '1'];
  const options = { env: { HADOOP_USER_NAME: user } };
  await sluiceReport(['import', ...flags], options);
  await sluiceReport(
    ['import', ...flags, '--append', '--target-dir', `hdfs://old:8020/user/${user}/small`],
    options,
  );
  const parts = (await list(`/user/${user}/small`)).filter(({ pathSuffix }) =>
    pathSuffix.startsWith('part-'),
  );
  expect(parts).toMatchObject(Array(2).fill({ owner: user, length: 2 }));
});

test('an import outlives the death of the active NameNode', async () => {
  const { hdfs, kill } = cluster;
  const holder = await db.client();
  await holder.sql('SELECT pg_advisory_lock(1)');
  // It stands still half way, with its upload open.
  const wait = `CASE WHEN n = ${ROWS / 2} THEN pg_advisory_xact_lock_shared(1)::text = '' ELSE true END`;
  const query = `SELECT n, md5(n::text) FROM ${db.series(ROWS)} WHERE ${wait} AND $CONDITIONS`;
  const flags = [...db.flags, '--query', query, '-m', '1', '--target-dir', '/tmp/orders'];
  const { child, done } = startSluice(['import', ...flags], { env: { HADOOP_CONF_DIR: hdfs.conf } });
  const isWaiting = async () =>
    (
      await db.sql(
        "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()",
      )
    ).length > 0;
  await poll(
    async () => child.exitCode !== null || ((await isWaiting()) && (await list('/tmp/orders')).length > 0),
    { pauseMs: 100 },
  );
  await kill('nn1');
  await holder.sql('SELECT pg_advisory_unlock(1)');
  await runHdfs(hdfs, [
    'haadmin',
    '-Dipc.client.connect.max.retries=0',
    '-transitionToActive',
    '--forceactive',
    'nn2',
  ]);
  const { status, stderr } = await done;
  expect(status, stderr).toBe(0);
  const lines = (await runHdfs(hdfs, ['dfs', '-cat', '/tmp/orders/part-*'])).trimEnd().split('\n');
  expect(lines.map((line) => parseInt(line))).toEqual(Array.from({ length: ROWS }, (_, at) => at + 1));
});
