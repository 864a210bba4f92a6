import type { DatasetState, Selection } from '../../../dataset/record.ts';

const NOTE_PREFIX = 'watermark:';

/** Check values from the first, or from the very lowest, up to the second. */
export type Span = [from: string | null, to: string];

/** A column that went into a hash, and the form of its values there. */
export interface Hashed {
  name: string;
  form: string;
}

/** How rows are told apart: by a check column that is the whole integer key, or by a hash of these columns. */
export type Identity = 'ids' | Hashed[];

export function listHashed(identity: Identity): string[] {
  return identity === 'ids' ? [] : identity.map(({ name }) => name);
}

/** Whole numbers that were imported, stored as runs of consecutive ones. */
export interface IdList {
  files: string[];
  /** Numbers below this are not listed, and count as imported. */
  floor: number | null;
  /** How many were imported below the floor, where that is known. */
  unlisted?: number;
}

/** A few rows of the source as the last run saw them, to notice when their ids come to mean other rows. */
export interface Samples {
  /** Each column's name and type. */
  columns: string[];
  rows: { id: string; hashes: string[]; gone?: true }[];
  /** Changes when the table is truncated or rewritten. */
  storage?: string;
}

/** What a job has imported into a dataset. It is a note of the commit record, so it moves with the data. */
export interface Checkpoint {
  /** Stays the same from run to run, and marks the files that the job wrote. Absent in format version 1. */
  id?: string;
  /** It began in format version 1, so the files of that version may be its own. */
  upgraded?: true;
  job?: string;
  /** The table's name and the check column's. */
  subject: string;
  /** Absent in format version 1, like `columns`, `undated` and `base`. */
  selection?: Selection;
  /** The columns that the job delivered. */
  columns?: string[];
  /** The job appends each version of a row. */
  keepsVersions?: true;
  last: string | null;
  /** What lies below `last`, but was passed over because a `--last-value` said so. */
  skipped: Span[];
  /** Rows at or above this position may still be joined by late or tied ones. Null: any row may. */
  floor: number | null;
  /** The files that list the rows at or above the floor, and the undated rows that have no integer key. */
  seen: string[];
  identity: Identity;
  /** The check values that were imported, without their fractions, if they are numbers. */
  values?: IdList;
  /** The rows with no check value that were imported, by their integer key if they have one. */
  undated?: IdList & { key?: string };
  samples?: Samples;
  /** The server's clock and the last value at recent runs, oldest first. */
  marks: { micros: number; last: string | null }[];
  /** The transactions that were open, with the earliest that each can have begun. */
  open: Record<string, number | null>;
  /** The last commit of the dataset that the checkpoint takes account of. */
  base?: number;
  /** No row that a plain import brought before then lies above this position. */
  absorbed?: number;
  /** A digest of the files that no commit made, from when all of the job's own were last there. */
  strangers?: string;
  /** The job came here from another directory, which holds its earlier rows. */
  continued?: true;
}

/** A stream is named by the job's own words, which may mean another table under other URL parameters. */
export function checkpointNote(
  stream: string,
  { relation }: Selection,
  dataset: Pick<DatasetState, 'notes'>,
): string {
  const [plain, qualified] = [NOTE_PREFIX + stream, `${NOTE_PREFIX}${stream}-${relation}`];
  const taken = readCheckpoints(dataset).get(plain)?.selection?.relation ?? relation;
  return taken === relation && !(qualified in dataset.notes) ? plain : qualified;
}

/** A dataset's checkpoints, by the names of their notes. */
export function readCheckpoints({ notes }: Pick<DatasetState, 'notes'>): Map<string, Checkpoint> {
  const own = Object.entries(notes).filter(([name]) => name.startsWith(NOTE_PREFIX));
  return new Map(own.map(([name, note]) => [name, upgradeCheckpoint(note as unknown as Checkpoint)]));
}

/** The keys of every list that a checkpoint needs. */
export function listFiles({ seen, values, undated }: Checkpoint): string[] {
  return [...seen, ...(values?.files ?? []), ...(undated?.files ?? [])];
}

/** Version 1 listed ids in the window only, and other numbers not at all. */
export function upgradeCheckpoint(given: Checkpoint): Checkpoint {
  if (given.id !== undefined || given.upgraded) return given;
  const stored: Checkpoint = { ...given, upgraded: true };
  if (stored.identity === 'ids')
    return { ...stored, seen: [], values: { files: stored.seen, floor: stored.floor } };
  const last = Number(stored.last ?? 0);
  if (Number.isNaN(last)) return stored;
  return { ...stored, values: { files: [], floor: stored.last === null ? null : Math.floor(last) + 1 } };
}
