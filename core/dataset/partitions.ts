// Where a layout's partitions lie.
import type { Layout } from './record.ts';

/** The partition directory that a data file is in, as the catalog names it. */
export function partitionOf(key: string, { partitions }: Layout): string | undefined {
  const levels = key.split('/').slice(0, -1).slice(0, partitions.length);
  const isPartition = levels.length === partitions.length && levels.every((level) => level.includes('='));
  return isPartition && levels.length > 0 ? levels.join('/') : undefined;
}

export function partitionsOf(files: readonly { key: string }[], layout: Layout): Set<string> {
  return new Set(files.flatMap(({ key }) => partitionOf(key, layout) ?? []));
}
