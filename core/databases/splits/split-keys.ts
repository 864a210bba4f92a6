import { joinWithAnd } from '../source-sql.ts';

type Comparison = '<' | '<=' | '>' | '>=';

/**
 * How to guess a value between two others. `date` and `timestamp` are in ISO form, in UTC; `hex` is hex
 * digits, with dashes or without; for `other` there are no guesses.
 */
export type KeyKind = 'integer' | 'number' | 'date' | 'timestamp' | 'hex' | 'text' | 'other';

/** A column that splits can be cut on. Only the database compares its values; here they are text. */
export interface KeyColumn {
  /** The expression to compare and to sort by. `<` and ORDER BY must agree on it. */
  sql: string;
  /** Selects the value as the text that `literal` takes. */
  textSql: string;
  literal(text: string): string;
  /** In place of `sql operator literal`, where that would use no index. */
  compare?(operator: Comparison, text: string): string;
  kind: KeyKind;
}

/** Values for a key's columns, or for its first few. */
export type KeyValue = readonly string[];

/** A range of keys that ends where the next one starts. */
export interface KeyRange {
  start: KeyValue;
  rows: number;
}

/** Spelled out column by column: MySQL uses no index for a row comparison. */
export function compareKey(key: readonly KeyColumn[], operator: Comparison, value: KeyValue): string {
  const [column, ...rest] = key;
  const compare = (how: Comparison) =>
    column.compare?.(how, value[0]) ?? `${column.sql} ${how} ${column.literal(value[0])}`;
  if (value.length === 1) return compare(operator);
  const [side, other] = operator.startsWith('<') ? (['<', '>'] as const) : (['>', '<'] as const);
  // MySQL seeks by a later column only in a branch that also bounds the earlier one.
  const tied = `${compare(`${other}=`)} AND ${compareKey(rest, operator, value.slice(1))}`;
  return `${compare(`${side}=`)} AND (${compare(side)} OR (${tied}))`;
}

/** From `start` up to but without `end`. A missing bound leaves that side open. */
export function keyBetween(key: readonly KeyColumn[], start?: KeyValue, end?: KeyValue): string | undefined {
  return joinWithAnd(start && compareKey(key, '>=', start), end && compareKey(key, '<', end));
}

/** Joins neighbouring ranges into at most `count` of about equal rows. */
export function groupRanges(ranges: readonly KeyRange[], count: number): KeyRange[] {
  let left = totalRows(ranges);
  const groups: KeyRange[] = [];
  let share = 0;
  for (const range of ranges) {
    const last = groups.at(-1);
    const full = last && last.rows > 0 && range.rows > 0 && last.rows + range.rows / 2 > share;
    if (!last || (full && groups.length < count)) {
      share = left / (count - groups.length);
      groups.push({ ...range });
    } else {
      last.rows += range.rows;
    }
    left -= range.rows;
  }
  return groups;
}

export function totalRows(ranges: readonly { rows: number }[]): number {
  return ranges.reduce((sum, range) => sum + range.rows, 0);
}

const SECONDS_PER_DAY = 86_400;

/** An integer as itself and a time in seconds: the units of `splitLimit`. */
export function toPosition(kind: KeyKind, text: string): bigint | undefined {
  if (kind === 'integer') {
    const whole = /^(-?\d+)(\.\d*)?$/.exec(text.trim());
    return whole ? BigInt(whole[1]) : undefined;
  }
  if (kind !== 'date' && kind !== 'timestamp') return undefined;
  const time = /^((?!0000)\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d)[\d.+:]*)?$/.exec(text.trim());
  const milliseconds = time ? Date.parse(`${time[1]}T${time[2] ?? '00:00:00'}Z`) : NaN;
  return Number.isNaN(milliseconds) ? undefined : BigInt(milliseconds / 1000);
}

/**
 * Ascending values that cut `low` to `high` into at most `parts` equal spans, or undefined where the values
 * are not on a number line.
 */
export function evenCuts(kind: KeyKind, low: string, high: string, parts: number): string[] | undefined {
  const steps = Array.from({ length: parts - 1 }, (_, step) => step + 1);
  if (kind === 'number') {
    const [from, to] = [Number(low), Number(high)];
    const span = to / parts - from / parts;
    if (!Number.isFinite(span * parts)) return undefined;
    return [...new Set(steps.map((step) => from + span * step))].filter((cut) => cut > from).map(String);
  }
  const [from, to] = [toPosition(kind, low), toPosition(kind, high)];
  if (from === undefined || to === undefined) return undefined;
  const unit = BigInt(kind === 'date' ? SECONDS_PER_DAY : 1);
  const values = (to - from) / unit + 1n;
  const cuts = new Set(steps.map((step) => from + ((values * BigInt(step)) / BigInt(parts)) * unit));
  const ascending = [...cuts].filter((cut) => cut > from);
  if (kind === 'integer') return ascending.map(String);
  const times = ascending.map((cut) => new Date(Number(cut) * 1000).toISOString());
  return times.map((time) => time.slice(0, kind === 'date' ? 10 : 19).replace('T', ' '));
}

/** Values that may lie between two keys, best first. Only the database knows whether they do. */
export function guessesBetween(kind: KeyKind, low: string, high: string): string[] {
  if (kind !== 'hex' && kind !== 'text') return evenCuts(kind, low, high, 2) ?? [];
  const [lows, highs] = [Array.from(low), Array.from(high)];
  const at = highs.findIndex((character, index) => character !== lows[index]);
  if (at < 0) return [];
  const [from, to] = [lows[at] ?? '0', highs[at]];
  const digit = Math.ceil((parseInt(from, 36) + parseInt(to, 36)) / 2);
  // Digits and letters sort alike in most collations, whatever lies between their code points.
  const letter = Number.isNaN(digit) ? undefined : digit.toString(36);
  const point = Math.ceil(((from.codePointAt(0) ?? 0) + (to.codePointAt(0) ?? 0)) / 2);
  const middles = [letter && (to === to.toLowerCase() ? letter : letter.toUpperCase())];
  // Beyond ASCII, a made-up character might not exist in the column's character set.
  if (kind === 'text' && point < 128) middles.push(String.fromCodePoint(point));
  const tail = kind === 'hex' ? high.slice(at + 1).replace(/[^-]/g, '0') : '';
  const prefix = highs.slice(0, at).join('');
  return [...new Set([...middles, to])].flatMap((middle) => (middle ? [prefix + middle + tail] : []));
}
