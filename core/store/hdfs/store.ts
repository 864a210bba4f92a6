import { posix } from 'node:path';
import pMap from 'p-map';
import type { ByteSource } from '../../batch/bytes.ts';
import { isTransient, SluiceError } from '../../support/errors.ts';
import { byKey, CALLS_AT_ONCE, changedWhileRead, checkKey, joinLocation, OWN_DIRECTORY } from '../keys.ts';
import type { Entry, PutOptions, Staged, Store, Upload } from '../store.ts';
import { computeEtag } from './draft.ts';
import { type FileStatus, type FileSystem, openFileSystem } from './file-system.ts';
import { endDrafts, findFile, putFile, QUEUE_PREFIX, removeFile } from './put.ts';
import { Staging } from './staging.ts';
import { HDFS_TRAITS } from './traits.ts';
import { isScratch, listChildren, walk } from './walk.ts';

const MOST_READS = 20;

/** A directory on HDFS, reached through WebHDFS or HttpFS. */
export class HdfsStore implements Store {
  readonly traits = HDFS_TRAITS;
  readonly #files: FileSystem;
  readonly #root: string;
  readonly #staging: Staging;

  constructor(readonly location: string) {
    const [, fileSystem, path] = /^(\w+:\/\/[^/]*)(.*)$/s.exec(location)!;
    this.#files = openFileSystem(fileSystem);
    this.#root = path || '/';
    this.#staging = new Staging(this.#files, this.#root);
  }

  at(directory: string): Store {
    return new HdfsStore(joinLocation(this.location, directory));
  }

  async get(key: string): Promise<{ bytes: Buffer; etag: string } | undefined> {
    for (let reads = 0; reads < MOST_READS; reads++) {
      const found = await findFile(this.#files, this.#path(key));
      if (!found) return undefined;
      const etag = computeEtag(found.status);
      const bytes = await this.#read(found.path, 0, found.status.length, etag);
      if (bytes) return { bytes, etag };
    }
    throw new SluiceError('STORE', `Other runs kept changing ${this.location}/${key}.`, { transient: true });
  }

  async head(key: string): Promise<Entry | undefined> {
    const found = await findFile(this.#files, this.#path(key));
    return found && toEntry(key, found.status);
  }

  async list(directory: string, except?: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    await walk(directory, async (prefix) => {
      const children = prefix === except ? [] : await listChildren(this.#files, this.#path(prefix));
      for (const child of children)
        if (child.type !== 'DIRECTORY') entries.push(toEntry(prefix + child.pathSuffix, child));
      return toDirectoryNames(children);
    });
    return entries.sort(byKey);
  }

  async listNames(directory: string, limit: number): Promise<string[]> {
    const names: string[] = [];
    for await (const page of this.#files.listPages(this.#path(directory))) {
      for (const child of page) if (!isScratch(child)) names.push(child.pathSuffix);
      if (names.length >= limit) break;
    }
    return names.slice(0, limit);
  }

  open({ key, size, etag }: Pick<Entry, 'key' | 'size'> & Partial<Entry>): ByteSource {
    const name = joinLocation(this.location, key);
    const read = async (start: number, end: number): Promise<Buffer> => {
      const bytes = await this.#read(this.#path(key), start, Math.min(end, size) - start, etag);
      if (!bytes) throw changedWhileRead(name);
      return bytes;
    };
    return { name, size, read };
  }

  async put(key: string, bytes: Uint8Array, options: PutOptions = {}): Promise<boolean> {
    return putFile(this.#files, this.#path(key), bytes, options);
  }

  async delete(keys: readonly string[]): Promise<void> {
    const paths = keys.map((key) => this.#path(key));
    const options = { concurrency: CALLS_AT_ONCE };
    await pMap(paths, (path) => removeFile(this.#files, path), options);
    await pMap(
      new Set(paths.map(posix.dirname)),
      (path) => this.#files.removeEmpty(path, this.#root),
      options,
    );
  }

  sweep(directory: string): Promise<void> {
    return walk(directory, (prefix) => this.#sweepOne(prefix));
  }

  async stage(key: string, run: string): Promise<Upload> {
    return this.#staging.start(checkKey(key), run);
  }

  async complete(staged: Staged): Promise<Entry | undefined> {
    const status = await this.#staging.complete(staged, this.#path(staged.key));
    return status && toEntry(staged.key, status);
  }

  discard(staged: Staged): Promise<void> {
    return this.#staging.discard(staged);
  }

  async discardRun(run: string): Promise<void> {
    await Promise.all([this.#sweepOne(''), this.sweep(`${OWN_DIRECTORY}/`)]);
    await this.#staging.discardRun(run);
  }

  abandonedRuns(): Promise<string[]> {
    return this.#staging.abandonedRuns();
  }

  /** Gives the directories in the one that it has swept. */
  async #sweepOne(prefix: string): Promise<string[]> {
    const path = this.#path(prefix);
    const children = await this.#files.list(path);
    const queues = children.filter(({ pathSuffix }) => pathSuffix.startsWith(QUEUE_PREFIX));
    for (const { pathSuffix } of queues) await endDrafts(this.#files, posix.join(path, pathSuffix));
    if (queues.length > 0) await this.#files.removeEmpty(path, this.#root);
    return toDirectoryNames(children);
  }

  /** Undefined if the file has changed. A read cannot name a version, so the file is looked at afterwards. */
  async #read(path: string, start: number, length: number, etag?: string): Promise<Buffer | undefined> {
    if (length <= 0) return Buffer.alloc(0);
    const hasChanged = async (): Promise<boolean> => {
      const status = await this.#files.stat(path);
      return (
        !status || status.length < start + length || (etag !== undefined && computeEtag(status) !== etag)
      );
    };
    const bytes = await this.#files.read(path, start, length).catch(async (error: unknown) => {
      if (isTransient(error) && error.code === 'STORE' && (await hasChanged())) return undefined;
      throw error;
    });
    if (!bytes || (await hasChanged())) return undefined;
    if (bytes.length === length) return bytes;
    const problem = `Cannot read ${this.#files.root}${path}: ${bytes.length} of ${length} bytes came.`;
    throw new SluiceError('STORE', problem, { transient: true });
  }

  #path(key: string): string {
    return posix.resolve(this.#root, `./${checkKey(key)}`);
  }
}

function toDirectoryNames(children: FileStatus[]): string[] {
  return children
    .filter((child) => child.type === 'DIRECTORY' && !isScratch(child))
    .map((each) => each.pathSuffix);
}

function toEntry(key: string, status: FileStatus): Entry {
  return { key, size: status.length, etag: computeEtag(status), modifiedMs: status.modificationTime };
}
