import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { contents, dataFiles, importArguments, lakeRows, newTarget, refusal, runImport } from './support.ts';

const db = useDatabase('postgres');
const WIDE = 'DECIMAL(38,18)';
const THIRD = '0.33333333333333333333';

async function tableOf(...amounts) {
  const table = uniqueName('t');
  const rows = amounts.map((amount, at) => `(${at + 1}, '${amount}')`);
  await db.sql(
    `CREATE TABLE ${table} (id int PRIMARY KEY, amount numeric); INSERT INTO ${table} VALUES ${rows}`,
  );
  return table;
}

const typesOf = async (target) =>
  Object.fromEntries((await duck(`DESCRIBE FROM ${parquetIn(target)}`)).map(([name, type]) => [name, type]));
const amounts = async (target) => (await lakeRows(target, 'amount::varchar', 'id')).flat();
const textOf = (target) =>
  dataFiles(target)
    .map((name) => readFileSync(join(target, name), 'utf8'))
    .join('');
const verify = (table, target, ...more) =>
  sluice(importArguments(db, table, target, ...more).with(0, 'verify'));

function stages(settings) {
  const path = join(scratchDirectory(), 'stages.json');
  writeFileSync(path, JSON.stringify(settings));
  return ['--stages', path];
}

it('gives a sum, a domain and an array the type decimal(38,18)', async () => {
  const [table, target] = [await tableOf('99.80', '221.55'), newTarget()];
  await db.sql(`CREATE DOMAIN loose AS numeric; CREATE VIEW totals AS SELECT id, sum(amount) AS amount, max(amount)::loose AS most,
    array_agg(amount) AS each, max(amount)::numeric(50,2) AS wider FROM ${table} GROUP BY id`);
  expect((await runImport(db, 'totals', target)).notices).toBeUndefined();
  expect(await typesOf(target)).toMatchObject({
    amount: WIDE,
    most: WIDE,
    each: `${WIDE}[]`,
    wider: 'VARCHAR',
  });
  expect(await lakeRows(target, 'max(amount) = 221.55, max(each[1]) = 221.55')).toEqual([['true', 'true']]);
  expect((await verify('totals', target)).status).toBe(0);
});

it.each(['--as-parquetfile', '--as-avrodatafile'])(
  'holds the extremes, and exports them (%s)',
  async (format) => {
    const most = `${'9'.repeat(20)}.${'9'.repeat(18)}`;
    const [table, target] = [
      await tableOf(most, `-${most}`, '1e-18', '0', `2.5${'0'.repeat(30)}`),
      newTarget(),
    ];
    const report = await sluiceReport(importArguments(db, table, target).with(-1, format));
    expect(report.notices).toBeUndefined();
    expect(readFileSync(join(target, dataFiles(target)[0]), 'latin1').includes('"precision":38')).toBe(
      format.includes('avro'),
    );
    await db.sql(`CREATE TABLE ${table}_back (LIKE ${table})`);
    await sluiceReport(['export', ...db.flags, '--table', `${table}_back`, '--export-dir', target]);
    expect(await db.sql(`SELECT count(*) FROM ${table} JOIN ${table}_back USING (id, amount)`)).toEqual([
      ['5'],
    ]);
  },
);

it.each([THIRD, `1${'0'.repeat(20)}`, 'NaN'])(
  'starts over with text for %s, which stays text',
  async (misfit) => {
    const [table, target] = [await tableOf('1.50', misfit), newTarget()];
    const report = await runImport(db, table, target, '--unrepresentable', 'null');
    expect(report).toMatchObject({ rows: 2, notices: [expect.stringMatching(/"amount" is stored as text/)] });
    expect(await amounts(target)).toEqual(['1.50', misfit]);
    expect((await verify(table, target)).status).toBe(0);
    await db.sql(`DELETE FROM ${table} WHERE id = 2`);
    await runImport(db, table, target, '--delete-target-dir');
    await runImport(db, table, target, '--append');
    expect(await amounts(target)).toEqual(['1.50', '1.50']);
  },
);

it('turns only the columns that need it to text, however many and late their values are', async () => {
  const late = [1, 2, 3, 4, 5, 6, 7].map(
    (at) => `CASE n WHEN ${at * 4000} THEN 1 / 3.0 ELSE n END AS c${at}`,
  );
  await db.sql(
    `CREATE TABLE ratios AS SELECT n AS id, n / 4.0 AS fits, ${late} FROM ${db.series(30_000)}; ANALYZE ratios`,
  );
  const target = newTarget();
  const report = await runImport(db, 'ratios', target, '-m', '1', '--fetch-size', '1000');
  expect([report.rows, report.notices.length]).toEqual([30_000, 7]);
  expect(Object.values(await typesOf(target))).toEqual(['INTEGER', WIDE, ...Array(7).fill('VARCHAR')]);
  expect(await runImport(db, 'ratios', newTarget(), '-m', '3')).toMatchObject({ rows: 30_000, splits: 3 });
});

it.each([
  ['a directory', (place) => ['--target-dir', join(place, 'out')], ['--append'], '--delete-target-dir'],
  [
    'a table',
    (place) => ['--hive-import', '--hive-table', 'out', '--warehouse-dir', place],
    [],
    '--hive-overwrite',
  ],
])(
  'never rounds a later value for %s, and names a way out that works',
  async (_, flagsFor, append, replace) => {
    const [table, place] = [await tableOf('1.5'), scratchDirectory()];
    const args = (...more) => importArguments(db, table, undefined, ...flagsFor(place), ...more);
    await sluiceReport(args());
    await db.sql(`INSERT INTO ${table} VALUES (2, ${THIRD})`);
    const before = contents(place);
    for (const flags of [append, [replace]])
      expect(await refusal(args(...flags))).toMatch(
        new RegExp(`${THIRD}.*--map-column-java amount=String ${replace}`),
      );
    expect(contents(place)).toEqual(before);
    await sluiceReport(args('--map-column-java', 'amount=String', replace));
    expect(await amounts(join(place, 'out'))).toEqual(['1.5', THIRD]);
  },
);

it.each([
  [[], WIDE],
  [['--map-column-java', 'amount=String'], 'VARCHAR'],
])('goes on with an incremental job that knows its rows by their hashes (%j)', async (first, type) => {
  const [table, target] = [uniqueName('t'), newTarget()];
  const add = (amount) => db.sql(`INSERT INTO ${table} VALUES ('2024-01-01', ${amount})`);
  const run = (...more) =>
    runImport(db, table, target, '--incremental', 'append', '--check-column', 'at', ...more);
  await db.sql(`CREATE TABLE ${table} (at timestamp, amount numeric)`);
  await add('1.50');
  await run(...first);
  await add('2.5');
  expect([(await run()).rows, (await run()).rows]).toEqual([1, 0]);
  expect(await lakeRows(target, 'typeof(amount), amount::double', '2')).toEqual([
    [type, '1.5'],
    [type, '2.5'],
  ]);
});

it('gets the decimal from create-hive-table too', async () => {
  const [table, warehouse] = [await tableOf('1.5'), scratchDirectory()];
  const args = importArguments(db, table, undefined, '--hive-table', 'out', '--warehouse-dir', warehouse);
  expect((await sluice(args.with(0, 'create-hive-table'))).status).toBe(0);
  await sluiceReport([...args, '--hive-import']);
  expect((await typesOf(join(warehouse, 'out'))).amount).toBe(WIDE);
});

it('merges by such a column, and keeps the text of a partition', async () => {
  const [table, merged, parted] = [await tableOf('1.50', '2'), newTarget(), newTarget()];
  await runImport(db, table, merged, '--merge-key', 'amount');
  await db.sql(`UPDATE ${table} SET id = 7, amount = 1.5 WHERE id = 1`);
  await runImport(db, table, merged, '--merge-key', 'amount');
  expect(await lakeRows(merged, 'id, amount::double')).toEqual([
    ['2', '2'],
    ['7', '1.5'],
  ]);
  await runImport(db, table, parted, '--partition-by', 'amount');
  expect(await amounts(parted)).toEqual(['2', '1.5']);
});

it('gives stages and text files the digits of the server', async () => {
  const [table, target, text, cast] = [
    await tableOf('10.50', '9', THIRD),
    newTarget(),
    newTarget(),
    newTarget(),
  ];
  const converters = [
    { type: 'filter', column: 'amount', operator: '>', value: 9.5 },
    { type: 'rename', columns: { amount: 'total' } },
  ];
  const forks = [
    { name: 'text', to: { directory: text, format: 'text' } },
    {
      name: 'cast',
      to: { directory: cast, format: 'parquet' },
      converters: [{ type: 'cast', columns: { total: 'string' } }],
    },
  ];
  await runImport(db, table, target, ...stages({ converters, forks }));
  expect([(await typesOf(target)).total, (await typesOf(cast)).total, textOf(text)]).toEqual([
    WIDE,
    'VARCHAR',
    '1,10.50\n',
  ]);
});

it('names --reload for an incremental job, which works', async () => {
  const [table, target] = [await tableOf('1.5'), newTarget()];
  const args = (...more) =>
    importArguments(db, table, target, '--incremental', 'append', '--check-column', 'id', ...more);
  await sluiceReport(args());
  await db.sql(`INSERT INTO ${table} VALUES (2, ${THIRD})`);
  expect(await refusal(args())).toMatch(/--map-column-java amount=String --reload/);
  await sluiceReport(args('--map-column-java', 'amount=String', '--reload'));
  await db.sql(`INSERT INTO ${table} VALUES (3, 2.50)`);
  await sluiceReport(args());
  expect(await amounts(target)).toEqual(['1.5', THIRD, '2.50']);
});
