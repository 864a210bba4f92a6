import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { rowsToBatch } from '../../../../core/batch/values.ts';
import { ColumnWriter } from '../../../../core/formats/parquet/column-writer.ts';
import { listRowGroups } from '../../../../core/formats/parquet/row-groups.ts';
import { openParquetWriter } from '../../../../core/formats/parquet/writer.ts';
import { duck } from '../../../support/duckdb.ts';
import {
  duckValues,
  memorySink,
  newPath,
  readRows,
  saved,
  sourceOf,
  writeRows,
} from '../../../support/formats.ts';
import { rowSetOf } from '../../../support/row-set.ts';
import { decimal, fieldsOf, firstDifference, sampleRows, TYPES } from '../../../support/tables.ts';

const SNAPPY = { name: 'parquet', codec: 'snappy' };
const groupsOf = async (file) => (await listRowGroups(sourceOf(file))).rowGroups;
const whole = ({ rows }) => ({ rows, within: (first, count) => rowSetOf([]).outside(first, count) });

test('row groups are copied between batches, with their statistics', async () => {
  const fields = fieldsOf(TYPES);
  const [before, copied, after] = [3, 40, 5].map((count) => sampleRows(fields, count));
  const original = await writeRows(SNAPPY, fields, copied);
  const [group] = await groupsOf(original);
  const sink = memorySink();
  const writer = await openParquetWriter(SNAPPY, fields, sink);
  await writer.write(rowsToBatch(fields, before));
  for (let copy = 0; copy < 16; copy++) expect(await group.copyTo(writer, whole(group))).toBe(true);
  await writer.write(rowsToBatch(fields, after));
  await writer.finish();

  const expected = [...before, ...Array(16).fill(copied).flat(), ...after];
  const path = saved(sink.bytes());
  expect(firstDifference(await duckValues(`FROM '${path}'`), expected)).toBeUndefined();
  expect(await readRows('parquet', path, { section: (await groupsOf(path))[9].section })).toEqual(copied);
  const statistics = (file, index) =>
    duck(`SELECT stats_min_value, stats_max_value, stats_null_count FROM parquet_metadata('${file}')
          WHERE row_group_id = ${index}`);
  expect(await statistics(path, 16)).toEqual(await statistics(saved(original), 0));
});

async function copiedWithout(original, fields, gaps, format = SNAPPY) {
  const sink = memorySink();
  const writer = await openParquetWriter(format, fields, sink);
  const [[group], dropped] = [await groupsOf(original), rowSetOf(gaps)];
  const kept = { rows: group.rows - gaps.length, within: (first, count) => dropped.outside(first, count) };
  expect(await group.copyTo(writer, kept)).toBe(true);
  await writer.finish();
  return sink.bytes();
}

const statisticsOf = (bytes) =>
  duck(
    `SELECT stats_min_value, stats_max_value, stats_null_count, num_values FROM parquet_metadata('${saved(bytes)}')`,
  );

test.each([
  ['varied values', (rows) => rows, SNAPPY],
  ['repeated values', (rows) => rows.map((_, row) => rows[(row * row) % 23]), SNAPPY],
  ['the legacy form', (rows) => rows.map((_, row) => rows[(row * row) % 23]), { ...SNAPPY, legacy: true }],
])(
  'a row group of %s loses just its gaps, and has the statistics of what is left',
  async (_, shape, format) => {
    const fields = fieldsOf(TYPES);
    const rows = shape(sampleRows(fields, 300));
    const original = await writeRows(format, fields, rows);
    const all = [...rows.keys()];
    const few = fc.subarray(all, { minLength: 1, maxLength: 12 });
    const most = few.map((kept) => all.filter((row) => !kept.includes(row)));
    const property = fc.asyncProperty(fc.oneof(few, most), async (gaps) => {
      const kept = rows.filter((_, row) => !gaps.includes(row));
      const copy = await copiedWithout(original, fields, gaps, format);
      expect(firstDifference(await duckValues(`FROM '${saved(copy)}'`), kept)).toBeUndefined();
      expect(await statisticsOf(copy)).toEqual(await statisticsOf(await writeRows(format, fields, kept)));
    });
    await fc.assert(property, { seed: 1, numRuns: 10 });
  },
);

test('a dictionary of several pages is carried as indexes, without the entries of dropped rows', async () => {
  const fields = fieldsOf([{ kind: 'int64' }, { kind: 'string' }]);
  const textOf = (row) => (row === 77 ? 'secret' : row % 9 === 0 ? null : `shop ${row % ((row >> 10) | 1)}`);
  const rows = Array.from({ length: 100_000 }, (_, row) => [BigInt(row), textOf(row)]);
  const original = await writeRows({ name: 'parquet', codec: 'none' }, fields, rows);
  const isGap = (row) => row % 100 === 77 || (row > 20_000 && row < 70_000);
  const indexed = vi.spyOn(ColumnWriter.prototype, 'finishIndexedChunk');
  const copy = await copiedWithout(original, fields, [...rows.keys()].filter(isGap), { codec: 'none' });
  expect(indexed).toHaveBeenCalledOnce();
  expect([original, copy].map((bytes) => bytes.includes('secret'))).toEqual([true, false]);
  const kept = rows.filter((_, row) => !isGap(row));
  expect(firstDifference(await duckValues(`FROM '${saved(copy)}'`), kept)).toBeUndefined();
});

test.each([
  [undefined, [24_000]],
  [24_000, [12_000, 6000, 6000]],
  [3000, [24_000]],
])('with %s rows expected, row groups have %j', async (expectedRows, sizes) => {
  const [fields, sink] = [fieldsOf([{ kind: 'binary' }]), memorySink()];
  const writer = await openParquetWriter({ codec: 'none' }, fields, sink, { expectedRows });
  const batchRows = () => Array.from({ length: 2000 }, () => [randomBytes(1000)]);
  for (let batch = 0; batch < 12; batch++) await writer.write(rowsToBatch(fields, batchRows()));
  await writer.finish();
  expect((await groupsOf(sink.bytes())).map(({ rows }) => rows)).toEqual(sizes);
});

test('delta pages of an earlier release are read, and written anew when their row group is copied', async () => {
  const old = join(import.meta.dirname, 'delta-pages.parquet');
  const rows = Array.from({ length: 1000 }, (_, row) => [2n ** 40n + BigInt(row), row * row]);
  expect(await readRows('parquet', old)).toEqual(rows);
  const copy = saved(await copiedWithout(old, (await listRowGroups(sourceOf(old))).fields, []));
  const encodings = (path) => duck(`SELECT DISTINCT encodings FROM parquet_metadata('${path}')`);
  expect([await encodings(old), await encodings(copy)]).toEqual([
    [['RLE, DELTA_BINARY_PACKED']],
    [['RLE, PLAIN']],
  ]);
  expect(await duckValues(`FROM '${copy}'`)).toEqual(rows);
});

test.each([decimal(9, 2), { kind: 'timestamp', utc: true }])(
  '%j is not copied between the two forms',
  async (type) => {
    const fields = fieldsOf([type]);
    for (const legacy of [false, true]) {
      const [group] = await groupsOf(await writeRows({ ...SNAPPY, legacy }, fields, [[1n]]));
      const writer = await openParquetWriter({ ...SNAPPY, legacy: !legacy }, fields, memorySink());
      expect(await group.copyTo(writer, whole(group))).toBe(false);
    }
  },
);

test('a row group of other columns, another codec or another writer is not copied', async () => {
  const fields = fieldsOf([{ kind: 'int32' }]);
  const ours = await writeRows(SNAPPY, fields, [[1]]);
  const theirs = newPath();
  await duck(`COPY (SELECT 1 c0) TO '${theirs}'`);
  const copies = async (file, codec, wanted) =>
    (await groupsOf(file))[0].copyTo(
      await openParquetWriter({ codec }, wanted, memorySink()),
      whole({ rows: 1 }),
    );
  expect(await copies(ours, 'gzip', fields)).toBe(false);
  expect(await copies(ours, 'snappy', fieldsOf([{ kind: 'int64' }]))).toBe(false);
  expect(await copies(theirs, 'snappy', fields)).toBe(false);
});

test.each([
  [{ kind: 'boolean' }, false, true],
  [{ kind: 'int64' }, -(2n ** 62n) - 1n, 2n ** 62n + 1n],
  [decimal(9, 2), -1n, 999_999_999n],
  [decimal(38, 10), 1n - 10n ** 38n, 7n],
  [{ kind: 'timestamp', utc: true }, -1n, 253_402_300_799_999_999n],
  [{ kind: 'string' }, '', '😀'],
  [{ kind: 'binary' }, Buffer.of(0), Buffer.of(255, 1)],
])('bounds of %j are exact, in our files and in those of DuckDB', async (type, min, max) => {
  const ours = saved(await writeRows(SNAPPY, fieldsOf([type]), [[max], [null], [min]]));
  const theirs = newPath();
  await duck(`COPY (FROM '${ours}') TO '${theirs}'`);
  for (const file of [ours, theirs]) {
    const [group] = await groupsOf(file);
    expect(group.bounds('C0')).toEqual({ min, max });
    expect(group.bounds('other')).toBeUndefined();
  }
});
