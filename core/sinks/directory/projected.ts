// How an import fits a table with partition projection.
import { parseHiveType } from '../../catalog/names.ts';
import { partitionDirectory } from '../../catalog/partition-path.ts';
import type { Projection } from '../../catalog/projection.ts';
import { findPartition } from '../../dataset/partitions.ts';
import type { DatasetState, Layout } from '../../dataset/record.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { FoundTarget } from './target.ts';

/** The partitions in the table's own types, and the template, unless Hive's directories are just what it asks for. */
export function projectedPartitions(
  { catalog, dataset: { location } }: FoundTarget,
  { root, template: { path, keys }, isDefault, domains }: Projection,
  chosen: Layout['partitions'],
): Pick<Layout, 'partitions' | 'template'> {
  const names = keys.map(({ name }) => name);
  if (
    chosen.length !== names.length ||
    chosen.some(({ name }, level) => name.toLowerCase() !== names[level])
  ) {
    const problem = `The table at ${location} projects the partitions ${quoted(names.join(', '))}.`;
    const wayOut = "Keep to those, or change the table's projection first.";
    throw new SluiceError('SCHEMA_CHANGED', problem, wayOut);
  }
  const whole = `${root}/${path}`;
  if (!whole.startsWith(`${location}/`) || /\/[_.]/.test(whole.slice(location.length))) {
    const problem = `Athena reads the table's partitions at ${quoted(whole, 400)}, and Sluice writes only below its location, ${location}.`;
    throw new SluiceError('UNSUPPORTED', problem, `Set the table's location to ${root}.`);
  }
  const partitions = chosen.map((partition, level) => {
    const type = parseHiveType(catalog!.existing!.partitionColumns[level].type);
    const { field } = partition;
    return { ...partition, field: type.kind === field.type.kind ? field : { name: field.name, type } };
  });
  const own = whole.slice(location.length + 1);
  const hives = chosen
    .map(({ name }, level) => `${partitionDirectory([name], [''])}\${${names[level]}}`)
    .join('/');
  const isSpelledOtherwise =
    keys.some(({ digits, date }) => digits ?? date) ||
    (!isDefault && domains.some(({ format = '', values = '' }) => /[/:]/.test(format + values)));
  return { partitions, template: own === hives && !isSpelledOtherwise ? undefined : { path: own, keys } };
}

/** Files outside the template are not the table's: ours would stay unread, and others' must not be merged or replaced. */
export function refuseFilesOutside(
  { location, files, committed, layout: before }: DatasetState,
  layout: Layout,
  { replacesAll, onlyAdds }: { replacesAll: boolean; onlyAdds: boolean },
): void {
  if (!layout.template && !before?.template) return;
  const outside = files.filter(({ key }) => findPartition(key, layout) === undefined);
  const hasMoved = before?.template?.path !== layout.template?.path;
  const ours = outside.find(({ key }) => committed.has(key));
  const others = outside.find(({ key }) => !committed.has(key));
  const found = (hasMoved && !replacesAll ? ours : undefined) ?? (onlyAdds ? undefined : others);
  if (!found) return;
  const problem = `${location} has the file ${quoted(found.key)}, which is in none of the table's projected partitions.`;
  const replace = `Replace the rows with ${setting('hive-overwrite')} or ${setting('reload')}.`;
  throw new SluiceError('UNSUPPORTED', problem, found === ours ? replace : 'Move it away, or only append.');
}
