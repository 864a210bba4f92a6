import { getStoreTraits } from '../store/kinds.ts';
import { resolveWarehouse } from '../store/location.ts';
import { openStore } from '../store/registry.ts';
import type { Catalog, CatalogPlace, MetastoreSettings, TableName } from './catalog.ts';
import { LocalCatalog } from './local.ts';
import { findWarehouse, isMetastore, tableLocation } from './names.ts';

/** Whether query engines read a catalog's tables. Only Sluice reads the local one. */
export function isQueried({ warehouse, metastore }: CatalogPlace): boolean {
  return metastore !== undefined || getStoreTraits(warehouse).catalog !== 'local';
}

/** The metastore if there is one, else Glue for a warehouse on S3, and otherwise JSON files in the warehouse. */
export async function openCatalog(warehouse: string, metastore?: MetastoreSettings): Promise<Catalog> {
  if (metastore) return openMetastore(metastore);
  if (!isQueried({ warehouse })) return new LocalCatalog(await openStore(warehouse));
  const { GlueCatalog } = await import('./glue.ts');
  return new GlueCatalog(warehouse);
}

export async function openMetastore(settings: MetastoreSettings) {
  return new (await import('./metastore/index.ts')).MetastoreCatalog(settings);
}

/** The metastore that a job names, if it does and the driver allows it. */
export async function findMetastore(
  { catalog }: { catalog?: MetastoreSettings },
  context: { catalogAccess(settings: MetastoreSettings): Promise<MetastoreSettings> },
): Promise<MetastoreSettings | undefined> {
  if (!isMetastore(catalog)) return undefined;
  const { address, principal, tls, framed } = await context.catalogAccess(catalog!);
  return { address, principal, tls, framed };
}

/** Where a new table lies: in the job's warehouse, else where its metastore has its database, else in the default warehouse. */
export async function placeTable(
  name: TableName,
  { warehouse, metastore }: Partial<CatalogPlace>,
  filesystem: string | undefined,
): Promise<string> {
  if (metastore && warehouse === undefined) return (await openMetastore(metastore)).placeTable(name);
  return tableLocation(findWarehouse(resolveWarehouse(warehouse, filesystem), name), name);
}
