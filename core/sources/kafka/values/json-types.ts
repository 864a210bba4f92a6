// Which JSON values each type of column takes. A type that was inferred takes only what it gives back unchanged.
import { readScientific } from '../../../batch/text/parse-number.ts';
import { createParser, type Parser } from '../../../batch/text/parse.ts';
import { type ColumnType, WIDE } from '../../../batch/types.ts';
import { createValueParsers, type ValueParsers } from '../../../formats/jsonlines/values.ts';
import { countType, type ValueColumn } from './format.ts';

/** A field gets the first of these that holds all of its values, and is text if none does. */
export const INFERRED_TYPES: ColumnType[] = [
  { kind: 'boolean' },
  { kind: 'int64' },
  WIDE,
  { kind: 'float64' },
];

/** Kafka Connect and most libraries write bytes so. */
const HABITS = { json: { base64: true } };
/** A double keeps any number of so many digits, and none needs more than the second to be told from its neighbours. */
const [SAFE_DIGITS, DOUBLE_DIGITS] = [15, 17];
const EXPONENT_BITS = 0x7ff00000;
const [LETTER_T, LETTER_F] = Buffer.from('tf');

const refuse =
  (reason: string): Parser =>
  () =>
    reason;

export function createParsers(column: ValueColumn): ValueParsers {
  const { type, isGiven, perSecond } = column;
  const usual = createValueParsers(column, HABITS);
  if (perSecond) return { ...usual, literal: createParser(countType(perSecond)) };
  if (type.kind === 'date' || type.kind === 'timestamp') return { ...usual, literal: refuse(NO_UNIT) };
  if (isGiven || type.kind === 'string') return usual;
  const literal =
    type.kind === 'boolean' ? parseTruth : type.kind === 'float64' ? parseDouble : usual.literal;
  return { ...usual, literal, string: refuse('is a string') };
}

const NO_UNIT =
  'is a number, which does not say what it counts: the types for that are epoch-seconds, epoch-millis and epoch-micros';

const [parseBoolean, parseFloat64] = (['boolean', 'float64'] as const).map((kind) => createParser({ kind }));

const parseTruth: Parser = (bytes, start, end, column, row) =>
  end - start > 3 && (bytes[start] === LETTER_T || bytes[start] === LETTER_F)
    ? parseBoolean(bytes, start, end, column, row)
    : 'is neither true nor false';

/** Takes a number that a double prints as, to that many digits. */
const parseDouble: Parser = (bytes, start, end, column, row) => {
  const reason = parseFloat64(bytes, start, end, column, row);
  // The smallest numbers have fewer digits.
  const safeDigits = (column.words[2 * row + 1] & EXPONENT_BITS) === 0 ? 1 : SAFE_DIGITS;
  if (reason !== undefined || end - start <= safeDigits) return reason;
  const text = bytes.toString('latin1', start, end);
  const value = Number(text);
  if (String(value) === text) return undefined;
  const written = readScientific(text);
  if (typeof written === 'string' || written.digits.length < safeDigits) return undefined;
  const { length } = written.digits;
  const isPrinted = (digits: string) => JSON.stringify(readScientific(digits)) === JSON.stringify(written);
  return length <= DOUBLE_DIGITS && [String(value), value.toPrecision(length)].some(isPrinted)
    ? undefined
    : 'would be rounded';
};
