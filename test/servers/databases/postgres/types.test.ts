import fc from 'fast-check';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { typeName } from '../../../../core/batch/types.ts';
import { uniqueName, useDatabase } from '../../../support/databases.ts';
import { importRows, readRows, sessionFor } from '../../../support/sessions.ts';

const db = useDatabase('postgres');

beforeAll(() =>
  db.sql(`
    CREATE TYPE mood AS ENUM ('a', 'é b'); CREATE TYPE pair AS (x int, y text);
    CREATE DOMAIN ints AS int[]; CREATE DOMAIN price AS numeric(9,2); CREATE DOMAIN net AS price;
    ALTER DATABASE ${db.name} SET DateStyle = 'German'; ALTER DATABASE ${db.name} SET IntervalStyle = 'iso_8601';
    ALTER DATABASE ${db.name} SET extra_float_digits = -3; ALTER DATABASE ${db.name} SET bytea_output = 'escape'`),
);

async function tableOf(type, literals) {
  const table = uniqueName('t');
  const values = literals.map((text) => `(${text === null ? 'NULL' : `$v$${text}$v$`})`);
  await db.sql(`CREATE TABLE ${table} (c ${type}); INSERT INTO ${table} VALUES ${values}`);
  return table;
}

const same = (...texts) => Object.fromEntries(texts.map((text) => [text, text]));
const CASES = [
  ['boolean', 'boolean', { t: true, f: false }],
  ['bit', 'boolean', { 1: true, 0: false }],
  ['smallint', 'int16', { '-32768': -32768, 32767: 32767 }],
  ['integer', 'int32', { '-2147483648': -2147483648, 2147483647: 2147483647 }],
  ['bigint', 'int64', { '-9223372036854775808': -(2n ** 63n), '9223372036854775807': 2n ** 63n - 1n }],
  ['oid', 'int64', { 4294967295: 4294967295n }],
  ['real', 'float32', { 0.1: Math.fround(0.1), NaN: NaN, '-0': -0 }],
  ['float8', 'float64', { '-Infinity': -Infinity, '0.30000000000000004': 0.30000000000000004 }],
  ['numeric(9,2)', 'decimal(9,2)', { 0: 0n, '-0.01': -1n, 9999999.99: 999999999n, 10000: 1000000n }],
  ['numeric(38,0)', 'decimal(38,0)', { ['-' + '9'.repeat(38)]: 1n - 10n ** 38n, 0: 0n }],
  ['numeric(38,38)', 'decimal(38,38)', { '1e-38': 1n, 0: 0n, '-0.5': -5n * 10n ** 37n }],
  ['numeric(3,-2)', 'decimal(5,0)', { 12345: 12300n }],
  ['numeric(2,5)', 'decimal(5,5)', { 0.00042: 42n }],
  ['numeric(39,1)', 'string', same('1.5')],
  ['numeric', 'string', { 0.000042: '0.000042', '1e40': '1' + '0'.repeat(40), NaN: 'NaN' }],
  ['net', 'decimal(9,2)', { 1.5: 150n }],
  ['date', 'date', { '1970-01-01': 0, '0001-12-31 BC': -719163, '5874897-12-31': 2145042905 }],
  [
    'timestamp',
    'timestamp',
    { '1969-12-31 23:59:59.999999': -1n, '294247-01-10 04:00:54.775807': 2n ** 63n - 1n },
  ],
  [
    'timestamptz',
    'timestamptz',
    { '2024-10-27 02:30+02': 1729989000000000n, '2024-10-27 02:30+01': 1729992600000000n },
  ],
  ['text', 'string', same('', 'a', '😀\n\\N', 'x'.repeat(129))],
  ['char(3)', 'string', { a: 'a  ' }],
  ['"char"', 'string', same('a', '')],
  ['bytea', 'binary', { '\\x00ff': Buffer.of(0, 255), '': Buffer.of() }],
  ['uuid', 'string', same('00112233-4455-6677-8899-aabbccddeeff')],
  ['json', 'string', same('{"b":1,  "a":"é"}')],
  ['jsonb', 'string', same('{"a": [1.50]}', '1')],
  ['xml', 'string', same('<a>é</a>')],
  ['money', 'string', { 1234.5: '$1,234.50' }],
  ['bit(9)', 'string', same('100000001')],
  ['varbit', 'string', same('', '01')],
  ['time', 'string', same('24:00:00', '01:02:03.000004')],
  ['timetz', 'string', same('01:02:03+05:30')],
  ['interval', 'string', same('1 year 2 mons -3 days +04:05:06.7')],
  ['inet', 'string', same('10.0.0.1', '10.0.0.1/8', '::1')],
  ['tstzrange', 'string', same('["2024-01-02 00:00:00+00",)', 'empty')],
  ['point', 'string', same('(0.30000000000000004,1)')],
  ['int2vector', 'string', same('1 2')],
  ['mood', 'string', same('é b')],
  ['pair', 'string', same('(,)', '(1,"a b")')],
  ['mood[]', 'list<string>', { '{a,NULL}': ['a', null], '{}': [] }],
  ['ints', 'list<int32>', { '{1,NULL,3}': [1, null, 3], '[-1:0]={7,8}': [7, 8] }],
  ['ints[]', 'list<string>', { '{"{1,2}",NULL}': ['{1,2}', null] }],
  ['net[]', 'list<decimal(9,2)>', { '{1.5,NULL}': [150n, null] }],
  ['inet[]', 'list<string>', { '{10.0.0.1,NULL}': ['10.0.0.1', null] }],
  ['box[]', 'list<string>', { '{(1,1),(0,0);(2,2),(0,0)}': ['(1,1),(0,0)', '(2,2),(0,0)'] }],
  ['pair[]', 'list<string>', { '{"(,)",NULL}': ['(,)', null] }],
  ['jsonb[]', 'list<string>', { '{1,NULL,"[]"}': ['1', null, '[]'] }],
  ['date[]', 'list<date>', { '{1970-01-02}': [1] }],
];

describe.each(CASES)('%s', (type, name, values) => {
  it('is exact from a table and from a query, and is the output form when mapped to String', async () => {
    const table = await tableOf(type, [null, ...Object.keys(values), null]);
    const session = await sessionFor(db);
    for (const source of [{ table }, { query: `SELECT * FROM ${table}` }]) {
      expect(typeName((await session.describe(source)).fields[0].type)).toBe(name);
      expect((await importRows(session, source)).flat(1)).toEqual([null, ...Object.values(values), null]);
    }
    // Strings travel in another format where rows are short.
    const ofShortRows = { ...(await session.describe({ table })), estimatedBytes: 0 };
    expect((await readRows(session, ofShortRows)).flat(1)).toEqual([null, ...Object.values(values), null]);
    expect(await importRows(session, { table, mapColumnJava: { c: 'String' } })).toEqual(
      await db.sql(`TABLE ${table}`),
    );
  });
});

it.each([
  ['numeric(9,2)', 'NaN', 'NaN', null],
  ['date', 'infinity', 'infinity', null],
  ['date', '-infinity', '-infinity', null],
  ['timestamp', 'infinity', 'infinity', null],
  ['timestamptz', '-infinity', '-infinity', null],
  ['timestamp', '294247-01-10 04:00:54.775808', '294247-01-10 04:00:54', null],
  ['int[]', '{{1,2,3},{4,5,6}}', 'a 2-dimensional array of 2 by 3', null],
  ['box[]', '{{(1,1),(0,0)};{(2,2),(0,0)}}', 'a 2-dimensional array of 2 by 1', null],
  ['date[]', '{1970-01-01,infinity}', 'infinity', [0, null]],
])('%s %s is named in an error, or is NULL and counted', async (type, literal, shown, nulled) => {
  const table = await tableOf(type, [literal]);
  const [strict, lenient] = [await sessionFor(db), await sessionFor(db)];
  await expect(importRows(strict, { table })).rejects.toMatchObject({
    code: 'BAD_VALUE',
    message: expect.stringMatching(`"c" of table "${table}".*"${shown}".*c=String.*--unrepresentable null`),
  });
  expect(strict.usable).toBe(false);
  const description = await lenient.describe({ table, unrepresentable: 'null' });
  expect(await readRows(lenient, description)).toEqual([[nulled]]);
  expect(await lenient.read(description, {}, () => {})).toMatchObject({ rows: 1, unrepresentable: 1 });
});

it('decodes decimals of every precision and scale', async () => {
  const session = await sessionFor(db);
  const digits = fc.tuple(fc.bigInt(-(10n ** 38n), 10n ** 38n), fc.bigInt(1n, 38n), fc.bigInt(0n, 20n));
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 38 }),
    fc.nat(38),
    fc.array(digits, { minLength: 10 }),
    async (precision, scale, drawn) => {
      const values = drawn.map(
        ([value, kept, zeros]) => ((value % 10n ** kept) * 10n ** zeros) % 10n ** BigInt(precision),
      );
      const list = values.map((value) => `${value}e-${scale}`);
      const query = `SELECT v::numeric(${precision},${scale}) FROM unnest('{${list}}'::numeric[]) AS v`;
      expect((await importRows(session, { query })).flat()).toEqual(values);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

it("tells the elements of an array apart by their type's own delimiter, also with a cast to text", async () => {
  await db.sql('CREATE CAST (box AS text) WITH INOUT');
  onTestFinished(() => db.sql('DROP CAST (box AS text)'));
  const table = await tableOf('box[]', ['{(1,1),(0,0);NULL;(2,2),(0,0)}', '{}']);
  expect(await importRows(await sessionFor(db), { table })).toEqual([
    [['(1,1),(0,0)', null, '(2,2),(0,0)']],
    [[]],
  ]);
});

it('casts mapped columns', async () => {
  const query = 'SELECT 7 AS a, 1234.5::money AS b';
  const rows = await importRows(await sessionFor(db), { query, mapColumnJava: { a: 'Long', b: 'Double' } });
  expect(rows).toEqual([[7n, 1234.5]]);
});

it('gives UTF-8 from a database in another encoding', async () => {
  const name = uniqueName('latin');
  await db.sql(`CREATE DATABASE ${name} ENCODING 'LATIN1' TEMPLATE template0`);
  onTestFinished(() => db.sql(`DROP DATABASE ${name} WITH (FORCE)`));
  const session = await sessionFor({ ...db, url: db.url.replace(db.name, name) });
  const query = `SELECT chr(233) AS "é", ARRAY[chr(255)] AS b, to_jsonb(chr(233)) AS c`;
  expect(await importRows(session, { query })).toEqual([['é', ['ÿ'], '"é"']]);
});
