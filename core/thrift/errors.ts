// Callers turn these into a SluiceError, since only they know what the server is and what was being done.

/** The server's answer to a call. The connection can still be used. */
export class ThriftException extends Error {
  constructor(
    /** As in the method's table, or `UnknownMethod` or `TApplicationException`. */
    override readonly name: string,
    message: string,
  ) {
    super(message);
  }
}

export function isThrown(error: unknown, ...names: string[]): error is ThriftException {
  return error instanceof ThriftException && names.includes(error.name);
}

/** The connection is of no more use. A call that was under way may or may not have been carried out. */
export class TransportError extends Error {
  override readonly name = 'TransportError';

  constructor(
    readonly kind: 'unreachable' | 'tls' | 'closed' | 'timeout' | 'garbled' | 'sasl',
    message: string,
    cause?: unknown,
  ) {
    super(message, { cause });
  }
}
