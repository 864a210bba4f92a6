import { isUtf8 } from 'node:buffer';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { Batch } from '../batch.ts';
import { ByteBuffer } from '../byte-buffer.ts';
import { Column } from '../column.ts';
import { readScientific, setSafeInteger } from '../text/parse-number.ts';
import { createParser } from '../text/parse.ts';
import { createRenderer, valueText } from '../text/render.ts';
import type { ColumnType, Field } from '../types.ts';
import { indexOfField, INTEGER_DIGITS, sameType, typeName, wordsPerValue } from '../types.ts';
import { getValue } from '../values.ts';

/** A value that its new type cannot hold. */
export class CastError extends SluiceError {
  /** The row in the batch, and the name of the column that it was cast to. */
  readonly row: number;
  readonly column: string;
  /** A phrase without the value, such as `is out of range`. */
  readonly reason: string;
  /** The value and that phrase. */
  readonly problem: string;

  constructor(field: Field, row: number, reason: string, value: string | undefined) {
    const problem = `${value === undefined ? 'a value' : `the value ${quoted(value)}`} ${reason}`;
    super('BAD_VALUE', `Column ${quoted(field.name)} (${typeName(field.type)}): ${problem}.`, {
      subject: { column: field.name },
    });
    this.row = row;
    this.column = field.name;
    this.reason = reason;
    this.problem = problem;
  }
}

interface CastOptions {
  /** Leaves values out of messages. */
  hideValues?: boolean;
  /** Takes each failure, whose value then becomes NULL. Without it, the first is thrown. */
  onFailure?: (error: CastError) => void;
}

/**
 * Converts batches exactly or fails. Columns match by name, and one that `from` lacks is NULL. A result shares memory
 * with its input, and is reused by the next call.
 */
export function createCaster(from: readonly Field[], to: readonly Field[], options: CastOptions = {}) {
  const makers = to.map((field): ((batch: Batch) => Column) => {
    const index = matchField(from, to, field.name);
    if (index >= 0 && sameType(from[index].type, field.type)) return (batch) => batch.columns[index];
    const result = new Column(field.type, 0);
    if (index < 0) {
      return (batch) => {
        result.reserveRows(batch.rows);
        return result;
      };
    }
    if (sharesLayout(from[index].type, field.type)) return (batch) => share(batch.columns[index], result);
    const convert = createConverter(from[index].type, field.type, field.jdbcType);
    return ({ columns, rows }) => {
      const source = columns[index];
      result.reserveRows(rows);
      for (let row = 0; row < rows; row++) {
        const reason = source.valid[row] === 0 ? void result.setNull(row) : convert(source, row, result, row);
        if (reason === undefined) continue;
        const value = options.hideValues ? undefined : valueText(source, row)!;
        const error = new CastError(field, row, reason, value);
        if (!options.onFailure) throw error;
        options.onFailure(error);
        result.setNull(row);
      }
      return result;
    };
  });
  return (batch: Batch): Batch => {
    const columns = makers.map((make) => make(batch));
    return { fields: to, columns, rows: batch.rows };
  };
}

/** The place in `from` of a column of `to`, or -1. A name in another letter case stands in only if `to` lacks it. */
export function matchField(from: readonly Field[], to: readonly Field[], name: string): number {
  const match = indexOfField(from, name);
  const isTaken = match >= 0 && from[match].name !== name && to.some((own) => own.name === from[match].name);
  return isTaken ? -1 : match;
}

/** Whether `to` holds every value of `from` as the same number, day or text. A type widens to itself. */
export function widens(from: ColumnType, to: ColumnType): boolean {
  if (sameType(from, to)) return true;
  if (from.kind === 'list') return to.kind === 'list' && widens(from.element, to.element);
  if (from.kind === 'float32') return to.kind === 'float64';
  const digits = from.kind === 'decimal' ? from.precision - from.scale : INTEGER_DIGITS[from.kind];
  if (digits === undefined) return false;
  if (to.kind === 'decimal') return to.scale >= getScale(from)! && to.precision - to.scale >= digits;
  if (from.kind === 'decimal') return false;
  if (to.kind === 'float32' || to.kind === 'float64') return digits <= (to.kind === 'float32' ? 5 : 10);
  return digits <= (INTEGER_DIGITS[to.kind] ?? 0);
}

/** Query engines widen a stored value within its family only, and do not all rescale decimals. */
export function readsAs(stored: ColumnType, wanted: ColumnType): boolean {
  if (stored.kind === 'list') return wanted.kind === 'list' && readsAs(stored.element, wanted.element);
  if (stored.kind === 'decimal') return wanted.kind === 'decimal' && wanted.scale === stored.scale;
  return stored.kind.replace(/\d+/, '') === wanted.kind.replace(/\d+/, '');
}

function getScale(type: ColumnType): number | undefined {
  return type.kind === 'decimal' ? type.scale : type.kind in INTEGER_DIGITS ? 0 : undefined;
}

/** Whether every value of `from` is, bit for bit, the same value of `to`. Wall-clock times count as UTC. */
function sharesLayout(from: ColumnType, to: ColumnType): boolean {
  if (from.kind === 'timestamp') return to.kind === 'timestamp';
  if (from.kind === 'string') return to.kind === 'binary';
  if (wordsPerValue(from) !== wordsPerValue(to)) return false;
  if (from.kind === 'boolean') return getScale(to) === 0;
  return getScale(from) !== undefined && getScale(from) === getScale(to) && widens(from, to);
}

function share({ valid, words, offsets, bytes }: Column, result: Column): Column {
  return Object.assign(result, { valid, words, offsets, bytes });
}

/** Converts one value that is not NULL, or gives the reason why it cannot. */
type Converter = (source: Column, row: number, result: Column, at: number) => string | undefined;

export function createConverter(from: ColumnType, to: ColumnType, jdbcType?: number): Converter {
  if (from.kind === 'list' && to.kind === 'list')
    return listConverter(createConverter(from.element, to.element));
  if (from.kind === 'binary' || to.kind === 'binary') return bytesConverter(from, to);
  if (from.kind === 'float32' && to.kind === 'float64') return widenFloat;
  if (getScale(to) === 0 && wordsPerValue(from) === 1 && (from.kind === 'boolean' || widens(from, to)))
    return (source, row, result, at) => void setSafeInteger(result, at, source.words[row]);

  const parse = createParser(to, jdbcType);
  if (from.kind === 'string')
    return ({ bytes, offsets }, row, result, at) => parse(bytes, offsets[row], offsets[row + 1], result, at);

  // The rest go through their text, which is exact in both directions and makes no string.
  const isFloat = to.kind === 'float32' || to.kind === 'float64';
  const isNumber = isFloat || getScale(to) !== undefined;
  const render = createRenderer(from.kind === 'boolean' && isNumber ? { kind: 'int8' } : from);
  const text = new ByteBuffer();
  const convert: Converter = (source, row, result, at) => {
    text.length = 0;
    render(source, row, text);
    return parse(text.bytes, 0, text.length, result, at);
  };
  if (to.kind === 'boolean') return numberToBoolean(from);
  if (!isFloat || widens(from, to)) return convert;
  return (source, row, result, at) =>
    convert(source, row, result, at) ??
    (isSameNumber(text, source, row, result, at) ? undefined : 'would be rounded');
}

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);
const single = new Float32Array(1);
const singleWord = new Int32Array(single.buffer);

const widenFloat: Converter = (source, row, result, at) => {
  singleWord[0] = source.words[row];
  double[0] = single[0];
  result.words[at * 2] = doubleWords[0];
  result.words[at * 2 + 1] = doubleWords[1];
  result.valid[at] = 1;
  return undefined;
};

/** A float stands for a number if it equals it, or prints as it: 0.1 may become a float, 16777217 may not. */
function isSameNumber(text: ByteBuffer, source: Column, row: number, result: Column, at: number): boolean {
  // Any 6 digits survive a float, and any 15 a double.
  if (text.length <= (result.width === 1 ? 6 : 15)) return true;
  const value = getValue(result, at) as number;
  if (source.type.kind === 'float64' && Object.is(getValue(source, row), value)) return true;
  const canonical = (spelling: string) => JSON.stringify(readScientific(spelling));
  const wanted = canonical(text.contents().toString());
  // oxlint-disable-next-line number-arg-out-of-range -- the limit has been 100 since ES2018
  const exact = value.toExponential(100);
  return wanted === canonical(valueText(result, at)!) || wanted === canonical(exact);
}

function numberToBoolean(from: ColumnType): Converter {
  const toInteger = createConverter(from, { kind: 'int8' });
  return (source, row, result, at) =>
    toInteger(source, row, result, at) === undefined && result.words[at] >>> 1 === 0
      ? undefined
      : 'is neither 0 nor 1';
}

function bytesConverter(from: ColumnType, to: ColumnType): Converter {
  const holdsBytes = (type: ColumnType) => type.kind === 'string' || type.kind === 'binary';
  if (!holdsBytes(from) || !holdsBytes(to))
    return () => `is of type ${typeName(from)}, which does not convert to that`;
  return ({ bytes, offsets }, row, result, at) => {
    const value = bytes.subarray(offsets[row], offsets[row + 1]);
    if (to.kind === 'string' && !isUtf8(value)) return 'is not UTF-8 text';
    result.setBytes(at, value, 0, value.length);
    return undefined;
  };
}

function listConverter(convertItem: Converter): Converter {
  return (source, row, result, at) => {
    const [from, into] = [source.items!, result.items!];
    let next = result.offsets[at];
    into.reserveRows(next + source.offsets[row + 1] - source.offsets[row]);
    for (let item = source.offsets[row]; item < source.offsets[row + 1]; item++, next++) {
      const reason = from.valid[item] === 0 ? void into.setNull(next) : convertItem(from, item, into, next);
      if (reason !== undefined) return `has an element that ${reason}`;
    }
    result.offsets[at + 1] = next;
    result.valid[at] = 1;
    return undefined;
  };
}
