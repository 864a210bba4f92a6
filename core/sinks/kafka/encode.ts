// A row as a record's key and value.
import type { Batch } from '../../batch/batch.ts';
import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import { createRenderer } from '../../batch/text/render.ts';
import type { Field } from '../../batch/types.ts';
import { createRecordEncoder } from '../../formats/avro/writer.ts';
import type { TextDialect } from '../../formats/format.ts';
import { JsonRowEncoder } from '../../formats/jsonlines/encode.ts';
import { RowEncoder } from '../../formats/text/encode.ts';
import { WIRE_HEADER_BYTES } from '../../kafka/schema-registry.ts';

export type ValueFormat =
  | { name: 'json' }
  | { name: 'avro'; schemaId: number }
  | { name: 'text'; dialect: TextDialect }
  | { name: 'bytes' };

/** Appends a row's bytes, or gives false for a null. */
export type RowBytes = (row: number, out: ByteBuffer) => boolean;

export type Encoder = (batch: Batch) => RowBytes;

export const NULLS: RowBytes = () => false;

/** One column is its plain text, as consumers' string deserializers expect, and several are a JSON object. */
export function createKeyEncoder(fields: readonly Field[]): Encoder {
  if (fields.length === 0) return () => NULLS;
  return fields.length === 1 ? encodeColumn(fields[0]) : encodeJson(fields);
}

export function createValueEncoder(format: ValueFormat, fields: readonly Field[]): Encoder {
  switch (format.name) {
    case 'json':
      return encodeJson(fields);
    case 'avro':
      return encodeAvro(fields, format.schemaId);
    case 'text': {
      const encoder = new RowEncoder(format.dialect, fields, { lines: false });
      return (batch) => (row, out) => encoder.encode(batch, row, row + 1, out) > row;
    }
    case 'bytes':
      return encodeColumn(fields[0]);
  }
}

function encodeColumn({ type }: Field): Encoder {
  const render = createRenderer(type.kind === 'binary' ? { kind: 'string' } : type);
  return ({ columns: [column] }) =>
    (row, out) => {
      if (column.valid[row] === 0) return false;
      render(column, row, out);
      return true;
    };
}

function encodeJson(fields: readonly Field[]): Encoder {
  if (fields.length === 0) return () => (_row, out) => (out.appendAscii('{}'), true);
  const encoder = new JsonRowEncoder(fields);
  return (batch) => (row, out) => {
    encoder.encodeRow(batch, row, out);
    return true;
  };
}

function encodeAvro(fields: readonly Field[], schemaId: number): Encoder {
  const encode = createRecordEncoder(fields);
  return (batch) => {
    const append = encode(batch);
    return (row, out) => {
      out.reserve(WIRE_HEADER_BYTES);
      out.view.setUint8(out.length, 0);
      out.view.setInt32(out.length + 1, schemaId);
      out.length += WIRE_HEADER_BYTES;
      append(row, row + 1, out);
      return true;
    };
  };
}
