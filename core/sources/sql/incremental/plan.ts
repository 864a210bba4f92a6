import type { Description, Session } from '../../../databases/database.ts';
import { joinWithAnd, findSourceColumn, noSuchColumn } from '../../../databases/source-sql.ts';
import { setting, quoted, SluiceError } from '../../../support/errors.ts';
import type { Incremental } from '../../../job/schema.ts';
import { openStore } from '../../../store/registry.ts';
import type { Store } from '../../../store/store.ts';
import { RELOAD } from '../../../dataset/reload-advice.ts';
import {
  describeCheckColumn,
  compareValues,
  type Domain,
  greatest,
  toPosition,
  UNDATED,
  valueAt,
} from './check-column.ts';
import { type Checkpoint, type IdList, readCheckpoints, type Span } from './checkpoint.ts';
import { joinWithOr } from './condition.ts';
import { gapConditions } from './gaps.ts';
import { checkIds, checkUnlisted, findFilledColumn } from './guards.ts';
import { type Held, loadHeld, toKnown } from './held.ts';
import { IdRuns } from './id-runs.ts';
import { chooseIdentity, integerKey, isHashable, isKey, readsClock } from './identity.ts';
import { type Increment, type Listing, orNull } from './increment.ts';
import { strangersDigest } from './ownership.ts';
import { SourceProbe } from './probe.ts';
import { Reconciler } from './reconcile.ts';
import { SEEN_DIRECTORY } from './seen.ts';
import { chooseStart, respan, type Start, type StartRequest } from './start.ts';
import type { LakeRows } from '../../source.ts';
import { planWindow, readClock } from './window.ts';

export interface IncrementRequest extends Omit<StartRequest, 'subject' | 'domain' | 'unique'> {
  /** Names the checkpoint, if this run begins one. */
  run: string;
  /** The last commit of the job's own target. */
  base: number;
  /** The checkpoints that a reload ends. */
  reloads?: string[];
  /** Whether the target must not exist, and no saved job remembers its runs. */
  isSingleUse: boolean;
  /** Whether any branch merges. */
  someMerge: boolean;
  /** The columns of the files, for a checkpoint that does not name its own. */
  storedColumns: string[];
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
  const check = checkColumnName(description, checkColumn);
  const absent = [...new Set([check, ...primaryKey])].filter(
    (name) => !fields.some((field) => field.name === name),
  );
  if (absent.length === 0) return description;
  return session.describe({ ...source, columns: [...fields.map(({ name }) => name), ...absent] });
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
  const { settings, selection, merges } = given;
  const { mode } = settings;
  const check = describeCheckColumn(description, checkColumnName(description, settings.checkColumn), mode);
  const {
    domain,
    field: { name: column },
  } = check;
  const probe = new SourceProbe(session, description, check, mode);
  // The bound is read before the open transactions are, so that whoever is not among them writes above it.
  const ends = mode === 'append' ? await probe.ends() : [];
  const unique =
    domain === 'number' && chooseIdentity(description, column, mode, Number(ends[1] ?? 0)) === 'ids';
  const request = {
    ...given,
    domain,
    unique,
    subject: `${selection.table ?? 'query'}.${column}`.toLowerCase(),
  };
  const [dataset] = request.datasets;

  const start = await planStart(probe, request);
  const { previous, asked } = start;
  const before = settings.trustCheckpoint ? undefined : previous?.samples;
  const samples = domain === 'number' ? await checkIds(probe, { ...request, ends, before }) : undefined;
  const spans = respan(domain, start);
  const { listing, last, clock, marks, open } = await planListing(probe, settings, start, ends[1]);
  const held = await planHeld(probe, request, start, listing, spans);
  const goesBack =
    merges &&
    asked !== undefined &&
    (asked === null || compareValues(domain, asked, previous?.last ?? asked) < 0);
  const repeats = goesBack || !isHashable(description.fields, held.identity);
  if (repeats) Object.assign(held, { identity: listing.identity, hasUndated: false });
  const known = await toKnown(
    held,
    { domain, location: dataset.location },
    { ...request, ...spans, repeats },
  );
  const from = goesBack
    ? asked
    : (greatest(domain, previous?.last, asked) ?? (asked === null ? null : held.absorbed) ?? null);
  const isFull = from === null && held.floor === undefined;
  const skipsUndated = await countsUndatedAsImported(probe, start, held, dataset.files.length > 0);
  const carried = (list: IdList | undefined): IdList =>
    list && !known.rewrite ? list : { files: [], floor: null };
  const absorbed = Math.max(
    previous?.absorbed ?? -Infinity,
    held.absorbed ? toPosition(domain, held.absorbed) : -Infinity,
  );
  return {
    ...listing,
    window: {
      ...listing.window,
      least: orNull(Math.max(previous?.floor ?? -Infinity, held.floor ?? -Infinity)),
    },
    load: isFull ? 'full' : 'increment',
    reason: held.reason ?? start.reason,
    from: held.restored.length > 0 ? (asked ?? null) : from,
    last,
    location: dataset.location,
    condition:
      isFull && mode === 'lastmodified'
        ? undefined
        : await planCondition(probe, listing, held, {
            from,
            upTo: mode === 'append' ? last : undefined,
            ...spans,
          }),
    // A directory that takes one run only may leave the next with nothing but the last value, which must then be exact.
    horizon: request.isSingleUse && !previous ? clock?.later : clock?.horizon,
    latest: clock?.later,
    known,
    counted:
      (mode === 'append' || (!merges && readsClock(description))) &&
      held.floor !== undefined &&
      !repeats &&
      !isKey(description, held.identity),
    oncePerKey:
      mode === 'append' &&
      !merges &&
      isKey(description, held.identity) &&
      (held.lists.undated.count > 0 || held.lists.seen.sorted(0)[0] === UNDATED),
    skipsUndated,
    notices: skipsUndated
      ? [
          `The rows that have no ${quoted(column)} now count as imported. Those that a run from this checkpoint finds will come.`,
        ]
      : [],
    note: start.aside ? undefined : request.note,
    replaces: start.replaces,
    outdated: start.aside
      ? []
      : [...(await ownLists(request, start)), ...held.restored].map(({ key, etag }) => ({ key, etag })),
    next: {
      ...labels(request, start),
      skipped: spans.skipped,
      values:
        domain === 'number'
          ? {
              ...carried(known.values),
              unlisted:
                held.changed && held.unlisted !== undefined
                  ? held.unlisted + held.lists.values.unlisted
                  : held.unlisted,
            }
          : undefined,
      undated: { ...carried(known.undated), key: listing.undatedKey },
      samples,
      marks,
      open,
      absorbed: orNull(absorbed) ?? undefined,
      strangers:
        (dataset.lost.length > held.restored.length && previous?.strangers) || strangersDigest(dataset),
    },
  };
}

type Request = IncrementRequest & StartRequest;

async function planStart(probe: SourceProbe, request: Request): Promise<Start> {
  const { reloads, datasets, note, someMerge, merges, columns, storedColumns } = request;
  if (reloads) {
    const others = [...readCheckpoints(datasets[0])].flatMap(([name, other]) =>
      reloads.includes(name) ? [] : other,
    );
    return {
      reason: `${setting('reload')} was given.`,
      replaces: reloads.filter((name) => name !== note),
      others,
    };
  }
  const start = chooseStart(request);
  const { previous } = start;
  const filled =
    someMerge &&
    previous &&
    (await findFilledColumn(probe, previous, { now: columns, before: previous.columns ?? storedColumns }));
  if (!filled) return start;
  const problem = `The column ${quoted(filled)} is new, and has values in rows that were imported without it`;
  if (merges)
    return {
      ...start,
      previous: undefined,
      asked: undefined,
      reason: `${problem}, so every row is merged again.`,
    };
  throw new SluiceError(
    'SCHEMA_CHANGED',
    `${problem}. One branch appends, so they cannot be merged again.`,
    RELOAD,
  );
}

/** How far the run reads, and what it lists for the next. */
async function planListing(
  probe: SourceProbe,
  settings: Incremental,
  { previous, asked }: Start,
  highest: string | undefined,
) {
  const { description, check } = probe;
  const {
    domain,
    field: { name: column },
  } = check;
  const reached = greatest(domain, previous?.last, asked, highest);
  const identity = chooseIdentity(description, column, settings.mode, toPosition(domain, reached ?? '0'));
  // Every gap between ids is read again, so they need no window.
  const activity = identity === 'ids' ? undefined : await probe.activity();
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
  { skipped, reopened }: ReturnType<typeof respan>,
): Promise<Held> {
  const { unique, merges, subject, selection, datasets, reloads } = request;
  const siblings = start.others.filter(
    (other) => unique && !merges && other.subject === subject && other.selection?.source === selection.source,
  );
  const held = await loadHeld(start, datasets[0].location, listing, siblings);
  if (!merges && !reloads) {
    const hasUndatedRows = async () => probe.check.mayBeUndated && probe.hasRows(probe.bounds.undated());
    await new Reconciler(
      { ...request, start, reopened, listing, fields: probe.description.fields, hasUndatedRows },
      held,
    ).run();
  }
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
  { session, description, check, bounds }: SourceProbe,
  { column, domain, identity, undatedKey }: Listing,
  { floor, lists, hasUndated, identity: before }: Held,
  {
    from,
    upTo,
    skipped,
    reopened,
  }: { from: string | null; upTo?: string | null } & ReturnType<typeof respan>,
): Promise<string> {
  const wanted = [bounds.above(from), ...reopened.map((span) => bounds.inside(span))];
  if (floor !== undefined && from !== null) {
    if (identity !== 'ids' || before !== 'ids') {
      const window = bounds.from(orNull(floor));
      // PostgreSQL would count and scan the rows of two overlapping arms twice.
      wanted.splice(0, floor <= toPosition(domain, from) ? 1 : 0, window);
    }
    const known = withSkipped(domain, [lists.values, lists.shared], skipped);
    if (known)
      wanted.push(
        ...(await gapConditions(session, description, { column, known, high: toPosition(domain, from) })),
      );
  }
  const limit = upTo === undefined ? [] : [upTo === null ? '1 = 0' : bounds.upTo(upTo)];
  const dated = [joinWithOr(wanted), ...limit, ...bounds.outside(skipped)].join(' AND ');
  if (!check.mayBeUndated) return dated;
  const within = bounds.undated();
  const byKey = undatedKey !== undefined && hasUndated && lists.undated.count > 0;
  const gaps = byKey
    ? joinWithOr(
        await gapConditions(session, description, {
          column: undatedKey,
          known: lists.undated,
          high: Infinity,
          within,
        }),
      )
    : undefined;
  return joinWithOr([`(${dated})`, `(${joinWithAnd(within, gaps)})`]);
}

/** The ids that need no reading. */
function withSkipped(domain: Domain, [own, shared]: IdRuns[], skipped: Span[]): IdRuns | undefined {
  if (domain !== 'number') return undefined;
  const known = new IdRuns(Infinity);
  known.floor = own.floor;
  known.append(own);
  known.append(shared);
  for (const [from, to] of skipped) {
    const [first, last] = [from === null ? -Infinity : Math.floor(Number(from)) + 1, Math.floor(Number(to))];
    if (first <= last) known.push(first, last);
  }
  return known.settle();
}

/** A first `--last-value` passes over the undated rows too, unless it merely says "from the beginning". */
async function countsUndatedAsImported(
  probe: SourceProbe,
  { previous, asked }: Start,
  held: Held,
  hasFiles: boolean,
): Promise<boolean> {
  if (held.undatedInDoubt) return true;
  if (previous || typeof asked !== 'string' || hasFiles || !probe.check.mayBeUndated) return false;
  return (await probe.hasRows(probe.bounds.undated())) && probe.hasRows(probe.bounds.inside([null, asked]));
}

/** What says whose the next checkpoint is. */
function labels(
  { settings, job, run, subject, selection, columns, base }: Request,
  { own, previous, continued }: Start,
) {
  const before = previous ?? own;
  return {
    id: before?.id ?? run,
    upgraded: before?.upgraded,
    job: (settings.saved?.oneOff ? undefined : job) ?? before?.job,
    subject,
    selection,
    columns,
    base,
    continued: continued || previous?.continued || undefined,
  } satisfies Partial<Checkpoint>;
}

/** The dataset's lists that no other job's note names, such as those whose checkpoint an overwrite has cleared. */
async function ownLists({ datasets: [{ location, notes }], note }: Request, { replaces }: Start) {
  const named = JSON.stringify(
    Object.entries(notes).filter(([name]) => name !== note && !replaces.includes(name)),
  );
  const lists = await (await openStore(location)).list(SEEN_DIRECTORY);
  return lists.filter(({ key }) => !named.includes(JSON.stringify(key)));
}
