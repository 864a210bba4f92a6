import { tableName, findWarehouse } from '../../catalog/names.ts';
import { parseProjection } from '../../catalog/projection.ts';
import { findMetastore, openCatalog, placeTable } from '../../catalog/registry.ts';
import type { DatasetState } from '../../dataset/record.ts';
import { resolveFilesystem } from '../../job/locations.ts';
import type { Target } from '../../job/schema.ts';
import type { Context } from '../../runner/context.ts';
import { getStoreTraits } from '../../store/kinds.ts';
import { joinLocation, resolveLocation, resolveWarehouse, splitLocation } from '../../store/location.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { checkTable } from '../targets.ts';
import type { FoundTarget } from './target.ts';

/** Resolves a job's target and looks at what is there. `read` decides what becomes of a commit that was cut short. */
export async function findTarget(
  to: Target,
  sourceName: string | undefined,
  context: Context,
  read: (location: string) => Promise<DatasetState>,
): Promise<FoundTarget> {
  const filesystem = await resolveFilesystem(to, context);
  const open = (location: string): Promise<DatasetState> => {
    context.checkLocation(location, 'write');
    return read(location);
  };
  if (!to.table) {
    const location = to.directory
      ? resolveLocation(to.directory, filesystem)
      : joinLocation(resolveLocation(to.warehouse ?? '.', filesystem), directoryName(sourceName ?? ''));
    const dataset = await open(location);
    if (!dataset.table) return { to, sourceName, dataset, isShared: isSharedPlace(location, filesystem) };
    const { table, ...place } = dataset.table;
    const name = { database: table.database, name: table.name };
    const existing = await (await openCatalog(place.warehouse, place.metastore)).getTable(name);
    if (!existing || resolveLocation(existing.location) !== location) return { to, sourceName, dataset };
    const projection = parseProjection(existing);
    return { to, sourceName, dataset, catalog: { ...place, name, existing, projection } };
  }

  const name = tableName({ database: to.table.database, name: to.table.name ?? sourceName ?? '' });
  const external = to.table.location && resolveLocation(to.table.location, filesystem);
  const metastore = await findMetastore(to, context);
  const usual = findWarehouse(resolveWarehouse(to.warehouse, filesystem), name);
  // The table's own store decides which catalog it is in.
  const warehouse =
    external && getStoreTraits(external).scheme !== getStoreTraits(usual).scheme
      ? splitLocation(external)[0]
      : usual;
  const catalog = await openCatalog(warehouse, metastore);
  const known = await catalog.getTable(name);
  if (!known) catalog.checkName?.(name);
  const location = known
    ? resolveLocation(known.location)
    : external || (await placeTable(name, { warehouse: to.warehouse, metastore }, filesystem));
  const dataset = await open(location);
  // Finishing a commit may have changed the table.
  const existing = dataset.number > 0 ? await catalog.getTable(name) : known;
  checkTable(to.table, name, { exists: existing !== undefined, location, asked: external });
  if (existing?.bucketed) {
    const problem = `Table ${quoted(`${name.database}.${name.name}`)} is bucketed, so queries would miss rows in files that are not.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Import into a table without buckets.');
  }
  const isShared = !existing && isSharedPlace(location, filesystem);
  const projection = existing && parseProjection(existing);
  const servesOldHive = await catalog.servesOldHive?.();
  return {
    to,
    sourceName,
    dataset,
    isShared,
    catalog: { warehouse, metastore, name, existing, projection, servesOldHive },
  };
}

function isSharedPlace(location: string, filesystem: string | undefined): boolean {
  if (splitLocation(location)[1] === '') return true;
  try {
    return `${resolveWarehouse(undefined, filesystem)}/`.startsWith(`${location}/`);
  } catch (error) {
    // Site files may put the warehouse on a filesystem that we do not know, and so not under this place.
    if (error instanceof SluiceError) return false;
    throw error;
  }
}

/** A table's name as the name of one directory. */
function directoryName(table: string): string {
  const escape = (character: string): string =>
    `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return table.replace(/^\.|^_(?=sluice$)|[%/\\\0-\x1f]/gi, escape);
}
