import { randomBytes } from 'node:crypto';
import { type Batch, batchByteLength } from '../../batch/batch.ts';
import { createCaster } from '../../batch/ops/cast.ts';
import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { valueText } from '../../batch/text/render.ts';
import type { ColumnType, Field } from '../../batch/types.ts';
import { copyBytes, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import { setting, quoted } from '../../support/errors.ts';
import { appendZigzag, putZigzag } from '../binary.ts';
import { valueError } from '../errors.ts';
import type { Format } from '../format.ts';
import { PROLEPTIC_KEYS } from '../proleptic.ts';
import { CODEC_NAMES, loadAvroCodec, MAGIC, SYNC_BYTES } from './codecs.ts';
import { createSchema, storedType } from './schema.ts';

const BLOCK_BYTES = 512 * 1024;
/** The second branch of `["null", type]`, as a zigzag integer. */
const PRESENT = 2;

/** Writes one value that is not NULL, where there is room for it, and returns where it ends. */
type Encoder = (column: Column, row: number, bytes: Buffer, view: DataView, at: number) => number;

export const openWriter: Format['openWriter'] = async (format, fields, sink) => {
  const codecName = CODEC_NAMES[format.codec];
  const codec = await loadAvroCodec(codecName);
  const sync = randomBytes(SYNC_BYTES);
  const hasEpochs = fields.some(({ storedAs }) => storedAs === 'epoch-millis');
  const epochs = hasEpochs ? (await import('../epoch-millis.ts')).writeEpochMillis(fields) : undefined;
  const encode = createRecordEncoder(fields, epochs?.stored);
  const block = new ByteBuffer();
  const framed = new ByteBuffer();
  let rows = 0;
  const appendBytes = (bytes: Uint8Array): void => {
    appendZigzag(framed, bytes.length);
    framed.append(bytes);
  };

  framed.append(MAGIC);
  const schema = createSchema(fields, format.recordName);
  const metadata = Object.entries({
    'avro.schema': schema,
    'avro.codec': codecName,
    ...PROLEPTIC_KEYS,
    ...epochs?.metadata,
  });
  appendZigzag(framed, metadata.length);
  for (const text of metadata.flat()) appendBytes(Buffer.from(text));
  appendZigzag(framed, 0);
  framed.append(sync);

  const flush = async (): Promise<void> => {
    if (rows > 0) {
      appendZigzag(framed, rows);
      appendBytes(codec.compress(block.contents()));
      framed.append(sync);
    }
    if (framed.length > 0) await sink.write(framed.contents());
    rows = block.length = framed.length = 0;
  };
  return {
    async write(batch) {
      encode(epochs?.convert(batch) ?? batch)(0, batch.rows, block);
      rows += batch.rows;
      if (block.length >= BLOCK_BYTES) await flush();
    },
    finish: flush,
  };
};

/** For a batch, gives what appends some of its rows as records of `createSchema`. `given` are the batch's own fields. */
export function createRecordEncoder(fields: readonly Field[], given = fields) {
  const stored = fields.map((field) => ({ ...field, type: storedType(field) }));
  const [toStored, encodeRows] = [createCaster(given, stored), rowEncoder(stored)];
  return (rows: Batch) => {
    const batch = toStored(rows);
    // No value takes twice the room that it has in a batch, its branch and lengths included.
    const room = 2 * batchByteLength(batch) + SLACK;
    return (first: number, end: number, out: ByteBuffer): void => {
      out.reserve(room);
      out.length = encodeRows(batch, first, end, out);
    };
  };
}

function rowEncoder(fields: readonly Field[]) {
  const encoders = fields.map((field) => createEncoder(field, field.type));
  // Integers are most of most tables, and a call through the array costs as much as writing one.
  const integerWidths = Uint8Array.from(encoders, (encoder) =>
    encoder === putInt ? 1 : encoder === putLong ? 2 : 0,
  );
  return ({ columns }: Batch, first: number, end: number, { bytes, view, length }: ByteBuffer): number => {
    let at = length;
    for (let row = first; row < end; row++) {
      for (let index = 0; index < columns.length; index++) {
        const column = columns[index];
        const valid = column.valid[row];
        bytes[at++] = valid * PRESENT;
        if (valid === 0) continue;
        const width = integerWidths[index];
        if (width === 1) at = putInt(column, row, bytes, view, at);
        else if (width === 2) at = putLong(column, row, bytes, view, at);
        else at = encoders[index](column, row, bytes, view, at);
      }
    }
    return at;
  };
}

function createEncoder(field: Field, type: ColumnType): Encoder {
  switch (type.kind) {
    case 'boolean':
      return putBoolean;
    case 'int64':
    case 'timestamp':
      return field.storedAs === 'millis' ? millisEncoder(field) : putLong;
    case 'float32':
    case 'float64':
      return putWords;
    case 'decimal':
      return putDecimal;
    case 'string':
    case 'binary':
      return bytesEncoder();
    case 'list':
      return listEncoder(createEncoder(field, type.element));
    default:
      return putInt;
  }
}

const putInt: Encoder = ({ words }, row, bytes, _view, at) =>
  putZigzag(bytes, at, words[row], words[row] >> 31);

const putLong: Encoder = ({ words }, row, bytes, _view, at) =>
  putZigzag(bytes, at, words[row * 2], words[row * 2 + 1]);

const putBoolean: Encoder = ({ words }, row, bytes, _view, at) => {
  bytes[at] = words[row];
  return at + 1;
};

const putWords: Encoder = ({ words, width }, row, _bytes, view, at) => {
  for (let word = 0; word < width; word++) view.setInt32(at + word * 4, words[row * width + word], true);
  return at + width * 4;
};

/** The fewest big-endian bytes that keep the sign. */
const putDecimal: Encoder = ({ words, width }, row, bytes, _view, at) => {
  const first = row * width;
  let top = first + width - 1;
  while (top > first && words[top] === words[top - 1] >> 31) top--;
  const topBytes = (40 - Math.clz32(words[top] ^ (words[top] >> 31))) >> 3;
  const length = (top - first) * 4 + topBytes;
  bytes[at++] = length * 2;
  for (let byte = length - 1; byte >= 0; byte--) bytes[at++] = words[first + (byte >> 2)] >> (8 * (byte & 3));
  return at;
};

function millisEncoder({ name }: Field): Encoder {
  return (column, row, bytes, _view, at) => {
    const { words } = column;
    const high = Math.floor(words[row * 2 + 1] / 1000);
    const rest = (words[row * 2 + 1] - high * 1000) * 2 ** 32 + (words[row * 2] >>> 0);
    const low = Math.floor(rest / 1000);
    if (low * 1000 === rest) return putZigzag(bytes, at, low | 0, high);
    throw valueError(
      name,
      ` of an Avro table holds milliseconds, and the value ${quoted(valueText(column, row)!)} is finer.`,
      `Import into a new table, with ${setting('as-parquetfile')} or with the column as a string.`,
    );
  };
}

function bytesEncoder(): Encoder {
  let source: Buffer = Buffer.alloc(0);
  let sourceView = createView(source);
  let sourceLength = 0;
  return (column, row, bytes, view, at) => {
    if (column.bytes !== source)
      [source, sourceView, sourceLength] = [column.bytes, createView(column.bytes), column.bytes.length];
    const start = column.offsets[row];
    const length = column.offsets[row + 1] - start;
    at = putZigzag(bytes, at, length, 0);
    copyBytes(view, at, sourceView, start, length, sourceLength);
    return at + length;
  };
}

function listEncoder(putItem: Encoder): Encoder {
  return ({ offsets, items }, row, bytes, view, at) => {
    if (items && offsets[row + 1] > offsets[row]) {
      at = putZigzag(bytes, at, offsets[row + 1] - offsets[row], 0);
      for (let item = offsets[row]; item < offsets[row + 1]; item++) {
        bytes[at++] = items.valid[item] * PRESENT;
        if (items.valid[item]) at = putItem(items, item, bytes, view, at);
      }
    }
    bytes[at] = 0;
    return at + 1;
  };
}
