import { quoted } from '../../core/support/errors.ts';
import { DEFAULT_FORMAT, getFileFormat } from '../../core/formats/registry.ts';
import type { Target } from '../../core/job/schema.ts';
import { type Options, usageError } from '../options.ts';
import { columnMap } from './connection.ts';
import { mapTargetInput } from './input.ts';
import { type Patch, section, unless } from './overlay.ts';
import { readCompression, readFormat, parseStanza } from './storage.ts';
import { outputText } from './text.ts';

type Partition = NonNullable<Target['partitions']>[number];

export const HIVE_TABLE_FLAGS = [
  'hive-table',
  'hive-database',
  'hive-overwrite',
  'create-hive-table',
  'hive-partition-key',
] as const;

/** Where an import writes, and how. `saved` is the target that the flags override, if there is one. */
export function mapTarget(options: Options, saved: Target | undefined): Patch {
  options.oneOf('hive-import', 'hcatalog-table');
  options.oneOf('append', 'delete-target-dir', 'overwrite-partitions');
  options.oneOf('append', 'hive-overwrite');
  for (const other of [
    'as-textfile',
    'as-orcfile',
    'as-avrodatafile',
    'as-sequencefile',
    'as-jsonlines',
  ] as const)
    options.oneOf('as-iceberg', other);
  const inCatalog =
    options.has('hive-import', 'hcatalog-table', 'as-iceberg') ||
    options.tool === 'create-hive-table' ||
    saved?.table !== undefined;
  const creating = options.oneOf('create-hcatalog-table', 'drop-and-create-hcatalog-table');
  if (creating && !inCatalog) throw usageError(`--${creating} needs --hcatalog-table.`);
  if (!creating) options.warnUnused('unless a flag creates the table', 'hcatalog-storage-stanza');
  const stanza = parseStanza((creating && options.text('hcatalog-storage-stanza')) ?? '');
  const stated = readFormat(options);
  if (stated && stanza.format && stated !== stanza.format) {
    throw usageError(`--hcatalog-storage-stanza asks for ${stanza.format}, but an --as flag for ${stated}.`);
  }
  const format = options.has('as-iceberg') ? 'iceberg' : (stated ?? stanza.format ?? saved?.format);
  const location = format === 'iceberg' ? readIcebergLocation(options) : undefined;
  const defaultFormat = saved ? saved.defaultFormat : options.has('hcatalog-table') ? 'parquet' : 'text';
  const partitions = readPartitions(options, inCatalog, saved);
  return {
    ...mapLake(options),
    // For a catalog table, --target-dir is only where Sqoop staged the files.
    directory: saved?.table ? undefined : null,
    ...(inCatalog ? mapTable(options, stanza.location ?? location) : mapDirectory(options)),
    format,
    defaultFormat,
    catalog: mapCatalog(options, saved?.catalog),
    snapshot: options.filled('snapshot'),
    compression:
      readCompression(options, getFileFormat(format) ?? defaultFormat ?? DEFAULT_FORMAT) ??
      stanza.compression,
    legacyParquet: options.on('legacy-parquet'),
    text: section({ ...stanza.text, ...outputText(options) }),
    recordName: readRecordName(options, format),
    mode: readMode(options, inCatalog, saved),
    partitions,
    emptyPartition: options.choice('empty-partition'),
    mergeKey: readMergeKey(options, inCatalog),
    deleteMissing: options.on('delete-missing'),
    input: mapTargetInput(options, saved),
  };
}

export function mapLake(options: Options): Patch {
  const link = options.filled('lake-link');
  return { link, filesystem: link === undefined ? options.filesystem : null };
}

/** Another catalog takes nothing over from a saved one, least of all its secret. */
export function mapCatalog(options: Options, saved: Target['catalog']): Patch | undefined {
  const address = options.filled('catalog')?.replace(/^(glue|disk)$/i, (word) => word.toLowerCase());
  const unsaid = address === undefined || address === saved?.address ? undefined : null;
  const catalog = section({
    address,
    warehouse: options.filled('catalog-warehouse') ?? unsaid,
    secret: options.filled('catalog-secret') ?? unsaid,
    signingName: options.filled('catalog-sigv4') ?? unsaid,
    principal: options.filled('catalog-principal') ?? unsaid,
    tls: options.has('catalog-tls') || unsaid,
    framed: options.has('catalog-framed') || unsaid,
  });
  if (catalog && address === undefined && !saved) throw usageError('The --catalog flags need --catalog URL.');
  return catalog;
}

/** Beside --hive-import these two flags mean what they do in Sqoop. Without it, they can only mean the table. */
function readIcebergLocation(options: Options): string | undefined {
  if (options.has('hive-import', 'hcatalog-table')) return undefined;
  if (options.has('delete-target-dir') && !options.has('hive-overwrite'))
    throw usageError("--delete-target-dir does not replace an Iceberg table's rows. Use --hive-overwrite.");
  return options.filled('target-dir');
}

function mapDirectory(options: Options): Patch {
  options.oneOf('target-dir', 'warehouse-dir');
  if (options.has('external-table-dir')) throw usageError('--external-table-dir needs --hive-import.');
  options.warnUnused('without --hive-import', ...HIVE_TABLE_FLAGS, 'map-column-hive');
  options.warnUnused('without --hcatalog-table', 'hcatalog-database', 'hcatalog-partition-keys');
  const [directory, warehouse] = [options.filled('target-dir'), options.filled('warehouse-dir')];
  return { directory: unless(warehouse, directory), warehouse: unless(directory, warehouse) };
}

function mapTable(options: Options, stanzaLocation: string | undefined): Patch {
  const hcatalog = options.has('hcatalog-table');
  const recreate = options.has('drop-and-create-hcatalog-table');
  const create = options.has('create-hcatalog-table', 'create-hive-table');
  return {
    warehouse: options.filled('warehouse-dir'),
    table: {
      ...readTableName(options),
      location: options.filled('external-table-dir') ?? stanzaLocation,
      ifExists: recreate ? 'recreate' : create ? 'fail' : undefined,
      mustExist: recreate || create ? null : hcatalog || undefined,
      columnTypes: columnMap(options, 'map-column-hive'),
    },
  };
}

export function readTableName(options: Options): { database?: string; name?: string } {
  const hcatalog = options.has('hcatalog-table', 'hcatalog-database') && !options.has('hive-import');
  const [kind, other] = hcatalog ? (['hcatalog', 'hive'] as const) : (['hive', 'hcatalog'] as const);
  options.warnUnused(`beside the --${kind} flags`, `${other}-table`, `${other}-database`);
  const [table, database] = [options.filled(`${kind}-table`), options.filled(`${kind}-database`)];
  const parts = table?.split('.').map((part) => part.replace(/^`(.*)`$/s, '$1')) ?? [];
  if (parts.length < 2) return { database, name: parts.at(0) };
  if (parts.length > 2)
    throw usageError(`A catalog table is named TABLE or DATABASE.TABLE, not ${quoted(parts.join('.'))}.`);
  const [own, name] = parts;
  if (database === undefined || database.toLowerCase() === own.toLowerCase()) return { database: own, name };
  throw usageError(
    `The table's name says database ${quoted(own)}, but another flag says ${quoted(database)}.`,
  );
}

function readMode(options: Options, inCatalog: boolean, saved: Target | undefined): Target['mode'] {
  if (options.has('overwrite-partitions')) return 'overwrite-partitions';
  if (options.has('append')) return 'append';
  if (!inCatalog) return options.has('delete-target-dir') ? 'overwrite' : undefined;
  if (options.has('hive-overwrite', 'drop-and-create-hcatalog-table')) return 'overwrite';
  return saved?.table ? undefined : 'append';
}

function readMergeKey(options: Options, inCatalog: boolean): string[] | null | undefined {
  if (!options.has('append') || inCatalog) return options.list('merge-key');
  options.warnUnused('beside --append, as in Sqoop. Remove --append to merge', 'merge-key');
  return null;
}

function readRecordName(options: Options, format: Target['format']): string | undefined {
  options.oneOf('class-name', 'package-name');
  if (format !== 'avro' && format !== 'sequencefile') return undefined;
  const prefix = options.filled('package-name');
  if (prefix === undefined) return options.filled('class-name');
  if (options.tool === 'import-all-tables') {
    throw usageError(
      '--package-name cannot rename the records of several tables. Remove it, or import each table by itself.',
    );
  }
  return `${prefix}.${options.text('table') ?? 'QueryResult'}`;
}

function readPartitions(options: Options, inCatalog: boolean, saved?: Target): Partition[] | undefined {
  const savedFixed = saved?.partitions?.filter(({ value }) => value !== undefined) ?? [];
  const savedKeys = savedFixed.map(({ name }) => name);
  const fixed = inCatalog ? staticPartitions(options, savedKeys) : undefined;
  const isIceberg = options.has('as-iceberg') || saved?.format === 'iceberg';
  // A comma also parts the arguments of a transform.
  const items = options
    .list('partition-by')
    ?.join(',')
    .match(/(?:[^,(]*\([^)]*\))*[^,]*/g)
    ?.filter(Boolean);
  const dynamic = items?.map((text) => dynamicPartition(text, isIceberg));
  if (!fixed && !dynamic) return undefined;
  const savedDynamic = saved?.partitions?.filter(({ value }) => value === undefined) ?? [];
  return [...(fixed ?? savedFixed), ...(dynamic ?? savedDynamic)];
}

/** `savedKeys` lets an override give new values alone. */
export function staticPartitions(options: Options, savedKeys: string[]): Partition[] | undefined {
  const hcatalog = options.has('hcatalog-partition-keys', 'hcatalog-partition-values');
  const [keyFlag, valueFlag] = hcatalog
    ? (['hcatalog-partition-keys', 'hcatalog-partition-values'] as const)
    : (['hive-partition-key', 'hive-partition-value'] as const);
  if (hcatalog) options.warnUnused(`beside --${keyFlag}`, 'hive-partition-key');
  if (!options.has(keyFlag, valueFlag)) return undefined;
  const keys = options.list(keyFlag) ?? savedKeys;
  // An import's plan decides on an empty value, by --empty-partition.
  const given = options.values.get(valueFlag);
  const items = hcatalog ? given?.flatMap((text) => text.split(',').map((item) => item.trim())) : given;
  const hasEmpty = options.tool !== 'export' && items?.length === keys.length && items.includes('');
  const values = hcatalog && !hasEmpty ? options.list(valueFlag) : items;
  // No rows are written, so the column is all that matters.
  if (!values && options.tool === 'create-hive-table') return keys.map((name) => ({ name, value: name }));
  if (!hasEmpty) options.filled(valueFlag);
  if (values?.length !== keys.length) {
    throw usageError(
      `--${keyFlag} and --${valueFlag} go together, with one value for each key. To partition by a column's values, use --partition-by.`,
    );
  }
  return keys.map((name, index) => ({ name, value: values[index] }));
}

/** Iceberg's partitions are hidden, so they need no name. Spark gives a transform's size first, and Trino last. */
function dynamicPartition(text: string, isIceberg: boolean): Partition {
  // Readers skip a directory that begins with an underscore, so such a column is better off under another name.
  const renamed = /^(?<name>[^=]+?)\s*=\s*(?<column>_\w+)$/.exec(text)?.groups;
  if (renamed) return { name: renamed.name, column: renamed.column };
  const [, given, word, inside] =
    /^(?:([^=]+?)\s*=\s*)?(hour|day|month|year|bucket|truncate)s?\s*\(\s*(.+?)\s*\)$/is.exec(text) ?? [];
  if (word === undefined && !text.includes('=') && !/^(hour|day|month|year|bucket|truncate)\s*\(/i.test(text))
    return { name: text };
  const kind = word?.toLowerCase();
  const isSized = kind === 'bucket' || kind === 'truncate';
  const sized = (/^(?<size>\d+),(?<column>.+)$/s.exec(inside) ?? /^(?<column>.+),(?<size>\d+)$/s.exec(inside))
    ?.groups;
  if (kind === undefined || (isSized ? !sized : given === undefined && !isIceberg)) {
    const sizes = isIceberg ? ' or bucket(16, COLUMN) or truncate(4, COLUMN),' : '';
    throw usageError(
      `--partition-by takes COLUMN or NAME=day(COLUMN), with hour, day, month or year,${sizes} not ${quoted(text)}.`,
    );
  }
  const column = isSized ? sized!.column : inside;
  const name = given ?? `${column}_${kind === 'truncate' ? 'trunc' : kind}`;
  if (!isSized) return { name, column, unit: kind as Partition['unit'] };
  return { name, column, [kind === 'bucket' ? 'buckets' : kind]: Number(sized!.size) };
}
