import fc from 'fast-check';
import { expect, test } from 'vitest';
import { coalesce, IdRuns } from '../../../../../core/sources/sql/incremental/id-runs.ts';

const SETTINGS = { seed: 7, numRuns: 300 };
const ids = fc.uniqueArray(fc.integer({ min: -30, max: 90 }), { maxLength: 80 });
const all = Array.from({ length: 141 }, (_, at) => at - 40);
const covered = (ranges) => all.filter((id) => ranges.some(([low, high]) => id >= low && id <= high));

function runsOf(given, most?) {
  const runs = new IdRuns(most);
  for (const id of given) runs.add(id);
  return runs.settle();
}

test('holds the ids that were added, in any order, and its gaps are the rest', () => {
  fc.assert(
    fc.property(ids, (given) => {
      const runs = runsOf(given);
      expect(all.filter((id) => runs.has(id))).toEqual(given.toSorted((left, right) => left - right));
      expect(covered(runs.gaps(50))).toEqual(all.filter((id) => id <= 50 && !given.includes(id)));
    }),
    SETTINGS,
  );
});

test('keeps the highest runs, and counts the ids below them', () => {
  fc.assert(
    fc.property(ids, fc.integer({ min: 1, max: 6 }), (given, most) => {
      const runs = runsOf(given, most);
      expect(runs.count).toBeLessThanOrEqual(most);
      expect(runs.unlisted).toBe(given.filter((id) => id < runs.floor).length);
      expect(all.filter((id) => runs.has(id))).toEqual(
        all.filter((id) => id < runs.floor || given.includes(id)),
      );
    }),
    SETTINGS,
  );
});

test('forgets the ids from a position on', () => {
  fc.assert(
    fc.property(ids, fc.integer({ min: -60, max: 180 }), (given, twice) => {
      const runs = runsOf(given);
      runs.dropFrom(twice / 2);
      expect(covered(runs.ranges())).toEqual(all.filter((id) => id < twice / 2 && given.includes(id)));
    }),
    SETTINGS,
  );
});

test('coalesces to no more ranges than asked for, which cover the least that they can', () => {
  fc.assert(
    fc.property(ids, fc.integer({ min: 1, max: 9 }), (given, most) => {
      const ranges = runsOf(given).ranges();
      const joined = coalesce(ranges, most);
      expect(joined).toHaveLength(Math.min(most, ranges.length));
      expect(covered(joined)).toEqual(expect.arrayContaining(given));
      const holes = ranges.slice(1).map(([low], at) => low - ranges[at][1] - 1);
      const closed = holes.sort((left, right) => right - left).slice(most - 1);
      expect(covered(joined)).toHaveLength(closed.reduce((sum, size) => sum + size, given.length));
    }),
    SETTINGS,
  );
});
