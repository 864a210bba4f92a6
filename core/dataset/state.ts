import { FORMATS } from '../formats/registry.ts';
import { SluiceError } from '../support/errors.ts';
import { poll } from '../support/poll.ts';
import { ABANDONED_AFTER_MS } from '../store/keys.ts';
import type { Entry } from '../store/store.ts';
import { Deadline } from './clock.ts';
import { findLogSlot } from './conflicts.ts';
import { dropPending, finishAll, finishCommit, repair } from './finish.ts';
import {
  DROPPING,
  isDataKey,
  Log,
  MARKER,
  PENDING_CATALOG,
  PENDING_DIRECTORY,
  UNREPORTED_DIRECTORY,
} from './log.ts';
import { catchUp, describePending, notedRecord } from './pending-catalog.ts';
import type { CommitRecord, DataFile, DatasetState, PendingCommit } from './record.ts';
import { addCommit, type Summary } from './summary.ts';
import { refuseTablesAbove, refuseTablesIn } from './table-formats.ts';
import { checkDatasetsIn, describeUnfinished } from './unfinished.ts';

const PUBLISH_WAIT = { pauseMs: 250, timeoutMs: 5000 };

/** The state to plan a write on. Finishes an unfinished commit first, and clears away what dead runs left. */
export async function settleDataset(location: string): Promise<DatasetState> {
  const log = await Log.open(location);
  // Asked before the log's end is checked, so that whatever these runs committed is finished before their uploads go.
  const [abandoned, stored] = await Promise.all([
    log.store.abandonedRuns(),
    log.storedSummary(),
    refuseTablesAbove(location),
  ]);
  for (let { summary } = stored; ; summary = await finishAll(log, new Deadline())) {
    const listing = await log.listing();
    const keys = listing.map(({ key }) => key);
    refuseTablesIn(location, keys);
    await settlePending(log, listing);
    if (await log.record(summary.number + 1)) continue;
    for (const run of abandoned) await dropPending(run, [log]);
    return toState(location, summary, listing);
  }
}

/**
 * The state to read. Writes nothing: of a commit that is being published, it shows either all or nothing. A reader
 * of only some files says which, so that the tables and datasets beside them do not matter.
 */
export async function readDataset(
  location: string,
  isRead?: (key: string) => boolean,
): Promise<DatasetState> {
  const log = await Log.open(location);
  let [{ summary }] = await Promise.all([log.head(), refuseTablesAbove(location)]);
  const withdrawn = new Set<string>();
  const removed = new Map<string, string>();
  let judged: CommitRecord | undefined;
  for (;;) {
    const listing = await log.listing();
    const record = await log.record(summary.number + 1);
    const outcome = record && (await log.outcome(record.number));
    if (outcome?.published) for (const { key, etag } of record!.remove) removed.set(key, etag);
    else for (const { key } of record?.add ?? []) withdrawn.add(key);
    if (outcome) {
      [summary, judged] = [addCommit(summary, record, outcome), record];
      continue;
    }
    const keys = listing.map(({ key }) => key);
    const matters = (directory: string): boolean =>
      !isRead || keys.some((key) => key.startsWith(directory) && isDataKey(key) && isRead(key));
    refuseTablesIn(location, keys, matters);
    const below = await checkDatasetsIn(location, keys, matters);
    if (below.isOutdated) continue;
    const open = record ?? (keys.includes(MARKER) ? undefined : judged);
    const noteKey = keys.find((key) => key.startsWith(PENDING_DIRECTORY) && key.endsWith(PENDING_CATALOG));
    const noted = noteKey === undefined ? undefined : await notedRecord(log, noteKey);
    // Old files go only after an outcome, so without one the listing still had them all.
    const visible = listing.filter(({ key, etag }) => !withdrawn.has(key) && removed.get(key) !== etag);
    return {
      ...toState(location, summary, visible),
      unfinished: open ? describeUnfinished(location, open.run) : below.unfinished,
      catalogPending: noted && `${describePending(log, noted)} The next import into it tries again.`,
    };
  }
}

/** `readDataset` for whoever acts on the rows. It waits briefly for a publish, and refuses one that does not end. */
export async function readFinishedDataset(...request: Parameters<typeof readDataset>): Promise<DatasetState> {
  let unfinished: string | undefined;
  const finished = await poll(async () => {
    const state = await readDataset(...request);
    unfinished = state.unfinished;
    return !unfinished && state;
  }, PUBLISH_WAIT);
  if (!finished) throw new SluiceError('COMMIT_UNFINISHED', unfinished!, { transient: true });
  return finished;
}

async function settlePending(log: Log, listing: Entry[]): Promise<void> {
  for (const { key, modifiedMs } of listing.filter((entry) => entry.key.startsWith(PENDING_DIRECTORY))) {
    if (key.endsWith(PENDING_CATALOG)) await catchUp(log, key);
    else if (key.endsWith(DROPPING)) {
      const record = await notedRecord(log, key);
      if (record) await repair(log, record, new Deadline());
    } else await finishFork(await log.document<PendingCommit>(key));
    if (Date.now() - modifiedMs > ABANDONED_AFTER_MS && !(await log.head()).unfinished)
      await log.store.delete([key]);
  }
}

/** A pending commit may belong to a fork whose first branch has committed. */
async function finishFork(pending: PendingCommit | undefined): Promise<void> {
  if (!pending?.fork) return;
  const [{ location, base }] = pending.fork.branches;
  const first = await Log.open(location);
  const slot = await findLogSlot(first, pending.run, base);
  if ('record' in slot) await finishCommit(first, slot.record, new Deadline());
}

function toState(location: string, summary: Summary, listing: Entry[]): DatasetState {
  const known = new Map(summary.files.map((file) => [file.key, file]));
  const describe = (entry: Entry): DataFile => {
    const file = known.get(entry.key);
    if (file?.size !== entry.size) return entry;
    const layout = summary.layouts[file.layout];
    if (file.etag === entry.etag)
      return { ...entry, recorded: { rows: file.rows, layout, keyRange: file.keyRange } };
    return FORMATS[layout.format.name].selfDescribing ? entry : { ...entry, ifCopy: layout };
  };
  const files = listing.filter(({ key }) => isDataKey(key)).map(describe);
  const { number, layout, table, notes } = summary;
  const exists = files.length > 0 || listing.some(({ key }) => key === MARKER);
  const hasUnreported = listing.some(({ key }) => key.startsWith(UNREPORTED_DIRECTORY)) || undefined;
  const traced = traceFiles(summary, listing);
  return { location, number, layout, table, notes: { ...notes }, files, exists, hasUnreported, ...traced };
}

type Provenance = Pick<DatasetState, 'committed' | 'lost' | 'quarantined'>;

function traceFiles(summary: Summary, listing: Entry[]): Provenance {
  const entries = new Map(listing.map((entry) => [entry.key, entry]));
  const columns = summary.layouts.map(({ fields, partitions }) =>
    [...fields, ...partitions].map(({ name }) => name),
  );
  const found: Provenance = { committed: new Map(), lost: [], quarantined: [] };
  for (const { key, etag, size, rows, layout, origin: at } of summary.files) {
    const origin = at === undefined ? undefined : summary.origins?.[at];
    const committed = { commit: origin?.commit ?? 0, rows, origin: origin ?? {}, columns: columns[layout] };
    const entry = entries.get(key);
    if (!isDataKey(key)) {
      if (entry && rows > 0) found.quarantined.push({ ...committed, ...entry });
    } else if (entry?.size === size) found.committed.set(key, committed);
    else if (rows > 0) found.lost.push({ ...committed, key, etag });
  }
  return found;
}
