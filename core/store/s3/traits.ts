import type { StoreTraits } from '../store.ts';

export const S3_TRAITS: StoreTraits = { scheme: 's3', isLocal: false, catalog: 'glue' };
