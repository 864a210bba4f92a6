import { expect, test } from 'vitest';
import { isMariadb, useMysql } from './support.ts';

const { db, open, table } = useMysql();
const ROWS = 600;

async function splitSizes(source, request = {}, overrides?) {
  const session = await open(overrides);
  const description = await session.describe(source);
  const splits = await session.planSplits(description, { count: 6, minRows: 1, by: 'any', ...request });
  const sizes = [];
  const ids = new Set();
  for (const { condition } of splits) {
    const counts = await session.read(description, { condition }, ({ columns, rows }) => {
      for (const id of columns[0].words.subarray(0, rows)) ids.add(id);
    });
    sizes.push(counts.rows);
  }
  return {
    session,
    description,
    splits,
    sizes,
    total: sizes.reduce((sum, size) => sum + size),
    distinct: ids.size,
  };
}

// Types whose values compare, sort or print in a way of their own.
test.each([
  ['BIGINT UNSIGNED', '18446744073709551615 - n'],
  ['INT(9) ZEROFILL', 'n'],
  ['YEAR', 'IF(n < 150, 0, 1901 + n % 255)'],
  ['BIT(64)', '18446744073709551615 - n * 1000000000000000'],
  ['DECIMAL(65,30)', '1 + n * 0.000000000000000000000000000001'],
  ['FLOAT', '1 + n * 1.2e-7'],
  ['FLOAT(7,2)', 'n / 7'],
  ['DOUBLE', '1 + n * 2.3e-16'],
  ['DATE', "CONCAT(n % 3 * 1012, '-', n % 4, '-', n % 32)"],
  ['DATETIME(6)', "IF(n < 150, '0000-00-00', '2024-01-01' + INTERVAL n MICROSECOND)"],
  ['TIMESTAMP NULL', "IF(n < 150, '0000-00-00', FROM_UNIXTIME(1729989000 + n * 20))"],
  ['TIME(1)', 'SEC_TO_TIME((n - 300) * 9000.1)'],
  ["ENUM('z','1','y','b','x','a')", 'n % 6 + 1'],
  ["SET('z','b','a')", 'n % 8'],
  [
    'VARCHAR(9)',
    "CONCAT(ELT(n % 7 + 1, 'a', 'B', 'c', 'Z', 'o''x', '\\\\', '😀'), IF(n % 2, ' ', '\\t'), n % 5)",
  ],
  ['VARCHAR(9) CHARSET gbk', 'UNHEX(HEX(0xA140 + n % 60 + n % 50 * 256))'],
  ['VARCHAR(9) CHARSET latin1 COLLATE latin1_german2_ci', 'UNHEX(HEX(0x40 + n % 190))'],
  ['VARCHAR(700)', "CONCAT(REPEAT('😀', 600), MD5(n))"],
  ['TEXT', "CONCAT(n % 9, REPEAT('x', 20000), MD5(n))"],
  ['BINARY(16)', 'UNHEX(MD5(n))'],
  ...(isMariadb
    ? [
        ['UUID', "INSERT(INSERT(MD5(n), 13, 1, ELT(n % 2 + 1, '1', '4')), 17, 1, 'a')"],
        ['INET6', "CONCAT(HEX(n * 100), '::1')"],
      ]
    : []),
])('splits by %s have each row once', async (type, value) => {
  const name = await table(`id INT PRIMARY KEY, k ${type}${type === 'TEXT' ? '' : ', KEY (k)'}`);
  await db.sql(
    `INSERT INTO ${name} SELECT n, IF(n % 50, ${value}, NULL) FROM ${db.series(ROWS)}; ANALYZE TABLE ${name}`,
  );
  const { sizes, total, distinct } = await splitSizes({ table: name, columns: ['id'] }, { splitBy: 'k' });
  expect([total, distinct]).toEqual([ROWS, ROWS]);
  expect(Math.max(...sizes)).toBeLessThan(ROWS / 2);
});

test('zero dates, which IS NULL can match, are read once', async () => {
  const name = await table('id INT PRIMARY KEY, d DATE NOT NULL');
  await db.sql(
    `INSERT INTO ${name} SELECT n, IF(n % 3, '2024-01-01' + INTERVAL n DAY, '0000-00-00') FROM ${db.series(ROWS)}; ANALYZE TABLE ${name}`,
  );
  const query = `SELECT a.id, b.d FROM ${name} a LEFT JOIN ${name} b ON b.id = a.id + 200`;
  expect(await splitSizes({ query }, { splitBy: 'd' })).toMatchObject({ total: ROWS, distinct: ROWS });
});

test.each([
  ['k BIGINT UNSIGNED', 'k', 'IF(n = 1, 18446744073709551615, n)'],
  ['k CHAR(36)', 'k', 'MD5(n)'],
  ['k BINARY(16)', 'k', 'UNHEX(MD5(n))'],
  ['k DECIMAL(30,10)', 'k', 'n * n * 0.0000000001'],
  ['k FLOAT', 'k', 'n / 7'],
  ['k DATETIME(6)', 'k', "'2024-01-01' + INTERVAL n * n MICROSECOND"],
  ['k INT', 'k, id', 'n > 1000'],
  ...(isMariadb
    ? [
        ['k UUID', 'k', "INSERT(INSERT(MD5(n), 13, 1, '4'), 17, 1, 'a')"],
        ["k ENUM('z','a')", 'k, id', 'n % 2 + 1'],
      ]
    : []),
])('a large table keyed by %s (%s) is split evenly, by its index alone', async (column, key, value) => {
  const rows = 130_000;
  const name = await table(`id INT, ${column}, PRIMARY KEY (${key})`);
  await db.sql(
    `INSERT INTO ${name} SELECT n, ${value} AS k FROM ${db.series(rows)} ORDER BY k; ANALYZE TABLE ${name}`,
  );
  const { session, description, splits, sizes, total, distinct } = await splitSizes({
    table: name,
    columns: ['id'],
  });
  expect([total, distinct]).toEqual([rows, rows]);
  expect(Math.max(...sizes)).toBeLessThan((2 * rows) / 6);
  const rowsRead = async () =>
    (await session.query("SHOW SESSION STATUS LIKE 'Handler_read%next'")).rows.reduce(
      (sum, [, count]) => sum + Number(count),
      0,
    );
  const before = await rowsRead();
  await session.planSplits(description, { count: 6, minRows: 1, by: 'any' });
  // For a range that spans two members of an ENUM, the optimizer reads all rows of both.
  const { condition } = splits[column.includes('ENUM') ? 1 : 2];
  await session.read(description, { condition }, () => {});
  expect((await rowsRead()) - before).toBeLessThan(rows / 2);
});

test('a key that starts with an ENUM is cut within a member on MariaDB only', async () => {
  const name = await table("id INT, k ENUM('z','a'), PRIMARY KEY (k, id)");
  await db.sql(`INSERT INTO ${name} SELECT n, n % 2 + 1 FROM ${db.series(ROWS)}; ANALYZE TABLE ${name}`);
  expect((await splitSizes({ table: name })).sizes).toEqual(isMariadb ? Array(6).fill(100) : [300, 300]);
  expect((await splitSizes({ table: name }, { splitBy: 'id' })).sizes).toEqual(Array(6).fill(100));
});

test.each([
  ['STRICT_TRANS_TABLES', String.raw`'\');#' <> "\");#"`],
  ['NO_BACKSLASH_ESCAPES', String.raw`'C:\' <> ');#' AND "D:\" <> ");#"`],
  ['ANSI_QUOTES', String.raw`'\');#' <> (SELECT 'x' AS "a\")`],
])('a backslash means what it does under %s', async (mode, test) => {
  const name = await table('id INT PRIMARY KEY', '1', '2', '3');
  const query = `SELECT t.id FROM ${name} t WHERE ${test} AND $CONDITIONS`;
  const request = { splitBy: 't.id', boundaryQuery: `SELECT 1, 3 FROM DUAL WHERE ${test}` };
  const sizes = async (source) =>
    (await splitSizes(source, request, { query: `?sessionVariables=sql_mode='${mode}'` })).sizes;
  expect(await sizes({ query })).toEqual([1, 1, 1]);
  expect(await sizes({ table: name, where: test })).toEqual([1, 1, 1]);
  expect(await sizes({ query: `${query} LIMIT 2` })).toEqual([2]);
});

test('a query with text beyond the basic plane is split', async () => {
  const name = await table('id INT PRIMARY KEY', '1', '2', '3');
  const query = `SELECT id FROM ${name} WHERE CONCAT(id) <> '😀'`;
  expect((await splitSizes({ query }, { splitBy: 'id' })).sizes).toEqual([1, 1, 1]);
});

test('a filter that keeps most rows is not taken for half of them', async () => {
  const rows = 20_000;
  const name = await table('id INT PRIMARY KEY, v INT, pad CHAR(99)');
  await db.sql(
    `INSERT INTO ${name} SELECT n, n, MD5(n) FROM ${db.series(rows)} ORDER BY n; ANALYZE TABLE ${name}`,
  );
  const session = await open();
  const share = async (where, within?) => {
    const description = await session.describe({ table: name, where });
    const [whole] = await session.planSplits(description, { count: 1, minRows: 1, by: 'any', within });
    return whole.estimatedRows / description.estimatedRows;
  };
  for (const filter of [['id > 500'], ['id > 0 AND v > 0'], [undefined, `id > 0 AND id <= ${rows}`]])
    expect(await share(...filter), String(filter)).toBeGreaterThan(0.9);
  expect(await share('id > 10000')).toBeLessThan(0.75);
  expect(await share('id > 19800')).toBeLessThan(0.05);
});
