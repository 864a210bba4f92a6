import type { Batch, BatchConsumer } from '../batch/batch.ts';
import type { ByteSink, ByteSource } from '../batch/bytes.ts';
import type { HiveStorage } from '../batch/hive-storage.ts';
import type { Runs } from '../batch/ops/row-set.ts';
import type { Field, ScalarType } from '../batch/types.ts';
import type { Value } from '../batch/values.ts';

export type FormatName = 'parquet' | 'orc' | 'text' | 'avro' | 'sequencefile' | 'jsonlines';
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
  /** What a catalog table that others made declares: the separators inside lists and maps, and lines to skip. */
  listSeparator?: string;
  mapKeySeparator?: string;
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

/** No value lies outside these, which need not be values. Strings and binaries are ordered by unsigned bytes. */
export interface Bounds {
  min: Value;
  max: Value;
}

/** Either is absent where the file has none that can be trusted. */
export interface ColumnStatistics {
  nulls?: number;
  bounds?: Bounds;
}

export interface WriterOptions {
  /** How many files are open at once, and must share one file's memory. */
  sharers?: number;
  /** An estimate, with which a format that holds rows back hands the last ones to a slow sink sooner. */
  expectedRows?: number;
}

export interface BatchWriter {
  write(batch: Batch): Promise<void>;
  /** Writes what is buffered and the file's ending. The sink stays open. */
  finish(): Promise<void>;
  /** After `finish`: what the file records of each column. Every columnar format has it. */
  getStatistics?(): Promise<ColumnStatistics[]>;
  /** After `finish`: goes on to another file of the same columns, with the buffers that it has. */
  beginFile?(sink: ByteSink): void;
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
   * The columns and types to deliver. A self-describing format matches them by name in any letter case, converts
   * exactly or fails, and gives NULL for a column that the file lacks. The other formats go by position.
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

/** The rows that a row group keeps, of which there is at least one. */
export interface KeptRows {
  rows: number;
  within(first: number, count: number): Runs;
}

/** A section that a merge can rule out by its bounds, or carry into a new file without decoding it. */
export interface RowGroup {
  section: Section;
  rows: number;
  /** In the file's own type for the column. Undefined if it lacks the column, or has only NULLs in it. */
  bounds(column: string): Bounds | undefined;
  /** Appends the kept rows to a file. False, with nothing written, where their encoding does not suit that file. */
  copyTo(writer: BatchWriter, kept: KeptRows): Promise<boolean>;
}

export interface RowGroups {
  fields: Field[];
  /** For each field, the id that an Iceberg table has given it. */
  ids: (number | undefined)[];
  rowGroups: RowGroup[];
}

/** A column as its file declares it. */
export interface OwnField extends Field {
  /** Its writer saw no value from which to learn a type, so `type` only stands in for one. */
  isNullType?: boolean;
}

export interface KeySearch {
  /** `row` counts the objects of the file. */
  onKey(name: string, row: number): void;
  /** Hears of each value's JSON. */
  onValue?(name: string, bytes: Buffer, start: number, end: number): void;
  stopsAfter(bytes: number): boolean;
}

/** What is known of a format without loading its code. */
export interface FormatTraits {
  /** Its files name and type their columns, which are then matched by name. */
  selfDescribing: boolean;
  /** A file whose columns are `_col0` and so on is matched by position after all. */
  mayNumberColumns?: boolean;
  /** Where engines differ on it: the properties by which a table says that all its files go by position. */
  positionProperties?: readonly string[];
  /** Reading some columns costs only their share of a file. */
  columnar?: boolean;
  /** Its files are lines of text, which have no magic number to tell them from another such format's. */
  isText?: boolean;
  /** Where its rows are delimited text, and so need a dialect. */
  delimited?: 'always' | 'in-tables';
  /** It honours `FileFormat.legacy`. */
  hasLegacyForm?: boolean;
  /** Spark reads it with Hive's Julian calendar, which moves the days from this one up to 14 October 1582. */
  firstMisreadDay?: number;
  /** Trino reads an escaped line break in it as a letter. */
  misreadsLineBreaks?: boolean;
  /** Matches the SerDe and the input format of its catalog tables, with a space between them. */
  hiveClasses: RegExp;
  /** Whether a file may be its own, by its first four bytes or its name. `Format.recognize` has the last word. */
  claims(magic: string, name: string): boolean;
  load(): Promise<{ format: Format }>;
}

export interface Format extends TableFormat {
  /** The first is the default, and `compressed` is what a bare `-z` means. */
  readonly codecs: readonly Codec[];
  readonly compressed: Codec;
  suffix(codec: Codec): string;
  /** The codec of a file that the format claims, or undefined if the file is not its own after all. */
  recognize(file: ByteSource): Promise<Codec | undefined>;
  openWriter(
    format: FileFormat,
    fields: readonly Field[],
    sink: ByteSink,
    options?: WriterOptions,
  ): Promise<BatchWriter>;
  /** Cuts a file into sections of about `bytes` each, or into one where cutting is not safe. */
  sections(file: ByteSource, format: FileFormat, bytes: number): Promise<Section[]>;
  read(file: ByteSource, request: ReadRequest, consume: BatchConsumer): Promise<void>;
  /** The file's own columns. Every self-describing format has it. `isNullType` is set only on request, so that no record keeps it. */
  readFields?(file: ByteSource, options?: { marksNullType: boolean }): Promise<OwnField[]>;
  /** Where each row names its values: reports each name once, and reads on until `stopsAfter` so many more bytes. */
  findKeys?(file: ByteSource, format: FileFormat, search: KeySearch): Promise<void>;
  listRowGroups?(file: ByteSource): Promise<RowGroups>;
  /** Whether a file that has a committed name and size shows that a person has saved it since. */
  wasEdited?(file: ByteSource, format: FileFormat, fields: readonly Field[]): Promise<boolean>;
  /** Refuses a dialect that a file with no record plainly does not have. */
  requireDialect?(file: ByteSource, dialect: TextDialect): Promise<void>;
}

/** How a catalog table holds a format's files, and what query engines make of them. */
interface TableFormat {
  hiveStorage(format: FileFormat, fields: readonly Field[]): HiveStorage;
  /** The dialect that a table declares. Every delimited format has it. */
  parseDialect?(storage: HiveStorage): TextDialect;
  /** The codec that a table declares. */
  parseCodec?(storage: HiveStorage): Codec;
  /** Refuses a table whose properties make query engines read its files otherwise than Sluice would. */
  requireReadable?(storage: HiveStorage): void;
  /** The columns as query engines find them in the files, where those cannot hold every name and type. */
  storedFields?(fields: readonly Field[]): Field[];
  /** How a table holds a new column that engines would misread as it is. `isDeclared`: the user named its type. */
  chooseStoredAs?(field: Field, isDeclared: boolean): Field['storedAs'];
  /** The same for a column of a table that others made. */
  parseStoredAs?(field: Field, storage: HiveStorage): Field['storedAs'];
  /** What to declare in place of a Hive type that engines misread in this format. */
  declaredType?(hiveType: string): string;
  /** Where it is not always so: whether query engines filter a table rightly whose files hold a column in both types. */
  filtersAcross?(format: FileFormat, narrow: ScalarType, wide: ScalarType): boolean;
}
