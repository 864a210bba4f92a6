import { setting, quoted, SluiceError } from '../support/errors.ts';
import { Unrepresentable } from './stored-values.ts';

/** The milliseconds by which a zone's clocks are ahead of UTC at an instant. */
export type Offsets = (ms: number) => number;

export interface Clock {
  /** Absent where the writer's zone is not known. */
  offsetAt?: Offsets;
  /** Then dates and times of day are instants too, which their decoders have turned back. */
  ofSqoop?: boolean;
}

export const DAY_MS = 86_400_000;
export const YEAR_1900_MS = -2_208_988_800_000;
export const NAME_THE_ZONE = `Name the time zone of the writer's JVM with ${setting('input-time-zone')}, such as UTC or Asia/Tokyo`;

const LAST_MS = 8.6e15;
const MOST_DAYS_KEPT = 100_000;
const OFFSET = /^(?:GMT|UTC)?(?:([+-])(\d\d?)(?::?(\d\d))?(?::(\d\d))?)?$/;

/** `zone` is an IANA name, or an offset such as `GMT+08:00`. */
export function createOffsets(zone: string): Offsets {
  const fixed = parseOffset(zone);
  if (fixed !== undefined) return () => fixed;
  const lookUp = lookUpIn(zone);
  // Intl takes microseconds for an answer, so it is asked about each day and not about each value.
  const days = new Map<number, [changeMs: number, before: number, after: number]>();
  return (ms) => {
    const day = Math.floor(ms / DAY_MS);
    let known = days.get(day);
    if (!known) {
      let [low, high] = [day * DAY_MS, (day + 1) * DAY_MS];
      const [before, after] = [lookUp(low), lookUp(high)];
      while (before !== after && high - low > 1) {
        const middle = Math.floor((low + high) / 2);
        if (lookUp(middle) === before) low = middle;
        else high = middle;
      }
      if (days.size >= MOST_DAYS_KEPT) days.clear();
      days.set(day, (known = [high, before, after]));
    }
    return ms < known[0] ? known[1] : known[2];
  };
}

/** Java's old classes give all that lies before 1900 the standard offset that the zone had when the JVM was built. */
export function createJavaOffsets(zone: string): Offsets {
  const offsetAt = createOffsets(zone);
  const standardIn = (year: number) => Math.min(offsetAt(Date.UTC(year, 0)), offsetAt(Date.UTC(year, 6)));
  const standards = new Set([2008, 2012, 2016, 2020, 2025].map(standardIn));
  const [standard] = standards;
  return (ms) => {
    if (ms >= YEAR_1900_MS) return offsetAt(ms);
    if (standards.size === 1) return standard;
    throw new Unrepresentable(
      `${new Date(ms).toJSON()} is before 1900, so its meaning in ${quoted(zone)} depends on the version of the writer's JVM. Write the file as text, or import it again`,
    );
  };
}

/** A file's clock: by the zone that Hive has put in it, else by the one `stated`. Others' instants are read in UTC. */
export function createClock(
  writer: 'sqoop' | 'hive' | 'other',
  stated: string | undefined,
  named?: string,
): Clock | undefined {
  if (named !== undefined) {
    let offsetAt: Offsets | undefined;
    return { offsetAt: (ms) => (offsetAt ??= createOffsets(named))(ms) };
  }
  if (writer === 'other') return stated === undefined ? undefined : { offsetAt: createOffsets(stated) };
  const offsetAt = stated === undefined ? undefined : createJavaOffsets(stated);
  return { offsetAt, ofSqoop: writer === 'sqoop' };
}

/** The day that begins at an instant, which is how Java holds a date. */
export function dayAt(ms: number, offsetAt?: Offsets): number {
  const local = ms + (offsetAt?.(ms) ?? 0);
  const day = Math.floor(local / DAY_MS);
  // Where clocks skip midnight, the day begins later.
  if (day * DAY_MS === local || (offsetAt && ms - 1 + offsetAt(ms - 1) < day * DAY_MS)) return day;
  throw new Unrepresentable(
    `${new Date(ms).toJSON()} is a date, but not at midnight in ${offsetAt ? 'the zone given' : 'UTC'}. ${NAME_THE_ZONE}`,
  );
}

function parseOffset(text: string): number | undefined {
  const match = OFFSET.exec(text);
  if (!match) return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  const size = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
  return sign === '-' ? -size : size;
}

function lookUpIn(timeZone: string): Offsets {
  try {
    const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    const print = (ms: number) => format.format(Math.max(-LAST_MS, Math.min(ms, LAST_MS)));
    return (ms) => parseOffset(print(ms).split(' ').at(-1)!)!;
  } catch {
    const wayOut = 'Use an IANA name, such as Europe/Paris.';
    throw new SluiceError('USAGE', `${quoted(timeZone)} is not a time zone.`, wayOut);
  }
}
