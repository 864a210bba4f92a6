import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, expect, test } from 'vitest';
import { startPgBouncer } from '../../../scripts/servers.ts';
import { directoryOf, twoSplits, useAccounts } from '../../servers/tools/export/support.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { openClient, useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const POOL_SIZE = 4;
const db = useDatabase('postgres');
const account = useAccounts(db);
let pooler;
let neighbours;
let untouched;

const through = (query = '?currentSchema=staging') =>
  db.flags.with(1, db.url.replace(/:\d+\//, `:${pooler.port}/`) + query);
const newDirectory = () => join(scratchDirectory(), 'out');
const firstFile = (directory) => readFileSync(join(directory, 'part-m-00000'), 'utf8');

/** What other clients find in each of the pool's server processes. */
async function stateOfPool() {
  for (const client of neighbours) await client.sql('BEGIN');
  const state = await Promise.all(
    neighbours.map((client) =>
      client.sql(`SELECT name, setting FROM pg_settings
        UNION ALL SELECT 'temporary table', relname FROM pg_class WHERE relpersistence = 't'
        UNION ALL SELECT 'lock', objid::text FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`),
    ),
  );
  for (const client of neighbours) await client.sql('COMMIT');
  return state;
}

beforeAll(async () => {
  await db.sql(`CREATE SCHEMA staging;
    CREATE TABLE public.orders (id int PRIMARY KEY, at timestamptz, note text); INSERT INTO public.orders VALUES (1, NULL, 'public');
    CREATE TABLE staging.orders (LIKE public.orders INCLUDING ALL, wait interval);
    INSERT INTO staging.orders VALUES (1, '2024-03-09 07:05Z', 'staging', '26 hours');
    CREATE TABLE public.loads (id int PRIMARY KEY, qty int, pad text); CREATE TABLE staging.loads (LIKE public.loads INCLUDING ALL);
    ALTER DATABASE ${db.name} SET statement_timeout = '50s'; ALTER DATABASE ${db.name} SET IntervalStyle = 'iso_8601'`);
  pooler = await startPgBouncer(db.server, { settings: { default_pool_size: String(POOL_SIZE) } });
  neighbours = await Promise.all(
    Array.from({ length: POOL_SIZE }, () => openClient('postgres', pooler.port, db.name)),
  );
  untouched = await stateOfPool();
  return () => Promise.all(neighbours.map((client) => client.close())).then(pooler.stop);
});
afterEach(async () => expect(await stateOfPool()).toEqual(untouched));

test.each(['?currentSchema=staging', '?options=-c%20search_path=staging&pgbouncer=true'])(
  'import and verify read the right table with %s',
  async (query) => {
    const directory = newDirectory();
    const flags = [...through(query), '--table', 'orders', '--target-dir', directory, '-m', '2'];
    await sluiceReport(['import', ...flags]);
    expect(firstFile(directory)).toBe('1,2024-03-09 07:05:00.0,staging,26:00:00\n');
    await sluiceReport(['verify', ...flags]);
  },
);

test('the other tools that read find the right schema', async () => {
  const warehouse = newDirectory();
  await sluiceReport(['import-all-tables', ...through(), '--warehouse-dir', warehouse]);
  expect(firstFile(join(warehouse, 'orders'))).toContain('staging');
  await db.sql('CREATE TABLE staging.zoo ()');
  expect(await sluiceReport(['list-tables', ...through()])).toEqual(['loads', 'orders', 'zoo']);
  await db.sql('DROP TABLE staging.zoo');
  const outdir = scratchDirectory();
  expect((await sluice(['codegen', ...through(), '--table', 'orders', '--outdir', outdir])).status).toBe(0);
  expect(readFileSync(join(outdir, 'orders.ts'), 'utf8')).toContain('wait');
});

test('each export writes to the schema that it names', async () => {
  const load = (flags, input, ...more) =>
    sluiceReport(['export', ...flags, '--table', 'loads', '--export-dir', input, '-m', '2', ...more]);
  await load(through(), twoSplits());
  await load(through(), twoSplits(), '--update-key', 'id');
  await load(through(''), directoryOf('1,1,x\n'));
  const temporaryOnly = await account('public.loads', 'SELECT, INSERT, UPDATE', { temporary: true });
  await load(
    through('').with(3, temporaryOnly),
    directoryOf('1,5,x\n2,5,x\n'),
    '--update-key',
    'id',
    '--update-mode',
    'allowinsert',
  );
  expect(await db.sql('SELECT (SELECT count(*) FROM staging.loads), sum(qty) FROM public.loads')).toEqual([
    ['2000', '10'],
  ]);
});

test('eval keeps to its schema, and refuses what would leave it', async () => {
  const evaluate = (flags, sql, ...more) => ['eval', ...flags, '--query', sql, ...more];
  const notes = async (...args) => (await sluiceReport(evaluate(...args))).rows;
  expect(await notes(through(), 'SELECT note FROM orders')).toEqual([['staging']]);
  expect(await notes(through(''), 'SELECT note FROM orders', '--', '--schema', 'staging')).toEqual([
    ['staging'],
  ]);
  await sluiceReport(evaluate(through(''), 'VACUUM staging.orders'));
  const script = 'BEGIN; SELECT 1; COMMIT; SELECT note FROM orders';
  for (const sql of ['VACUUM orders', script]) {
    const { status, stderr } = await sluice(evaluate(through(), sql));
    expect([status, stderr]).toEqual([1, expect.stringContaining('through a pooler')]);
  }

  const direct = db.flags.with(1, `${db.url}?currentSchema=staging`);
  expect(await notes(direct, script)).toEqual([['staging']]);
  await sluiceReport(evaluate(direct, 'CREATE INDEX CONCURRENTLY by_wait ON orders (wait)'));
  await sluiceReport(evaluate(direct, 'DO $$ BEGIN COMMIT; PERFORM wait FROM orders; END $$'));
});

test('a login that cannot be bound to its channel is refused under channel_binding=require', async () => {
  const { stderr } = await sluice(['list-tables', ...through('?channel_binding=require')]);
  expect(stderr).toContain('does not offer channel binding');
});
