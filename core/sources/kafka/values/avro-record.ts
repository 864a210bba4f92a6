// Decodes the values of one schema. The commonest types are read in the loop itself, as a call for each field costs as much again.
import { Column } from '../../../batch/column.ts';
import { createConverter } from '../../../batch/ops/cast.ts';
import { createView } from '../../../batch/ops/copy-bytes.ts';
import { valueText } from '../../../batch/text/render.ts';
import { isText } from '../../../batch/text/utf8.ts';
import { getScalar, sameType } from '../../../batch/types.ts';
import { type StoredColumn, withoutNull } from '../../../formats/avro/decoders.ts';
import type { Decoder } from '../../../formats/avro/scalars.ts';
import { skipValue } from '../../../formats/avro/stored-schema.ts';
import { Cursor } from '../../../formats/binary.ts';
import { describeBadValue } from '../../../formats/errors.ts';
import { getMessage } from '../../../support/errors.ts';
import { countType, type Decode, type ValueColumn } from './format.ts';

const [OTHER, INTEGER, STRING] = [0, 1, 2];
const NO_TEXT = ': the value has a string that is not UTF-8.';

/** Its message follows the record's position. */
class Misfit extends Error {}

/** A field of the schema, with the column that takes it, if one does. */
export interface Match {
  stored: StoredColumn;
  wanted?: { field: ValueColumn; column: Column };
}

class Step {
  readonly kind: number = OTHER;
  /** The byte that comes before a value of a union, or -1. */
  readonly mark: number = -1;
  readonly column: Column;
  readonly decode: Decoder;
  bytes: Buffer = Buffer.alloc(0);
  view = createView(this.bytes);

  constructor({ stored, wanted }: Match) {
    const { schema, field } = stored;
    this.column = wanted?.column ?? new Column(field.type, 0);
    this.decode = wanted
      ? checkText(convert(stored, wanted.field), wanted.column)
      : (cursor) => skipValue(cursor, schema);
    const value = withoutNull(schema);
    if (!wanted || !value || !sameType(field.type, wanted.field.type) || field.storedAs) return;
    if (schema.type === 'union') this.mark = 2 * schema.branches.indexOf(value);
    const isInteger = value.type === 'int' || value.type === 'long';
    if (
      isInteger &&
      /^(date|(local-)?timestamp-micros)?$/.test(value.logicalType ?? '') &&
      field.type.kind !== 'string'
    )
      this.kind = INTEGER;
    if (value.type === 'string') this.kind = STRING;
  }
}

/** The `others` are the columns that the schema has no field for. */
export function openRecordDecoder(matches: Match[], others: Column[]): Decode {
  const steps = matches.map((match) => new Step(match));
  let cursor = new Cursor(Buffer.alloc(0));
  return (bytes, start, end, row) => {
    if (cursor.bytes !== bytes) cursor = new Cursor(bytes);
    cursor.at = start;
    cursor.end = end;
    try {
      decodeFields(steps, cursor, row);
    } catch (error) {
      return error instanceof Misfit
        ? error.message
        : `: the value does not fit its Avro schema: ${getMessage(error)}.`;
    }
    for (let at = 0; at < others.length; at++) others[at].setNull(row);
    return cursor.at === end ? undefined : ': the value does not end where its Avro schema does.';
  };
}

function decodeFields(steps: Step[], cursor: Cursor, row: number): void {
  const { bytes, view, end } = cursor;
  // Words are copied whole, so they may reach past a string's end.
  const safeEnd = Math.min(end, bytes.length - 4);
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index];
    const { kind, mark, column } = step;
    let { at } = cursor;
    const isThere = mark < 0 || bytes[at++] === mark;
    if (isThere && kind === INTEGER) {
      cursor.at = at;
      if (column.width === 1) column.words[row] = cursor.int();
      else {
        column.words[2 * row] = cursor.zigzag();
        column.words[2 * row + 1] = cursor.high;
      }
      column.valid[row] = 1;
      continue;
    }
    // A length below 64 is one even byte.
    const first = bytes[at++];
    const stop = at + (first >> 1);
    if (!isThere || kind !== STRING || (first & 0x81) !== 0 || stop > safeEnd) {
      step.decode(cursor, column, row);
      continue;
    }
    const shift = column.offsets[row] - at;
    column.reserveBytes(stop + shift + 4);
    if (column.bytes !== step.bytes) step.view = createView((step.bytes = column.bytes));
    const into = step.view;
    let all = 0;
    for (let from = at; from < stop; from += 4) {
      const word = view.getInt32(from, true);
      into.setInt32(from + shift, word, true);
      all |= stop - from < 4 ? word << (8 * (4 - stop + from)) : word;
    }
    if ((all & 0x80808080) !== 0 && !isText(bytes, at, stop)) throw new Misfit(NO_TEXT);
    column.offsets[row + 1] = stop + shift;
    column.valid[row] = 1;
    cursor.at = stop;
  }
}

function checkText(decode: Decoder, { type }: Column): Decoder {
  if (getScalar(type).kind !== 'string') return decode;
  return (cursor, column, row) => {
    decode(cursor, column, row);
    if (!holdsText(column, row)) throw new Misfit(NO_TEXT);
  };
}

function holdsText({ items, offsets, bytes }: Column, row: number): boolean {
  if (!items) return isText(bytes, offsets[row], offsets[row + 1]);
  for (let item = offsets[row]; item < offsets[row + 1]; item++) if (!holdsText(items, item)) return false;
  return true;
}

/** Converts each value exactly, where the column has another type than the field. */
function convert({ field, decode }: StoredColumn, wanted: ValueColumn): Decoder {
  if (sameType(field.type, wanted.type)) return decode;
  const isCount = wanted.perSecond !== undefined && field.type.kind !== 'timestamp';
  const convertValue = createConverter(field.type, isCount ? countType(wanted.perSecond!) : wanted.type);
  const value = new Column(field.type, 1);
  return (cursor, column, row) => {
    decode(cursor, value, 0);
    const reason = value.valid[0] === 0 ? void column.setNull(row) : convertValue(value, 0, column, row);
    if (reason !== undefined) throw new Misfit(describeBadValue(wanted, valueText(value, 0)!, reason));
  };
}
