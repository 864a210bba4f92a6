import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { JDBC, typeName } from '../../../../core/batch/types.ts';
import { declaredType } from '../../../../core/databases/mysql/types.ts';
import { days, failure, isMariadb, micros, useMysql } from './support.ts';

const { db, read, table } = useMysql();
const hex = (text) => Buffer.from(text, 'hex');
const same = (...numbers) => numbers.map((number) => [number, number]);
const nines = (count) => '9'.repeat(count);
const POINT = '000000000101000000000000000000f03f0000000000000040';

/** The column's type, ours, the JDBC type, and pairs of a literal and its value. */
const CASES = [
  ['TINYINT', 'int8', 'TINYINT', same(-128, 0, 127)],
  ['TINYINT(1)', 'int8', 'TINYINT', same(0, 2, -1)],
  ['TINYINT UNSIGNED', 'int16', 'SMALLINT', same(0, 128, 255)],
  ['SMALLINT', 'int16', 'SMALLINT', same(-32768, 32767)],
  ['SMALLINT UNSIGNED', 'int32', 'INTEGER', same(32768, 65535)],
  ['MEDIUMINT', 'int32', 'INTEGER', same(-8388608, -1, 8388607)],
  ['MEDIUMINT UNSIGNED', 'int32', 'INTEGER', same(16777215)],
  ['INT', 'int32', 'INTEGER', same(-2147483648, 2147483647)],
  ['INT UNSIGNED', 'int64', 'BIGINT', same(0n, 2147483648n, 4294967295n)],
  ['INT(6) ZEROFILL', 'int64', 'BIGINT', same(42n)],
  ['BIGINT', 'int64', 'BIGINT', same(-(2n ** 63n), 2n ** 53n + 1n, 2n ** 63n - 1n)],
  ['BIGINT UNSIGNED', 'decimal(20,0)', 'DECIMAL', same(0n, 2n ** 63n, 2n ** 64n - 1n)],
  ['YEAR', 'int16', 'SMALLINT', same(0, 1901, 2155)],
  ['BIT(1)', 'boolean', 'BIT', same(true, false)],
  ['BIT(9)', 'int32', 'INTEGER', same(0, 49, 257)],
  ['BIT(32)', 'int64', 'BIGINT', same(4294967295n)],
  ['BIT(64)', 'decimal(20,0)', 'DECIMAL', same(2n ** 64n - 1n)],
  [
    'DECIMAL(9,2)',
    'decimal(9,2)',
    'DECIMAL',
    [
      ['-0.01', -1n],
      ['9999999.99', 999999999n],
    ],
  ],
  [
    'DECIMAL(4,4)',
    'decimal(4,4)',
    'DECIMAL',
    [
      ['-0.9999', -9999n],
      ['0', 0n],
    ],
  ],
  ['DECIMAL(8,3) ZEROFILL', 'decimal(8,3)', 'DECIMAL', [['1.5', 1500n]]],
  ['DECIMAL(38,0)', 'decimal(38,0)', 'DECIMAL', same(BigInt(nines(38)), -BigInt(nines(38)), -1n)],
  ['DECIMAL(39,2)', 'string', 'DECIMAL', [[`-${nines(37)}.01`, `-${nines(37)}.01`]]],
  [
    'DECIMAL(65,30) ZEROFILL',
    'string',
    'DECIMAL',
    [
      ['1.5', `1.5${'0'.repeat(29)}`],
      [nines(35), `${nines(35)}.${'0'.repeat(30)}`],
    ],
  ],
  ['FLOAT', 'float32', 'REAL', same(Math.fround(0.1), 16777216, Math.fround(-3.4e38))],
  ['DOUBLE', 'float64', 'DOUBLE', same(0.30000000000000004, 5e-324, -1.7976931348623157e308)],
  [
    'DATE',
    'date',
    'DATE',
    ['0001-01-01', '1582-10-10', '1969-12-31', '2024-02-29', '9999-12-31'].map((day) => [
      `'${day}'`,
      days(day),
    ]),
  ],
  [
    'DATETIME(6)',
    'timestamp',
    'TIMESTAMP',
    [
      ["'1000-01-01'", micros('1000-01-01T00:00:00')],
      ["'1969-12-31 23:59:59.000001'", -999_999n],
      ["'9999-12-31 23:59:59.999999'", micros('9999-12-31T23:59:59', 999_999)],
    ],
  ],
  [
    'TIMESTAMP(3) NULL',
    'timestamptz',
    'TIMESTAMP',
    [1729989000, 1729992600].map((at) => [`FROM_UNIXTIME(${at})`, BigInt(at * 1e6)]),
  ],
  [
    'TIME',
    'string',
    'TIME',
    [
      ["'-838:59:59'", '-838:59:59'],
      ["'0:0:0'", '00:00:00'],
    ],
  ],
  ['TIME(3)', 'string', 'TIME', [["'-00:00:00.5'", '-00:00:00.500']]],
  [
    'CHAR(6)',
    'string',
    'CHAR',
    [
      ["'ab'", 'ab'],
      ["''", ''],
    ],
  ],
  [
    'VARCHAR(9)',
    'string',
    'VARCHAR',
    [
      ["' 😀 '", ' 😀 '],
      ["X'610062'", 'a\0b'],
    ],
  ],
  ['VARCHAR(9) COLLATE utf8mb4_bin', 'string', 'VARCHAR', [["'é'", 'é']]],
  ['VARCHAR(9) CHARSET gbk', 'string', 'VARCHAR', [["X'D55C'", '誠']]],
  ['VARCHAR(9) CHARSET latin1', 'string', 'VARCHAR', [["X'E980'", 'é€']]],
  ['VARCHAR(9) CHARSET utf16', 'string', 'VARCHAR', [["'a😀'", 'a😀']]],
  [
    'MEDIUMTEXT',
    'string',
    'LONGVARCHAR',
    [128, 129, 250, 251, 65535, 65536].map((size) => [`REPEAT('x', ${size})`, 'x'.repeat(size)]),
  ],
  ["ENUM('b','é')", 'string', 'CHAR', [["'é'", 'é']]],
  [
    "SET('b','a')",
    'string',
    'CHAR',
    [
      ["'a,b'", 'b,a'],
      ["''", ''],
    ],
  ],
  ['JSON', 'string', 'LONGVARCHAR', [[`'{"a": "é"}'`, '{"a": "é"}']]],
  ['BINARY(3)', 'binary', 'BINARY', [["X'ff'", hex('ff0000')]]],
  [
    'VARBINARY(3)',
    'binary',
    'VARBINARY',
    [
      ["X''", hex('')],
      ["X'fbfe'", hex('fbfe')],
    ],
  ],
  ['BLOB', 'binary', 'LONGVARBINARY', [["X'ff00'", hex('ff00')]]],
  ['POINT', 'binary', 'VARBINARY', [['POINT(1, 2)', hex(POINT)]]],
  ...(isMariadb
    ? [
        [
          'UUID',
          'string',
          'CHAR',
          [["'123E4567-E89B-12D3-A456-426655440000'", '123e4567-e89b-12d3-a456-426655440000']],
        ],
        ['INET6', 'string', 'CHAR', [["'2001:db8:0::1'", '2001:db8::1']]],
      ]
    : []),
];

test.each(CASES)('%s is read as %s', async (declared, type, jdbcType, pairs) => {
  const name = await table(
    `id INT PRIMARY KEY, v ${declared}`,
    '0, NULL',
    ...pairs.map(([literal], at) => `${at + 1}, ${literal}`),
  );
  const expected = [[0, null], ...pairs.map(([, value], at) => [at + 1, value])];
  const { description, rows } = await read({ table: name });
  expect(rows).toEqual(expected);
  const field = description.fields[1];
  expect([typeName(field.type), field.jdbcType]).toEqual([type, JDBC[jdbcType]]);
  expect(declaredType('v', description.columns[1].sourceType, false).field).toEqual(field);
  // Rows from a temporary table may come in another form.
  const union = await read({
    query: `SELECT * FROM ${name} WHERE id = 0 UNION ALL SELECT * FROM ${name} WHERE id > 0`,
  });
  expect(union.rows.map(String)).toEqual(expected.map(String));
});

test('expressions get the types that the server gives them', async () => {
  const name = await table('n INT, d DECIMAL(9,2), b BIT(9)', '2147483647, 0.5, 257', '2147483647, 1, 1');
  const query = `SELECT COUNT(*) c, SUM(n) s, AVG(d) a, MAX(b) b, NULL z, MAX(n) + 1 m, 1e0 / 3 f, '?' q FROM ${name}`;
  expect((await read({ query })).rows[0].map(String).join()).toBe(
    `2,4294967294,750000,257,null,2147483648,${1 / 3},?`,
  );
});

test('JSON, and what is taken out of it, is text', async () => {
  const name = await table('j JSON', `'{"a": ["😀", 18446744073709551615], "n": null}'`);
  const query = `SELECT j, JSON_EXTRACT(j, '$.a') a, JSON_UNQUOTE(JSON_EXTRACT(j, '$.a[0]')) u, JSON_EXTRACT(j, '$.n') n,
    JSON_EXTRACT(j, '$.absent') z, COALESCE(j, '') c FROM ${name}`;
  const whole = '{"a": ["😀", 18446744073709551615], "n": null}';
  expect((await read({ query })).rows).toEqual([
    [whole, '["😀", 18446744073709551615]', '😀', 'null', null, whole],
  ]);
});

describe('odd dates', () => {
  const zeros = () =>
    table('d DATE, t DATETIME(6), s TIMESTAMP NULL', "'0000-00-00', '0000-00-00', '0000-00-00'");

  test('all-zero ones are NULL, and counted', async () => {
    expect(await read({ table: await zeros() })).toMatchObject({
      rows: [[null, null, null]],
      counts: { rows: 1, zeroDates: 3, unrepresentable: 0 },
    });
  });

  test('zeroDateTimeBehavior can refuse or round them', async () => {
    const source = { table: await zeros() };
    await expect(read(source, { query: '?zeroDateTimeBehavior=EXCEPTION' })).rejects.toMatchObject(
      failure('BAD_VALUE', '0000-00-00'),
    );
    const first = micros('0001-01-01T00:00:00');
    expect((await read(source, { query: '?zeroDateTimeBehavior=round' })).rows).toEqual([
      [days('0001-01-01'), first, first],
    ]);
  });

  test.each([
    ['DATE', '2025-00-15'],
    ['DATE', '2025-01-00'],
    ['DATE', '2025-02-29'],
    ['DATE', '1900-02-29'],
    ['DATETIME', '2025-04-31 01:02:03'],
    ['DATETIME(6)', '0000-00-00 00:00:00.000001'],
  ])('%s %s is a named error, with two ways out', async (type, value) => {
    const name = await table(`v ${type}`, `'${value}'`);
    await expect(read({ table: name })).rejects.toMatchObject(
      failure('BAD_VALUE', `"v" of table "${name}".*"${value}".*v=String.*--unrepresentable null`),
    );
    expect((await read({ table: name, mapColumnJava: { v: 'String' } })).rows).toEqual([[value]]);
    expect(await read({ table: name, unrepresentable: 'null' })).toMatchObject({
      rows: [[null]],
      counts: { zeroDates: 0, unrepresentable: 1 },
    });
  });
});

describe('mappings', () => {
  test.each([
    ['BIGINT UNSIGNED', '18446744073709551615', 'String', '18446744073709551615'],
    ['INT(5) ZEROFILL', '42', 'String', '00042'],
    ['BIT(9)', '257', 'String', '257'],
    ['FLOAT', '1234.5677', 'String', '1234.5677'],
    ['DECIMAL(5,2)', '1.1', 'String', '1.10'],
    ['DATETIME(2)', "'2024-03-09 07:05:00.1'", 'String', '2024-03-09 07:05:00.10'],
    ['BLOB', "'é'", 'String', 'é'],
    ['POINT', 'POINT(1, 2)', 'String', 'POINT(1 2)'],
    ['TINYINT(1)', '2', 'Boolean', true],
    ['BIT(9)', '256', 'Boolean', true],
    ['BIT(1)', '1', 'Integer', 1],
    ['BIGINT UNSIGNED', '7', 'Long', 7n],
    ['DECIMAL(5,2)', '1.1', 'Double', 1.1],
    ['VARCHAR(5)', "'12'", 'Integer', 12],
    ['DATE', "'1970-01-02'", 'java.sql.Timestamp', 86_400_000_000n],
  ])('%s %s as %s', async (type, literal, java, value) => {
    expect(
      (await read({ table: await table(`v ${type}`, literal), mapColumnJava: { V: java } })).rows,
    ).toEqual([[value]]);
  });

  test('tinyInt1isBit makes booleans of TINYINT(1) alone', async () => {
    const name = await table('a TINYINT(1), b TINYINT', '0, 2', '-1, 1');
    expect((await read({ table: name }, { query: '?tinyInt1isBit=true' })).rows).toEqual([
      [false, 2],
      [true, 1],
    ]);
  });

  test.each([
    ['BIGINT', ['1', '2147483648', '3'], 'Integer', '2147483648', [1, null, 3]],
    ['BLOB', ["'1'", "X'c3'", "X'a9'", "'34'"], 'String', '"c3"', ['1', null, null, '34']],
  ])('a %s that does not fit is refused, or NULL on request', async (type, literals, java, shown, values) => {
    const source = { table: await table(`v ${type}`, ...literals), mapColumnJava: { v: java } };
    await expect(read(source)).rejects.toMatchObject(
      failure('BAD_VALUE', `"v" of table "${source.table}".*${shown}`),
    );
    const { rows, counts } = await read({ ...source, unrepresentable: 'null' });
    expect(rows.flat()).toEqual(values);
    expect(counts.unrepresentable).toBe(values.filter((value) => value === null).length);
  });
});

test('random schemas and values are read exactly', async () => {
  const column = (type, values, literal = String) => ({ type, values, literal });
  const decimal = fc
    .integer({ min: 1, max: 38 })
    .chain((precision) =>
      fc.tuple(fc.constant(precision), fc.integer({ min: 0, max: Math.min(30, precision) })),
    )
    .map(([precision, scale]) =>
      column(
        `DECIMAL(${precision},${scale})`,
        fc.bigInt(-BigInt(nines(precision)), BigInt(nines(precision))),
        (value) => `'${value}e-${scale}'`,
      ),
    );
  const instant = (value) => {
    const fraction = ((value % 1_000_000n) + 1_000_000n) % 1_000_000n;
    const second = new Date(Number((value - fraction) / 1000n)).toISOString().slice(0, 19);
    return `'${second}.${String(fraction).padStart(6, '0')}'`;
  };
  const others = fc.constantFrom(
    column('TINYINT', fc.integer({ min: -128, max: 127 })),
    column('SMALLINT UNSIGNED', fc.nat(65535)),
    column('BIGINT', fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
    column('BIGINT UNSIGNED', fc.bigInt(0n, 2n ** 64n - 1n)),
    column(
      'DOUBLE',
      fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => value !== 0),
      (value) => value.toExponential(),
    ),
    column(
      'DATE',
      fc.integer({ min: days('0001-01-01'), max: days('9999-12-31') }),
      (value) => `'${new Date(value * 86_400_000).toISOString().slice(0, 10)}'`,
    ),
    column('DATETIME(6)', fc.bigInt(micros('0001-01-01T00:00:00'), micros('9999-12-31T23:59:59')), instant),
    column(
      'TEXT',
      fc.string({ unit: 'binary', maxLength: 90, size: 'max' }),
      (value) => `X'${Buffer.from(value).toString('hex')}'`,
    ),
    column(
      'BLOB',
      fc.uint8Array({ maxLength: 300, size: 'max' }).map(Buffer.from),
      (value) => `X'${value.toString('hex')}'`,
    ),
  );
  const tables = fc
    .array(fc.oneof(decimal, others, others), { minLength: 1, maxLength: 20, size: 'max' })
    .chain((columns) =>
      fc.tuple(
        fc.constant(columns),
        fc.array(fc.tuple(...columns.map(({ values }) => fc.option(values))), { maxLength: 60, size: 'max' }),
      ),
    );
  await fc.assert(
    fc.asyncProperty(tables, async ([columns, rows]) => {
      const literals = rows.map((row) =>
        row.map((value, at) => (value === null ? 'NULL' : columns[at].literal(value))).join(),
      );
      const name = await table(columns.map(({ type }, at) => `c${at} ${type}`).join(), ...literals);
      expect((await read({ table: name })).rows).toEqual(rows);
      await db.sql(`DROP TABLE ${name}`);
    }),
    { seed: 1, numRuns: 40, endOnFailure: true },
  );
});
