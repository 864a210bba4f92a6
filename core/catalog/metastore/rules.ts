// The tables that we would misread or harm, and the changes that a metastore's own schema has no room for.
import { isDeepStrictEqual } from 'node:util';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { Table, TableChange, TableName } from '../catalog.ts';
import { valuesIn, without } from '../changes.ts';
import { fromEntry, getColumnTypes, refuseTable } from '../entry.ts';
import { toPartitionName } from '../partition-path.ts';
import type { Entry } from './api.ts';
import { NARROW_TEXT } from './connection.ts';
import { fromHadoopPath } from './paths.ts';

const MAX_LENGTHS = { database: 128, table: 256, key: 128, value: 256, partition: 767, parameter: 32_672 };
/** Spark's own copy of the columns, which it prefers to the metastore's. */
const SPARK_SCHEMA = /^spark\.sql\.(sources\.|partitionProvider$)/;

export function toTable(name: TableName, entry: Entry): Table {
  const { Parameters = {}, StorageDescriptor: descriptor = {}, PartitionKeys = [] } = entry;
  const table = fromEntry(name, entry);
  if (Parameters.storage_handler) throw refuseTable(name, `kept by ${quoted(Parameters.storage_handler)}`);
  if (descriptor.StoredAsSubDirectories) throw refuseTable(name, 'skewed into directories');
  const provider = getSparkProvider(entry);
  // For its other formats, and where its types are not Hive's, Spark leaves a dummy in the metastore.
  if (
    provider &&
    !(/^(parquet|orc)$/.test(provider) && descriptor.InputFormat?.toLowerCase().includes(provider))
  )
    throw refuseTable(name, `in Spark's own ${quoted(provider)} format`);
  if (provider && PartitionKeys.length > 0 && Parameters['spark.sql.partitionProvider'] !== 'catalog')
    throw refuseTable(name, 'partitioned by Spark alone', 'Run MSCK REPAIR TABLE on it in Spark.');
  if (table.columns.length === 0) throw refuseTable(name, 'without columns of its own');
  const bucketed = table.bucketed ?? ('spark.sql.sources.schema.numBuckets' in Parameters || undefined);
  return { ...table, location: fromHadoopPath(descriptor.Location!), bucketed };
}

function getSparkProvider({ Parameters = {} }: Entry): string | undefined {
  const provider = Parameters['spark.sql.sources.provider']?.toLowerCase();
  return provider === 'hive' ? undefined : provider;
}

/** With other columns than Spark has noted, a table becomes one whose columns Spark takes from the metastore. */
export function withoutSparkSchema(entry: Entry, old: Entry | undefined): Entry {
  if (!old || hasSameShape(entry, old)) return entry;
  return { ...entry, Parameters: without(entry.Parameters, SPARK_SCHEMA) };
}

function hasSameShape(left: Entry, right: Entry): boolean {
  const getShape = ({ StorageDescriptor: own, PartitionKeys }: Entry): unknown => [
    getColumnTypes(own),
    getColumnTypes({ Columns: PartitionKeys }),
    own?.InputFormat,
  ];
  return isDeepStrictEqual(getShape(left), getShape(right));
}

/** Hive 4 takes more characters than these, but Spark does not. */
export function requirePlainNames({ database, name }: TableName): void {
  for (const [kind, text] of [
    ['database', database],
    ['table', name],
  ] as const) {
    if (/^\w+$/.test(text) && text.length <= MAX_LENGTHS[kind]) continue;
    const problem = `${quoted(text)} cannot name a ${kind} in the metastore: a name has up to ${MAX_LENGTHS[kind]} ASCII letters, digits and underscores.`;
    throw new SluiceError('USAGE', problem, `Choose another with ${setting(`hive-${kind}`)}.`);
  }
}

/** On MySQL a character that does not fit becomes a question mark, and engines then find no such column in the files. */
export function requireKeptNames({ columns, partitionColumns }: Table, stored: Entry | undefined): void {
  const kept = new Set(
    [...(stored?.StorageDescriptor?.Columns ?? []), ...(stored?.PartitionKeys ?? [])].map(({ Name }) => Name),
  );
  const lost =
    stored &&
    [...columns, ...partitionColumns].find(({ name }) => /\P{ASCII}/u.test(name) && !kept.has(name));
  if (!lost) return;
  throw new SluiceError(
    'CATALOG',
    `The metastore did not keep the name of the column ${quoted(lost.name)}.`,
    NARROW_TEXT,
  );
}

export function requireWithinLimits(
  { table, addPartitions }: TableChange,
  entry: Entry,
  old: Entry | undefined,
  isBefore4: boolean,
): void {
  const subject = { table: `${table.database}.${table.name}` };
  const refuse = (reason: string, wayOut: string): SluiceError =>
    new SluiceError(
      'CATALOG',
      `The metastore cannot take the change to table ${quoted(subject.table)}: ${reason}.`,
      { wayOut: `${wayOut}.`, subject },
    );
  const keys = table.partitionColumns.map(({ name }) => name);
  const rename = `Rename it with AS in ${setting('query')}`;
  const split = [...table.columns, ...table.partitionColumns].find(({ name }) => name.includes(','));
  if (split)
    throw refuse(`Hive takes the comma in ${quoted(split.name)} for the end of a column's name`, rename);
  const long = keys.find((key) => key.length > MAX_LENGTHS.key);
  if (long) throw refuse(`the partition key ${quoted(long)} is over ${MAX_LENGTHS.key} characters`, rename);
  for (const directory of addPartitions) {
    const values = valuesIn(directory, table);
    if (
      values.some((value) => value.length > MAX_LENGTHS.value) ||
      (values.length === keys.length && toPartitionName(keys, values).length > MAX_LENGTHS.partition)
    ) {
      const limits = `${MAX_LENGTHS.value} characters in a value, or ${MAX_LENGTHS.partition} in all`;
      throw refuse(`the partition ${quoted(directory)} has over ${limits}`, 'Partition by another column');
    }
  }
  if (
    isBefore4 &&
    Object.values(table.storage.tableParameters).some((value) => value.length > MAX_LENGTHS.parameter)
  )
    throw refuse(
      `its schema is over ${MAX_LENGTHS.parameter} characters`,
      `Use ${setting('as-parquetfile')}, or choose fewer columns with ${setting('columns')}`,
    );
  if (old && getSparkProvider(old) && !table.inferred && !hasSameShape(entry, old))
    throw refuse(
      'Spark keeps its columns in a form of its own',
      `Add the new ones with ALTER TABLE in Spark, or leave them out with ${setting('columns')}`,
    );
}
