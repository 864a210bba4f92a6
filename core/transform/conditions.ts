import type { Column } from '../batch/column.ts';
import { hasNull } from '../batch/ops/compact.ts';
import { valueText } from '../batch/text/render.ts';
import type { Field } from '../batch/types.ts';
import { int64At } from '../batch/values.ts';
import { getMessage, quoted, SluiceError } from '../support/errors.ts';
import type { CheckSettings, ConverterSettings } from '../job/transforms.ts';
import { FILTERED } from './row-status.ts';
import { createOrder } from './order.ts';
import { columnIndex, type Literal, type OpenConverter, type Transform } from './transform.ts';

type BuiltInCheck = Exclude<CheckSettings, { type: 'module' }>;

/** The first row from `row` on that fails a condition, or `rows`. Most rows pass, so this makes one tight loop. */
type Search = (column: Column, row: number, rows: number) => number;

/** One end of a range of values, which is open if it has no value. */
interface Bound {
  value?: Literal;
  excluded?: boolean;
}

/** Keeps the rows that meet a condition. As in SQL, NULL meets no comparison. */
export const filter: OpenConverter<'filter'> = (fields, settings) => {
  const index = columnIndex(fields, settings.column, 'filter');
  const searches = settings.operator === 'is-null' ? [] : [findNull];
  searches.push(...filterSearches(fields[index], settings));
  return {
    fields,
    apply({ columns, rows }, { of }) {
      for (const search of searches)
        for (let row = 0; (row = search(columns[index], row, rows)) < rows; row++) of[row] = FILTERED;
      return columns;
    },
  };
};

function filterSearches(field: Field, { operator, value }: ConverterSettings<'filter'>): Search[] {
  const refuse = (takes: string) =>
    new SluiceError('USAGE', `The filter operator ${operator} takes ${takes}.`);
  if (operator === 'is-null' || operator === 'not-null') {
    if (value !== undefined) throw refuse('no value');
    return operator === 'is-null' ? [failing(() => false)] : [];
  }
  if (operator === 'in' || operator === 'not-in') {
    if (!Array.isArray(value)) throw refuse('a list of values');
    return [amongValues(field, value, 'filter', operator === 'in')];
  }
  if (value === undefined || Array.isArray(value)) throw refuse('one value');
  if (operator === '!=') return [amongValues(field, [value], 'filter', false)];
  const bound = { value, excluded: !operator.endsWith('=') };
  return [within(field, operator[0] === '<' ? {} : bound, operator[0] === '>' ? {} : bound, 'filter')];
}

/** As in SQL, NULL passes every check but `not-null`. */
export function builtInCheck(fields: readonly Field[], settings: BuiltInCheck): Transform {
  const index = columnIndex(fields, settings.column, settings.type);
  const { search, fault } = createCheck(fields[index], settings);
  const reason = `column ${quoted(fields[index].name)} ${fault}`;
  return {
    fields,
    apply({ columns, rows }, status) {
      for (let row = 0; (row = search(columns[index], row, rows)) < rows; row++)
        status.reject(row, settings.onFail, reason);
      return columns;
    },
  };
}

function createCheck(field: Field, settings: BuiltInCheck): { search: Search; fault: string } {
  switch (settings.type) {
    case 'not-null':
      return { search: findNull, fault: 'is NULL' };
    case 'one-of': {
      const search = amongValues(field, settings.values, 'one-of', true);
      return { search, fault: 'is none of the allowed values' };
    }
    case 'pattern': {
      const pattern = compile(settings.pattern);
      return {
        search: failing((column, row) => pattern.test(valueText(column, row) ?? '')),
        fault: `does not match ${quoted(settings.pattern)}`,
      };
    }
    case 'range': {
      const { min, max } = settings;
      if (min === undefined && max === undefined)
        throw new SluiceError('USAGE', 'A range check needs a min, a max or both.');
      return {
        search: within(field, { value: min }, { value: max }, 'range'),
        fault: `is outside the range from ${min ?? 'any value'} to ${max ?? 'any value'}`,
      };
    }
  }
}

const findNull: Search = (column, row, rows) => {
  if (row === 0 && !hasNull(column, rows)) return rows;
  while (row < rows && column.valid[row] === 1) row++;
  return row;
};

/** Finds the values that fail a test, and passes over NULL. */
function failing(test: (column: Column, row: number) => boolean): Search {
  return (column, row, rows) => {
    while (row < rows && (column.valid[row] === 0 || test(column, row))) row++;
    return row;
  };
}

function within(field: Field, min: Bound, max: Bound, transform: string): Search {
  const { compare, operand } = createOrder(field, transform, min !== max);
  const [low, high] = [min, max].map(({ value }) => (value === undefined ? undefined : operand(value)));
  const [lowMargin, highMargin] = [min.excluded ? 1 : 0, max.excluded ? -1 : 0];
  const least = low ? exactInteger(low) + lowMargin : -Infinity;
  const most = high ? exactInteger(high) + highMargin : Infinity;
  if (Number.isNaN(least) || Number.isNaN(most)) {
    return failing(
      (column, row) =>
        (!low || compare(column, row, low, 0) >= lowMargin) &&
        (!high || compare(column, row, high, 0) <= highMargin),
    );
  }
  const bounds = Float64Array.of(least, most);
  return (column, row, rows) => findOutside(column, row, rows, bounds);
}

/** The bounds come in an array, since the engine would unbox a number argument again for every row. */
function findOutside(
  { words, width, valid }: Column,
  row: number,
  rows: number,
  bounds: Float64Array,
): number {
  const least = bounds[0];
  const most = bounds[1];
  for (row |= 0, rows |= 0; row < rows; row++) {
    const number = width === 1 ? words[row] : int64At(words, row);
    if ((number < least || number > most) && valid[row] === 1) break;
  }
  return row;
}

/** A bound that is stored as an integer and that a double holds, or NaN. Rounding cannot move a value across such a one. */
function exactInteger({ width, words, type }: Column): number {
  if ((width !== 1 && width !== 2) || type.kind.startsWith('float')) return NaN;
  const number = width === 1 ? words[0] : int64At(words, 0);
  return Math.abs(number) < Number.MAX_SAFE_INTEGER ? number : NaN;
}

function amongValues(field: Field, values: Literal[], transform: string, wanted: boolean): Search {
  const { compare, operand } = createOrder(field, transform, false);
  const sorted = values.map(operand).sort((left, right) => compare(left, 0, right, 0));
  return failing((column, row) => {
    for (let low = 0, high = sorted.length; low < high;) {
      const middle = (low + high) >> 1;
      const order = compare(column, row, sorted[middle], 0);
      if (order === 0) return wanted;
      if (order < 0) high = middle;
      else low = middle + 1;
    }
    return !wanted;
  });
}

/** The whole value must match. */
function compile(pattern: string): RegExp {
  // Unicode mode refuses ordinary escapes such as \- and \@, so it is on only where it is needed.
  const flags = /\\p\{/i.test(pattern) ? 'u' : '';
  try {
    return new RegExp(`^(?:${new RegExp(pattern, flags).source})$`, flags);
  } catch (cause) {
    const problem = `The pattern ${quoted(pattern)} is not a regular expression`;
    throw new SluiceError('USAGE', `${problem}: ${getMessage(cause)}`);
  }
}
