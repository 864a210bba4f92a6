// The one reader of a dataset's files, for export, merge, verify and incremental imports.
import type { Batch, BatchConsumer } from '../batch/batch.ts';
import type { ByteSource } from '../batch/bytes.ts';
import type { Column } from '../batch/column.ts';
import { columnOfText, repeated } from '../batch/ops/constant.ts';
import { type Field, indexOfField } from '../batch/types.ts';
import { fileError } from '../formats/errors.ts';
import type { FormatName, RowGroup, Section } from '../formats/format.ts';
import type { InputFormat, InputOptions, InputRequest } from '../formats/input-options.ts';
import { areNumbered, nameColumns, refuseRenamed } from '../formats/numbered-columns.ts';
import { detectFormat, FORMATS, loadFormat } from '../formats/registry.ts';
import { mayHoldRows, statedFormat, usersDialect } from '../formats/text/writers.ts';
import type { Store } from '../store/store.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { parsePartitionValues } from './partitions.ts';
import type { DataFile, Layout } from './record.ts';

export function getDirectory(key: string): string {
  return key.slice(0, key.lastIndexOf('/') + 1);
}

/**
 * The layout by which a file is read exactly as Sluice writes. Undefined for a file that describes itself or that
 * someone else saved, which is read as users' files are.
 */
export async function findWrittenLayout(file: DataFile, source: ByteSource): Promise<Layout | undefined> {
  const { recorded, ifCopy } = file;
  if (!ifCopy) return recorded?.layout;
  const format = { ...ifCopy.format, ...(await detectFormat(source, ifCopy.format.name)) };
  if (format.name !== ifCopy.format.name) return undefined;
  const { wasEdited } = await loadFormat(format.name);
  return (await wasEdited?.(source, format, ifCopy.fields)) ? undefined : { ...ifCopy, format };
}

/** A file's format, and its columns if Sluice is known to have written it. Others' files get no dialect here. */
export async function identifyFile(
  entry: DataFile,
  source: ByteSource,
  input: InputOptions,
  around?: FormatName,
): Promise<{ format: InputFormat; fields?: Field[] }> {
  const written = await findWrittenLayout(entry, source);
  const { calendar, timeZone } = input;
  return (
    written ?? {
      format: { ...(await detectFormat(source, statedFormat(input) ?? around)), calendar, timeZone },
    }
  );
}

export type ColumnSource = (consume: BatchConsumer) => Promise<void>;

export function fromFile(source: ByteSource, request: InputRequest): ColumnSource {
  return async (consume) => (await loadFormat(request.format.name)).read(source, request, consume);
}

/** Delivers batches of `fields`. Each has an origin: its place in what is read, or a column of one row to repeat. */
export async function readColumns(
  read: ColumnSource,
  { fields, origins }: { fields: readonly Field[]; origins: (number | Column)[] },
  consume: BatchConsumer,
): Promise<void> {
  const makers = origins.map((origin) =>
    typeof origin === 'number' ? (batch: Batch) => batch.columns[origin] : repeated(origin),
  );
  await read((batch) => consume({ fields, columns: makers.map((make) => make(batch)), rows: batch.rows }));
}

/** A column of one row. */
export function parsePartitionValue(file: string, { name, type }: Field, value: string | null): Column {
  const column = columnOfText(type, value);
  if (typeof column !== 'string') return column;
  const problem = `${file}: the partition value ${quoted(value ?? '')} for column ${quoted(name)} ${column}.`;
  const wayOut = 'Rename or remove that directory.';
  throw new SluiceError('BAD_VALUE', problem, { wayOut, subject: { file, column: name } });
}

/** A dataset's file, whoever wrote it, as rows of the dataset's columns. */
export interface StoredFile {
  sections(bytes: number): Promise<Section[]>;
  /** Undefined where the format has none, or their bounds cannot be used. */
  listRowGroups(): Promise<{ fields: Field[]; rowGroups: RowGroup[] } | undefined>;
  /** Refuses a file whose rewriting would lose a column. */
  requireKnownColumns(): Promise<void>;
  /** Of `wanted`, those that the layout does not have inside its files come from the file's directory. */
  read(wanted: readonly Field[], section: Section | undefined, consume: BatchConsumer): Promise<void>;
}

export const StoredFile = { open: openStoredFile };

/** A file that no record describes is taken to have the columns of `layout`, and its dialect but for `input`. */
async function openStoredFile(
  store: Store,
  entry: DataFile,
  layout: Layout,
  input: InputOptions = {},
  mergeKey?: string[],
): Promise<StoredFile> {
  const source = store.open(entry);
  const identified = await identifyFile(entry, source, input, layout.format.name);
  const writtenFields = identified.fields;
  const format = { ...identified.format, mergeKey };
  const traits = FORMATS[format.name];
  const goesByName = writtenFields !== undefined || traits.selfDescribing;
  if (!goesByName) format.dialect = usersDialect(input, layout.format.dialect);
  const reader = await loadFormat(format.name);
  const stored =
    traits.mayNumberColumns && !writtenFields && mayHoldRows(entry, input)
      ? await reader.readFields?.(source)
      : undefined;
  if (stored && areNumbered(traits, stored)) format.columnNames = layout.fields.map(({ name }) => name);
  const named = stored && nameColumns(stored, format.columnNames);
  return {
    sections: (bytes) => reader.sections(source, format, bytes),
    // The bounds of instants are not those of their readings in a time zone.
    listRowGroups: async () => (format.timeZone === undefined ? reader.listRowGroups?.(source) : undefined),
    async requireKnownColumns() {
      const known = [...layout.fields, ...layout.partitions];
      const own = writtenFields ?? named ?? (await reader.readFields?.(source));
      const unknown = own?.find(({ name }) => indexOfField(known, name) < 0);
      if (!unknown) return;
      const problem = ` has a column ${quoted(unknown.name)} that the dataset lacks, and a merge would lose it.`;
      throw fileError('SCHEMA_CHANGED', source, problem, 'Move the file away, or import that column too.');
    },
    async read(wanted, section, consume) {
      if (!mayHoldRows(entry, input)) return;
      if (named) refuseRenamed(traits, source, named, layout.fields, wanted);
      const isInside = (field: Field) => layout.fields.some(({ name }) => name === field.name);
      const fields = goesByName ? wanted.filter(isInside) : layout.fields;
      const origins = wanted.map((field) => {
        if (isInside(field)) return fields.findIndex(({ name }) => name === field.name);
        const levels = parsePartitionValues(entry, layout);
        const level = levels[indexOfField(levels, field.name)];
        return parsePartitionValue(source.name, field, level?.value ?? null);
      });
      const request = { format, fields, section, writtenFields };
      await readColumns(fromFile(source, request), { fields: wanted, origins }, consume);
    },
  };
}

/** A file as sections of about `bytes` each, where its format allows. */
export async function cutFile(
  store: Store,
  entry: DataFile,
  layout: Layout,
  bytes: number,
  input?: InputOptions,
): Promise<{ section?: Section; bytes: number }[]> {
  if (entry.size <= bytes * 2) return [{ bytes: entry.size }];
  const sections = await (await openStoredFile(store, entry, layout, input)).sections(bytes);
  return sections.map((section) => ({ section, bytes: section.end - section.start }));
}
