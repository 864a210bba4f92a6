import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseTypeName } from '../../../core/batch/text/parse.ts';
import { RowHashes } from '../../../core/batch/ops/row-hash.ts';
import { rowsToBatch } from '../../../core/batch/values.ts';
import { inspect } from 'node:util';
import { fieldsOf, tables } from '../../support/tables.ts';

function hashesOf({ columns, rows }) {
  const hashes = new RowHashes().compute(columns, rows);
  return Array.from({ length: rows }, (_, row) => hashes.at(row));
}

const batch = (types, ...rows) => rowsToBatch(fieldsOf(types.map(parseTypeName)), rows);

it('tells rows apart by their values alone', () => {
  const property = fc.property(tables, ({ fields, rows }) => {
    const hashes = hashesOf(rowsToBatch(fields, rows));
    expect(hashesOf(rowsToBatch(fields, rows.toReversed()))).toEqual(hashes.toReversed());
    expect(new Set(hashes).size).toBe(
      new Set(rows.map((row) => inspect(row, { depth: 3, maxArrayLength: null }))).size,
    );
  });
  fc.assert(property, { seed: 1 });
});

it('tells which column holds a value', () => {
  const rows = [
    ['a', null],
    [null, 'a'],
    ['a', ''],
    ['', 'a'],
    ['', null],
    [null, null],
  ];
  expect(new Set(hashesOf(batch(['string', 'string'], ...rows))).size).toBe(rows.length);
});

it('is kept by a wider type, a new NULL column and another NaN', () => {
  const expected = hashesOf(batch(['int16', 'float64'], [-5, NaN]));
  const wider = batch(['decimal(38,0)', 'float64', 'string'], [-5n, NaN, null]);
  wider.columns[1].words[1] ^= 1 << 31;
  expect(hashesOf(wider)).toEqual(expected);
});

it('gives the values that stored windows hold', () => {
  expect(hashesOf(batch(['int64', 'string', 'list<date>'], [7n, 'seven', [1, null]]))).toMatchInlineSnapshot(`
    [
      1229478955998540,
    ]
  `);
});
