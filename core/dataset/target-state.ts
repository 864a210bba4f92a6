// What sources and sinks tell each other, through the transfer tool. Neither imports the other.
import type { Entry } from '../store/store.ts';
import type { InputOptions } from '../formats/input-options.ts';
import type { TextDialect, TextOptions } from '../formats/format.ts';
import type { DatasetState, Json, Origin } from './record.ts';

export type Purpose = 'write' | 'dry-run' | 'compare';

/** The note in which a target says how it has taken a log's events. */
export const HANDLING_NOTE = 'log-handling';

export type FileRef = Pick<Entry, 'key' | 'etag'>;

/** The rows whose integer `column` is at least `from` and below `to`, or all rows. NULL is lowest. */
export interface Span {
  column?: string;
  from?: number;
  to?: number;
}

/** A target before the run. Its notes hold the checkpoints of earlier runs, and its files say which run brought them. */
export interface TargetState extends Pick<
  DatasetState,
  'location' | 'number' | 'notes' | 'files' | 'committed' | 'lost' | 'quarantined'
> {
  /** The notes of the commits that were rolled back. */
  undone?: DatasetState['notes'][];
  /** The columns of its last commit: those in the files, and those that name directories. */
  columns: string[];
  partitions: string[];
  /** New rows replace old ones by a key. */
  merges: boolean;
  /** The job overwrites the rows that it wrote before. */
  replaces: boolean;
  /** It is a table of a catalog, which keeps comments. */
  hasCatalog: boolean;
  /** Its place changes with the date. */
  rotates: boolean;
  /** Changes with its rows and columns, whoever changes them. Absent if it does not exist, or cannot tell. */
  version?: string;
  /** The part of it that the job is confined to, as JSON. */
  scope?: unknown;
}

/** A target's version, and a tag that shows at less cost that it is still the same. */
export interface Sighting {
  version?: string;
  tag?: string;
}

/** What a reload takes out of one target. */
export interface Reload {
  /** The notes of the checkpoints that end. */
  checkpoints: string[];
  /** The data files. */
  keys: Set<string>;
  /** Quarantined rows, and the records of lost files. */
  extras: FileRef[];
}

/** Which of a target's rows are the job's own. */
export interface Ownership {
  wrote(origin: Origin): boolean;
  /** Whether files that no commit describes may be the job's own, with nobody's word for it. */
  doubtsStrangers: boolean;
  reload?: Reload;
}

/** The dataset that a new target begins as a copy of, and how to read and write its text. */
export interface MergeBase {
  dataset: DatasetState;
  input: InputOptions;
  text?: TextOptions;
  dialect?: TextDialect;
}

/** What a commit keeps beside the rows, and only together with them. */
export interface CheckpointChange {
  /** Notes to set, or with `null` to clear. Another commit that has changed one since the plan is a conflict. */
  notes: Record<string, Json>;
  /** Notes to set whatever other commits did with them. */
  lastWinsNotes: Record<string, Json>;
  origin: Origin;
  /** Files that earlier runs attached, and that no checkpoint names any more. */
  outdated: FileRef[];
}

/** The files that hold rows, with what the log knows of each. */
export function filledFiles({ files, committed }: Pick<DatasetState, 'files' | 'committed'>) {
  return files
    .map((file) => ({ file, committed: committed.get(file.key) }))
    .filter(({ file, committed }) => file.size > 0 && committed?.rows !== 0);
}
