import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ADMIN } from '../../../scripts/servers.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { filesUnder, scratchDirectory } from '../../support/scratch.ts';
import { ROOT_PASSWORD, startAccumulo } from '../servers/accumulo.ts';
import { command, scanRows } from '../servers/cell-server.ts';
import { describeContract } from './contract.ts';
import { failure, MANY, MANY_SQL, manyRows, proxyGateway, useServer } from './support.ts';

const accumulo = useServer('SLUICE_TEST_ACCUMULO', () =>
  startAccumulo().then(({ accumulo: server, stop }) => ({ server, stop })),
);
const postgres = useDatabase('postgres');
let passwordFile;

beforeAll(async () => {
  passwordFile = join(scratchDirectory(), 'password');
  writeFileSync(passwordFile, `${ROOT_PASSWORD}\n`);
  await postgres.sql(
    `${MANY_SQL}; CREATE TABLE one AS SELECT 1 AS id, 'a' AS v; ALTER TABLE one ADD PRIMARY KEY (id)`,
  );
});

function importing(source, table, { user = 'root', port = accumulo().proxy } = {}) {
  // prettier-ignore
  return [
    'import', ...postgres.flags, '--table', source, '--accumulo-table', table, '--accumulo-column-family', 'f',
    '--accumulo-create-table', '--accumulo-user', user, '--accumulo-proxy', `127.0.0.1:${port}`,
  ];
}

describeContract('Accumulo', {
  server: accumulo,
  to: (table) => ({
    accumulo: {
      proxy: `thrift://127.0.0.1:${accumulo().proxy}`,
      user: 'root',
      secret: `file:${passwordFile}`,
      table,
      columnFamily: 'f',
      createTable: true,
    },
  }),
});

test("Sqoop's command brings every row though connections are cut, and its password is kept nowhere", async () => {
  let cuts = 0;
  const port = await proxyGateway(accumulo().proxy, (chunk, { toServer }) => {
    if (!toServer && chunk.includes('updateAndFlush') && cuts < 2) return (cuts++, 'cut');
  });
  const [table, home] = [uniqueName('t'), scratchDirectory()];
  // prettier-ignore
  const { status, stdout, stderr } = await sluice([
    ...importing('many', table, { port }), '--accumulo-password', ROOT_PASSWORD, '--accumulo-instance', 'sluice',
    '--accumulo-zookeepers', 'localhost:2181', '--accumulo-batch-size', '10240000', '--accumulo-max-latency', '5000',
    '--meta-connect', home, '--verbose', '--json',
  ]);
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ rows: MANY, delivery: 'at-least-once' });
  expect([cuts, await scanRows(accumulo(), table)]).toEqual([2, manyRows()]);
  expect([stdout, stderr, ...filesUnder(home).map((path) => readFileSync(path))].join()).not.toContain(
    ROOT_PASSWORD,
  );
});

test('a saved job writes and deletes cells that only those with the labels see', async () => {
  await postgres.sql(`CREATE TABLE orders (id int PRIMARY KEY, a text, b bytea, c text, at timestamp);
    INSERT INTO orders VALUES (1, 'x', '\\x00ff', 'y', '2020-01-01')`);
  const table = uniqueName('t');
  // prettier-ignore
  const job = [
    'job', '--create', table, '--', ...importing('orders', table), '--accumulo-visibility', 'pii&(eu|us)',
    '--accumulo-row-key', 'id,a', '--columns', 'id,a,b,c', '--incremental', 'lastmodified', '--check-column', 'at',
  ];
  expect(await failure([...job, '--accumulo-password', ROOT_PASSWORD])).toContain(
    'Set SLUICE_ACCUMULO_PASSWORD',
  );
  expect(
    (await sluice([...job, '--accumulo-secret', 'file:password'], { cwd: join(passwordFile, '..') })).status,
  ).toBe(0);
  const run = () => sluiceReport(['job', '--exec', table, '--', '--password', ADMIN.password]);
  await command(accumulo(), 'authorize', 'pii,eu');
  await run();
  expect(await scanRows(accumulo(), table, 'pii')).toEqual({});
  expect(await scanRows(accumulo(), table, 'pii,eu')).toEqual({ '1_x': { 'f:b': '00 ff', 'f:c': 'y' } });
  await postgres.sql('UPDATE orders SET c = NULL, at = now()');
  await run();
  expect(await scanRows(accumulo(), table, 'pii,eu')).toEqual({ '1_x': { 'f:b': '00 ff' } });
});

test('what Accumulo refuses fails the run, and says why', async () => {
  const [table, user] = [uniqueName('t'), uniqueName('u')];
  await command(accumulo(), 'user', user, 'own-pa55word');
  const as = (name, password, ...more) =>
    failure([...importing('one', table, { user: name }), ...more], {
      env: { SLUICE_ACCUMULO_PASSWORD: password },
    });
  const wrong = await as(user, 'wrong-pa55word');
  expect(wrong).toMatch(/Could not log in as .*--accumulo-secret/);
  expect(wrong).not.toContain('wrong-pa55word');
  expect(await as(user, 'own-pa55word')).toMatch(/Could not create .*System.CREATE_TABLE/);
  await command(accumulo(), 'create', table);
  expect(await as(user, 'own-pa55word')).toMatch(/Could not write .*Table.WRITE/);
  expect(await as('root', ROOT_PASSWORD, '--accumulo-visibility', 'a&b|c')).toContain(
    'Check --accumulo-visibility',
  );
  expect(await scanRows(accumulo(), table)).toEqual({});
});

test('the imports of all families start over once one of them has created their table again', async () => {
  const table = uniqueName('t');
  const first = [...importing('one', table), '--incremental', 'append', '--check-column', 'id'];
  const runBoth = async () => {
    for (const args of [first, first.map((word) => (word === 'f' ? 'g' : word))])
      await sluiceReport(args, { env: { SLUICE_ACCUMULO_PASSWORD: ROOT_PASSWORD } });
  };
  await runBoth();
  await command(accumulo(), 'drop', table);
  await runBoth();
  expect(await scanRows(accumulo(), table)).toEqual({ 1: { 'f:v': 'a', 'g:v': 'a' } });
});
