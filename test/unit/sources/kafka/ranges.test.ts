import fc from 'fast-check';
import { expect, test } from 'vitest';
import { packRanges } from '../../../../core/sources/kafka/pack.ts';
import { capRanges } from '../../../../core/sources/kafka/ranges.ts';

const topic = { name: 'orders', id: 'id' };
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const partitions = fc.array(
  fc.record({
    from: fc.nat(2 ** 40),
    length: fc.oneof(fc.nat(3), fc.nat(1e7)),
    size: fc.integer({ min: 50, max: 1e6 }),
  }),
  { minLength: 1, maxLength: 30 },
);

test('the splits have every offset once, and differ by no more than two records', () => {
  fc.assert(
    fc.property(partitions, fc.integer({ min: 1, max: 40 }), fc.boolean(), (all, count, keepsWhole) => {
      const ranges = all.map(({ from, length }, partition) => ({
        topic,
        partition,
        from,
        to: from + length,
      }));
      const splits = packRanges(ranges, ({ partition }) => all[partition].size, { count, keepsWhole });
      expect(splits.map(({ index }) => index)).toEqual([...splits.keys()]);
      expect(splits.length).toBeLessThanOrEqual(count);
      const pieces = splits.flatMap((split) => split.ranges);
      for (const { partition, from, to } of ranges) {
        const own = pieces.filter((piece) => piece.partition === partition);
        expect([from, ...own.map((piece) => piece.to)]).toEqual([...own.map((piece) => piece.from), to]);
        expect(own.every((piece) => piece.to > piece.from) && (!keepsWhole || own.length < 2)).toBe(true);
      }
      const weights = splits.map((split) =>
        sum(split.ranges.map(({ partition, from, to }) => (to - from) * all[partition].size)),
      );
      const largest = Math.max(...all.map(({ size }) => size));
      if (!keepsWhole)
        expect(Math.max(0, ...weights)).toBeLessThanOrEqual(sum(weights) / count + 2 * largest);
    }),
    { seed: 17, numRuns: 300 },
  );
});

test('a cap takes just so many offsets, and none that is newer than one that it leaves', async () => {
  const times = fc.array(fc.array(fc.oneof(fc.nat(5), fc.nat(2e12)), { maxLength: 20 }), {
    minLength: 1,
    maxLength: 5,
  });
  await fc.assert(
    fc.asyncProperty(times, fc.integer({ min: 1, max: 60 }), async (unsorted, most) => {
      const logs = unsorted.map((log) => log.toSorted((a, b) => a - b));
      const ranges = logs.map((log, partition) => ({
        topic,
        partition,
        from: Math.min(1, log.length),
        to: log.length,
      }));
      const total = sum(ranges.map(({ from, to }) => to - from));
      const listOffsets = async (asked, time) =>
        asked.map(({ partition }) => logs[partition].findIndex((own) => own >= time));
      await capRanges({ listOffsets }, ranges, most);
      const [taken, left] = [
        ranges.flatMap(({ from, to }, at) => logs[at].slice(from, to)),
        ranges.flatMap(({ to }, at) => logs[at].slice(to)),
      ];
      expect(taken).toHaveLength(Math.min(total, most));
      expect(Math.max(...taken)).toBeLessThanOrEqual(Math.min(...left));
    }),
    { seed: 17, numRuns: 200 },
  );
});
