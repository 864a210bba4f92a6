import { expect, test } from 'vitest';
import { planReload } from '../../../../../core/sources/sql/incremental/reload.ts';
import { checkpoint, dataset, ORDERS, OWN } from './support.ts';

const OWNER = { note: 'watermark:own', selection: ORDERS };
const ITEMS = { table: 'items', relation: 'items', source: 'items on one' };
const NOTES = { own: checkpoint('9'), items: checkpoint('3', { id: 'second', selection: ITEMS }) };
const OTHERS = { selection: ITEMS, checkpoint: 'second' };

test("a reload replaces the job's own files and checkpoint, and leaves another table's", () => {
  const quarantined = [OWN, OTHERS].map((origin, file) => ({ key: `rejected-${file}`, etag: 'e', origin }));
  expect(planReload(dataset(NOTES, [OWN, OTHERS], { quarantined }), OWNER)).toEqual({
    checkpoints: ['watermark:own'],
    keys: new Set(['part-0']),
    extras: [{ key: 'rejected-0', etag: 'e' }],
  });
});

test('files of unknown origin go only where no other job fills the target', () => {
  expect(planReload(dataset({ own: NOTES.own }, [{}, OWN]), OWNER).keys.size).toBe(2);
  expect(() => planReload(dataset(NOTES, [{}, OTHERS]), OWNER)).toThrow(/whose rows "part-0" holds/);
});

test('rows that a merge may have mixed cannot be told apart', () => {
  expect(() => planReload(dataset(NOTES, [OWN, OTHERS], { merges: true }), OWNER)).toThrow(/Other jobs fill/);
  expect(() => planReload(dataset({}, [{ ...OWN, mixed: true }]), OWNER)).toThrow(/Other jobs fill/);
});
