import { randomUUID } from 'node:crypto';
import { hasCode } from '../support/errors.ts';
import { putFirstJson, putJson } from '../store/json.ts';
import { damaged, joinLocation, OWN_DIRECTORY } from '../store/keys.ts';
import { openStore } from '../store/registry.ts';
import type { Entry, Store } from '../store/store.ts';
import { parseVersioned, type Versioned } from '../store/versioned.ts';
import type { CommitOutcome, CommitRecord, PendingCommit } from './record.ts';
import { addCommit, NO_COMMITS, type Summary } from './summary.ts';

export const MARKER = '_SUCCESS';
export const PENDING_DIRECTORY = `${OWN_DIRECTORY}/pending/`;
export const PENDING_CATALOG = '.catalog.json';
/** Ends the key by which a finisher says that it is about to drop partitions. */
export const DROPPING = '.dropping.json';
/** Has a note for each job whose last append committed, although it was taken for failed. */
export const UNREPORTED_DIRECTORY = `${OWN_DIRECTORY}/unreported/`;
export const LOG_DIRECTORY = `${OWN_DIRECTORY}/log/`;
export const QUARANTINE_DIRECTORY = `${OWN_DIRECTORY}/quarantine/`;
const SUMMARY_KEY = `${OWN_DIRECTORY}/summary.json`;

/** Past this many files, a summary forgets most of those that users have deleted. */
const PRUNE_SUMMARY_FROM = 10_000;

interface StoredSummary {
  summary: Summary;
  summaryEtag?: string;
}

/** Whether readers see this key. */
export function isDataKey(key: string): boolean {
  return !/(^|\/)[_.]/.test(key);
}

/** A dataset's numbered commits. A number is taken only once the one before it is finished. */
export class Log {
  constructor(readonly store: Store) {}

  static async open(location: string): Promise<Log> {
    return new Log(await openStore(location));
  }

  /** Everything in the dataset but the log, which grows with every commit. */
  listing(): Promise<Entry[]> {
    return this.store.list('', LOG_DIRECTORY);
  }

  record(number: number): Promise<CommitRecord | undefined> {
    return this.document(logKey(number, 'commit'));
  }

  /** The commit point: takes the number after `summary`'s. Undefined if that number is taken. */
  async append(pending: PendingCommit, summary: Summary): Promise<CommitRecord | undefined> {
    const number = summary.number + 1;
    const dataset = summary.dataset ?? randomUUID();
    const record: CommitRecord = { ...pending, number, dataset, time: new Date().toISOString() };
    const written = await putJson(this.store, logKey(number, 'commit'), record, { ifAbsent: true });
    return written ? record : undefined;
  }

  outcome(number: number): Promise<CommitOutcome | undefined> {
    return this.document(logKey(number, 'verdict'));
  }

  putOutcome(number: number, outcome: CommitOutcome): Promise<CommitOutcome> {
    return putFirstJson(this.store, logKey(number, 'verdict'), outcome);
  }

  /** One read. It lags behind the log if it was lost. */
  async storedSummary(): Promise<StoredSummary> {
    const stored = await this.store.get(SUMMARY_KEY);
    return { summary: (stored && this.#parseSummary(stored.bytes)) ?? NO_COMMITS, summaryEtag: stored?.etag };
  }

  /** The summary covers every commit before `unfinished`. Two reads, unless the stored summary was lost. */
  async head(): Promise<StoredSummary & { unfinished?: CommitRecord }> {
    const stored = await this.storedSummary();
    let { summary } = stored;
    let unfinished = await this.record(summary.number + 1);
    while (unfinished) {
      const next = await this.record(unfinished.number + 1);
      if (!next) break;
      const { number } = unfinished;
      const outcome = await this.outcome(number);
      if (!outcome) throw damaged(joinLocation(this.store.location, logKey(number, 'verdict')), 'is missing');
      summary = addCommit(summary, unfinished, outcome);
      unfinished = next;
    }
    return { ...stored, summary, unfinished };
  }

  /** Notes that a commit is finished. False if someone else had done so. */
  async close(record: CommitRecord, outcome: CommitOutcome): Promise<boolean> {
    const before = record.number - 1;
    // The record is read again in case the dataset was deleted, and made anew, meanwhile.
    const [stored, current] = await Promise.all([this.storedSummary(), this.record(record.number)]);
    const { summary, summaryEtag } = stored.summary.number < before ? await this.head() : stored;
    if (summary.number !== before || current?.run !== record.run) return false;
    const next = addCommit(summary, record, outcome);
    if (next.files.length > PRUNE_SUMMARY_FROM) {
      const present = new Set((await this.listing()).map(({ key }) => key));
      // One lost file stays for each origin, to show that its commit is no longer whole.
      const origins = new Set<number | undefined>();
      next.files = next.files.filter(
        ({ key, origin }) => present.has(key) || (!origins.has(origin) && origins.add(origin)),
      );
    }
    const condition = summaryEtag === undefined ? { ifAbsent: true } : { ifMatch: summaryEtag };
    const written = await putJson(this.store, SUMMARY_KEY, next, { ...condition, temporary: true });
    return written || this.close(record, outcome);
  }

  async document<T extends Versioned>(key: string): Promise<T | undefined> {
    const stored = await this.store.get(key);
    return stored && parseVersioned<T>(stored.bytes, joinLocation(this.store.location, key));
  }

  /** The summary is not flushed, because the log can rebuild what a power cut has damaged. */
  #parseSummary(bytes: Buffer): Summary | undefined {
    try {
      return parseVersioned<Summary>(bytes, joinLocation(this.store.location, SUMMARY_KEY));
    } catch (error) {
      if (hasCode(error, 'BAD_FILE')) return undefined;
      throw error;
    }
  }
}

/** Where a branch of a fork waits for its number, so that any run can commit it. */
export function pendingCommitKey(run: string): string {
  return `${PENDING_DIRECTORY}${run}.draft.json`;
}

/** Where a finished commit notes that its catalog has refused the change. */
export function pendingCatalogKey(run: string): string {
  return `${PENDING_DIRECTORY}${run}${PENDING_CATALOG}`;
}

/** Where a run keeps a file of the rows that it set aside, be it an import or an export. */
export function quarantineKey(run: string, name: string): string {
  return `${QUARANTINE_DIRECTORY}${run}/${name}`;
}

function logKey(number: number, kind: 'commit' | 'verdict'): string {
  return `${LOG_DIRECTORY}${String(number).padStart(10, '0')}.${kind}.json`;
}
