import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { importArguments, lakeIds, lakeRows, newTarget, runImport } from './support.ts';

const db = useDatabase('postgres');

beforeAll(() =>
  db.sql(`CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (x text) INHERITS (p); CREATE TABLE g () INHERITS (c);
    INSERT INTO p VALUES (1); INSERT INTO c VALUES (2, 'c'); INSERT INTO g VALUES (3, 'g');
    CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted FOR VALUES IN (4);
    INSERT INTO parted VALUES (4); CREATE VIEW seen AS TABLE p; CREATE MATERIALIZED VIEW kept AS TABLE p;
    CREATE SCHEMA near; CREATE SCHEMA far;
    CREATE TABLE near.mixed (id int); CREATE TABLE near.chunked (id int); CREATE TABLE near.child () INHERITS (near.mixed);
    CREATE TABLE far.one () INHERITS (near.mixed, near.child); CREATE TABLE far.two () INHERITS (near.chunked);
    INSERT INTO near.mixed VALUES (1); INSERT INTO near.child VALUES (2); INSERT INTO far.one VALUES (3); INSERT INTO far.two VALUES (4)`),
);

async function importAll(...more) {
  const warehouse = scratchDirectory();
  const report = await sluiceReport([
    'import-all-tables',
    ...db.flags,
    '--warehouse-dir',
    warehouse,
    '--as-parquetfile',
    ...more,
  ]);
  const ids = {};
  for (const name of readdirSync(warehouse)) ids[name] = await lakeIds(join(warehouse, name));
  return { warehouse, report, ids };
}

const verify = (table, target) => sluice(importArguments(db, table, target).with(0, 'verify'));

it('imports each row of inheriting tables once, with all its columns, and names what it leaves out', async () => {
  const { warehouse, report, ids } = await importAll();
  expect(ids).toEqual({ p: [1], c: [2], g: [3], parted: [4] });
  expect(await lakeRows(join(warehouse, 'c'), 'x')).toEqual([['c']]);
  for (const table of Object.keys(ids)) expect((await verify(table, join(warehouse, table))).status).toBe(0);
  expect(report.notices).toEqual([
    expect.stringMatching(/"part" belong to parent tables/),
    expect.stringMatching(/left out: "kept", "seen"\./),
  ]);
});

it('leaves the rows of children in other schemas with one parent', async () => {
  expect((await importAll('--', '--schema', 'near')).ids).toEqual({
    mixed: [1, 3],
    child: [2],
    chunked: [4],
  });
});

it('gives --table the rows of its children too, as SQL does', async () => {
  const target = newTarget();
  await runImport(db, 'p', target);
  expect([await lakeIds(target), (await verify('p', target)).status]).toEqual([[1, 2, 3], 0]);
});

it('does not call several tables one snapshot unless they share it', async () => {
  expect((await importAll('-m', '1')).report.consistency).toBe('snapshot');
  const { report } = await importAll('-m', '1', '--consistency', 'per-split');
  expect([report.consistency, report.tables[0].report.consistency]).toEqual(['per-table', 'snapshot']);
  const alone = await importAll('--exclude-tables', 'c,g,parted');
  expect([alone.report.consistency, alone.ids]).toEqual(['snapshot', { p: [1] }]);
});

it("keeps a table's name from reaching into another database, or into the catalog", async () => {
  await db.sql(
    `CREATE SCHEMA odd; CREATE TABLE odd."shop.orders" AS SELECT 1 AS id; CREATE TABLE odd._sluice AS SELECT 2 AS id`,
  );
  const { warehouse, ids } = await importAll('--schema', 'odd');
  expect(Object.keys(ids).sort()).toEqual(['%5Fsluice', 'shop.orders']);
  const flags = [
    '--schema',
    'odd',
    '--exclude-tables',
    '_sluice',
    '--hive-import',
    '--warehouse-dir',
    warehouse,
  ];
  const { status, stderr } = await sluice(['import-all-tables', ...db.flags, ...flags]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/"shop.orders", which has a dot/)]);
});

it('does not claim to skip a partition whose parent it imports', async () => {
  const { report, ids } = await importAll('--exclude-tables', 'part');
  expect([ids.parted, report.notices[0]]).toEqual([
    [4],
    expect.stringMatching(/"part" belong to parent tables/),
  ]);
});
