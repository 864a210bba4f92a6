import type { Description, Session } from '../../../databases/database.ts';
import { joinWithAnd, findSourceColumn, noSuchColumn } from '../../../databases/source-sql.ts';
import { setting, quoted, SluiceError } from '../../../support/errors.ts';
import type { Incremental } from '../../../job/schema.ts';
import { openStore } from '../../../store/registry.ts';
import type { Store } from '../../../store/store.ts';
import type { TargetState } from '../../../dataset/target-state.ts';
import { RELOAD } from '../../../dataset/reload-advice.ts';
import { describeCheckColumn, goesBack, greatest, toPosition, UNDATED, valueAt } from './check-column.ts';
import { type Checkpoint, type IdList, readCheckpoints, type Span } from './checkpoint.ts';
import { joinWithOr } from './condition.ts';
import { gapConditions } from './gaps.ts';
import { checkIds, checkUnlisted, findFilledColumn } from './guards.ts';
import { type Held, loadHeld, toKnown } from './held.ts';
import { IdRuns } from './id-runs.ts';
import { chooseIdentity, integerKey, isHashable, isKey, readsClock } from './identity.ts';
import { type Increment, type Known, type Listing, orNull } from './increment.ts';
import { strangersDigest } from './ownership.ts';
import { SourceProbe } from './probe.ts';
import { Reconciler } from './reconcile.ts';
import { SEEN_DIRECTORY } from './seen.ts';
import { chooseStart, respan, type Spans, type Start, type StartRequest } from './start.ts';
import type { LakeRows } from '../../source.ts';
import { planWindow, readActivity, readClock } from './window.ts';

export interface IncrementRequest extends Omit<StartRequest, 'subject' | 'domain' | 'unique'> {
  /** Names the checkpoint, if this run begins one. */
  run: string;
  datasets: TargetState[];
  /** The checkpoints that a reload ends. */
  reloads?: string[];
  /** Whether the target must not exist, and no saved job remembers its runs. */
  isSingleUse: boolean;
  /** Those of `columns` that a target does not have. */
  absent: string[];
  lake: LakeRows;
  isHidden(column: string): boolean;
  /** Takes the lists that only this run needs. Absent in a dry run. */
  scratch?: Store;
}

/** The description with the check column and the primary key at its end, if `--columns` left them out. */
export async function withKeyColumns(
  session: Session,
  description: Description,
  { checkColumn }: Incremental,
): Promise<Description> {
  const { fields, primaryKey, source } = description;
  const names = fields.map(({ name }) => name);
  const columns = new Set([checkColumnName(description, checkColumn), ...primaryKey]);
  const absent = [...columns].filter((name) => !names.includes(name));
  return absent.length === 0 ? description : session.describe({ ...source, columns: [...names, ...absent] });
}

function checkColumnName(description: Description, typed: string): string {
  const name = findSourceColumn(description, typed);
  if (name === undefined)
    throw noSuchColumn(description.columns, typed, setting('check-column'), description.label);
  return name;
}

/** Works out which rows a run reads, and what it must remember of them. */
export async function planIncrement(
  session: Session,
  description: Description,
  given: IncrementRequest,
): Promise<Increment> {
  const { settings, selection, merges, isHidden, scratch } = given;
  const { mode } = settings;
  const check = describeCheckColumn(description, checkColumnName(description, settings.checkColumn), mode);
  const { domain, column } = check;
  const probe = new SourceProbe(session, description, check, mode);
  // The bound is read before the open transactions are, so that whoever is not among them writes above it.
  const ends = mode === 'append' ? await probe.ends() : [];
  const unique =
    domain === 'number' && chooseIdentity(description, column, mode, Number(ends[1] ?? 0)) === 'ids';
  const subject = `${selection.table ?? 'query'}.${column}`.toLowerCase();
  const request = { ...given, domain, unique, subject };
  const [{ location, files }] = request.datasets;

  const start = await planStart(probe, request);
  const { previous, asked } = start;
  const before = settings.trustCheckpoint ? undefined : previous?.samples;
  const samples = domain === 'number' ? await checkIds(probe, { ends, before, isHidden }) : undefined;
  const spans = respan(domain, start);
  const { listing, last, clock, marks, open } = await planListing(probe, settings, start, ends[1]);
  const held = await planHeld(probe, request, start, listing, spans);
  const mergesAgain = merges && goesBack(domain, asked, previous?.last);
  const repeats = mergesAgain || !isHashable(description.fields, held.identity);
  if (repeats) Object.assign(held, { identity: listing.identity, hasUndated: false });
  const known = await toKnown(held, domain, location, { repeats, reopened: spans.reopened, scratch });
  const reached = greatest(domain, previous?.last, asked) ?? (asked === null ? null : held.absorbed);
  const from = (mergesAgain ? asked : reached) ?? null;
  const isFull = from === null && held.floor === undefined;
  const skipsUndated = held.undatedInDoubt || (files.length === 0 && (await passesOverUndated(probe, start)));
  const range = { from, upTo: mode === 'append' ? last : undefined, ...spans };
  const least = orNull(Math.max(previous?.floor ?? -Infinity, held.floor ?? -Infinity));
  const isKeyed = isKey(description, held.identity);
  const mayChange = mode === 'append' || (!merges && readsClock(description));
  const notice = `The rows that have no ${quoted(column)} now count as imported. Those that a run from this checkpoint finds will come.`;
  return {
    ...listing,
    window: { ...listing.window, least },
    load: isFull ? 'full' : 'increment',
    reason: held.reason ?? start.reason,
    from: held.restored.length > 0 ? (asked ?? null) : from,
    last,
    location,
    condition:
      isFull && mode === 'lastmodified' ? undefined : await planCondition(probe, listing, held, range),
    // A directory that takes one run only may leave the next with nothing but the last value, which must then be exact.
    horizon: request.isSingleUse && !previous ? clock?.later : clock?.horizon,
    latest: clock?.later,
    known,
    counted: mayChange && held.floor !== undefined && !repeats && !isKeyed,
    oncePerKey: mode === 'append' && !merges && isKeyed && listsUndated(held),
    skipsUndated,
    notices: skipsUndated ? [notice] : [],
    note: start.aside ? undefined : request.note,
    replaces: start.replaces,
    outdated: start.aside ? [] : await listOutdated(request, start, held),
    next: {
      ...carryOver(request, start, listing, held, known),
      skipped: spans.skipped,
      samples,
      marks,
      open,
    },
  };
}

type Request = IncrementRequest & Pick<StartRequest, 'subject' | 'domain' | 'unique'>;

function listsUndated({ lists }: Held): boolean {
  return lists.undated.count > 0 || lists.seen.sorted(0)[0] === UNDATED;
}

async function planStart(probe: SourceProbe, request: Request): Promise<Start> {
  const { reloads, datasets, note, merges, columns } = request;
  if (reloads) {
    const others = [...readCheckpoints(datasets[0])].flatMap(([name, other]) =>
      reloads.includes(name) ? [] : other,
    );
    const replaces = reloads.filter((name) => name !== note);
    return { reason: `${setting('reload')} was given.`, replaces, others };
  }
  const start = chooseStart(request);
  const { previous } = start;
  if (!previous || !datasets.some((target) => target.merges)) return start;
  const mergeAgain = (cause: string): Start => ({
    ...start,
    previous: undefined,
    asked: undefined,
    reason: `${cause}, so every row is merged again.`,
  });
  if (merges && previous.keepsVersions)
    return mergeAgain('The job has kept every version of a row until now');
  const delivered =
    previous.columns ?? datasets.flatMap((each) => [...each.columns, ...datasets[0].partitions]);
  // Another engine may have dropped or renamed a table's column.
  const before = delivered.filter((name) => !request.absent.includes(name));
  const filled = await findFilledColumn(probe, previous, { now: columns, before });
  if (!filled) return start;
  const problem = `The column ${quoted(filled)} is new, and has values in rows that were imported without it`;
  if (merges) return mergeAgain(problem);
  const obstacle = 'One branch appends, so they cannot be merged again.';
  throw new SluiceError('SCHEMA_CHANGED', `${problem}. ${obstacle}`, RELOAD);
}

/** How far the run reads, and what it lists for the next. */
async function planListing(probe: SourceProbe, settings: Incremental, start: Start, highest?: string) {
  const { session, description, check } = probe;
  const { domain, column } = check;
  const { previous, asked } = start;
  const reached = greatest(domain, previous?.last, asked, highest);
  const identity = chooseIdentity(description, column, settings.mode, toPosition(domain, reached ?? '0'));
  // Every gap between ids is read again, so they need no window.
  const activity = identity === 'ids' ? undefined : await readActivity(session);
  const clock = activity && settings.mode === 'lastmodified' ? readClock(check, activity) : undefined;
  const last = greatest(domain, reached, clock && valueAt(domain, clock.earlier));
  const top = last === null ? null : toPosition(domain, last);
  const { marks, open, ...window } = activity
    ? planWindow(check, last, activity, previous, settings.overlapSeconds)
    : { required: top, wanted: top, marks: [], open: {} };
  const undatedKey = check.mayBeUndated ? integerKey(description) : undefined;
  const listing: Listing = { column, domain, identity, undatedKey, window: { ...window, least: null }, top };
  return { listing, last, clock, marks, open };
}

async function planHeld(
  probe: SourceProbe,
  request: Request,
  start: Start,
  listing: Listing,
  { skipped, reopened }: Spans,
): Promise<Held> {
  const { unique, merges, subject, selection, datasets, reloads, settings, lake } = request;
  const siblings = start.others.filter(
    (other) => unique && !merges && other.subject === subject && other.selection?.source === selection.source,
  );
  const held = await loadHeld(start, datasets[0].location, listing, siblings);
  if (!merges && !reloads)
    await new Reconciler(
      { settings, selection, datasets, start, reopened, listing, probe, lake },
      held,
    ).run();
  const { values } = held.lists;
  const stored = start.previous?.values ? start.previous.values.unlisted : 0;
  held.unlisted = values.floor === -Infinity ? 0 : stored;
  if (listing.identity === 'ids' && values.floor > -Infinity && stored !== undefined) {
    // Deleted rows are forgotten, or each would hide one that comes late.
    held.unlisted =
      (await checkUnlisted(probe, values.floor, stored + values.unlisted, skipped)) - values.unlisted;
  }
  return held;
}

/** The rows above `from`, and wherever else one may have appeared: in the window, in a gap, or with no check value. */
async function planCondition(
  probe: SourceProbe,
  { column, domain, identity, undatedKey }: Listing,
  { floor, lists, hasUndated, identity: before }: Held,
  { from, upTo, skipped, reopened }: Spans & { from: string | null; upTo?: string | null },
): Promise<string> {
  const { check, bounds } = probe;
  const wanted = [bounds.above(from), ...reopened.map((span) => bounds.inside(span))];
  if (floor !== undefined && from !== null) {
    const high = toPosition(domain, from);
    if (identity !== 'ids' || before !== 'ids') {
      // PostgreSQL would count and scan the rows of two overlapping arms twice.
      wanted.splice(0, floor <= high ? 1 : 0, bounds.from(orNull(floor)));
    }
    if (domain === 'number')
      wanted.push(...(await gapConditions(probe, column, withSkipped(lists, skipped), high)));
  }
  const limit = upTo === undefined ? [] : [upTo === null ? '1 = 0' : bounds.upTo(upTo)];
  const dated = [joinWithOr(wanted), ...limit, ...bounds.outside(skipped)].join(' AND ');
  if (!check.mayBeUndated) return dated;
  const within = bounds.undated();
  const byKey = undatedKey !== undefined && hasUndated && lists.undated.count > 0;
  const gaps = byKey ? await gapConditions(probe, undatedKey, lists.undated, Infinity, within) : undefined;
  return joinWithOr([`(${dated})`, `(${joinWithAnd(within, gaps && joinWithOr(gaps))})`]);
}

/** The ids that need no reading. */
function withSkipped({ values, shared }: Held['lists'], skipped: Span[]): IdRuns {
  const known = new IdRuns(Infinity);
  known.floor = values.floor;
  known.append(values);
  known.append(shared);
  for (const [from, to] of skipped) {
    const [first, last] = [from === null ? -Infinity : Math.floor(Number(from)) + 1, Math.floor(Number(to))];
    if (first <= last) known.push(first, last);
  }
  return known.settle();
}

/** A first `--last-value` passes over the undated rows too, unless it merely says "from the beginning". */
async function passesOverUndated(probe: SourceProbe, { previous, asked }: Start): Promise<boolean> {
  if (previous || typeof asked !== 'string') return false;
  return (await probe.hasUndatedRows()) && probe.hasRows(probe.bounds.inside([null, asked]));
}

/** Whose the next checkpoint is, and what it keeps of the last. */
function carryOver(request: Request, start: Start, { undatedKey }: Listing, held: Held, known: Known) {
  const { settings, job, run, subject, selection, columns, domain } = request;
  const [dataset] = request.datasets;
  const { own, previous, continued } = start;
  const before = previous ?? own;
  const carried = (list?: IdList): IdList => (list && !known.rewrite ? list : { files: [], floor: null });
  const dropped = held.changed ? held.lists.values.unlisted : 0;
  const unlisted = held.unlisted === undefined ? undefined : held.unlisted + dropped;
  const absorbed = held.absorbed ? toPosition(domain, held.absorbed) : -Infinity;
  return {
    id: before?.id ?? run,
    upgraded: before?.upgraded,
    job: (settings.saved?.oneOff ? undefined : job) ?? before?.job,
    subject,
    selection,
    columns,
    keepsVersions: (settings.mode === 'lastmodified' && !request.merges) || undefined,
    base: dataset.number,
    continued: continued || previous?.continued || undefined,
    values: domain === 'number' ? { ...carried(known.values), unlisted } : undefined,
    undated: { ...carried(known.undated), key: undatedKey },
    absorbed: orNull(Math.max(previous?.absorbed ?? -Infinity, absorbed)) ?? undefined,
    strangers:
      (dataset.lost.length > held.restored.length && previous?.strangers) || strangersDigest(dataset),
  } satisfies Partial<Checkpoint>;
}

/** The restored files, and the lists that no other job's note names, such as those of a checkpoint that was cleared. */
async function listOutdated({ datasets: [{ location, notes }], note }: Request, start: Start, held: Held) {
  const others = Object.entries(notes).filter(([name]) => name !== note && !start.replaces.includes(name));
  const named = JSON.stringify(others);
  const lists = await (await openStore(location)).list(SEEN_DIRECTORY);
  const own = lists.filter(({ key }) => !named.includes(JSON.stringify(key)));
  return [...own, ...held.restored].map(({ key, etag }) => ({ key, etag }));
}
