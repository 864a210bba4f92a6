// Thrift over HTTP, where each call is one POST. It answers a server's demand for Kerberos with SPNEGO.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { checkedLength, type Endpoint } from './channel.ts';
import { type Method, readReply } from './client.ts';
import { TransportError } from './errors.ts';
import { decode, encode, MessageType, type ProtocolName } from './library.ts';

const MEDIA_TYPE = 'application/x-thrift';
/** What a load balancer answers while the server behind it restarts. */
const GONE = [502, 503, 504];

export class ThriftHttpClient {
  readonly isOpen = true;
  readonly #library: typeof http | typeof https;
  readonly #agent: http.Agent;
  #negotiates = false;

  constructor(private readonly options: Endpoint & { path: string; protocol: ProtocolName }) {
    this.#library = options.tls ? https : http;
    this.#agent = new this.#library.Agent({ keepAlive: true, ...options.tls });
  }

  /** Throws a `ThriftException` or a `TransportError`, or a `SluiceError` if there is no Kerberos ticket. */
  async call<Arguments, Result>(
    called: Method<Arguments, Result>,
    values: NoInfer<Arguments>,
  ): Promise<Result> {
    const { protocol } = this.options;
    const request = encode(protocol, (to) => {
      to.writeMessageBegin(called.name, MessageType.CALL, 0);
      called.arguments.write(to, values);
      to.writeMessageEnd();
    });
    let answer = await this.#post(request);
    if (answer.statusCode === 401 && !this.#negotiates && /negotiate/i.test(answer.challenge)) {
      this.#negotiates = true;
      answer = await this.#post(request);
    }
    const { statusCode, body } = answer;
    if (statusCode !== 200) {
      const kind = [401, 403].includes(statusCode)
        ? 'sasl'
        : GONE.includes(statusCode)
          ? 'unreachable'
          : 'garbled';
      throw new TransportError(kind, `it answered with HTTP status ${statusCode}`);
    }
    let reply;
    try {
      reply = decode(protocol, body, (from) => readReply(from, called, 0));
    } catch (cause) {
      throw new TransportError('garbled', `the answer is not Thrift: ${(cause as Error).message}`, cause);
    }
    if (!reply) throw new TransportError('garbled', 'the answer is not a whole Thrift message');
    if (reply.thrown) throw reply.thrown;
    return reply.value as Result;
  }

  close(): void {
    this.#agent.destroy();
  }

  async #post(bytes: Buffer): Promise<{ statusCode: number; challenge: string; body: Buffer }> {
    const { host, port, path, timeoutMs: timeout, signal } = this.options;
    const headers: Record<string, string> = { 'content-type': MEDIA_TYPE, accept: MEDIA_TYPE };
    if (this.#negotiates)
      headers.authorization = await (await import('../hadoop/kerberos.ts')).createNegotiateHeader(host);
    const request = this.#library.request({
      method: 'POST',
      host,
      port,
      path,
      headers,
      timeout,
      signal,
      agent: this.#agent,
    });
    request.on('timeout', () =>
      request.destroy(new TransportError('timeout', `no answer in ${timeout / 1000} seconds`)),
    );
    // One that comes after the answer's head also ends its body.
    request.on('error', () => {});
    try {
      const [response] = (await once(request.end(bytes), 'response')) as [IncomingMessage];
      const chunks: Buffer[] = [];
      let length = 0;
      for await (const chunk of response as AsyncIterable<Buffer>) {
        length = checkedLength(length + chunk.length);
        chunks.push(chunk);
      }
      const challenge = response.headers['www-authenticate'] ?? '';
      return { statusCode: response.statusCode!, challenge, body: Buffer.concat(chunks) };
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof TransportError) throw error;
      const { code = '', message } = error as NodeJS.ErrnoException;
      throw new TransportError(classify(code), message.trim() || code, error);
    }
  }
}

function classify(code: string): TransportError['kind'] {
  if (code === 'ECONNRESET' || code === 'EPIPE') return 'closed';
  if (code.startsWith('HPE_')) return 'garbled';
  return /SSL|TLS|CERT|SIGNATURE|EPROTO/.test(code) ? 'tls' : 'unreachable';
}
