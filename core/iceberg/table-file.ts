// Reads a table's Parquet files, whose columns go by id and not by name.
import type { ByteSource } from '../batch/bytes.ts';
import { Column } from '../batch/column.ts';
import { createCaster } from '../batch/ops/cast.ts';
import type { Field } from '../batch/types.ts';
import { setValue } from '../batch/values.ts';
import { fromFile, readColumns, type StoredFile } from '../dataset/stored-file.ts';
import { fileError } from '../formats/errors.ts';
import { loadFormat } from '../formats/registry.ts';
import { sumBy } from '../support/sum.ts';
import { openPath } from './paths.ts';
import type { Columns, ScanFile, StoredPath } from './scan.ts';
import { fromPartitionValue, promotes } from './types.ts';

const PARQUET = { name: 'parquet', codec: 'snappy' } as const;

export interface TableFile extends StoredFile {
  source: ByteSource;
  /** The ids of the columns that it holds. */
  ids: (number | undefined)[];
}

/** `read` gives every row that the file holds, deleted or not. It takes the names of `fields`, in any types. */
export async function openTableFile(
  { path, size, rows, unreadable, constants }: StoredPath & Pick<ScanFile, 'constants'>,
  { fields, names }: Pick<Columns, 'fields' | 'names'>,
): Promise<TableFile> {
  const { store, key } = await openPath(path);
  const source = keepingTail(store.open({ key, size }));
  if (unreadable)
    throw fileError(
      'UNSUPPORTED',
      source,
      ` is ${unreadable}, and Sluice reads only the plain Parquet files of a table.`,
      'Have another engine rewrite it.',
    );
  const parquet = await loadFormat(PARQUET.name);
  const stored = await parquet.listRowGroups!(source);
  if (sumBy(stored.rowGroups, (group) => group.rows) !== rows)
    throw fileError(
      'BAD_FILE',
      source,
      ` does not have the ${rows} rows that its table records.`,
      'Restore it from a copy.',
    );
  const hasIds = stored.ids.some((id) => id !== undefined);
  if (!hasIds && !names)
    throw fileError(
      'UNSUPPORTED',
      source,
      ' has no field ids, and its table no name mapping.',
      'Have another engine rewrite it.',
    );
  const ids = hasIds
    ? stored.ids
    : stored.fields.map(({ name }) => fields.find(({ id }) => names![id!]?.includes(name))?.id);
  const findColumn = (name: string): Field => fields.find((field) => field.name === name)!;
  const findStored = ({ id }: Field): Field | undefined => stored.fields[ids.indexOf(id)];
  return {
    source,
    ids,
    sections: (bytes) => parquet.sections(source, PARQUET, bytes),
    listRowGroups: async () => ({
      fields: fields.flatMap((field) =>
        findStored(field) ? { ...findStored(field)!, name: field.name } : [],
      ),
      rowGroups: stored.rowGroups.map((group) => ({
        ...group,
        bounds: (name) => group.bounds(findStored(findColumn(name))!.name),
      })),
    }),
    // A column that the table has dropped is meant to go.
    requireKnownColumns: async () => {},
    read(wanted, section, consume) {
      // Only a value from before its column was widened must pass through the column's type.
      const columns = wanted.map((own): Field => {
        const column = findColumn(own.name);
        const isCurrent = findStored(column) && !promotes(findStored(column)!.type, column.type);
        return isCurrent ? { ...own, id: column.id } : column;
      });
      const inFile = columns.filter(findStored);
      const origins = columns.map((column) => {
        if (inFile.includes(column)) return inFile.indexOf(column);
        const one = new Column(column.type, 1);
        setValue(one, 0, fromPartitionValue(column.type, constants?.[column.id!] ?? null));
        return one;
      });
      const request = {
        format: PARQUET,
        section,
        fields: inFile.map((column) => ({ ...column, name: findStored(column)!.name })),
      };
      const cast = createCaster(columns, wanted);
      return readColumns(fromFile(source, request), { fields: columns, origins }, (batch) =>
        consume(cast(batch)),
      );
    },
  };
}

/** Every read begins with the footer, which need be fetched only once. */
function keepingTail(source: ByteSource): ByteSource {
  let tail: Buffer | undefined;
  return {
    ...source,
    async read(start, end) {
      const kept = source.size - (tail?.length ?? 0);
      if (tail && start >= kept) return tail.subarray(start - kept, end - kept);
      const bytes = await source.read(start, end);
      if (end >= source.size) tail ??= bytes;
      return bytes;
    },
  };
}
