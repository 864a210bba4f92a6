// The partitions that the catalog has before a run, held against the dataset's directories.
import { parseCatalogValue } from '../../catalog/partition-path.ts';
import { openCatalog } from '../../catalog/registry.ts';
import { directoryFor, listPartitions } from '../../dataset/partitions.ts';
import type { Layout } from '../../dataset/record.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { resolveLocation } from '../../store/location.ts';
import type { FoundTarget, CommitPlan } from './target.ts';

interface Registered {
  values: (string | null)[];
  location: string;
}

export async function registeredPartitions({ catalog }: FoundTarget): Promise<Registered[]> {
  if (!catalog?.existing?.partitionColumns.length) return [];
  const partitions = await (
    await openCatalog(catalog.warehouse, catalog.metastore)
  ).listPartitions(catalog.name);
  return partitions.map(({ values, location }) => ({ values: values.map(parseCatalogValue), location }));
}

/**
 * Engines read a partition where the catalog says it is. If that is not the directory we write, new rows would be
 * invisible and old ones would outlive an overwrite. Partitions that `fixed` rules out do not matter.
 */
export function requireOwnPartitions(
  { catalog, dataset }: FoundTarget,
  registered: Registered[],
  layout: Layout,
  fixed: Record<string, string>,
  replacesOurOwn: boolean,
): void {
  const partitions = (replacesOurOwn && catalog?.existing?.partitionColumns) || layout.partitions;
  const fold = (path: string): string => (replacesOurOwn ? path.toLowerCase() : path);
  for (const { values, location } of registered) {
    const isRuledOut = ({ name }: { name: string }, level: number): boolean =>
      Object.hasOwn(fixed, name) && (fixed[name] || null) !== values[level];
    if (!replacesOurOwn && partitions.some(isRuledOut)) continue;
    const usual = `${dataset.location}/${directoryFor({ partitions, template: layout.template }, values)}`;
    if (fold(resolveLocation(location)) === fold(usual)) continue;
    const problem = `The catalog has a partition at ${location}, but its rows would be written to ${usual}.`;
    const wayOut = `Move or drop that partition, or import into its directory with ${setting('target-dir')} alone.`;
    throw new SluiceError('UNSUPPORTED', problem, wayOut);
  }
}

/**
 * A table that is made again gets the partitions that the dataset has, and one whose files are gone loses theirs.
 * Otherwise an empty partition, or a directory with none, may be just what the table's owner wants.
 */
export function overduePartitions(
  { catalog, dataset }: FoundTarget,
  registered: Registered[],
  layout: Layout,
  replacesAll: boolean,
): CommitPlan['overdue'] {
  if (!catalog) return { add: [], drop: [] };
  const { existing } = catalog;
  const { location, files, committed, lost } = dataset;
  if (!existing) {
    const ours = files.filter(({ key }) => !replacesAll && committed.has(key));
    return { add: [...listPartitions(ours, layout)], drop: [] };
  }
  const wasRemoved = !dataset.layout && existing.loaded;
  const [filled, emptied] = [listPartitions(files, layout), listPartitions(lost, layout)];
  const drop = registered
    .map((partition) => resolveLocation(partition.location))
    .flatMap((place) => (place.startsWith(`${location}/`) ? place.slice(location.length + 1) : []))
    .filter((directory) => !filled.has(directory) && (replacesAll || wasRemoved || emptied.has(directory)));
  return { add: [], drop };
}
