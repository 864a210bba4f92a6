// Trino, Spark, Hive's classes and pyarrow on our ORC, and ours on theirs. Each JVM has another zone, and none has UTC.
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { refusal } from '../built/import/support.ts';
import { useAws } from '../support/aws/index.ts';
import { sluiceReport } from '../support/command.ts';
import { uniqueName } from '../support/databases.ts';
import { readRows, saved, writeRows } from '../support/formats.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { firstDifference, tables } from '../support/tables.ts';
import { fitForOrc, patternedTable } from '../unit/formats/orc/support.ts';
import { JAVA_OPTIONS } from './engines/install.ts';
import { startPython } from './engines/python.ts';
import { hiveStatements, startSpark } from './engines/spark.ts';
import { onDoubles, startTrino } from './engines/trino.ts';
import { difference, namesOf, only, spelled, useSources } from './sources.ts';

const SPARK_ZONE = 'America/Los_Angeles';
const MICROSECONDS = { 'hive.timestamp_precision': 'MICROSECONDS' };
const HIVE_CLASSES = { 'spark.sql.hive.convertMetastoreOrc': 'false' };
const inZone = (zone) => [...JAVA_OPTIONS, `-Duser.timezone=${zone}`];

const aws = useAws();
const { db, everyType } = useSources('postgres');
let trino, spark, python, warehouse, trinos;

beforeAll(async () => {
  warehouse = aws.s3.createBucket();
  trinos = scratchDirectory();
  python = startPython('dataframes.py');
  const settings = {
    'spark.driver.extraJavaOptions': inZone(SPARK_ZONE).join(' '),
    'spark.sql.session.timeZone': SPARK_ZONE,
  };
  spark = startSpark({ settings });
  const hive = { 'connector.name': 'hive', 'hive.metastore': 'glue', ...onDoubles(aws.endpoint) };
  const own = {
    'connector.name': 'hive',
    'hive.metastore': 'file',
    'hive.metastore.catalog.dir': `file://${trinos}`,
  };
  [trino] = await Promise.all([
    startTrino({ hive, own }, [...inZone('Asia/Kolkata'), '-Xmx1g']),
    spark.query('SHOW TABLES'),
  ]);
});
afterAll(() => Promise.all([trino?.stop(), spark?.stop(), python?.stop()]));

function importing(source, name, ...flags) {
  const place = ['--hive-import', '--warehouse-dir', warehouse, '--hive-table', name];
  return ['import', ...db.flags, '--table', source, '-m', '1', '--as-orcfile', ...place, ...flags];
}

/** A Glue table, as each engine reads it. Spark has a copy of its files. */
async function open(name) {
  const [location, copy] = [`${warehouse}/${name}`, uniqueName('s')];
  const directory = aws.s3.download(location, scratchDirectory());
  const [table, partitions] = [aws.glue.table('default', name), aws.glue.partitions('default', name)];
  for (const sql of hiveStatements(copy, table, partitions, (path) => path.replace(location, directory)))
    await spark.query(sql);
  return {
    name,
    directory,
    trino: (select, session = MICROSECONDS) => trino.query(select(`hive.default.${name}`), session),
    spark: (select, settings?) => spark.query(select(copy), settings),
    hive: (select) => spark.query(select(copy), HIVE_CLASSES),
  };
}

async function load(source, ...flags) {
  const name = uniqueName('t');
  await sluiceReport(importing(source, name, ...flags));
  return open(name);
}

/** Every engine that is named gives what the source does. */
async function expectAnswer(table, source, select, engines = ['trino', 'spark']) {
  const text = (rows) => rows.map((row) => row.map(String).join()).sort();
  const expected = text(await db.sql(select(source)));
  const answers = await Promise.all(engines.map((engine) => table[engine](select)));
  answers.forEach((rows, at) => expect(text(rows), engines[at]).toEqual(expected));
}

const everyTime = ({ kind }) => kind.startsWith('timestamp');

describe('our files', () => {
  test('hold every type, and refuse the last second of 1969', async () => {
    expect(await refusal(importing(everyType.name, 'refused'))).toMatch(
      /1969-12-31 23:59:59.999.*a second off/,
    );
    const earlier = (text) => text.replaceAll('23:59:59.999', '23:59:58.999');
    const source = { ...everyType };
    source.rows = everyType.rows.map((row) =>
      row.map((value, at) =>
        everyTime(everyType.columns[at]) ? JSON.parse(earlier(JSON.stringify(value))) : value,
      ),
    );
    const moves = everyType.columns
      .filter(everyTime)
      .map(({ name, type }) => `${name} = replace(${name}::text, '23:59:59.999', '23:59:58.999')::${type}`);
    await db.sql(`SET timezone = 'UTC'; UPDATE ${everyType.name} SET ${moves}`);
    const table = await load(everyType.name);
    for (const engine of ['trino', 'spark', 'hive']) {
      const rows = await table[engine]((from) => `SELECT ${namesOf(source)} FROM ${from}`);
      expect(difference(source, rows), engine).toBeUndefined();
    }
    // pyarrow reads ORC's timestamps as nanoseconds, which end in 2262.
    const fitting = only(source, ({ type }) => type !== 'timestamp(3)');
    const rows = await python.call('read_orc', join(table.directory, 'part-m-00000.orc'), namesOf(fitting));
    expect(difference(fitting, rows)).toBeUndefined();
  });

  test('hold old days and times, and filters find them', async () => {
    const times = [
      '0001-01-01 00:00:00',
      '1000-03-01 12:00:00.5',
      '1582-10-04 23:59:59.999',
      '1582-10-15 00:00:00',
      '1883-11-18 11:00:00',
      '1899-12-30 00:00:00.001',
      '1969-12-31 23:59:58.001001',
      '1969-12-31 23:59:59',
      '1970-01-01 00:00:00.000001',
      '2014-12-31 23:59:59.000999',
      '2024-11-03 01:30:00',
      '2024-07-01 12:00:00',
    ];
    // Each has a row group to itself.
    await db.sql(`CREATE TABLE olden AS SELECT n AS id, at::timestamp AS at, at::date AS day
      FROM unnest('{${times}}'::text[]) WITH ORDINALITY AS t (at, n), generate_series(1, 10000) ORDER BY n`);
    const table = await load('olden');
    const columns = ['integer', 'timestamp', 'date'].map((kind) => ({ kind }));
    const distinct = (from) => `SELECT DISTINCT id, at, day FROM ${from}`;
    for (const engine of ['trino', 'spark', 'hive'])
      expect(spelled(columns, await table[engine](distinct)), engine).toEqual(
        spelled(columns, await db.sql(distinct('olden'))),
      );
    const conditions = times.flatMap((at) => [`at = TIMESTAMP '${at}'`, `day = DATE '${at.slice(0, 10)}'`]);
    await expectAnswer(table, 'olden', counts(conditions));
    await db.sql("CREATE TABLE skipped AS SELECT DATE '1582-10-10' AS day");
    expect(await refusal(importing('skipped', 'skipped'))).toMatch(/Spark moves a day/);
  });

  const counts = (conditions) => (from) =>
    conditions
      .map((each, at) => `SELECT ${at}, count(*), sum(id) FROM ${from} WHERE ${each}`)
      .join(' UNION ALL ');

  describe('with five row groups', () => {
    beforeAll(() =>
      db.sql(`CREATE TABLE groups AS SELECT id, id * 100000000000 AS big,
        CASE WHEN id % 7 > 0 AND id < 30000 THEN id % 3 = 0 OR id >= 20000 END AS flag,
        CASE WHEN id % 11 > 0 AND id < 40000 THEN id / 100.0 END::numeric(9,2) AS price,
        (id * 1e20 + 0.5)::numeric(30,1) AS wide,
        CASE id WHEN 15000 THEN 'NaN'::float8 WHEN 25000 THEN '-0' ELSE id + 1 END::float8 AS ratio,
        CASE WHEN id BETWEEN 10000 AND 19999 THEN NULL ELSE id / 4.0 END::real AS single,
        DATE '2000-01-01' + id / 100 AS day,
        TIMESTAMP '1969-12-31 20:00:00.001001' + id * interval '2 s' AS at,
        CASE WHEN id % 5 > 0 THEN 'k' || id / 1000 END AS code,
        repeat('x', 70) || lpad(id::text, 5, '0') AS long_text,
        (ARRAY['a', '😀', 'Ａ', 'aＡ', 'a😀', '', '', '', 'Ａ', 'b'])[id / 10000 * 2 + id % 2 + 1] AS mixed,
        CASE id / 10000 WHEN 0 THEN 'Ａ' ELSE '' END || CASE id % 2 WHEN 0 THEN '😀' ELSE 'Ａ' END AS orders,
        ''::text AS blank, NULL::text AS nothing,
        CASE WHEN id % 13 > 0 AND id < 30000 THEN (ARRAY[id % 2 = 0, NULL, true])[1 : id % 4] END AS flags
        FROM generate_series(0, 44999) AS id`),
    );
    const whole = (
      from,
    ) => `SELECT count(*), sum(id), count(flag), count(CASE WHEN flag THEN id END), sum(price), max(wide),
      count(single), max(day), count(code), max(code), max(long_text), count(mixed), max(blank), count(nothing), count(flags) FROM ${from}`;

    test('are pruned by their statistics, and never wrongly', async () => {
      const table = await load('groups');
      await expectAnswer(
        table,
        'groups',
        counts([
          'big = 1999900000000000',
          'flag',
          'NOT flag',
          'flag IS NULL',
          'price = 199.99',
          'price > 399.98',
          'price IS NULL',
          'wide = 2000000000000000000000000.5',
          'ratio = 0',
          'ratio = 15002',
          'single = 2499.75',
          'single IS NULL',
          "day = DATE '2000-04-10'",
          "at = TIMESTAMP '1969-12-31 20:00:00.001001'",
          "at >= TIMESTAMP '1970-01-01 01:33:18.001001' AND id < 10000",
          "code = 'k9'",
          `long_text = '${'x'.repeat(70)}44999'`,
          "mixed = 'Ａ'",
          "mixed = '😀'",
          "mixed = 'aＡ'",
          "mixed = 'a😀'",
          "orders = 'Ａ'",
          "orders = 'ＡＡ'",
          "orders = 'Ａ😀'",
          "orders = '😀'",
          "blank = ''",
          'nothing IS NULL',
        ]),
      );
      expect(await table.spark((from) => `SELECT id FROM ${from} WHERE ratio = double('NaN')`)).toEqual([
        ['15000'],
      ]);
      const pruning = [
        'big = 2500000000000000',
        'price = 250.00',
        "day = DATE '2000-09-07'",
        "code = 'k44'",
        'ratio = 35000',
        "at = TIMESTAMP '1970-01-01 09:53:20.001001'",
      ];
      for (const condition of pruning) {
        const [[plan]] = await table.trino(
          (from) => `EXPLAIN ANALYZE SELECT id FROM ${from} WHERE ${condition}`,
        );
        const read = Number(/Input: (\d+) rows [^\n]*Filtered/.exec(plan)[1]);
        expect(read, condition).toBeLessThan(30_000);
      }
      // A row of the last group but one stops a query that is given it.
      const guarded = (condition) => (from) =>
        `SELECT count(*) FROM ${from} WHERE CASE id WHEN 20000 THEN raise_error('read') ELSE true END AND ${condition}`;
      const elsewhere = [
        'big = 0',
        'price = 0.01',
        "day = DATE '2000-01-01'",
        'ratio = 44000',
        "at < TIMESTAMP '1969-12-31 21:00:00'",
      ];
      for (const condition of elsewhere)
        await expect(table.spark(guarded(condition)), condition).resolves.toHaveLength(1);
      await expect(
        table.spark(guarded('big = 0'), { 'spark.sql.orc.filterPushdown': 'false' }),
      ).rejects.toThrow(/read/);
    });

    test.each(['none', 'deflate', 'zstd'])('can be entered at any of them (%s)', async (codec) => {
      const table = await load('groups', '--compression-codec', codec);
      const parts = [
        'id >= 10000 AND id < 20000',
        'id >= 20000',
        'id >= 30000 AND id < 40000',
        'id = 5 OR id = 44000',
      ];
      const select = (from) => parts.map((part) => `${whole(from)} WHERE ${part}`).join(' UNION ALL ');
      await expectAnswer(table, 'groups', select);
      const lists = (from) => `SELECT id, flags FROM ${from} WHERE id IN (20002, 20003)`;
      for (const engine of ['trino', 'spark'])
        expect((await table[engine](lists)).map(String), engine).toEqual([
          '20002,true,',
          '20003,false,,true',
        ]);
    });
  });

  test('take new and wider columns in an append, and then a merge', async () => {
    await db.sql(`CREATE TABLE drift (id int PRIMARY KEY, shop text, n smallint, price numeric(10,2), size real, code text);
      INSERT INTO drift VALUES (1, 'a', -7, -1.5, 0.1, 'xyz'), (2, 'b', 8, 2, 0.1, 'é  ')`);
    await sluiceReport(
      importing('drift', 'drift', '--partition-by', 'shop', '--map-column-hive', 'code=char(3)'),
    );
    await db.sql(`ALTER TABLE drift ALTER n TYPE bigint, ALTER price TYPE numeric(21,2), ALTER size TYPE float8, ADD added date;
      INSERT INTO drift VALUES (3, 'a', 5e9, 123456789.12, 0.3, NULL, '2024-02-29')`);
    const select = (from) =>
      `SELECT id, n, price, size, code, added, shop FROM ${from} WHERE n < 6000000001 AND price < 123456790 AND size > 0.1`;
    await sluiceReport(importing('drift', 'drift', '--where', 'id = 3'));
    await expectAnswer(await open('drift'), 'drift', select);
    await db.sql("UPDATE drift SET shop = 'b', n = 6e9 WHERE id = 1");
    await sluiceReport(importing('drift', 'drift', '--where', 'id = 1', '--merge-key', 'id'));
    await expectAnswer(await open('drift'), 'drift', select);
  });

  test('may have no rows', async () => {
    await expectAnswer(
      await load('breaks', '--where', 'false'),
      'breaks',
      (from) => `SELECT note FROM ${from} WHERE id < 0`,
    );
  });
});

describe('pyarrow', () => {
  /** Its nanoseconds cover 292 years on either side of 1970. */
  const near = (value) =>
    Array.isArray(value) ? value.map(near) : value === null ? null : value % 9_000_000_000_000_000n;
  const samples = [...fc.sample(tables, { seed: 1, numRuns: 100 }), patternedTable(25_000)].map(
    ({ fields, rows }) => {
      const isTime = fields.map(({ type }) => (type.element ?? type).kind === 'timestamp');
      return { fields, rows: rows.map((row) => row.map((value, at) => (isTime[at] ? near(value) : value))) };
    },
  );
  const asParquet = async (fields, rows) =>
    saved(await writeRows({ name: 'parquet', codec: 'none' }, fields, rows));

  test('reads random tables of ours as it reads their Parquet', async () => {
    for (const [at, { fields, rows: given }] of samples.entries()) {
      const [rows, codec] = [fitForOrc(fields, given), ['none', 'snappy', 'deflate', 'zstd'][at % 4]];
      const path = saved(await writeRows({ name: 'orc', codec }, fields, rows));
      expect(await python.call('differs', path, await asParquet(fields, rows)), `table ${at}`).toBeNull();
    }
  });

  test.each([
    { compression: 'uncompressed', file_version: '0.11', dictionary_key_size_threshold: 1 },
    { compression: 'zlib', compression_strategy: 'compression', dictionary_key_size_threshold: 0.8 },
    { compression: 'lz4', stripe_size: 65_536, bloom_filter_columns: [1] },
    { compression: 'zstd' },
  ])('writes random tables that we read (%j)', async (options) => {
    for (const { fields, rows } of samples) {
      const path = saved(Buffer.alloc(0));
      await python.call('parquet_to_orc', await asParquet(fields, rows), path, options);
      expect(firstDifference(await readRows('orc', path), rows)).toBeUndefined();
    }
  });
});

describe('we export', () => {
  /** Each column's type in PostgreSQL, its value there, and its expression in Spark and in Trino. `n` counts the rows. */
  const COLUMNS = {
    n: ['int', 'n'],
    outlier: ['bigint', 'CASE WHEN n % 100 = 7 THEN n * 1000000000 ELSE n * 7 % 23 - 40 END'],
    falling: ['bigint', '9000000000000 - n * n'],
    flag: ['boolean', 'CASE WHEN n % 5 > 0 THEN n % 3 = 0 END'],
    small: ['smallint', 'CAST(n % 200 - 100 AS smallint)'],
    ratio: ['float8', 'CAST(n AS float8) / 8', 'CAST(n AS double) / 8'],
    price: ['numeric', 'CAST(n * 0.25 - 9 AS decimal(9,2))'],
    wide: ['numeric', 'CAST(n * -1000000000000000000.5 AS decimal(38,12))'],
    code: ['text', "CASE n % 4 WHEN 0 THEN 'Zoë 😀' WHEN 1 THEN '' WHEN 2 THEN 'a' END"],
    padded: ['char(4)', "CAST('ab' AS char(4))"],
    bounded: ['text', 'CAST(n AS varchar(9))'],
    day: [
      'date',
      "CASE n % 3 WHEN 0 THEN DATE '1000-01-01' WHEN 1 THEN DATE '1582-10-04' ELSE DATE '9999-12-31' END",
    ],
    at: [
      'timestamp',
      `CASE n % 6 WHEN 0 THEN TIMESTAMP '2024-07-01 07:05:00.000001' WHEN 1 THEN TIMESTAMP '2024-01-01 00:00:00.12'
        WHEN 2 THEN TIMESTAMP '1960-01-01 00:00:00.000500' WHEN 3 THEN TIMESTAMP '1960-07-01 00:00:00.5'
        WHEN 4 THEN TIMESTAMP '1850-01-01 00:00:00' ELSE TIMESTAMP '1000-01-01 12:00:00.25' END`,
    ],
    bytes: ['bytea', "'\\x00ff'::bytea", "X'00ff'"],
    numbers: ['int[]', 'ARRAY[n, NULL]', 'array(n, NULL)', 'ARRAY[n, NULL]'],
    nested: [
      'jsonb',
      `CASE WHEN n % 4 > 0 THEN jsonb_build_object('a', n, 'm', '{"1": [1.50, null], "2": []}'::jsonb, 't', '2024-07-01T07:05:00.5') END`,
      "CASE WHEN n % 4 > 0 THEN named_struct('a', n, 'm', map(1, array(1.50, NULL), 2, array()), 't', TIMESTAMP '2024-07-01 07:05:00.5') END",
      `CASE WHEN n % 4 > 0 THEN CAST(ROW(n, MAP(ARRAY[1, 2], ARRAY[ARRAY[1.50, NULL], ARRAY[]]), TIMESTAMP '2024-07-01 07:05:00.5')
        AS ROW(a int, m map(int, array(decimal(3,2))), t timestamp(6))) END`,
    ],
  };
  const ROWS = 3000;
  const selected = (place, columns = COLUMNS) =>
    Object.entries(columns).map(([name, forms]) => `${forms[place] ?? forms.at(-1)} AS ${name}`);
  const inSpark = (columns) =>
    `SELECT ${selected(2, columns)} FROM (SELECT int(id) AS id, id AS n FROM range(0, ${ROWS}, 1, 1))`;

  async function expectExported(flags, columns = COLUMNS) {
    const table = uniqueName('e');
    await db.sql(
      `CREATE TABLE ${table} (${Object.entries(columns).map(([name, [type]]) => `${name} ${type}`)})`,
    );
    await sluiceReport(['export', ...db.flags, '--table', table, ...flags]);
    const typed = Object.entries(columns).map(([, [type, value]]) => `(${value})::${type}`);
    const expected = `SELECT ${typed} FROM generate_series(0::bigint, ${ROWS - 1}) AS n`;
    expect(
      await db.sql(
        `(TABLE ${table} EXCEPT ALL ${expected}) UNION ALL (${expected} EXCEPT ALL TABLE ${table}) ORDER BY 1 LIMIT 4`,
      ),
    ).toEqual([]);
  }

  test.each([
    ['lz4', { 'orc.write.format': '0.11' }],
    ['zstd', { 'orc.encoding.strategy': 'COMPRESSION', 'orc.compress.size': '1024' }],
  ])("Spark's files (%s, %j)", async (compression, more) => {
    const directory = join(scratchDirectory(), 'out');
    const columns = {
      ...COLUMNS,
      instant: [
        'timestamptz',
        "'1850-01-01 00:00:00Z'::timestamptz + n * interval '720 hours'",
        'timestamp_seconds(n * 720 * 3600 - 3786825600)',
      ],
      naive: ['timestamp', "'1969-12-31 23:59:59.999999'", "TIMESTAMP_NTZ '1969-12-31 23:59:59.999999'"],
      span: ['interval', "'25:00:00.5'", "INTERVAL '1 01:00:00.5' DAY TO SECOND"],
    };
    const options = Object.entries({ compression, ...more }).map(([key, value]) => `'${key}' '${value}'`);
    await spark.query(
      `INSERT OVERWRITE DIRECTORY '${directory}' USING orc OPTIONS (${options}) ${inSpark(columns)}`,
    );
    await expectExported(['--export-dir', directory], columns);
  });

  test("the files of Hive's classes, whose columns may be only numbered", async () => {
    const directory = join(scratchDirectory(), 'out');
    const numbered = Object.keys(COLUMNS).map((name, at) => `${name} AS _col${at}`);
    await spark.query(
      `CREATE TABLE numbered STORED AS ORC LOCATION '${directory}' AS SELECT ${numbered} FROM (${inSpark(COLUMNS)})`,
      HIVE_CLASSES,
    );
    await expectExported(['--export-dir', directory]);
  });

  test("Trino's table", async () => {
    await trino.query('CREATE SCHEMA own.shop');
    await trino.query(
      `CREATE TABLE own.shop.theirs WITH (format = 'ORC')
      AS SELECT ${selected(3)} FROM UNNEST(sequence(0, ${ROWS - 1})) AS t (n)`,
      { 'own.timestamp_precision': 'MICROSECONDS' },
    );
    await expectExported(['--export-dir', join(trinos, 'shop/theirs')]);
  });

  test("pyarrow's files", async () => {
    const [ours, theirs] = [join(scratchDirectory(), 'ours'), scratchDirectory()];
    const { nested: _nested, at: _at, ...columns } = COLUMNS;
    const query = `SELECT ${Object.entries(columns).map(([name, [, value]]) => `${value} AS ${name}`)}
      FROM generate_series(0::bigint, ${ROWS - 1}) AS n WHERE $CONDITIONS`;
    await sluiceReport([
      'import',
      ...db.flags,
      '--query',
      query,
      '-m',
      '1',
      '--as-parquetfile',
      '--target-dir',
      ours,
    ]);
    await python.call('parquet_to_orc', join(ours, 'part-m-00000.parquet'), join(theirs, '000000_0'), {
      compression: 'snappy',
    });
    await expectExported(['--export-dir', theirs], columns);
  });

  test('but not LZO', async () => {
    const directory = join(scratchDirectory(), 'out');
    await spark.query(
      `INSERT OVERWRITE DIRECTORY '${directory}' USING orc OPTIONS (compression 'lzo') SELECT 1 AS id`,
    );
    expect(await refusal(['export', ...db.flags, '--table', 'breaks', '--export-dir', directory])).toMatch(
      /The codec LZO cannot be read/,
    );
  });
});
