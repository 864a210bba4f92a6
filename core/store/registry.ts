import { getStoreKind } from './kinds.ts';
import { resolveLocation } from './location.ts';
import type { Store } from './store.ts';

/** Nothing is read or created until the store is used. */
export async function openStore(location: string): Promise<Store> {
  // A catalog may hold any URL as a table's location.
  const resolved = location.startsWith('/') ? location : resolveLocation(location);
  return getStoreKind(resolved).open(resolved);
}
