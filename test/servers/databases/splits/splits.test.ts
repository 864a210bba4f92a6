import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ENGINES, uniqueName, useDatabase } from '../../../support/databases.ts';
import { readRows, sessionFor } from '../../../support/sessions.ts';

describe.each(ENGINES)('splits on %s', (engine) => {
  const db = useDatabase(engine);
  const pick = (postgres, mysql) => (engine === 'postgres' ? postgres : mysql);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

  async function create(columns, rows, analyse = true) {
    const table = uniqueName('t');
    await db.sql(`CREATE TABLE ${table} (${columns}); INSERT INTO ${table} ${rows}`);
    if (analyse) await db.sql(`ANALYZE ${pick('', 'TABLE')} ${table}`);
    return table;
  }

  /** The rows in each split, after checking that every row is in exactly one. */
  async function sizes(session, source, request) {
    const description = await session.describe(source);
    const splits = await session.planSplits(description, { count: 4, minRows: 1, by: 'column', ...request });
    const tests = splits.map(({ condition = '1 = 1' }) => `CASE WHEN ${condition} THEN 1 ELSE 0 END`);
    const list = [
      `MIN(${tests.join(' + ')})`,
      `MAX(${tests.join(' + ')})`,
      ...tests.map((test) => `SUM(${test})`),
    ];
    const [[least, most, ...counts]] = (
      await session.query(session.probeSql(description, list.join(), request.within))
    ).rows;
    expect([least, most], JSON.stringify(splits)).toEqual(['1', '1']);
    return counts.map(Number);
  }

  function expectEven(counts, wanted) {
    expect(counts.length).toBeLessThanOrEqual(wanted);
    expect(Math.max(...counts), String(counts)).toBeLessThanOrEqual((2 * sum(counts)) / wanted);
  }

  const time = fc
    .date({ min: new Date('1000-01-01'), max: new Date('9999-01-01'), noInvalidDate: true })
    .map((date) => date.toISOString());
  const text = fc.string({ unit: fc.constantFrom(...`aAbBzZ09 '\\%é😀`), maxLength: 4 });
  const KEYS = [
    ['bigint', fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)],
    [pick('numeric(20,0)', 'bigint unsigned'), fc.bigInt(0n, 2n ** 64n - 1n)],
    ['decimal(38,10)', fc.bigInt(-(10n ** 27n), 10n ** 27n).map((whole) => `${whole}.0000000001`)],
    ['double precision', fc.double({ noNaN: engine === 'mysql', noDefaultInfinity: engine === 'mysql' })],
    [pick('real', 'float'), fc.float({ noNaN: true, min: -(2 ** 100), max: 2 ** 100 })],
    ['date', time.map((iso) => iso.slice(0, 10))],
    [pick('timestamptz', 'datetime(6)'), time.map((iso) => iso.slice(0, 23).replace('T', ' '))],
    [pick('varchar(9) COLLATE "und-x-icu"', 'varchar(9) COLLATE utf8mb4_general_ci'), text],
    ['char(5)', text],
    [pick('bytea', 'varbinary(20)'), fc.stringMatching(/^[a-zé]{0,4}$/)],
    [pick('uuid', 'char(36)'), fc.uuid()],
    [pick('json', "enum('3','1','2')"), fc.constantFrom('1', '2', '3')],
  ];

  it.each(KEYS)('put each row in one split, by a %s column', async (type, value) => {
    const session = await sessionFor(db);
    const keys = fc.array(fc.option(value, { freq: 5 }), { minLength: 1, maxLength: 40, size: 'max' });
    const property = fc.asyncProperty(
      keys,
      fc.integer({ min: 2, max: 9 }),
      fc.boolean(),
      async (values, count, bounded) => {
        const rows = values.map(
          (key, id) => `(${id}, ${key === null ? 'NULL' : session.quoteText(String(key))})`,
        );
        const table = await create(`id int PRIMARY KEY, k ${type}`, `VALUES ${rows}`);
        const boundaryQuery = bounded
          ? `SELECT a.k, b.k FROM ${table} a, ${table} b WHERE a.id = 0 AND b.id = 1`
          : undefined;
        const counts = await sizes(session, { table }, { count, splitBy: 'k', boundaryQuery });
        expect(sum(counts)).toBe(values.length);
        expect(counts.length).toBeLessThanOrEqual(count);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 10 });
  });

  const md5 = `md5(${pick('n::text', 'n')})`;
  it.each([
    [
      'a dense million and an outlier',
      'k bigint PRIMARY KEY',
      'CASE WHEN n = 1 THEN 9000000000000000000 ELSE n END',
      1e6,
    ],
    ['UUIDs', `k ${pick('uuid', 'char(32)')} PRIMARY KEY`, pick(`${md5}::uuid`, md5), 2e5],
    [
      'binary keys',
      `k ${pick('bytea', 'binary(16)')} PRIMARY KEY`,
      pick(`decode(${md5}, 'hex')`, `unhex(${md5})`),
      2e5,
    ],
    ['cubes', 'k bigint PRIMARY KEY', '1.0 * n * n * n', 2e5],
    [
      'one large tenant',
      'k int, j varchar(20), PRIMARY KEY (k, j)',
      "CASE WHEN n < 99 THEN n ELSE 7 END, concat('Row-', n)",
      2e5,
    ],
  ])('are even with %s, without statistics', async (_, columns, list, rows) => {
    const table = await create(
      columns,
      `SELECT ${list} FROM ${db.series(rows)}${pick('', ' ORDER BY 1')}`,
      false,
    );
    const session = await sessionFor(db);
    for (const by of ['any', 'primary-key']) expectEven(await sizes(session, { table }, { count: 8, by }), 8);
    expectEven(
      await sizes(
        session,
        { query: `SELECT * FROM ${table}` },
        { count: 4, splitBy: 'k', ...(columns.includes(',') && { splitBy: 'j' }) },
      ),
      4,
    );
  });

  it('are even by an unindexed column that is mostly NULL, and can be cut again and again', async () => {
    const table = await create(
      'id int PRIMARY KEY, k int, j int',
      `SELECT n, CASE WHEN n % 4 = 0 THEN n END, -n FROM ${db.series(2e5)}`,
    );
    const session = await sessionFor(db);
    for (const splitBy of ['k', 'j']) expectEven(await sizes(session, { table }, { count: 8, splitBy }), 8);
    const description = await session.describe({ table });
    for (let round = 0, within; round < 5; round++) {
      const request = { count: 4, minRows: 1, by: 'any', within };
      expectEven(await sizes(session, { table }, request), 4);
      within = (await session.planSplits(description, request))[1].condition;
    }
  });

  it('follow the flags', async () => {
    const table = await create(
      'id int PRIMARY KEY, k int, s varchar(9)',
      `SELECT n, n, 'a' FROM ${db.series(100)}`,
    );
    const session = await sessionFor(db);
    const plan = (request) => sizes(session, { table }, request);
    expect(await plan({})).toEqual([25, 25, 25, 25]);
    expect(await plan({ minRows: 1000 })).toEqual([100]);
    expect(await plan({ count: 2, within: 'id <= 10 OR id > 90' })).toEqual([10, 10]);
    expect(await plan({ splitLimit: 10 })).toEqual(Array(10).fill(10));
    expect(await plan({ count: 2, splitBy: 'K', boundaryQuery: 'SELECT 11, 30;' })).toEqual([20, 80]);
    expect(await plan({ splitBy: 's', by: 'primary-key' })).toEqual([25, 25, 25, 25]);
    await expect(plan({ splitBy: 'nope' })).rejects.toThrow('not a column');
    await expect(plan({ splitBy: 's', splitLimit: 5 })).rejects.toThrow('--split-limit needs');
    await expect(plan({ splitLimit: 1, boundaryQuery: 'SELECT 0, 1000000' })).rejects.toMatchObject({
      code: 'LIMIT',
    });
    await expect(plan({ boundaryQuery: 'SELECT 1' })).rejects.toThrow('two values');
  });

  it('neither double nor lose the rows of a query', async () => {
    const table = await create('id int PRIMARY KEY', `SELECT n FROM ${db.series(100)}`);
    await db.sql(`CREATE VIEW inner_${table} AS SELECT id FROM ${table} LIMIT 30;
      CREATE VIEW outer_${table} AS SELECT id FROM inner_${table}`);
    const session = await sessionFor(db);
    for (const [query, splitBy, rows, several] of [
      [
        `SELECT o.id FROM ${table} o WHERE id < 11 OR id > 90 AND $CONDITIONS; -- it's (done`,
        'o.id',
        20,
        true,
      ],
      [`SELECT o.id AS n, ';$CONDITIONS' AS s FROM ${table} o /* ) */`, 'o.id', 100, true],
      [`SELECT id % 20 AS g, COUNT(*) AS c FROM ${table} WHERE \\$CONDITIONS GROUP BY 1`, 'g', 20, true],
      [`SELECT id FROM ${table} WHERE $CONDITIONS LIMIT 30`, 'id', 30, false],
      [`SELECT id FROM outer_${table}`, 'id', 30, false],
    ]) {
      const description = await session.describe({ query });
      const splits = await session.planSplits(description, { count: 3, minRows: 1, by: 'any', splitBy });
      const found = [];
      for (const split of splits)
        found.push(...(await readRows(session, description, split)).map(([first]) => first));
      expect([found.length, new Set(found).size, splits.length > 1], query).toEqual([rows, rows, several]);
    }
    await expect(session.describe({ query: 'SELECT 1; SELECT 2' })).rejects.toThrow('one statement');
    await expect(
      session.describe({ table, where: 'id = 1) OR (id = 2' }).then((found) => session.selectSql(found)),
    ).rejects.toThrow('unbalanced');
  });
});
