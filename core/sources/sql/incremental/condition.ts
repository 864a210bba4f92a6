import { type CheckColumn, EARLIEST_TIME, valueAt } from './check-column.ts';
import type { Span } from './checkpoint.ts';
import type { Range } from './id-runs.ts';

/** Conditions on a check column, with Sqoop's bounds. */
export class Bounds {
  constructor(
    private readonly sql: string,
    private readonly check: CheckColumn,
    private readonly appends: boolean,
  ) {}

  above(value: string | null): string {
    if (value !== null) return this.#compare(this.appends ? '>' : '>=', value);
    return this.check.domain === 'time' ? this.#compare('>=', EARLIEST_TIME) : `${this.sql} IS NOT NULL`;
  }

  upTo(value: string): string {
    return this.#compare(this.appends ? '<=' : '<', value);
  }

  inside([from, to]: Span): string {
    return `(${this.above(from)} AND ${this.upTo(to)})`;
  }

  outside(spans: Span[]): string[] {
    return spans.map((span) => `NOT ${this.inside(span)}`);
  }

  /** The rows at or above a position. */
  from(position: number | null): string {
    if (position === null) return this.above(null);
    const { domain } = this.check;
    return this.#compare('>=', valueAt(domain, position - (domain === 'number' ? slack(position) : 0)));
  }

  undated(): string {
    const isNull = `${this.sql} IS NULL`;
    return this.check.domain === 'time' ? `(${isNull} OR ${this.#compare('<', EARLIEST_TIME)})` : isNull;
  }

  /** Takes only what `normalValue` or `valueAt` gave, so nothing in it needs quoting. */
  #compare(operator: string, value: string): string {
    if (this.check.domain === 'time') return `${this.sql} ${operator} TIMESTAMP '${value}'`;
    if (this.check.field.type.kind !== 'float32') return `${this.sql} ${operator} ${value}`;
    // The server compares a single float as a double, which is not the number that its shortest text spells.
    return `${this.sql} ${operator} ${Math.fround(Number(value)).toExponential()}`;
  }
}

/** The rows whose number, without its fraction, lies in a range. That may be open at either end. */
export function inRange(sql: string, [low, high]: Range): string {
  const ends = [
    ...(low === -Infinity ? [] : [`${sql} >= ${valueAt('number', low - slack(low))}`]),
    ...(high === Infinity ? [] : [`${sql} < ${valueAt('number', high + 1 + slack(high + 1))}`]),
  ];
  return ends.length > 0 ? `(${ends.join(' AND ')})` : `${sql} IS NOT NULL`;
}

export function joinWithOr(conditions: string[]): string {
  return conditions.length > 0 ? `(${conditions.join(' OR ')})` : '1 = 0';
}

/** A position may be rounded, and the server compares exact values. The extra rows are known, and left out again. */
function slack(position: number): number {
  return Number.isSafeInteger(position) ? 0 : Math.abs(position) * 1e-14;
}
