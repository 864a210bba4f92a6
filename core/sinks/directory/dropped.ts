// Old scripts count on what Hive does with the files when they drop a table or a partition.
import type { Table } from '../../catalog/catalog.ts';
import { listPartitions } from '../../dataset/partitions.ts';
import type { DataFile, Layout } from '../../dataset/record.ts';
import { joinLocation, resolveLocation } from '../../store/location.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { FoundTarget } from './target.ts';

/** A metastore may leave the files when a table is dropped or renamed, and we cannot tell which of the two it was. */
export function refuseLeftovers({ catalog, dataset, isOnlyRead }: FoundTarget): void {
  if (
    !catalog ||
    catalog.existing ||
    isOnlyRead ||
    !dataset.table?.table.ownsFiles ||
    dataset.files.length === 0
  )
    return;
  const label = quoted(`${catalog.name.database}.${catalog.name.name}`);
  const problem = `Table ${label} was dropped or renamed, but its rows are still in ${dataset.location}, where the new table would lie.`;
  const wayOut = `Remove that directory, unless a renamed table still uses it. To keep the rows, create the table there in Hive.`;
  throw new SluiceError('ALREADY_EXISTS', problem, wayOut);
}

/** Sqoop dropped such a table in Hive, which leaves its files to whoever put them there. */
export function refuseExternalFiles({ catalog, dataset }: FoundTarget): void {
  const stranger = dataset.files.find(({ recorded }) => !recorded);
  if (!stranger || !catalog?.metastore || !catalog.existing || takesFilesAlong(catalog.existing)) return;
  const label = quoted(`${catalog.name.database}.${catalog.name.name}`);
  const problem = `Table ${label} is external, and making it again would delete files that Sluice did not write, such as ${quoted(joinLocation(dataset.location, stranger.key), 300)}.`;
  const wayOut = `Drop it in Hive to keep them, or replace them with ${setting('hive-overwrite')} alone.`;
  throw new SluiceError('USAGE', problem, wayOut);
}

/** A metastore that may not delete a partition's files, or ignores `external.table.purge`, drops it all the same. */
export function refuseDroppedPartitions(
  { catalog, dataset, isOnlyRead }: FoundTarget,
  registered: { location: string }[],
  inScope: DataFile[],
  layout: Layout,
): void {
  const table = catalog?.metastore && catalog.existing;
  if (isOnlyRead || !table?.partitionColumns.length || !takesFilesAlong(table)) return;
  const known = new Set(registered.map(({ location }) => resolveLocation(location)));
  const ours = inScope.filter(({ key }) => dataset.committed.has(key));
  const dropped = [...listPartitions(ours, layout)]
    .map((directory) => `${dataset.location}/${directory}`)
    .find((place) => !known.has(place));
  if (dropped === undefined) return;
  const problem = `The partition at ${dropped} was dropped, but its rows are still there and would come back beside new ones.`;
  throw new SluiceError(
    'ALREADY_EXISTS',
    problem,
    'Remove that directory, or add the partition again in Hive.',
  );
}

function takesFilesAlong({ storage: { tableParameters } }: Table): boolean {
  const isOn = (name: string): boolean => tableParameters[name]?.toLowerCase() === 'true';
  return !isOn('EXTERNAL') || isOn('external.table.purge');
}
