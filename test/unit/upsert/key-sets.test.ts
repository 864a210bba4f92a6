import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rowsToBatch } from '../../../core/batch/values.ts';
import { KeyBitmap } from '../../../core/upsert/key-bitmap.ts';
import { KeyTable } from '../../../core/shuffle/key-table.ts';
import { computeRange } from '../../../core/dataset/ranks.ts';
import { field } from './support.ts';

const keysOf = (kind, values) =>
  rowsToBatch(
    [field('id', kind)],
    values.map((value) => [value]),
  );
const bitmapFor = ({ fields, columns, rows }) => KeyBitmap.over(fields, computeRange(columns[0], rows));

test.each([
  ['int32', -(2n ** 31n) + 200n],
  ['int32', 0n],
  ['int64', 0n],
  ['int64', 2n ** 32n],
  ['int64', 2n ** 53n - 101n],
  ['int64', 101n - 2n ** 53n],
])('a bitmap and a table find the same %s keys around %i', (kind, middle) => {
  const near = (most) => fc.bigInt(middle - most, middle + most);
  const sameLowWord = near(100n).map((key) => (kind === 'int64' ? key + 2n ** 32n : key));
  const property = fc.property(
    fc.uniqueArray(near(100n), { minLength: 1 }),
    fc.array(fc.oneof(near(200n), sameLowWord, fc.constant(null)), { size: 'medium' }),
    fc.tuple(near(200n), fc.bigInt(0n, 70n)),
    (fresh, old, [from, length]) => {
      const keys = keysOf(kind, fresh);
      for (const set of [bitmapFor(keys), new KeyTable(keys.fields, 0)]) {
        expect(set.addAll(keys)).toBe(-1);
        expect(set.addAll(keysOf(kind, fresh.slice(-1)))).toBe(0);
        const found = new Int32Array(old.length);
        const count = set.findAll(keysOf(kind, old), found);
        expect([...found.subarray(0, count)]).toEqual(
          [...old.keys()].filter((row) => fresh.includes(old[row])),
        );
        expect(set.mayHold({ min: Number(from), max: Number(from + length) })).toBe(
          fresh.some((key) => key >= from && key <= from + length),
        );
      }
    },
  );
  fc.assert(property, { seed: 1 });
});

test.each([
  ['far apart', 'int64', [0n, 2n ** 27n]],
  ['not exact as doubles', 'int64', [2n ** 53n + 1n]],
  ['text', 'string', ['1']],
])('keys that are %s get no bitmap', (_, kind, values) => {
  expect(bitmapFor(keysOf(kind, values))).toBeUndefined();
});
