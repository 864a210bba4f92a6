import { randomUUID } from 'node:crypto';
import {
  AbortMultipartUploadCommand,
  CreateMultipartUploadCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { unlessAws } from '../../support/aws.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import { putJson } from '../json.ts';
import { checkRun, OWN_DIRECTORY } from '../keys.ts';
import type { Staged, Store, Upload } from '../store.ts';
import { MAX_PARTS, partBytes, partMemory } from './parts.ts';
import { type Prefix, WRITE_ID } from './prefix.ts';

const MAX_KEY_BYTES = 1024;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** S3 cannot say whose an open upload is, so each has a ticket here, under its run. */
export const TICKETS = `${OWN_DIRECTORY}/uploads/`;

export interface Ticket {
  key: string;
  uploadId: string;
}

interface Handle {
  /** `<run>/<random>`: names the ticket, and marks the completed object as this upload's. */
  id: string;
  uploadId: string;
  etags: string[];
}

export function parseHandle({ handle }: Staged): Handle {
  return JSON.parse(handle) as Handle;
}

export async function abortUpload(prefix: Prefix, { key, uploadId }: Ticket): Promise<void> {
  const command = new AbortMultipartUploadCommand({ ...prefix.object(key), UploadId: uploadId });
  await prefix.call('discard the upload of', key, (s3) => unlessAws(['NoSuchUpload'], s3.send(command)));
}

/** A multipart upload that is left uncompleted. Every call to S3 runs behind the writer, which waits only for memory. */
export class S3Upload implements Upload {
  readonly #id: string;
  readonly #uploadId: Promise<string>;
  readonly #calls: Promise<void>[] = [];
  readonly #etags: string[] = [];
  #failure: unknown;
  #parts = 0;
  #buffer = NO_BYTES;
  #filled = 0;
  #size = 0;

  constructor(
    private readonly store: Store,
    private readonly prefix: Prefix,
    private readonly key: string,
    run: string,
    vet: () => Promise<void>,
  ) {
    const object = prefix.object(key);
    if (Buffer.byteLength(object.Key) > MAX_KEY_BYTES) {
      const problem = `${quoted(object.Key)} is over the ${MAX_KEY_BYTES} bytes of an S3 key.`;
      throw new SluiceError('LIMIT', problem, 'Use a shorter prefix or shorter partition values.');
    }
    this.#id = `${checkRun(run)}/${randomUUID()}`;
    const create = new CreateMultipartUploadCommand({ ...object, Metadata: { [WRITE_ID]: this.#id } });
    this.#uploadId = vet().then(() =>
      prefix.call('write', key, async (s3) => (await s3.send(create)).UploadId!),
    );
    this.#inBackground((uploadId) => putJson(store, TICKETS + this.#id, { key, uploadId } satisfies Ticket));
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let done = 0; done < bytes.length;) {
      this.#check();
      const partSize = partBytes(this.#parts + 1);
      const count = Math.min(bytes.length - done, partSize - this.#filled);
      if (this.#filled + count > this.#buffer.length) {
        const larger = partMemory.take(this.#parts > 0 ? partSize : this.#filled + count, partSize);
        this.#buffer.copy(larger, 0, 0, this.#filled);
        this.#buffer = larger;
      }
      this.#buffer.set(bytes.subarray(done, done + count), this.#filled);
      this.#filled += count;
      this.#size += count;
      done += count;
      if (this.#filled === partSize) await this.#sendPart();
    }
  }

  async finish(): Promise<Staged> {
    this.#check();
    // An empty object still needs one part.
    if (this.#filled > 0 || this.#parts === 0) await this.#sendPart();
    await Promise.all(this.#calls);
    this.#check();
    const handle: Handle = { id: this.#id, uploadId: await this.#uploadId, etags: this.#etags };
    return { key: this.key, size: this.#size, handle: JSON.stringify(handle) };
  }

  async discard(): Promise<void> {
    this.#failure ??= new SluiceError('STOPPED', `The upload of ${this.key} has ended.`);
    try {
      // A part that lands after the abort would be kept, and billed.
      await Promise.all(this.#calls);
      await abortUpload(this.prefix, { key: this.key, uploadId: await this.#uploadId });
      await this.store.delete([TICKETS + this.#id]);
    } catch {
      // The ticket stays, for `discardRun`.
    }
  }

  async #sendPart(): Promise<void> {
    const [buffer, length, number] = [this.#buffer, this.#filled, ++this.#parts];
    if (number > MAX_PARTS)
      throw new SluiceError('LIMIT', `${this.key} is too large for S3.`, `Raise ${setting('num-mappers')}.`);
    this.#buffer = NO_BYTES;
    this.#filled = 0;
    await partMemory.admit(buffer);
    const part = { ...this.prefix.object(this.key), PartNumber: number, Body: buffer.subarray(0, length) };
    const sent = this.#inBackground(async (UploadId) => {
      if (this.#failure) return;
      const command = new UploadPartCommand({ ...part, UploadId });
      this.#etags[number - 1] = (await this.prefix.call('write', this.key, (s3) => s3.send(command))).ETag!;
    });
    void sent.then(() => partMemory.release(buffer));
  }

  /** Never rejects: the writer meets the failure at its next call. */
  #inBackground(call: (uploadId: string) => Promise<unknown>): Promise<void> {
    const settled = this.#uploadId.then(call).then(
      () => {},
      (error: unknown) => void (this.#failure ??= error),
    );
    this.#calls.push(settled);
    return settled;
  }

  #check(): void {
    if (this.#failure) throw this.#failure;
  }
}
