import { expect, test } from 'vitest';
import { findReusedId, nextSamples } from '../../../../../core/sources/sql/incremental/samples.ts';

/** Rows from `first` to `last`, whose three columns have the hashes that `hashes` gives. */
const samples = (first, last, hashes = (id) => [`a${id}`, `b${id}`, 'same'], storage?) => ({
  columns: ['name text', 'mail text', 'kind text'],
  rows: Array.from({ length: last - first + 1 }, (_, at) => ({
    id: String(first + at),
    hashes: hashes(first + at),
  })),
  storage,
});
const others = (id) => [`x${id}`, `y${id}`, 'same'];

test.each([
  ['nothing has changed', samples(1, 8)],
  ['the newest rows are deleted', samples(1, 3)],
  ['the oldest rows are deleted', samples(20, 27, others)],
  [
    'all rows but a recent one are updated',
    samples(1, 8, (id) => (id === 7 ? ['a7', 'b7', 'same'] : others(id))),
  ],
  ['one column is filled in everywhere', samples(1, 8, (id) => [`a${id}`, `b${id}`, `new${id}`])],
  ['one column is blanked everywhere', samples(1, 8, (id) => [`a${id}`, 'blank', 'same'])],
])('ids still name their rows where %s', (_, now) => {
  expect(findReusedId(samples(1, 8), now)).toBeUndefined();
});

test.each([
  ['every row is another', samples(1, 8), samples(1, 8, others)],
  [
    'only half of what tells rows apart is left',
    samples(1, 8),
    samples(1, 8, (id) => [`a${id}`, `y${id}`, 'same']),
  ],
  ['ids appear below all that there were', samples(500, 507), samples(1, 3, others)],
  [
    'the one row is another, in new storage',
    samples(1, 1, undefined, 'old'),
    samples(1, 1, (id) => [`a${id}`, 'b1', 'x'], 'new'),
  ],
])('ids have started again where %s', (_, before, now) => {
  expect(findReusedId(before, now)).toBe('1');
});

test('a newest id that was deleted may come back only as the same row', () => {
  const after = nextSamples(samples(1, 12), samples(1, 9), true);
  expect(findReusedId(after, samples(1, 12))).toBeUndefined();
  expect(
    findReusedId(
      after,
      samples(1, 12, (id) => (id > 9 ? others(id) : [`a${id}`, `b${id}`, 'same'])),
    ),
  ).toBe('10');
});

test('the lowest ids stay sampled after they are deleted', () => {
  const after = nextSamples(samples(1, 8), samples(100, 107), true);
  expect(findReusedId(after, samples(1, 200, others))).toBe('1');
});
