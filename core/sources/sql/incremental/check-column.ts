import { Column } from '../../../batch/column.ts';
import { createParser } from '../../../batch/text/parse.ts';
import { valueText } from '../../../batch/text/render.ts';
import { type ColumnType, type Field, indexOfField, JDBC } from '../../../batch/types.ts';
import { getValue, int64At, setValue } from '../../../batch/values.ts';
import type { Description } from '../../../databases/database.ts';
import { setting, quoted, SluiceError } from '../../../support/errors.ts';
import type { Incremental } from '../../../job/schema.ts';

/**
 * Check values are kept as exact text, for SQL and for users. Their positions are doubles in the same order,
 * for the window: the number itself, or epoch microseconds.
 */
export type Domain = 'number' | 'time';

export interface CheckColumn {
  column: string;
  field: Field;
  domain: Domain;
  /** Whether a row can have no check value. */
  mayBeUndated: boolean;
  /** By how much a stored time may lie before the moment at which it was taken. */
  stepMicros: number;
}

/** The position of a row with no check value: NULL, MySQL's all-zero date, or a time before the year 1. */
export const UNDATED = -Infinity;
export const EARLIEST_TIME = '0001-01-01 00:00:00';
const EARLIEST_MICROS = -62_135_596_800e6;

const TIMESTAMP: ColumnType = { kind: 'timestamp', utc: true };
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const WHOLE = /^[+-]?\d+$/;
const MICROS_PER_DAY = 86_400e6;

const scratch = new Column(TIMESTAMP, 1);
const parseTimestamp = createParser(TIMESTAMP);

export function describeCheckColumn(
  { fields, columns, label }: Description,
  name: string,
  mode: Incremental['mode'],
): CheckColumn {
  const field = fields[indexOfField(fields, name)];
  const { sourceType, nullable } = columns[indexOfField(columns, field.name)];
  const domain = findDomain(field, sourceType);
  if (!domain || (domain === 'number' && mode !== 'append')) {
    const needs = mode === 'append' ? 'a number, date or timestamp' : 'a date or timestamp';
    throw new SluiceError(
      'USAGE',
      `${setting('incremental', mode)} needs ${needs} as its ${setting('check-column')}, but ${quoted(field.name)} of ${label} is ${sourceType}.`,
    );
  }
  const wholeDays = field.type.kind === 'date' || /^date$/i.test(sourceType);
  const stepMicros = wholeDays ? MICROS_PER_DAY : 1e6;
  return { column: field.name, field, domain, mayBeUndated: nullable || domain === 'time', stepMicros };
}

function findDomain({ type, jdbcType }: Field, sourceType: string): Domain | undefined {
  if (type.kind === 'date' || type.kind === 'timestamp') return 'time';
  if (type.kind !== 'string') return /^(int|float|decimal)/.test(type.kind) ? 'number' : undefined;
  if (/^(date|timestamp)/i.test(sourceType)) return 'time';
  const isNumber =
    jdbcType === JDBC.NUMERIC ||
    jdbcType === JDBC.DECIMAL ||
    /^((tiny|small|medium|big)?int(\d|eger|\b)|numeric|decimal)/i.test(sourceType);
  return isNumber ? 'number' : undefined;
}

/** A value's one spelling, or undefined if it is not a value. Times are spelled as Sqoop prints them. */
export function normalValue(domain: Domain, text: string): string | undefined {
  const bare = text.trim().replace(/^'(.*)'$/s, '$1');
  if (domain === 'number') return NUMBER.test(bare) ? bare : undefined;
  const bytes = Buffer.from(bare);
  if (parseTimestamp(bytes, 0, bytes.length, scratch, 0) !== undefined) return undefined;
  return valueText(scratch, 0) ?? undefined;
}

export function toPosition(domain: Domain, value: string): number {
  if (domain === 'number') return Number(value);
  return normalValue(domain, value) === undefined ? NaN : Number(getValue(scratch, 0));
}

export function valueAt(domain: Domain, position: number): string {
  if (domain === 'number') return Number.isInteger(position) ? BigInt(position).toString() : String(position);
  setValue(scratch, 0, BigInt(Math.floor(position)));
  return valueText(scratch, 0) ?? '';
}

export function compareValues(domain: Domain, left: string, right: string): number {
  if (WHOLE.test(left) && WHOLE.test(right)) return Number(BigInt(left) - BigInt(right));
  return toPosition(domain, left) - toPosition(domain, right);
}

export function greatest(domain: Domain, ...values: (string | null | undefined)[]): string | null {
  return values.reduce<string | null>(
    (most, value) => (value && (!most || compareValues(domain, value, most) > 0) ? value : most),
    null,
  );
}

/** Whether a `--last-value` lies before the last value that was reached. Null stands for the beginning. */
export function goesBack(domain: Domain, asked: string | null | undefined, last?: string | null): boolean {
  return asked === null || (asked !== undefined && compareValues(domain, asked, last ?? asked) < 0);
}

export function readPositions(domain: Domain, column: Column, rows: number, into: Float64Array): void {
  const { type, words, valid, width } = column;
  const least = domain === 'time' ? EARLIEST_MICROS : -Infinity;
  const isText = type.kind === 'string' || width === 4 || type.kind.startsWith('float');
  const unit = type.kind === 'date' ? MICROS_PER_DAY : 1;
  const divisor = type.kind === 'decimal' ? 10 ** type.scale : 1;
  for (let row = 0; row < rows; row++) {
    let position = UNDATED;
    if (valid[row] && isText) position = toPosition(domain, valueText(column, row) ?? '');
    else if (valid[row]) position = ((width === 1 ? words[row] : int64At(words, row)) * unit) / divisor;
    into[row] = position >= least ? position : UNDATED;
  }
}
