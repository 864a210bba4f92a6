// 13/02/2024 and 02/13/2024 each name one day, but a column that holds both was not written by one rule.
import { quoted, SluiceError } from '../../support/errors.ts';
import type { Column } from '../column.ts';

/** The first date that was parsed in each order. */
export interface DayOrders {
  dayFirst?: string;
  monthFirst?: string;
}

// Kept beside the columns, since few ever meet such a date.
const seen = new WeakMap<Column, DayOrders>();

export function noteDayOrders(column: Column, orders: DayOrders): void {
  const values = column.items ?? column;
  seen.set(values, { ...orders, ...seen.get(values) });
}

export function getDayOrders(column: Column): DayOrders | undefined {
  return seen.get(column.items ?? column);
}

export function refuseMixedDayOrders(place: string, name: string, { dayFirst, monthFirst }: DayOrders): void {
  if (dayFirst === undefined || monthFirst === undefined) return;
  const problem = `${place}, column ${quoted(name)}: the dates are ambiguous, since the day comes first in ${quoted(dayFirst)} and the month in ${quoted(monthFirst)}.`;
  const wayOut = 'Write dates as 2024-03-09.';
  throw new SluiceError('BAD_VALUE', problem, { wayOut, subject: { column: name } });
}
