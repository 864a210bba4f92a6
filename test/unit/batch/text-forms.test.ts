import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Column } from '../../../core/batch/column.ts';
import { createParser, parseTypeName } from '../../../core/batch/text/parse.ts';
import { valueText } from '../../../core/batch/text/render.ts';
import { typeName } from '../../../core/batch/types.ts';
import { getValue, setValue } from '../../../core/batch/values.ts';
import { duckValues } from '../../support/formats.ts';
import { TYPES, valuesOf } from '../../support/tables.ts';

function render(type, value) {
  const column = new Column(type, 1);
  setValue(column, 0, value);
  return valueText(column, 0);
}

function parse(type, text, jdbcType?) {
  const column = new Column(type, 1);
  // Digits on both sides show a parser that strays out of its range.
  const bytes = Buffer.from(`1${text}1`);
  const reason = createParser(type, jdbcType)(bytes, 1, bytes.length - 1, column, 0);
  return reason ? { reason } : getValue(column, 0);
}

describe('rendering', () => {
  test.each([
    [
      'float64',
      [0.001, 0.00099, 9999999, 1e7, -0, 100, 0.1 + 0.2, 5e-324, NaN, -Infinity],
      '0.001 9.9E-4 9999999.0 1.0E7 -0.0 100.0 0.30000000000000004 4.9E-324 NaN -Infinity',
    ],
    [
      'float32',
      [0.1, 64, 1234567.875, 1234567.25, 3.4028235e38, 1e-45, -2.5e8, 0.001],
      '0.1 64.0 1234567.9 1234567.2 3.4028235E38 1.4E-45 -2.5E8 0.001',
    ],
    [
      'int64',
      [-(2n ** 63n), 2n ** 53n + 1n, -(2n ** 53n), 100000000n],
      '-9223372036854775808 9007199254740993 -9007199254740992 100000000',
    ],
    [
      'decimal(38,5)',
      [0n, -1n, 750000n, 99999n, 10n ** 37n],
      `0.00000 -0.00001 7.50000 0.99999 1${'0'.repeat(32)}.00000`,
    ],
    [
      'date',
      [0, -1, 11016, 2932897, -719163, -719529],
      '1970-01-01 1969-12-31 2000-02-29 10000-01-01 0000-12-31 -0001-12-31',
    ],
    [
      'timestamp',
      [0n, -1n, 120000n],
      '1970-01-01 00:00:00.0 1969-12-31 23:59:59.999999 1970-01-01 00:00:00.12',
    ],
    ['binary', [Buffer.of(0, 255, 26)], '00 ff 1a'],
    ['list<string>', [[], ['a', null, 'null', '', 'b "c\\']], '{} {a,NULL,"null","","b \\"c\\\\"}'],
  ])('%s', (name, values, expected) => {
    expect(values.map((value) => render(parseTypeName(name), value)).join(' ')).toBe(expected);
  });

  test('a double has the same shortest digits that JavaScript finds', () => {
    const short = fc.tuple(fc.integer(), fc.nat(12)).map(([digits, scale]) => digits / 10 ** scale);
    const digitsOf = (text) => text.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');
    fc.assert(
      fc.property(
        fc.oneof(short, fc.double({ min: 1e-300, noNaN: true, noDefaultInfinity: true })),
        (value) => {
          expect(digitsOf(render({ kind: 'float64' }, value))).toBe(digitsOf(String(value)));
        },
      ),
      { seed: 1, numRuns: 3000 },
    );
  });

  test('DuckDB reads floats, dates and timestamps as the same values', async () => {
    for (const [name, sqlType] of [
      ['float32', 'FLOAT'],
      ['date', 'DATE'],
      ['timestamp', 'TIMESTAMP'],
    ]) {
      const type = parseTypeName(name);
      const values = fc
        .sample(fc.noBias(valuesOf(type)), { seed: 2, numRuns: 1000 })
        .filter((value) => value !== null);
      const texts = values.map((value) => `'${render(type, value)}'`);
      expect((await duckValues(`SELECT unnest([${texts}])::${sqlType}`)).flat()).toEqual(values);
    }
  });
});

describe('parsing', () => {
  test.each(TYPES.map((type) => [typeName(type), type]))('%s reads back what was rendered', (name, type) => {
    expect(parseTypeName(name)).toEqual(type);
    const wide = { date: fc.integer(), timestamp: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n) }[type.kind];
    fc.assert(
      fc.property(wide ?? valuesOf(type), (value) => {
        if (value !== null) expect(parse(type, render(type, value))).toEqual(value);
      }),
      { seed: 3, numRuns: 400 },
    );
  });

  test.each([
    ['boolean', 'true', ['T', 'Yes', 'y', 'ON', '1', ' TRUE ']],
    ['boolean', 'false', ['f', 'NO', 'N', 'off', '0']],
    ['int32', '1200', ['+1200', ' 1200 ', '001200', '1200.00', '1.2e3', '12000E-1', '1,200.0']],
    ['int8', '0', ['-0', '0e999999999', '0.000']],
    ['decimal(9,2)', '1234567.50', ['1234567.5', '1234567.5000', '1,234,567.50', '1.2345675E6']],
    ['decimal(2,2)', '0.05', ['.05', '5e-2']],
    ['float64', '-Infinity', ['-inf', '-INFINITY']],
    // Just past a tie between two floats, which rounding to a double first would hide.
    ['float32', '1.0000001', ['1.00000005960464477539062500001']],
    [
      'date',
      '2024-03-19',
      [
        '2024-3-19',
        '2024/03/19',
        '20240319',
        '19.03.2024',
        '3/19/2024',
        '19-MAR-2024',
        'March 19th, 2024',
        'Tue, 19 Mar 2024',
        '2024-03-19T00:00:00Z',
      ],
    ],
    ['date', '-0043-03-15', ['0044-03-15 BC']],
    [
      'timestamp',
      '2024-03-19 19:05:00.0',
      [
        '2024-03-19T19:05:00Z',
        '2024-03-19 19:05',
        '3/19/2024 7:05 PM',
        '2024-03-19 19:05:00.000000000',
        '2024-03-19 19:05:00+00',
        '20240319T190500',
      ],
    ],
    [
      'timestamptz',
      '2024-03-09 01:35:00.5',
      ['2024-03-09T07:05:00.5+05:30', '2024-03-08 17:35:00,5 -0800', '2024-03-09 01:35:00.50 UTC'],
    ],
    ['binary', '00 ff', ['00FF', '\\x00ff', '0x00ff']],
    ['list<int32>', '{1,NULL,3}', [' { 1 , null, "3" } ']],
  ])('%s %s has other spellings', (name, expected, spellings) => {
    const type = parseTypeName(name);
    for (const spelling of spellings) expect(parse(type, spelling), spelling).toEqual(parse(type, expected));
    expect(render(type, parse(type, expected))).toBe(expected);
  });

  test.each([
    ['boolean', /not a boolean/, ['', '2', 'tru']],
    ['int8', /out of range/, ['128', '-129', '1e999999999']],
    ['int64', /out of range/, ['9223372036854775808', '-9223372036854775809', '18446744073709551617']],
    ['int32', /not a whole number/, ['1.5', '1e-1']],
    ['int32', /not a number/, ['', '-', '.', '1 2', '0x10', '1e', 'NaN']],
    ['decimal(4,2)', /more than 2 digits/, ['1.005']],
    ['decimal(4,2)', /out of range/, ['100', '-100.00']],
    ['decimal(9,3)', /comma/, ['1,234', '1,5', '1.234,5']],
    ['float32', /out of range/, ['1e39', '1e-46']],
    ['float64', /out of range/, ['1e309', '1e-400']],
    ['date', /not a day/, ['2023-02-29', '2025-00-15', '0000-00-00', '13/13/2024']],
    ['date', /ambiguous/, ['01/02/2024', '1.2.2024']],
    ['date', /four-digit year/, ['19/03/24']],
    ['date', /time of day/, ['2024-03-09 00:00:01']],
    ['timestamp', /finer/, ['2024-03-09 07:05:00.0000001']],
    ['timestamp', /does not exist/, ['2024-03-09 24:00:00', '2024-03-09 23:59:60']],
    ['timestamp', /offset from UTC/, ['2024-03-09 07:05:00+02:00']],
    ['timestamp', /out of range/, ['300000-01-01 00:00:00']],
    ['binary', /hex/, ['0', '0 0', 'zz']],
    ['list<string>', /list/, ['', '{', '{a,}', '{{a}}', '{"a}', '{"a"b}', '{a\\}']],
  ])('%s refuses with %s', (name, reason, spellings) => {
    for (const spelling of spellings)
      expect(parse(parseTypeName(name), spelling)?.reason, spelling).toMatch(reason);
  });

  test('TINYINT(1) takes numbers and booleans', () => {
    expect(['true', 'N', '-5'].map((text) => parse({ kind: 'int8' }, text, -7))).toEqual([1, 0, -5]);
  });

  test.each(['decimal(39,0)', 'decimal(2,3)', 'list<list<int8>>', 'text'])('%s is no type', (name) => {
    expect(() => parseTypeName(name)).toThrow(/is not a type/);
  });

  test('any text gives a reason, or a value that reads back', () => {
    const pieces = fc.constantFrom(
      ...'0 1 9 00 12 2024 99999999999 - + . , e : / T Z { } " \\ x NULL mar'.split(' '),
      ' ',
    );
    fc.assert(
      fc.property(fc.constantFrom(...TYPES), fc.string({ unit: pieces }), (type, text) => {
        const value = parse(type, text);
        if (!value.reason) expect(parse(type, render(type, value))).toEqual(value);
      }),
      { seed: 4, numRuns: 20_000 },
    );
  });
});
