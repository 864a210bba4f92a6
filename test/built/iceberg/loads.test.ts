import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import { filesUnder, scratchDirectory } from '../../support/scratch.ts';
import { contents, lakeIds, refusal } from '../import/support.ts';
import { APPEND, fileWith, MERGE, newTable } from './support.ts';

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);

  test('a merge lists the replaced rows, moves rows between partitions, and removes the missing', async () => {
    const table = await newTable(db, 30_000);
    await table.load(...MERGE, '--partition-by', 'region', '-m', '2');
    const { data } = await table.lake.contents();
    await table.change('id % 100 = 0', "region = 'moved'");
    await table.insert(40_000);
    expect(await table.load(...MERGE)).toMatchObject({ load: 'increment', added: 1, replaced: 300 });
    await table.expectSource();

    await table.change('id % 200 = 0 OR id = 1');
    await table.sql('DELETE FROM $ WHERE id IN (2, 100, 29999)');
    expect(await table.load(...MERGE, '--delete-missing')).toMatchObject({
      added: 0,
      replaced: 152,
      deleted: 3,
    });
    await table.expectSource();
    const after = await table.lake.contents();
    expect(after.data.map(({ file_path }) => file_path)).toEqual(
      expect.arrayContaining(data.map(({ file_path }) => file_path)),
    );
    expect(new Set(after.deletes.map((file) => file.referenced_data_file)).size).toBe(after.deletes.length);
    expect((await sluice(table.flags('verify'))).status).toBe(0);
  });

  test('--delete-missing also serves a directory, and refuses one that another filter fills', async () => {
    const table = await newTable(db, 50);
    const target = join(scratchDirectory(), 'out');
    const flags = [
      'import',
      ...db.flags,
      '--table',
      table.name,
      '--as-parquetfile',
      '--target-dir',
      target,
      ...MERGE,
      '--delete-missing',
    ];
    await sluiceReport(flags);
    await table.sql('DELETE FROM $ WHERE id > 2');
    expect(await sluiceReport(flags)).toMatchObject({ rows: 0, deleted: 48 });
    expect(await lakeIds(target)).toEqual([1, 2]);
    expect(await refusal([...flags, '--where', 'id > 1'])).toMatch(/would remove its rows/);
  });
});

const db = useDatabase('postgres');

test('a table has ids, its key, comments and bounds, and takes appends and overwrites', async () => {
  const table = await newTable(db, 10);
  await table.sql("COMMENT ON COLUMN $.region IS 'Where'");
  expect(await table.load()).toMatchObject({
    rows: 10,
    table: `default.${table.name}`,
    location: table.lake.location,
  });
  expect(table.lake.schema()).toMatchObject({
    'identifier-field-ids': [1],
    fields: [
      { id: 1, name: 'id', type: 'int', required: true },
      { id: 2, type: 'string', required: false, doc: 'Where' },
      { id: 3, type: 'decimal(9, 2)' },
      { id: 4, type: 'timestamp' },
    ],
  });
  const [file] = (await table.lake.contents()).data;
  expect(
    [file.lower_bounds, file.upper_bounds].map((bounds) =>
      bounds.slice(0, 3).map(({ value }) => value.toString('hex')),
    ),
  ).toEqual([
    ['01000000', '7230', '19'],
    ['0a000000', '7232', '00fa'],
  ]);
  await table.load('--where', 'id = 1');
  expect(await table.lake.rows('count(*)')).toEqual([['11']]);
  expect(await table.refuse('--delete-target-dir')).toMatch(/Use --hive-overwrite/);
  expect(await table.refuse('--create-hive-table')).toMatch(/exists already/);
  await table.load('--hive-overwrite');
  await table.expectSource();
  expect(table.lake.metadata().snapshots.map(({ summary }) => summary.operation)).toEqual([
    'append',
    'append',
    'overwrite',
  ]);
});

test('an incremental append takes a late commit, and a reload replaces its rows', async () => {
  const table = await newTable(db, 5);
  await table.insert(7);
  await table.load(...APPEND);
  await table.insert(6, 8);
  expect(await table.load(...APPEND)).toMatchObject({ rows: 2, lastValue: '8' });
  expect(await table.load(...APPEND)).toMatchObject({ rows: 0 });
  await table.sql('DELETE FROM $ WHERE id = 1');
  await table.load(...APPEND, '--reload');
  await table.insert(9);
  expect(await table.load(...APPEND)).toMatchObject({ rows: 1 });
  await table.expectSource();
});

test('a job that kept every version of a row, and now merges, leaves one', async () => {
  const table = await newTable(db, 3);
  const versions = MERGE.slice(0, 4);
  await table.load(...versions, '--append');
  await table.change('id < 3');
  await table.load(...versions, '--append');
  expect(table.lake.schema()['identifier-field-ids']).toEqual([]);
  await table.load(...MERGE);
  await table.expectSource();
});

test('--delete-missing keeps a row whose key is NULL', async () => {
  const table = await newTable(db, 3);
  await table.sql('UPDATE $ SET amount = NULL WHERE id = 1');
  await table.change('id = 3');
  await table.load(...MERGE);
  await table.load(...MERGE.slice(0, -1), 'amount', '--delete-missing');
  await table.expectSource();
});

test("a reload leaves another job's rows, even after upkeep", async () => {
  const [table, other] = [await newTable(db, 2), await newTable(db, 1)];
  const loadOther = (...more) =>
    sluiceReport([
      'import',
      ...db.flags,
      '--table',
      other.name,
      '--as-iceberg',
      '--warehouse-dir',
      table.warehouse,
      '--hive-table',
      table.name,
      ...APPEND,
      ...more,
    ]);
  await table.load(...APPEND);
  await loadOther();
  await table.insert(3);
  await table.load(...APPEND);
  await table.tend('compact');
  await table.sql('DELETE FROM $ WHERE id = 2');
  await table.load(...APPEND, '--reload');
  expect(await loadOther()).toMatchObject({ rows: 0 });
  expect(await table.lake.rows('id')).toEqual([['1'], ['1'], ['3']]);
  await table.sql('ALTER TABLE $ ALTER region TYPE int USING 1');
  expect(await table.refuse(...APPEND, '--reload')).toMatch(/Other jobs' rows have the old type/);
});

test('columns are added, widened and left behind, and any other change needs a reload', async () => {
  const table = await newTable(db, 20);
  await table.load(...MERGE);
  await table.sql('ALTER TABLE $ ALTER id TYPE bigint, ALTER amount TYPE decimal(20,2)');
  await table.change('id = 3', 'amount = 1e15');
  expect(await table.load(...MERGE)).toMatchObject({ replaced: 1 });
  await table.expectSource();
  await table.sql("ALTER TABLE $ ADD tags smallint[] DEFAULT '{1,NULL}', DROP region");
  await table.load(...MERGE);
  expect(await table.lake.rows('DISTINCT region, tags')).toEqual([[null, '[1, NULL]']]);
  const describe = () =>
    table.lake.schema().fields.map(({ id, name, type }) => `${id} ${name} ${type.element ?? type}`);
  expect(describe()).toEqual([
    '1 id long',
    '2 region string',
    '3 amount decimal(20, 2)',
    '4 changed timestamp',
    '5 tags int',
  ]);

  await table.sql('ALTER TABLE $ ALTER amount TYPE decimal(20,3)');
  const before = contents(table.lake.location);
  expect(await table.refuse(...MERGE)).toMatch(/"amount" is decimal\(20,2\).*--reload/);
  expect(contents(table.lake.location)).toEqual(before);
  await table.load(...MERGE, '--reload');
  await table.expectSource('id, amount');
  expect(describe()).toEqual(['1 id long', '7 amount decimal(20, 3)', '4 changed timestamp', '5 tags int']);
});

test('a number of no declared size is a decimal or exact text, and a key that turns out NULL is optional', async () => {
  const table = await newTable(db, 1);
  await table.sql(
    "ALTER TABLE $ ADD fits numeric DEFAULT 1.5, ADD wide numeric DEFAULT 1e30, DROP id, ADD day date DEFAULT 'infinity' PRIMARY KEY",
  );
  await table.load('--unrepresentable', 'null');
  expect(table.lake.schema()).toMatchObject({ 'identifier-field-ids': [] });
  expect(await table.lake.rows('fits, wide, day')).toEqual([
    ['1.500000000000000000', `1${'0'.repeat(30)}`, null],
  ]);
  await table.sql('UPDATE $ SET fits = 1e-19');
  expect(await table.refuse('--unrepresentable', 'null')).toMatch(/no value is rounded.*--hive-overwrite/);
});

test('partitions are hidden, change with the job, and can be overwritten one by one', async () => {
  const table = await newTable(db, 30);
  await table.load('--partition-by', 'month(changed), bucket(2, id),truncate(amount,500)');
  expect(
    table.lake.metadata()['partition-specs'][0].fields.map(({ name, transform }) => `${name} ${transform}`),
  ).toEqual(['changed_month month', 'id_bucket bucket[2]', 'amount_trunc truncate[500]']);
  expect((await table.lake.contents()).data.map(({ partition }) => partition.changed_month)).toEqual([
    648, 648, 648, 648,
  ]);
  expect(await table.refuse('--partition-by', 'region', '--overwrite-partitions')).toMatch(
    /under other partitions/,
  );
  expect(await table.refuse('--partition-by', 'year(changed),day(changed)')).toMatch(/Keep the finer one/);
  expect(await table.refuse('--partition-by', 'hour(region)')).toMatch(/"region" is string/);

  await table.load('--partition-by', 'region', '--hive-overwrite');
  await table.sql("DELETE FROM $ WHERE region = 'r1' AND id > 1");
  expect(await table.load('--where', "region = 'r1'", '--overwrite-partitions')).toMatchObject({
    rows: 1,
    filesRemoved: 1,
  });
  await table.expectSource();
});

test('a fixed partition is a column, which an overwrite, verify and an export keep to', async () => {
  const table = await newTable(db, 3);
  const night = (value) => ['--hive-partition-key', 'night', '--hive-partition-value', value];
  for (const value of ['a/1', 'b']) await table.load(...night(value));
  await table.sql('DELETE FROM $ WHERE id > 1');
  await table.load(...night('b'), '--hive-overwrite');
  expect(await table.lake.rows('night, id')).toEqual([
    ['a/1', '1'],
    ['a/1', '2'],
    ['a/1', '3'],
    ['b', '1'],
  ]);
  expect((await sluice(table.flags('verify', ...night('b')))).status).toBe(0);
  await table.sql('TRUNCATE $');
  const from = ['--hcatalog-table', table.name, '--warehouse-dir', table.warehouse, ...night('a/1')];
  expect(await sluiceReport(['export', ...db.flags, '--table', table.name, ...from])).toMatchObject({
    rows: 3,
  });
});

test('forks to a table and a directory go on together, with their converters and checks', async () => {
  const table = await newTable(db, 5);
  const directory = join(scratchDirectory(), 'plain');
  const stages = fileWith({
    forks: [
      { name: 'plain', to: { directory } },
      {
        name: 'masked',
        to: { table: { name: 'masked' } },
        converters: [{ type: 'redact', columns: ['region'], with: 'x' }],
        checks: [{ type: 'range', column: 'id', max: 5, onFail: 'quarantine' }],
      },
    ],
  });
  await table.load(...MERGE, '--stages', stages);
  await table.insert(6);
  await table.sql('DELETE FROM $ WHERE id < 4');
  const { branches } = await table.load(...MERGE, '--stages', stages, '--delete-missing');
  expect(branches).toMatchObject([
    { rows: 1, deleted: 3 },
    { rows: 1, deleted: 3 },
    { rows: 0, deleted: 3, quarantined: 1 },
  ]);
  await table.expectSource();
  expect(await lakeIds(directory)).toEqual([4, 5, 6]);
  expect(await new IcebergReader(`${table.warehouse}/masked`).rows('id, region')).toEqual([
    ['4', 'x'],
    ['5', 'x'],
  ]);
});

test('a partial run is completed by the next', async () => {
  const table = await newTable(db, 60_000);
  const stages = fileWith({ checks: [{ type: 'not-null', column: 'region', onFail: 'fail' }] });
  const flags = ['--stages', stages, '--commit-policy', 'successful', '--split-by', 'id'];
  await table.sql('UPDATE $ SET region = NULL WHERE id = 1');
  expect((await sluice(table.flags('import', ...flags))).stderr).toMatch(/^Partial run/m);
  await table.sql("UPDATE $ SET region = 'r1' WHERE id = 1");
  expect((await table.load(...flags)).rows).toBeLessThan(60_000);
  await table.expectSource();
});

test('a dry run writes nothing, and create-hive-table makes an empty table', async () => {
  const table = await newTable(db, 3);
  const { stdout } = await sluice(table.flags('import', '--dry-run', '--partition-by', 'day(changed)'));
  expect(stdout).toMatch(
    /append, iceberg.*\n {2}"id": int, required\n[^]*"changed_day": partition by day of "changed"/,
  );
  expect(filesUnder(table.warehouse)).toEqual([]);
  expect((await sluice(table.flags('create-hive-table', '--partition-by', 'region'))).status).toBe(0);
  expect(table.lake.schema().fields).toHaveLength(4);
  expect(await table.load()).toMatchObject({ files: 3 });
});

test('import-all-tables makes a table of each', async () => {
  await db.sql('CREATE SCHEMA whole; CREATE TABLE whole.a AS SELECT 1 id; CREATE TABLE whole."B" (id int)');
  const warehouse = scratchDirectory();
  await sluiceReport([
    'import-all-tables',
    ...db.flags,
    '--schema',
    'whole',
    '--as-iceberg',
    '--warehouse-dir',
    warehouse,
    '--hive-database',
    'shop',
  ]);
  const [a, b] = ['a', 'b'].map((name) => new IcebergReader(`${warehouse}/shop.db/${name}`));
  expect([await a.rows(), await b.rows(), b.schema().fields.length]).toEqual([[['1']], [], 1]);
});

test("a table and plain files keep out of each other's place", async () => {
  const table = await newTable(db, 1);
  await table.load();
  const plain = [
    'import',
    ...db.flags,
    '--table',
    table.name,
    '--hive-import',
    '--warehouse-dir',
    table.warehouse,
  ];
  expect(await refusal(plain)).toMatch(/is an Iceberg table.*--as-iceberg/);
  mkdirSync(`${table.warehouse}/taken`);
  writeFileSync(`${table.warehouse}/taken/part-m-00000`, '1');
  expect(await table.refuse('--hive-table', 'taken')).toMatch(/holds "part-m-00000"/);
});
