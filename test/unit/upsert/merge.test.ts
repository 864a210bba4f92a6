import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readDataset } from '../../../core/dataset/index.ts';
import { ParquetWriter } from '../../../core/formats/parquet/writer.ts';
import { LocalStore } from '../../../core/store/local/store.ts';
import { processTag } from '../../../core/support/liveness.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { decimal, list, valuesOf } from '../../support/tables.ts';
import { upsert, datasetRows, field, layoutOf, newLocation, series, sorted } from './support.ts';

const FIELDS = [field('id', 'int64'), field('v', 'string')];
const PLAIN = layoutOf(FIELDS);
const BY_ID = { mergeKey: ['id'] };
const rowsFrom = (first, count, text = 'old') => series(count, (row) => [BigInt(first + row), text]);
const summary = (location) =>
  duck(`SELECT v, count(*)::INT, count(DISTINCT id)::INT FROM ${parquetIn(location)} GROUP BY v ORDER BY v`);

/** Records the bytes read from each data file. */
function watchReads() {
  const bytes = new Map();
  const { open } = LocalStore.prototype;
  vi.spyOn(LocalStore.prototype, 'open').mockImplementation(function (entry) {
    const source = open.call(this, entry);
    const read = (start, end) => {
      if (!entry.key.startsWith('_')) bytes.set(entry.key, (bytes.get(entry.key) ?? 0) + end - start);
      return source.read(start, end);
    };
    return { ...source, read };
  });
  return bytes;
}

afterEach(() => vi.restoreAllMocks());

describe.each(['parquet', 'orc', 'text', 'avro', 'sequencefile', 'jsonlines'])('%s', (format) => {
  const keyTypes = [
    { kind: 'int32' },
    { kind: 'int64' },
    { kind: 'string' },
    { kind: 'binary' },
    decimal(38, 2),
  ];
  const history = fc.constantFrom(...keyTypes).chain((type) =>
    fc.record({
      type: fc.constant(type),
      ids: fc.uniqueArray(
        valuesOf(type).filter((value) => value !== null),
        { minLength: 6, selector: (id) => sorted([[id]])[0] },
      ),
      keyedByPartition: fc.boolean(),
      partitioned: fc.boolean(),
      runs: fc.array(fc.array(fc.tuple(fc.nat(5), fc.constantFrom('a', 'b/c', ''), fc.nat(2))), {
        minLength: 2,
        maxLength: 4,
      }),
    }),
  );

  test('any history of merges ends with the last row of each key', async () => {
    const property = fc.asyncProperty(history, async ({ type, ids, keyedByPartition, partitioned, runs }) => {
      const own = [{ name: 'id', type }, field('run', 'int32')];
      const shop = field('shop', 'string');
      const layout = partitioned
        ? layoutOf(own, format, [{ name: 'shop', column: 'shop', field: shop }])
        : layoutOf([...own, shop], format);
      const mergeKey = keyedByPartition ? ['shop', 'id'] : ['id'];
      const location = newLocation();
      const model = new Map();
      for (const [run, changes] of runs.entries()) {
        const latest = new Map(
          changes.map((change) => [`${change[0]} ${keyedByPartition && change[1]}`, change]),
        );
        const splits = [[], [], []];
        for (const [key, [id, shop, split]] of latest) {
          model.set(key, [ids[id], run, shop]);
          splits[split].push(model.get(key));
        }
        await upsert(location, layout, splits, { mergeKey, twice: run === 1 });
        expect(sorted(await datasetRows(location))).toEqual(sorted([...model.values()]));
      }
    });
    await fc.assert(property, { seed: 1, numRuns: format === 'parquet' ? 30 : 10 });
  });

  test('old files with fewer and narrower columns are merged into the new ones', async () => {
    const location = newLocation();
    await upsert(location, layoutOf([field('id', 'int32')], format), [[[-1], [2]], [[30]]], BY_ID);
    const { remove } = await upsert(location, layoutOf(FIELDS, format), [[[-1n, 'new']]], BY_ID);
    expect(remove).toHaveLength(1);
    expect(sorted(await datasetRows(location))).toEqual(
      sorted([
        [-1n, 'new'],
        [2n, null],
        [30n, null],
      ]),
    );
  });

  test('a first run with no rows leaves one file, and a second adds none', async () => {
    const location = newLocation();
    expect((await upsert(location, layoutOf(FIELDS, format), [[], []], BY_ID)).add).toMatchObject([
      { rows: 0 },
    ]);
    expect((await upsert(location, layoutOf(FIELDS, format), [[]], BY_ID)).add).toEqual([]);
  });
});

describe('files without a changed key', () => {
  test('are not read where their record rules them out, nor rewritten where it does not', async () => {
    const location = newLocation();
    const gappy = [...rowsFrom(100, 1), ...rowsFrom(199, 1)];
    const { add } = await upsert(
      location,
      PLAIN,
      [rowsFrom(0, 9), rowsFrom(50, 9), gappy, rowsFrom(200, 9)],
      BY_ID,
    );
    const reads = watchReads();
    const { remove } = await upsert(location, PLAIN, [[3n, 150n, 999n].map((id) => [id, 'new'])], BY_ID);
    expect([...reads.keys()].sort()).toEqual([add[0].key, add[2].key]);
    expect(remove.map(({ key }) => key)).toEqual([add[0].key]);
    expect(await summary(location)).toEqual([
      ['new', 3, 3],
      ['old', 28, 28],
    ]);
  });

  test('have their row groups copied when another of the file changes', async () => {
    const location = newLocation();
    await upsert(location, PLAIN, [rowsFrom(0, 510_000)], BY_ID);
    const copy = vi.spyOn(ParquetWriter.prototype, 'writeEncoded');
    const { add } = await upsert(location, PLAIN, [rowsFrom(509_990, 20, 'new')], BY_ID);
    const rewritten = add.find(({ rows }) => rows === 509_990);
    expect(rewritten.keyRange).toEqual({ columns: ['id'], min: '0', max: '509989' });
    expect(copy.mock.calls.map(([, rows]) => rows)).toEqual([500_000]);
    expect(await summary(location)).toEqual([
      ['new', 20, 20],
      ['old', 509_990, 509_990],
    ]);
  });

  test('stay whole beside a large row group that loses scattered rows', async () => {
    const location = newLocation();
    await upsert(location, PLAIN, [rowsFrom(0, 60_000), rowsFrom(60_000, 10)], BY_ID);
    const byColumn = vi.spyOn(ParquetWriter.prototype, 'writeColumns');
    await upsert(location, PLAIN, [series(600, (row) => [BigInt(row * 100), 'new'])], BY_ID);
    expect(byColumn.mock.calls.map(([rows]) => rows)).toEqual([59_400]);
    const wrong = `SELECT count(*)::INT FROM ${parquetIn(location)} WHERE (v = 'new') != (id % 100 = 0 AND id < 60000)`;
    expect(await duck(wrong)).toEqual([[0]]);
    expect(await summary(location)).toEqual([
      ['new', 600, 600],
      ['old', 59_410, 59_410],
    ]);
  });

  test('are joined once a directory has many small ones', async () => {
    const location = newLocation();
    let most = 0;
    for (let night = 0; night < 40; night++) {
      await upsert(location, PLAIN, [rowsFrom(night * 2, 1), rowsFrom(night * 2 + 1, 1)], BY_ID);
      most = Math.max(most, (await readDataset(location)).files.length);
    }
    expect(most).toBe(34);
    expect(await summary(location)).toEqual([['old', 80, 80]]);
  });
});

describe('files that others wrote', () => {
  const withFile = async (query, options = 'FORMAT parquet') => {
    const location = newLocation();
    mkdirSync(location);
    await duck(`COPY (${query}) TO '${location}/part-theirs.parquet' (${options})`);
    return location;
  };

  test('lose every row with a new key, and keep those with a NULL one', async () => {
    const location = await withFile(
      `SELECT id::INT AS "ID", 'old' v FROM (VALUES (1), (1), (2), (2), (NULL)) t(id)`,
    );
    await upsert(location, PLAIN, [[[1n, 'new']]], BY_ID);
    expect(await summary(location)).toEqual([
      ['new', 1, 1],
      ['old', 3, 1],
    ]);
  });

  test('are cut among tasks where time is short', async () => {
    const location = await withFile("SELECT range id, 'old' v FROM range(50000)", 'ROW_GROUP_SIZE 4096');
    const changes = series(50, (row) => [BigInt(row * 300), 'new']);
    const { add } = await upsert(location, PLAIN, [changes], { ...BY_ID, limits: { taskMs: 50, tasks: 9 } });
    expect(add.length).toBeGreaterThan(1);
    expect(await summary(location)).toEqual([
      ['new', 50, 50],
      ['old', 49_950, 49_950],
    ]);
  });

  test('are not rewritten at the cost of a column', async () => {
    const location = await withFile("SELECT 1 id, 'old' v, 5 extra UNION ALL SELECT 2, 'old', 6");
    await expect(upsert(location, PLAIN, [[[1n, 'new']]], BY_ID)).rejects.toMatchObject({
      code: 'SCHEMA_CHANGED',
      message: expect.stringContaining('"extra"'),
    });
  });
});

describe('new keys', () => {
  test.each([
    ['next to each other', [[1, 2, 2]]],
    ['apart', [[2, 1, 3, 2]]],
    [
      'at the ends of two splits',
      [
        [2, 3],
        [1, 2],
      ],
    ],
    [
      'in splits that interleave',
      [
        [1, 2, 9],
        [2, 3],
      ],
    ],
    ['across two batches', [[...series(2000, (row) => row - 1997), 2]]],
  ])('that repeat %s are refused, with or without old files', async (_, splits) => {
    const rows = splits.map((ids) => ids.map((id) => [BigInt(id), 'new']));
    const location = newLocation();
    const refused = { code: 'BAD_VALUE', message: expect.stringContaining('"id" = "2"') };
    await expect(upsert(location, PLAIN, rows, BY_ID)).rejects.toMatchObject(refused);
    await upsert(location, PLAIN, [rowsFrom(0, 5)], BY_ID);
    await expect(upsert(location, PLAIN, rows, BY_ID)).rejects.toMatchObject(refused);
  });

  test('that ascend need no further round in a first run', async () => {
    expect(
      (await upsert(newLocation(), PLAIN, [rowsFrom(5000, 9), rowsFrom(0, 5000)], BY_ID)).rounds,
    ).toEqual([]);
  });

  test('that are NULL, or lists, are refused', async () => {
    await expect(upsert(newLocation(), PLAIN, [[[1n, null]]], { mergeKey: ['id', 'v'] })).rejects.toThrow(
      /NULL in "v"/,
    );
    const lists = layoutOf([{ name: 'id', type: list({ kind: 'int32' }) }]);
    await expect(upsert(newLocation(), lists, [[[[1]]]], BY_ID)).rejects.toThrow(/"id", which is a list/);
  });

  test('that share a double, or a long prefix, stay apart', async () => {
    for (const [kind, keyOf] of [
      ['int64', (n) => 2n ** 62n + BigInt(n)],
      ['string', (n) => 'é'.repeat(40) + n],
    ]) {
      const [location, layout] = [newLocation(), layoutOf([field('id', kind), FIELDS[1]])];
      await upsert(location, layout, [[[keyOf(1), 'old']], [[keyOf(2), 'old']]], BY_ID);
      await upsert(location, layout, [[[keyOf(2), 'new']]], BY_ID);
      expect(sorted(await datasetRows(location))).toEqual(
        sorted([
          [keyOf(1), 'old'],
          [keyOf(2), 'new'],
        ]),
      );
    }
  });

  test('that do not fit in memory are joined with the old ones bucket by bucket', async () => {
    const layout = layoutOf([field('id', 'string'), FIELDS[1]]);
    const rows = (first, count, text) =>
      series(count, (row) => [`${((first + row) * 7919) % 100_003}`.padEnd(2000, '.'), text]);
    const location = newLocation();
    await upsert(location, layout, [rows(0, 3000, 'old'), rows(3000, 3000, 'old')], BY_ID);
    const { rounds } = await upsert(
      location,
      layout,
      [rows(1000, 14_000, 'new'), rows(15_000, 14_000, 'new')],
      BY_ID,
    );
    expect(rounds).toEqual(['scatter', 'join', 'write']);
    expect(await summary(location)).toEqual([
      ['new', 28_000, 28_000],
      ['old', 1000, 1000],
    ]);
  });
});

test('a run clears its own scratch and that of dead runs, but not that of live ones', async () => {
  const location = newLocation();
  const scratch = join(location, '_sluice/scratch');
  const ended = processTag().replace(/\d+$/, String(spawnSync('true').pid));
  for (const id of ['old/a', `killed/${ended}.a`, `live/${processTag()}.a`]) {
    mkdirSync(join(scratch, id), { recursive: true });
    writeFileSync(join(scratch, id, '0'), '');
  }
  utimesSync(join(scratch, 'old/a/0'), 1, 1);
  await upsert(location, PLAIN, [rowsFrom(0, 3)], { ...BY_ID, twice: true });
  expect(readdirSync(scratch)).toEqual(['live']);
});
