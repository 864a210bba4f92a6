import { findMetastore } from '../../catalog/registry.ts';
import { isRemote } from '../../job/resources.ts';
import type { Context } from '../../runner/context.ts';
import { openStore } from '../../store/registry.ts';
import type { IcebergCatalog, TableAddress } from './catalog.ts';

/** A kind is loaded only by the runs that use it. */
export async function openCatalog(table: TableAddress, context: Context): Promise<IcebergCatalog> {
  const metastore = await findMetastore(table, context);
  if (metastore) return new (await import('./metastore.ts')).MetastoreCatalog(table, metastore);
  if (isRemote(table.catalog))
    return new (await import('./rest.ts')).RestCatalog(table, await context.catalogAccess(table.catalog));
  if (table.catalog.address === 'glue') return new (await import('./glue.ts')).GlueCatalog(table);
  return new (await import('./disk.ts')).DiskCatalog(await openStore(table.location!));
}
