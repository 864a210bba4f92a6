import { openStore } from '../../../store/registry.ts';
import type { IdList } from './checkpoint.ts';
import { IdRuns, loadIds } from './id-runs.ts';
import { loadSeenRows, SeenRows } from './seen.ts';

/** Where the lists of what was imported are. */
export interface ListKeys {
  /** The store that holds them. */
  location: string;
  seen: string[];
  values?: IdList;
  /** Absent where every undated row is delivered. */
  undated?: IdList;
  /** Lists of the same table's ids that other jobs brought. They are always in the dataset. */
  shared: string[];
}

export class KnownLists {
  readonly seen = new SeenRows();
  readonly values = new IdRuns();
  readonly undated = new IdRuns();
  readonly shared = new IdRuns(Infinity);
}

/** `dataset` is the location of the shared lists. */
export async function loadKnown(known: ListKeys, dataset: string): Promise<KnownLists> {
  const lists = new KnownLists();
  const [store, sharedStore] = await Promise.all([known.location, dataset].map(openStore));
  await Promise.all([
    loadSeenRows(store, known.seen, lists.seen),
    known.values && loadIds(store, known.values, lists.values),
    known.undated && loadIds(store, known.undated, lists.undated),
    loadIds(sharedStore, { files: known.shared, floor: null }, lists.shared),
  ]);
  return lists;
}
