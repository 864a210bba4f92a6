import { posix } from 'node:path';
import { SluiceError } from '../../support/errors.ts';
import { checkRun, deadRuns, OWN_DIRECTORY, SCRATCH_PREFIX } from '../keys.ts';
import type { Staged, Upload } from '../store.ts';
import { checkPath, computeEtag, createDraftName, isAbandoned, moveIn, statTarget } from './draft.ts';
import type { FileStatus, FileSystem } from './file-system.ts';
import { HdfsUpload } from './upload.ts';

/** Followed by the run. The directory holds a draft for each of its uploads. */
const RUN_PREFIX = `${SCRATCH_PREFIX}upload.`;
/** Followed by how many directories were made to hold the uploads, so that a failed first run can remove just those. */
const MADE_PREFIX = `${SCRATCH_PREFIX}made.`;

/** The uploads of one store. They lie in its own `_sluice/`, since no rename can leave an encryption zone. */
export class Staging {
  readonly #directory: string;

  constructor(
    private readonly files: FileSystem,
    private readonly root: string,
  ) {
    this.#directory = posix.join(root, OWN_DIRECTORY);
  }

  async start(key: string, run: string): Promise<Upload> {
    const { files } = this;
    checkPath(posix.join(this.root, key));
    const draft = posix.join(this.#directory, RUN_PREFIX + checkRun(run), createDraftName());
    let missing = 0;
    for (let path = this.root; path !== '/' && !(await files.stat(path)); path = posix.dirname(path))
      missing++;
    if (missing > 0) await files.makeDirectories(posix.join(this.#directory, MADE_PREFIX + missing));
    await files.makeDirectories(draft);
    return new HdfsUpload(files, key, draft, () => this.#removeDraft(draft));
  }

  /** The finished file's state, or undefined if the upload is gone and `path` holds something else. */
  async complete(staged: Staged, path: string): Promise<FileStatus | undefined> {
    const { files } = this;
    const { file, etag } = this.#parseHandle(staged);
    const isOurs = (status?: FileStatus): boolean => status !== undefined && computeEtag(status) === etag;
    for (let tries = 0; tries < 3; tries++) {
      // The rename uses the upload up, so a late finisher cannot bring back a file that has since been removed.
      const isWaiting = isOurs(await files.stat(file));
      const there = await (isWaiting ? statTarget(files, path) : files.stat(path));
      if (isOurs(there)) return there;
      if (!isWaiting) return undefined;
      if (!there) await files.makeDirectories(posix.dirname(path));
      await moveIn(files, file, path, there);
    }
    throw new SluiceError('STORE', `Cannot move a new file to ${files.root}${path}.`, { transient: true });
  }

  discard(staged: Staged): Promise<void> {
    return this.#removeDraft(posix.dirname(this.#parseHandle(staged).file));
  }

  async discardRun(run: string): Promise<void> {
    await this.files.remove(posix.join(this.#directory, RUN_PREFIX + checkRun(run)), { recursive: true });
    await this.#tidy();
  }

  async abandonedRuns(): Promise<string[]> {
    const uploads = [];
    for (const directory of await this.files.list(this.#directory)) {
      if (!directory.pathSuffix.startsWith(RUN_PREFIX)) continue;
      const run = directory.pathSuffix.slice(RUN_PREFIX.length);
      const drafts = await this.files.list(posix.join(this.#directory, directory.pathSuffix));
      for (const draft of drafts.length > 0 ? drafts : [directory])
        uploads.push({ run, dead: isAbandoned(draft) });
    }
    return deadRuns(uploads);
  }

  async #removeDraft(draft: string): Promise<void> {
    await this.files.remove(draft, { recursive: true });
    if (await this.files.remove(posix.dirname(draft))) await this.#tidy();
  }

  /** The last upload to go takes with it the directories that were made for uploads, if they are empty. */
  async #tidy(): Promise<void> {
    const names = (await this.files.list(this.#directory)).map(({ pathSuffix }) => pathSuffix);
    if (names.some((name) => name.startsWith(RUN_PREFIX))) return;
    let made = 0;
    for (const name of names.filter((each) => each.startsWith(MADE_PREFIX))) {
      await this.files.remove(posix.join(this.#directory, name));
      made = Math.max(made, Number(name.slice(MADE_PREFIX.length)));
    }
    await this.files.removeEmpty(this.#directory, posix.join(this.root, '../'.repeat(made), '.'));
  }

  #parseHandle({ handle }: Staged): { file: string; etag: string } {
    const [, name, etag] = /^(\.sluice-upload\.[\w-]+\/[\w-]+\.\w+\/\d+) (.+)$/.exec(handle) ?? [];
    // One of another store, in a record that was copied here, names nothing.
    return { file: posix.join(this.#directory, name ?? `${RUN_PREFIX}none/none/0`), etag };
  }
}
