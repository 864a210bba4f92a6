import { ABANDONED_AFTER_MS } from '../store/keys.ts';
import type { Entry } from '../store/store.ts';
import { Clock } from './clock.ts';
import { findPlace } from './conflicts.ts';
import { dropDrafts, finishAll, finishCommit } from './finish.ts';
import { type Draft, isDataKey, Log, MARKER, PENDING_DIRECTORY } from './log.ts';
import type { DataFile, DatasetState } from './record.ts';
import { addCommit, type Summary } from './summary.ts';

/** The state to plan a write on. Finishes an unfinished commit first, and clears away what dead runs left. */
export async function settleDataset(location: string): Promise<DatasetState> {
  const log = await Log.open(location);
  // Asked before the log's end is checked, so that whatever these runs committed is finished before their uploads go.
  const [abandoned, stored] = await Promise.all([log.store.abandonedRuns(), log.storedSummary()]);
  for (let { summary } = stored; ; summary = await finishAll(log, new Clock())) {
    const listing = await log.listing();
    await settlePending(log, listing);
    if (await log.record(summary.number + 1)) continue;
    for (const run of abandoned) await dropDrafts(run, [log]);
    return toState(location, summary, listing);
  }
}

/** The state to read. Writes nothing: of a commit that is being published, it shows either all or nothing. */
export async function readDataset(location: string): Promise<DatasetState> {
  const log = await Log.open(location);
  let { summary } = await log.head();
  const withdrawn = new Set<string>();
  const removed = new Map<string, string>();
  for (;;) {
    const listing = await log.listing();
    const record = await log.record(summary.number + 1);
    const verdict = record && (await log.verdict(record.number));
    if (verdict?.published) for (const { key, etag } of record!.remove) removed.set(key, etag);
    else for (const { key } of record?.add ?? []) withdrawn.add(key);
    // Old files go only after a verdict, so without one the listing still had them all.
    if (!verdict) {
      const visible = listing.filter(({ key, etag }) => !withdrawn.has(key) && removed.get(key) !== etag);
      return toState(location, summary, visible);
    }
    summary = addCommit(summary, record, verdict);
  }
}

/** A draft here may belong to a fork whose first branch has committed. */
async function settlePending(log: Log, listing: Entry[]): Promise<void> {
  for (const { key, modifiedMs } of listing.filter((entry) => entry.key.startsWith(PENDING_DIRECTORY))) {
    const draft = await log.document<Draft>(key);
    if (draft?.fork) {
      const [{ location, base }] = draft.fork.branches;
      const first = await Log.open(location);
      const place = await findPlace(first, draft.run, base);
      if ('record' in place) await finishCommit(first, place.record, new Clock());
    }
    if (Date.now() - modifiedMs > ABANDONED_AFTER_MS && !(await log.head()).unfinished)
      await log.store.delete([key]);
  }
}

function toState(location: string, summary: Summary, listing: Entry[]): DatasetState {
  const known = new Map(summary.files.map((file) => [file.key, file]));
  const describe = (entry: Entry): DataFile => {
    const file = known.get(entry.key);
    if (file?.size !== entry.size) return entry;
    const layout = summary.layouts[file.layout];
    if (file.etag === entry.etag)
      return { ...entry, recorded: { rows: file.rows, layout, keyRange: file.keyRange } };
    return ['text', 'sequencefile'].includes(layout.format.name) ? { ...entry, ifCopy: layout } : entry;
  };
  const files = listing.filter(({ key }) => isDataKey(key)).map(describe);
  const { number, layout, table, notes } = summary;
  const exists = files.length > 0 || listing.some(({ key }) => key === MARKER);
  return {
    location,
    number,
    layout,
    table,
    notes: { ...notes },
    files,
    exists,
    ...provenance(summary, listing),
  };
}

function provenance(
  summary: Summary,
  listing: Entry[],
): Pick<DatasetState, 'committed' | 'lost' | 'quarantined'> {
  const entries = new Map(listing.map((entry) => [entry.key, entry]));
  const columns = summary.layouts.map(({ fields, partitions }) =>
    [...fields, ...partitions].map(({ name }) => name),
  );
  const found: ReturnType<typeof provenance> = { committed: new Map(), lost: [], quarantined: [] };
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
