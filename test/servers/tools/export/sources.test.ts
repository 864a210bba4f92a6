import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { useAws } from '../../../support/aws/index.ts';
import { useDatabase } from '../../../support/databases.ts';
import { duck } from '../../../support/duckdb.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { countRows, createTable, directoryOf, PAD, PADDED_COLUMNS, runExport, runImport } from './support.ts';

const db = useDatabase('postgres');
const aws = useAws();
const all = (table) => db.sql(`SELECT * FROM ${table} ORDER BY 1`);

async function exported(columns, from, to = {}) {
  const table = await createTable(db, columns);
  await runExport(db, from, { table, ...to });
  return all(table);
}

async function writeParquet(queries, options = '') {
  const directory = scratchDirectory();
  for (const [name, query] of Object.entries(queries))
    await duck(`COPY (${query}) TO '${directory}/${name}' (FORMAT parquet ${options})`);
  return directory;
}

describe('paths', () => {
  const files = {
    'a.csv': '1\n',
    'b.csv.gz': gzipSync('2\n'),
    'old (1)/c.csv': '3\n',
    _notes: 'x',
    '.hidden': 'x',
    empty: '',
  };

  test.each([
    ['', ['1', '2', '3']],
    ['a.csv', ['1']],
    ['*.csv*', ['1', '2']],
    ['{a.csv,old (?)}', ['1', '3']],
  ])('%j names its files, and nothing is written there', async (path, ids) => {
    const directory = directoryOf(files);
    const before = readdirSync(directory, { recursive: true });
    expect((await exported('id int', join(directory, path))).flat()).toEqual(ids);
    expect(readdirSync(directory, { recursive: true })).toEqual(before);
  });

  test.each(['missing', '*.json'])('%j is an error', async (path) => {
    await expect(exported('id int', join(directoryOf(files), path))).rejects.toMatchObject({
      code: 'NOT_FOUND',
    });
  });

  test('a finished job with no rows exports none', async () => {
    expect(await exported('id int', directoryOf({ _SUCCESS: '' }))).toEqual([]);
  });

  test('a large file is split, with each row once', async () => {
    const table = await createTable(db, PADDED_COLUMNS);
    const text = Array.from({ length: 6000 }, (_, id) => `${id},1,${PAD}\n`).join('');
    expect(await runExport(db, directoryOf(text), table, { mappers: 3, commitPerSplit: true })).toMatchObject(
      {
        splits: 3,
        inserted: 6000,
      },
    );
  });

  test('partition directories become columns', async () => {
    const input = directoryOf({
      'day=2024-03-09/shop=a%2Fb/run=1/0': '1,x\n',
      'day=2024-03-10/shop=__HIVE_DEFAULT_PARTITION__/run=2/0': '2,y\n',
    });
    expect(await exported('id int, day date, note text, shop text', input)).toEqual([
      ['1', '2024-03-09', 'x', 'a/b'],
      ['2', '2024-03-10', 'y', null],
    ]);
    await expect(exported('id int, day int, note text', input)).rejects.toThrow(
      /partition value "2024-03-09" for column "day"/,
    );
  });
});

describe("another tool's Parquet", () => {
  test('matches columns by name; one that some files lack is NULL, and one that all lack takes its default', async () => {
    const input = await writeParquet({
      old: 'SELECT 1 AS "ID"',
      new: "SELECT 'b' AS first_name, 2::bigint AS id",
    });
    expect(
      await exported(`id int, "First Name" text DEFAULT 'd', origin text DEFAULT 'lake'`, input),
    ).toEqual([
      ['1', null, 'lake'],
      ['2', 'b', 'lake'],
    ]);
  });

  test('a column that the table lacks is dropped only by --columns', async () => {
    const input = await writeParquet({ a: 'SELECT 1 AS id, 2 AS extra' });
    await expect(exported('id int, other int', input)).rejects.toThrow(/column "extra".*--columns/);
    await expect(exported('id int, other int', input, { columns: ['id', 'other'] })).rejects.toThrow(
      /No input file has a column "other"/,
    );
    expect(await exported('id int, other int', input, { columns: ['id'] })).toEqual([['1', null]]);
  });

  test('is split by row group, and a refused row is named by its number in the file', async () => {
    const rows =
      'SELECT CASE i WHEN 70000 THEN 5 ELSE i END AS id, md5(i::text) AS pad FROM range(80000) t(i)';
    const input = await writeParquet({ a: rows }, ', ROW_GROUP_SIZE 10000');
    expect(
      await runExport(db, input, await createTable(db, 'id int, pad text'), { commitPerSplit: true }),
    ).toMatchObject({
      splits: 2,
      rows: 80_000,
    });
    await expect(exported('id int PRIMARY KEY, pad text', input)).rejects.toThrow(
      /\/a, row 70001, column "id" = "5"/,
    );
  });
});

describe('a dataset that Sluice wrote', () => {
  const COLUMNS = 'id int, name text, qty int';
  const ROWS = [
    ['1', 'a|b\n', '5'],
    ['2', 'null', null],
  ];
  const imported = async (to) => {
    const table = await createTable(db, COLUMNS);
    await db.sql(`INSERT INTO ${table} VALUES (1, E'a|b\\n', 5), (2, 'null', NULL)`);
    await runImport(db, table, to);
    return table;
  };
  const asText = async () => {
    const directory = join(scratchDirectory(), 'data');
    const table = await imported({
      directory,
      format: 'text',
      text: { fieldSeparator: '|', nullNonString: '-' },
    });
    return { directory, table };
  };

  test('is read in its recorded dialect, whole, by file or by glob', async () => {
    const { directory } = await asText();
    for (const path of ['', 'part-m-00000', 'part*'])
      expect(await exported(COLUMNS, join(directory, path))).toEqual(ROWS);
    await expect(exported(COLUMNS, { directory, text: { fieldSeparator: ',' } })).rejects.toThrow(
      /fields-terminated-by/,
    );
  });

  test('goes by name where the names agree, and by position where they do not or --columns says so', async () => {
    const { directory } = await asText();
    expect(await exported('id int, qty int, name text', directory)).toEqual(
      ROWS.map(([id, name, qty]) => [id, qty, name]),
    );
    expect(await exported('id int, label text, amount int', directory)).toEqual(ROWS);
    expect(await exported(COLUMNS, directory, { columns: ['qty', 'name', 'id'] })).toEqual(
      ROWS.map((row) => row.toReversed()),
    );
    await expect(exported('id int, qty text, amount int', directory)).rejects.toThrow(/column "name"/);
  });

  test('may have gained a column, and files that a user added', async () => {
    const { directory, table } = await asText();
    await db.sql(`ALTER TABLE ${table} ADD extra int DEFAULT 7`);
    await runImport(db, table, { directory, mode: 'append' }, { where: 'id = 2' });
    writeFileSync(join(directory, 'more'), '3|c|-|8\n');
    const text = { fieldSeparator: '|', nullNonString: '-' };
    expect((await exported(`${COLUMNS}, extra int`, { directory, text })).sort()).toEqual([
      [...ROWS[0], null],
      [...ROWS[1], null],
      [...ROWS[1], '7'],
      ['3', 'c', null, '8'],
    ]);
  });

  test.each([
    ['parquet', 'local'],
    ['text', 'local'],
    ['parquet', 's3'],
  ])('is a catalog table of %s, %s, whole or by partition', async (format, place) => {
    const warehouse = place === 's3' ? await aws.s3.createBucket() : scratchDirectory();
    const table = { name: 'stock' };
    for (const value of ['a/b', 'c'])
      await imported({ warehouse, table, format, partitions: [{ name: 'shop', value }] });
    const columns = `${COLUMNS}, shop text`;
    const inShop = (shop) => ROWS.map((row) => [...row, shop]);
    expect(await exported(columns, { warehouse, table, partition: { shop: 'a/b' } })).toEqual(inShop('a/b'));
    expect(await exported(columns, `${warehouse}/stock/shop=c`)).toEqual(inShop('c'));
    const whole = await createTable(db, COLUMNS);
    expect((await runExport(db, { warehouse, table }, whole)).notices).toEqual([
      expect.stringContaining('"shop"'),
    ]);
    expect(await countRows(db, whole)).toBe(4);
  });
});
