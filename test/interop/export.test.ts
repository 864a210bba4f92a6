import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sluiceReport } from '../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../support/databases.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { SPARK_AVRO, startSpark } from './engines/spark.ts';

/** Each column's type in Spark, in PostgreSQL and in MySQL, and its values. */
const COLUMNS = {
  s: ['string', 'text', 'text', 'a', '', ' Zoë 😀 ', 'null', '"a", \'b\'', 'a\\b'],
  breaks: ['string', 'text', 'text', 'a\nb', 'a\x01b'],
  flag: ['boolean', 'boolean', 'boolean', 'true', 'false'],
  tiny: ['tinyint', 'smallint', 'tinyint', '-128', '127'],
  n: ['int', 'bigint', 'int', '2147483647', '-2147483648'],
  big: ['bigint', 'bigint', 'bigint', '-9223372036854775808', '9007199254740993'],
  r: ['float', 'real', 'float', '0.1', '-1.5E10'],
  d: ['double', 'float8', 'double', '0.30000000000000004', '1.5E-300'],
  money: ['decimal(9,2)', 'numeric(9,2)', 'decimal(9,2)', '-0.01', '1234567.80', '0'],
  middling: ['decimal(18,4)', 'numeric', 'decimal(20,6)', '-99999999999999.9999'],
  wide: ['decimal(38,12)', 'numeric(38,12)', 'decimal(38,12)', '-12345678901234567890123456.123456789012'],
  day: ['date', 'date', 'date', '1969-12-31', '1900-01-01', '9999-12-31'],
  old_day: ['date', 'date', 'date', '1000-01-01', '1582-10-04'],
  ts: [
    'timestamp',
    'timestamp',
    'datetime(6)',
    '2024-03-09 07:05:00',
    '1969-12-31 23:59:59.999',
    '9999-12-31',
  ],
  micros: ['timestamp', 'timestamptz', 'timestamp(6) NULL', '2024-10-27 00:30:00.123456'],
  naive: ['timestamp_ntz', 'timestamp', 'datetime(6)', '1900-01-01 00:00:00.000001'],
  b: ['binary', 'bytea', 'blob', '00FF0A01', '', '41424344'],
  numbers: ['array<int>', 'int[]', undefined, '[1,null,-3]', '[]'],
  region: ['string', 'text', 'text', 'a/b', '9:30', '9%3A30', 'Zoë x', 'a=b'],
  since: ['date', 'date', 'date', '2024-02-29', '2024-02-29'],
};
const ROWS = Array.from({ length: 7 }, (_, row) =>
  Object.values(COLUMNS).map(([, , , ...values]) => values[row] ?? null),
);
const COPIES = 1000;

const parquet = (settings, options = {}) => ({
  format: 'parquet',
  settings,
  options: { 'parquet.page.row.count.limit': '2000', ...options },
});
const stamps = (type) => ({ 'spark.sql.parquet.outputTimestampType': type });
const compression = (codec) => parquet({}, { compression: codec });
const v2 = { 'parquet.writer.version': 'v2' };
const NOT_IN_HIVE = ['naive'];
const IN_UTC = ['--input-time-zone', 'UTC'];
const hiveText = [
  '--input-fields-terminated-by',
  '\\001',
  '--input-null-string',
  '\\\\N',
  '--input-null-non-string',
  '\\\\N',
];
/** Text that no table describes has no way to tell binaries and lists. */
const NOT_IN_TEXT = [...NOT_IN_HIVE, 'b', 'numbers'];
const WAYS = {
  int96: parquet(stamps('INT96')),
  micros: parquet(stamps('TIMESTAMP_MICROS')),
  millis: { ...parquet(stamps('TIMESTAMP_MILLIS')), without: ['micros', 'naive'] },
  v2_pages: parquet({}, v2),
  v2_no_dictionary: parquet(stamps('TIMESTAMP_MICROS'), { ...v2, 'parquet.enable.dictionary': 'false' }),
  full_dictionary: parquet({}, { 'parquet.dictionary.page.size': '1024' }),
  legacy_format: parquet({ 'spark.sql.parquet.writeLegacyFormat': 'true' }),
  julian_calendar: parquet({ 'spark.sql.parquet.datetimeRebaseModeInWrite': 'LEGACY' }),
  uncompressed: compression('none'),
  gzip: compression('gzip'),
  zstd: compression('zstd'),
  lz4: compression('lz4'),
  lz4_raw: compression('lz4_raw'),
  partitioned: { ...parquet({}), partitions: ['region', 'since'] },
  ...Object.fromEntries(
    ['snappy', 'deflate', 'bzip2', 'xz', 'zstandard'].map((codec) => [
      `avro_${codec}`,
      { format: 'avro', options: { compression: codec } },
    ]),
  ),
  hive_parquet: {
    hive: 'STORED AS PARQUET',
    settings: { 'spark.sql.hive.convertMetastoreParquet': 'false' },
    without: NOT_IN_HIVE,
    flags: IN_UTC,
  },
  // Nothing in this file says that it counts old days on the Julian calendar. Spark cannot put a tinyint in it.
  hive_avro: {
    hive: 'STORED AS AVRO',
    without: [...NOT_IN_HIVE, 'micros', 'tiny', 'old_day'],
    flags: IN_UTC,
  },
  hive_text: { hive: 'STORED AS TEXTFILE', without: [...NOT_IN_TEXT, 'breaks'], flags: hiveText },
  hive_partitioned_text: {
    hive: 'STORED AS TEXTFILE PARTITIONED BY (region, since)',
    settings: { 'hive.exec.dynamic.partition.mode': 'nonstrict' },
    without: [...NOT_IN_TEXT, 'breaks'],
    flags: hiveText,
  },
  hive_sequencefile: { hive: 'STORED AS SEQUENCEFILE', without: [...NOT_IN_TEXT, 'breaks'], flags: hiveText },
  csv: {
    format: 'csv',
    options: {
      header: 'true',
      compression: 'gzip',
      nullValue: 'NULL',
      ignoreLeadingWhiteSpace: 'false',
      ignoreTrailingWhiteSpace: 'false',
      escape: '"',
    },
    without: [...NOT_IN_TEXT, 'micros'],
    flags: [
      '--input-optionally-enclosed-by',
      '"',
      '--input-null-string',
      'NULL',
      '--input-null-non-string',
      'NULL',
    ],
  },
};

let directory;

beforeAll(async () => {
  directory = scratchDirectory();
  const columns = Object.fromEntries(Object.entries(COLUMNS).map(([name, [type]]) => [name, type]));
  const spark = startSpark({ packages: [SPARK_AVRO] });
  await spark.write({ directory, columns, rows: ROWS, copies: COPIES, ways: WAYS }).finally(spark.stop);
});

describe.each(ENGINES)('into %s', (engine) => {
  const db = useDatabase(engine);
  const postgres = engine === 'postgres';
  const typeOf = (name) => COLUMNS[name][postgres ? 1 : 2];
  const names = Object.keys(COLUMNS).filter(typeOf);

  function literal(name, value) {
    if (value === null) return 'NULL';
    if (name === 'flag') return value;
    if (name === 'b') return postgres ? `'\\x${value}'` : `X'${value}'`;
    if (name === 'numbers') return `'{${value.slice(1, -1)}}'`;
    return postgres ? `$v$${value}$v$` : `CONVERT(X'${Buffer.from(value).toString('hex')}' USING utf8mb4)`;
  }

  async function createTable(columns) {
    const table = uniqueName('t');
    await db.sql(`CREATE TABLE ${table} (id int, ${columns.map((name) => `${name} ${typeOf(name)}`)})`);
    return table;
  }

  test.each(Object.keys(WAYS))('%s', async (way) => {
    const { without = [], flags = [] } = WAYS[way];
    const columns = names.filter((name) => !without.includes(name));
    const [table, expected] = [await createTable(columns), await createTable(columns)];
    const tuples = ROWS.map((row) =>
      columns.map((name) => literal(name, row[Object.keys(COLUMNS).indexOf(name)])),
    );
    await db.sql(`${postgres ? "SET timezone = 'UTC'" : "SET time_zone = '+00:00'"};
      INSERT INTO ${expected} VALUES ${tuples.map((tuple) => `(0, ${tuple})`)}`);

    const chosen = postgres ? [] : ['--columns', ['id', ...columns].join()];
    await sluiceReport([
      'export',
      ...db.flags,
      '--table',
      table,
      '--export-dir',
      join(directory, way),
      ...chosen,
      ...flags,
    ]);

    const list = columns.map((name) => (name === 'b' && !postgres ? 'hex(b)' : name));
    const distinct = async (from, counts) =>
      (await db.sql(`SELECT ${counts}, ${list} FROM ${from} GROUP BY ${list}`)).sort();
    expect(await distinct(table, 'count(*), count(DISTINCT id)')).toEqual(
      await distinct(expected, `${COPIES}, ${COPIES}`),
    );
  });
});
