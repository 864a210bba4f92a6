import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { ByteSource } from '../../batch/bytes.ts';
import { SluiceError } from '../../support/errors.ts';
import { byKey, changedWhileRead, checkKey, joinLocation, SCRATCH_PREFIX } from '../keys.ts';
import type { Entry, PutOptions, Staged, Store, Upload } from '../store.ts';
import * as files from './files.ts';
import { putFile, sweepPuts } from './put.ts';
import { Staging } from './staging.ts';
import { LOCAL_TRAITS } from './traits.ts';

const read = promisify(fs.read);

/** A directory on a local or network disk. */
export class LocalStore implements Store {
  readonly location: string;
  readonly traits = LOCAL_TRAITS;
  readonly #staging: Staging;
  readonly #isPrivate: boolean;

  /** What is put in a private store is for this user alone. In any other, the umask decides. */
  constructor(location: string, { isPrivate = false } = {}) {
    this.location = location;
    this.#isPrivate = isPrivate;
    this.#staging = new Staging(location);
  }

  at(directory: string): Store {
    return new LocalStore(joinLocation(this.location, directory), { isPrivate: this.#isPrivate });
  }

  get(key: string): Promise<{ bytes: Buffer; etag: string } | undefined> {
    return this.#reading(() => {
      const path = this.#path(key);
      // Most keys asked for are absent, and a failed open costs an exception.
      if (!files.statIfPresent(path)?.isFile()) return undefined;
      return files.withFile(path, (descriptor) => ({
        etag: files.readOpenEtag(descriptor),
        bytes: fs.readFileSync(descriptor),
      }));
    });
  }

  head(key: string): Promise<Entry | undefined> {
    return this.#reading(() => toEntry(key, files.statIfPresent(this.#path(key))));
  }

  list(directory: string, except?: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    const visit = (prefix: string): void => {
      if (prefix === except) return;
      const path = this.#path(prefix);
      for (const child of files.listEntries(path)) {
        if (child.name.startsWith(SCRATCH_PREFIX)) continue;
        if (child.isDirectory()) {
          visit(`${prefix}${child.name}/`);
          continue;
        }
        const stats = files.statIfPresent(join(path, child.name));
        // Skipping it would lose its rows, and following it would let an overwrite delete files elsewhere.
        if (stats?.isDirectory() && !/^[_.]/.test(child.name)) {
          const problem = `${join(path, child.name)} is a symbolic link to a directory.`;
          throw new SluiceError('UNSUPPORTED', problem, 'Move the directory itself here.');
        }
        const entry = toEntry(prefix + child.name, stats);
        if (entry) entries.push(entry);
      }
    };
    return this.#reading(() => {
      visit(directory);
      return entries.sort(byKey);
    });
  }

  listNames(directory: string, limit: number): Promise<string[]> {
    return this.#reading(() => {
      const names: string[] = [];
      for (const name of files.namesIn(this.#path(directory))) if (names.push(name) === limit) break;
      return names;
    });
  }

  open({ key, size, etag }: Pick<Entry, 'key' | 'size'> & Partial<Entry>): ByteSource {
    const name = this.#path(key);
    const readRange = async (start: number, end: number): Promise<Buffer> => {
      const length = Math.max(0, Math.min(end, size) - start);
      const bytes = await files.withFile(name, async (descriptor) => {
        if (etag !== undefined && files.readOpenEtag(descriptor) !== etag) return undefined;
        const buffer = Buffer.allocUnsafeSlow(length);
        for (let done = 0; done < length;) {
          const { bytesRead } = await read(descriptor, buffer, done, length - done, start + done);
          if (bytesRead === 0) return undefined;
          done += bytesRead;
        }
        return buffer;
      });
      if (!bytes) throw changedWhileRead(name);
      return bytes;
    };
    return { name, size, read: (start, end) => files.explained('read', name, () => readRange(start, end)) };
  }

  put(key: string, bytes: Uint8Array, options: PutOptions = {}): Promise<boolean> {
    const privateRoot = this.#isPrivate ? this.location : undefined;
    return this.#writing(() => putFile(this.#path(key), bytes, options, privateRoot));
  }

  delete(keys: readonly string[]): Promise<void> {
    return files.explained('delete from', this.location, () => {
      const paths = keys.map((key) => this.#path(key));
      for (const path of paths) files.removeFile(path);
      for (const directory of new Set(paths.map(dirname))) files.removeEmpty(directory, this.location);
    });
  }

  sweep(directory: string): Promise<void> {
    return this.#writing(() => sweepPuts(this.#path(directory), this.location, true));
  }

  stage(key: string, run: string): Promise<Upload> {
    return this.#writing(() => this.#staging.start(checkKey(key), run));
  }

  complete(staged: Staged): Promise<Entry | undefined> {
    return this.#writing(() => toEntry(staged.key, this.#staging.complete(staged, this.#path(staged.key))));
  }

  discard(staged: Staged): Promise<void> {
    return this.#writing(() => this.#staging.discard(staged));
  }

  discardRun(run: string): Promise<void> {
    return this.#writing(() => this.#staging.discardRun(run));
  }

  abandonedRuns(): Promise<string[]> {
    return this.#reading(() => this.#staging.abandonedRuns());
  }

  #path(key: string): string {
    return join(this.location, checkKey(key));
  }

  #reading<T>(action: () => T | Promise<T>): Promise<T> {
    return files.explained('read', this.location, action);
  }

  #writing<T>(action: () => T | Promise<T>): Promise<T> {
    return files.explained('write to', this.location, action);
  }
}

function toEntry(key: string, stats: fs.BigIntStats | undefined): Entry | undefined {
  if (!stats?.isFile()) return undefined;
  return { key, size: Number(stats.size), etag: files.computeEtag(stats), modifiedMs: Number(stats.mtimeMs) };
}
