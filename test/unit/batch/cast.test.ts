import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createCaster, widens } from '../../../core/batch/ops/cast.ts';
import { parseTypeName } from '../../../core/batch/text/parse.ts';
import { rowsToBatch, batchToRows } from '../../../core/batch/values.ts';
import { TYPES, valuesOf } from '../../support/tables.ts';

const field = (type, name = 'c') => ({ name, type: typeof type === 'string' ? parseTypeName(type) : type });

function cast(from, to, values, options?) {
  const batch = rowsToBatch(
    [field(from)],
    values.map((value) => [value]),
  );
  return batchToRows(createCaster(batch.fields, [field(to)], options)(batch)).map(([value]) => value);
}

test('matches by name, shares agreeing columns and fills missing ones with NULL', () => {
  const batch = rowsToBatch([field('int32', 'A'), field('string', 'b')], [[1, 'x']]);
  const result = createCaster(batch.fields, [
    field('string', 'b'),
    field('string', 'new'),
    field('int64', 'a'),
  ])(batch);
  expect(batchToRows(result)).toEqual([['x', null, 1n]]);
  expect(result.columns[0]).toBe(batch.columns[1]);
});

test.each([
  ['boolean', 'decimal(3,1)', [true, false], [10n, 0n]],
  ['boolean', 'int64', [true, null], [1n, null]],
  ['decimal(3,1)', 'boolean', [10n, 0n], [true, false]],
  ['int64', 'int8', [-128n], [-128]],
  ['int64', 'float64', [2n ** 62n], [2 ** 62]],
  ['decimal(9,3)', 'decimal(38,1)', [-1500n], [-15n]],
  [
    'float64',
    'float32',
    [0.1, Math.fround(0.1), NaN, -Infinity],
    [Math.fround(0.1), Math.fround(0.1), NaN, -Infinity],
  ],
  ['float64', 'decimal(9,2)', [0.1], [10n]],
  ['date', 'timestamptz', [1], [86_400_000_000n]],
  ['timestamp', 'date', [-86_400_000_000n], [-1]],
  ['timestamp', 'timestamptz', [5n], [5n]],
  ['list<int32>', 'string', [[1, null]], ['{1,NULL}']],
  ['list<string>', 'list<int8>', [['1', null], null, []], [[1, null], null, []]],
  ['binary', 'string', [Buffer.from('é')], ['é']],
])('%s becomes %s', (from, to, values, expected) => {
  expect(cast(from, to, values)).toEqual(expected);
});

test.each([
  ['int32', 'int8', 128, 'is out of range'],
  ['int32', 'boolean', 2, 'is neither 0 nor 1'],
  ['int32', 'float32', 16_777_217, 'would be rounded'],
  ['int64', 'float64', 2n ** 53n + 1n, 'would be rounded'],
  ['float64', 'float32', 0.123456789012, 'would be rounded'],
  ['float64', 'int32', NaN, 'is not a number'],
  ['decimal(9,3)', 'decimal(9,2)', 1n, 'has more than 2 digits'],
  ['timestamp', 'date', 1n, 'has a time of day'],
  ['binary', 'string', Buffer.of(255), 'is not UTF-8'],
  ['list<int32>', 'list<int8>', [1, 300], 'has an element that is out of range'],
])('%s does not become %s inexactly', (from, to, value, reason) => {
  expect(() => cast(from, to, [null, value])).toThrow(
    expect.objectContaining({
      code: 'BAD_VALUE',
      row: 1,
      column: 'c',
      message: expect.stringContaining(reason),
    }),
  );
});

test('hands failures over, without the value if asked', () => {
  const messages = [];
  const options = { hideValues: true, onFailure: (error) => messages.push(error.message) };
  expect(cast('string', 'int32', ['1', 'secret', '3'], options)).toEqual([1, null, 3]);
  expect(messages).toEqual(['Column "c" (int32): a value is not a number.']);
});

test('every widening converts there and back', () => {
  const pairs = TYPES.flatMap((from) => TYPES.filter((to) => widens(from, to)).map((to) => [from, to]));
  expect(pairs.length).toBeGreaterThan(2 * TYPES.length);
  for (const [from, to] of pairs) {
    const values = fc.sample(valuesOf(from), { seed: 5, numRuns: 50 });
    expect(cast(to, from, cast(from, to, values))).toEqual(values);
  }
});

test.each([
  ['int64', 'int32'],
  ['int64', 'float64'],
  ['int32', 'decimal(11,2)'],
  ['decimal(9,2)', 'decimal(9,3)'],
  ['timestamp', 'timestamptz'],
  ['int32', 'string'],
])('%s does not widen to %s', (from, to) => {
  expect(widens(parseTypeName(from), parseTypeName(to))).toBe(false);
});
