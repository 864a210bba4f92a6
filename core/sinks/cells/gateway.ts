import pRetry from 'p-retry';
import { type GatewayAddress, toAuthority } from '../../job/gateway.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { trace } from '../../support/trace.ts';
import { type Method, ThriftClient } from '../../thrift/client.ts';
import { ThriftException, TransportError } from '../../thrift/errors.ts';

/** A gateway repeats a call by itself while a region moves, or while its server recovers. */
const TIMEOUT_MS = 180_000;
const CONNECT_TIMEOUT_MS = 15_000;
/** With waits that double from 100 ms, a split outlasts a restart of 25 seconds without reading its rows again. */
const PATIENT_RETRIES = 8;
/** The default of HBase. A server hangs up on a frame that is over its limit. */
const FRAME_BYTES = 2 << 20;

type Client = Pick<ThriftClient, 'call' | 'close' | 'isOpen'>;

export interface GatewayWords {
  /** Such as `HBase's gateway`. */
  name: string;
  /** The setting that names it. */
  flag: string;
  /** The server's own property that limits a frame. */
  frameLimit: string;
  /** Words a failure that the server has reported. */
  explain(thrown: ThriftException, doing: string): SluiceError;
}

interface CallOptions {
  /** Exceptions that the caller handles. */
  expects?: (thrown: ThriftException) => boolean;
  /** The size of the rows in the call. */
  bytes?: number;
}

/** A connection that is made again when it is lost. Every call on it must be safe to repeat. */
export class Gateway {
  #client?: Client;
  #hasAnswered = false;
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;

  constructor(
    readonly address: GatewayAddress,
    private readonly words: GatewayWords,
    signal: AbortSignal,
  ) {
    this.#signal = AbortSignal.any([signal, this.#closing.signal]);
  }

  /** `doing` completes "could not". */
  async call<Arguments, Result>(
    method: Method<Arguments, Result>,
    values: NoInfer<Arguments>,
    doing: string,
    { expects, bytes = 0 }: CallOptions = {},
  ): Promise<Result> {
    let hangUps = 0;
    const attempt = async (): Promise<Result> => {
      if (!this.#client?.isOpen) this.#client = await this.#connect();
      const result = await this.#client.call(method, values);
      this.#hasAnswered = true;
      return result;
    };
    const isTooLarge = (): boolean => this.address.framed && bytes > FRAME_BYTES && hangUps >= 3;
    try {
      return await pRetry(attempt, {
        retries: PATIENT_RETRIES,
        minTimeout: 100,
        signal: this.#signal,
        shouldRetry: ({ error }) => {
          if (!(error instanceof TransportError) || !['closed', 'unreachable'].includes(error.kind))
            return false;
          if (error.kind === 'closed') hangUps++;
          trace(() => `${this.words.name}: ${method.name} failed: ${error.message}`);
          return this.#hasAnswered && !isTooLarge();
        },
      });
    } catch (error) {
      if (error instanceof ThriftException) throw expects?.(error) ? error : this.words.explain(error, doing);
      if (!(error instanceof TransportError)) throw error;
      if (!isTooLarge()) throw this.#explain(error, doing);
      const problem = `${this.#label} hangs up on a request of ${bytes} bytes, which is that large for one of its rows.`;
      throw new SluiceError('LIMIT', problem, `Raise its ${this.words.frameLimit}.`);
    }
  }

  close(): void {
    this.#closing.abort(new SluiceError('STOPPED', 'The connection was closed.'));
    this.#client?.close();
  }

  get #label(): string {
    return `${this.words.name} at ${toAuthority(this.address)}`;
  }

  async #connect(): Promise<Client> {
    const { scheme, host, port, path, protocol, framed, principal } = this.address;
    const options = { host, port, protocol, timeoutMs: TIMEOUT_MS, signal: this.#signal };
    if (scheme !== 'thrift') {
      const { ThriftHttpClient } = await import('../../thrift/http.ts');
      return new ThriftHttpClient({ ...options, path, tls: scheme === 'https' ? {} : undefined });
    }
    const server =
      principal === undefined ? undefined : { principal: principal.replace('/_HOST', `/${host}`) };
    const sasl = server && (await (await import('../../thrift/gssapi.ts')).createGssapi(server));
    return ThriftClient.connect({ ...options, framed, sasl, connectTimeoutMs: CONNECT_TIMEOUT_MS });
  }

  #explain(cause: TransportError, doing: string): SluiceError {
    const { kind, message } = cause;
    const { flag } = this.words;
    const form = `Check that ${flag} has its scheme, protocol, framing and principal.`;
    const wayOut = {
      unreachable: `Check that it is running, and that ${flag} has its host and port.`,
      tls: "Check that it has TLS on, and that NODE_EXTRA_CA_CERTS names its certificate's authority.",
      sasl: 'Check your Kerberos ticket with klist.',
      garbled: form,
      closed: this.#hasAnswered ? undefined : form,
      timeout: this.#hasAnswered ? undefined : form,
    }[kind];
    return new SluiceError(
      kind === 'sasl' ? 'AUTHENTICATION' : 'CONNECTION',
      `Could not ${doing} through ${this.#label}: ${quoted(message, 300)}.`,
      {
        wayOut,
        cause,
        transient: kind === 'unreachable' || kind === 'closed' || (kind === 'timeout' && this.#hasAnswered),
      },
    );
  }
}

/** The start of a Java exception's text, without its stack. */
export function summarize({ message }: ThriftException): string {
  return quoted(
    message
      .split(/\n\s+at /)[0]
      .replace(/\b(?:[a-z]+\d?\.)+(?=[A-Z])/g, '')
      .trim(),
    400,
  );
}
