import { getStoreTraits } from '../store/kinds.ts';
import { openStore } from '../store/registry.ts';
import type { Catalog } from './catalog.ts';
import { LocalCatalog } from './local.ts';

/** Whether query engines read a warehouse's tables. Only Sluice reads the local catalog. */
export function isQueried(warehouse: string): boolean {
  return getStoreTraits(warehouse).catalog !== 'local';
}

/** Glue for a warehouse on S3, otherwise JSON files in the warehouse. */
export async function openCatalog(warehouse: string): Promise<Catalog> {
  if (getStoreTraits(warehouse).catalog === 'local') return new LocalCatalog(await openStore(warehouse));
  const { GlueCatalog } = await import('./glue.ts');
  return new GlueCatalog(warehouse);
}
