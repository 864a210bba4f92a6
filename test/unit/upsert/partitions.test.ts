import { describe, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { newLocation as newLocationIn, STORES } from '../../support/aws/places.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { fieldsOf, sampleRows, TYPES } from '../../support/tables.ts';
import { upsert, datasetRows, field, layoutOf, newLocation, series, sorted } from './support.ts';

const aws = useAws();
const BY_P = [{ name: 'p', column: 'p', field: field('p', 'int32') }];
const directories = ({ add }) => add.map(({ key }) => key.replace(/\/[^/]*$/, ''));
const micros = (time) => BigInt(Date.parse(`${time}Z`)) * 1000n + 999n;

test.each(STORES)(
  'rows of every type from several splits make one file per partition, on %s',
  async (store) => {
    const fields = fieldsOf(TYPES);
    const rows = sampleRows(fields, 300).map((row, index) => [...row, index % 7 === 0 ? null : index % 5]);
    const location = newLocationIn(store, aws);
    const splits = [rows.slice(0, 100), [], rows.slice(100)];
    const result = await upsert(location, layoutOf(fields, 'parquet', BY_P), splits, { twice: true });
    expect(directories(result)).toEqual(['p=0', 'p=1', 'p=2', 'p=3', 'p=4', 'p=__HIVE_DEFAULT_PARTITION__']);
    expect(sorted(await datasetRows(location))).toEqual(sorted(rows));
  },
);

test.each([
  ['hour', ['0001-01-01-00', '1969-12-31-23', '1970-01-01-00', '9999-12-31-23']],
  ['day', ['0001-01-01', '1969-12-31', '1970-01-01', '9999-12-31']],
  ['month', ['0001-01', '1969-12', '1970-01', '9999-12']],
  ['year', ['1', '1969', '1970', '9999']],
])('the %s of a timestamp is exact at its edges', async (unit, values) => {
  const times = [
    '0001-01-01T00:00:00',
    '1969-12-31T23:59:59.999',
    '1970-01-01T00:00:00',
    '9999-12-31T23:59:59.999',
  ];
  const partitions = [{ name: 'p', column: 'at', unit, field: field('p', 'string') }];
  const layout = layoutOf([field('at', 'timestamp', { utc: true })], 'parquet', partitions);
  const result = await upsert(newLocation(), layout, [[...times.map((time) => [micros(time)]), [null]]]);
  expect(directories(result)).toEqual([...values, '__HIVE_DEFAULT_PARTITION__'].map((value) => `p=${value}`));
});

describe('splits larger than their buffer', () => {
  const layout = layoutOf([field('id', 'int32'), field('pad', 'binary')], 'parquet', BY_P);
  const pad = Buffer.alloc(2000);
  const run = async (count, partitionOf, options?) => {
    const location = newLocation();
    const rows = series(count, (id) => [id, pad, partitionOf(id)]);
    const result = await upsert(location, layout, [rows.slice(0, count / 2), rows.slice(count / 2)], options);
    const read = await duck(`SELECT id, p::INT FROM ${parquetIn(location)} ORDER BY id`);
    expect(JSON.stringify(read)).toBe(JSON.stringify(rows.map(([id, , p]) => [id, p])));
    return result;
  };

  test('write a few large partitions themselves', async () => {
    const { add, rounds } = await run(24_000, (id) => id % 3);
    expect([add.length, rounds]).toEqual([6, []]);
  });

  test('set the small ones beside them aside', async () => {
    const { add } = await run(24_000, (id) => (id % 10 > 0 ? -1 : id % 500));
    expect(add).toHaveLength(2 + 50);
  });

  test('lose no row that comes back to a partition whose file has ended', async () => {
    const result = await run(80_000, (id) => (id % 40_000 > 39_900 ? 0 : Math.floor(id / 5000)));
    expect(directories(result).filter((directory) => directory === 'p=0')).toHaveLength(2);
  });

  test('share a partition among tasks where time is short', async () => {
    const { add } = await run(8000, () => 1, { limits: { taskMs: 2500, tasks: 40 } });
    expect(add).toHaveLength(4);
  });
});

test('more partitions than the limit are refused, in one split or over several', async () => {
  const layout = layoutOf([field('id', 'int32')], 'parquet', BY_P);
  const rows = series(20_001, (id) => [id, id]);
  for (const splits of [[rows], [rows.slice(0, 9000), rows.slice(9000)]])
    await expect(upsert(newLocation(), layout, splits)).rejects.toThrow(/more than 20000 partitions/);
});
