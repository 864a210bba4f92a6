import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { createParser } from '../../batch/text/parse.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { renderWideInteger } from '../../batch/text/render-number.ts';
import type { Field } from '../../batch/types.ts';
import { quoted } from '../../support/errors.ts';
import { type Layout, unwritable } from './layout.ts';
import { appendInt32, appendText, type DataInput, Malformed } from './writable.ts';

const INT64_MAX = 2n ** 63n - 1n;
/** PostgreSQL's numeric has at most this many digits before its point, and fewer after. */
const MAX_NUMERIC_DIGITS = 131_072;

/** A BigDecimal is its scale, and then a 64-bit unscaled value, or its digits if they do not fit one. */
function appendUnscaled(out: ByteBuffer, digits: string): void {
  const value = BigInt(digits);
  const fits = value > -INT64_MAX - 1n && value < INT64_MAX;
  out.appendByte(Number(fits));
  if (!fits) return appendText(out, Buffer.from(String(value)));
  out.reserve(8);
  out.view.setBigInt64(out.length, value);
  out.length += 8;
}

/** A BigDecimal as plain text. */
function readBigDecimal(input: DataInput): Buffer {
  const scale = input.int32();
  const unscaled = input.boolean()
    ? String(input.take(8).readBigInt64BE())
    : input.take(input.vint()).toString('latin1');
  const [, sign, digits] = /^(-?)(\d+)$/.exec(unscaled) ?? [];
  if (!digits || Math.abs(scale) > MAX_NUMERIC_DIGITS) throw new Malformed('is not a decimal');
  if (scale <= 0) return Buffer.from(sign + digits + '0'.repeat(-scale));
  const padded = digits.padStart(scale + 1, '0');
  return Buffer.from(`${sign}${padded.slice(0, -scale)}.${padded.slice(-scale)}`);
}

export function decimalLayout({ type }: Field, precision: number, scale: number): Layout {
  const [parse, digits] = [createParser(type), new ByteBuffer()];
  const limit = Math.min(10 ** precision, Number.MAX_SAFE_INTEGER);
  return {
    write(column, row, out) {
      appendInt32(out, scale);
      const { words, width } = column;
      const [low, high] = [words[row * width], words[row * width + 1]];
      const sign = high >> 31;
      if (
        width === 2 ||
        (high >> 30 === sign && words[row * 4 + 2] === sign && words[row * 4 + 3] === sign)
      ) {
        out.appendByte(1);
        appendInt32(out, high);
        appendInt32(out, low);
      } else {
        digits.length = 0;
        renderWideInteger(column, row, digits);
        appendUnscaled(out, digits.contents().toString());
      }
    },
    read(input, column, row) {
      const start = input.at;
      const unscaled = input.int32() === scale && input.boolean() ? input.int64() : Infinity;
      if (Math.abs(unscaled) < limit) return setSafeInteger(column, row, unscaled);
      input.at = start;
      const text = readBigDecimal(input);
      const reason = parse(text, 0, text.length, column, row);
      if (reason) throw new Malformed(`${quoted(text.toString())} ${reason}`);
    },
  };
}

/** A decimal too wide for a column type, which batches hold as text. */
export function numericTextLayout(field: Field): Layout {
  return {
    write(column, row, out) {
      const text = column.bytes.toString('latin1', column.offsets[row], column.offsets[row + 1]);
      const [, whole, fraction = ''] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
      if (!whole) throw unwritable(field, column, row);
      appendInt32(out, fraction.length);
      appendUnscaled(out, whole + fraction);
    },
    read(input, column, row) {
      const text = readBigDecimal(input);
      column.setBytes(row, text, 0, text.length);
    },
  };
}
