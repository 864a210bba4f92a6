// Finds a table, and the stores that hold its files and ours.
import { realpath } from 'node:fs/promises';
import { toHadoopPath } from '../catalog/metastore/paths.ts';
import { isMetastore, tableName } from '../catalog/names.ts';
import { findMetastore, placeTable } from '../catalog/registry.ts';
import { resolveFilesystem } from '../job/locations.ts';
import { isRemote, type Lake, type Use } from '../job/resources.ts';
import type { Context } from '../runner/context.ts';
import { getStoreTraits } from '../store/kinds.ts';
import { joinLocation, resolveLocation } from '../store/location.ts';
import { openStore } from '../store/registry.ts';
import type { Store } from '../store/store.ts';
import { digest } from '../support/digest.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import type { IcebergCatalog, LoadedTable, TableAddress } from './catalogs/catalog.ts';
import { openCatalog } from './catalogs/registry.ts';
import { toLocation } from './paths.ts';

/** Plain JSON. */
export interface TablePlace {
  address: TableAddress;
  location: string;
  /** Holds our `_sluice/`. It is the table's own place, unless a service manages that. */
  own: string;
}

export interface OpenedTable {
  catalog: IcebergCatalog;
  loaded?: LoadedTable;
  place: TablePlace;
}

export function getLabel({ database, name }: TableAddress): string {
  return `${database}.${name}`;
}

/** The location of a new table, as its metadata is to spell it. */
export function spellLocation({ address, location }: TablePlace): string {
  return isMetastore(address.catalog) ? toHadoopPath(location) : location;
}

/** `sourceName` is the name of a table that the job does not name. */
export async function findAddress(
  lake: Lake,
  sourceName: string | undefined,
  context: Context,
): Promise<TableAddress> {
  const filesystem = await resolveFilesystem(lake, context);
  const name = tableName({ database: lake.table?.database, name: lake.table?.name ?? sourceName ?? '' });
  const metastore = await findMetastore(lake, context);
  const usual = () => placeTable(name, { warehouse: lake.warehouse, metastore }, filesystem);
  const given = lake.table?.location && resolveLocation(lake.table.location, filesystem);
  if (isRemote(lake.catalog) && !metastore)
    return { ...name, catalog: lake.catalog!, location: given ?? (lake.warehouse && (await usual())) };
  const location = given ?? (await usual());
  return {
    ...name,
    catalog: lake.catalog ?? { address: getStoreTraits(location).catalog === 'glue' ? 'glue' : 'disk' },
    location,
  };
}

export async function openTable(address: TableAddress, use: Use, context: Context): Promise<OpenedTable> {
  const isOnDisk = address.catalog.address === 'disk';
  if (isOnDisk) context.checkLocation(address.location!, use);
  const catalog = await openCatalog(address, context);
  const loaded = await catalog.load();
  const inHome = joinLocation(
    context.home.location,
    'tables',
    digest([address.catalog.address, getLabel(address)]),
  );
  const given = loaded
    ? toLocation(loaded.metadata.location)
    : catalog.isManaged
      ? undefined
      : address.location;
  if (given !== undefined && !catalog.isManaged) context.checkLocation(given, use);
  // Every path in its metadata would lead to the original's files, and upkeep would remove those.
  if (isOnDisk && given !== address.location && !(await isSameDirectory(given!, address.location!))) {
    const problem = `The Iceberg table at ${address.location} was made at ${given}, and cannot be moved or copied.`;
    throw new SluiceError('USAGE', problem, 'Use it under that path, or load a new table.');
  }
  const location = given ?? inHome;
  return { catalog, loaded, place: { address, location, own: catalog.isManaged ? inHome : location } };
}

async function isSameDirectory(...locations: string[]): Promise<boolean> {
  if (!locations.every((location) => getStoreTraits(location).isLocal)) return false;
  const [left, right] = await Promise.all(
    locations.map((location) => realpath(location).catch(() => location)),
  );
  return left === right;
}

export function requireTable({ loaded, place: { address } }: OpenedTable): LoadedTable {
  if (loaded) return loaded;
  const where =
    address.catalog.address === 'disk'
      ? `at ${address.location}`
      : `in the catalog ${address.catalog.address}`;
  const wayOut = `Check its name, ${setting('warehouse-dir')} and ${setting('catalog')}.`;
  throw new SluiceError(
    'NOT_FOUND',
    `There is no Iceberg table ${quoted(getLabel(address))} ${where}.`,
    wayOut,
  );
}

export interface TableStores {
  files: Store;
  own: Store;
  isManaged: boolean;
}

export async function openStores({ location, own }: TablePlace): Promise<TableStores> {
  const [files, ownStore] = await Promise.all([location, own].map(openStore));
  const isManaged = own !== location;
  return { files: isManaged ? (files.notingIn?.(ownStore) ?? files) : files, own: ownStore, isManaged };
}
