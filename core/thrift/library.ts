import thrift, { type TProtocol } from 'thrift';

export const { Type, MessageType } = thrift.Thrift;
export const { Int64 } = thrift;

/** The library's compact protocol reads every boolean in a list as false. */
const PROTOCOLS = { binary: thrift.TBinaryProtocol, compact: thrift.TCompactProtocol };
export type ProtocolName = keyof typeof PROTOCOLS;

// The library calls `new Buffer()`. Node warns of the first such call outside node_modules, which is where a bundle may lie.
if (!process.noDeprecation) {
  process.noDeprecation = true;
  new thrift.TBufferedTransport();
  process.noDeprecation = false;
}

export function encode(name: ProtocolName, write: (protocol: TProtocol) => void): Buffer {
  let bytes: Buffer = Buffer.alloc(0);
  const protocol = new PROTOCOLS[name](new thrift.TBufferedTransport(undefined, (all) => (bytes = all!)));
  write(protocol);
  protocol.flush();
  return bytes;
}

/** Gives undefined if the bytes end before the value does. */
export function decode<T>(
  name: ProtocolName,
  bytes: Buffer,
  read: (protocol: TProtocol) => T,
): T | undefined {
  try {
    return read(new PROTOCOLS[name](new thrift.TFramedTransport(bytes)));
  } catch (error) {
    if ((error as Error).name === 'InputBufferUnderrunError') return undefined;
    throw error;
  }
}
