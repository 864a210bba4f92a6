import { setTimeout as sleep } from 'node:timers/promises';
import type { Activity, Session } from '../../../databases/database.ts';
import { type CheckColumn, type Domain, toPosition } from './check-column.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Window } from './increment.ts';

/** An hour also covers the hour that a wall clock repeats when summer time ends. */
const DEFAULT_OVERLAP_SECONDS = 3600;
/** How far a wall clock can be behind UTC, and ahead of it. */
const WESTMOST_MICROS = -12 * 3600e6;
const EASTMOST_MICROS = 14 * 3600e6;
const MAX_WAIT_MS = 500;
const MAX_MARKS = 200;

/** Waits briefly for the open transactions of unknown age, since most end at once and then need no window. */
export async function readActivity(session: Session): Promise<Activity> {
  const first = await session.activity();
  let { open } = first;
  for (let waited = 0, pause = 10; waited < MAX_WAIT_MS; waited += pause, pause *= 2) {
    if (open.every(({ ageSeconds }) => ageSeconds !== undefined)) break;
    await sleep(pause);
    const still = new Set((await session.activity()).open.map(({ id }) => id));
    open = open.filter(({ id }) => still.has(id));
  }
  return { ...first, open };
}

/** A column without a zone may be kept in any zone, whatever the server's is. */
function isZoned({ field: { type } }: CheckColumn): boolean {
  return type.kind === 'timestamp' && type.utc;
}

/**
 * The server's clock as the column may hold it: the earlier and the later of UTC and the server's own zone. From
 * `horizon` on, a row lies in the future in every zone.
 */
export function readClock(check: CheckColumn, { nowMicros, zoneOffsetSeconds }: Activity) {
  if (isZoned(check)) return { earlier: nowMicros, later: nowMicros, horizon: nowMicros };
  const [earlier, later] = [Math.min, Math.max].map((pick) => nowMicros + pick(0, zoneOffsetSeconds) * 1e6);
  return { earlier, later, horizon: nowMicros + EASTMOST_MICROS };
}

/** How far back rows can still be committed, from what is open now and what earlier runs noted. */
export function planWindow(
  check: CheckColumn,
  last: string | null,
  activity: Activity,
  previous: Pick<Checkpoint, 'last' | 'marks' | 'open'> | undefined,
  overlapSeconds: number | undefined,
): Omit<Window, 'least'> & Pick<Checkpoint, 'marks' | 'open'> {
  const { domain, stepMicros } = check;
  const { nowMicros, complete, zoneOffsetSeconds } = activity;
  const lastRun = previous?.marks.at(-1)?.micros ?? null;
  const began = ({ id, ageSeconds }: Activity['open'][number]): number | null => {
    if (ageSeconds !== undefined) return nowMicros - (ageSeconds + 1) * 1e6;
    return previous && Object.hasOwn(previous.open, id) ? previous.open[id] : lastRun;
  };
  const open = Object.fromEntries(activity.open.map((transaction) => [transaction.id, began(transaction)]));
  const starts = Object.values(open);
  // Nothing bounds a transaction of unknown age, so the window is then as long as it can be.
  const blind = starts.includes(null);
  const oldest = Math.min(nowMicros, ...starts.filter((start) => start !== null));
  // Ids are drawn inside a transaction, so they need no allowance where every transaction shows.
  const overlap = (overlapSeconds ?? (domain === 'number' && complete ? 0 : DEFAULT_OVERLAP_SECONDS)) * 1e6;
  const allMarks = [...(previous?.marks ?? []), { micros: nowMicros, last }];

  if (domain === 'time') {
    const inZone = (offset: number): number =>
      Math.floor((oldest - overlap + (isZoned(check) ? 0 : offset)) / stepMicros) * stepMicros;
    return {
      required: inZone(Math.min(0, zoneOffsetSeconds) * 1e6),
      wanted: blind ? null : inZone(WESTMOST_MICROS),
      trailMicros: overlap + nowMicros - oldest,
      marks: allMarks.slice(-1),
      open,
    };
  }
  const at = (value: string | null | undefined): number | null => (value ? toPosition(domain, value) : null);
  // A replica that has stalled shows no progress, and the time that passes then settles nothing.
  if (!complete && previous?.marks.length && previous.last === last)
    return { required: at(allMarks[0].last), wanted: null, marks: previous.marks, open };
  // Whoever began after a run draws ids above that run's last value.
  const settled = allMarks.findLastIndex(({ micros }) => micros <= Math.min(oldest, nowMicros - overlap));
  const marks = allMarks.slice(Math.max(0, settled));
  // Thinning only makes a later window longer.
  if (marks.length > MAX_MARKS) marks.splice(1 + (nowMicros % (marks.length - 2)), 1);
  const floor = at(allMarks[settled]?.last);
  return { required: floor ?? at(allMarks[0].last), wanted: blind ? null : floor, marks, open };
}

/** The window that a plain import, begun at `startedMs`, would have left had it been incremental. */
export function adoptionWindow(
  domain: Domain,
  startedMs: number,
  overlapSeconds = DEFAULT_OVERLAP_SECONDS,
): Window {
  if (domain === 'number') return { required: null, wanted: Number.MAX_VALUE, trailMicros: 0, least: null };
  const overlap = overlapSeconds * 1e6;
  // The column may hold dates, which lie up to a day further back.
  const wanted = startedMs * 1000 - overlap + 3 * WESTMOST_MICROS;
  return { required: null, wanted, trailMicros: overlap, least: null };
}
