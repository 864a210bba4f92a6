// Where a layout's partitions lie.
import { posix } from 'node:path';
import { parsePartitionDirectory, partitionDirectory } from '../catalog/partition-path.ts';
import { fillTemplate, matchTemplate, formatKeyValue } from '../catalog/path-template.ts';
import type { DataFile, Layout } from './record.ts';

export type PartitionValue = { name: string; value: string | null };

/** With no slash at its end. A template has no place for NULL. */
export function directoryFor(
  { partitions, template }: { partitions: readonly { name: string }[] } & Pick<Layout, 'template'>,
  values: readonly (string | null)[],
): string {
  const names = partitions.map(({ name }) => name);
  if (!template) return partitionDirectory(names, values);
  const texts = template.keys.map((key, level) => formatKeyValue(key, values[level] ?? ''));
  return fillTemplate(template, texts);
}

/** What a file's directories say of its rows. `layout` is the dataset's. */
export function parsePartitionValues(
  { key, recorded }: Pick<DataFile, 'key' | 'recorded'>,
  layout?: Layout,
): PartitionValue[] {
  const { template, partitions = [] } = recorded?.layout ?? layout ?? {};
  if (!template) return parsePartitionDirectory(posix.dirname(key));
  const values = matchTemplate(template, key)?.values ?? [];
  return values.map((value, level) => ({ name: partitions[level].name, value }));
}

/** The partition directory that a data file is in, as the catalog names it. */
export function findPartition(key: string, { partitions, template }: Layout): string | undefined {
  if (template) return matchTemplate(template, key)?.directory;
  const levels = key.split('/').slice(0, -1).slice(0, partitions.length);
  const isPartition = levels.length === partitions.length && levels.every((level) => level.includes('='));
  return isPartition && levels.length > 0 ? levels.join('/') : undefined;
}

export function listPartitions(files: readonly { key: string }[], layout: Layout): Set<string> {
  return new Set(files.flatMap(({ key }) => findPartition(key, layout) ?? []));
}
