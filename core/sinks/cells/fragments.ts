// Has Thrift's library encode the parts of a request that are the same for every row.
import { type Codec, encoded, struct } from '../../thrift/codecs.ts';
import { encode, type ProtocolName, Type } from '../../thrift/library.ts';

export const NOTHING = Buffer.alloc(0);

/** A binary field whose value, given as `NOTHING`, is left for the encoder to add. It must be its struct's last. */
export const later = encoded(Type.STRING);

export function encodeWhole<T>(protocol: ProtocolName, codec: Codec<T>, value: T): Buffer {
  return encode(protocol, (to) => codec.write(to, value));
}

/** A struct without its end, which is one byte in either protocol. */
export function encodeOpen<T>(protocol: ProtocolName, codec: Codec<T>, value: T): Buffer {
  return encodeWhole(protocol, codec, value).subarray(0, -1);
}

export function encodeListHead(protocol: ProtocolName, structs: number): Buffer {
  return encode(protocol, (to) => to.writeListBegin(Type.STRUCT, structs));
}

const ROW = struct({ key: [1, later], cells: [2, encoded(Type.LIST)] });

/** For a row that is a struct, with its key as field 1 and its cells as field 2. */
export function describeRowStruct(protocol: ProtocolName) {
  const beforeKey = encodeOpen(protocol, ROW, { key: NOTHING });
  const afterKey = encodeOpen(protocol, ROW, { key: NOTHING, cells: NOTHING }).subarray(beforeKey.length);
  return { protocol, beforeKey, afterKey, afterCells: Buffer.of(Type.STOP) };
}
