// Reads the checkpoints of format version 1, and the increments that its partial runs left.
import { type Domain, toPosition } from './check-column.ts';
import type { Checkpoint, Identity } from './checkpoint.ts';
import type { Increment, WindowStats } from './increment.ts';

interface StoredIncrement {
  note: string;
  previous?: Checkpoint;
  movedFrom?: string;
  condition: string;
  last: string | null;
  domain: Domain;
  column: string;
  identity: Identity;
  matching: 'exact' | 'counted' | 'key' | 'position';
  required: number | null;
  wanted: number | null;
  trailMicros?: number;
  seenFiles: Increment['outdated'];
  next: Increment['next'];
}

/** Version 1 listed ids in the window only, and other numbers not at all. */
export function upgradeCheckpoint(given: Checkpoint): Checkpoint {
  if (given.id !== undefined || given.upgraded) return given;
  const stored: Checkpoint = { ...given, upgraded: true };
  if (stored.identity === 'ids')
    return { ...stored, seen: [], values: { files: stored.seen, floor: stored.floor } };
  const last = Number(stored.last ?? 0);
  if (Number.isNaN(last)) return stored;
  return { ...stored, values: { files: [], floor: stored.last === null ? null : Math.floor(last) + 1 } };
}

/** `location` is where the dataset is now. */
export function upgradePartial(
  increment: Increment,
  sightings: WindowStats[],
  location: string,
): { increment: Increment; sightings: WindowStats[] } {
  if (!('matching' in increment))
    return { increment: { ...increment, location, known: { ...increment.known, location } }, sightings };
  const stored = increment as unknown as StoredIncrement;
  const { note, condition, last, domain, column, identity, matching, required, wanted, trailMicros } = stored;
  const previous = stored.previous && upgradeCheckpoint(stored.previous);
  const position = (value: string | null | undefined) => (value ? toPosition(domain, value) : null);
  const least = previous?.floor ?? null;
  const isIds = identity === 'ids';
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
      top: position(last),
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
    sightings: isIds
      ? sightings.map(({ file, cutoff }) => ({ values: { file, floor: cutoff, unlisted: 0 } }))
      : sightings,
  };
}
