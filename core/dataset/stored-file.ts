import type { Batch, BatchConsumer } from '../batch/batch.ts';
import type { ByteSource } from '../batch/bytes.ts';
import type { Column } from '../batch/column.ts';
import { columnOfText, repeated } from '../batch/ops/constant.ts';
import { type Field, indexOfField } from '../batch/types.ts';
import { writtenLayout } from './index.ts';
import { partitionValuesOf } from './partitions.ts';
import type { DataFile, Layout } from './record.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import type { FileFormat, Section } from '../formats/format.ts';
import type { InputFormat, InputOptions } from '../formats/input-options.ts';
import type { RowGroup } from '../formats/parquet/row-groups.ts';
import { loadFormat } from '../formats/registry.ts';
import { usersDialect, withInputOptions, writerOf } from '../formats/text/writers.ts';
import type { Store } from '../store/store.ts';
import { rankOf, type RankRange, ranksAgree } from './ranks.ts';

/** Rows of a file that can be read, or left unread, by themselves. */
export interface Stretch {
  section?: Section;
  /** The number of its first row, among those of the section that was asked for. */
  firstRow: number;
  /** In Parquet. */
  group?: RowGroup;
  rangeOf(column: Field): RankRange | undefined;
}

export function directoryOfKey(key: string): string {
  return key.slice(0, key.lastIndexOf('/') + 1);
}

/** A dataset's file, whoever wrote it, as rows of the dataset's columns. */
export class StoredFile {
  private readonly entry: DataFile;
  private readonly layout: Layout;
  private readonly source: ByteSource;
  private readonly format: InputFormat;
  /** The columns that Sluice is known to have written it with. */
  private readonly writtenFields: Field[] | undefined;

  private constructor(
    entry: DataFile,
    layout: Layout,
    source: ByteSource,
    format: InputFormat,
    writtenFields?: Field[],
  ) {
    this.entry = entry;
    this.layout = layout;
    this.source = source;
    this.format = format;
    this.writtenFields = writtenFields;
  }

  /** A file that no record describes is taken to have the columns of `layout`, and its dialect but for `input`. */
  static async open(
    store: Store,
    entry: DataFile,
    layout: Layout,
    input: InputOptions = {},
  ): Promise<StoredFile> {
    const source = store.open(entry);
    const written = await writtenLayout(entry, source);
    const format =
      written?.format ??
      usersFormat(
        {
          ...layout.format,
          ...(await (await import('../formats/detect.ts')).detectFormat(source)),
        },
        input,
      );
    return new StoredFile(entry, layout, source, format, written?.fields);
  }

  async sections(bytes: number): Promise<Section[]> {
    return (await loadFormat(this.format.name)).sections(this.source, this.format, bytes);
  }

  async stretches(section: Section | undefined): Promise<Stretch[]> {
    const whole = [{ section, firstRow: 0, rangeOf: () => undefined }];
    // The bounds of instants are not those of their readings.
    if (this.format.name !== 'parquet' || this.format.timeZone !== undefined) return whole;
    const { fields, rowGroups } = await (
      await import('../formats/parquet/row-groups.ts')
    ).listRowGroups(this.source);
    // Neighbours are read as one section, which takes them to lie in the order of their rows.
    if (rowGroups.some((group, at) => at > 0 && group.section.start < rowGroups[at - 1].section.end))
      return whole;
    const { start, end } = section ?? { start: 0, end: Infinity };
    let rows = 0;
    return rowGroups
      .filter((group) => group.section.start >= start && group.section.start < end)
      .map((group) => ({
        section: group.section,
        firstRow: (rows += group.rows) - group.rows,
        group,
        rangeOf({ name, type }) {
          const stored = fields[indexOfField(fields, name)] as Field | undefined;
          const bounds = stored && ranksAgree(stored.type, type) ? group.bounds(name) : undefined;
          return bounds && { min: rankOf(bounds.min), max: rankOf(bounds.max) };
        },
      }));
  }

  /** Refuses a file whose rewriting would lose a column. */
  async requireKnownColumns(): Promise<void> {
    const own = this.writtenFields ?? (await (await loadFormat(this.format.name)).readFields(this.source));
    const known = [...this.layout.fields, ...this.layout.partitions];
    const unknown = own?.find(({ name }) => indexOfField(known, name) < 0);
    if (!unknown) return;
    throw new SluiceError(
      'SCHEMA_CHANGED',
      `${this.source.name} has a column ${quoted(unknown.name)} that the dataset lacks, and a merge would lose it. ` +
        'Move the file away, or import that column too.',
    );
  }

  /** Of `wanted`, those that the layout does not have inside its files come from the file's directory. */
  async read(wanted: readonly Field[], section: Section | undefined, consume: BatchConsumer): Promise<void> {
    const { format, layout, writtenFields } = this;
    if (this.entry.size === 0 || writerOf(format.dialect ?? {}).sideFiles?.test(this.entry.key)) return;
    const isInside = (field: Field) => layout.fields.some(({ name }) => name === field.name);
    const goesByName = writtenFields || format.name === 'parquet' || format.name === 'avro';
    const fields = goesByName ? wanted.filter(isInside) : layout.fields;
    const makers = wanted.map((field): ((batch: Batch) => Column) => {
      const place = fields.findIndex(({ name }) => name === field.name);
      return place < 0 ? repeated(this.directoryValue(field)) : ({ columns }) => columns[place];
    });
    const reader = await loadFormat(format.name);
    await reader.read(this.source, { format, fields, section, writtenFields }, (batch) =>
      consume({ fields: wanted, columns: makers.map((make) => make(batch)), rows: batch.rows }),
    );
  }

  /** A column of one row. */
  private directoryValue({ name, type }: Field): Column {
    const levels = partitionValuesOf(this.entry, this.layout);
    const value = levels[indexOfField(levels, name)]?.value ?? null;
    const column = columnOfText(type, value);
    if (typeof column !== 'string') return column;
    const subject = `${this.source.name}: the value ${quoted(value ?? '')} of partition ${quoted(name)}`;
    throw new SluiceError('BAD_VALUE', `${subject} ${column}.`, 'Rename or remove that directory.');
  }
}

function usersFormat(format: FileFormat, input: InputOptions): InputFormat {
  const { text, writer, calendar, timeZone } = input;
  const dialect =
    (text ?? writer)
      ? usersDialect(input, format.dialect)
      : format.dialect && withInputOptions(format.dialect, input);
  return { ...format, dialect, calendar, timeZone };
}

/** Joins each run of neighbours into one stretch, so that the file's footer is read once for the run. */
export function joinNeighbours(stretches: readonly Stretch[]): Pick<Stretch, 'section' | 'firstRow'>[] {
  const runs: Pick<Stretch, 'section' | 'firstRow'>[] = [];
  let nextRow = -1;
  for (const { section, firstRow, group } of stretches) {
    const run = runs.at(-1)?.section;
    if (run && section && firstRow === nextRow) run.end = section.end;
    else runs.push({ section: section && { ...section }, firstRow });
    nextRow = firstRow + (group?.rows ?? 0);
  }
  return runs;
}

/** A file as parts of about `bytes` each, where its format allows. */
export async function cutFile(
  store: Store,
  entry: DataFile,
  layout: Layout,
  bytes: number,
  input?: InputOptions,
): Promise<{ section?: Section; bytes: number }[]> {
  if (entry.size <= bytes * 2) return [{ bytes: entry.size }];
  const sections = await (await StoredFile.open(store, entry, layout, input)).sections(bytes);
  return sections.map((section) => ({ section, bytes: section.end - section.start }));
}
