// What a reader is told about files that others wrote, beyond what a commit record would say of ours.
import type { NestedType } from '../batch/nested-type.ts';
import type { ColumnType, Field } from '../batch/types.ts';
import type { FileFormat, ReadRequest, TextDialect, TextOptions } from './format.ts';

export const WRITER_NAMES = [
  'spark',
  'athena',
  'trino',
  'duckdb',
  'pandas',
  'pyarrow',
  'psql-csv',
  'psql-text',
  'mysqldump',
  'mysql',
  'mariadb',
  'hive',
  'excel',
  'jsonlines',
  'sqoop',
] as const;
export type WriterName = (typeof WRITER_NAMES)[number];

export const CALENDAR_NAMES = ['gregorian', 'julian'] as const;
export type CalendarName = (typeof CALENDAR_NAMES)[number];

export interface TextInputOptions {
  writer?: WriterName;
  /** A label of the WHATWG Encoding Standard. */
  encoding?: string;
  /** Of each file. Zero says that there is no header either. */
  skipLines?: number;
}

export type InputDialect = TextDialect & TextInputOptions;

/** For the files that do not name theirs. */
export interface TimeOptions {
  calendar?: CalendarName;
  /** That of the writer's JVM. */
  timeZone?: string;
}

export interface InputOptions extends TextInputOptions, TimeOptions {
  text?: TextOptions;
}

export interface InputFormat extends FileFormat, TimeOptions {
  dialect?: InputDialect;
  /** The columns were chosen, so a key or a header's name that is none of them is left out, and is no error. */
  leavesOut?: boolean;
  /** With this, a key may also be a column's name in another spelling, unless it is one of these names. */
  otherKeys?: string[];
  /** The names, in order, that stand in for those of a file which goes by position. */
  columnNames?: string[];
  /** The columns whose values a merge compares. */
  mergeKey?: string[];
}

export interface WantedField extends Field {
  /** What a catalog table's text holds, where it is spelled otherwise than `type` would be. */
  storedType?: ColumnType;
  /** The same for a struct, a map or a nested array, whose `storedType` is the string of its JSON. */
  nestedType?: NestedType;
  /** A list becomes a JSON array, in place of PostgreSQL's literal. */
  takesJson?: boolean;
  /** The column is sure to hold JSON documents, so a string in it has quotes. */
  isJson?: boolean;
  /** It holds intervals or times. */
  isDuration?: boolean;
  /** The size of MySQL's BIT, whose number its own writer puts down as bytes. */
  bitBytes?: number;
}

/** Lines of a user's file that were taken for no rows, and might have been some. */
export interface SkippedLines {
  titles: number;
  emptyRows: number;
}

export interface InputRequest extends ReadRequest {
  format: InputFormat;
  fields: readonly WantedField[];
  /** The reader adds to it. */
  skipped?: SkippedLines;
}
