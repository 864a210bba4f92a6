import { posix } from 'node:path';
import { SluiceError } from '../../support/errors.ts';
import type { Staged, Upload } from '../store.ts';
import { retryingData } from './data-node.ts';
import { computeEtag } from './draft.ts';
import type { FileSystem, Stream } from './file-system.ts';

/** A file of up to this size is sent in one request, which can be repeated. */
const BUFFER_BYTES = 256 << 10;
/** HttpFS and load balancers close a silent connection, so some bytes are held back, to be sent one at a time. */
const RESERVE_BYTES = 16 << 10;
const TRICKLE_MS = 4000;

/** Streams one file into its draft, over one connection. */
export class HdfsUpload implements Upload {
  #buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  #start = 0;
  #end = 0;
  #size = 0;
  #attempt = 0;
  #stream: Stream | undefined;
  #trickle: NodeJS.Timeout | undefined;
  #hasEnded = false;
  #call: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly files: FileSystem,
    private readonly key: string,
    private readonly draft: string,
    private readonly remove: () => Promise<void>,
  ) {}

  write(bytes: Uint8Array): Promise<void> {
    return this.#inTurn(async () => {
      this.#size += bytes.length;
      let rest = bytes;
      if (this.#end + bytes.length > BUFFER_BYTES) {
        const stream = (this.#stream ??= await this.#open());
        await this.#sendHeld(stream, Math.max(0, RESERVE_BYTES - bytes.length));
        rest = bytes.subarray(-RESERVE_BYTES);
        if (rest.length < bytes.length) await stream.write(bytes.subarray(0, -RESERVE_BYTES));
        this.#buffer.copyWithin(0, this.#start, this.#end);
        [this.#start, this.#end] = [0, this.#end - this.#start];
      }
      this.#buffer.set(rest, this.#end);
      this.#end += rest.length;
    });
  }

  finish(): Promise<Staged> {
    return this.#inTurn(async () => {
      const held = this.#buffer.subarray(this.#start, this.#end);
      this.#close();
      if (this.#stream) await this.#stream.end(held);
      else await retryingData(async () => (await this.#create()).end(held));
      const etag = computeEtag(await this.files.statWritten(this.#path, this.#size));
      return {
        key: this.key,
        size: this.#size,
        handle: `${this.#path.split('/').slice(-3).join('/')} ${etag}`,
      };
    });
  }

  async discard(): Promise<void> {
    this.#stream?.abort();
    this.#call = this.#call
      .catch(() => {})
      .then(() => {
        this.#close();
        this.#stream?.abort();
        return this.remove();
      });
    await this.#call.catch(() => {});
  }

  /** Each attempt has a name of its own, since the server may still be at work on the last. */
  get #path(): string {
    return posix.join(this.draft, String(this.#attempt));
  }

  #create(): Promise<Stream> {
    this.#attempt++;
    return this.files.create(this.#path);
  }

  async #open(): Promise<Stream> {
    const stream = await this.#create();
    const drip = () => this.#sendHeld(stream, Math.max(0, this.#end - this.#start - 1));
    // A failure is kept for the next call.
    this.#trickle = setInterval(() => this.#inTurn(drip).catch(() => {}), TRICKLE_MS).unref();
    return stream;
  }

  /** Sends all but the last `kept` of the bytes that are held. */
  async #sendHeld(stream: Stream, kept: number): Promise<void> {
    const end = this.#end - kept;
    if (end <= this.#start) return;
    await stream.write(this.#buffer.subarray(this.#start, end));
    this.#start = end;
  }

  /** After one failure every later call fails too, so that a file with a hole cannot be finished. */
  #inTurn<T>(action: () => Promise<T>): Promise<T> {
    const call = this.#call.then(() => {
      if (this.#hasEnded) throw new SluiceError('STOPPED', `The upload of ${this.key} has ended.`);
      return action();
    });
    this.#call = call;
    return call;
  }

  #close(): void {
    this.#hasEnded = true;
    clearInterval(this.#trickle);
    this.#buffer = Buffer.alloc(0);
  }
}
