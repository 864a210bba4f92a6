import { hdfsKind } from './hdfs/kind.ts';
import { localKind } from './local/kind.ts';
import { s3Kind } from './s3/kind.ts';
import type { StoreKind, StoreTraits } from './store.ts';

/** Every kind of store, by the scheme of its URLs. */
export const STORE_KINDS: Record<string, StoreKind> = {
  file: localKind,
  hdfs: hdfsKind,
  webhdfs: hdfsKind,
  swebhdfs: hdfsKind,
  s3: s3Kind,
  s3a: s3Kind,
  s3n: s3Kind,
};

/** `location` is a resolved one, where only a local path has no scheme. */
export function getStoreKind(location: string): StoreKind {
  return STORE_KINDS[/^(\w+):/.exec(location)?.[1] ?? 'file'];
}

/** The traits of a resolved location's store, without loading its code. */
export function getStoreTraits(location: string): StoreTraits {
  return getStoreKind(location).traits;
}
