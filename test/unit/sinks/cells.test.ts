import { cpSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { valueText } from '../../../core/batch/text/render.ts';
import { rowsToBatch } from '../../../core/batch/values.ts';
import { findRepeatedKey, planKeyChecks } from '../../../core/sinks/cells/distinct.ts';
import { CellEncoder } from '../../../core/sinks/cells/encoder.ts';
import {
  describeRowStruct,
  encodeListHead,
  encodeOpen,
  encodeWhole,
  later,
  NOTHING,
} from '../../../core/sinks/cells/fragments.ts';
import { toJavaIdentifier } from '../../../core/sinks/cells/java-identifier.ts';
import { planLayout } from '../../../core/sinks/cells/layout.ts';
import { KEY_FIELDS, RowKeys } from '../../../core/sinks/cells/row-keys.ts';
import { TargetClaims, TRIES } from '../../../core/sinks/cells/timestamps.ts';
import { openStore } from '../../../core/store/registry.ts';
import * as t from '../../../core/thrift/codecs.ts';
import { decode } from '../../../core/thrift/library.ts';
import { BucketSorter } from '../../../core/upsert/new-keys.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { fieldsOf, tables } from '../../support/tables.ts';

const [TEXT, NUMBER] = [{ kind: 'string' }, { kind: 'int32' }];
const named = (...names) => names.map((name) => ({ name, type: TEXT }));
const listKeys = ({ columns, rows }) => Array.from({ length: rows }, (_, row) => valueText(columns[0], row));

describe.each(['binary', 'compact'])("in the %s protocol, Thrift's library reads back", (protocol) => {
  const CELL = { column: [2, t.i32], isDelete: [1, t.bool] };
  const [WRITTEN, READ] = [later, t.string].map((value) => t.struct({ ...CELL, value: [3, value] }));

  function expectRoundTrip(fields, rows) {
    const all = [{ name: 'id', type: NUMBER }, ...fields];
    const batch = rowsToBatch(
      all,
      rows.map((row, id) => [id, ...row]),
    );
    const layout = planLayout({ fields: all, key: [0] }, {}, 'the flag');
    const puts = all.map((_, column) => encodeOpen(protocol, WRITTEN, { column, value: NOTHING }));
    const deletes = all.map((_, column) => encodeWhole(protocol, WRITTEN, { column, isDelete: true }));
    const encoder = new CellEncoder({ ...describeRowStruct(protocol), puts, deletes }, layout, true);
    const keys = new RowKeys(layout, { maxBytes: 100 }).compute(batch);
    for (const row of rows.keys()) encoder.encode(batch, keys.columns[0], row);

    const bytes = Buffer.concat([encodeListHead(protocol, encoder.rows), encoder.out.contents()]);
    const read = decode(
      protocol,
      bytes,
      t.list(t.struct({ key: [1, t.string], cells: [2, t.list(READ)] })).read,
    );
    const toCell = (column, row) => {
      const value = valueText(batch.columns[column], row);
      return value === null ? { column, isDelete: true } : { column, value };
    };
    const listColumns = (row) => (row.every((value) => value === null) ? [...layout.cells, 0] : layout.cells);
    expect(read).toEqual(
      rows.map((row, id) => ({ key: `${id}`, cells: listColumns(row).map((column) => toCell(column, id)) })),
    );
  }

  test('the cells of any rows', () => {
    fc.assert(
      fc.property(tables, ({ fields, rows }) => expectRoundTrip(fields, rows)),
      { seed: 18, numRuns: 50 },
    );
  });

  test('values and rows of every size of length', () => {
    const lengths = [0, 127, 128, 16_383, 16_384, 2_097_151, 2_097_152];
    expectRoundTrip(
      named('a'),
      lengths.map((length) => [`<${'x'.repeat(length)}`.slice(0, length)]),
    );
    for (const width of [14, 15, 128])
      expectRoundTrip(fieldsOf(Array(width).fill(NUMBER)), [[...Array(width).keys()]]);
  });
});

test('the row keys that an incremental import accepts stand for one row each', () => {
  const part = fc.string({ unit: fc.constantFrom('1', '_'), maxLength: 3 });
  const shapes = fc.array(fc.constantFrom(TEXT, NUMBER), { minLength: 2, maxLength: 4 }).chain((types) =>
    fc.tuple(
      fc.constant(fieldsOf(types)),
      fc.array(fc.tuple(...types.map((type) => (type === TEXT ? part : fc.constantFrom(1, 11)))), {
        minLength: 60,
      }),
    ),
  );
  let [accepted, refused] = [0, 0];
  const property = fc.property(shapes, ([fields, rows]) => {
    const keys = new RowKeys({ fields, key: [...fields.keys()] }, { maxBytes: 100, unambiguous: true });
    const owners = new Map();
    for (const row of rows) {
      let key;
      try {
        [key] = listKeys(keys.compute(rowsToBatch(fields, [row])));
      } catch (error) {
        expect(error.message).toContain('--trust-row-key');
        refused++;
        continue;
      }
      expect([key, owners.get(key) ?? row]).toEqual([row.join('_'), row]);
      owners.set(key, row);
      accepted++;
    }
  });
  fc.assert(property, { seed: 18, numRuns: 20 });
  expect(Math.min(accepted, refused)).toBeGreaterThan(100);
});

test('a repeated key is found among the splits, though its bucket is too large to hold', async () => {
  const store = await openStore(scratchDirectory());
  const spill = async (ids) => {
    const [sorter, keys] = [
      new BucketSorter(store, 'keys', KEY_FIELDS),
      rowsToBatch(
        KEY_FIELDS,
        ids.map((id) => [`${id}`]),
      ),
    ];
    await sorter.addKeyed(keys, keys);
    return sorter.finish();
  };
  const find = async (...scratches) => {
    const { tasks } = await planKeyChecks(store, scratches);
    expect(tasks).toHaveLength(1);
    return findRepeatedKey(store, tasks[0], new AbortController().signal, 200);
  };
  const many = await spill([...Array(4000).keys()]);
  expect(await find(many, await spill([4000]))).toBeUndefined();
  for (const id of [0, 1, 2, 3999]) expect(await find(many, await spill([id]))).toBe(`${id}`);
});

test.each(
  Object.entries({
    name: 'name',
    'first name': 'firstname',
    'a-b.c': 'a_b_c',
    '2nd': '_2nd',
    class: '_class',
    Class: 'Class',
    Text: '_Text',
    PROTOCOL_VERSION: '_PROTOCOL_VERSION',
    _id: '__id',
    '#n': '_n',
    price$: 'price$',
    größe: 'größe',
    '😀': '__',
    'a\u00a0b': 'a_b',
  }),
)('the column %s has the qualifier %s', (name, qualifier) => {
  expect(toJavaIdentifier(name)).toBe(qualifier);
});

test('the row key is the one that is named, or the split column, or the primary key', () => {
  const request = { fields: named('a', 'first name', 'c'), key: [2, 0] };
  const plan = (settings, own = request) => planLayout(own, settings, '--the-flag');
  expect(plan({ rowKey: ['firstname', 'A'], splitBy: 'c' })).toMatchObject({ key: [1, 0], cells: [2] });
  expect(plan({ splitBy: 'c', addRowKey: true })).toMatchObject({ key: [2], cells: [0, 1, 2] });
  expect(plan({})).toMatchObject({ key: [2, 0], cells: [1] });
  expect(() => plan({ splitBy: 'd' })).toThrow(
    '--split-by, which is the row key unless --the-flag is given, names "d"',
  );
  expect(() => plan({ rowKey: ['a', 'A'] })).toThrow('names a column twice');
  expect(() => plan({}, { ...request, key: [] })).toThrow('no primary key');
  expect(() => plan({}, { fields: named('a b', 'ab'), key: [0] })).toThrow('would share the qualifier "ab"');
});

test('an incremental import takes the split column for its row key only if no other key is known', () => {
  const plan = (settings, key) =>
    planLayout({ fields: named('a', 'b'), key, increment: 'additions' }, settings, '--the-flag').key;
  for (const key of [[0], [0, 1]])
    expect(() => plan({ splitBy: 'b' }, key)).toThrow('is not the primary key');
  for (const key of [[], [1]]) expect(plan({ splitBy: 'b' }, key)).toEqual([1]);
  expect(plan({ splitBy: 'b', rowKey: ['b'] }, [0])).toEqual([1]);
});

describe('the timestamps of attempts', () => {
  test('never overlap, though they are taken at once or the clock goes back', async () => {
    const claims = new TargetClaims(await openStore(scratchDirectory()), 'hbase://gateway:9090/t/f');
    const taken = (
      await Promise.all(['a', 'b', 'a', 'b'].map((stream) => claims.claimTimestamps(stream)))
    ).sort();
    const clock = vi.spyOn(Date, 'now').mockReturnValue(taken[0] - 60_000);
    onTestFinished(() => clock.mockRestore());
    taken.push(await claims.claimTimestamps('c'));
    for (let at = 1; at < taken.length; at++) expect(taken[at] - taken[at - 1]).toBeGreaterThanOrEqual(TRIES);
  });

  test('go on from those that the first release stored', async () => {
    const home = scratchDirectory();
    cpSync('test/fixtures/cell-claims', home, { recursive: true });
    const claims = new TargetClaims(await openStore(home), 'hbase://gateway:9090/t/f');
    expect(await claims.claimTimestamps('b')).toBe(4_000_000_000_000 + TRIES);
    expect(await claims.read()).toMatchObject({ generation: 1, latest: { a: 4_000_000_000_000 } });
  });
});
