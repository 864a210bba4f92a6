import { ByteBuffer } from '../batch/byte-buffer.ts';
import { Column } from '../batch/column.ts';
import { appendHex, createRenderer, type Renderer } from '../batch/text/render.ts';
import type { ScalarType } from '../batch/types.ts';

const QUOTE = 0x22;
const ESCAPES = Array.from({ length: 0x5d }, (_, byte) =>
  JSON.stringify(String.fromCharCode(byte)).slice(1, -1),
);

/** Turns a column of lists into one of JSON arrays, which the next call reuses. */
export function listAsJson(element: ScalarType): (lists: Column, rows: number) => Column {
  const render = itemRenderer(element);
  const result = new Column({ kind: 'string' }, 0);
  const text = new ByteBuffer();
  return ({ valid, offsets, items }, rows) => {
    result.reserveRows(rows);
    for (let row = 0; row < rows; row++) {
      if (valid[row] === 0) {
        result.setNull(row);
        continue;
      }
      text.length = 0;
      text.appendAscii('[');
      for (let item = offsets[row]; item < offsets[row + 1]; item++) {
        if (item > offsets[row]) text.appendAscii(',');
        if (items!.valid[item] === 0) text.appendAscii('null');
        else render(items!, item, text);
      }
      text.appendAscii(']');
      result.setBytes(row, text.bytes, 0, text.length);
    }
    return result;
  };
}

/** What JSON has no type for is a string, as in PostgreSQL's `to_json`. */
function itemRenderer(type: ScalarType): Renderer {
  const render = createRenderer(type);
  const item = new ByteBuffer();
  if (type.kind === 'boolean' || type.kind === 'decimal' || type.kind.startsWith('int')) return render;
  return (column, row, out) => {
    item.length = 0;
    if (type.kind === 'binary') {
      item.appendAscii('\\x');
      appendHex(column, row, item, false);
    } else {
      render(column, row, item);
    }
    if (type.kind === 'timestamp') {
      item.bytes[item.bytes.indexOf(0x20)] = 0x54;
      if (type.utc) item.appendAscii('Z');
    }
    // NaN and the infinities end in a letter.
    const isNumber = type.kind.startsWith('float') && item.bytes[item.length - 1] <= 0x39;
    if (isNumber) out.append(item.bytes, 0, item.length);
    else appendString(item, out);
  };
}

function appendString({ bytes, length }: ByteBuffer, out: ByteBuffer): void {
  out.appendByte(QUOTE);
  for (let at = 0; at < length; at++) {
    if (bytes[at] < ESCAPES.length) out.appendAscii(ESCAPES[bytes[at]]);
    else out.appendByte(bytes[at]);
  }
  out.appendByte(QUOTE);
}
