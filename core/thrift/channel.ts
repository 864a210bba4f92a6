import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { TransportError } from './errors.ts';

/** As in Thrift's own libraries. */
const MAX_MESSAGE_BYTES = 100 << 20;

export interface Endpoint {
  host: string;
  port: number;
  /** Such as `{}`, or `{ ca }`. Without it the connection is plain. */
  tls?: ConnectionOptions;
  /** How long the server may be silent while we wait for it. */
  timeoutMs: number;
  /** Default: `timeoutMs`. */
  connectTimeoutMs?: number;
  /** Ends the connection. What waits on it is rejected with the signal's reason. */
  signal?: AbortSignal;
}

/** A socket that is read on request. While nobody waits on it, it has no timeout and lets the process end. */
export class Channel {
  /** Called once. */
  onClose = (): void => {};
  #chunks: Buffer[] = [];
  #length = 0;
  #failure?: { error: unknown };
  #wake = (): void => {};

  private constructor(
    private readonly socket: Socket,
    private readonly endpoint: Endpoint,
  ) {
    const { signal } = endpoint;
    const abort = (): void => this.close(signal!.reason);
    signal?.addEventListener('abort', abort);
    socket.on('data', (chunk: Buffer) => {
      this.#chunks.push(chunk);
      this.#length += chunk.length;
      this.#wake();
    });
    socket.on('timeout', () => {
      this.close(new TransportError('timeout', `no answer in ${socket.timeout! / 1000} seconds`));
    });
    socket.on('error', (error) => this.close(new TransportError('closed', describe(error), error)));
    socket.on('close', () => {
      signal?.removeEventListener('abort', abort);
      this.close(new TransportError('closed', 'the server closed the connection'));
    });
  }

  static async open(endpoint: Endpoint): Promise<Channel> {
    const { host, port, tls, timeoutMs, connectTimeoutMs = timeoutMs, signal } = endpoint;
    signal?.throwIfAborted();
    const servername = isIP(host) ? undefined : host;
    const socket = tls ? connectTls({ host, port, servername, ...tls }) : connect({ host, port });
    const deadline = AbortSignal.timeout(connectTimeoutMs);
    const waiting = { signal: AbortSignal.any([deadline, ...(signal ? [signal] : [])]) };
    let kind: TransportError['kind'] = 'unreachable';
    socket.once('connect', () => (kind = 'tls'));
    try {
      await once(socket, tls ? 'secureConnect' : 'connect', waiting);
    } catch (cause) {
      socket.destroy();
      signal?.throwIfAborted();
      const late = `no connection in ${connectTimeoutMs / 1000} seconds`;
      throw new TransportError(kind, deadline.aborted ? late : describe(cause as Error), cause);
    }
    return new Channel(socket.setNoDelay().setKeepAlive(true, 60_000).unref(), endpoint);
  }

  get isOpen(): boolean {
    return this.#failure === undefined;
  }

  write(...parts: Buffer[]): void {
    if (this.#failure) throw this.#failure.error;
    this.socket.write(Buffer.concat(parts));
  }

  /** That many bytes, or else all that have come, which is at least one. */
  async read(count?: number): Promise<Buffer> {
    while (this.#length < (count ?? 1)) {
      if (this.#failure) throw this.#failure.error;
      this.socket.ref().setTimeout(this.endpoint.timeoutMs);
      await new Promise<void>((resolve) => (this.#wake = resolve));
      this.socket.unref().setTimeout(0);
    }
    const all = this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks);
    const taken = all.subarray(0, count);
    this.#length -= taken.length;
    this.#chunks = this.#length > 0 ? [all.subarray(taken.length)] : [];
    return taken;
  }

  /** The bytes that follow their own length. */
  async readFrame(): Promise<Buffer> {
    return this.read(checkedLength((await this.read(4)).readUInt32BE()));
  }

  close(error: unknown = new TransportError('closed', 'the connection is closed')): void {
    if (this.#failure) return;
    this.#failure = { error };
    // What has arrived may still be read, and unwrapped.
    setImmediate(this.onClose);
    this.socket.destroy();
    this.#wake();
  }
}

export function toFrame(bytes: Buffer): Buffer[] {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(bytes.length);
  return [length, bytes];
}

export function checkedLength(length: number): number {
  if (length <= MAX_MESSAGE_BYTES) return length;
  throw new TransportError('garbled', `the answer is not Thrift, or is over ${MAX_MESSAGE_BYTES >> 20} MB`);
}

/** A host with several addresses fails with an error that has no message. */
function describe(error: NodeJS.ErrnoException): string {
  return error.message.trim() || String(error.code);
}
