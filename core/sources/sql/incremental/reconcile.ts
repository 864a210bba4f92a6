// An append must not bring a row twice. Where the files and the checkpoint have parted, the files are the truth.
import type { Committed, DataFile } from '../../../dataset/record.ts';
import type { LakeRows } from '../../source.ts';
import { setting, SluiceError } from '../../../support/errors.ts';
import { OR_RELOAD, RELOAD, TRUST } from '../../../dataset/reload-advice.ts';
import { compareValues, goesBack, greatest, toPosition, UNDATED, valueAt } from './check-column.ts';
import type { Span } from './checkpoint.ts';
import type { Held } from './held.ts';
import { isHashable } from './identity.ts';
import type { Listing } from './increment.ts';
import { filledFiles } from '../../../dataset/target-state.ts';
import { asksTheSame, mayOverlap, strangersDigest, wasWrittenBy } from './ownership.ts';
import type { SourceProbe } from './probe.ts';
import type { Dataset, Start, StartRequest } from './start.ts';
import { greatestIn, survey, type Survey } from './survey.ts';
import { adoptionWindow } from './window.ts';

interface ReconcileRequest extends Pick<StartRequest, 'settings' | 'selection' | 'datasets'> {
  start: Start;
  reopened: Span[];
  /** What this run will list. */
  listing: Listing;
  probe: SourceProbe;
  lake: LakeRows;
}

type Placed = { file: DataFile; committed?: Committed };

const toFiles = (placed: Placed[]): DataFile[] => placed.map(({ file }) => file);

export class Reconciler {
  /** The job's files; those of plain imports from its source; and those that may be from anywhere. */
  readonly #own: Placed[] = [];
  readonly #plain: Placed[] = [];
  readonly #unknown: Placed[] = [];

  constructor(
    private readonly request: ReconcileRequest,
    private readonly held: Held,
  ) {
    for (const placed of filledFiles(request.datasets[0])) this.#classify(placed.committed)?.push(placed);
  }

  async run(): Promise<void> {
    await this.#refuseUnknownRows();
    await this.#rehash();
    await this.#absorb();
    await this.#restore();
    await this.#listUndated();
  }

  #classify(committed: Committed | undefined): Placed[] | undefined {
    const { start, selection } = this.request;
    const { previous, others, lists } = start;
    if (!committed) return this.#unknown;
    const { origin, commit } = committed;
    if (previous && wasWrittenBy(origin, previous)) return this.#own;
    if (others.some((other) => wasWrittenBy(origin, other))) return undefined;
    if (origin.selection?.source !== selection.source)
      return !origin.selection || mayOverlap(origin.selection, selection) ? this.#unknown : undefined;
    return previous && !lists && commit <= (previous.base ?? 0) ? this.#own : this.#plain;
  }

  /** Files of unknown origin may hold the job's rows, as after Sqoop, or after the log was lost. */
  async #refuseUnknownRows(): Promise<void> {
    const { start, reopened, listing, lake, datasets, settings } = this.request;
    const { previous, asked, others, continued } = start;
    if (previous && !continued && reopened.length === 0) return;
    const from = reopened.length > 0 ? asked : (asked ?? previous?.last ?? asked);
    // Given a start, the user answers for all files but those that may well be the job's own.
    const suspects = this.#unknown.filter(
      ({ file, committed }) =>
        from === undefined || (others.length === 0 && !committed?.origin.selection && lake.inScope(file)),
    );
    if (suspects.length === 0) {
      if (from !== undefined || this.#plain.length > 0) return;
      if (datasets.slice(1).every((fork) => filledFiles(fork).length === 0)) return;
      const problem = `A fork holds rows that ${datasets[0].location} does not, and they would come twice.`;
      throw new SluiceError('USAGE', problem, RELOAD);
    }
    const files = toFiles([...suspects, ...(from === undefined ? this.#plain : [])]);
    const most = await greatestIn(lake, files, listing);
    if (most === null || (most === undefined && from !== undefined)) return;
    const order =
      most === undefined || typeof from !== 'string' ? 1 : compareValues(listing.domain, most, from);
    if (order > 0 || (order === 0 && settings.mode === 'lastmodified')) throw this.#needsValue(most);
  }

  #needsValue(most: string | null | undefined): SluiceError {
    const { datasets, settings, listing } = this.request;
    const next =
      most && settings.mode === 'lastmodified' ? valueAt('time', toPosition('time', most) + 1) : most;
    const spelled = listing.domain === 'time' ? `'${next}'` : `${next}`;
    const problem = `${datasets[0].location} holds rows${most ? ` up to ${most}` : ''} that no checkpoint of this job accounts for, and they would come twice.`;
    const wayOut = `To go on after them, give ${next ? setting('last-value', spelled) : `${setting('last-value')} with their greatest check value`}.`;
    const elsewhere = 'If they are from another table, give this job a directory or a partition of its own.';
    return new SluiceError('USAGE', problem, `${wayOut} ${OR_RELOAD} ${elsewhere}`);
  }

  /** After a hashed column is dropped, the window is listed again from the files, by the columns that are left. */
  async #rehash(): Promise<void> {
    const { probe, listing, settings } = this.request;
    if (isHashable(probe.description.fields, this.held.identity)) return;
    this.held.identity = listing.identity;
    const { seen } = this.held.lists;
    if (seen.count === 0) return;
    const undated = seen.sorted(0)[0] === UNDATED;
    const from = this.held.floor ?? -Infinity;
    const isElsewhere = this.#isElsewhere(from, undated);
    const found = isElsewhere ? undefined : await this.#survey(this.#filesFrom(from, undated), from);
    const newest = seen.greatest(0);
    seen.length = 0;
    if (found) return this.#take(found);
    if (!settings.trustCheckpoint) {
      const problem =
        'A column by which recent rows are recognised was dropped or has another type, and the files cannot tell which of them were imported.';
      const wayOut = `${RELOAD} To give up the rows that came late since the last run, ${TRUST}.`;
      throw new SluiceError('SCHEMA_CHANGED', problem, wayOut);
    }
    if (newest > UNDATED) this.held.floor = this.#justAbove(newest);
    this.held.hasUndated &&= !undated;
    this.held.changed = true;
  }

  /** Takes account of the rows that plain imports have brought since the checkpoint, or before there was one. */
  async #absorb(): Promise<void> {
    if (this.#plain.length === 0) return;
    const { start, settings, selection, listing, datasets, lake } = this.request;
    const { previous, asked } = start;
    const files = toFiles(this.#plain);
    const origins = this.#plain.map(({ committed }) => committed!.origin);
    const isAdopted = !previous && asked === undefined;
    // What is left out for the job's own target is left out for its forks too.
    const forksAgree = datasets.slice(1).every(({ committed }) => {
      const runs = new Set([...committed.values()].map(({ origin }) => origin.startedMs));
      return origins.every(({ startedMs }) => runs.has(startedMs));
    });
    // Only ids can say which rows another filter has left out.
    const isWhole =
      this.held.identity === 'ids' || origins.every((origin) => asksTheSame(origin.selection!, selection));
    const from =
      this.held.floor ?? (typeof asked === 'string' ? toPosition(listing.domain, asked) : -Infinity);
    const startedMs = origins.reduce((least, origin) => Math.min(least, origin.startedMs ?? least), Infinity);
    const window = isAdopted ? adoptionWindow(listing.domain, startedMs, settings.overlapSeconds) : undefined;
    const found = forksAgree && (isWhole || !isAdopted) ? await this.#survey(files, from, window) : undefined;
    if (found) {
      this.held.floor ??= found.floor;
      this.held.hasUndated ||= !previous && this.#unknown.length === 0;
      this.held.absorbed = found.greatest;
      if (isAdopted) this.held.reason = 'The job went on after the rows that an earlier import had brought.';
      return this.#take(found);
    }
    if (previous) {
      if (settings.trustCheckpoint) return;
      const problem = `Another import has added rows of this table to ${datasets[0].location}, and the job cannot tell which, so they could come twice.`;
      throw new SluiceError('USAGE', problem, `${RELOAD} If the job will not read them, ${TRUST}.`);
    }
    const most = await greatestIn(lake, files, listing);
    if (most === null) return;
    const isAsked = (value: string): boolean =>
      typeof asked !== 'string' || toPosition(listing.domain, value) >= this.#after(asked);
    if (isAdopted || (most !== undefined && isAsked(most))) throw this.#needsValue(most);
    this.held.absorbed = greatest(listing.domain, most, asked);
  }

  /** A `--last-value` that goes back brings the rows of removed files again. */
  async #restore(): Promise<void> {
    const { start, listing, datasets } = this.request;
    const { previous, asked } = start;
    if (!previous || start.lists || asked === undefined) return;
    const above = asked === null ? -Infinity : this.#after(asked);
    const lost = this.#lostFrom(above, false);
    if (!goesBack(listing.domain, asked, previous.last) || (lost.length === 0 && !previous.continued)) return;
    const [dataset] = datasets;
    const problem = `Files of this job were removed from ${dataset.location}`;
    const hasStrangers = dataset.files.some(({ key }) => !dataset.committed.has(key));
    if (hasStrangers && strangersDigest(dataset) !== previous.strangers) {
      const cause = `${problem}, and files that Sluice did not write have appeared, as after a compaction. They may hold the same rows.`;
      const wayOut = `To go on from the checkpoint, leave ${setting('last-value')} out.`;
      throw new SluiceError('USAGE', `${cause} ${wayOut}`, OR_RELOAD);
    }
    // A removed file may also have held late rows, from below the value.
    const from = lost.reduce((least, { origin }) => Math.min(least, origin.range?.low ?? least), above);
    // The rows of a job that came from another directory, or from this one before it was removed, are in no file here.
    const undated = Boolean(previous.continued) || lost.some(({ origin }) => origin.range?.undated ?? true);
    const files = [...this.#filesFrom(from, undated), ...toFiles(this.#plain)];
    const found = datasets.length > 1 ? undefined : await this.#survey(files, from);
    if (!found)
      throw new SluiceError('USAGE', `${problem}, and it cannot be told which rows they held.`, RELOAD);
    const { seen, values } = this.held.lists;
    seen.keep((position) => (position === UNDATED ? !undated : position < from));
    values.dropFrom(from);
    values.floor = Math.min(values.floor, from);
    if (undated) this.held.lists.undated.length = 0;
    else found.seen.keep((position) => position !== UNDATED);
    this.held.floor = Math.min(this.held.floor ?? from, from);
    this.held.hasUndated ||= undated;
    this.held.restored = lost;
    this.held.reason = `The job went back to its ${setting('last-value')}, for the rows of files that were removed.`;
    this.#take(found);
  }

  /** No checkpoint lists the undated rows yet, so those in the files count as imported. */
  async #listUndated(): Promise<void> {
    const files = [...this.#filesFrom(Infinity, true), ...toFiles(this.#plain)];
    const { start, listing, lake, probe } = this.request;
    const hasImported = start.previous || start.continued || files.length > 0;
    if (this.held.hasUndated || !hasImported || !(await probe.hasUndatedRows())) return;
    const isElsewhere = this.#isElsewhere(Infinity, true);
    const identity = listing.undatedKey === undefined ? this.held.identity : [];
    const window = { required: null, wanted: null, least: Number.MAX_VALUE };
    const found = isElsewhere ? undefined : await survey(lake, files, { ...listing, identity, window });
    this.held.undatedInDoubt = !found;
    if (!found) return;
    this.held.lists.seen.keep((position) => position !== UNDATED);
    this.held.lists.undated.length = found.values.length = 0;
    this.held.hasUndated = true;
    this.#take(found);
  }

  /** The least position that a `--last-value` asks for. */
  #after(value: string): number {
    const { listing, settings } = this.request;
    const position = toPosition(listing.domain, value);
    return settings.mode === 'lastmodified' ? position : this.#justAbove(position);
  }

  #justAbove(position: number): number {
    const isTime = this.request.listing.domain === 'time';
    return position + (isTime ? 1 : Math.max(1e-9, Math.abs(position) * Number.EPSILON));
  }

  /** Whether some of these rows were imported into another directory, or into files that are gone. */
  #isElsewhere(from: number, undated: boolean): boolean {
    const { continued, previous } = this.request.start;
    return continued || previous?.continued || this.#lostFrom(from, undated).length > 0;
  }

  /** Whether a commit may have brought rows from a position on, or undated ones. */
  #reaches({ origin }: Committed, from: number, undated: boolean): boolean {
    const absorbed =
      origin.selection && !origin.checkpoint ? this.request.start.previous?.absorbed : undefined;
    const { high = absorbed ?? Number.MAX_VALUE, undated: hasUndated = true } = origin.range ?? {};
    return (high !== null && high >= from) || (undated && hasUndated);
  }

  #filesFrom(from: number, undated: boolean): DataFile[] {
    const own = this.#own.filter(({ committed }) => this.#reaches(committed!, from, undated));
    return toFiles([...own, ...(undated && this.request.start.others.length === 0 ? this.#unknown : [])]);
  }

  #lostFrom(from: number, undated: boolean): Dataset['lost'] {
    const { lost } = this.request.datasets[0];
    return lost.filter((file) => this.#classify(file) === this.#own && this.#reaches(file, from, undated));
  }

  #survey(files: DataFile[], from: number, window?: Listing['window']): Promise<Survey | undefined> {
    const { lake, listing } = this.request;
    window ??= { required: from, wanted: from, least: from };
    return survey(lake, files, { ...listing, identity: this.held.identity, window, top: null });
  }

  #take({ seen, values, undated }: Survey): void {
    const { lists } = this.held;
    lists.seen.append(seen);
    for (const [own, found] of [
      [lists.values, values],
      [lists.undated, undated],
    ]) {
      own.append(found);
      own.unlisted += found.length > 0 ? found.unlisted : 0;
      own.floor = Math.max(own.floor, found.length > 0 ? found.floor : -Infinity);
      own.settle();
    }
    this.held.changed = true;
  }
}
