// A table's entry as Glue has it, which is the Hive metastore's under other names.
import { isDeepStrictEqual } from 'node:util';
import type { Column, StorageDescriptor, Table as Entry, TableInput } from '@aws-sdk/client-glue';
import type { HiveStorage } from '../batch/hive-storage.ts';
import { setting, SluiceError } from '../support/errors.ts';
import type { Commit, Table, TableChange, TableColumn, TableName } from './catalog.ts';
import { columnsDigest, keepOthersParameters, stillTrue } from './changes.ts';

const DATASET = 'sluice.dataset';
export const COMMIT = 'sluice.commit';
const COLUMNS = 'sluice.columns';

export function refuseTable(
  { database, name }: TableName,
  kind: string,
  wayOut = 'Name another table.',
): SluiceError {
  return new SluiceError(
    'UNSUPPORTED',
    `${database}.${name} is ${kind}, not a table of plain files.`,
    wayOut,
  );
}

export function fromEntry({ database, name }: TableName, entry: Entry): Table {
  const { TableType, Parameters = {}, StorageDescriptor: descriptor } = entry;
  const wayOut = isIceberg(entry) ? `Add ${setting('as-iceberg')}, or name another table.` : undefined;
  const refuse = (kind: string): SluiceError => refuseTable({ database, name }, kind, wayOut);
  if (TableType?.endsWith('_VIEW')) throw refuse('a view');
  // In these, a log of their own says which files count.
  const managed = [Parameters.table_type, Parameters['spark.sql.sources.provider'], descriptor?.InputFormat]
    .map((text) => /iceberg|delta|hudi|symlink/i.exec(text ?? '')?.[0])
    .find(Boolean);
  if (managed) throw refuse(`in the ${managed.toLowerCase()} format`);
  if (Parameters.transactional?.toLowerCase() === 'true') throw refuse('transactional');
  if (!descriptor?.Location) throw refuse('without a location');
  const columns = fromEntryColumns(descriptor.Columns);
  const partitionColumns = fromEntryColumns(entry.PartitionKeys);
  return {
    database,
    name,
    location: plainLocation(descriptor.Location),
    columns,
    partitionColumns,
    inferred: Parameters[COLUMNS] === columnsDigest({ columns, partitionColumns }),
    loaded: getLastCommit(entry) !== undefined,
    storage: toHiveStorage(entry),
    comment: Parameters.comment ?? entry.Description,
    ...((descriptor.NumberOfBuckets ?? 0) > 0 && { bucketed: true }),
  };
}

export function isIceberg({ Parameters = {} }: Entry): boolean {
  return Parameters.table_type?.toLowerCase() === 'iceberg';
}

export function plainLocation(location: string): string {
  return location.replace(/^s3[an]:/, 's3:').replace(/\/+$/, '');
}

export function getLastCommit(entry: Entry | undefined): Commit | undefined {
  const { [DATASET]: dataset, [COMMIT]: number } = entry?.Parameters ?? {};
  return dataset === undefined ? undefined : { dataset, number: Number(number) };
}

/** An update replaces the whole definition, so all that is not ours is carried over from `old`. */
export function toTableInput({ table, load }: TableChange, commit: Commit, old?: Entry): TableInput {
  const storage = keepOthersParameters(table.storage, old && toHiveStorage(old));
  const descriptor = old?.StorageDescriptor;
  return {
    ...carryOver(table.name, old),
    Description: table.comment ?? old?.Description,
    Parameters: {
      ...(!old && { EXTERNAL: 'TRUE' }),
      ...storage.tableParameters,
      // Glue's console shows the description, and query engines this.
      ...(table.comment !== undefined && { comment: table.comment }),
      ...(load && loadParameters(load)),
      ...(table.inferred && { [COLUMNS]: columnsDigest(table) }),
      [DATASET]: commit.dataset,
      [COMMIT]: String(commit.number),
    },
    PartitionKeys: toEntryColumns(table.partitionColumns, old?.PartitionKeys),
    StorageDescriptor: {
      // Trino fails on a descriptor without it.
      NumberOfBuckets: -1,
      ...descriptor,
      Location: table.location,
      Parameters: stillTrue(descriptor?.Parameters),
      Columns: toEntryColumns(table.columns, descriptor?.Columns),
      InputFormat: storage.inputFormat,
      OutputFormat: storage.outputFormat,
      SerdeInfo: {
        ...descriptor?.SerdeInfo,
        SerializationLibrary: storage.serde,
        Parameters: storage.serdeParameters,
      },
    },
  };
}

/** What an update must repeat of a table, beside its parameters and its storage. */
export function carryOver(Name: string, old: Entry | undefined): TableInput {
  const {
    Description,
    Owner,
    Retention,
    LastAccessTime,
    LastAnalyzedTime,
    TableType = 'EXTERNAL_TABLE',
  } = old ?? {};
  return { Name, Description, Owner, Retention, LastAccessTime, LastAnalyzedTime, TableType };
}

/** The rows are not given as `numRows`, which would be wrong as soon as someone adds or removes a file. */
function loadParameters({ startedMs, rows }: NonNullable<TableChange['load']>): Record<string, string> {
  return {
    transient_lastDdlTime: String(Math.floor(startedMs / 1000)),
    'sluice.load.time': new Date(startedMs).toISOString(),
    'sluice.load.rows': String(rows),
  };
}

/** The part of a descriptor that says how files are encoded. */
function getEncoding({ InputFormat, OutputFormat, SerdeInfo }: StorageDescriptor = {}) {
  const { SerializationLibrary, Parameters = {} } = SerdeInfo ?? {};
  return { InputFormat, OutputFormat, SerdeInfo: { SerializationLibrary, Parameters } };
}

/** The part of a descriptor that says what the files hold. */
export function getColumnTypes({ Columns = [] }: StorageDescriptor = {}): Column[] {
  return Columns.map(({ Name, Type }) => ({ Name, Type }));
}

/**
 * Engines read a partition by its own descriptor. This gives the one that a partition needs when its table's changes, if
 * it needs another. One that someone gave another encoding than the table's keeps it.
 */
export function followTable(from: StorageDescriptor = {}, to: StorageDescriptor = {}) {
  if (readsAlike(from, to)) return undefined;
  return (own: StorageDescriptor = {}): StorageDescriptor | undefined => {
    const encoding =
      own.SerdeInfo?.SerializationLibrary === from.SerdeInfo?.SerializationLibrary && getEncoding(to);
    const wanted = { ...own, ...encoding, Columns: to.Columns };
    return readsAlike(own, wanted) ? undefined : wanted;
  };
}

export function readsAlike(left?: StorageDescriptor, right?: StorageDescriptor): boolean {
  const reading = (each?: StorageDescriptor): unknown => [getColumnTypes(each), getEncoding(each)];
  return isDeepStrictEqual(reading(left), reading(right));
}

export function hasSameKeys(old: Entry, input: TableInput): boolean {
  const names = (keys: Column[] = []): string[] => keys.map(({ Name }) => Name!.toLowerCase());
  return isDeepStrictEqual(names(old.PartitionKeys), names(input.PartitionKeys));
}

function fromEntryColumns(columns: Column[] = []): TableColumn[] {
  return columns.map(({ Name, Type = 'string', Comment }) => ({ name: Name!, type: Type, comment: Comment }));
}

function toEntryColumns(columns: TableColumn[], old: Column[] = []): Column[] {
  const known = new Map(old.map((column) => [column.Name!.toLowerCase(), column]));
  return columns.map(({ name, type, comment }) => {
    const before = known.get(name.toLowerCase());
    return { ...before, Name: name, Type: type, Comment: (comment ?? before?.Comment) || undefined };
  });
}

function toHiveStorage({ StorageDescriptor: descriptor, Parameters = {} }: Entry): HiveStorage {
  const { [DATASET]: _dataset, [COMMIT]: _commit, [COLUMNS]: _columns, ...tableParameters } = Parameters;
  return {
    inputFormat: descriptor?.InputFormat ?? '',
    outputFormat: descriptor?.OutputFormat ?? '',
    serde: descriptor?.SerdeInfo?.SerializationLibrary ?? '',
    serdeParameters: descriptor?.SerdeInfo?.Parameters ?? {},
    tableParameters,
  };
}
