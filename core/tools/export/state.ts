import type { Field, ScalarType } from '../../batch/types.ts';
import type { Table as CatalogTable } from '../../catalog/catalog.ts';
import type { Loader, Target, TargetColumn } from '../../databases/loader.ts';
import type { FileFormat, OwnField, Section } from '../../formats/format.ts';
import type { PartitionValue } from '../../dataset/partitions.ts';
import type { Layout } from '../../dataset/record.ts';
import type { InputFormat } from '../../formats/input-options.ts';
import type { Columns, ScanFile } from '../../iceberg/scan.ts';
import type { ExportJob } from '../../job/schema.ts';
import type { Entry } from '../../store/store.ts';
import { sumBy } from '../../support/sum.ts';
import type { Run } from '../../runner/tool.ts';

export type ExportRun = Run<ExportJob>;

type FileEntry = Pick<Entry, 'key' | 'size'> & Partial<Entry>;

export interface ListedFile {
  location: string;
  /** Read under its ETag, so that a file which changes during the run fails it. */
  file: FileEntry;
  partition: PartitionValue[];
  /** That of the dataset of ours in which the file lies, whoever put it there. */
  datasetLayout?: Layout;
  /** The number of the commit that brought it, in a dataset of ours or an Iceberg table. */
  commit?: number;
}

export type InputFile = ListedFile & Contents & { scan?: ScanFile };

export interface Contents {
  format: InputFormat;
  /** The file's columns, where it, its record or its table names them. */
  names?: string[];
  /** The same with their types, where it or its record gives those. */
  fields?: OwnField[];
  /** Set for lines or records that we wrote. */
  writtenFields?: Field[];
  /** The Hive type of each of `names`, where only the table knows what a line's fields are. */
  hiveTypes?: string[];
}

export interface Input {
  /** The directory that holds the files, and takes the quarantine. */
  location: string;
  files: InputFile[];
  /** Those of an Iceberg table, whose files each have a `scan`. */
  columns?: Columns;
  /** The columns that an Iceberg table says tell its rows apart. */
  key?: string[];
  /** The entry of any other catalog table. */
  table?: CatalogTable;
  /** Whether `files` leaves out some that have no bytes. */
  hasEmptyFiles?: boolean;
}

export interface ExportedColumn extends TargetColumn {
  /** It is mapped to String, so the server says what its text means. */
  isVerbatim?: boolean;
  /** Of an array that travels as text. Its `limits` are those of an element. */
  element?: ScalarType;
}

/** How to read the files that have the same format and columns. */
export interface Shape {
  format: FileFormat;
  /** What to ask the reader for: the files' names, with the target's types. */
  fields: Field[];
  writtenFields?: Field[];
  /** For each exported column, its place in `fields`, or -1 where the files lack it. */
  places: number[];
}

/** A file, or a section of one. */
export interface InputSection {
  location: string;
  entry: FileEntry;
  scan?: ScanFile;
  shape: number;
  section?: Section;
  /** The partition values that stand in for columns which the file lacks, by exported column. */
  constants: { column: number; value: string | null }[];
}

export interface Counts {
  /** Input rows. */
  rows: number;
  inserted: number;
  updated: number;
  unmatched: number;
  /** Rows of the table that a replacement took out. */
  deleted?: number;
  /** Of a transaction that wrote to the target: only those that a sequence could not be moved past. */
  furthest?: Furthest[];
}

/** The last of a column's exported values that its sequence could give again. */
export interface Furthest {
  column: string;
  value: string;
  /** What moves the sequence, where the account could not. */
  sql?: string;
}

export const NO_ROWS: Counts = { rows: 0, inserted: 0, updated: 0, unmatched: 0 };

export function sumCounts(all: readonly Counts[]): Counts {
  const sum = (name: Exclude<keyof Counts, 'furthest'>) => sumBy(all, (counts) => counts[name] ?? 0);
  return {
    rows: sum('rows'),
    inserted: sum('inserted'),
    updated: sum('updated'),
    unmatched: sum('unmatched'),
    deleted: sum('deleted'),
  };
}

/** One split's rows, in a table of ours. */
export interface StagedSplit {
  split: number;
  /** As SQL names it. */
  table: string;
  rows: number;
  furthest: Furthest[];
}

export interface Plan {
  target: Target;
  /** The columns written, in the order that every batch has. */
  columns: ExportedColumn[];
  /** What tells staged rows apart. Empty for plain inserts. */
  keys: string[];
  /** The statement that creates the target, which is missing. */
  creation?: string;
  /** The run's own table, whose name begins those of its staging tables. Absent if it needs or may create none. */
  runTable?: string;
  /** What keeps a transaction from committing twice. */
  guard: 'receipts' | 'markers' | 'claims' | 'comment';
  /** The directory that holds the input, and its quarantine. */
  location: string;
  shapes: Shape[];
  tableColumns?: Columns;
  /** By number. A task gets only the splits that it may have to read. */
  splits: Record<number, InputSection[]>;
}

/**
 * Rows take one of three routes:
 *   write                    straight into the target
 *   stage -> apply           through staging tables of ours
 *   prepare -> fill -> move  through the user's staging table
 */
export type Phase =
  { phase: 'write' | 'stage' | 'apply' } | { phase: 'prepare' | 'fill' | 'move'; staging: Target };

export type State = Phase & {
  plan: Plan;
  /** The names of the tasks that write to the target: one for all rows, or one for each split. */
  transactions: string[];
  input: { bytes: number; files: number; splits: number; notices: string[] };
};

/** The commit guard lets the task of each name commit once. */
export type Task = { plan: Plan; name: string } & (
  | { phase: 'write' | 'stage'; split: number }
  | { phase: 'apply'; staged: StagedSplit[] }
  | { phase: 'prepare'; staging: Target }
  | { phase: 'fill'; staging: Target; split: number }
  | { phase: 'move'; staging: Target; rows: number; furthest: Furthest[] }
);

/** Where rows are inserted: the target, or a staging table. */
export type Table = Pick<Target, 'schema' | 'name' | 'bulk'>;

export type Result = Counts | StagedSplit;

/** An open connection to the target. */
export interface Writer {
  run: ExportRun;
  plan: Plan;
  loader: Loader;
}

/** One try at a task. */
export interface Attempt extends Writer {
  name: string;
  rowsRead: number;
  /** Of the rows that it has read, or taken over from a staging table. */
  furthest: Furthest[];
}

/** Whether a row whose key the table lacks is inserted. */
export function insertsUnmatched({ updateMode, replace, createTable }: ExportJob['to']): boolean {
  return updateMode === 'allowinsert' || replace === true || createTable === true;
}

/** A table that the run creates has no rows to replace. */
export function replaces({ run, plan }: Pick<Writer, 'run' | 'plan'>): boolean {
  return run.job.to.replace === true && plan.creation === undefined;
}
