import { describe, expect, test } from 'vitest';
import { ENGINES, useDatabase } from '../../../support/databases.ts';
import {
  countRows,
  createTable,
  directoryOf,
  ownTables,
  PAD,
  PADDED_COLUMNS,
  runExport,
  twoSplits,
} from './support.ts';

/** A column's type, a value that it holds, and one that the server would refuse or quietly change. */
const BOTH = [
  ['int', '1', '2147483648'],
  ['int', '1', '1.5'],
  ['int NOT NULL', '1', 'null'],
  ['int CHECK (v > 0)', '1', '0'],
  ['int UNIQUE', '1', '1'],
  ['decimal(5,2)', '1.500', '1.005'],
  ['decimal(50,2)', '1.500', '1.005'],
  ['decimal(50,2)', '1e-2', '1e-3'],
  ['varchar(3)', '水水水', 'abcd'],
  ['varchar(3)', 'ab ', 'abc '],
  ['char(3)', 'abc', 'abcd'],
  ['date', '2024-02-29', '2023-02-29'],
  ['date', '2024-02-29', '2024-02-29 10:00:00'],
  ['time(0)', '10:00:00.0', '10:00:00.5'],
  ['time', '10:00:00', '10:00:00+02'],
  ['timestamp(3) NULL', '2020-01-01 00:00:00.123', '2020-01-01 00:00:00.1234'],
  ['json', '{}', '{'],
];
const CASES = {
  postgres: [
    ...BOTH,
    ['timestamp(0)', '1969-01-01 00:00:01', '1969-01-01 00:00:00.999999'],
    ['timestamp', '2020-01-01T00:00:00', '2020-01-01T00:00:00+02:00'],
    ['varchar(2)[]', '{ab}', '{"ab "}'],
    ['numeric(4,-2)', '1200', '1250'],
    ['uuid', '00000000-0000-0000-0000-000000000000', 'none'],
    ['interval(0)', '1 day 00:00:01', '1 day 00:00:01.5'],
    ['money', '1.25', '1.255'],
    ['name', 'n', 'n'.repeat(64)],
    ['text', 'a', 'a\0b'],
  ],
  mysql: [
    ...BOTH,
    ['datetime', '2020-01-01T00:00:00', '2020-01-01 00:00:00.5'],
    ['timestamp NOT NULL', '2020-01-01 00:00:00', 'null'],
    ['timestamp NULL', '2020-01-01 00:00:00', '1960-01-01 00:00:00'],
    ['int unsigned', '4294967295', '-1'],
    ['bit(3)', '7', '8'],
    ['bit(64)', '18446744073709551615', '-1'],
    ['year', '0', '24'],
    ['date', '9999-12-31', '10000-01-01'],
    ['binary(2)', '00 ff', 'ff'],
    ["enum('a','b')", 'b', '2'],
    ["enum('a','b')", 'b', 'B'],
    ["enum('a','b')", 'b', 'c'],
    ["set('a','b')", 'b', '3'],
    ['float(5,2)', '1.25', '1.255'],
    ['double', '1e300', 'NaN'],
    ['text CHARACTER SET latin1', 'é', '水'],
    ['tinytext', 'a', `${'a'.repeat(255)} `],
  ],
};

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  // A LONGTEXT keeps MariaDB from bulk execution, which leaves LOAD DATA or, without that, statements.
  const ways = [['text', '']];
  if (engine === 'mysql') ways.push(['longtext', ''], ['longtext', '?allowLoadLocalInfile=false']);

  test.each(CASES[engine])('a %s takes %s and refuses %j', async (type, good, bad) => {
    for (const [last, way] of ways) {
      const to = { table: await createTable(db, `id int, v ${type}, w ${last}`), connect: db.url + way };
      const error = await runExport(db, directoryOf(`1,${good},\n2,${bad},\n`), to).catch((thrown) => thrown);
      expect(error.message, last + way).toMatch(/part-m-00000, line 2\b.*column "v"/i);
      expect(error.message).toContain(
        bad === 'null' ? 'NULL' : JSON.stringify(bad).slice(1, 40).replace(/"$/, ''),
      );
      expect(await countRows(db, to.table)).toBe(0);
      expect(await runExport(db, directoryOf(`1,${good},\n`), to)).toMatchObject({ inserted: 1 });
    }
  });

  test.each([
    ['a missing field', '1700,1', /\/b, line 700: .*2 fields/],
    ['a value that does not parse', '1700,many,x', /\/b, line 700.*"qty".*"many"/],
    ['a key that another split has', '12,1,x', /\/b, line 700, column "id" = "12": the server refused it/],
    ['a missing parent', '1700,2,x', /\/b, line 700, column "qty" = "2": the server refused it/],
    ['a NULL key', 'null,1,x', /\/b, line 700, column "id" = NULL/],
  ])('%s in the second split is named, and changes nothing', async (_, line, message) => {
    const parent = await createTable(db, 'id int PRIMARY KEY');
    await db.sql(`INSERT INTO ${parent} VALUES (1)`);
    const deferred = engine === 'postgres' ? 'DEFERRABLE INITIALLY DEFERRED' : '';
    const table = await createTable(
      db,
      `${PADDED_COLUMNS}, FOREIGN KEY (qty) REFERENCES ${parent} (id) ${deferred}`,
    );
    await expect(
      runExport(
        db,
        twoSplits((id) => (id === 1700 ? line : `${id},1,${PAD}`)),
        table,
      ),
    ).rejects.toThrow(message);
    expect([await countRows(db, table), await ownTables(db)]).toEqual([0, []]);
  });

  test('a value that the staging table refuses is named', async () => {
    const table = await createTable(db, 'id int, code char(2), pad text');
    const input = twoSplits((id) => `${id},${id === 1700 ? 'abc' : 'ab'},${PAD}`);
    await expect(runExport(db, input, table)).rejects.toThrow(/\/b, line 700, column "code" = "abc"/);
    expect([await countRows(db, table), await ownTables(db)]).toEqual([0, []]);
  });

  if (engine === 'mysql')
    test('a value that only draws a note is refused, wherever it stands', async () => {
      const table = await createTable(db, 'day date');
      const input = directoryOf('2024-01-01\n2024-01-02 10:00:00\n2024-01-03\n');
      await expect(runExport(db, input, { table, mapColumnJava: { day: 'String' } })).rejects.toThrow(
        /line 2, column "day"/,
      );
      expect(await countRows(db, table)).toBe(0);
    });

  test('a required column that is left out is an error', async () => {
    const table = await createTable(db, 'id int, needed int NOT NULL');
    await expect(runExport(db, directoryOf('1\n'), { table, columns: ['id'] })).rejects.toThrow(/needed/);
    expect(await countRows(db, table)).toBe(0);
  });

  test.each([
    [{ table: 'nowhere' }, /no table "nowhere"/],
    [{ table: undefined, call: 'nothing' }, /no procedure "nothing"/],
    [{ columns: ['id', 'colour'] }, /--columns names "colour"/],
    [{ updateKey: ['colour'] }, /--update-key names "colour"/],
    [{ updateKey: ['id'], columns: ['n'] }, /not among the exported columns/],
    [{ updateKey: ['id', 'n'] }, /nothing to update/],
  ])('refuses the job %j', async (to, message) => {
    const table = await createTable(db, 'id int, n int');
    await expect(runExport(db, directoryOf('1,1\n'), { table, ...to })).rejects.toThrow(message);
    expect(await ownTables(db)).toEqual([]);
  });
});
