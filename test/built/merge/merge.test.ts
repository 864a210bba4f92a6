import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { duck } from '../../support/duckdb.ts';
import { datasetRows, sorted } from '../../unit/upsert/support.ts';
import {
  contents,
  dataFiles,
  importArguments,
  lakeRows,
  newTarget,
  refusal,
  runImport,
} from '../import/support.ts';

describe.each(ENGINES)('import --merge-key from %s', (engine) => {
  const database = useDatabase(engine);

  test('follows updates under a composite key, also into another partition', async () => {
    await database.sql(`CREATE TABLE orders (shop varchar(9), id int, state varchar(9), PRIMARY KEY (shop, id));
      INSERT INTO orders VALUES ('a', 1, 'open'), ('a', 2, 'paid'), ('b', 1, 'sent'), ('b', 2, 'paid')`);
    const target = newTarget();
    const run = (...more) =>
      runImport(database, 'orders', target, '--merge-key', 'shop,id', '--partition-by', 'state', ...more);
    await run();
    const untouched = contents(join(target, 'state=sent'));
    await database.sql(
      `UPDATE orders SET state = 'paid' WHERE shop = 'a'; INSERT INTO orders VALUES ('a', 3, 'new')`,
    );
    expect(await run('--where', "shop = 'a'")).toMatchObject({ rows: 3, filesRemoved: 2 });
    expect(await lakeRows(target, 'shop, id, state', '1, 2')).toEqual(
      await database.sql('SELECT * FROM orders ORDER BY 1, 2'),
    );
    expect(contents(join(target, 'state=sent'))).toEqual(untouched);
    expect(existsSync(join(target, 'state=open'))).toBe(false);
  });

  test('changes nothing when a key repeats or is NULL', async () => {
    await database.sql(`CREATE TABLE tags (id int PRIMARY KEY, tag varchar(9), code int);
      INSERT INTO tags VALUES (1, 'x', 1), (2, 'y', NULL), (3, 'x', 3)`);
    const target = newTarget();
    await runImport(database, 'tags', target);
    const before = contents(target);
    expect(await refusal(importArguments(database, 'tags', target, '--merge-key', 'tag'))).toContain(
      '"tag" = "x"',
    );
    expect(await refusal(importArguments(database, 'tags', target, '--merge-key', 'code'))).toContain(
      'NULL in "code"',
    );
    expect(contents(target)).toEqual(before);
  });
});

describe('the merge tool', () => {
  const database = useDatabase('postgres');
  const imported = async (table, ...more) => {
    const target = newTarget();
    await sluiceReport(['import', ...database.flags, '--table', table, '--target-dir', target, ...more]);
    return target;
  };
  const merge = (fresh, onto, target, ...more) => [
    'merge',
    '--new-data',
    fresh,
    '--onto',
    onto,
    '--target-dir',
    target,
    '--merge-key',
    'id',
    ...more,
  ];
  const sqoopDirectory = (text) => {
    const directory = newTarget();
    mkdirSync(directory);
    writeFileSync(join(directory, 'part-m-00000'), text);
    writeFileSync(join(directory, 'part-m-00001'), '');
    return directory;
  };
  const linesIn = (directory) =>
    dataFiles(directory)
      .flatMap((name) => readFileSync(join(directory, name), 'utf8').split('\n').slice(0, -1))
      .sort();

  beforeAll(() =>
    database.sql(`CREATE TABLE old (id int PRIMARY KEY, v text); INSERT INTO old VALUES (1, 'a,b'), (2, 'b'), (3, NULL);
      CREATE TABLE fresh (id int PRIMARY KEY, v text); INSERT INTO fresh VALUES (2, 'new'), (4, 'd');
      CREATE TABLE wider (id bigint PRIMARY KEY, extra int, v text); INSERT INTO wider VALUES (2, 7, 'new')`),
  );

  test.each(['parquetfile', 'orcfile', 'textfile', 'avrodatafile', 'sequencefile', 'jsonlines'])(
    '--as-%s',
    async (format) => {
      const [onto, fresh] = [
        await imported('old', `--as-${format}`),
        await imported('fresh', `--as-${format}`),
      ];
      const [before, target] = [contents(onto), newTarget()];
      const report = await sluiceReport(
        merge(fresh, onto, target, '--jar-file', 'old.jar', '--class-name', 'old'),
      );
      expect(report).toMatchObject({ rows: 2, location: target });
      expect(sorted(await datasetRows(target))).toEqual(
        sorted([
          [1, 'a,b'],
          [2, 'new'],
          [3, null],
          [4, 'd'],
        ]),
      );
      expect(contents(onto)).toEqual(before);
      expect(readdirSync(target)).toContain('_SUCCESS');
    },
  );

  test('keeps partitions, and takes new and widened columns', async () => {
    const flags = ['--as-parquetfile', '--partition-by', 'v'];
    const target = newTarget();
    await sluiceReport(
      merge(await imported('wider', '--as-parquetfile'), await imported('old', ...flags), target),
    );
    expect(await lakeRows(target, 'id, v, extra')).toEqual([
      ['1', 'a,b', null],
      ['2', 'new', '7'],
      ['3', null, null],
    ]);
  });

  test("reads Sqoop's text, on either side, by the other side's record", async () => {
    const ours = await imported('fresh', '--fields-terminated-by', '|');
    const [first, second] = [newTarget(), newTarget()];
    await sluiceReport(merge(ours, sqoopDirectory('1|a,b\n2|b\n'), first));
    expect(linesIn(first)).toEqual(['1|a,b', '2|new', '4|d']);
    await sluiceReport(merge(sqoopDirectory('1|a,b\n2|b\n'), ours, second));
    expect(linesIn(second)).toEqual(['1|a,b', '2|b', '4|d']);
  });

  test("merges two of Sqoop's directories once an empty import has named the columns of one", async () => {
    const [fresh, onto, target] = [sqoopDirectory('2|new\n'), sqoopDirectory('1|a,b\n2|b\n'), newTarget()];
    const empty = ['--table', 'old', '--where', '1=0', '--append', '--fields-terminated-by', '|'];
    await sluiceReport(['import', ...database.flags, ...empty, '--target-dir', onto]);
    await sluiceReport(merge(fresh, onto, target));
    expect(linesIn(target)).toEqual(['1|a,b', '2|new']);
  });

  test('explains itself in a dry run, and writes nothing', async () => {
    const [fresh, onto, target] = [await imported('wider'), await imported('old'), newTarget()];
    expect(await sluiceReport(merge(fresh, onto, target, '--dry-run'))).toMatchObject({
      newData: { location: fresh, files: 1 },
      mergeKey: ['id'],
      target: { format: 'text', columns: [{ name: 'id', type: 'int64' }, { name: 'v' }, { name: 'extra' }] },
    });
    expect(contents(target) ?? {}).toEqual({});
  });

  test("merges other writers' partitioned Parquet", async () => {
    const [onto, fresh, target] = [newTarget(), newTarget(), newTarget()];
    const write = (rows, directory) =>
      duck(`COPY (FROM (VALUES ${rows}) t(id, p)) TO '${directory}' (FORMAT parquet, PARTITION_BY p)`);
    await write("(1, 'x'), (2, 'x'), (3, 'y')", onto);
    await write("(2, 'z')", fresh);
    await sluiceReport(merge(fresh, onto, target));
    expect(await lakeRows(target, 'id, p')).toEqual([
      ['1', 'x'],
      ['2', 'z'],
      ['3', 'y'],
    ]);
  });

  test('says what is wrong, and leaves no target', async () => {
    const [ours, target] = [await imported('fresh'), newTarget()];
    const theirs = sqoopDirectory('1,a\n1,b\n');
    expect(await refusal(merge(theirs, theirs, target))).toMatch(/--columns.*--jar-file/);
    expect(await refusal(merge(theirs, ours, target))).toContain('"id" = "1"');
    expect(await refusal(merge(ours, newTarget(), target))).toMatch(
      /--onto names .*not a directory of data files/,
    );
    expect(await refusal(merge(ours, theirs, theirs))).toContain('--onto');
    expect(await refusal(merge(ours, ours, theirs))).toContain('exists already');
    expect(await refusal(merge(ours, ours, target).with(-1, 'nope'))).toContain('"nope"');
    expect(contents(target) ?? {}).toEqual({});
  });
});
