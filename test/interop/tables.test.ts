// Trino reads our tables from the Glue and S3 doubles. Spark reads copies of their files, by the same definitions.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { refusal } from '../built/import/support.ts';
import { useAws } from '../support/aws/index.ts';
import { sluiceReport } from '../support/command.ts';
import { uniqueName } from '../support/databases.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { hiveStatements, startSpark } from './engines/spark.ts';
import { onDoubles, startTrino } from './engines/trino.ts';
import { difference, namesOf, only, PARTITION_COLUMNS, spelled, useSources } from './sources.ts';

const FORMATS = {
  parquet: ['--as-parquetfile'],
  legacy: ['--as-parquetfile', '--legacy-parquet'],
  avro: ['--as-avrodatafile'],
  text: ['--as-textfile'],
  sequencefile: ['--as-sequencefile'],
};
const MICROSECONDS = { 'hive.timestamp_precision': 'MICROSECONDS' };
const HIVE_CLASSES = { 'spark.sql.hive.convertMetastoreParquet': 'false' };

const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__';

const aws = useAws();
const sources = { postgres: useSources('postgres'), mysql: useSources('mysql') };
const { db, everyType, long, breaks, oldDays } = sources.postgres;
let trino, spark, warehouse;

beforeAll(async () => {
  warehouse = aws.s3.createBucket();
  spark = startSpark();
  trino = await startTrino({
    hive: { 'connector.name': 'hive', 'hive.metastore': 'glue', ...onDoubles(aws.endpoint) },
  });
});
afterAll(() => Promise.all([trino?.stop(), spark?.stop()]));

const importing = (database, source, name, ...flags) => [
  'import',
  ...database.flags,
  '--table',
  source,
  '--hive-import',
  '--warehouse-dir',
  warehouse,
  '--hive-table',
  name,
  ...flags,
];

async function load(database, source, ...flags) {
  const name = uniqueName('t');
  await sluiceReport(importing(database, source, name, ...flags));
  return name;
}

/** Gives Spark the table as it is now, under a new name. */
async function inSpark(name) {
  const [location, copy] = [`${warehouse}/${name}`, uniqueName('s')];
  const directory = aws.s3.download(location, scratchDirectory());
  const [table, partitions] = [aws.glue.table('default', name), aws.glue.partitions('default', name)];
  for (const sql of hiveStatements(copy, table, partitions, (path) => path.replace(location, directory)))
    await spark.query(sql);
  return copy;
}

const READERS = {
  trino: (name, select) => trino.query(select(`hive.default.${name}`), MICROSECONDS),
  spark: async (name, select) => spark.query(select(await inSpark(name))),
  hive: async (name, select) => spark.query(select(await inSpark(name)), HIVE_CLASSES),
};

async function expectRead(name, table, readers = ['trino', 'spark']) {
  for (const reader of readers) {
    const rows = await READERS[reader](name, (from) => `SELECT ${namesOf(table)} FROM ${from}`);
    expect(difference(table, rows), reader).toBeUndefined();
  }
}

async function expectAnswer(name, select, expected) {
  for (const reader of ['trino', 'spark'])
    expect(await READERS[reader](name, select), reader).toEqual(expected);
}

describe.each(Object.keys(FORMATS))('%s', (format) => {
  const flags = FORMATS[format];

  test.each(Object.keys(sources))('holds every type of %s, in partitions', async (engine) => {
    const { db: database, everyType: table } = sources[engine];
    const partitions = PARTITION_COLUMNS.flatMap((column) => ['--partition-by', column]);
    const name = await load(database, table.name, ...flags, ...partitions);
    await expectRead(name, table, flags.includes('--as-parquetfile') ? ['trino', 'spark'] : ['trino']);
    if (format !== 'parquet') {
      // With Hive's classes Spark gives no NULL for a partition, in its own tables either.
      const column = (own) =>
        PARTITION_COLUMNS.includes(own) ? `nullif(string(${own}), '${NULL_PARTITION}')` : own;
      const sql = `SELECT ${namesOf(table).map(column)} FROM ${await inSpark(name)}`;
      const rows = await spark.query(sql, { ...HIVE_CLASSES, 'spark.sql.ansi.enabled': 'false' });
      expect(difference(table, rows), 'hive').toBeUndefined();
    }
    const filtered = (from) => `SELECT id FROM ${from} WHERE region = '9%3A30' AND since < DATE '1900-01-01'`;
    await expectAnswer(name, filtered, [['2']]);
  });

  test('is read by Trino at its default precision, to the millisecond', async () => {
    const name = await load(db, everyType.name, ...flags);
    const table = only(everyType, ({ type }) => !/^timestamp(tz)?(\[]|$)/.test(type));
    const all = await trino.query(`SELECT * FROM hive.default.${name}`);
    const rows = only({ ...everyType, rows: all }, (column) => table.columns.includes(column)).rows;
    expect(difference(table, rows)).toBeUndefined();
  });

  const codecs = format === 'legacy' ? ['snappy'] : ['none', 'gzip', 'deflate', 'snappy', 'zstd'];
  test.each(codecs)('is compressed with %s', async (codec) => {
    const name = await load(db, long.name, ...flags, '--compression-codec', codec);
    // Hadoop's zstd is native code, which pyspark comes without.
    const needsNative = codec === 'zstd' && (format === 'text' || format === 'sequencefile');
    await expectRead(name, long, ['trino', ...(needsNative ? [] : [format === 'legacy' ? 'hive' : 'spark'])]);
  });

  test('may have no rows', async () => {
    const name = await load(db, everyType.name, ...flags, '-z', '--where', 'false');
    await expectRead(name, { ...everyType, rows: [] });
  });

  test.each([
    ['whole', []],
    ['partitioned', ['--partition-by', 'shop']],
  ])('a %s table takes new and wider columns in an append, and then a merge', async (_, partitions) => {
    const source = uniqueName('drift');
    await db.sql(`CREATE TABLE ${source} (id int PRIMARY KEY, shop text, n smallint, price numeric(10,2), at timestamp);
      INSERT INTO ${source} VALUES (1, 'a', -7, -1.5, '2024-01-01 00:00:00.000001'), (2, 'b', 8, 2, NULL)`);
    const name = await load(db, source, ...flags, ...partitions);
    await db.sql(`ALTER TABLE ${source} ALTER n TYPE bigint, ALTER price TYPE numeric(11,2), ADD "Added On" date;
      INSERT INTO ${source} VALUES (3, 'a', 5e9, 123456789.12, NULL, '2024-02-29')`);
    const expectSource = async () => {
      const kinds = ['integer', 'integer', 'decimal', 'timestamp', 'date', 'string'];
      const rows = await db.sql(`SELECT id, n, price, at, "Added On", shop FROM ${source}`);
      const added = aws.glue.table('default', name).StorageDescriptor.Columns.at(-1).Name;
      for (const [reader, quote] of Object.entries({ trino: '"', spark: '`' })) {
        const select = (from) => `SELECT id, n, price, at, ${quote}${added}${quote}, shop FROM ${from}`;
        const columns = kinds.map((kind) => ({ kind }));
        expect(spelled(columns, await READERS[reader](name, select)), reader).toEqual(spelled(columns, rows));
      }
      const count = (from) => `SELECT count(*) FROM ${from} WHERE n < 5000000000 AND price < 123456789.12`;
      await expectAnswer(name, count, await db.sql(count(source)));
    };
    await sluiceReport(importing(db, source, name, '--where', 'id = 3'));
    await expectSource();
    await db.sql(
      `UPDATE ${source} SET shop = 'b', n = 6e9 WHERE id = 1; INSERT INTO ${source} VALUES (4, 'c')`,
    );
    await sluiceReport(importing(db, source, name, '--where', 'id IN (1, 4)', '--merge-key', 'id'));
    await expectSource();
  });
});

test.each([
  ['--fields-terminated-by', '\\t', '--null-string', '\\\\N', '--null-non-string', ''],
  ['--fields-terminated-by', '\\002', '--escaped-by', '~'],
  ['--mysql-delimiters'],
])('a text table takes %s %s', async (...flags) => {
  await expectRead(await load(db, everyType.name, ...flags), everyType);
});

test.each(['parquet', 'avro', 'sequencefile'])('%s holds line breaks', async (format) => {
  await expectRead(await load(db, breaks.name, ...FORMATS[format]), breaks);
});

test('a text table holds line breaks once they are replaced', async () => {
  const name = await load(db, breaks.name, '--hive-delims-replacement', '_');
  await expectAnswer(name, (from) => `SELECT note FROM ${from} WHERE id = 0`, [['a_b']]);
});

test.each(['parquet', 'legacy'])('%s holds days before 1582', async (format) => {
  await expectRead(await load(db, oldDays.name, ...FORMATS[format]), oldDays);
});

test.each(['avro', 'text', 'sequencefile'])('%s holds days before 1582 as text', async (format) => {
  expect(await refusal(importing(db, oldDays.name, 'old', ...FORMATS[format]))).toMatch(/Spark moves a day/);
  const name = await load(
    db,
    oldDays.name,
    ...FORMATS[format],
    '--map-column-java',
    'day=String,moment=String',
  );
  await expectRead(name, oldDays);
});

test('a char(n) of an Avro table may end in a space', async () => {
  const source = uniqueName('padded');
  await db.sql(`CREATE TABLE ${source} AS SELECT 'a '::text AS code`);
  const name = await load(db, source, '--as-avrodatafile', '--map-column-hive', 'code=char(3)');
  await expectAnswer(name, (from) => `SELECT code FROM ${from}`, [['a ']]);
});

test("Hive 2.3's classes cannot read the decimals and timestamps of the usual Parquet", async () => {
  const name = await load(db, long.name, '--as-parquetfile');
  for (const column of ['amount', 'moment'])
    await expect(READERS.hive(name, (from) => `SELECT ${column} FROM ${from}`)).rejects.toThrow(
      /job aborted/i,
    );
});

test("Trino shows the source's comments", async () => {
  await db.sql("COMMENT ON TABLE breaks IS 'Notes'; COMMENT ON COLUMN breaks.note IS 'One, or Zoë''s'");
  const name = await load(db, breaks.name, '--as-parquetfile');
  const [[definition]] = await trino.query(`SHOW CREATE TABLE hive.default.${name}`);
  expect(definition).toMatch(/note varchar COMMENT (U&)?'One, or Zo(ë|\\00EB)''s'\s+\)\s+COMMENT 'Notes'/);
});
