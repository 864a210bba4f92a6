// Node's own client, since `fetch` fails on the 100 Continue that a DataNode sends unasked, and cannot say when a
// buffer is free again.
import http, { type ClientRequest, type IncomingHttpHeaders, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';

const CONNECT_MS = 10_000;
/** A DataNode may take over a minute to replace a dead one in its pipeline. */
const SILENCE_MS = 180_000;

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Target {
  origin: string;
  /** With its query, exactly as it is sent: `URL` would change some of a file name's characters. */
  path: string;
  headers?: OutgoingHttpHeaders;
}

/** One request, whose body may be sent piece by piece. */
export class Exchange {
  readonly #request: ClientRequest;
  readonly #reply: Promise<Reply>;
  #wake: (() => void) | undefined;
  #isOver = false;

  constructor(
    method: string,
    { origin, path, headers }: Target,
    private readonly silenceMs = SILENCE_MS,
  ) {
    const request = (origin.startsWith('https:') ? https : http).request(origin, { method, path, headers });
    this.#request = request;
    request.on('socket', (socket) => {
      if (!socket.connecting) return;
      const timer = setTimeout(() => request.destroy(timedOut('no connection', CONNECT_MS)), CONNECT_MS);
      for (const event of ['connect', 'close']) socket.once(event, () => clearTimeout(timer));
    });
    this.#reply = new Promise((resolve, reject) => {
      request.on('error', reject).on('response', (response) => {
        const chunks: Buffer[] = [];
        response.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
        response.on('end', () => {
          resolve({ status: response.statusCode!, headers: response.headers, body: Buffer.concat(chunks) });
        });
      });
    });
    const settle = (): void => {
      this.#isOver = true;
      this.#wake?.();
    };
    this.#reply.then(settle, settle);
  }

  /** Resolves once `bytes` may be reused. False if the server has answered or gone, which `end` then tells. */
  async write(bytes: Uint8Array): Promise<boolean> {
    if (this.#isOver) return false;
    const sent = new Promise<void>((resolve) => {
      this.#wake = resolve;
      this.#request.write(bytes, (error) => error || resolve());
    });
    await this.#watched(sent);
    return !this.#isOver;
  }

  async end(bytes?: Uint8Array): Promise<Reply> {
    if (!this.#isOver) this.#request.end(bytes);
    const reply = await this.#watched(this.#reply);
    if (!this.#request.writableFinished) this.abort();
    return reply;
  }

  abort(): void {
    this.#request.destroy();
  }

  /** Only while we wait for the server: between writes, the silence is ours. */
  async #watched<T>(waiting: Promise<T>): Promise<T> {
    const moved = (): number =>
      (this.#request.socket?.bytesRead ?? 0) + (this.#request.socket?.bytesWritten ?? 0);
    let before = -1;
    const timer = setInterval(() => {
      if (moved() === before) this.#request.destroy(timedOut('no answer', this.silenceMs));
      before = moved();
    }, this.silenceMs / 2);
    return waiting.finally(() => clearInterval(timer));
  }
}

function timedOut(what: string, ms: number): Error {
  return Object.assign(new Error(`${what} within ${ms / 1000} seconds`), { code: 'ETIMEDOUT' });
}
