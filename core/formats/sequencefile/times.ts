import { setTimestamp } from '../../batch/text/parse-time.ts';
import { epochSeconds, microsPast } from '../../batch/text/render-time.ts';
import type { Field } from '../../batch/types.ts';
import { setClock } from '../stored-values.ts';
import { DAY_MS, dayAt, type Offsets } from '../time-zone.ts';
import { type Layout, unwritable } from './layout.ts';
import { appendInt32, appendInt64, type DataInput, Malformed } from './writable.ts';

function readMilliseconds(input: DataInput): number {
  const milliseconds = input.int64();
  if (!Number.isSafeInteger(milliseconds)) throw new Malformed('is out of range');
  return milliseconds;
}

export function dateLayout(field: Field, offsetAt?: Offsets): Layout {
  return {
    write(column, row, out) {
      const milliseconds = column.words[row] * DAY_MS;
      if (!Number.isSafeInteger(milliseconds)) throw unwritable(field, column, row);
      appendInt64(out, milliseconds);
    },
    read(input, column, row) {
      column.words[row] = dayAt(readMilliseconds(input), offsetAt);
    },
  };
}

export function timestampLayout(field: Field): Layout {
  return {
    write(column, row, out) {
      const seconds = epochSeconds(column, row);
      const micros = microsPast(column, row, seconds);
      const milliseconds = seconds * 1000 + Math.floor(micros / 1000);
      if (!Number.isSafeInteger(milliseconds)) throw unwritable(field, column, row);
      appendInt64(out, milliseconds);
      appendInt32(out, micros * 1000);
    },
    read(input, column, row) {
      const seconds = Math.floor(readMilliseconds(input) / 1000);
      const nanos = input.int32();
      if (nanos < 0 || nanos >= 1e9) throw new Malformed('is not a timestamp');
      if (nanos % 1000 !== 0) throw new Malformed('is finer than a microsecond');
      setTimestamp(column, row, seconds, nanos / 1000);
    },
  };
}

/**
 * A time is milliseconds, which leaves no room for microseconds. They go in the date, which
 * `java.sql.Time` ignores: each counts as this many days, more than MySQL's longest TIME both ways.
 */
const MICROSECOND_STEP = 100 * DAY_MS;

export function timeLayout(field: Field, offsetAt?: Offsets): Layout {
  return {
    write(column, row, out) {
      const text = column.bytes.toString('latin1', column.offsets[row], column.offsets[row + 1]);
      const [, sign, hours, minutes, seconds, fraction = ''] =
        /^(-?)(\d{1,3}):(\d\d):(\d\d)(?:\.(\d{1,6}))?$/.exec(text) ?? [];
      if (!hours) throw unwritable(field, column, row);
      const size =
        ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1e6 +
        Number(fraction.padEnd(6, '0'));
      const micros = sign ? -size : size;
      const milliseconds = Math.floor(micros / 1000);
      appendInt64(out, milliseconds + (micros - milliseconds * 1000) * MICROSECOND_STEP);
    },
    read(input, column, row) {
      const instant = readMilliseconds(input);
      const stored = instant + (offsetAt?.(instant) ?? 0);
      const steps = Math.round(stored / MICROSECOND_STEP);
      if (steps < 0 || steps > 999) throw new Malformed('is not a time');
      const micros = (stored - steps * MICROSECOND_STEP) * 1000 + steps;
      const size = Math.abs(micros);
      setClock(column, row, micros < 0 ? '-' : '', Math.floor(size / 1e6), (size % 1e6) * 1000);
    },
  };
}
