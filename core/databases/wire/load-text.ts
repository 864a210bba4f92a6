import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { copyBytes, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import { createRenderer, type Renderer } from '../../batch/text/render.ts';
import type { ColumnType } from '../../batch/types.ts';
import type { Rows } from '../loader.ts';

/** Appends a batch's rows to a load's stream. */
export type RowEncoder = (batch: Batch, out: ByteBuffer) => void;

/** Sends each batch from one buffer, which is reused once `send` has resolved. */
export function sendRows(rows: Rows, encode: RowEncoder, send: (bytes: Buffer) => Promise<void>) {
  const out = new ByteBuffer();
  return rows((batch) => {
    out.length = 0;
    encode(batch, out);
    return send(out.contents());
  });
}

const [TAB, LINE_FEED, BACKSLASH] = Buffer.from('\t\n\\');

/** Each byte that needs an escape, and the letter that follows the backslash in its place. */
const ESCAPED = ['\tt', '\nn', '\rr', '\\\\'].map((pair) => Buffer.from(pair));
const ESCAPES = new Uint8Array(256);
for (const [byte, letter] of ESCAPED) ESCAPES[byte] = letter;

/** The tab-separated text that both COPY and LOAD DATA read. Each renderer escapes its own text. */
export function createTextEncoder(renderers: readonly Renderer[]): RowEncoder {
  return ({ columns, rows }, out) => {
    const plain = columns.map((column) => plainText(column, rows));
    for (let row = 0; row < rows; row++) appendRow(columns, renderers, plain, row, out);
  };
}

/** A string column's bytes, if none of them needs an escape. */
function plainText(column: Column, rows: number): DataView | undefined {
  const { type, bytes, offsets } = column;
  if (type.kind !== 'string') return undefined;
  const used = bytes.subarray(offsets[0], offsets[rows]);
  const escapes = ESCAPED.some(([byte]) => used.includes(byte));
  return escapes ? undefined : createView(bytes);
}

function appendRow(
  columns: readonly Column[],
  renderers: readonly Renderer[],
  plain: readonly (DataView | undefined)[],
  row: number,
  out: ByteBuffer,
): void {
  for (let index = 0; index < columns.length; index++) {
    const column = columns[index];
    const source = plain[index];
    if (column.valid[row] === 0) {
      out.appendAscii('\\N');
    } else if (source === undefined) {
      renderers[index](column, row, out);
    } else {
      const from = column.offsets[row];
      const size = column.offsets[row + 1] - from;
      out.reserve(size + SLACK);
      copyBytes(out.view, out.length, source, from, size, source.byteLength);
      out.length += size;
    }
    out.appendByte(index === columns.length - 1 ? LINE_FEED : TAB);
  }
}

export function appendEscaped(source: Uint8Array, start: number, end: number, out: ByteBuffer): void {
  out.reserve((end - start) * 2);
  const { bytes } = out;
  let at = out.length;
  for (let from = start; from < end; from++) {
    const byte = source[from];
    if (ESCAPES[byte] === 0) {
      bytes[at++] = byte;
    } else {
      bytes[at++] = BACKSLASH;
      bytes[at++] = ESCAPES[byte];
    }
  }
  out.length = at;
}

/** For the types that both engines read alike. Booleans are digits, which a BIT takes too. */
export function loadRenderer(type: ColumnType): Renderer {
  if (type.kind !== 'string') return createRenderer(type.kind === 'boolean' ? { kind: 'int8' } : type);
  return ({ bytes, offsets }, row, out) => appendEscaped(bytes, offsets[row], offsets[row + 1], out);
}
