// Statistics that no reader prunes wrongly by. Java's readers take a group with values and no bounds for one of NULLs, so
// bounds are widened where they cannot be exact, and never left out.
import { Column } from '../../batch/column.ts';
import { valueText } from '../../batch/text/render.ts';
import { type ColumnType, wordsPerValue } from '../../batch/types.ts';
import { setValue } from '../../batch/values.ts';
import { type Bound, BOUND_BYTES, Extremes } from '../columnar/extremes.ts';
import type { Bounds } from '../format.ts';
import type { ColumnStatistics } from './messages.ts';

const HOUR_MS = 3_600_000n;
const DAY_MS = 24n * HOUR_MS;
const GREGORIAN_START_MS = BigInt(Date.UTC(1582, 9, 16));
/** Java's readers compare old bounds on one calendar with a value on the other. This covers every year from 4713 BC. */
const CALENDAR_SLACK_MS = 40n * DAY_MS;
/** Where their zone's clocks repeat an hour, they take a bound and a value for different ones of the two. */
const CLOCK_SLACK_MS = 2n * HOUR_MS;
const LAST_IN_UTF_16 = Buffer.from('\uffff'.repeat(BOUND_BYTES / 2));

/** Of a row group, a stripe or a file. */
export class Summary extends Extremes {
  count = 0;
  /** The bytes of strings and binaries, or the booleans that are true. */
  sum = 0;

  merge(other: Summary): void {
    this.count += other.count;
    this.nulls += other.nulls;
    this.sum += other.sum;
    this.hasNaN ||= other.hasNaN;
    if (other.min !== undefined) this.widen(other.min, other.max!);
  }
}

export function toStatistics(summary: Summary, type: ColumnType): ColumnStatistics {
  return { numberOfValues: summary.count, ...describe(summary, type), hasNull: summary.nulls > 0 };
}

function describe({ min, max, sum, hasNaN }: Summary, type: ColumnType): ColumnStatistics {
  const bounds = <Stated>(state: (bound: Bound) => Stated) =>
    min === undefined ? {} : { minimum: state(min), maximum: state(max!) };
  switch (type.kind) {
    case 'list':
      return {};
    case 'boolean':
      return { bucket: { count: [sum] } };
    case 'binary':
      return { binary: { sum: BigInt(sum) } };
    case 'string': {
      const stated = min !== undefined && {
        minimum: lowerBound(min as Buffer),
        ...upperBound(max as Buffer),
      };
      return { string: { ...stated, sum: BigInt(sum) } };
    }
    case 'float32':
    case 'float64':
      // Newer readers ignore bounds whose sum is NaN, and older ones sort NaN last. Java orders the two zeros.
      if (hasNaN) return { double: { minimum: -Infinity, maximum: NaN, sum: NaN } };
      return { double: min === undefined ? {} : { minimum: Number(min) || -0, maximum: Number(max) || 0 } };
    case 'decimal':
      return { decimal: bounds((bound) => spell(type, bound as bigint)) };
    case 'date':
      return { date: bounds((bound) => BigInt(bound as number)) };
    case 'timestamp':
      if (min === undefined) return { timestamp: {} };
      return {
        timestamp: { minimumUtc: roundOut(min as bigint, -1n), maximumUtc: roundOut(max as bigint, 1n) },
      };
    default:
      return { int: bounds((bound) => BigInt(bound as number | bigint)) };
  }
}

/** The inverse of `toStatistics`, for a stripe of ours. The number of a list's NULL elements is not kept. */
export function toSummary(statistics: ColumnStatistics, rows: number): Summary {
  const {
    numberOfValues = 0,
    hasNull,
    int,
    date,
    double,
    decimal,
    timestamp,
    string,
    binary,
    bucket,
  } = statistics;
  const summary = new Summary();
  summary.count = numberOfValues;
  summary.nulls = hasNull ? Math.max(1, rows - numberOfValues) : 0;
  summary.sum = Number(bucket?.count?.[0] ?? (string ?? binary)?.sum ?? 0);
  summary.hasNaN = Number.isNaN(double?.sum);
  if (numberOfValues === 0 || summary.hasNaN) return summary;
  const plain = int ?? date ?? double;
  const unscaled = (text: string) => BigInt(text.replace('.', ''));
  if (plain?.minimum !== undefined && plain.maximum !== undefined)
    summary.widen(plain.minimum, plain.maximum);
  if (decimal) summary.widen(unscaled(decimal.minimum!), unscaled(decimal.maximum!));
  if (timestamp) summary.widen(timestamp.minimumUtc! * 1000n, timestamp.maximumUtc! * 1000n);
  if (string) summary.widen(Buffer.from(string.minimum!), Buffer.from(string.maximum ?? [0xff]));
  return summary;
}

/** In the values of a batch. */
export function toBounds({ min, max, hasNaN }: Summary, type: ColumnType): Bounds | undefined {
  if (min === undefined || max === undefined || hasNaN) return undefined;
  if (typeof min === 'bigint' && wordsPerValue(type) === 1) return { min: Number(min), max: Number(max) };
  if (!Buffer.isBuffer(min) || !Buffer.isBuffer(max)) return { min, max };
  const { maximum } = upperBound(max);
  return maximum && { min: lowerBound(min).toString(), max: maximum.toString() };
}

function spell(type: ColumnType, unscaled: bigint): string {
  const column = new Column(type, 1);
  setValue(column, 0, unscaled);
  return valueText(column, 0)!;
}

/** To whole milliseconds, which are all that most readers compare. */
function roundOut(micros: bigint, direction: bigint): bigint {
  const millis = micros / 1000n + ((micros % 1000n) * direction > 0n ? direction : 0n);
  if (millis < GREGORIAN_START_MS) return millis + CALENDAR_SLACK_MS * direction;
  // Clocks change at night.
  const hour = (((millis % DAY_MS) + DAY_MS) % DAY_MS) / HOUR_MS;
  return hour >= 22n || hour < 4n ? millis + CLOCK_SLACK_MS * direction : millis;
}

// Java compares strings as UTF-16, where the characters from U+E000 to U+FFFF follow all those of four bytes. Others
// compare UTF-8. A bound that ends before the first such character holds in both orders.

function lowerBound(min: Buffer): Buffer {
  return cutBefore(min, 0xee);
}

function upperBound(max: Buffer): { maximum?: Buffer; upperBound?: Buffer } {
  const kept = cutBefore(max, 0xf0);
  if (kept.length === max.length) return { maximum: max };
  const head = kept.toString().replace(/\uffff+$/, '');
  if (head !== '') {
    const last = head.charCodeAt(head.length - 1);
    return {
      maximum: Buffer.from(head.slice(0, -1) + String.fromCharCode(last === 0xd7ff ? 0xe000 : last + 1)),
    };
  }
  // No one string will do, so this is in a field that only Java's readers use.
  return { upperBound: LAST_IN_UTF_16 };
}

/** Whole characters, up to the first whose leading byte is `lead` or more. */
function cutBefore(text: Buffer, lead: number): Buffer {
  let end = 0;
  while (end < Math.min(text.length, BOUND_BYTES) && text[end] < lead) end++;
  while ((text[end] & 0xc0) === 0x80) end--;
  return text.subarray(0, end);
}
