// The Avro files of a table's metadata. Their fields go by id, since writers have spelled the names in several ways.
import { randomBytes } from 'node:crypto';
import avro, { type Schema, type Type } from 'avsc';
import { loadAvroCodec, MAGIC, SYNC_BYTES } from '../formats/avro/codecs.ts';
import { MAX_BLOCK_BYTES } from '../formats/compression.ts';
import { damaged } from '../store/keys.ts';
import { type Long, toLong } from './metadata.ts';
import { readPath } from './paths.ts';

export interface AvroField {
  name: string;
  type: AvroType;
  'field-id'?: number;
  default?: null;
}

export type AvroType =
  string | AvroType[] | ({ type: string; fields?: AvroField[]; items?: AvroType } & Record<string, unknown>);

/** Gives the name by which the code knows a field, and whether its integers need all 64 bits. */
export type Naming = (field: AvroField) => { name: string; isExact: boolean };

const EXACT_LONG = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => toLong(bytes.readBigInt64LE()),
  toBuffer: (value: Long) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: Number,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint' || Number.isSafeInteger(value),
  compare: (left: Long, right: Long) => Number(left > right) - Number(left < right),
});
const HEADER = avro.Type.forSchema({ type: 'map', values: 'bytes' });
const COUNT = avro.Type.forSchema('long');
const BYTES = avro.Type.forSchema('bytes');

const compiled = new Map<string, Type>();

function compile(text: string, naming: Naming): Type {
  const adapt = (type: AvroType, isExact: boolean): unknown => {
    if (Array.isArray(type)) return type.map((branch) => adapt(branch, isExact));
    if (isExact && (typeof type === 'string' ? type : type.type) === 'long') return EXACT_LONG;
    if (typeof type === 'string') return type;
    const fields = type.fields?.map((field) => {
      const own = naming(field);
      return {
        name: own.name,
        type: adapt(field.type, own.isExact),
        ...(field.default === null && { default: null }),
      };
    });
    return { ...type, fields, items: type.items && adapt(type.items, false) };
  };
  if (!compiled.has(text))
    compiled.set(
      text,
      avro.Type.forSchema(adapt(JSON.parse(text), false) as Schema, { wrapUnions: 'never' }),
    );
  return compiled.get(text)!;
}

export async function readAvro<Row>(path: string, naming: Naming): Promise<{ schema: string; rows: Row[] }> {
  const bytes = await readPath(path);
  let at = MAGIC.length;
  const take = <Value>(type: Type): Value => {
    const { value, offset } = type.decode(bytes, at);
    if (offset < 0) throw new Error('it ends early');
    at = offset;
    return value;
  };
  const guarded = <Value>(read: () => Value): Value => {
    try {
      return read();
    } catch (cause) {
      throw damaged(path, 'is not a whole Avro file', cause);
    }
  };
  const header = guarded(() => take<Record<string, Buffer>>(HEADER));
  const codec = await loadAvroCodec(header['avro.codec']?.toString() ?? 'null');
  return guarded(() => {
    const schema = header['avro.schema'].toString();
    const [type, rows] = [compile(schema, naming), [] as Row[]];
    for (at += SYNC_BYTES; at < bytes.length; at += SYNC_BYTES) {
      const count = take<number>(COUNT);
      const block = codec.decompress(take<Buffer>(BYTES), MAX_BLOCK_BYTES);
      for (let row = 0, offset = 0; row < count; row++) {
        const decoded = type.decode(block, offset);
        if ((offset = decoded.offset) < 0) throw new Error('a block ends early');
        rows.push(decoded.value);
      }
    }
    if (at > bytes.length) throw new Error('it ends early');
    return { schema, rows };
  });
}

export async function encodeAvro(
  schema: AvroType,
  naming: Naming,
  keys: Record<string, string>,
  rows: object[],
): Promise<Buffer> {
  const text = JSON.stringify(schema);
  const [type, codec, sync] = [
    compile(text, naming),
    await loadAvroCodec('deflate'),
    randomBytes(SYNC_BYTES),
  ];
  const header = Object.entries({ ...keys, 'avro.schema': text, 'avro.codec': 'deflate' });
  const start = [
    MAGIC,
    HEADER.toBuffer(Object.fromEntries(header.map(([key, value]) => [key, Buffer.from(value)]))),
    sync,
  ];
  if (rows.length === 0) return Buffer.concat(start);
  const block = codec.compress(Buffer.concat(rows.map((row) => type.toBuffer(row))));
  return Buffer.concat([...start, COUNT.toBuffer(rows.length), BYTES.toBuffer(block), sync]);
}
