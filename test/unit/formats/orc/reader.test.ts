import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { batchByteLength } from '../../../../core/batch/batch.ts';
import { detectFormat, loadFormat } from '../../../../core/formats/registry.ts';
import { SluiceError } from '../../../../core/support/errors.ts';
import { damaged, readRows, sourceOf, writeRows } from '../../../support/formats.ts';
import { decimal, firstDifference } from '../../../support/tables.ts';
import { integers, lengths, rawFile, strings, varints } from './raw-file.ts';
import { patternedTable } from './support.ts';

const read = async (bytes, format = {}, type?) => {
  const request = {
    format: { name: 'orc', codec: 'none', ...format },
    fields: type && [{ name: 'v', type }],
  };
  return (await readRows('orc', bytes, request)).flat();
};
const ints = (...values) => ({ kind: 'INT', streams: { DATA: integers(values) } });
const micros = (iso) => BigInt(Date.parse(`${iso}Z`)) * 1000n;

describe('timestamps', () => {
  const INSTANT = { kind: 'timestamp', utc: true };
  /** Seconds after 2015 began, and nanoseconds. */
  const times = (pairs, options, kind = 'TIMESTAMP') => {
    const streams = {
      DATA: integers(pairs.map(([s]) => s)),
      SECONDARY: lengths(pairs.map(([, n]) => n * 8)),
    };
    return rawFile(pairs.length, { v: { kind, streams } }, options);
  };
  const july = [[181 * 86_400, 0]];

  test("are read on the stripe's clock, or as instants where those are wanted", async () => {
    const file = times(july, { zone: 'America/New_York' });
    expect(await read(file, { timeZone: 'Asia/Tokyo' })).toEqual([micros('2015-07-01T01:00')]);
    expect(await read(file, {}, INSTANT)).toEqual([micros('2015-07-01T05:00')]);
  });

  test('that are instants ignore it', async () => {
    const file = times(july, { zone: 'America/New_York' }, 'TIMESTAMP_INSTANT');
    expect(await read(file)).toEqual([micros('2015-07-01T00:00')]);
  });

  test('of an old Hive, which names no zone, need one', async () => {
    await expect(read(times(july))).rejects.toThrow(/does not say in which time zone.*--input-time-zone/);
    expect(await read(times(july), { timeZone: 'Europe/Paris' })).toEqual([micros('2015-07-01T01:00')]);
    await expect(read(times(july, { zone: 'Mars/Olympus' }))).rejects.toThrow(/unknown zone "Mars\/Olympus"/);
  });

  test("before 1970 follow their writer's way with fractions", async () => {
    const pairs = [500_000_000, 1000].map((nanos) => [-1_420_070_410, nanos]);
    expect(await read(times(pairs, { zone: 'UTC' }))).toEqual([-10_500_000n, -9_999_999n]);
    expect(await read(times(pairs, { zone: 'UTC', footer: { writer: 4 } }))).toEqual([
      -10_500_000n,
      -10_999_999n,
    ]);
  });

  test('are not rounded', async () => {
    await expect(read(times([[0, 1]], { zone: 'UTC' }))).rejects.toThrow(/finer than a microsecond/);
  });
});

test('old days follow the calendar that the file names, or else the one given', async () => {
  const day = (footer) => rawFile(1, { v: { ...ints(-719_164), kind: 'DATE' } }, { footer });
  expect(await read(day({ calendar: 1 }))).toEqual([-719_162]);
  expect(await read(day({ metadata: [{ key: 'org.apache.spark.version' }] }))).toEqual([-719_162]);
  for (const footer of [{ calendar: 2 }, { writer: 4 }]) expect(await read(day(footer))).toEqual([-719_164]);
  await expect(read(day())).rejects.toThrow(/ambiguous.*--input-calendar/);
  expect(await read(day(), { calendar: 'julian' })).toEqual([-719_162]);
  expect(await read(day(), { calendar: 'gregorian' })).toEqual([-719_164]);
});

describe('decimals', () => {
  const decimals = (type, pairs) => {
    const streams = {
      DATA: varints(pairs.map(([n]) => n)),
      SECONDARY: integers(pairs.map(([, scale]) => scale)),
    };
    return rawFile(pairs.length, { v: { ...type, kind: 'DECIMAL', streams } }, { blockBytes: 7 });
  };

  test("are brought from their own scales to the column's", async () => {
    const cases = fc.integer({ min: 1, max: 38 }).chain((precision) => {
      const pair = fc.nat(precision).chain((zeros) => {
        const limit = 10n ** BigInt(precision - zeros) - 1n;
        return fc.tuple(fc.bigInt(-limit, limit), fc.constant(zeros));
      });
      return fc.tuple(fc.constant(precision), fc.nat(precision), fc.array(pair, { minLength: 1 }));
    });
    const property = fc.asyncProperty(cases, async ([precision, scale, pairs]) => {
      const file = decimals(
        decimal(precision, scale),
        pairs.map(([digits, zeros]) => [digits, scale - zeros]),
      );
      expect(await read(file)).toEqual(pairs.map(([digits, zeros]) => digits * 10n ** BigInt(zeros)));
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  test('that do not fit their type are an error', async () => {
    expect(await read(decimals(decimal(4, 1), [[-1500, 3]]))).toEqual([-15n]);
    for (const pair of [
      [15, 2],
      [10_000, 1],
      [-1000, 0],
    ])
      await expect(read(decimals(decimal(4, 1), [pair]))).rejects.toThrow(/does not fit.*decimal\(4,1\)/);
  });
});

const NESTED = {
  v: {
    kind: 'MAP',
    streams: { PRESENT: [0xff, 0b1011_0000], LENGTH: lengths([2, 0, 1]) },
    children: [
      ints(1, 2, 3),
      {
        kind: 'UNION',
        streams: { DATA: [0xfd, 1, 0, 1] },
        children: [
          { kind: 'TIMESTAMP', streams: { DATA: integers([0]), SECONDARY: lengths([8]) } },
          {
            kind: 'STRUCT',
            streams: { PRESENT: [0xff, 0x80] },
            children: { 'a"': { kind: 'VARCHAR', streams: strings(['é\n']) } },
          },
        ],
      },
    ],
  },
};

test('maps, unions and structs are JSON', async () => {
  expect(await read(rawFile(4, NESTED, { zone: 'UTC' }))).toEqual([
    '{"1":{"a\\"":"é\\n"},"2":"2015-01-01T00:00:00.000000001"}',
    null,
    '{}',
    '{"3":null}',
  ]);
});

test("Hive's numbered columns take the names that are given, in order", async () => {
  const file = rawFile(1, { _col0: ints(1), _col1: ints(2) });
  expect(await read(file, { columnNames: ['other', 'v', 'newer'] }, { kind: 'int32' })).toEqual([2]);
});

const EVENT = ['operation', 'originalTransaction', 'bucket', 'rowId', 'currentTransaction'].map((name) => [
  name,
  ints(0),
]);

test.each([
  [
    /transactional \(ACID\)/,
    { ...Object.fromEntries(EVENT), row: { kind: 'STRUCT', children: { a: ints(1) } } },
  ],
  [/encrypted columns/, { v: ints(1) }, { footer: { encryption: { variants: [Buffer.of()] } } }],
  [/codec LZO/, { v: ints(1) }, { postScript: { compression: 3 } }],
  [/Version 1.9999/, { v: ints(1) }, { postScript: { version: [1, 9999] } }],
  [/a struct with no fields/, { v: { kind: 'STRUCT' } }],
  [/an unknown type/, { v: { kind: 99 } }],
])('refuses by name: %s', async (message, columns, options) => {
  const failure = { code: 'UNSUPPORTED', message: expect.stringMatching(message) };
  await expect(read(rawFile(1, columns, options))).rejects.toMatchObject(failure);
});

describe('damage', () => {
  const dictionary = (size, index) => ({
    kind: 'STRING',
    encoding: { kind: 1, dictionarySize: size },
    streams: { DATA: lengths([index]), DICTIONARY_DATA: [0x61], LENGTH: lengths([1]) },
  });

  test.each([
    [/fewer values/, 2 ** 40, ints(1)],
    [/more values/, 1, ints(1, 2)],
    [/too large for its type/, 1, { ...ints(40_000), kind: 'SHORT' }],
    [/outside its dictionary/, 1, dictionary(1, 1)],
    [/fewer values/, 1, dictionary(2 ** 31, 0)],
    [
      /larger than the limit/,
      1,
      { kind: 'LIST', streams: { LENGTH: lengths([2 ** 40]) }, children: [ints(1)] },
    ],
    [/not UTF-8/, 1, { kind: 'STRING', streams: { DATA: [0xff], LENGTH: lengths([1]) } }],
  ])('is found: %s', async (message, rows, v) => {
    await expect(read(rawFile(rows, { v }))).rejects.toThrow(message);
  });

  test.each(['none', 'snappy'])('to a file of ours never gives other rows (%s)', async (codec) => {
    const { fields, rows } = patternedTable(40);
    const property = fc.asyncProperty(
      damaged(await writeRows({ name: 'orc', codec }, fields, rows)),
      async (bytes) => {
        const found = await readRows('orc', bytes, { fields }).catch((error) => error);
        if (!(found instanceof SluiceError)) expect(firstDifference(found, rows)).toBeUndefined();
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 400 });
  });

  test('to nested columns ends in rows or in a clear error', async () => {
    const property = fc.asyncProperty(damaged(rawFile(4, NESTED, { zone: 'UTC' })), async (bytes) => {
      const found = await read(bytes).catch((error) => error);
      expect(Array.isArray(found) || found instanceof SluiceError, found.stack).toBe(true);
    });
    await fc.assert(property, { seed: 2, numRuns: 500 });
  });

  test('does not turn a file into text, and text that begins with the magic is still text', async () => {
    const nameOf = async (bytes) => (await detectFormat(sourceOf(bytes))).name;
    expect(await nameOf(rawFile(1, { v: ints(0) }).subarray(0, -9))).toBe('orc');
    expect(await nameOf(Buffer.from('ORCHID\x01ORC\n'))).toBe('text');
  });
});

describe('memory', () => {
  async function measureBatches(bytes) {
    const [format, file, sizes] = [await loadFormat('orc'), sourceOf(bytes), []];
    let rows = 0;
    await format.read(file, { format: { name: 'orc' }, fields: await format.readFields(file) }, (batch) => {
      sizes.push(batchByteLength(batch));
      rows += batch.rows;
    });
    return { rows, largestMb: Math.ceil(Math.max(...sizes) / 2 ** 20) };
  }

  test('long values come in small batches, from a dictionary and from lists too', async () => {
    const long = 'x'.repeat(200_000);
    for (const [type, value] of [
      [{ kind: 'string' }, long],
      [{ kind: 'list', element: { kind: 'binary' } }, [long]],
    ]) {
      const bytes = await writeRows(
        { name: 'orc', codec: 'snappy' },
        [{ name: 'v', type }],
        Array(150).fill([value]),
        10,
      );
      expect(await measureBatches(bytes)).toEqual({ rows: 150, largestMb: 4 });
    }
  });

  test('chunks that are too large for a column to hold are read in parts', async () => {
    const values = Float64Array.from({ length: 20_000 }, (_, row) => row % 1000);
    const column = { kind: 'DOUBLE', streams: { DATA: Buffer.from(values.buffer) } };
    const columns = Object.fromEntries(Array.from({ length: 250 }, (_, at) => [`c${at}`, column]));
    const [format, file] = [
      await loadFormat('orc'),
      sourceOf(rawFile(values.length, columns, { blockBytes: 2 ** 18 })),
    ];
    const last = [];
    await format.read(
      file,
      { format: { name: 'orc' }, fields: await format.readFields(file) },
      ({ columns, rows }) => {
        last.push(...new Float64Array(columns.at(-1).words.buffer, 0, rows));
      },
    );
    expect(last.join()).toBe(values.join());
  });
});
