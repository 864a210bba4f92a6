import { randomUUID } from 'node:crypto';
import {
  CompleteMultipartUploadCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  type GetObjectRequest,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3';
import pMap from 'p-map';
import pRetry from 'p-retry';
import { isAwsError, getHttpStatus, unlessAws, wasRetried } from '../../support/aws.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { slices } from '../../support/slices.ts';
import { getJson } from '../json.ts';
import {
  ABANDONED_AFTER_MS,
  byKey,
  CALLS_AT_ONCE,
  changedWhileRead,
  checkRun,
  deadRuns,
  joinLocation,
} from '../keys.ts';
import type { Entry, PutOptions, Staged, Store, Upload } from '../store.ts';
import { findOtherEndpoint } from './bucket.ts';
import { PROBES, requireConditionalWrites } from './conditions.ts';
import { Prefix, WRITE_ID } from './prefix.ts';
import { RETRIES, retryingRaces } from './retries.ts';
import { S3_TRAITS } from './traits.ts';
import { abortUpload, parseHandle, S3Upload, type Ticket, TICKETS } from './upload.ts';

const KEYS_PER_DELETE = 1000;
/** The empty objects by which consoles and Hadoop stand for directories. */
const DIRECTORY_OBJECT = /(^|\/|_\$folder\$)$/;

const isStale = ({ modifiedMs }: Entry) => Date.now() - modifiedMs > ABANDONED_AFTER_MS;

export class S3Store implements Store {
  readonly traits = S3_TRAITS;
  readonly #prefix: Prefix;
  readonly #tickets: Store;
  #probing: Promise<void> | undefined;

  constructor(
    readonly location: string,
    own?: Store,
  ) {
    this.#tickets = own ?? this;
    this.#prefix = new Prefix(location);
  }

  notingIn(own: Store): Store {
    return new S3Store(this.location, own);
  }

  at(directory: string): Store {
    return new S3Store(joinLocation(this.location, directory));
  }

  get(key: string): Promise<{ bytes: Buffer; etag: string } | undefined> {
    return this.#prefix.call('read', key, (s3) =>
      unlessAws(['NoSuchKey'], download(s3, this.#prefix.object(key))),
    );
  }

  async head(key: string): Promise<Entry | undefined> {
    return key === '' ? undefined : (await this.#inspect(key))?.entry;
  }

  list(directory: string, except?: string): Promise<Entry[]> {
    const { path } = this.#prefix;
    return this.#prefix.call('list', directory, async (s3) => {
      const { Bucket, Key: start } = this.#prefix.object(directory);
      const entries: Entry[] = [];
      for (let from = {}; ;) {
        const page = await s3.send(new ListObjectsV2Command({ Bucket, Prefix: start, ...from }));
        let skipping = false;
        for (const { Key, Size, ETag, LastModified } of page.Contents ?? []) {
          const key = Key!.slice(path.length);
          skipping = except !== undefined && key.startsWith(except);
          if (skipping || DIRECTORY_OBJECT.test(key)) continue;
          entries.push({ key, size: Size!, etag: ETag!, modifiedMs: LastModified!.getTime() });
        }
        if (!page.IsTruncated) return entries.sort(byKey);
        from = skipping
          ? { StartAfter: `${path}${except}\u{10FFFF}` }
          : { ContinuationToken: page.NextContinuationToken };
      }
    });
  }

  async listNames(directory: string, limit: number): Promise<string[]> {
    const { Bucket, Key: path } = this.#prefix.object(directory);
    const command = new ListObjectsV2Command({ Bucket, Prefix: path, Delimiter: '/', MaxKeys: limit });
    const { Contents = [], CommonPrefixes = [] } = await this.#prefix.call('list', directory, (s3) =>
      s3.send(command),
    );
    const keys = [...Contents.map(({ Key }) => Key!), ...CommonPrefixes.map((each) => each.Prefix!)];
    return keys.map((key) => key.slice(path.length).replace(/\/$/, ''));
  }

  open({ key, size, etag }: Pick<Entry, 'key' | 'size'> & Partial<Entry>): ByteSource {
    const name = `${this.location}/${key}`;
    const read = async (start: number, end: number): Promise<Buffer> => {
      const length = Math.min(end, size) - start;
      if (length <= 0) return Buffer.alloc(0);
      const Range = `bytes=${start}-${start + length - 1}`;
      const request = { ...this.#prefix.object(key), Range, IfMatch: etag };
      const changed = ['NoSuchKey', 'PreconditionFailed', 'InvalidRange'];
      const found = await this.#prefix.call('read', key, (s3) => unlessAws(changed, download(s3, request)));
      if (found?.bytes.length !== length) throw changedWhileRead(name);
      return found.bytes;
    };
    return { name, size, read };
  }

  async put(key: string, bytes: Uint8Array, { ifAbsent, ifMatch }: PutOptions = {}): Promise<boolean> {
    if (ifAbsent || ifMatch !== undefined) await this.#requireConditions();
    const id = randomUUID();
    return this.#prefix.call('write', key, async (s3) => {
      const conditions = { IfNoneMatch: ifAbsent ? '*' : undefined, IfMatch: ifMatch };
      const Metadata = { [WRITE_ID]: id };
      const request = { ...this.#prefix.object(key), ...conditions, Body: bytes, Metadata };
      let tries = 0;
      try {
        await retryingRaces(() => (tries++, s3.send(new PutObjectCommand(request))));
        return true;
      } catch (error) {
        if (!isAwsError(error, 'PreconditionFailed', 'NoSuchKey')) throw error;
        return (tries > 1 || wasRetried(error)) && (await this.#inspect(key))?.writeId === id;
      }
    });
  }

  async delete(keys: readonly string[]): Promise<void> {
    const deleteSlice = (slice: string[]): Promise<void> =>
      this.#prefix.call('delete', slice[0], (s3) => {
        let Objects = slice.map((key) => ({ Key: this.#prefix.object(key).Key }));
        const attempt = async (): Promise<void> => {
          const request = { Bucket: this.#prefix.bucket, Delete: { Objects, Quiet: true } };
          const failed = ((await s3.send(new DeleteObjectsCommand(request))).Errors ?? []).filter(
            ({ Code }) => Code !== 'NoSuchKey',
          );
          if (failed.length === 0) return;
          Objects = failed.map(({ Key }) => ({ Key: Key! }));
          throw Object.assign(new Error(`${failed[0].Message} (${failed[0].Key})`), { name: failed[0].Code });
        };
        const passing = (error: Error): boolean =>
          !getHttpStatus(error) && isAwsError(error, 'InternalError', 'SlowDown');
        return pRetry(attempt, { ...RETRIES, shouldRetry: ({ error }) => passing(error) });
      });
    await pMap(slices(keys, KEYS_PER_DELETE), deleteSlice, { concurrency: 3 });
  }

  /** S3 keeps nothing of a put that was cut short, but the probe before it may have left its object. */
  async sweep(): Promise<void> {
    if (!(await this.#prefix.call('list', '', findOtherEndpoint))) return;
    await this.delete((await this.list(PROBES)).filter(isStale).map(({ key }) => key));
  }

  async stage(key: string, run: string): Promise<Upload> {
    // The commit will need them, and a refusal is better before the table has been read.
    const vet = async () => (this.#tickets === this ? this.#requireConditions() : undefined);
    return new S3Upload(this.#tickets, this.#prefix, key, run, vet);
  }

  async complete(staged: Staged): Promise<Entry | undefined> {
    const { key, size } = staged;
    const { id, uploadId, etags } = parseHandle(staged);
    const Parts = etags.map((ETag, index) => ({ ETag, PartNumber: index + 1 }));
    // No condition: keys are never reused, and a 409 between two finishers would cost the whole upload.
    const request = { ...this.#prefix.object(key), UploadId: uploadId, MultipartUpload: { Parts } };
    const etag = await this.#prefix.call('write', key, async (s3) => {
      const completing = retryingRaces(() => s3.send(new CompleteMultipartUploadCommand(request)));
      const done = await unlessAws(['NoSuchUpload', 'InvalidPart'], completing);
      // Other stores may report success for a lost upload if its key is taken, which one with its run's name is not.
      return key.includes(`-${id.split('/')[0]}`) || !(await findOtherEndpoint(s3)) ? done?.ETag : undefined;
    });
    if (etag) return { key, size, etag, modifiedMs: Date.now() };
    const found = await this.#inspect(key);
    return found?.writeId === id ? found.entry : undefined;
  }

  async discard(staged: Staged): Promise<void> {
    const { id, uploadId } = parseHandle(staged);
    await abortUpload(this.#prefix, { key: staged.key, uploadId });
    await this.#tickets.delete([TICKETS + id]);
  }

  async discardRun(run: string, completed: readonly Staged[] = []): Promise<void> {
    const keys = (await this.#tickets.list(`${TICKETS}${checkRun(run)}/`)).map(({ key }) => key);
    const done = new Set(completed.map((staged) => TICKETS + parseHandle(staged).id));
    const abort = async (key: string): Promise<void> => {
      const ticket = done.has(key) ? undefined : await getJson<Ticket>(this.#tickets, key);
      if (ticket) await abortUpload(this.#prefix, ticket);
    };
    await pMap(keys, abort, { concurrency: CALLS_AT_ONCE });
    await this.#tickets.delete(keys);
  }

  async abandonedRuns(): Promise<string[]> {
    const getRun = ({ key }: Entry) => key.slice(TICKETS.length).split('/')[0];
    const tickets = await this.#tickets.list(TICKETS);
    return deadRuns(tickets.map((ticket) => ({ run: getRun(ticket), dead: isStale(ticket) })));
  }

  #requireConditions(): Promise<void> {
    this.#probing ??= requireConditionalWrites(this.#prefix).finally(() => (this.#probing = undefined));
    return this.#probing;
  }

  async #inspect(key: string): Promise<{ entry: Entry; writeId?: string } | undefined> {
    const head = await this.#prefix.call('read', key, (s3) =>
      unlessAws(['NotFound'], s3.send(new HeadObjectCommand(this.#prefix.object(key)))),
    );
    if (!head) return undefined;
    const { ContentLength, ETag, LastModified, Metadata } = head;
    const entry = { key, size: ContentLength!, etag: ETag!, modifiedMs: LastModified!.getTime() };
    return { entry, writeId: Metadata?.[WRITE_ID] };
  }
}

/** The SDK's retries end with the headers, so a body that breaks off is fetched again here. */
function download(s3: S3Client, request: GetObjectRequest): Promise<{ bytes: Buffer; etag: string }> {
  let answered = false;
  const attempt = async (): Promise<{ bytes: Buffer; etag: string }> => {
    answered = false;
    const { Body, ETag } = await s3.send(new GetObjectCommand(request));
    answered = true;
    const bytes = await Body!.transformToByteArray();
    return { bytes: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), etag: ETag! };
  };
  return pRetry(attempt, { ...RETRIES, shouldRetry: () => answered });
}
