// Reads the increments that partial runs of format version 1 left.
import { toPosition } from './check-column.ts';
import { type Checkpoint, upgradeCheckpoint } from './checkpoint.ts';
import type { Increment, Window, WindowStats } from './increment.ts';

type Unchanged = 'note' | 'condition' | 'last' | 'domain' | 'column' | 'identity' | 'next';

interface StoredIncrement extends Pick<Increment, Unchanged>, Omit<Window, 'least'> {
  previous?: Checkpoint;
  movedFrom?: string;
  matching: 'exact' | 'counted' | 'key' | 'position';
  seenFiles: Increment['outdated'];
}

/** `location` is where the dataset is now. */
export function upgradePartial(
  increment: Increment,
  windows: WindowStats[],
  location: string,
): { increment: Increment; windows: WindowStats[] } {
  if (!('matching' in increment))
    return { increment: { ...increment, location, known: { ...increment.known, location } }, windows };
  const stored = increment as unknown as StoredIncrement;
  const { note, condition, last, domain, column, identity, matching, required, wanted, trailMicros } = stored;
  const previous = stored.previous && upgradeCheckpoint(stored.previous);
  const least = previous?.floor ?? null;
  const isIds = identity === 'ids';
  const toIds = ({ file, cutoff }: WindowStats) => ({ values: { file, floor: cutoff, unlisted: 0 } });
  const values = isIds
    ? { files: [], floor: wanted === null ? least : Math.max(wanted, least ?? wanted) }
    : upgradeCheckpoint({ ...stored.next, last, floor: null, seen: [], identity }).values;
  return {
    increment: {
      load: previous ? 'increment' : 'full',
      reason: 'An earlier run was partial.',
      from: previous?.last ?? null,
      last,
      location,
      condition,
      column,
      domain,
      identity,
      window: { required, wanted, trailMicros, least },
      top: last ? toPosition(domain, last) : null,
      known: {
        location,
        repeats: !previous,
        floor: least,
        identity: previous?.identity ?? identity,
        seen: previous?.seen ?? [],
        values: previous?.values,
        shared: [],
        reopened: [],
        rewrite: true,
      },
      counted: matching === 'counted',
      skipsUndated: false,
      notices: [],
      note,
      replaces: stored.movedFrom ? [stored.movedFrom] : [],
      outdated: stored.seenFiles,
      next: { ...stored.next, upgraded: true, values: domain === 'number' ? values : undefined },
    },
    windows: isIds ? windows.map(toIds) : windows,
  };
}
