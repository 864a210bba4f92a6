import { expect, test } from 'vitest';
import { chooseExpired } from '../../../core/iceberg/expiry.ts';
import { createMetadata } from '../../../core/iceberg/metadata.ts';
import { listDue, withinBudget } from '../../../core/iceberg/upkeep.ts';

const LOAD_MS = 300_000;
const fileOf = (size, more = {}) => ({ size, rows: size, owner: 'job', tag: '[0]', deletes: [], ...more });

test.each([2000, 3_000_000])(
  'a year of loads of %i bytes keeps few small files, and rewrites each row a few times',
  (size) => {
    let [small, written, most] = [[], 0, 0];
    const loads = 365 * 288;
    for (let load = 0; load < loads; load++) {
      const chosen = withinBudget(
        listDue(small, () => 0),
        size,
        Infinity,
      );
      const joined = chosen.map(({ files }) =>
        fileOf(files.reduce((sum, file) => sum + small[file].size, 0)),
      );
      const gone = new Set(chosen.flatMap(({ files }) => files));
      for (const file of joined) written += file.size;
      small = [...small.filter((_, file) => !gone.has(file)), ...joined, fileOf(size)].filter(
        (file) => file.size < 32 << 20,
      );
      most = Math.max(most, small.length);
    }
    expect(most).toBeLessThan(14);
    expect(written / (loads * size)).toBeLessThan(25);
  },
);

test('files of different jobs or partitions stay apart, and one that cannot be read stays', () => {
  const eight = (more) => Array.from({ length: 8 }, (_, at) => fileOf(10, more(at)));
  expect(
    listDue(
      eight(() => ({})),
      () => 0,
    ),
  ).toHaveLength(1);
  for (const key of ['owner', 'tag', 'unreadable'])
    expect(
      listDue(
        eight((at) => (at === 0 ? { [key]: 'other' } : {})),
        () => 0,
      ),
    ).toEqual([]);
});

test('a file is rewritten once an eighth of it is deleted', () => {
  const files = [fileOf(800, { deletes: [{ isOwn: true, rows: 50 }] })];
  expect([49, 50].map((dead) => listDue(files, () => dead).length)).toEqual([0, 1]);
});

function tableOf(count, gapMs, more = {}) {
  const snapshots = Array.from({ length: count }, (_, at) => ({
    'snapshot-id': at + 1,
    'parent-snapshot-id': at || undefined,
    'sequence-number': at + 1,
    'timestamp-ms': at * gapMs,
  }));
  const metadata = {
    ...createMetadata('/t'),
    snapshots,
    ...more,
    refs: { main: { 'snapshot-id': count, type: 'branch' }, ...more.refs },
  };
  const expired = new Set(chooseExpired(metadata, (count - 1) * gapMs));
  return snapshots.filter((each) => !expired.has(each)).map((each) => each['snapshot-id']);
}

test('the last 300 snapshots stay, with no gap among them', () => {
  expect(tableOf(3000, LOAD_MS)).toEqual(Array.from({ length: 300 }, (_, at) => 2701 + at));
});

test('a monthly load can still be undone', () => {
  expect(tableOf(5, 30 * 86_400_000)).toEqual([4, 5]);
});

test("a table's tags and its own settings win", () => {
  expect(tableOf(3000, LOAD_MS, { refs: { audit: { 'snapshot-id': 3, type: 'tag' } } })).toContain(3);
  expect(tableOf(3000, LOAD_MS, { properties: { 'gc.enabled': 'false' } })).toHaveLength(3000);
  const properties = {
    'history.expire.max-snapshot-age-ms': '1',
    'history.expire.min-snapshots-to-keep': '3',
  };
  expect(tableOf(50, LOAD_MS, { properties })).toEqual([48, 49, 50]);
});
