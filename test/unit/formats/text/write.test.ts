import { gunzipSync, inflateSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { detectTableFormat } from '../../../../core/formats/registry.ts';
import { resolveDialect } from '../../../../core/formats/text/dialect.ts';
import { format as text } from '../../../../core/formats/text/index.ts';
import { duckValues, saved, writeRows } from '../../../support/formats.ts';
import { fieldsOf, firstDifference, TYPES, valuesOf } from '../../../support/tables.ts';
import { columns, readBack, textFormat } from './support.ts';

const pair = columns('s string; n int32');
const written = async (format, fields, rows) => String(await writeRows(format, fields, rows));

describe('bytes', () => {
  test.each([
    [{}, ['a', 'it\'s "so" \\', '', null], 'a,1\nit\'s "so" \\,1\n,1\nnull,1\n'],
    [
      {},
      ['\ufeffa', 'a,b', 'a\nb', 'a\r', '"a"', 'null'],
      '"\ufeffa",1\n"a,b",1\n"a\nb",1\n"a\r",1\n"""a""",1\n"null",1\n',
    ],
    [
      { quote: '"', quoteAlways: true, escape: '\\' },
      ['a "b" \\', '', null, 'null'],
      '"a \\"b\\" \\\\","1"\n"","1"\n"null","1"\nnull,"1"\n',
    ],
    [{ quote: '"', fieldSeparator: ';' }, ['a;b', 'a,"b"', 'a;"b"'], '"a;b";1\na,"b";1\n"a;""b""";1\n'],
    [{ quote: "'", escape: '\\' }, ["it's", "a, it's"], "it\\'s,1\n'a, it\\'s',1\n"],
    [
      { escape: '\\', fieldSeparator: '|', lineSeparator: '~', nullString: '\\N' },
      ['a|b~\n"', null, '\\N'],
      'a\\|b\\~\n"|1~\\\\N|1~"\\\\N"|1~',
    ],
    [{ hiveDelimiterReplacement: '' }, ['a\r\nb\x01\tc'], 'ab\tc,1\n'],
    [{ hiveDelimiterReplacement: ', ' }, ['a\nb'], '"a, b",1\n'],
    [{ fieldSeparator: 'þ' }, ['é', 'aþ'], 'éþ1\n"aþ"þ1\n'],
  ])('in a directory, with %j', async (options, values, expected) => {
    expect(
      await written(
        textFormat(options),
        pair,
        values.map((value) => [value, 1]),
      ),
    ).toBe(expected);
  });

  test('the JDBC type picks the null token', async () => {
    const fields = columns('s string 12; time string 92; wide string 2; n int32');
    const format = textFormat({ nullString: 'S', nullNonString: 'N' });
    expect(await written(format, fields, [[null, null, null, null]])).toBe('S,N,N,N\n');
  });

  test('an empty string alone is no blank line', async () => {
    expect(await written(textFormat(), columns('s string'), [['']])).toBe('""\n');
  });

  test('in a catalog table', async () => {
    const fields = columns('s string; b binary; l list<string>');
    const rows = [
      ['a\x01\\\r\n', Buffer.of(255), ['x\x02', null]],
      ['null', null, []],
    ];
    expect(await written(textFormat({}, 'hive'), fields, rows)).toBe(
      'a\\\x01\\\\\\r\\n\x01/w==\x01x\\\x02\x02null\nn\\ull\x01null\x01\n',
    );
  });

  test.each([
    [{ nullString: '' }, 'string', '', /NULL.*--null-string/],
    [{}, 'list<string>', [''], /empty list/],
    [{}, 'list<int32>', [null], /read back as NULL/],
    [{}, 'date', 3_000_000, /years 1 to 9999/],
    [{ fieldSeparator: ' ' }, 'timestamp', 0n, /--fields-terminated-by/],
    [{ escape: '\0' }, 'string', 'a\nb', /no escape/],
  ])(
    'a catalog table with %j refuses a %s that Hive would misread',
    async (options, type, value, message) => {
      await expect(writeRows(textFormat(options, 'hive'), columns(`c ${type}`), [[value]])).rejects.toThrow(
        message,
      );
    },
  );
});

describe('dialects', () => {
  test.each([
    ['hive', { lineSeparator: '~' }, /--lines-terminated-by/],
    ['hive', { fieldSeparator: 'þ' }, /--fields-terminated-by/],
    ['hive', { nullNonString: '0' }, /--null-non-string/],
    ['sqoop', { fieldSeparator: '\r' }, /--fields-terminated-by.*--lines-terminated-by/],
    ['sqoop', { nullString: 'a,b' }, /--null-string/],
  ])('style %s refuses %j', (style, options, message) => {
    expect(() => resolveDialect(options, style)).toThrow(message);
  });

  test.each([
    [{ quote: '"', quoteAlways: true }, '\\'],
    [{ quote: '"', escape: '"' }, '\\'],
    [{ quote: '"', escape: '\0' }, '\\'],
    [{ quote: "'", escape: '^' }, '^'],
  ])('a catalog table has an escape in place of %j', (options, escape) => {
    const dialect = resolveDialect(options, 'hive');
    expect(dialect).toEqual(resolveDialect({ fieldSeparator: ',', escape }, 'hive'));
    for (const recorded of [dialect, { ...dialect, escape: '\0' }])
      expect(resolveDialect(options, 'hive', recorded)).toEqual(recorded);
  });

  test('a flag may repeat the recorded dialect but not contradict it', () => {
    const recorded = resolveDialect({ fieldSeparator: '\t' }, 'sqoop');
    expect(resolveDialect({ fieldSeparator: '\t', quote: '"', escape: '\0' }, 'hive', recorded)).toEqual(
      recorded,
    );
    expect(() => resolveDialect({ nullString: '' }, 'sqoop', recorded)).toThrow(
      /--null-string gives "", but .* "null"/,
    );
  });

  test('a table gives back the dialect that it was registered with', async () => {
    const format = textFormat({ fieldSeparator: '|', nullString: '\\N', nullNonString: '' }, 'hive');
    expect(await detectTableFormat(text.hiveStorage(format, pair))).toEqual(format);
  });

  test("others' tables take the SerDe's defaults, and unknown ones are refused", async () => {
    const storage = {
      ...text.hiveStorage(textFormat({}, 'hive'), pair),
      serdeParameters: { 'serialization.format': '9' },
    };
    expect((await detectTableFormat(storage)).dialect).toMatchObject({
      fieldSeparator: '\t',
      nullString: '\\N',
      escape: '\0',
    });
    await expect(detectTableFormat({ ...storage, serde: 'ColumnarSerDe' })).rejects.toThrow(/ColumnarSerDe/);
  });
});

const awkward = fc.string({
  unit: fc.constantFrom(...',;|\t\n\r"\'\\~\x01\x02\0 þé§\ufeffanN0', 'null', '\\N'),
  maxLength: 4,
});
const tables = fc
  .array(fc.oneof(fc.constant({ kind: 'string' }), fc.constantFrom(...TYPES)), { minLength: 1, maxLength: 4 })
  .chain((types) =>
    fc.record({
      fields: fc.constant(fieldsOf(types)),
      rows: fc.array(
        fc.tuple(...types.map((type) => (type.kind === 'string' ? fc.option(awkward) : valuesOf(type)))),
      ),
    }),
  );
const token = fc.constantFrom('null', '\\N', '', 'NA', '0', '""');
const dialects = fc.record(
  {
    fieldSeparator: fc.constantFrom(...',\t|\x01\x02\0 þ-"0'),
    lineSeparator: fc.constantFrom(...'\n\r~§'),
    quote: fc.constantFrom(...'"\'\0é'),
    quoteAlways: fc.boolean(),
    escape: fc.constantFrom(...'\\"\0¬'),
    nullString: token,
    nullNonString: token,
  },
  { requiredKeys: [] },
);

describe('round trips', () => {
  test.each(['sqoop', 'hive'])('style %s reads back exactly in any dialect, cut anywhere', async (style) => {
    await fc.assert(
      fc.asyncProperty(
        dialects,
        tables,
        fc.integer({ min: 1, max: 200 }),
        async (options, { fields, rows }, sectionBytes) => {
          let format, bytes;
          try {
            format = textFormat(style === 'hive' ? { ...options, lineSeparator: undefined } : options, style);
            bytes = await writeRows(format, fields, rows, 3);
          } catch (error) {
            expect(style === 'hive' ? ['USAGE', 'BAD_VALUE'] : ['USAGE']).toContain(error.code);
            fc.pre(false);
          }
          expect(await readBack(bytes, format, fields, sectionBytes)).toEqual(rows);
        },
      ),
      { seed: 6, numRuns: 1500 },
    );
  });

  test('DuckDB reads the default dialect as RFC 4180', async () => {
    // DuckDB opens a quote after leading spaces, where neither Sqoop nor the RFC does.
    const rows = fc
      .sample(fc.option(awkward), { seed: 7, numRuns: 2000 })
      .map((value, index) => [value?.replace(/^ +"/, '"') ?? null, index]);
    const path = saved(await writeRows(textFormat(), pair, rows));
    const options = `columns = {s: 'VARCHAR', n: 'INT'}, auto_detect = false, header = false, quote = '"', escape = '"', nullstr = 'null', allow_quoted_nulls = false`;
    // As bytes, because DuckDB's client drops a BOM from the start of a string.
    const found = await duckValues(`SELECT encode(s), n FROM read_csv('${path}', ${options})`);
    expect(
      firstDifference(
        found.map(([bytes, n]) => [bytes?.toString() ?? null, n]),
        rows,
      ),
    ).toBeUndefined();
  });

  test.each(text.codecs)('%s holds many blocks and a long value', async (codec) => {
    const format = textFormat({}, 'sqoop', codec);
    const rows = Array.from({ length: 60_000 }, (_, row) => [
      row === 9 ? 'é,\n'.repeat(2_500_000) : `row "${row}" é`,
      row,
    ]);
    const bytes = await writeRows(format, pair, rows);
    expect(firstDifference(await readBack(bytes, format, pair), rows)).toBeUndefined();
    const inflate = { gzip: gunzipSync, deflate: inflateSync }[codec];
    if (inflate) expect(inflate(bytes).equals(await writeRows(textFormat(), pair, rows))).toBe(true);
  });

  test.each(['gzip', 'zstd'])('DuckDB reads %s', async (codec) => {
    const rows = Array.from({ length: 100_000 }, (_, row) => [`row ${row}`, row]);
    const path = saved(await writeRows(textFormat({}, 'sqoop', codec), pair, rows));
    const [[count]] = await duckValues(
      `SELECT count(DISTINCT column1) FROM read_csv('${path}', header = false, compression = '${codec}')`,
    );
    expect(count).toBe(100_000n);
  });
});
