import { damaged, joinLocation } from './keys.ts';
import type { PutOptions, Store } from './store.ts';

export async function getJson<T>(store: Store, key: string): Promise<T | undefined> {
  const stored = await store.get(key);
  try {
    return stored && (JSON.parse(stored.bytes.toString()) as T);
  } catch (cause) {
    throw damaged(joinLocation(store.location, key), 'is not valid JSON', cause);
  }
}

export function putJson(store: Store, key: string, value: unknown, options?: PutOptions): Promise<boolean> {
  return store.put(key, Buffer.from(JSON.stringify(value)), options);
}

/** Stores `value` unless the key is taken, and answers with whichever value is there. */
export async function putFirstJson<T>(store: Store, key: string, value: T, options?: PutOptions): Promise<T> {
  if (await putJson(store, key, value, { ...options, ifAbsent: true })) return value;
  return (await getJson<T>(store, key)) ?? putFirstJson(store, key, value, options);
}
