// Typed messages over the library's wire format. Its own reflection compiles each message, which would slow every start.
import protobuf, { type Reader, type Writer } from 'protobufjs/minimal.js';

interface Kind<Value> {
  wireType: number;
  write(writer: Writer, value: Value): void;
  read(reader: Reader): Value;
}

type Fields = Record<string, [number: number, kind: Kind<unknown>, repeated?: 'repeated']>;
export type ValueOf<Of> = Of extends Kind<infer Value> ? Value : never;
type Shape<Of extends Fields> = {
  [Name in keyof Of]?: Of[Name][2] extends 'repeated' ? ValueOf<Of[Name][1]>[] : ValueOf<Of[Name][1]>;
};

const [VARINT, FIXED_64, DELIMITED, FIXED_32] = [0, 1, 2, 5];

function kind<Value>(wireType: number, write: Kind<Value>['write'], read: Kind<Value>['read']): Kind<Value> {
  return { wireType, write, read };
}

export const uint = kind<number>(
  VARINT,
  (writer, value) => (value < 2 ** 32 ? writer.uint32(value) : writer.uint64(value)),
  (reader) => Number(reader.uint64()),
);
export const sint = kind<bigint>(
  VARINT,
  (writer, value) =>
    writer.sint64({ low: Number(BigInt.asIntN(32, value)), high: Number(value >> 32n), unsigned: false }),
  (reader) => BigInt(String(reader.sint64())),
);
export const bool = kind<boolean>(
  VARINT,
  (writer, value) => writer.bool(value),
  (reader) => reader.bool(),
);
export const double = kind<number>(
  FIXED_64,
  (writer, value) => writer.double(value),
  (reader) => reader.double(),
);
export const fixed32 = kind<number>(
  FIXED_32,
  (writer, value) => writer.fixed32(value),
  (reader) => reader.fixed32(),
);
export const string = kind<string>(
  DELIMITED,
  (writer, value) => writer.string(value),
  (reader) => reader.string(),
);
export const bytes = kind<Uint8Array>(
  DELIMITED,
  (writer, value) => writer.bytes(value),
  (reader) => reader.bytes(),
);

/** Repeated integers are written packed, and read in either form. Unknown fields are skipped. */
export function message<const Of extends Fields>(fields: Of) {
  const entries = Object.entries(fields);
  const byNumber = new Map(entries.map((entry) => [entry[1][0], entry]));
  const writeFields = (writer: Writer, values: Record<string, unknown>): Writer => {
    for (const [name, [number, { wireType, write }, repeated]] of entries) {
      const value = values[name];
      if (value === undefined) continue;
      if (!repeated) {
        write(writer.uint32(number * 8 + wireType), value);
      } else if (wireType === DELIMITED) {
        for (const item of value as unknown[]) write(writer.uint32(number * 8 + DELIMITED), item);
      } else if ((value as unknown[]).length > 0) {
        writer.uint32(number * 8 + DELIMITED).fork();
        for (const item of value as unknown[]) write(writer, item);
        writer.ldelim();
      }
    }
    return writer;
  };
  const decode = (encoded: Uint8Array): Shape<Of> => {
    const values: Record<string, unknown> = {};
    for (const reader = protobuf.Reader.create(encoded); reader.pos < reader.len;) {
      const tag = reader.uint32();
      const entry = byNumber.get(tag >>> 3);
      if (!entry) {
        reader.skipType(tag & 7);
        continue;
      }
      const [name, [, { wireType, read }, repeated]] = entry;
      const items = repeated && ((values[name] ??= []) as unknown[]);
      if ((tag & 7) === wireType) {
        if (items) items.push(read(reader));
        else values[name] = read(reader);
      } else if (items && (tag & 7) === DELIMITED) {
        for (const packed = protobuf.Reader.create(reader.bytes()); packed.pos < packed.len;)
          items.push(read(packed));
      } else {
        throw new Error(`the field ${name} has the wrong type`);
      }
    }
    return values as Shape<Of>;
  };
  return {
    ...kind<Shape<Of>>(
      DELIMITED,
      (writer, values) => writeFields(writer.fork(), values).ldelim(),
      (reader) => decode(reader.bytes()),
    ),
    encode: (values: Shape<Of>): Uint8Array => writeFields(protobuf.Writer.create(), values).finish(),
    decode,
  };
}
