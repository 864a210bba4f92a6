import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rowsToBatch } from '../../../../core/batch/values.ts';
import { Summary, toStatistics } from '../../../../core/formats/orc/statistics.ts';
import { detectTableFormat, loadFormat } from '../../../../core/formats/registry.ts';
import { memorySink, readRows, sourceOf, writeRows } from '../../../support/formats.ts';
import { firstDifference } from '../../../support/tables.ts';
import { columns } from '../text/support.ts';
import { patternedTable } from './support.ts';

const ORC = { name: 'orc', codec: 'snappy' };
const orc = await loadFormat('orc');
const listStripes = async (bytes) => (await orc.listRowGroups(sourceOf(bytes))).rowGroups;

function describeValues(kind, values) {
  const [summary, type] = [new Summary(), { kind }];
  const [column] = rowsToBatch(
    [{ name: 'v', type }],
    values.map((value) => [value]),
  ).columns;
  column.reserveBytes(column.bytes.length + 16);
  summary.include(column, values.length);
  return toStatistics(summary, type);
}

test.each([777, 30_000])('several row groups read back, from batches of %i rows', async (batchRows) => {
  const { fields, rows } = patternedTable(21_003);
  expect(
    firstDifference(await readRows('orc', await writeRows(ORC, fields, rows, batchRows)), rows),
  ).toBeUndefined();
});

test('a time that engines would read a second off is refused, and its neighbours are not', async () => {
  const fields = columns('at timestamp');
  for (const micros of [-1n, -999_999n, -500_000n, -1_999_999n, -1_999_001n]) {
    const failure = {
      code: 'BAD_VALUE',
      message: expect.stringMatching(/"at".*1969-12-31 23:59:5.*--map-column-java/),
    };
    await expect(writeRows(ORC, fields, [[0n], [micros]])).rejects.toMatchObject(failure);
  }
  const rows = [0n, 1n, -1_000_000n, -1_000_001n, -1_999_000n, -2_000_000n].map((micros) => [micros]);
  expect(await readRows('orc', await writeRows(ORC, fields, rows))).toEqual(rows);
});

test('a dictionary that outgrows its use ends one stripe, and no more', async () => {
  const rows = Array.from({ length: 200_000 }, (_, row) => [String(row < 3000 ? row % 7 : row)]);
  const bytes = await writeRows(ORC, columns('s string'), rows);
  expect((await listStripes(bytes)).map((stripe) => stripe.rows)).toEqual([70_000, 130_000]);
  expect((await readRows('orc', bytes)).join()).toBe(rows.join());
});

test('the bounds of strings are short, and hold in the orders of UTF-8 and of UTF-16', () => {
  const unit = fc.constantFrom('a', 'z', 'é', '\ud7ff', '\ue000', 'Ａ', '\uffff', '😀', '\u{10ffff}');
  const texts = fc.tuple(fc.nat(66), fc.array(fc.string({ unit, maxLength: 4 }), { minLength: 1 }));
  const property = fc.property(texts, fc.boolean(), ([length, tails], isLong) => {
    const values = tails.map((tail) => 'x'.repeat(isLong ? length : 0) + tail);
    const { minimum, maximum, upperBound } = describeValues('string', values).string;
    expect(Math.max(minimum.length, maximum?.length ?? 0)).toBeLessThanOrEqual(65);
    for (const value of values) {
      expect(String(minimum) <= value && value <= String(maximum ?? upperBound)).toBe(true);
      expect(minimum.compare(Buffer.from(value)) <= 0 && !(maximum?.compare(Buffer.from(value)) < 0)).toBe(
        true,
      );
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('the bounds of floats cover NaN and both zeros', () => {
  expect(describeValues('float64', [1, NaN]).double).toEqual({ minimum: -Infinity, maximum: NaN, sum: NaN });
  for (const zero of [0, -0])
    expect(describeValues('float32', [zero]).double).toEqual({ minimum: -0, maximum: 0 });
});

test('the bounds of timestamps are rounded outward, and wider at night', () => {
  const bounds = (micros) => Object.values(describeValues('timestamp', [micros]).timestamp);
  expect(bounds(43_200_000_001n)).toEqual([43_200_000n, 43_200_001n]);
  expect(bounds(-43_200_000_001n)).toEqual([-43_200_001n, -43_200_000n]);
  expect(bounds(3_600_000_000n)).toEqual([-3_600_000n, 10_800_000n]);
});

test('a whole stripe is copied between batches, with its statistics', async () => {
  const fields = columns('n int32; d decimal(9,2); s string; l list<int8>');
  const [old, fresh] = [
    [
      [-5, -7n, 'b', [1]],
      [9, null, 'c', null],
    ],
    [[1, 0n, 'a', []]],
  ];
  const [stripe] = await listStripes(await writeRows(ORC, fields, old));
  expect(['N', 'd', 's', 'l', 'absent'].map(stripe.bounds)).toEqual([
    { min: -5, max: 9 },
    { min: -7n, max: -7n },
    { min: 'b', max: 'c' },
    undefined,
    undefined,
  ]);
  const sink = memorySink();
  const writer = await orc.openWriter(ORC, fields, sink);
  await writer.write(rowsToBatch(fields, fresh));
  expect(await stripe.copyTo(writer, { rows: 1 })).toBe(false);
  expect(await stripe.copyTo(writer, { rows: 2 })).toBe(true);
  await writer.write(rowsToBatch(fields, fresh));
  await writer.finish();
  expect(await readRows('orc', sink.bytes())).toEqual([...fresh, ...old, ...fresh]);
  expect((await writer.getStatistics())[1]).toEqual({ nulls: 1, bounds: { min: -7n, max: 0n } });
  for (const [codec, own] of [
    ['zstd', fields],
    ['snappy', fields.slice(1)],
  ])
    expect(await stripe.copyTo(await orc.openWriter({ ...ORC, codec }, own, memorySink()), { rows: 2 })).toBe(
      false,
    );
});

test('a writer goes on to another file', async () => {
  const { fields, rows } = patternedTable(30);
  const [writer, sink] = [await orc.openWriter(ORC, fields, memorySink()), memorySink()];
  await writer.write(rowsToBatch(fields, rows.slice(11)));
  await writer.finish();
  writer.beginFile(sink);
  await writer.write(rowsToBatch(fields, rows.slice(0, 11)));
  await writer.finish();
  expect(sink.bytes()).toEqual(await writeRows(ORC, fields, rows.slice(0, 11)));
});

test("a table's orc.compress says how to add to it", async () => {
  const storage = orc.hiveStorage({ ...ORC, codec: 'gzip' }, []);
  expect(storage.tableParameters['orc.compress']).toBe('ZLIB');
  expect(await detectTableFormat(storage)).toMatchObject({ name: 'orc', codec: 'deflate' });
});
