import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { openCatalog } from '../catalog/registry.ts';
import { slices } from '../support/slices.ts';
import { putJson } from '../store/json.ts';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import type { Entry, Staged } from '../store/store.ts';
import { FORMAT_VERSION, type Versioned } from '../store/versioned.ts';
import { Deadline, OutOfTime } from './clock.ts';
import { listDirectories } from './conflicts.ts';
import { DROPPING, isDataKey, type Log, MARKER, PENDING_DIRECTORY, pendingCatalogKey } from './log.ts';
import type { CatalogNote, CommitRecord } from './record.ts';

const UPLOADS_PER_SLICE = 256;
const KEYS_PER_SLICE = 1000;

interface Progress extends Versioned {
  /** Of the uploads completed so far, in order. */
  etags: string[];
  /** How many slices of the catalog change are done. */
  catalogSlices: number;
}

/** The steps that show one commit to one dataset's readers. Any process may repeat any of them. */
export class Publication {
  isCatalogPending = false;
  #droppingKey: string | undefined;
  /** Where it notes how far it got when time runs out. A small commit never stops for time, and has none. */
  readonly #progressKey: string | undefined;
  readonly #clock: Deadline;
  #progress: Progress = { formatVersion: FORMAT_VERSION, etags: [], catalogSlices: 0 };

  constructor(
    readonly log: Log,
    readonly record: CommitRecord,
    clock: Deadline,
  ) {
    const lists = [record.add, record.remove, record.table?.addPartitions, record.table?.dropPartitions];
    const isLarge = lists.some((list = []) => list.length > UPLOADS_PER_SLICE);
    this.#progressKey = isLarge ? `${PENDING_DIRECTORY}${record.run}.progress.json` : undefined;
    this.#clock = isLarge ? clock : new Deadline();
  }

  async resume(): Promise<void> {
    if (this.#progressKey) this.#progress = (await this.log.document(this.#progressKey)) ?? this.#progress;
  }

  async suspend(): Promise<void> {
    if (this.#progressKey) await putJson(this.log.store, this.#progressKey, this.#progress);
  }

  /** Makes the new files visible. Answers with their ETags, or with nothing if an upload is gone. */
  async completeUploads(): Promise<string[] | undefined> {
    const { etags } = this.#progress;
    await this.log.store.delete([MARKER]);
    let gone = false;
    await this.#clock.inSlices(this.record.add.slice(etags.length), UPLOADS_PER_SLICE, async (files) => {
      if (gone) return;
      const entries = await this.#complete(files);
      gone = entries.length < files.length;
      if (!gone) etags.push(...entries.map(({ etag }) => etag));
    });
    return gone ? undefined : etags;
  }

  /** What follows an outcome of published. */
  async replaceOld(): Promise<void> {
    const discarding = this.log.store.discardRun(this.record.run, this.record.add);
    const replacing = this.#removeFiles().then(() => this.#updateCatalog());
    // Neither may still be at work when the other's failure is dealt with.
    await Promise.allSettled([discarding, replacing]);
    await Promise.all([discarding, replacing]);
  }

  /** What follows a void outcome: takes back the files that had become visible. */
  async withdrawNew(): Promise<void> {
    const { store } = this.log;
    // First, so that nobody can complete one behind our back. From here on `complete` only recognises our files.
    await store.discardRun(this.record.run);
    const present = new Set((await this.log.listing()).map(({ key }) => key));
    const visible = this.record.add.filter(({ key }) => present.has(key));
    await this.#clock.inSlices(visible, UPLOADS_PER_SLICE, async (files) => {
      await store.delete((await this.#complete(files)).map(({ key }) => key));
    });
  }

  async #complete(files: Staged[]): Promise<Entry[]> {
    const complete = (file: Staged) => this.log.store.complete(file);
    const entries = await pMap(files, complete, { concurrency: CALLS_AT_ONCE });
    return entries.filter((entry) => entry !== undefined);
  }

  async #removeFiles(): Promise<void> {
    if (this.record.remove.length === 0) return;
    const planned = new Map(this.record.remove.map(({ key, etag }) => [key, etag]));
    const keys = (await this.log.listing())
      .filter(({ key, etag }) => planned.get(key) === etag)
      .map(({ key }) => key);
    await this.#clock.inSlices(keys, KEYS_PER_SLICE, (slice) => this.log.store.delete(slice));
  }

  async #updateCatalog(): Promise<void> {
    const { table: change, run, dataset, number } = this.record;
    if (!change) return;
    const catalog = await openCatalog(change.warehouse, change.metastore);
    const note: CatalogNote = { formatVersion: FORMAT_VERSION, number };
    const added = new Set(change.addPartitions);
    const directories = [...new Set([...added, ...change.dropPartitions])];
    const all = directories.length > 0 ? slices(directories, KEYS_PER_SLICE) : [[]];
    const drops = directories.length > added.size;
    if (drops || change.metastore) {
      // If this finisher stalls, undoes what a later commit has done, and dies, the note has the next run mend that.
      this.#droppingKey = `${PENDING_DIRECTORY}${randomUUID()}${DROPPING}`;
      await putJson(this.log.store, this.#droppingKey, note);
    }
    // A run that committed since this one's plan may have filled a partition that was empty then.
    const filled = drops ? await filledDirectories(this.log) : new Set<string>();
    try {
      await this.#clock.inSlices(all.slice(this.#progress.catalogSlices), 1, async ([slice]) => {
        const addPartitions = slice.filter((directory) => added.has(directory));
        const dropPartitions = slice.filter((directory) => !added.has(directory) && !filled.has(directory));
        await catalog.apply({ ...change, addPartitions, dropPartitions }, { dataset, number });
        this.#progress.catalogSlices++;
      });
    } catch (error) {
      if (error instanceof OutOfTime) throw error;
      // The commit ends all the same, or a catalog that never takes it would hold the dataset for good.
      await putJson(this.log.store, pendingCatalogKey(run), note);
      this.isCatalogPending = true;
    }
  }

  /** Once this finisher has repaired whatever it did late. */
  async leave(): Promise<void> {
    if (this.#droppingKey) await this.log.store.delete([this.#droppingKey]);
  }

  /** The keys that served only while the commit was unfinished. */
  get scratchKeys(): string[] {
    return this.#progressKey ? [this.#progressKey] : [];
  }
}

export async function filledDirectories(log: Log): Promise<Set<string>> {
  const keys = (await log.listing()).map(({ key }) => key);
  return new Set(keys.filter(isDataKey).flatMap(listDirectories));
}

/** Writes `_SUCCESS`, except where voided commits are all there is: a rerun would take the dataset for made. */
export async function mark(log: Log, published = false): Promise<void> {
  const hasData = async () => (await log.listing()).some(({ key }) => isDataKey(key));
  if (published || (await log.head()).summary.layout || (await hasData()))
    await log.store.put(MARKER, new Uint8Array(), { temporary: true });
}
