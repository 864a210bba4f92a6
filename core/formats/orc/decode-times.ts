// A timestamp is seconds since 2015 began in the writer's zone, and nanoseconds.
import { Column } from '../../batch/column.ts';
import { setTimestamp } from '../../batch/text/parse-time.ts';
import { epochSeconds } from '../../batch/text/render-time.ts';
import { int64At } from '../../batch/values.ts';
import { hasCode, quoted } from '../../support/errors.ts';
import type { TimeOptions } from '../input-options.ts';
import { type Calendar, JAVA_CALENDAR, rebase, statedCalendar, UTC } from '../legacy-calendar.ts';
import { setInstant, setInstantText, Unrepresentable } from '../stored-values.ts';
import { createJavaOffsets, createOffsets, NAME_THE_ZONE, type Offsets, YEAR_1900_MS } from '../time-zone.ts';
import { CALENDAR, type Footer, WRITER } from './messages.ts';
import { EPOCH_SECONDS } from './runs.ts';
import { unsupported } from './tail.ts';

const NANOS = 1e9;
const FACTORS = [1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];
const FIRST_MODERN_SECOND = YEAR_1900_MS / 1000;

interface Zone {
  /** By the writer's rules, and by history's. They differ before 1900. */
  offsetAt: Offsets;
  trueOffsetAt: Offsets;
}

export interface TimeTarget {
  /** It is stored in UTC, whatever the stripe's zone. */
  isInstant: boolean;
  wantsInstant: boolean;
}

const probe = new Column({ kind: 'timestamp', utc: false }, 1);

/** How one file counts its days and times. */
export class Times {
  /** Absent for the proleptic Gregorian one. */
  private readonly calendar: Calendar | undefined;
  private readonly isJava: boolean;
  /** Before 1970, a time with so many nanoseconds or more is stored with the second after it. */
  private readonly leastCarried: number;
  private readonly zones = new Map<string, Zone>();

  constructor(
    { writer = WRITER.JAVA, calendar, metadata = [] }: Footer,
    private readonly stated: TimeOptions,
  ) {
    this.isJava = writer === WRITER.JAVA;
    this.leastCarried = writer === WRITER.TRINO || writer === WRITER.PRESTO ? 1 : 1e6;
    const bySpark = metadata.some(({ key }) => key === 'org.apache.spark.version');
    if (calendar === CALENDAR.JULIAN_GREGORIAN || (!calendar && bySpark)) this.calendar = JAVA_CALENDAR;
    // Hive 2 and Hive 3.1 differ, and neither leaves a mark.
    else if (!calendar && this.isJava && stated.calendar !== 'gregorian')
      this.calendar = statedCalendar(stated.calendar);
  }

  rebaseDays(days: Column, count: number): void {
    const { calendar } = this;
    if (calendar) for (let row = 0; row < count; row++) rebase(days, row, calendar);
  }

  /** Both streams have two words for each value. A column of strings gets the text that JSON has. */
  setTimestamps(
    into: Column,
    count: number,
    seconds: Int32Array,
    fractions: Int32Array,
    stripeZone: string | undefined,
    target: TimeTarget,
  ): void {
    if (count === 0) return;
    const zone = target.isInstant ? undefined : this.findZone(stripeZone ?? this.stated.timeZone);
    const epoch = EPOCH_SECONDS - (zone?.offsetAt(EPOCH_SECONDS * 1000) ?? 0) / 1000;
    for (let row = 0; row < count; row++) {
      let whole = int64At(seconds, row) + epoch;
      const low = fractions[row * 2];
      let nanos = (fractions[row * 2 + 1] * 2 ** 29 + (low >>> 3)) * FACTORS[low & 7];
      if (Math.abs(nanos) >= NANOS) throw new Error('a fraction is longer than a second');
      // Arrow gives a time before 1970 a negative fraction.
      if (nanos < 0 || (whole < 0 && nanos >= this.leastCarried)) whole--;
      if (nanos < 0) nanos += NANOS;
      if (whole < FIRST_MODERN_SECOND) whole = this.convertOld(whole, zone, target);
      else if (zone && !target.wantsInstant) whole += zone.offsetAt(whole * 1000) / 1000;
      if (into.width > 0) setInstant(into, row, whole, nanos);
      else setInstantText(into, row, whole, nanos, target.wantsInstant);
    }
  }

  /** What holds of a time before 1900 is its reading on the writer's clock and calendar. */
  private convertOld(seconds: number, zone: Zone | undefined, { wantsInstant }: TimeTarget): number {
    let reading = seconds + (zone?.offsetAt(seconds * 1000) ?? 0) / 1000;
    if (this.calendar && setTimestamp(probe, 0, reading, 0)) {
      rebase(probe, 0, this.calendar);
      reading = epochSeconds(probe, 0);
    }
    if (!zone || !wantsInstant) return reading;
    return reading - zone.trueOffsetAt(reading * 1000 - zone.trueOffsetAt(reading * 1000)) / 1000;
  }

  /** Undefined for UTC. */
  private findZone(name: string | undefined): Zone | undefined {
    if (name === undefined && this.isJava)
      throw new Unrepresentable(
        `The file does not say in which time zone its times were written. ${NAME_THE_ZONE}`,
      );
    if (name === undefined || UTC.test(name)) return undefined;
    try {
      if (!this.zones.has(name)) {
        const trueOffsetAt = createOffsets(name);
        this.zones.set(name, {
          trueOffsetAt,
          offsetAt: this.isJava ? createJavaOffsets(name) : trueOffsetAt,
        });
      }
      return this.zones.get(name);
    } catch (error) {
      if (!hasCode(error, 'USAGE')) throw error;
      throw unsupported(`A time in the unknown zone ${quoted(name)}`, 'Write the file in UTC.');
    }
  }
}
