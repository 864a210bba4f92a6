import { type Field, indexOfField, scalarOf } from '../batch/types.ts';
import type { Table, TableColumn } from '../catalog/catalog.ts';
import { hiveType, parseHiveType } from '../catalog/names.ts';
import { parsePartitionDirectory } from '../catalog/partition-path.ts';
import type { DataFile, Layout, PartitionKey } from './record.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import { loadFormat } from '../formats/registry.ts';
import { writerOf } from '../formats/text/writers.ts';
import { openStore } from '../store/registry.ts';
import type { FoundTarget } from '../sinks/directory/target.ts';

const SAMPLE_BYTES = 64 * 1024;
const USUAL_SEPARATORS = ['\x01', '\t', '|', ';', ','];

export interface ExistingLayout {
  format: Layout['format'];
  /** Unknown for text that no record or table describes. */
  fields?: Field[];
  partitions: (PartitionKey & { field?: Field })[];
  template?: Layout['template'];
}

/** What a target holds already: by its commit record, else by the catalog, else by a look at its files. */
export async function existingLayout({ dataset, catalog }: FoundTarget): Promise<ExistingLayout | undefined> {
  const { layout, files } = dataset;
  const table = catalog?.existing;
  const vouched = files.some((file) => file.recorded ?? file.ifCopy);
  if (layout && (vouched || (files.length === 0 && !table))) {
    // Columns that the table's owner has added since.
    const added =
      table?.columns
        .slice(layout.fields.length)
        .filter(({ name }) => indexOfField(layout.fields, name) < 0) ?? [];
    return { ...layout, fields: [...layout.fields, ...added.map((column) => fieldOf(table!, column))] };
  }
  const { detectFormat, formatOfStorage } = await import('../formats/detect.ts');
  if (table) {
    const partitions = table.partitionColumns.map((column) => ({
      ...layout?.partitions[indexOfField(layout.partitions, column.name)],
      name: column.name,
      field: { name: column.name, type: parseHiveType(column.type) },
    }));
    const format = { ...formatOfStorage(table.storage), legacy: layout?.format.legacy };
    // The record knows what the catalog's types cannot say, such as which timestamps are instants.
    const recorded = layout?.format.name === format.name ? layout.fields : [];
    const stored = (await loadFormat(format.name)).storedFields?.(recorded) ?? recorded;
    const known = (column: TableColumn): Field => {
      const [field, index] = [fieldOf(table, column), indexOfField(stored, column.name)];
      return index >= 0 && hiveType(stored[index].type) === hiveType(field.type) ? recorded[index] : field;
    };
    return { format, fields: table.columns.map(known), partitions, template: layout?.template };
  }
  const newest = newestOf(files);
  if (!newest) return undefined;
  const file = (await openStore(dataset.location)).open(newest);
  const format = await detectFormat(file);
  // A copied dataset has new ETags, but its record still tells how to read it.
  if (layout?.format.name === format.name) return layout;
  const partitions = parsePartitionDirectory(newest.key.replace(/[^/]*$/, '')).map(({ name }) => ({ name }));
  return { format, fields: await (await loadFormat(format.name)).readFields(file), partitions };
}

/** Text with no record is described by the flags alone, and a forgotten one would mix two separators in a directory. */
export async function requireSameSeparator(
  { dataset: { location, files }, to }: FoundTarget,
  { name, dialect }: Layout['format'],
  columns: number,
): Promise<void> {
  const { sideFiles } = writerOf(to.input ?? {});
  const newest = newestOf(files.filter(({ key }) => !sideFiles?.test(key)));
  if (!newest || !dialect || name !== 'text' || columns < 2) return;
  const file = (await openStore(location)).open(newest);
  if ((await (await import('../formats/detect.ts')).detectFormat(file)).codec !== 'none') return;
  const sample = (await file.read(0, Math.min(file.size, SAMPLE_BYTES))).toString();
  // The last piece may be cut short.
  const lines = sample.split(dialect.lineSeparator).slice(0, -1);
  const share = (separator: string): number =>
    lines.filter((line) => line.includes(separator)).length / lines.length;
  const theirs = USUAL_SEPARATORS.find((separator) => share(separator) === 1);
  if (theirs === undefined || share(dialect.fieldSeparator) === 1) return;
  const problem = `The lines of ${file.name} are separated by ${quoted(theirs)}, not by ${quoted(dialect.fieldSeparator)}.`;
  throw new SluiceError(
    'USAGE',
    problem,
    `Give the ${setting('fields-terminated-by')} that they were written with, or import into another place.`,
  );
}

function newestOf(files: DataFile[]): DataFile | undefined {
  return files.filter((file) => file.size > 0).sort((a, b) => b.modifiedMs - a.modifiedMs)[0];
}

/** An Avro table's timestamps are in milliseconds, unless its owner's schema says otherwise. */
function fieldOf({ storage }: Table, { name, type }: TableColumn): Field {
  const field = { name, type: parseHiveType(type) };
  if (!storage.serde.endsWith('.AvroSerDe') || scalarOf(field.type).kind !== 'timestamp') return field;
  const schema = { ...storage.serdeParameters, ...storage.tableParameters }['avro.schema.literal'];
  const { fields = [] }: { fields?: { name: string; type: unknown }[] } = JSON.parse(schema ?? '{}');
  const inMicros = JSON.stringify(fields[indexOfField(fields, name)]?.type ?? '').includes(
    'timestamp-micros',
  );
  return inMicros ? field : { ...field, storedAs: 'millis' };
}
