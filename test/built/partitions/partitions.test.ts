import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { openCatalog } from '../../../core/catalog/registry.ts';
import { contents, importArguments, lakeRows, newTarget, runImport } from '../import/support.ts';

const aws = useAws();
const partitionsIn = (directory) =>
  readdirSync(directory)
    .filter((name) => name.includes('='))
    .sort();

describe.each(ENGINES)('%s', (engine) => {
  const database = useDatabase(engine);

  test('awkward values get a directory each, and stay raw in the catalog', async () => {
    await database.sql(`CREATE TABLE odd (id int PRIMARY KEY, shop varchar(20));
      INSERT INTO odd VALUES (1, 'a/b'), (2, '9:30'), (3, '9%3A30'), (4, ' '), (5, NULL), (6, '..'), (7, 'a/b')`);
    const target = newTarget();
    await runImport(database, 'odd', target, '--partition-by', 'shop');
    expect(partitionsIn(target)).toEqual(
      [' ', '..', '9%253A30', '9%3A30', '__HIVE_DEFAULT_PARTITION__', 'a%2Fb'].map(
        (value) => `shop=${value}`,
      ),
    );
    expect(await lakeRows(target, 'id, shop')).toEqual(await database.sql('SELECT * FROM odd ORDER BY id'));

    const warehouse = aws.s3.createBucket();
    const table = ['--hive-import', '--hive-database', database.name, '--warehouse-dir', warehouse];
    await sluiceReport(importArguments(database, 'odd', undefined, '--partition-by', 'shop', ...table));
    const registered = await (
      await openCatalog(warehouse)
    ).listPartitions({ database: database.name, name: 'odd' });
    expect(registered.map(({ values }) => values[0]).sort()).toEqual([
      ' ',
      '..',
      '9%3A30',
      '9:30',
      '__HIVE_DEFAULT_PARTITION__',
      'a/b',
    ]);
  });

  test('3,000 partitions from four splits are 3,000 files, and nothing else is left', async () => {
    await database.sql(`CREATE TABLE many (id int PRIMARY KEY, p int);
      INSERT INTO many SELECT n, n % 3000 FROM ${database.series(60_000)};
      ANALYZE ${engine === 'mysql' ? 'TABLE' : ''} many`);
    const target = newTarget();
    const report = await runImport(database, 'many', target, '--partition-by', 'p', '-m', '4');
    expect(report).toMatchObject({ rows: 60_000, files: 3000, splits: 4 });
    expect(
      await duck(
        `SELECT count(DISTINCT id)::INT, count(*)::INT FROM ${parquetIn(target)} WHERE id % 3000 = p::INT`,
      ),
    ).toEqual([[60_000, 60_000]]);
    expect(
      Object.keys(contents(target)).filter((path) => /scratch|upload/.test(path.slice(target.length))),
    ).toEqual([]);
  });

  test('an overwrite replaces the partitions written, or the whole table', async () => {
    await database.sql(`CREATE TABLE sales (id int PRIMARY KEY, sold date);
      INSERT INTO sales VALUES (1, '2024-01-31'), (2, '2024-02-01'), (3, '2024-02-29')`);
    const target = newTarget();
    const run = (...more) => runImport(database, 'sales', target, '--partition-by', 'm=month(sold)', ...more);
    await run();
    await run('--where', 'id = 3', '--overwrite-partitions');
    expect(await lakeRows(target, 'id, m')).toEqual([
      ['1', '2024-01'],
      ['3', '2024-02'],
    ]);
    await run('--where', 'id = 2', '--delete-target-dir');
    expect(partitionsIn(target)).toEqual(['m=2024-02']);
    expect(await lakeRows(target, 'id')).toEqual([['2']]);
  });
});
