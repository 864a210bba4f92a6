import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { type Renderer, valueText } from '../../batch/text/render.ts';
import type { ColumnType } from '../../batch/types.ts';
import { getValue } from '../../batch/values.ts';
import { appendEscaped, loadRenderer, type RowEncoder } from '../wire/load-text.ts';

const DAYS_TO_2000 = 10_957;
const DAYS_TO_YEAR_1 = -719_162;
/** The microseconds from 1970 to 2000, as two words. */
const MICROS_TO_2000 = { high: 220_417, low: 0x3b37e000 };
const NUMERIC_NEGATIVE = 0x4000;
/** A numeric of 38 digits takes the most: its length, four header fields and eleven groups of digits. */
const FIXED_ROOM = 4 + 8 + 22;

/** A value that is not NULL, as the server's input functions take it. */
export function inputText(values: Column, row: number): string {
  const { type } = values;
  if (type.kind === 'binary') return `\\x${(getValue(values, row) as Buffer).toString('hex')}`;
  const text = valueText(values, row)!;
  switch (type.kind === 'list' ? type.element.kind : type.kind) {
    case 'boolean':
      return text.replaceAll('true', '1').replaceAll('false', '0');
    case 'date':
    case 'timestamp':
      // The server has no year 0: the year before 1 is 1 BC.
      return text.replace(
        /(?<![^{,"])(-\d+|0000)(-[^,"}]+)/g,
        (_, year: string, rest: string) => `${String(1 - Number(year)).padStart(4, '0')}${rest} BC`,
      );
    default:
      return text;
  }
}

const renderInputText: Renderer = (values, row, out) => {
  const bytes = Buffer.from(inputText(values, row));
  appendEscaped(bytes, 0, bytes.length, out);
};

export function copyTextRenderer(type: ColumnType): Renderer {
  if (type.kind === 'list' || type.kind === 'binary') return renderInputText;
  const render = loadRenderer(type);
  if (type.kind !== 'date' && type.kind !== 'timestamp') return render;
  const getDays = ({ words }: Column, row: number) =>
    type.kind === 'date' ? words[row] : words[row * 2 + 1] * (2 ** 32 / 86_400e6);
  return (values, row, out) =>
    (getDays(values, row) < DAYS_TO_YEAR_1 ? renderInputText : render)(values, row, out);
}

const [BYTE, SHORT, WORD, DATE, LONG, TIMESTAMP, NUMERIC, BYTES] = [0, 1, 2, 3, 4, 5, 6, 7];
const LAYOUTS: Partial<Record<ColumnType['kind'], number>> = {
  boolean: BYTE,
  int16: SHORT,
  int32: WORD,
  float32: WORD,
  date: DATE,
  int64: LONG,
  float64: LONG,
  timestamp: TIMESTAMP,
  decimal: NUMERIC,
};

/** Binary COPY saves the server the parsing of numbers and dates. */
export function createCopyBinaryEncoder(types: readonly ColumnType[]): RowEncoder {
  const layouts = Uint8Array.from(types, (type) => LAYOUTS[type.kind] ?? BYTES);
  const scales = Uint8Array.from(types, (type) => (type.kind === 'decimal' ? type.scale : 0));
  return ({ columns, rows }, out) => {
    out.reserve(columns.reduce((sum, column) => sum + rows * FIXED_ROOM + column.byteLength(rows), 0));
    for (let row = 0; row < rows; row++) putRow(columns, layouts, scales, row, out);
  };
}

function putRow(
  columns: readonly Column[],
  layouts: Uint8Array,
  scales: Uint8Array,
  row: number,
  out: ByteBuffer,
) {
  const { view, bytes } = out;
  view.setInt16(out.length, columns.length);
  let at = out.length + 2;
  for (let index = 0; index < columns.length; index++) {
    const column = columns[index];
    const { words } = column;
    const start = at + 4;
    let size = 4;
    if (column.valid[row] === 0) {
      view.setInt32(at, -1);
      at = start;
      continue;
    }
    switch (layouts[index]) {
      case BYTE:
        bytes[start] = words[row];
        size = 1;
        break;
      case SHORT:
        view.setInt16(start, words[row]);
        size = 2;
        break;
      case WORD:
        view.setInt32(start, words[row]);
        break;
      case DATE:
        // Clamped, so that a day which is out of range neither wraps nor means -infinity.
        view.setInt32(start, Math.max(words[row] - DAYS_TO_2000, 1 - 2 ** 31));
        break;
      case LONG:
        view.setInt32(start, words[row * 2 + 1]);
        view.setInt32(start + 4, words[row * 2]);
        size = 8;
        break;
      case TIMESTAMP: {
        const low = (words[row * 2] >>> 0) - MICROS_TO_2000.low;
        view.setInt32(
          start,
          Math.max(words[row * 2 + 1] - MICROS_TO_2000.high - (low < 0 ? 1 : 0), 1 - 2 ** 31),
        );
        view.setInt32(start + 4, low);
        size = 8;
        break;
      }
      case NUMERIC:
        size = putNumeric(view, start, column, row, scales[index]);
        break;
      default: {
        const { bytes: source, offsets } = column;
        const from = offsets[row];
        size = offsets[row + 1] - from;
        if (size < 48) for (let next = 0; next < size; next++) bytes[start + next] = source[from + next];
        else source.copy(bytes, start, from, from + size);
      }
    }
    view.setInt32(at, size);
    at = start + size;
  }
  out.length = at;
}

const groups = new Int32Array(12);
const POWERS = [1, 10, 100, 1000, 10_000];

/** Digits in groups of four, aligned on the point. The server strips groups of zeros itself. Gives the size. */
function putNumeric(view: DataView, at: number, column: Column, row: number, scale: number): number {
  const { words, width } = column;
  const negative = words[row * width + width - 1] < 0;
  // The last group holds the fraction's odd digits, and zeros after them.
  const padding = -scale & 3;
  let count = 0;
  if (width === 2 && words[row * 2 + 1] === words[row * 2] >> 31 && words[row * 2] !== -(2 ** 31)) {
    let rest = negative ? -words[row * 2] : words[row * 2];
    const unit = POWERS[4 - padding];
    groups[count++] = (rest % unit) * POWERS[padding];
    for (rest = (rest / unit) | 0; rest > 0; rest = (rest / 10_000) | 0) groups[count++] = rest % 10_000;
  } else {
    count = splitWide(words, row * width, width, negative, padding);
  }
  view.setInt16(at, count);
  view.setInt16(at + 2, count - 1 - ((scale + padding) >> 2));
  view.setInt16(at + 4, negative ? NUMERIC_NEGATIVE : 0);
  view.setInt16(at + 6, scale);
  for (let group = 0; group < count; group++) view.setInt16(at + 8 + group * 2, groups[count - 1 - group]);
  return 8 + count * 2;
}

const magnitude = new Uint32Array(4);

/** Fills `groups` by long division, in which every step is exact in a double. */
function splitWide(
  words: Int32Array,
  start: number,
  width: number,
  negative: boolean,
  padding: number,
): number {
  for (let word = 0, carry = 1; word < width; word++) {
    magnitude[word] = negative ? ~words[start + word] + carry : words[start + word];
    if (magnitude[word] !== 0) carry = 0;
  }
  let count = 0;
  for (let top = width - 1, unit = POWERS[4 - padding]; top >= 0; unit = 10_000) {
    let rest = 0;
    for (let word = top; word >= 0; word--) {
      const part = rest * 2 ** 32 + magnitude[word];
      magnitude[word] = part / unit;
      rest = part - magnitude[word] * unit;
    }
    groups[count++] = rest * (10_000 / unit);
    while (top >= 0 && magnitude[top] === 0) top--;
  }
  return count;
}
