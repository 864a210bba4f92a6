// Chooses the checkpoint that a run goes on from. One holds only for the rows, and the dataset, that made it.
import { isDeepStrictEqual } from 'node:util';
import type { Origin, Selection } from '../../../dataset/record.ts';
import { setting, quoted, SluiceError } from '../../../support/errors.ts';
import type { Incremental } from '../../../job/schema.ts';
import { OR_RELOAD, RELOAD, TRUST } from '../../../dataset/reload-advice.ts';
import { compareValues, type Domain, goesBack, normalValue } from './check-column.ts';
import { type Checkpoint, readCheckpoints, type Span } from './checkpoint.ts';
import { filledFiles, type TargetState } from '../../../dataset/target-state.ts';
import { asksTheSame, covers, mayOverlap, wasWrittenBy } from './ownership.ts';

const OWN_TARGET = 'Give this run a target of its own, or change the job itself with job --update.';

export type Dataset = Pick<TargetState, 'location' | 'notes' | 'undone' | 'files' | 'committed' | 'lost'>;

/** A saved job's checkpoint as the home keeps it, for when its dataset has none. */
export interface Remembered {
  checkpoint: Checkpoint;
  /** The dataset that it was committed to. */
  location: string;
  /** The store that has copies of its lists. */
  lists: string;
}

export interface StartRequest {
  settings: Incremental;
  job?: string;
  /** The name of the note that holds this very job's checkpoint. */
  note: string;
  subject: string;
  selection: Selection;
  /** The columns that the job delivers. */
  columns: string[];
  domain: Domain;
  /** Whether the check column is the whole integer key. */
  unique: boolean;
  /** The job's own target first. */
  datasets: Dataset[];
  /** Whether every branch merges, so that a row may come twice. */
  merges: boolean;
  /** Whether the target stands for the whole source, as a merged dataset or a catalog table does. */
  isTable: boolean;
  /** Whether the job's directory changes with the date. */
  rotates: boolean;
  remembered?: Remembered;
}

export interface Start {
  reason: string;
  previous?: Checkpoint;
  /** The store of the lists of `previous`, if that is not the dataset. */
  lists?: string;
  /** The `--last-value` that counts. Null stands for the beginning. */
  asked?: string | null;
  /** The job has run before, but this dataset does not show it. */
  continued?: boolean;
  /** The job's last checkpoint here, even if it no longer holds. */
  own?: Checkpoint;
  /** The run leaves that checkpoint alone. */
  aside?: boolean;
  /** The notes of the checkpoints that the next one takes the place of. */
  replaces: string[];
  /** The checkpoints that stay. */
  others: Checkpoint[];
}

export type Spans = Record<'skipped' | 'reopened', Span[]>;

/** A script passes each run's last value to the next. That of a load which was rolled back would skip the load's rows. */
function withoutUndoneValue(request: StartRequest): StartRequest {
  const {
    settings,
    domain,
    note,
    datasets: [dataset],
  } = request;
  const asked = givenValue(settings, domain);
  const isUndone = dataset.undone?.some((notes) => readCheckpoints({ notes }).get(note)?.last === asked);
  const last = readCheckpoints(dataset).get(note)?.last;
  if (typeof asked !== 'string' || !isUndone || goesBack(domain, asked, last)) return request;
  return { ...request, settings: { ...settings, lastValue: undefined } };
}

export function chooseStart(given: StartRequest): Start {
  const request = withoutUndoneValue(given);
  const { settings, job, note, selection, datasets } = request;
  const checkpoints = readCheckpoints(datasets[0]);
  const named = [...checkpoints].find(([, each]) => job !== undefined && each.job === job);
  const isOneOff = Boolean(settings.saved?.oneOff);
  const isRelated = named && (!isOneOff || !named[1].selection || mayOverlap(named[1].selection, selection));
  const [key, own] = checkpoints.has(note) ? [note, checkpoints.get(note)] : isRelated ? named : [];
  const start = (chosen: Choice): Start => {
    const replaces = [...(key === undefined || chosen.aside ? [] : [key]), ...(chosen.replaces ?? [])];
    const others = [...checkpoints].filter(([name]) => !replaces.includes(name)).map(([, each]) => each);
    return { ...chosen, own, replaces: replaces.filter((name) => name !== note), others };
  };
  if (key === undefined || !own) {
    refuseLeadingFork(request);
    return start(withoutCheckpoint(request, checkpoints));
  }
  if (isOneOff) refuseFewerColumns(request, own);
  refuseLaggingFork(request, key, own);
  const isSame = own.selection
    ? own.subject === request.subject && asksTheSame(own.selection, selection)
    : key === note;
  return start(isSame ? fromCheckpoint(request, own) : afterChange(request, own));
}

type Choice = Omit<Start, 'replaces' | 'others'> & { replaces?: string[] };

function fromCheckpoint(request: StartRequest, own: Checkpoint): Choice {
  const { datasets, domain, isTable, merges, remembered, selection } = request;
  const [dataset] = datasets;
  const asked = askedNow(request);
  if (isTable && isEmptied(dataset, own)) {
    const reason = `The job's files are no longer in ${dataset.location}.`;
    return { reason, asked: asked !== null && goesBack(domain, asked, own.last) ? asked : undefined };
  }
  if (merges && own.selection && own.selection.source !== selection.source)
    return { reason: 'The job reads another server than before, so every row is merged again.' };
  // Run again into an earlier night's directory, a job must not bring what it has since put into later ones.
  const movesOn = !isTable && (own.continued || request.rotates || request.settings.saved?.elsewhere);
  if (
    movesOn &&
    remembered &&
    remembered.location !== dataset.location &&
    remembered.checkpoint.id === own.id
  )
    return fromMemory(request, remembered, asked);
  const also = asked === undefined || asked === own.last ? '' : `, and from its ${setting('last-value')}`;
  return { reason: `The job went on from its checkpoint${also}.`, previous: own, asked };
}

/** The job has the name of a checkpoint, but reads another table or filter, or goes by another column. */
function afterChange(request: StartRequest, own: Checkpoint): Choice {
  const { settings, job = '', datasets, merges, unique, selection, domain } = request;
  const asked = askedNow(request);
  const problem = `${datasets[0].location} holds the rows of job ${quoted(job)} up to ${own.last}, for another table, filter or check column.`;
  if (settings.saved?.oneOff) {
    const reason = "The overrides read other rows, so the job's checkpoint stays as it is.";
    if (merges) return { reason, asked, aside: true };
    throw refusal(`${problem} Appending other rows there would bring some of them twice.`, OWN_TARGET);
  }
  if (asked === undefined) {
    const wayOut = `${RELOAD} If the older rows are all there, say where to go on with ${setting('last-value')}.`;
    throw refusal(`${problem} Older rows that it asks for now would never come.`, wayOut);
  }
  const reason = `The job has changed, and started at its ${setting('last-value')}.`;
  if (!unique || own.subject !== request.subject || own.selection?.source !== selection.source)
    return { reason, asked };
  // The ids that the dataset holds are the same under any filter.
  const upTo =
    asked !== null && own.last !== null && compareValues(domain, own.last, asked) < 0 ? own.last : asked;
  return { reason, asked, previous: { ...own, skipped: upTo === null ? [] : [[null, upTo]] } };
}

function withoutCheckpoint(request: StartRequest, checkpoints: Map<string, Checkpoint>): Choice {
  const { settings, datasets, subject, selection, merges, isTable, unique, remembered, domain } = request;
  const [dataset] = datasets;
  const explicit = askedNow(request);
  const reached = remembered?.checkpoint.last ?? settings.saved?.reached;
  const repeatsReached = explicit === reached && remembered?.location === dataset.location;
  const goesOn = explicit === undefined || (repeatsReached && filledFiles(dataset).length === 0);
  if (reached !== undefined && isTable && goesOn)
    return { reason: `The job's checkpoint is no longer in ${dataset.location}.` };
  if (remembered && !isTable && !wasReplaced(dataset, remembered))
    return fromMemory(request, remembered, explicit);
  if (reached !== undefined && explicit === undefined) {
    const reason = 'The job went on from its latest run, although the directory has no checkpoint of it.';
    const isReloaded = filledFiles(dataset).some(({ committed }) =>
      covers(selection, committed?.origin.selection),
    );
    return isReloaded ? { reason } : { reason, asked: reached, continued: true };
  }

  const asked = givenValue(settings, domain);
  const alike = [...checkpoints].filter(([, other]) =>
    other.selection ? mayOverlap(other.selection, selection) : other.subject === subject,
  );
  if (asked === undefined && !merges && alike.length > 0 && dataset.files.length > 0) {
    const problem = `${dataset.location} was filled up to ${alike[0][1].last} by a job that names its server, table or filter otherwise.`;
    throw refusal(
      problem,
      `Say where this job starts with ${setting('last-value')}, so that no row comes twice.`,
    );
  }
  // Jobs on one key share their ids. Any others that are sure to meet would append the same rows, so one must end.
  const rivals = alike.filter(
    ([, other]) =>
      !merges &&
      other.selection?.source === selection.source &&
      !(unique && other.subject === subject && other.values?.floor === null),
  );
  const clashing = rivals.filter(
    ([, other]) => covers(selection, other.selection) || covers(other.selection!, selection),
  );
  const ahead = rivals
    .filter((rival) => !clashing.includes(rival))
    .map(([, other]) => other)
    .find((other) => other.subject === subject && other.last !== null && goesBack(domain, asked, other.last));
  if (ahead && !settings.trustCheckpoint && filledFiles(dataset).length > 0) {
    const problem = `${dataset.location} was filled up to ${ahead.last} with another query or filter, and some of those rows could come twice.`;
    const wayOut = `To go on after them, give that as ${setting('last-value')}. If this job reads none of them, ${TRUST}.`;
    throw refusal(problem, wayOut);
  }
  const reason =
    typeof asked === 'string'
      ? `The job has no checkpoint here, and started at its ${setting('last-value')}.`
      : 'The job has no checkpoint here yet.';
  return { reason, asked, replaces: clashing.map(([name]) => name) };
}

function fromMemory(request: StartRequest, remembered: Remembered, asked: Start['asked']): Choice {
  const { checkpoint, location, lists } = remembered;
  const { domain, subject, selection, settings, job = '' } = request;
  const isSame =
    checkpoint.subject === subject && (!checkpoint.selection || asksTheSame(checkpoint.selection, selection));
  if (asked !== undefined && (goesBack(domain, asked, checkpoint.last) || !isSame))
    return { reason: `The job started at its ${setting('last-value')}.`, asked };
  if (!isSame) {
    const problem = `Job ${quoted(job)} got up to ${checkpoint.last} with another table, filter or check column, so older rows that it asks for now would never come.`;
    throw refusal(problem, `Say where to go on with ${setting('last-value')}. ${OR_RELOAD}`);
  }
  if (asked === undefined && settings.saved?.oneOff && checkpoint.selection?.source !== selection.source) {
    const problem = `Job ${quoted(job)} got up to ${checkpoint.last} on another server, which may or may not have the same rows.`;
    throw refusal(problem, `If it has, give that as ${setting('last-value')}. ${OR_RELOAD}`);
  }
  const where =
    location === request.datasets[0].location
      ? 'although the directory no longer has its checkpoint'
      : `which wrote to ${location}`;
  const reason = `The job went on from its latest run, ${where}. ${setting('reload')} brings the earlier rows too.`;
  return { reason, previous: checkpoint, lists, asked, continued: true };
}

/** Whether a plain import has taken the place of the dataset that the job last wrote to. */
function wasReplaced(dataset: Dataset, { location }: Remembered): boolean {
  return location === dataset.location && filledFiles(dataset).some(({ committed }) => committed);
}

function isEmptied(dataset: Dataset, own: Checkpoint): boolean {
  const isOthers = (origin: Origin = {}): boolean =>
    origin.checkpoint !== undefined && !origin.mixed && !wasWrittenBy(origin, own);
  return (
    dataset.lost.some(({ origin }) => !isOthers(origin)) &&
    filledFiles(dataset).every(({ committed }) => isOthers(committed?.origin))
  );
}

function refuseLaggingFork({ datasets: [main, ...forks] }: StartRequest, key: string, own: Checkpoint): void {
  const lagging = forks.find(
    (fork) =>
      !isDeepStrictEqual(readCheckpoints(fork).get(key), own) ||
      isEmptied(fork, own) !== isEmptied(main, own),
  );
  if (!lagging) return;
  throw refusal(`The fork at ${lagging.location} does not hold the same rows as ${main.location}.`, RELOAD);
}

/** A fork that the job has filled, beside a target that it has not, would get other rows or the same ones again. */
function refuseLeadingFork({ datasets, job, note, remembered, settings }: StartRequest): void {
  const [main, ...forks] = datasets;
  const isOwn = ([name, each]: [string, Checkpoint]) =>
    name === note || (job !== undefined && each.job === job);
  if (remembered && !settings.saved?.oneOff) return;
  const leading = forks.find((fork) => [...readCheckpoints(fork)].some(isOwn));
  if (!leading) return;
  const problem = `The fork at ${leading.location} holds rows of this job that ${main.location} does not.`;
  const wayOut = settings.saved?.oneOff
    ? `For a run of other rows, give ${setting('stages')} a file whose forks are others, or none.`
    : RELOAD;
  throw refusal(problem, wayOut);
}

function refuseFewerColumns({ columns, datasets }: StartRequest, own: Checkpoint): void {
  const absent = own.columns?.find((name) => !columns.includes(name));
  if (absent === undefined) return;
  const problem = `The overrides leave out the column ${quoted(absent)}, so its values would be missing from ${datasets[0].location}.`;
  throw refusal(problem, OWN_TARGET);
}

/** A `--last-value` that was given for this very run. A saved job's own is only where it began. */
function askedNow({ settings, domain }: StartRequest): Start['asked'] {
  return settings.resume === false ? givenValue(settings, domain) : undefined;
}

function givenValue({ lastValue }: Incremental, domain: Domain): Start['asked'] {
  if (lastValue === undefined || /^(null)?$/i.test(lastValue.trim())) return undefined;
  // Scripts pass 0 to mean "from the beginning", whatever the column's type.
  if (domain === 'time' && /^'?0+(-00-00( 00:00:00(\.0+)?)?)?'?$/.test(lastValue.trim())) return null;
  const value = normalValue(domain, lastValue);
  if (value !== undefined) return value;
  const example = domain === 'time' ? "a time such as '2024-03-09 07:05:00'" : 'a number';
  throw refusal(
    `${setting('last-value')} ${quoted(lastValue)} does not suit the check column.`,
    `Give ${example}.`,
  );
}

function refusal(problem: string, wayOut: string): SluiceError {
  return new SluiceError('USAGE', problem, wayOut);
}

/** A `--last-value` above the last one skips what lies between. One inside a skipped span fetches the rest of it. */
export function respan(domain: Domain, { previous, asked }: Pick<Start, 'previous' | 'asked'>): Spans {
  const before = previous?.skipped ?? [];
  if (asked === undefined) return { skipped: before, reopened: [] };
  if (asked === null) return { skipped: [], reopened: before };
  const isBelow = (value: string | null): boolean =>
    value === null || compareValues(domain, value, asked) < 0;
  const isAbove = (value: string): boolean => compareValues(domain, value, asked) > 0;
  const skipped = before
    .filter(([from]) => isBelow(from))
    .map(([from, to]): Span => [from, isAbove(to) ? asked : to]);
  const reopened = before
    .filter(([, to]) => isAbove(to))
    .map(([from, to]): Span => [isBelow(from) ? asked : from, to]);
  const last = previous?.last ?? null;
  return { skipped: isBelow(last) ? [...skipped, [last, asked]] : skipped, reopened };
}
