import type { StoreTraits } from '../store.ts';

export const HDFS_TRAITS: StoreTraits = { scheme: 'hdfs', isLocal: false, catalog: 'local' };
