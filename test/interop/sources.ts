// The tables that other engines must read back, and one spelling for the values that those engines give.
import { isDeepStrictEqual } from 'node:util';
import { beforeAll } from 'vitest';
import { useDatabase } from '../support/databases.ts';

/** A value that is inserted as `sql`, where that is not its own text in quotes. */
const given = (sql, value) => ({ sql, value });
const bytes = (hex) => Buffer.from(hex, 'hex').toString('base64');

const TEXTS = ['\ufeffa', 'a,b|c\td\x01e\x02f', '\\', '\\n \\N', '\\N', 'null', '', '"a" \'b\'', ' Zoë 😀 '];
const BYTES = ['00ff0a01', '', '41424344'].map(bytes);
const DAYS = ['1969-12-31', '1582-10-15', '9999-12-31'];
const STAMPS = ['2024-03-09 07:05:00', '1969-12-31 23:59:59.999999', '1800-01-01 00:00:00.5'];
const UUID = '00112233-4455-6677-8899-aabbccddeeff';
const SHARED = [
  ['smallint', 'integer', '-32768', '32767'],
  ['integer', 'integer', '2147483647', '-2147483648'],
  ['bigint', 'integer', '-9223372036854775808', '9007199254740993'],
  ['decimal(2,1)', 'decimal', '-9.9', '0'],
  ['decimal(9,2)', 'decimal', '-0.01', '1234567.8'],
  ['decimal(18,4)', 'decimal', '-99999999999999.9999', '0.0128'],
  ['decimal(38,12)', 'decimal', '-12345678901234567890123456.123456789012', '1'],
  ['decimal(40,1)', 'string', `${'9'.repeat(39)}.5`],
  ['date', 'date', ...DAYS],
  ['text', 'string', ...TEXTS],
  ['varchar(9)', 'string', 'é', 'a '],
];

/** Each column's type in the database, its kind of value, and its values. */
const EVERY_TYPE = {
  postgres: [
    ...SHARED,
    ['boolean', 'boolean', 'true', 'false'],
    ['bit', 'boolean', given("B'1'", 'true')],
    ['oid', 'integer', '4294967295'],
    ['real', 'real', '0.1', '3.4028235E38', 'NaN', '-Infinity'],
    ['float8', 'double', '0.30000000000000004', '1.5E-4', '-0.0', 'Infinity', 'NaN', '4.9E-324'],
    ['numeric', 'decimal', '0.000042', '-7'],
    ['timestamp', 'timestamp', ...STAMPS],
    ['timestamp(3)', 'timestamp', '1969-12-31 23:59:59.999', '1582-10-15 00:00:00', '9999-12-31 23:59:59.12'],
    ['timestamptz', 'timestamp', ...STAMPS],
    ['timestamptz(0)', 'timestamp', '2024-10-27 00:30:00'],
    ['bytea', 'binary', ...BYTES],
    ['char(3)', 'string', 'a  '],
    ['time', 'string', '07:05:00.000123', '24:00:00'],
    ['timetz', 'string', '01:02:03+05:30'],
    ['interval', 'string', '1 year 2 mons -3 days +04:05:06.7'],
    ['uuid', 'string', UUID],
    ['json', 'string', '{"a":  "b\\n"}'],
    ['jsonb', 'string', '{"a": [1.50]}'],
    ['xml', 'string', '<a>é</a>'],
    ['money', 'string', '$1,234.50'],
    ['varbit', 'string', '', '01'],
    ['inet', 'string', '10.0.0.1/8'],
    ['int4range', 'string', '[1,3)', 'empty'],
    ['point', 'string', '(0.5,1)'],
    ['mood', 'string', 'é b'],
    ['text[]', 'string[]', ['a\x01,b', null, 'null', '', 'c\\'], []],
    ['smallint[]', 'integer[]', ['1', null, '-3'], [null, null]],
    ['boolean[]', 'boolean[]', ['true', 'false']],
    ['float8[]', 'double[]', ['0.1', 'NaN']],
    ['numeric(9,2)[]', 'decimal[]', ['-1.5', null]],
    ['date[]', 'date[]', DAYS],
    ['timestamp[]', 'timestamp[]', STAMPS],
    ['timestamp(3)[]', 'timestamp[]', ['1969-12-31 23:59:59.999', null]],
    ['bytea[]', 'binary[]', BYTES],
  ],
  mysql: [
    ...SHARED,
    ['tinyint', 'integer', '-128', '127'],
    ['tinyint(1)', 'integer', '0', '2'],
    ['tinyint unsigned', 'integer', '255'],
    ['smallint unsigned', 'integer', '65535'],
    ['mediumint', 'integer', '-8388608'],
    ['int unsigned', 'integer', '4294967295'],
    ['bigint unsigned', 'decimal', '18446744073709551615'],
    ['year', 'integer', '2155'],
    ['bit(1)', 'boolean', given('1', 'true'), given('0', 'false')],
    ['bit(9)', 'integer', given('257', '257')],
    ['bit(64)', 'decimal', given('~0', '18446744073709551615')],
    ['float', 'real', '0.1', '-3.4E38'],
    ['double', 'double', '0.30000000000000004', '1.5E-300'],
    ['datetime', 'timestamp', '1969-12-31 23:59:59', '9999-12-31 23:59:59'],
    ['datetime(6)', 'timestamp', ...STAMPS],
    ['timestamp(3) NULL', 'timestamp', '2024-10-27 00:30:00.12'],
    ['timestamp(6) NULL', 'timestamp', '2038-01-19 03:14:07.000001'],
    ['time(3)', 'string', '-838:59:59.000', '07:05:00.120'],
    ['char(3)', 'string', 'a'],
    ['varchar(9) CHARACTER SET latin1', 'string', 'é€'],
    ["enum('a', 'é b')", 'string', 'é b'],
    ["set('a', 'b')", 'string', 'a,b', ''],
    ['json', 'string', '{"a": [1, 2]}'],
    ['binary(2)', 'binary', bytes('0100')],
    ['blob', 'binary', ...BYTES],
    ['point', 'binary', given('POINT(1, 2)', bytes('000000000101000000000000000000f03f0000000000000040'))],
  ],
};

/** They name directories too, with the types' own spelling. */
const PARTITIONS = {
  region: ['text', 'string', 'a/b', '9:30', '9%3A30', 'Zoë x', 'a=b', 'null', 'A', 'a'],
  since: ['date', 'date', '2024-02-29', '2024-02-29', '1800-01-01'],
  grade: ['decimal(4,2)', 'decimal', '-1.5', '0'],
};
export const PARTITION_COLUMNS = Object.keys(PARTITIONS);

const series = (valueAt) => Array.from({ length: 40_000 }, (_, row) => String(valueAt(row + 1)));
const stamp = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace('T', ' ');

/** Enough rows for several pages and compressed blocks, and for each way that the Parquet writer has with numbers. */
const LONG = {
  sorted: ['bigint', 'integer', series((n) => 2 ** 40 + (n >> 2))],
  wide_steps: ['bigint', 'integer', series((n) => ((n * n * 7919) % 1_000_003) * 2 ** 31 - 2 ** 50)],
  scattered: ['integer', 'integer', series((n) => Math.imul(n, 0x9e3779b1))],
  few: ['smallint', 'integer', series((n) => (n * n) % 101)],
  amount: ['decimal(15,2)', 'decimal', series((n) => ((n * n * 31) % 9_999_991) / 100)],
  moment: ['timestamp(0)', 'timestamp', series((n) => stamp(1e9 + ((n * n * 131) % 3e8)))],
  note: ['text', 'string', series((n) => `a,"b" ${n} and some more text`)],
};

/** What only some formats can give to every engine. */
const BREAKS = { note: ['text', 'string', 'a\nb', 'c\r\n\\n\r'] };
const OLD_DAYS = {
  day: ['date', 'date', '0001-01-01', '1582-10-04', '1582-10-10'],
  moment: ['timestamp(3)', 'timestamp', '0001-01-01 00:00:00', '1582-10-14 23:59:59.999'],
};

/** A database with these tables. Each is `{ name, columns, rows }`, and its first column is the row's number, `id`. */
export function useSources(engine) {
  const db = useDatabase(engine);
  const numbered = EVERY_TYPE[engine].map((column, index) => [`${column[0].match(/\w+/)}_${index}`, column]);
  const withValues = (columns) =>
    Object.entries(columns).map(([name, [type, kind, ...values]]) => ({ name, type, kind, values }));
  const tables = {
    everyType: tableOf('every_type', withValues({ ...Object.fromEntries(numbered), ...PARTITIONS })),
    ...(engine === 'postgres' && {
      long: tableOf(
        'long',
        withValues(LONG).map((column) => ({ ...column, values: column.values[0] })),
      ),
      breaks: tableOf('breaks', withValues(BREAKS)),
      oldDays: tableOf('old_days', withValues(OLD_DAYS)),
    }),
  };
  beforeAll(async () => {
    if (engine === 'postgres') await db.sql("CREATE TYPE mood AS ENUM ('a', 'é b')");
    for (const { name, columns, rows } of Object.values(tables)) {
      const tuples = rows.map((_, row) => columns.map((column) => sqlOf(engine, column, column.values[row])));
      await db.sql(`CREATE TABLE ${name} (${columns.map((column) => `${column.name} ${column.type}`)});
        INSERT INTO ${name} VALUES ${tuples.map((tuple) => `(${tuple})`)}`);
    }
  });
  return { db, ...tables };
}

function tableOf(name, own) {
  // The last row is all NULL.
  const count = Math.max(...own.map(({ values }) => values.length)) + 1;
  const ids = Array.from({ length: count }, (_, row) => String(row));
  const columns = [{ name: 'id', type: 'integer PRIMARY KEY', kind: 'integer', values: ids }, ...own];
  const rows = ids.map((_, row) => columns.map(({ values }) => values[row]?.value ?? values[row] ?? null));
  return { name, columns, rows: spelled(columns, rows) };
}

function sqlOf(engine, { type, kind }, value) {
  if (value === undefined || value === null) return 'NULL';
  if (value.sql) return value.sql;
  if (Array.isArray(value))
    return `ARRAY[${value.map((item) => sqlOf(engine, { kind: kind.slice(0, -2) }, item))}]::${type}`;
  const hex = Buffer.from(value, kind === 'binary' ? 'base64' : 'utf8').toString('hex');
  if (engine === 'postgres') return kind === 'binary' ? `'\\x${hex}'` : `$v$${value}$v$`;
  return kind === 'binary' ? `X'${hex}'` : `CONVERT(X'${hex}' USING utf8mb4)`;
}

const withoutZeros = (text) => (text.includes('.') ? text.replace(/\.?0*$/, '') : text);
const float = (text) => Number(text.replace(/inf$/, 'Infinity'));
const SPELLINGS = {
  boolean: (text) => text.toLowerCase(),
  real: (text) => Math.fround(float(text)),
  double: float,
  decimal: (text) => withoutZeros(text).replace(/^(-?)\./, '$10.'),
  date: (text) => text.replace(/ 00:00:00$/, ''),
  timestamp: (text) => withoutZeros(text.replace(/\+00(:00)?$/, '')),
};

/** An engine's rows in the order of their ids, each value in one spelling that loses none of it. */
export function spelled(columns, rows) {
  const spell = (kind, value) => {
    if (value === null) return null;
    if (kind.endsWith('[]')) return value.map((item) => spell(kind.slice(0, -2), item));
    return (SPELLINGS[kind] ?? String)(String(value));
  };
  return rows
    .map((row) => columns.map(({ kind }, index) => spell(kind, row[index])))
    .sort((left, right) => left[0] - right[0]);
}

/** The first value that differs, by its column's name. */
export function difference({ columns, rows }, found) {
  const read = spelled(columns, found);
  if (read.length !== rows.length) return { rows: read.length, expected: rows.length };
  for (const [id, row] of rows.entries()) {
    const at = row.findIndex((value, index) => !isDeepStrictEqual(value, read[id][index]));
    if (at >= 0) return { id, column: columns[at].name, value: read[id][at], expected: row[at] };
  }
}

/** A table with only some of its columns. */
export function only({ name, columns, rows }, keeps) {
  const kept = (items) => items.filter((_, index) => keeps(columns[index]));
  return { name, columns: kept(columns), rows: rows.map(kept) };
}

export const namesOf = ({ columns }) => columns.map(({ name }) => name);
