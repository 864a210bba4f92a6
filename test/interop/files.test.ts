// Plain directories, read with no catalog.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sluiceReport } from '../support/command.ts';
import { duck } from '../support/duckdb.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { startPython } from './engines/python.ts';
import { SPARK_AVRO, startSpark } from './engines/spark.ts';
import { difference, namesOf, only, useSources } from './sources.ts';

/** Spark 3's defaults, under which it refuses old days unless the file names its calendar. */
const REBASE_MODES = Object.fromEntries(
  ['parquet.datetime', 'parquet.int96', 'avro.datetime'].map((kind) => [
    `spark.sql.${kind}RebaseModeInRead`,
    'EXCEPTION',
  ]),
);

const sources = { postgres: useSources('postgres'), mysql: useSources('mysql') };
const { db, long, breaks, oldDays } = sources.postgres;
let spark, python;

beforeAll(async () => {
  spark = startSpark({ packages: [SPARK_AVRO], settings: REBASE_MODES });
  python = startPython('dataframes.py');
  await duck(`LOAD '${await python.call('duckdb_extension', 'avro')}'`);
});
afterAll(() => Promise.all([spark?.stop(), python?.stop()]));

async function load(database, { name }, ...flags) {
  const directory = join(scratchDirectory(), name);
  await sluiceReport([
    'import',
    ...database.flags,
    '--table',
    name,
    '-m',
    '1',
    '--target-dir',
    directory,
    ...flags,
  ]);
  return directory;
}

async function inDuckDb(from, { columns }) {
  const text = (name, kind) => {
    if (kind.endsWith('[]')) return `[${text('item', kind.slice(0, -2))} FOR item IN ${name}]`;
    return kind === 'binary' ? `base64(${name})` : `${name}::varchar`;
  };
  // As JSON, because DuckDB's client drops a BOM from the start of a string.
  const rows = await duck(
    `SELECT json_array(${columns.map(({ name, kind }) => text(name, kind))}) FROM ${from}`,
  );
  return rows.map(([json]) => JSON.parse(json));
}

const inSpark = (format) => (directory, table) =>
  spark.query(`SELECT ${namesOf(table)} FROM ${format}.\`${directory}\``);
const inPython = (reader) => (directory, table) =>
  python.call(reader, join(directory, 'part-m-00000.parquet'), namesOf(table));

const READERS = {
  parquet: {
    spark: inSpark('parquet'),
    duckdb: (directory, table) => inDuckDb(`read_parquet('${directory}/*.parquet')`, table),
    pyarrow: inPython('pyarrow'),
    fastparquet: inPython('fastparquet'),
  },
  avro: {
    spark: inSpark('avro'),
    duckdb: (directory, table) => inDuckDb(`read_avro('${directory}/*.avro')`, table),
  },
};

async function expectRead(format, directory, whole, readers = Object.keys(READERS[format])) {
  for (const reader of readers) {
    const table = reader === 'fastparquet' ? only(whole, fitsNumpy) : whole;
    expect(difference(table, await READERS[format][reader](directory, table)), reader).toBeUndefined();
  }
}

/**
 * Whatever wrote them, fastparquet gives decimals as floats, NULL as NaN and dates in nanoseconds, loses lists of
 * strings that have no dictionary, and leaves timestamps in lists as numbers.
 */
const fitsNumpy = ({ kind }) => !/^(decimal|real|double|date|string\[|timestamp\[)/.test(kind);

describe.each([
  ['parquet', '--as-parquetfile', ['spark', 'duckdb', 'pyarrow', 'fastparquet']],
  // DuckDB does not know Avro's timestamps with no zone.
  ['avro', '--as-avrodatafile', ['spark']],
])('%s', (format, flag, readers) => {
  test.each(Object.keys(sources))('holds every type of %s', async (engine) => {
    const { db: database, everyType } = sources[engine];
    await expectRead(format, await load(database, everyType, flag), everyType, readers);
  });

  test.each(['none', 'gzip', 'snappy', 'zstd'])('is compressed with %s', async (codec) => {
    await expectRead(format, await load(db, long, flag, '--compression-codec', codec), long, readers);
  });

  test('holds days before 1582', async () => {
    await expectRead(format, await load(db, oldDays, flag), oldDays, readers.slice(0, 3));
  });
});

test.each(Object.keys(sources))('DuckDB reads an Avro table of %s', async (engine) => {
  const { db: database, everyType } = sources[engine];
  const warehouse = scratchDirectory();
  const flags = ['--hive-import', '--warehouse-dir', warehouse, '--as-avrodatafile', '-z'];
  await sluiceReport(['import', ...database.flags, '--table', everyType.name, ...flags]);
  // It gives the decimals of Hive's form as their bytes.
  const table = only(everyType, ({ kind }) => !kind.startsWith('decimal'));
  await expectRead('avro', join(warehouse, table.name), table, ['duckdb']);
});

test('legacy Parquet is read by newer readers too', async () => {
  const flags = ['--as-parquetfile', '--legacy-parquet'];
  await expectRead('parquet', await load(db, long, ...flags), long);
  for (const table of [sources.postgres.everyType, oldDays])
    await expectRead('parquet', await load(db, table, ...flags), table, ['spark', 'duckdb']);
});

test.each([
  ['none', breaks],
  ['gzip', long],
  ['zstd', long],
])('text with the codec %s is RFC 4180', async (codec, table) => {
  const directory = await load(db, table, '--compression-codec', codec);
  const strings = namesOf(table).map((name) => `${name} string`);
  await spark.query(`CREATE OR REPLACE TEMPORARY VIEW lines (${strings}) USING csv
    OPTIONS (path '${directory}', multiLine true, escape '"', nullValue 'null')`);
  expect(difference(table, await spark.query('TABLE lines')), 'spark').toBeUndefined();
  const options = `header = false, nullstr = 'null', all_varchar = true, names = ${JSON.stringify(namesOf(table))}`;
  const from = `read_csv('${directory}/part-*', ${options.replaceAll('"', "'")})`;
  expect(difference(table, await inDuckDb(from, table)), 'duckdb').toBeUndefined();
});
