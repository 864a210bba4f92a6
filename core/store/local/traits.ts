import type { StoreTraits } from '../store.ts';

export const LOCAL_TRAITS: StoreTraits = { scheme: 'file', isLocal: true, catalog: 'local' };
