import { createHmac } from 'node:crypto';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { describe, expect, test } from 'vitest';
import { openStore } from '../../../core/store/registry.ts';
import { ADMIN } from '../../../scripts/servers.ts';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { useStack } from '../../support/stack/index.ts';
import { readToy } from '../../support/toy/sink.ts';
import { pages } from '../docs/pages.ts';

const KEY = 'a-key-for-hashing';
const { blocks } = pages.find(({ path }) => path === 'docs/internals/sources-and-sinks.md');
const example = (language) => blocks.find(({ kind }) => kind.startsWith(language)).code;

// The page's module stands at the top of a checkout.
const checkout = scratchDirectory();
symlinkSync(resolve('core'), join(checkout, 'core'));
writeFileSync(join(checkout, 'counter.ts'), example('ts'));
writeFileSync(join(checkout, 'hash.key'), KEY);
writeFileSync(join(checkout, 'password'), ADMIN.password);
const modules = {
  source: resolve('test/support/toy/source.ts'),
  sink: resolve('test/support/toy/sink.ts'),
  counter: join(checkout, 'counter.ts'),
};

const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, {
  links: { shop: db },
  props: (cdk) => ({
    modules,
    secrets: { pepper: Secret.fromSecretCompleteArn(cdk, 'Pepper', aws.secrets.set('lake/pepper', KEY)) },
  }),
});

const DRIVERS = [
  {
    name: 'command',
    run(job) {
      writeFileSync(join(checkout, 'job.json'), JSON.stringify(job));
      return sluiceReport(['run', 'job.json'], { cwd: checkout });
    },
    modules: { ...modules, counter: JSON.parse(example('json')).from.module },
    secret: 'file:hash.key',
    database: () => ({ connect: db.url, username: ADMIN.user, passwordFile: 'password' }),
    home: () => process.env.SLUICE_HOME,
    onDisk: (location) => location,
  },
  {
    name: 'machine',
    run: (job) => stack.run(job),
    modules: { source: 'source', sink: 'sink', counter: 'counter' },
    secret: 'pepper',
    database: () => ({ link: 'shop' }),
    home: () => stack.home,
    onDisk: (location) => aws.s3.download(location, scratchDirectory()),
  },
];

const rows = (ids, name) => ids.map((id) => [id, `${name} ${id}`]);
const FIRST = { people: [...rows([1, 2, 3, 4, 5, 6], 'old'), [6]], pets: rows([1, 2, 3], 'pet') };
// An update, an insert, a delete, a key that comes back and one that never was. The other table has only a delete.
const SECOND = {
  people: [...FIRST.people, [2], [3], [9], ...rows([1, 3, 7], 'new')],
  pets: [...FIRST.pets, [2]],
};
const RUNS = [
  { journals: FIRST, delivered: [5, 3], people: rows([1, 2, 3, 4, 5], 'old'), pets: FIRST.pets },
  {
    journals: SECOND,
    delivered: [3, 0],
    people: [...rows([1, 3], 'new'), ...rows([4, 5], 'old'), ...rows([7], 'new')],
    pets: rows([1, 3], 'pet'),
  },
];

describe.each(DRIVERS)('through the $name', (driver) => {
  const end = (name, options) => ({ kind: 'module', module: driver.modules[name], options });
  const transfer = (job) => driver.run({ tool: 'transfer', driver: { mappers: 2 }, ...job });
  const inParquet = (location, list) =>
    duck(`SELECT ${list} FROM ${parquetIn(driver.onDisk(location))} ORDER BY 1`);
  const inToy = async (location) => readToy(await openStore(driver.home()), location);

  async function expectBothRuns(job, read, expected = (table) => table) {
    for (const { journals, delivered, ...tables } of RUNS) {
      const report = await transfer({ from: end('source', { journals }), ...job });
      expect(report.consistency).toBe('snapshot');
      expect(report.tables.map((table) => table.report.rows)).toEqual(delivered);
      for (const {
        name,
        report: { location },
      } of report.tables)
        expect(await read(location)).toEqual(expected(tables[name]));
    }
  }

  test('the toy source feeds the toy sink', () =>
    expectBothRuns({ to: end('sink', { name: 'toy' }) }, inToy));

  test('the toy source merges into Parquet', () =>
    expectBothRuns({ to: { kind: 'directory', warehouse: 'plain', mergeKey: ['id'] } }, (location) =>
      inParquet(location, 'id, name'),
    ));

  test('deletes follow a key that is renamed', () =>
    expectBothRuns(
      {
        converters: [{ type: 'rename', columns: { id: 'number' } }],
        to: { kind: 'directory', warehouse: 'renamed', mergeKey: ['number'] },
      },
      (location) => inParquet(location, 'number, name'),
    ));

  test('deletes follow a key that is hashed', () =>
    expectBothRuns(
      {
        converters: [{ type: 'hash', columns: ['id'], secret: driver.secret }],
        to: { kind: 'directory', warehouse: 'hashed', mergeKey: ['id'] },
      },
      (location) => inParquet(location, 'id, name'),
      (table) =>
        table.map(([id, name]) => [createHmac('sha256', KEY).update(`${id}`).digest('hex'), name]).sort(),
    ));

  test('a SQL table feeds the toy sink', async () => {
    const table = `orders_${driver.name}`;
    await db.sql(`CREATE TABLE ${table} (id int PRIMARY KEY, name text)`);
    const job = { from: { kind: 'sql', ...driver.database(), table }, to: end('sink', { name: 'sql' }) };
    for (const [name, ids] of Object.entries({ old: [1, 2, 3], new: [1, 2, 3, 4] })) {
      await db.sql(
        `TRUNCATE ${table}; INSERT INTO ${table} SELECT n, '${name} ' || n FROM ${db.series(ids.length)}`,
      );
      const report = await transfer(job);
      expect(report.rows).toBe(ids.length);
      expect(await inToy(report.location)).toEqual(rows(ids, name));
    }
  });

  test("the manual's example goes on where it stopped", async () => {
    const job = JSON.parse(example('json'));
    const first = await driver.run({ ...job, from: { ...job.from, module: driver.modules.counter } });
    const second = await driver.run({ ...job, from: end('counter', { rows: 15 }) });
    expect([first.rows, second.rows]).toEqual([10, 5]);
    expect(await inParquet(second.location, 'id')).toEqual(Array.from({ length: 15 }, (_, id) => [id]));
  });
});
