// Packs ranges into splits of equal work. A large partition is cut, and small ones share a split.
import { divideEvenly } from '../../support/divide.ts';
import { sumBy } from '../../support/sum.ts';
import type { TopicSplit } from './plan.ts';
import { countOffsets } from './ranges.ts';
import type { Range } from './scan.ts';

/** `weigh` gives the work for one offset of a range. With `keepsWhole`, no range is cut. */
export function packRanges(
  all: Range[],
  weigh: (range: Range) => number,
  { count, keepsWhole = false, firstIndex = 0 }: { count: number; keepsWhole?: boolean; firstIndex?: number },
): TopicSplit[] {
  const ranges = all.filter((range) => countOffsets(range) > 0);
  const weighAll = (range: Range): number => countOffsets(range) * weigh(range);
  const groups = keepsWhole
    ? divideEvenly(ranges, weighAll, count)
    : Array.from({ length: count }, (): Range[] => []);
  const share = sumBy(ranges, weighAll) / count;
  let before = 0;
  for (const range of keepsWhole ? [] : ranges) {
    for (
      let { from } = range, group = Math.min(count - 1, Math.floor(before / share));
      from < range.to;
      group++
    ) {
      const end = range.from + Math.round(((group + 1) * share - before) / weigh(range));
      const to = group === count - 1 ? range.to : Math.min(range.to, end);
      if (to > from) groups[group].push({ ...range, from, to });
      from = Math.max(from, to);
    }
    before += weighAll(range);
  }
  return groups
    .filter(({ length }) => length > 0)
    .map((own, index) => ({
      index: firstIndex + index,
      estimatedRows: sumBy(own, countOffsets),
      ranges: own.map(({ topic, partition, from, to, mayLose }) => ({ topic, partition, from, to, mayLose })),
    }));
}
