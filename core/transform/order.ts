import type { Column } from '../batch/column.ts';
import { type Comparer, createComparer } from '../batch/ops/compare.ts';
import { readScientific } from '../batch/text/parse-number.ts';
import { valueText } from '../batch/text/render.ts';
import { type Field, JDBC } from '../batch/types.ts';
import { type Literal, literal, refuseValue } from './transform.ts';

/** Orders a column's values against the job's. `ranged` says that the transform asks for more than equality. */
export function createOrder(field: Field, transform: string, ranged: boolean) {
  const isText = field.type.kind === 'string';
  const isWideDecimal = isText && (field.jdbcType === JDBC.NUMERIC || field.jdbcType === JDBC.DECIMAL);
  return {
    compare: isWideDecimal ? compareNumberTexts : createComparer(field.type),
    /** A value from the job, as one row. */
    operand(value: Literal): Column {
      if (isWideDecimal && !/^(NaN|-?Infinity|[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?)$/.test(String(value)))
        throw refuseValue(transform, field, value, 'holds numbers');
      if (isText && !isWideDecimal && ranged && typeof value === 'number') {
        const wayOut = 'Cast the column to a number, or put the value in quotes.';
        throw refuseValue(transform, field, value, 'holds text, where "10" comes before "9"', wayOut);
      }
      return literal(field, value, transform);
    },
  };
}

/** For decimals that are too wide for a type of their own. NaN comes last, as in PostgreSQL. */
const compareNumberTexts: Comparer = (left, leftRow, right, rightRow) => {
  const [leftText, rightText] = [valueText(left, leftRow) ?? '', valueText(right, rightRow) ?? ''];
  const [a, b] = [Number(leftText), Number(rightText)];
  if (a !== b) return a < b ? -1 : a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
  // Rounding keeps the order, so only a tie needs the digits.
  const [x, y] = [readScientific(leftText), readScientific(rightText)];
  if (typeof x === 'string' || typeof y === 'string')
    return Math.sign(a) * (Number(typeof x === 'string') - Number(typeof y === 'string'));
  const exponent = Math.min(x.exponent, y.exponent);
  const [p, q] = [x, y].map((each) =>
    BigInt(`${each.sign}0${each.digits}${'0'.repeat(each.exponent - exponent)}`),
  );
  return p < q ? -1 : p > q ? 1 : 0;
};
