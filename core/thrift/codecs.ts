// Describes Thrift's values by tables of just the fields that we use, in place of generated code.
import type { Thrift, TProtocol } from 'thrift';
import { Int64, Type } from './library.ts';

export interface Codec<T> {
  type: Thrift.Type;
  write(protocol: TProtocol, value: T): void;
  read(protocol: TProtocol): T;
}

export type ValueOf<C> = C extends Codec<infer T> ? T : never;

function scalar<T>(type: Thrift.Type, read: Codec<T>['read'], write: Codec<T>['write']): Codec<T> {
  return { type, read, write };
}

// prettier-ignore
export const
  bool = scalar(Type.BOOL, (from) => from.readBool(), (to, value) => to.writeBool(value)),
  byte = scalar(Type.BYTE, (from) => from.readByte(), (to, value) => to.writeByte(value)),
  i16 = scalar(Type.I16, (from) => from.readI16(), (to, value) => to.writeI16(value)),
  i32 = scalar(Type.I32, (from) => from.readI32(), (to, value) => to.writeI32(value)),
  double = scalar(Type.DOUBLE, (from) => from.readDouble(), (to, value) => to.writeDouble(value)),
  string = scalar(Type.STRING, (from) => from.readString(), (to, value) => to.writeString(value)),
  binary = scalar(Type.STRING, (from) => from.readBinary(), (to, value) => to.writeBinary(value));

export const i64 = scalar(
  Type.I64,
  (from) => from.readI64().toBuffer().readBigInt64BE(),
  (to, value) => {
    const bytes = Buffer.alloc(8);
    bytes.writeBigInt64BE(value);
    to.writeI64(new Int64(bytes));
  },
);

/** A value that the caller has encoded already, in the connection's protocol. For arguments only. */
export function encoded(type: Thrift.Type): Codec<Buffer> {
  return {
    type,
    write: (protocol, bytes) => protocol.getTransport().write(bytes),
    read() {
      throw new Error('an encoded value cannot be read');
    },
  };
}

/** A set is written as a list is, under another type. */
export function list<T>(item: Codec<T>, type = Type.LIST): Codec<T[]> {
  return {
    type,
    write(protocol, values) {
      protocol.writeListBegin(item.type, values.length);
      for (const value of values) item.write(protocol, value);
    },
    read: (protocol) => repeat(protocol.readListBegin().size, () => item.read(protocol)),
  };
}

export const set = <T>(item: Codec<T>): Codec<T[]> => list(item, Type.SET);

/** As its entries, since a key may be binary or a struct. */
export function map<K, V>(key: Codec<K>, value: Codec<V>): Codec<[K, V][]> {
  return {
    type: Type.MAP,
    write(protocol, entries) {
      protocol.writeMapBegin(key.type, value.type, entries.length);
      for (const entry of entries) {
        key.write(protocol, entry[0]);
        value.write(protocol, entry[1]);
      }
    },
    read: (protocol) =>
      repeat(protocol.readMapBegin().size, () => [key.read(protocol), value.read(protocol)]),
  };
}

/** A map whose keys are text. */
export function record<V>(value: Codec<V>): Codec<Record<string, V>> {
  const entries = map(string, value);
  return {
    type: Type.MAP,
    write: (protocol, values) => entries.write(protocol, Object.entries(values)),
    read: (protocol) => Object.fromEntries(entries.read(protocol)),
  };
}

/** Each field's number and codec, by its name. */
export type Fields = Record<string, readonly [id: number, codec: Codec<unknown>]>;
/** A peer may leave out any field. */
export type Struct<F extends Fields> = { -readonly [Name in keyof F]?: ValueOf<F[Name][1]> };

const UNKNOWN = Symbol('fields that the table does not name');
const MAX_DEPTH = 64;

/** Writes again what was read. */
type Replay = (protocol: TProtocol) => void;
type Kept = { [UNKNOWN]?: Replay[] };

/** Fields that `fields` does not name are written back as they were read, also from a copy made with `...`. */
export function struct<const F extends Fields>(fields: F): Codec<Struct<F>> {
  const entries = Object.entries(fields);
  const byId = new Map(entries.map(([name, [id, codec]]) => [id, { name, codec }]));
  return {
    type: Type.STRUCT,
    write(protocol, value: Struct<F> & Kept) {
      protocol.writeStructBegin('');
      for (const [name, [id, codec]] of entries) {
        if (value[name] === undefined) continue;
        protocol.writeFieldBegin(name, codec.type, id);
        codec.write(protocol, value[name]);
      }
      endStruct(protocol, value[UNKNOWN] ?? []);
    },
    read(protocol) {
      const value: Record<string, unknown> & Kept = {};
      forEachField(protocol, (id, type) => {
        const known = byId.get(id);
        if (known?.codec.type === type) value[known.name] = known.codec.read(protocol);
        else (value[UNKNOWN] ??= []).push(keepField(protocol, id, type, 0));
      });
      return value as Struct<F>;
    },
  };
}

export function forEachField(protocol: TProtocol, read: (id: number, type: Thrift.Type) => void): void {
  protocol.readStructBegin();
  for (let field; (field = protocol.readFieldBegin()).ftype !== Type.STOP;) read(field.fid, field.ftype);
  protocol.readStructEnd();
}

function endStruct(protocol: TProtocol, fields: Replay[]): void {
  for (const write of fields) write(protocol);
  protocol.writeFieldStop();
  protocol.writeStructEnd();
}

function keepField(from: TProtocol, id: number, type: Thrift.Type, depth: number): Replay {
  const write = keep(from, type, depth + 1);
  return (to) => {
    to.writeFieldBegin('', type, id);
    write(to);
  };
}

const SCALARS = new Map<Thrift.Type, Codec<unknown>>(
  [bool, byte, i16, i32, i64, double, binary].map((codec) => [codec.type, codec]),
);

function keep(from: TProtocol, type: Thrift.Type, depth: number): Replay {
  if (depth > MAX_DEPTH) throw new Error(`a value is nested more than ${MAX_DEPTH} deep`);
  if (type === Type.STRUCT) {
    const fields: Replay[] = [];
    forEachField(from, (id, each) => fields.push(keepField(from, id, each, depth)));
    return (to) => {
      to.writeStructBegin('');
      endStruct(to, fields);
    };
  }
  const kept = (each: Thrift.Type): Codec<Replay> => ({
    type: each,
    read: () => keep(from, each, depth + 1),
    write: (to, replay) => replay(to),
  });
  const replaying = <T>(codec: Codec<T>, value: T): Replay => {
    return (to) => codec.write(to, value);
  };
  if (type === Type.LIST || type === Type.SET) {
    const { etype, size } = from.readListBegin();
    const item = kept(etype);
    const items = repeat(size, () => item.read(from));
    return replaying(list(item), items);
  }
  if (type === Type.MAP) {
    const { ktype, vtype, size } = from.readMapBegin();
    const [key, value] = [kept(ktype), kept(vtype)];
    const entries = repeat<[Replay, Replay]>(size, () => [key.read(from), value.read(from)]);
    return replaying(map(key, value), entries);
  }
  const codec = SCALARS.get(type);
  if (!codec) throw new Error(`a value has the unknown type ${type}`);
  return replaying(codec, codec.read(from));
}

/** The count comes from the peer, so nothing is allocated by it. */
function repeat<T>(count: number, read: () => T): T[] {
  const values: T[] = [];
  while (values.length < count) values.push(read());
  return values;
}
