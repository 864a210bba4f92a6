import type { NewFile, Origin } from '../../../dataset/record.ts';
import type { Entry } from '../../../store/store.ts';
import { sumBy } from '../../../support/sum.ts';
import { type Domain, greatest, valueAt } from './check-column.ts';
import type { Checkpoint, Identity, IdList } from './checkpoint.ts';
import type { ListKeys } from './known-lists.ts';

/** What earlier runs imported, as far as this run reads it again. */
export interface Known extends ListKeys {
  /** Every row that is read and has a check value is delivered, as only a merge can afford. */
  repeats: boolean;
  floor: number | null;
  identity: Identity;
  /** Positions that were skipped until this run. */
  reopened: [from: number | null, to: number][];
  /** The lists of ids are written anew, and not kept as they are. */
  rewrite: boolean;
}

/** How far back the next run must read again. */
export interface Window {
  /** The floor that the guarantee needs. */
  required: number | null;
  /** The lower floor that is kept too, as far as a bounded number of rows reaches. */
  wanted: number | null;
  /** For times: how far below the newest row the window reaches as well. */
  trailMicros?: number;
  /** The floor never moves down, since nothing is listed there. */
  least: number | null;
}

/** What a run lists of the rows that it reads. */
export interface Listing {
  /** The check column. A partial run's increment outlives the plan, and the columns may have moved by then. */
  column: string;
  domain: Domain;
  identity: Identity;
  /** The integer key by which undated rows are listed. */
  undatedKey?: string;
  window: Window;
  /** The position of the last value, above which the window cannot begin. */
  top: number | null;
}

/** One run's part of an incremental job. */
export interface Increment extends Listing {
  load: 'full' | 'increment';
  reason: string;
  from: string | null;
  last: string | null;
  /** The dataset that keeps the lists. */
  location: string;
  /** Absent where every row is read. */
  condition?: string;
  /** Rows from this position on lie in the future, and are held back. */
  horizon?: number;
  /** The most that the newest row can raise the last value to: rows that are still to be written lie above it. */
  latest?: number;
  known: Known;
  /** No key was listed, so a changed row is told from a new one by counting. That takes them all in one split. */
  counted: boolean;
  /** Some rows were appended with no check value, and their keys tell them from new ones once they have one. */
  oncePerKey?: boolean;
  /** Undated rows are only listed, since they count as imported. */
  skipsUndated: boolean;
  notices: string[];
  /** The note that the next checkpoint goes to. Absent for a run that leaves the job's checkpoint alone. */
  note?: string;
  /** The notes of the checkpoints that it takes the place of. */
  replaces: string[];
  /** What the commit removes, unless the next checkpoint names it: old lists, and the records of restored files. */
  outdated: Pick<Entry, 'key' | 'etag'>[];
  /** Its lists of ids hold what is carried over. */
  next: Omit<Checkpoint, 'last' | 'floor' | 'seen' | 'identity'>;
}

/** A list of ids that one split wrote. */
export interface WrittenIds {
  file?: NewFile;
  floor?: number;
  unlisted: number;
}

/** What one split saw. */
export interface WindowStats {
  file?: NewFile;
  values?: WrittenIds;
  undated?: WrittenIds;
  /** The greatest position read. */
  newest?: number;
  /** Rows below this position were too many to list. */
  cutoff?: number;
  delivered?: Origin['range'];
  heldBack?: number;
}

/** The lowest position that a run keeps in its window, given the newest that it read. An empty window stays put. */
export function windowFloor({ window, top }: Listing, newest: number, cutoff: number): number {
  const trail = window.trailMicros === undefined ? Infinity : newest - window.trailMicros;
  const wanted = Math.max(Math.min(window.wanted ?? -Infinity, trail), cutoff);
  return Math.max(window.least ?? -Infinity, Math.min(top ?? Infinity, wanted));
}

export function writtenLists({ file, values, undated }: WindowStats): NewFile[] {
  return [file, values?.file, undated?.file].filter((each) => each !== undefined);
}

/** The checkpoint after a run that has read its whole increment. */
export function nextCheckpoint(
  increment: Listing & Pick<Increment, 'next' | 'last' | 'latest'>,
  windows: WindowStats[],
): Checkpoint {
  const { next, identity, domain, latest } = increment;
  const newest = highest(windows.map((each) => each.newest));
  const floor = windowFloor(increment, newest, highest(windows.map((each) => each.cutoff)));
  const beyond =
    latest !== undefined && newest > -Infinity ? valueAt(domain, Math.min(newest + 1, latest)) : undefined;
  return {
    ...next,
    last: greatest(domain, increment.last, beyond),
    floor: orNull(floor),
    seen: windows.flatMap(({ file }) => file?.key ?? []),
    identity,
    values: next.values && withWritten(next.values, windows, 'values'),
    undated: next.undated && withWritten(next.undated, windows, 'undated'),
  };
}

/** The positions of the rows that a run has delivered. */
export function deliveredRange(windows: WindowStats[]): Origin['range'] {
  const ranges = windows.map(({ delivered }) => delivered);
  if (ranges.includes(undefined)) return undefined;
  return {
    low: orNull(-highest(ranges.map((range) => (range?.low === null ? undefined : -range!.low)))),
    high: orNull(highest(ranges.map((range) => range?.high))),
    undated: ranges.some((range) => range?.undated),
  };
}

function withWritten<List extends IdList>(list: List, windows: WindowStats[], kind: 'values' | 'undated') {
  const written = windows.flatMap((each) => each[kind] ?? []);
  return {
    ...list,
    files: [...list.files, ...written.flatMap(({ file }) => file?.key ?? [])],
    floor: orNull(highest([list.floor, ...written.map(({ floor }) => floor)])),
    unlisted: list.unlisted === undefined ? undefined : list.unlisted + sumBy(written, (ids) => ids.unlisted),
  };
}

function highest(positions: (number | null | undefined)[]): number {
  return positions.reduce<number>((most, each) => Math.max(most, each ?? -Infinity), -Infinity);
}

/** JSON has no infinity. */
export function orNull(position: number): number | null {
  return Number.isFinite(position) ? position : null;
}
