// The paths in a table's metadata, which are whole locations and hold no escapes.
import { changedWhileRead } from '../store/keys.ts';
import { resolveLocation, splitLocation } from '../store/location.ts';
import { openStore } from '../store/registry.ts';
import type { Store } from '../store/store.ts';
import { hasCode } from '../support/errors.ts';

/** A path as the stores spell it. */
export function toLocation(path: string): string {
  const local = path.replace(/^file:(\/\/)?(?=\/)/, '');
  return local.startsWith('/') ? local.replace(/\/+/g, '/').replace(/(?<=.)\/$/, '') : resolveLocation(path);
}

export async function openPath(path: string): Promise<{ store: Store; key: string }> {
  const [directory, key] = splitLocation(toLocation(path));
  return { store: await openStore(directory), key };
}

/** Undefined for a path outside the table's place. */
export function findKey(location: string, path: string): string | undefined {
  const own = toLocation(path);
  return own.startsWith(`${location}/`) ? own.slice(location.length + 1) : undefined;
}

/** A file that is gone has most likely expired since its table was loaded. */
export async function readPath(path: string): Promise<Buffer> {
  const { store, key } = await openPath(path);
  const file = await store.get(key);
  if (!file) throw changedWhileRead(path);
  return file.bytes;
}

/** A file that is gone has been expired by another writer, and names nothing. */
export function unlessGone(error: unknown): undefined {
  if (hasCode(error, 'CONFLICT')) return undefined;
  throw error;
}
