import { type Field, indexOfField } from '../batch/types.ts';
import type { Table, TableColumn } from '../catalog/catalog.ts';
import { hiveType, parseHiveType } from '../catalog/names.ts';
import { parsePartitionDirectory } from '../catalog/partition-path.ts';
import type { DataFile, DatasetState, Layout, PartitionKey } from './record.ts';
import type { Format, FormatName } from '../formats/format.ts';
import type { InputOptions } from '../formats/input-options.ts';
import { areNumbered } from '../formats/numbered-columns.ts';
import { detectFormat, detectTableFormat, FORMATS, loadFormat } from '../formats/registry.ts';
import { isUntyped } from '../formats/text/dialect.ts';
import { mayHoldRows } from '../formats/text/writers.ts';
import { openStore } from '../store/registry.ts';
import { hasCode } from '../support/errors.ts';

export interface ExistingLayout extends Pick<Layout, 'format' | 'template'> {
  /** Unknown for text, and for files that only number their columns, where no record or table describes them. */
  fields?: Field[];
  /** The columns of such files. */
  numbered?: Field[];
  partitions: (PartitionKey & { field?: Field })[];
}

/** What a dataset holds already: by its commit record, else by the catalog, else by a look at its files. */
export async function findExistingLayout(
  { location, layout, files }: DatasetState,
  table?: Table,
  expected?: FormatName,
): Promise<ExistingLayout | undefined> {
  const vouched = files.some((file) => file.recorded ?? file.ifCopy);
  if (layout && (vouched || (files.length === 0 && !table))) {
    const { fields } = layout;
    if (!table) return fields.some(isUntyped) && vouched ? { ...layout, fields: undefined } : layout;
    const own = await loadFormat(layout.format.name);
    // Columns that the table's owner has added since.
    const added = table.columns.slice(fields.length).filter(({ name }) => indexOfField(fields, name) < 0);
    return { ...layout, fields: [...fields, ...added.map((column) => toField(own, table, column))] };
  }
  if (table) {
    const partitions = table.partitionColumns.map((column) => ({
      ...layout?.partitions[indexOfField(layout.partitions, column.name)],
      name: column.name,
      field: { name: column.name, type: parseHiveType(column.type) },
    }));
    const format = { ...(await detectTableFormat(table.storage)), legacy: layout?.format.legacy };
    // The record knows what the catalog's types cannot say, such as which timestamps are instants.
    const own = await loadFormat(format.name);
    const recorded =
      layout?.format.name === format.name
        ? layout.fields
        : await findEpochFields(own, table, location, files);
    const stored = own.storedFields?.(recorded) ?? recorded;
    const known = (column: TableColumn): Field => {
      const [field, index] = [toField(own, table, column), indexOfField(stored, column.name)];
      return index >= 0 && hiveType(stored[index].type) === hiveType(field.type) ? recorded[index] : field;
    };
    return { format, fields: table.columns.map(known), partitions, template: layout?.template };
  }
  const newest = findNewest(files);
  if (!newest) return undefined;
  const store = await openStore(location);
  const file = store.open(newest);
  const format = await detectFormat(file, expected ?? layout?.format.name);
  // A copied dataset has new ETags, but its record still tells how to read it.
  if (layout?.format.name === format.name) return layout;
  const partitions = parsePartitionDirectory(newest.key.replace(/[^/]*$/, '')).map(({ name }) => ({ name }));
  const { readFields } = await loadFormat(format.name);
  let fields = await readFields?.(file);
  // Hive and Spark leave files with no columns where they had no rows.
  for (const other of fields?.length === 0 ? listNewestFirst(files).slice(1) : []) {
    fields = await readFields!(store.open(other));
    if (fields && fields.length > 0) break;
  }
  const isNumbered = fields && areNumbered(FORMATS[format.name], fields);
  return isNumbered ? { format, numbered: fields, partitions } : { format, fields, partitions };
}

/** Refuses to add files in a dialect that the dataset's newest file, which has no record, does not have. */
export async function requireSameDialect(
  dataset: DatasetState,
  { name, dialect }: Layout['format'],
  input: InputOptions | undefined,
): Promise<void> {
  const newest = findNewest(dataset.files.filter((file) => mayHoldRows(file, input)));
  const { requireDialect } = await loadFormat(name);
  if (newest && dialect) await requireDialect?.((await openStore(dataset.location)).open(newest), dialect);
}

/** The columns that are `bigint` in a table only because Sqoop keeps dates and times so. Its files tell them. */
async function findEpochFields(
  { readFields }: Format,
  table: Table,
  location: string,
  files: DataFile[],
): Promise<Field[]> {
  const newest = findNewest(files);
  if (!newest || !readFields || !table.columns.some(({ type }) => /^bigint$/i.test(type))) return [];
  const fields = await readFields((await openStore(location)).open(newest)).catch((error: unknown) => {
    // The catalog is enough to add to a table, or to replace its files.
    if (hasCode(error, 'BAD_FILE', 'UNSUPPORTED')) return [];
    throw error;
  });
  return fields.filter(({ storedAs }) => storedAs === 'epoch-millis');
}

export function findNewest(files: DataFile[]): DataFile | undefined {
  return listNewestFirst(files)[0];
}

function listNewestFirst(files: DataFile[]): DataFile[] {
  return files.filter((file) => file.size > 0).sort((a, b) => b.modifiedMs - a.modifiedMs);
}

function toField({ parseStoredAs }: Format, { storage }: Table, { name, type }: TableColumn): Field {
  const field = { name, type: parseHiveType(type) };
  const storedAs = parseStoredAs?.(field, storage);
  return storedAs ? { ...field, storedAs } : field;
}
