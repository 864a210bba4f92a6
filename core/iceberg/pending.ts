// One attempt's commit to one table. Its journal lets any later run finish it, or remove what it has left.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { QUARANTINE_DIRECTORY } from '../dataset/log.ts';
import type { Context } from '../runner/context.ts';
import { sweepScratch } from '../shuffle/spill-file.ts';
import { putJson } from '../store/json.ts';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import type { Staged } from '../store/store.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../store/versioned.ts';
import { SluiceError } from '../support/errors.ts';
import { processTag } from '../support/liveness.ts';
import type { IcebergCatalog, TableAddress } from './catalogs/catalog.ts';
import { openCatalog } from './catalogs/registry.ts';
import { type Change, createChange } from './change.ts';
import {
  checkProposal,
  listNewFiles,
  listOverwritten,
  type Proposal,
  type TableView,
  viewTable,
} from './proposal.ts';
import { RUN_KEY } from './state.ts';
import { PENDING_DIRECTORY, removeFiles, removeMetadataBefore, sweepAttempt, sweepStates } from './sweep.ts';
import { getLabel, openStores, type TablePlace, type TableStores } from './table.ts';

const MOST_TRIES = 20;
const BACKOFF_MS = 25;

/** Of the targets that commit together, the one whose commit decides for all: a table, or a directory's log after a number. */
export type Leader = { table: TableAddress } | { directory: string; base: number };

export interface Journal extends Versioned {
  /** Names the process that works on it, unless that is a Lambda function's. */
  owner?: string;
  /** A later run has found it dead, and is removing its files. */
  isVoid?: true;
  proposal: Proposal;
  leader?: Leader;
  /** The locations of the files that its expiry frees. */
  garbage?: string[];
}

export class PendingCommit {
  /** Set while this object has written the journal, and nothing but its last try is in the stores. */
  #fresh: Journal | undefined;
  #made: Change | undefined;
  #staged: Journal | undefined;
  readonly #key: string;

  static async open(place: TablePlace, attempt: string, context: Context): Promise<PendingCommit> {
    const [stores, catalog] = await Promise.all([openStores(place), openCatalog(place.address, context)]);
    return new PendingCommit(
      place,
      attempt,
      stores,
      catalog,
      context.limits ? undefined : processTag('boot'),
    );
  }

  private constructor(
    readonly place: TablePlace,
    private readonly attempt: string,
    private readonly stores: TableStores,
    private readonly catalog: IcebergCatalog,
    private readonly owner: string | undefined,
  ) {
    this.#key = `${PENDING_DIRECTORY}${attempt}.json`;
  }

  async begin(proposal: Proposal, leader: Leader | undefined): Promise<void> {
    const journal: Journal = { formatVersion: FORMAT_VERSION, owner: this.owner, proposal, leader };
    if (await putJson(this.stores.own, this.#key, journal, { ifAbsent: true })) this.#fresh = journal;
  }

  async readJournal(): Promise<(Journal & { etag: string }) | undefined> {
    const { own } = this.stores;
    const stored = await own.get(this.#key);
    return (
      stored && {
        ...parseVersioned<Journal>(stored.bytes, `${own.location}/${this.#key}`),
        etag: stored.etag,
      }
    );
  }

  /** False if the journal has changed since it was read. */
  rewriteJournal(
    { etag, ...journal }: Journal & { etag: string },
    change: Partial<Journal>,
  ): Promise<boolean> {
    return putJson(this.stores.own, this.#key, { ...journal, ...change }, { ifMatch: etag });
  }

  async isCommitted(): Promise<boolean> {
    return this.#isIn(await this.#view());
  }

  /** Throws what `publish` would if it were called now. */
  async vet(): Promise<void> {
    const view = await this.#view();
    if (!this.#staged || this.#isIn(view)) return;
    checkProposal(this.#staged.proposal, view, getLabel(this.place.address));
    listOverwritten(view.files, this.#staged.proposal);
  }

  /** Completes the uploads, which no reader sees until a snapshot names them. */
  async stage(): Promise<void> {
    if (this.#staged) return;
    const journal = this.#fresh ?? (await this.#claim());
    const { files, own } = this.stores;
    const completeAll = async (store: typeof files, uploads: Staged[]): Promise<boolean> =>
      !(await pMap(uploads, (upload) => store.complete(upload), { concurrency: CALLS_AT_ONCE })).includes(
        undefined,
      );
    const isWhole =
      journal &&
      !(
        await Promise.all([
          completeAll(files, listNewFiles(journal.proposal)),
          completeAll(own, journal.proposal.extras),
        ])
      ).includes(false);
    if (isWhole) this.#staged = journal;
    else if (!(await this.isCommitted())) {
      const problem = `The files of this run were removed from ${this.place.location} before it could commit them.`;
      throw new SluiceError('CONFLICT', problem);
    }
  }

  /** The commit point. It follows `stage`, and commits again on top of whatever does not conflict with it. */
  async publish(): Promise<void> {
    const { catalog } = this;
    for (let tries = 1; ; tries++) {
      const tryOnce = () => this.#tryToPublish(tries > MOST_TRIES);
      // A writer that commits more often than a try takes would otherwise always win.
      if (await (tries > 1 && catalog.holdOthers ? catalog.holdOthers(tryOnce) : tryOnce())) return;
      this.#fresh = undefined;
      if (tries > MOST_TRIES) {
        const problem = `Other writers kept committing to ${getLabel(this.place.address)} first.`;
        throw new SluiceError('CATALOG', problem, { wayOut: 'Run the job again.', transient: true });
      }
      await sleep(BACKOFF_MS * tries * Math.random());
    }
  }

  /** True if nothing is left to commit. */
  async #tryToPublish(onlyLooks: boolean): Promise<boolean> {
    const { stores, catalog, attempt, place } = this;
    const view = await this.#view();
    if (!this.#staged || this.#isIn(view)) {
      if (view.loaded) await catalog.repair?.(view.loaded);
      return true;
    }
    if (onlyLooks) return false;
    const change = await createChange(place, view, this.#staged.proposal, attempt);
    await Promise.all([
      pMap(change.files, ([key, bytes]) => stores.files.put(key, bytes), { concurrency: CALLS_AT_ONCE }),
      putJson(stores.own, change.stateKey, change.state),
      change.garbage.length > 0 &&
        putJson(stores.own, this.#key, { ...this.#staged, owner: this.owner, garbage: change.garbage }),
    ]);
    const isMade = await catalog.swap(view.loaded, change);
    if (isMade) this.#made = change;
    return isMade;
  }

  /** Removes all that the attempt no longer needs, whether or not it has committed. */
  async end(): Promise<void> {
    const { stores, catalog, attempt } = this;
    const { files, own } = stores;
    // Another run may have finished the commit and removed the journal, while a try of this one was under way.
    const journal = this.#fresh ?? (await this.readJournal()) ?? this.#staged;
    const [added, extras] = journal ? [listNewFiles(journal.proposal), journal.proposal.extras] : [[], []];
    const completed = this.#staged ? [...added, ...extras] : [];
    await Promise.all([files.discardRun(attempt, completed), sweepScratch(own, attempt)]);
    if (stores.isManaged) await own.discardRun(attempt);
    if (!journal) return;
    const { load, purges } = journal.proposal;
    // Upkeep that lost a race has left files that no snapshot names.
    const made = this.#fresh && this.#made?.isWhole ? this.#made : undefined;
    const loaded = made && !purges ? undefined : await catalog.load();
    const isCommitted = Boolean(made) || this.#isIn(await viewTable(stores, loaded));
    if (made) await removeFiles(stores, made.garbage);
    else {
      const listKeys = (uploads: Staged[]): string[] => uploads.map(({ key }) => key);
      const left = listKeys(extras).filter((key) => !isCommitted || !key.startsWith(QUARANTINE_DIRECTORY));
      await sweepAttempt(stores, loaded, attempt, {
        files: listKeys(added),
        extras: left,
        garbage: this.#made?.garbage ?? journal.garbage ?? [],
      });
    }
    if (isCommitted && load?.dropsQuarantine) {
      const rejected = (await own.list(QUARANTINE_DIRECTORY)).map(({ key }) => key);
      await own.delete(rejected.filter((key) => key < `${QUARANTINE_DIRECTORY}${attempt}/`));
    }
    if (isCommitted && purges && loaded?.version !== undefined)
      await removeMetadataBefore(stores, [loaded.file]);
    const recent = made?.next ?? loaded?.metadata;
    if (recent) await sweepStates(stores, catalog, recent, purges);
    await own.delete([this.#key]);
  }

  /** Takes the journal over, so that no run takes its attempt for dead. Undefined if one has. */
  async #claim(): Promise<Journal | undefined> {
    const journal = await this.readJournal();
    if (!journal || journal.isVoid) return undefined;
    return (await this.rewriteJournal(journal, { owner: this.owner })) ? journal : this.#claim();
  }

  async #view(): Promise<TableView> {
    return viewTable(this.stores, await this.catalog.load());
  }

  #isIn({ loaded, state }: TableView): boolean {
    const isOwn = loaded?.metadata.snapshots.some(({ summary }) => summary?.[RUN_KEY] === this.attempt);
    return isOwn || state.runs.includes(this.attempt);
  }
}
