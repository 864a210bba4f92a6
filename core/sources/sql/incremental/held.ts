// What a dataset holds of the rows that a run may read, from the checkpoint's lists to the `Known` of the plan.
import type { Store } from '../../../store/store.ts';
import { type Domain, toPosition } from './check-column.ts';
import type { Checkpoint, Identity, Span } from './checkpoint.ts';
import type { IdRuns } from './id-runs.ts';
import { type Known, type Listing, orNull } from './increment.ts';
import { type KnownLists, loadKnown, type ListKeys } from './known-lists.ts';
import type { Dataset, Start } from './start.ts';

/** A list of ids is written anew once it has this many files. */
const MOST_LIST_FILES = 8;

export interface Held {
  keys: ListKeys;
  lists: KnownLists;
  /** The lists are no longer those that `keys` names. */
  changed: boolean;
  identity: Identity;
  /** From where on `lists.seen` has every row. Absent if nothing was imported. */
  floor?: number;
  /** Whether `lists` has the undated rows. */
  hasUndated: boolean;
  /** Undated rows may have been imported, and nothing tells which. */
  undatedInDoubt?: boolean;
  /** The greatest check value that plain imports have brought. */
  absorbed?: string | null;
  /** How many ids lie below the floor, beside those that `lists.values` has dropped. Absent where that is unknown. */
  unlisted?: number;
  /** The lost files whose rows come again. */
  restored: Dataset['lost'];
  reason?: string;
}

/** `siblings` are other jobs' checkpoints of the same ids. */
export async function loadHeld(
  { previous, lists }: Start,
  dataset: string,
  listing: Listing,
  siblings: Checkpoint[],
): Promise<Held> {
  const undated = previous?.undated?.key === listing.undatedKey ? previous?.undated : undefined;
  const keys: ListKeys = {
    location: lists ?? dataset,
    seen: previous?.seen ?? [],
    values: previous?.values,
    undated,
    shared: siblings.flatMap(({ values }) => values?.files ?? []),
  };
  return {
    keys,
    lists: await loadKnown(keys, dataset),
    changed: false,
    identity: previous?.identity ?? listing.identity,
    floor: previous && (previous.floor ?? -Infinity),
    hasUndated: undated !== undefined,
    restored: [],
  };
}

/** Lists that have changed go to `scratch`, for the splits to read. A dry run has none. */
export async function toKnown(
  held: Held,
  domain: Domain,
  location: string,
  { repeats, reopened, scratch }: { repeats: boolean; reopened: Span[]; scratch?: Store },
): Promise<Known> {
  const keys = held.changed && scratch ? await storeLists(held, scratch) : held.keys;
  const isScattered = [keys.values, keys.undated].some((ids) => ids && ids.files.length >= MOST_LIST_FILES);
  const at = (value: string): number => toPosition(domain, value);
  return {
    ...keys,
    undated: held.hasUndated ? keys.undated : undefined,
    repeats,
    floor: orNull(held.floor ?? -Infinity),
    identity: held.identity,
    reopened: reopened.map(([from, to]) => [from === null ? null : at(from), at(to)]),
    rewrite: isScattered || held.lists.values.unlisted > 0 || keys.location !== location,
  };
}

async function storeLists({ lists, keys }: Held, scratch: Store): Promise<ListKeys> {
  const names = ['seen', 'values', 'undated'] as const;
  await Promise.all(names.map((name) => scratch.put(name, lists[name].bytes(), { temporary: true })));
  const ids = (name: string, runs: IdRuns) => ({ files: [name], floor: orNull(runs.floor) });
  return {
    location: scratch.location,
    seen: ['seen'],
    values: ids('values', lists.values),
    undated: ids('undated', lists.undated),
    shared: keys.shared,
  };
}
