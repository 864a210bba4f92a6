import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { quoted, SluiceError } from '../../support/errors.ts';
import { hasEnded, processTag } from '../../support/liveness.ts';
import { checkRun, deadRuns, OWN_DIRECTORY, SCRATCH_PREFIX } from '../keys.ts';
import type { Staged, Upload } from '../store.ts';
import * as files from './files.ts';
import { isStale, sweepPuts } from './put.ts';

const write = promisify(fs.write);

/** Flushing as the file grows leaves little for the last flush, which the commit waits for. */
const FLUSH_EVERY_BYTES = 8 << 20;
const MAX_NAME_BYTES = 255;

/** Followed by the run, the process's tag and a random part, with dots between. */
const UPLOAD_PREFIX = `${SCRATCH_PREFIX}upload.`;
/** Followed by how many directories were made to hold the uploads, so that a failed first run can remove just those. */
const MADE_PREFIX = `${SCRATCH_PREFIX}made.`;

/** The uploads of one local store, as hidden files in its `_sluice/`. */
export class Staging {
  readonly #directory: string;

  constructor(private readonly root: string) {
    this.#directory = join(root, OWN_DIRECTORY);
  }

  start(key: string, run: string): Upload {
    // Found now, because the file gets its name only after the commit point.
    const long = key.split('/').find((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
    if (long) {
      const problem = `${quoted(long)} is over the ${MAX_NAME_BYTES} bytes of a file name.`;
      throw new SluiceError('LIMIT', problem, 'Use shorter partition values, or write to S3.');
    }
    const owner = [checkRun(run), processTag(), randomBytes(6).toString('hex')];
    const path = join(this.#directory, UPLOAD_PREFIX + owner.join('.'));
    const { created: descriptor, made } = files.inDirectory(this.#directory, () => fs.openSync(path, 'wx'));
    if (made && made !== this.#directory) {
      const levels = this.#directory.slice(made.length).split('/').length - 1;
      const note = join(this.#directory, MADE_PREFIX + levels);
      files.unless(['ENOSPC', 'EDQUOT'], () => fs.writeFileSync(note, ''));
    }
    return new LocalUpload(key, path, descriptor, this.root, () => this.#remove([basename(path)]));
  }

  /** The finished file's state, or undefined if the upload is gone and `path` holds something else. */
  complete(staged: Staged, path: string): fs.BigIntStats | undefined {
    const { name, etag } = parseHandle(staged);
    const source = join(this.#directory, name);
    // The rename uses the upload up, so a late finisher cannot bring back a file that has since been removed.
    const { created: moved } = files.inDirectory(dirname(path), () => {
      const whole = files.statIfPresent(source)?.size === BigInt(staged.size);
      if (whole) fs.renameSync(source, path);
      return whole;
    });
    const stats = files.statIfPresent(path);
    return moved || (stats && files.computeEtag(stats) === etag) ? stats : undefined;
  }

  discard(staged: Staged): void {
    this.#remove([parseHandle(staged).name]);
  }

  discardRun(run: string): void {
    sweepPuts(this.root, this.root, false);
    sweepPuts(this.#directory, this.root, true);
    this.#remove(this.#names(`${UPLOAD_PREFIX}${run}.`));
  }

  abandonedRuns(): string[] {
    return deadRuns(
      this.#names(UPLOAD_PREFIX).map((name) => {
        const [run, tag] = name.slice(UPLOAD_PREFIX.length).split('.');
        return { run, dead: hasEnded(tag) || isStale(join(this.#directory, name)) };
      }),
    );
  }

  #names(prefix: string): string[] {
    return [...files.namesIn(this.#directory)].filter((name) => name.startsWith(prefix));
  }

  /** The last upload to go takes with it the directories that were made for uploads, if they are empty. */
  #remove(uploads: string[]): void {
    for (const name of uploads) files.removeFile(join(this.#directory, name));
    for (const name of files.namesIn(this.#directory)) if (name.startsWith(UPLOAD_PREFIX)) return;
    let kept = this.root;
    for (const name of this.#names(MADE_PREFIX)) {
      files.removeFile(join(this.#directory, name));
      const parent = join(this.root, '../'.repeat(Number(name.slice(MADE_PREFIX.length))), '.');
      if (parent.length < kept.length) kept = parent;
    }
    files.removeEmpty(this.#directory, kept);
  }
}

class LocalUpload implements Upload {
  #size = 0;
  #flushedSize = 0;
  #flushing = false;
  #flush: Promise<void> = Promise.resolve();
  #call: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly key: string,
    private readonly path: string,
    private descriptor: number | undefined,
    private readonly root: string,
    private readonly remove: () => void,
  ) {}

  write(bytes: Uint8Array): Promise<void> {
    return this.#inTurn(async (descriptor) => {
      for (let done = 0; done < bytes.length;) done += (await write(descriptor, bytes, done)).bytesWritten;
      this.#size += bytes.length;
      if (this.#flushing || this.#size - this.#flushedSize < FLUSH_EVERY_BYTES) return;
      this.#flushing = true;
      this.#flushedSize = this.#size;
      // The kernel reports a lost write only once, so a failure is kept for `finish`.
      this.#flush = files.flushFile(descriptor).then(() => void (this.#flushing = false));
      this.#flush.catch(() => {});
    });
  }

  finish(): Promise<Staged> {
    return this.#inTurn(async (descriptor) => {
      files.stamp(descriptor);
      await this.#flush;
      await files.flushFile(descriptor);
      const etag = files.readOpenEtag(descriptor);
      this.#close();
      return { key: this.key, size: this.#size, handle: `${basename(this.path)} ${etag}` };
    });
  }

  async discard(): Promise<void> {
    // A descriptor closed under a call in flight could be handed to another file.
    this.#call = this.#call
      .catch(() => {})
      .then(() => this.#flush.catch(() => {}))
      .then(() => this.#close())
      .finally(this.remove);
    await this.#call.catch(() => {});
  }

  /** After one failure every later call fails too, so that a file with a hole cannot be finished. */
  #inTurn<T>(action: (descriptor: number) => Promise<T>): Promise<T> {
    const call = this.#call.then(() =>
      files.explained('write to', this.root, () => {
        if (this.descriptor === undefined)
          throw new SluiceError('STOPPED', `The upload of ${this.key} has ended.`);
        return action(this.descriptor);
      }),
    );
    this.#call = call;
    return call;
  }

  #close(): void {
    const descriptor = this.descriptor;
    this.descriptor = undefined;
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

function parseHandle({ handle }: Staged): { name: string; etag: string } {
  const [name, etag] = handle.split(' ');
  return { name: basename(name), etag };
}
