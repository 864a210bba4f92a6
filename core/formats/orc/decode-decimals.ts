// A decimal is a varint of any length, and has a scale of its own: Hive drops the zeros at the end of each.
import type { Column } from '../../batch/column.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { typeName } from '../../batch/types.ts';
import { setValue } from '../../batch/values.ts';
import type { Cursor } from '../binary.ts';
import { Unrepresentable } from '../stored-values.ts';
import type { StreamReader } from './stream-reader.ts';

const LONGEST_VARINT = 19;
/** So many bytes are exact as a double. */
const SHORT_VARINT = 7;
const MOST_SCALE = 100;
/** A word times this many digits is exact as a double. */
const STEP_DIGITS = 6;
const TENS = Float64Array.from({ length: MOST_SCALE * 2 + 1 }, (_, power) => Number(`1e${power}`));
/** A double that is less by this factor is surely less. */
const SURELY = 1 - 2 ** -40;

type DecimalType = { precision: number; scale: number };

const wide = new Int32Array(5);

/** `scales` has two words for each value. */
export async function readDecimals(
  data: StreamReader,
  scales: Int32Array,
  into: Column,
  count: number,
): Promise<void> {
  for (let row = 0; row < count;) {
    if (data.buffered < LONGEST_VARINT) await data.fill(LONGEST_VARINT);
    const last = data.hasMore ? data.cursor.end - LONGEST_VARINT : Infinity;
    row = decodeDecimals(data.cursor, last, scales, into, row, count);
  }
}

/** Stops once the source has passed `last`, and gives the next row. */
function decodeDecimals(
  source: Cursor,
  last: number,
  scales: Int32Array,
  into: Column,
  row: number,
  count: number,
): number {
  const { view } = source;
  const { precision, scale } = into.type as DecimalType;
  const limit = Math.min(TENS[precision], 2 ** 53);
  let { at } = source;
  for (; row < count && at <= last; row++) {
    const own = scales[row * 2];
    if (Math.abs(own) > MOST_SCALE || scales[row * 2 + 1] !== own >> 31)
      throw new Error("a decimal's scale is out of range");
    const start = at;
    let byte = view.getUint8(at++);
    const negative = byte & 1;
    let size = ((byte & 0x7f) >> 1) + negative;
    for (let unit = 64; byte >= 0x80; unit *= 128) size += ((byte = view.getUint8(at++)) & 0x7f) * unit;
    if (at - start > LONGEST_VARINT) throw new Error('a decimal is longer than 128 bits');
    const scaled = own > scale ? Infinity : size * TENS[scale - own];
    if (at - start <= SHORT_VARINT && scaled < limit) setSafeInteger(into, row, negative ? -scaled : scaled);
    else if (scaled < TENS[precision] * SURELY) setWide(source.bytes, start, at, scale - own, into, row);
    else setExactly(source.bytes.subarray(start, at), own, into, row);
  }
  source.at = at;
  return row;
}

/** For a value that is known to fit, once it has `zeros` more. */
function setWide(
  bytes: Buffer,
  start: number,
  end: number,
  zeros: number,
  { words, width }: Column,
  row: number,
): void {
  wide[0] = wide[1] = wide[2] = wide[3] = wide[4] = 0;
  for (let at = start, bit = 0; at < end; at++, bit += 7) {
    const bits = bytes[at] & 0x7f;
    wide[bit >> 5] |= bits << bit;
    if ((bit & 31) > 25) wide[(bit >> 5) + 1] |= bits >> (32 - (bit & 31));
  }
  const sign = -(wide[0] & 1);
  for (let word = 0; word < 4; word++) wide[word] = ((wide[word] >>> 1) | (wide[word + 1] << 31)) ^ sign;
  for (; zeros > 0; zeros -= STEP_DIGITS) {
    for (let word = 0, carried = 0; word < 4; word++) {
      const product = (wide[word] >>> 0) * TENS[Math.min(zeros, STEP_DIGITS)] + carried;
      wide[word] = product;
      carried = Math.floor(product / 2 ** 32);
    }
  }
  for (let word = 0; word < width; word++) words[row * width + word] = wide[word];
}

/** For the few that are near the limit of their type, or have more digits after the point than it. */
function setExactly(varint: Buffer, ownScale: number, into: Column, row: number): void {
  const { precision, scale } = into.type as DecimalType;
  const zigzag = varint.reduceRight((sum, byte) => (sum << 7n) | BigInt(byte & 0x7f), 0n);
  const stored = (zigzag >> 1n) ^ -(zigzag & 1n);
  const ten = (power: number) => 10n ** BigInt(Math.max(0, power));
  const value = (stored * ten(scale - ownScale)) / ten(ownScale - scale);
  if (stored % ten(ownScale - scale) !== 0n || value >= ten(precision) || -value >= ten(precision))
    throw new Unrepresentable(
      `${stored}E${-ownScale} does not fit the file's own type, ${typeName(into.type)}`,
    );
  setValue(into, row, value);
}
