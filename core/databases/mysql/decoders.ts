import type { Column } from '../../batch/column.ts';
import { copyShort, SHORT_BYTES, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import { setTimestamp } from '../../batch/text/parse-time.ts';
import { type Field, INTEGER_DIGITS } from '../../batch/types.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { Tally } from '../wire/row-stream.ts';
import type { MysqlAddress } from './address.ts';
import { decimalDecoder } from './decimals.ts';
import type { Decoder, Rows } from './rows.ts';
import { UNSIGNED_FLAG, WIRE } from './types.ts';

export interface Policy {
  tally: Tally;
  zeroDates: MysqlAddress['zeroDates'];
  label: string;
}

const INTEGER_BYTES: Record<number, number | undefined> = {
  [WIRE.TINY]: 1,
  [WIRE.SHORT]: 2,
  [WIRE.YEAR]: 2,
  [WIRE.INT24]: 4,
  [WIRE.LONG]: 4,
  [WIRE.LONGLONG]: 8,
};

/** The server may send another width than it described, as it does for rows from a temporary table. */
export function decoderFor(wire: { type: number; flags: number }, field: Field, policy: Policy): Decoder {
  const { type, name } = field;
  const { kind } = type;
  const size = INTEGER_BYTES[wire.type];
  const unsigned = (wire.flags & UNSIGNED_FLAG) !== 0;
  const isDate = wire.type === WIRE.DATE || wire.type === WIRE.DATETIME || wire.type === WIRE.TIMESTAMP;
  const isDecimal = wire.type === WIRE.NEWDECIMAL || wire.type === WIRE.DECIMAL;
  const isBytes = isDecimal || wire.type === WIRE.NULL || wire.type > WIRE.YEAR;
  if (isBytes && (kind === 'string' || kind === 'binary')) return decodeBytes;
  if (wire.type === WIRE.FLOAT && kind === 'float32') return decodeWord;
  if (wire.type === WIRE.DOUBLE && kind === 'float64') return decodeTwoWords;
  if (isDate && (kind === 'date' || kind === 'timestamp')) return dateDecoder(name, policy);
  if (isDecimal && kind === 'decimal') return decimalDecoder(type.precision, type.scale, name, policy.tally);
  if (size === 4 && !unsigned && kind === 'int32') return decodeWord;
  if (size === 8 && !unsigned && kind === 'int64') return decodeTwoWords;
  if (size && (kind === 'boolean' || kind === 'decimal' || kind in INTEGER_DIGITS))
    return integerDecoder(size, unsigned, field, policy.tally);
  const problem = `Column ${quoted(name)} of ${policy.label} came with another type than the server had described.`;
  const wayOut = `Run the import again, or give the column a type with CAST in a ${setting('query')}.`;
  throw new SluiceError('SCHEMA_CHANGED', problem, wayOut);
}

const decodeWord: Decoder = ({ view, cursors, first, end }, { valid, words }) => {
  for (let row = first; row < end; row++) {
    if (valid[row] === 0) continue;
    const at = cursors[row];
    words[row] = view.getInt32(at, true);
    cursors[row] = at + 4;
  }
};

const decodeTwoWords: Decoder = ({ view, cursors, first, end }, { valid, words }) => {
  for (let row = first; row < end; row++) {
    if (valid[row] === 0) continue;
    const at = cursors[row];
    words[row * 2] = view.getInt32(at, true);
    words[row * 2 + 1] = view.getInt32(at + 4, true);
    cursors[row] = at + 8;
  }
};

function integerDecoder(size: number, unsigned: boolean, { name, type }: Field, tally: Tally): Decoder {
  const isBoolean = type.kind === 'boolean';
  const spareBits = 32 - Math.min(32, size * 8);
  const narrowBits = type.kind === 'int8' ? 24 : type.kind === 'int16' ? 16 : 0;
  return ({ view, cursors, first, end }, column) => {
    const { valid, words, width } = column;
    for (let row = first; row < end; row++) {
      if (valid[row] === 0) continue;
      const at = cursors[row];
      cursors[row] = at + size;
      const shifted = view.getInt32(at, true) << spareBits;
      const low = unsigned ? (shifted >>> spareBits) | 0 : shifted >> spareBits;
      const high = size === 8 ? view.getInt32(at + 4, true) : unsigned ? 0 : low >> 31;
      const sign = unsigned ? 0 : high >> 31;
      if (isBoolean) {
        words[row] = (low | high) === 0 ? 0 : 1;
        continue;
      }
      words[row * width] = low;
      if (width > 1) words[row * width + 1] = high;
      if (width === 4) words[row * 4 + 2] = words[row * 4 + 3] = sign;
      else if (
        high >> 31 !== sign ||
        (width === 1 && (high !== low >> 31 || (low << narrowBits) >> narrowBits !== low))
      )
        tally.cannotHold(
          name,
          column,
          row,
          String((BigInt(unsigned ? high >>> 0 : high) << 32n) + BigInt(low >>> 0)),
        );
    }
  };
}

const decodeBytes: Decoder = (rows, column) => {
  const { bytes, cursors, first, end } = rows;
  const { valid, offsets } = column;
  for (let row = first; row < end;) {
    column.reserveBytes(offsets[row] + SHORT_BYTES + SLACK);
    row = decodeShortBytes(rows, column, createView(column.bytes), row);
    for (; row < end && valid[row] !== 0 && bytes[cursors[row]] > SHORT_BYTES; row++) {
      const at = cursors[row];
      const size = bytes[at] <= 250 ? 0 : bytes[at] === 252 ? 2 : bytes[at] === 253 ? 3 : 8;
      const length = size === 0 ? bytes[at] : bytes.readUIntLE(at + 1, Math.min(size, 4));
      cursors[row] = at + 1 + size + length;
      column.setBytes(row, bytes, at + 1 + size, cursors[row]);
    }
  }
};

/** Stops at a long value, or when room runs out. With no call in it, the loop keeps its arrays in registers. */
function decodeShortBytes(
  { view, cursors, end }: Rows,
  { valid, offsets }: Column,
  into: DataView,
  row: number,
): number {
  const longest = SHORT_BYTES | 0;
  const last = (into.byteLength - longest - SLACK) | 0;
  for (let to = offsets[row]; row < end && to <= last; row++) {
    if (valid[row] !== 0) {
      const at = cursors[row] + 1;
      const length = view.getUint8(at - 1);
      if (length > longest) break;
      copyShort(into, to, view, at, at + length);
      to += length;
      cursors[row] = at + length;
    }
    offsets[row + 1] = to;
  }
  return row;
}

const MONTHS = 12 * 10_000;
/** Keeps every entry of the table above 0, which stands for one not yet worked out. */
const DAY_BIAS = 1_000_000;
/** Each month's first day since 1970, filled as months are met: a look-up costs less than the calendar's divisions. */
const monthStarts = new Int32Array(MONTHS + 1);

function fillMonth(index: number): void {
  for (const month of [index, index + 1])
    monthStarts[month] = new Date(0).setUTCFullYear(0, month, 1) / 86_400_000 + DAY_BIAS;
}

const YEAR_ONE = -719_162;

/** A date is its length, then year (2 bytes), month, day, hour, minute, second and microseconds (4), less trailing zeros. */
function dateDecoder(name: string, { tally, zeroDates, label }: Policy): Decoder {
  const irregular = (value: Buffer, column: Column, row: number): void => {
    const parts = Buffer.concat([value], 11);
    if (parts.some((byte) => byte !== 0))
      return tally.cannotHold(name, column, row, dateText(parts, column.width === 2));
    if (zeroDates === 'error') {
      const problem = `Column ${quoted(name)} of ${label} has the date 0000-00-00, and the URL says zeroDateTimeBehavior=exception.`;
      const wayOut = 'Remove that parameter to import such dates as NULL.';
      throw new SluiceError('BAD_VALUE', problem, { wayOut, subject: { column: name } });
    }
    if (zeroDates === 'round' && column.width === 1) column.words[row] = YEAR_ONE;
    else if (zeroDates === 'round') setTimestamp(column, row, YEAR_ONE * 86_400, 0);
    else column.valid[row] = 0;
    if (zeroDates === 'null') tally.zeroDates++;
  };
  return ({ bytes, view, cursors, first, end }, column) => {
    const { valid, words, width } = column;
    for (let row = first; row < end; row++) {
      if (valid[row] === 0) continue;
      const at = cursors[row] + 1;
      const length = view.getUint8(at - 1);
      cursors[row] = at + length;
      if (length === 0 && zeroDates === 'null') {
        valid[row] = 0;
        tally.zeroDates++;
        continue;
      }
      const date = length === 0 ? 0 : view.getInt32(at, true);
      const month = ((date >> 16) & 0xff) - 1;
      const index = (date & 0xffff) * 12 + month;
      if (month >>> 0 < 12 && index < MONTHS && date >> 24 > 0) {
        if (monthStarts[index] === 0 || monthStarts[index + 1] === 0) fillMonth(index);
        const day = monthStarts[index] + (date >> 24) - 1;
        if (day < monthStarts[index + 1]) {
          if (width === 1) words[row] = day - DAY_BIAS;
          else {
            const time =
              length < 7
                ? 0
                : view.getUint8(at + 4) * 3600 + view.getUint8(at + 5) * 60 + view.getUint8(at + 6);
            setTimestamp(
              column,
              row,
              (day - DAY_BIAS) * 86_400 + time,
              length < 11 ? 0 : view.getInt32(at + 7, true),
            );
          }
          continue;
        }
      }
      irregular(bytes.subarray(at, at + length), column, row);
    }
  };
}

function dateText(parts: Buffer, withTime: boolean): string {
  const pad = (number: number, digits = 2) => String(number).padStart(digits, '0');
  const [month, day, hour, minute, second] = Array.from(parts.subarray(2, 7), (part) => pad(part));
  const date = `${pad(parts.readUInt16LE(0), 4)}-${month}-${day}`;
  const micros = parts.readUInt32LE(7);
  const fraction = micros === 0 ? '' : `.${pad(micros, 6)}`;
  return withTime ? `${date} ${hour}:${minute}:${second}${fraction}` : date;
}
