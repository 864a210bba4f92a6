import type { Batch, BatchConsumer } from '../batch/batch.ts';
import type { ByteSink, ByteSource } from '../batch/bytes.ts';
import type { HiveStorage } from '../batch/hive-storage.ts';
import type { Field, ScalarType } from '../batch/types.ts';

export type FormatName = 'parquet' | 'text' | 'avro' | 'sequencefile';
export type Codec = 'none' | 'gzip' | 'deflate' | 'snappy' | 'zstd';

/** The text settings that a job states. Each character is the character itself, not its command-line spelling. */
export interface TextOptions {
  fieldSeparator?: string;
  lineSeparator?: string;
  /** `\0` means none, here and for `escape`. */
  quote?: string;
  quoteAlways?: boolean;
  escape?: string;
  nullString?: string;
  nullNonString?: string;
  /** What each LF, CR and ^A in a string becomes; empty drops them. */
  hiveDelimiterReplacement?: string;
}

/** Everything needed to write a text file and to read it back exactly. */
export interface TextDialect extends TextOptions {
  /** `sqoop` for a plain directory; `hive` for a catalog table, escaped as LazySimpleSerDe reads it. */
  style: 'sqoop' | 'hive';
  fieldSeparator: string;
  lineSeparator: string;
  nullString: string;
  nullNonString: string;
  /** What a catalog table that others made declares: the character between a list's elements, and lines to skip. */
  listSeparator?: string;
  headerLines?: number;
}

/** How a dataset's files are written. Commit records store it. */
export interface FileFormat {
  name: FormatName;
  codec: Codec;
  /** For text, and for the SequenceFiles of a catalog table, whose values are lines of text. */
  dialect?: TextDialect;
  /** The Avro record's name, or the SequenceFile's value class. */
  recordName?: string;
  /** Parquet as Hive 2 and 3 read it: every decimal has a fixed length, and timestamps are INT96. */
  legacy?: boolean;
}

export interface BatchWriter {
  write(batch: Batch): Promise<void>;
  /** Writes what is buffered and the file's ending. The sink stays open. */
  finish(): Promise<void>;
}

/** A byte range from `sections`, to be passed on whole. It holds the row groups, blocks or lines that begin inside it. */
export interface Section {
  start: number;
  end: number;
  /** The number of a text section's first line. */
  line?: number;
}

export interface RejectedRow {
  /** The full message: file, line, column, value and way out. */
  reason: string;
  text: string;
}

export interface ReadRequest {
  format: FileFormat;
  /**
   * The columns and types to deliver. Parquet and Avro match them by name in any letter case, convert
   * exactly or fail, and give NULL for a column that the file lacks. The other formats go by position.
   */
  fields: readonly Field[];
  /** The whole file if absent. */
  section?: Section;
  /**
   * Set when a commit record vouches for the file: the fields it was written with. They may be fewer or
   * narrower than `fields`, and are matched by name. Such a file has no header, BOM or blank line to skip.
   */
  writtenFields?: readonly Field[];
  /** Takes each unparsable line. Without it, the first one is an error. */
  onReject?: (row: RejectedRow) => void;
  /** Called before each batch is delivered, with a way to name one of its rows, such as `line 12`. */
  onPositions?: (describeRow: (row: number) => string) => void;
}

export interface Format {
  /** The first is the default, and `compressed` is what a bare `-z` means. */
  readonly codecs: readonly Codec[];
  readonly compressed: Codec;
  suffix(codec: Codec): string;
  hiveStorage(format: FileFormat, fields: readonly Field[]): HiveStorage;
  /** The columns as query engines find them in the files, where those cannot hold every name and type. */
  storedFields?(fields: readonly Field[]): Field[];
  /** Where it is not always so: whether query engines filter a table rightly whose files hold a column in both types. */
  filtersAcross?(format: FileFormat, narrow: ScalarType, wide: ScalarType): boolean;
  /** With `expectedRows`, an estimate, a format that holds rows back hands the last ones to a slow sink sooner. */
  openWriter(
    format: FileFormat,
    fields: readonly Field[],
    sink: ByteSink,
    expectedRows?: number,
  ): Promise<BatchWriter>;
  /** The file's own columns, in the formats that record them. */
  readFields(file: ByteSource): Promise<Field[] | undefined>;
  /** Cuts a file into sections of about `bytes` each, or into one where cutting is not safe. */
  sections(file: ByteSource, format: FileFormat, bytes: number): Promise<Section[]>;
  read(file: ByteSource, request: ReadRequest, consume: BatchConsumer): Promise<void>;
}
