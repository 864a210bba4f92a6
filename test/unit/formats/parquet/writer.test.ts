import fc from 'fast-check';
import parquetjs from 'parquetjs-lite';
import { describe, expect, test } from 'vitest';
import { typeName } from '../../../../core/batch/types.ts';
import { duck } from '../../../support/duckdb.ts';
import { duckValues, readRows, saved, writeRows } from '../../../support/formats.ts';
import {
  decimal,
  fieldsOf,
  firstDifference,
  list,
  sampleRows,
  SCALARS,
  TYPES,
  valuesOf,
} from '../../../support/tables.ts';

const SNAPPY = { name: 'parquet', codec: 'snappy' };

/** Writes rows, and expects them back from DuckDB and from our own reader. */
async function roundTrip(fields, rows, format = SNAPPY, batchRows = 1000) {
  const bytes = await writeRows(format, fields, rows, batchRows);
  const path = saved(bytes);
  expect(firstDifference(await duckValues(`FROM '${path}'`), rows)).toBeUndefined();
  expect(firstDifference(await readRows('parquet', bytes), rows)).toBeUndefined();
  return path;
}

function column(type, values) {
  return roundTrip(
    fieldsOf([type]),
    values.map((value) => [value]),
  );
}

const series = (length, valueAt) => Array.from({ length }, (_, index) => valueAt(index));
const metadata = (path, columns) => duck(`SELECT ${columns} FROM parquet_metadata('${path}')`);
const encodings = async (path) => (await metadata(path, 'encodings'))[0][0];

test.each(['none', 'snappy', 'gzip', 'deflate', 'zstd'])('every type reads back with %s', async (codec) => {
  const fields = fieldsOf(TYPES);
  const path = await roundTrip(fields, sampleRows(fields, 200), { name: 'parquet', codec });
  const expected = { none: 'UNCOMPRESSED', deflate: 'GZIP' }[codec] ?? codec.toUpperCase();
  expect(await metadata(path, 'DISTINCT compression')).toEqual([[expected]]);
});

test('a file of no rows has its columns and their types', async () => {
  const path = await roundTrip(fieldsOf([...SCALARS.slice(0, 14), list(decimal(38, 2))]), []);
  expect((await duck(`DESCRIBE FROM '${path}'`)).map((row) => row[1]).join('; ')).toBe(
    'BOOLEAN; TINYINT; SMALLINT; INTEGER; BIGINT; FLOAT; DOUBLE; DATE; VARCHAR; BLOB; ' +
      'TIMESTAMP WITH TIME ZONE; TIMESTAMP; DECIMAL(1,0); DECIMAL(9,4); DECIMAL(38,2)[]',
  );
});

test('parquetjs-lite reads the types that it knows', async () => {
  const fields = fieldsOf(['int32', 'string', 'float64', 'boolean'].map((kind) => ({ kind })));
  const rows = series(200, (row) => [row, row % 7 ? `v${row % 3}` : null, row / 4, row % 2 === 0]);
  const cursor = (await parquetjs.ParquetReader.openFile(await roundTrip(fields, rows))).getCursor();
  const read = [];
  for (let row; (row = await cursor.next());) read.push(fields.map(({ name }) => row[name] ?? null));
  expect(read).toEqual(rows);
});

describe('encodings', () => {
  test('repeated values of every type go through a dictionary, over several pages', async () => {
    const fields = fieldsOf(SCALARS.slice(1));
    const distinct = sampleRows(fields, 300);
    const rows = series(34_000, (row) => distinct[row % 1000 < 100 ? 5 : (row * 7919) % 300]);
    const path = await roundTrip(fields, rows);
    expect(await metadata(path, 'DISTINCT encodings')).toEqual([['RLE, PLAIN_DICTIONARY']]);
  });

  test('unique strings get no dictionary', async () => {
    const path = await column(
      { kind: 'string' },
      series(5000, (row) => `key ${row}`),
    );
    expect(await encodings(path)).toBe('RLE, PLAIN');
  });

  test('a dictionary that fills up serves the pages before that', async () => {
    const values = series(110_000, (row) => `key ${row < 40_000 ? row % 9 : row}`);
    expect(await encodings(await column({ kind: 'string' }, values))).toBe('RLE, PLAIN_DICTIONARY, PLAIN');
  });

  test('pages of NULLs come before, between and after values', async () => {
    const values = series(170_000, (row) =>
      row % 70_000 > 35_000 && row % 70_000 < 36_000 ? row % 3 : null,
    );
    await column({ kind: 'int32' }, values);
  });

  test('sorted keys that repeat get no dictionary, and are small all the same', async () => {
    const path = await column(
      { kind: 'int64' },
      series(40_000, (row) => 2n ** 62n + BigInt(row >> 2)),
    );
    const [[used, size]] = await metadata(path, 'encodings, total_compressed_size');
    expect(used).toBe('RLE, PLAIN');
    expect(Number(size)).toBeLessThan(40_000 * 1.3);
  });

  test('64-bit integers survive any mix of runs, steps and jumps', async () => {
    const step = fc.oneof(
      { weight: 200, arbitrary: fc.constantFrom(1n, -1n, 255n, 70_000n, 2n ** 24n) },
      fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    );
    const runs = fc.array(fc.tuple(step, fc.nat(2), fc.nat(40)), { minLength: 2500, maxLength: 2600 });
    const property = fc.asyncProperty(fc.noBias(runs), async (steps) => {
      let value = 0n;
      const values = steps.flatMap(([by, repeats, chance]) => {
        value = BigInt.asIntN(64, value + by);
        return chance === 1 ? [null] : Array(chance === 0 ? 10 * repeats : 1 + repeats).fill(value);
      });
      // Distinct values first, so that there is no dictionary.
      await column({ kind: 'int64' }, [...series(2048, BigInt), ...values]);
    });
    await fc.assert(property, { seed: 4, numRuns: 15, endOnFailure: true });
  });

  test.each([32, 64])('%i-bit steps of every width', async (bits) => {
    const types = series(bits, () => ({ kind: `int${bits}` }));
    const ranges = series(bits, (width) =>
      fc.noBias(fc.bigInt(-(2n ** BigInt(width)), 2n ** BigInt(width) - 1n)),
    );
    const rows = fc.sample(fc.tuple(...ranges), { seed: 3, numRuns: 300 + bits });
    await roundTrip(fieldsOf(types), bits === 32 ? rows.map((row) => row.map(Number)) : rows);
  });
});

describe('the legacy form', () => {
  const LEGACY = { ...SNAPPY, legacy: true };

  test('has fixed-length decimals and INT96, whose bounds are left out', async () => {
    const fields = fieldsOf([
      decimal(2, 0),
      decimal(9, 2),
      decimal(18, 0),
      { kind: 'timestamp', utc: false },
    ]);
    const path = await roundTrip(fields, [[-99n, 5n, -1n, -1n]], LEGACY);
    expect(await duck(`SELECT type, type_length FROM parquet_schema('${path}') OFFSET 1`)).toEqual([
      ...['1', '4', '8'].map((length) => ['FIXED_LEN_BYTE_ARRAY', length]),
      ['INT96', null],
    ]);
    expect((await metadata(path, 'stats_min_value')).flat()).toEqual(['-99', '0.05', '-1', null]);
  });

  test('holds every type, plain and in a dictionary', async () => {
    const fields = fieldsOf([...TYPES, ...series(18, (digits) => decimal(digits + 1, 0))]);
    const rows = sampleRows(fields, 300);
    await roundTrip(fields, rows, LEGACY);
    await roundTrip(
      fields,
      series(300, (row) => rows[row % 7]),
      LEGACY,
    );
  });
});

describe('statistics', () => {
  const bounds = async (type, values) =>
    (await metadata(await column(type, values), 'stats_min_value, stats_max_value, stats_null_count'))[0];

  test.each(SCALARS.map((type) => [typeName(type), type]))('no filter on %s loses a row', async (_, type) => {
    const property = fc.asyncProperty(fc.array(valuesOf(type), { minLength: 1 }), async (values) => {
      const path = await column(type, values);
      await duck(`CREATE OR REPLACE TABLE whole AS FROM '${path}'`);
      for (const end of ['min', 'max']) {
        const count = (table) => `(SELECT count(*) FROM ${table} WHERE c0 = getvariable('v'))`;
        const [[found, expected]] = await duck(
          `SET VARIABLE v = (SELECT ${end}(c0) FROM whole); SELECT ${count(`'${path}'`)}, ${count('whole')}`,
        );
        expect(found).toBe(expected);
      }
    });
    await fc.assert(property, { seed: 2, numRuns: 8 });
  });

  test('integers are signed and exact past 2^53', async () => {
    const big = 2n ** 62n;
    expect(await bounds({ kind: 'int64' }, [big, big + 1n, null, -big, -big - 1n, 0n])).toEqual([
      `${-big - 1n}`,
      `${big + 1n}`,
      '1',
    ]);
    expect(await bounds(decimal(38, 0), [5n, -1n, 2n ** 31n, -7n])).toEqual(['-7', '2147483648', '0']);
  });

  test('strings go by unsigned bytes, and long ones are cut to bounds', async () => {
    expect(await bounds({ kind: 'string' }, ['z', 'é', 'ab', 'a'])).toEqual(['a', 'é', '0']);
    const long = `a${'é'.repeat(90)}`;
    const [min, max] = await bounds({ kind: 'string' }, [long]);
    expect([min, max]).toEqual([`a${'é'.repeat(31)}`, `a${'é'.repeat(30)}ê`]);
    expect(await bounds({ kind: 'binary' }, [Buffer.alloc(99, 255)])).toEqual([null, null, '0']);
  });

  test('a zero bound covers both zeros, and NaN leaves no bounds', async () => {
    expect(await bounds({ kind: 'float64' }, [0])).toEqual(['-0.0', '0.0', '0']);
    expect(await bounds({ kind: 'float32' }, [-0, -1])).toEqual(['-1.0', '0.0', '0']);
    expect(await bounds({ kind: 'float64' }, [1, NaN, 2])).toEqual([null, null, '0']);
  });
});

describe('row groups', () => {
  test('hold at most 500,000 rows, each with its own dictionary and bounds', async () => {
    const rows = series(500_003, (row) => [row < 500_000 ? row % 5 : 9]);
    const path = await roundTrip(fieldsOf([{ kind: 'int32' }]), rows, SNAPPY, 300_000);
    expect(await metadata(path, 'row_group_num_rows, stats_min_value, stats_max_value')).toEqual([
      ['500000', '0', '4'],
      ['3', '9', '9'],
    ]);
  });

  test('end early when their values are large', async () => {
    const rows = series(5, (row) => [Buffer.alloc(8 << 20, row)]);
    const path = await roundTrip(fieldsOf([{ kind: 'binary' }]), rows, { ...SNAPPY, codec: 'none' }, 1);
    expect(await metadata(path, 'row_group_num_rows')).toEqual([['4'], ['1']]);
  });

  test('may have 1,500 columns', async () => {
    const fields = fieldsOf(series(1500, (index) => TYPES[index % TYPES.length]));
    await roundTrip(fields, sampleRows(fields, 20));
  });
});
