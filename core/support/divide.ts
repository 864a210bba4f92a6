import { sumBy } from './sum.ts';

/** At most `count` groups of about equal weight. Neighbours stay together, and keep their order. */
export function divideEvenly<T>(items: readonly T[], weigh: (item: T) => number, count: number): T[][] {
  const total = sumBy(items, weigh);
  const groups = Array.from({ length: count }, (): T[] => []);
  let before = 0;
  for (const item of items) {
    groups[Math.min(count - 1, Math.floor(((before + weigh(item) / 2) / total) * count))].push(item);
    before += weigh(item);
  }
  return groups.filter(({ length }) => length > 0);
}
