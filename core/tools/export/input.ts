import { resolveFilesystem } from '../../job/locations.ts';
import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import pMap from 'p-map';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { CatalogPlace, Table, TableName } from '../../catalog/catalog.ts';
import { findWarehouse, tableLocation, tableName } from '../../catalog/names.ts';
import { parseCatalogValue } from '../../catalog/partition-path.ts';
import { matchTemplate } from '../../catalog/path-template.ts';
import { isProjected, type Projection, parseProjection } from '../../catalog/projection.ts';
import { findMetastore, openCatalog, openMetastore } from '../../catalog/registry.ts';
import { readFinishedDataset } from '../../dataset/index.ts';
import { LOG_DIRECTORY } from '../../dataset/log.ts';
import { type PartitionValue, parsePartitionValues } from '../../dataset/partitions.ts';
import type { DataFile, DatasetState } from '../../dataset/record.ts';
import { identifyFile } from '../../dataset/stored-file.ts';
import { ICEBERG_SIGN, refuseTablesAbove } from '../../dataset/table-formats.ts';
import { setting, quoted, SluiceError, unlessDenied } from '../../support/errors.ts';
import { areNumbered, goesByPosition, nameColumns, refuseRenamed } from '../../formats/numbered-columns.ts';
import { detectTableFormat, FORMATS, loadFormat, nameTableFormat } from '../../formats/registry.ts';
import { resolveDialect } from '../../formats/text/dialect.ts';
import { mayHoldRows, usersDialect } from '../../formats/text/writers.ts';
import { expandPlaceholders } from '../../job/placeholders.ts';
import { listAncestors, firstChildren } from '../../store/children.ts';
import { CALLS_AT_ONCE } from '../../store/keys.ts';
import { getStoreTraits } from '../../store/kinds.ts';
import { resolveLocation, resolveWarehouse, splitLocation } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import type { Contents, ExportRun, Input, ListedFile } from './state.ts';

/** A file of no bytes stands for no rows only if it is named as text data is. Any other may be a lock, a marker or a lost write. */
const EMPTY_TEXT = /(^|\/)(part-|\d+_\d+)[^/.]*$|\.(csv|tsv|txt|json|jsonl|ndjson)$/i;

type Listed = ListedFile & { file: DataFile };

interface Listing {
  location: string;
  files: Listed[];
  table?: Table;
}

/** The files to export, as of one moment, and the directory that holds them. */
export async function findInput(run: ExportRun): Promise<Input> {
  const { context } = run;
  const { from } = expandPlaceholders(run.job, run.startedMs);
  const filesystem = await resolveFilesystem(from, context);
  const name = from.table && tableName(from.table);
  const place = name
    ? findWarehouse(resolveWarehouse(from.warehouse, filesystem), name)
    : resolveLocation(from.directory ?? '', filesystem);
  const metastore = await findMetastore(from, context);
  const catalog = { warehouse: place, metastore };
  if ((from.catalog && !metastore) || from.snapshot || (await isIceberg(run, catalog, name)))
    return (await import('./iceberg.ts')).findIcebergInput(run, from, name ? undefined : place);
  const { location, files, table } = name ? await listTable(run, catalog, name) : await listPath(run, place);
  // A directory that has no level for a key is taken to be that partition's own.
  const wanted = Object.entries(from.partition ?? {}).filter(
    ([key]) => table || files.some(({ partition }) => indexOfField(partition, key) >= 0),
  );
  const chosen = files.filter(({ partition }) =>
    wanted.every(([name, value]) => partition[indexOfField(partition, name)]?.value === value),
  );
  if (wanted.length > 0 && chosen.length === 0) {
    const partition = wanted.map(([name, value]) => `${name}=${value}`).join('/');
    const problem = `${location} has no partition ${quoted(partition)}.`;
    throw new SluiceError('NOT_FOUND', problem, 'Check its keys and values.');
  }
  const filled = chosen.filter(({ file }) => mayHoldRows(file, from));
  const toInput = async (file: Listed) => ({ ...file, ...(await inspect(run, file, table)) });
  const hasEmptyFiles = chosen.some(({ file }) => file.size === 0 && EMPTY_TEXT.test(file.key));
  return {
    location,
    files: await pMap(filled, toInput, { concurrency: CALLS_AT_ONCE }),
    table,
    hasEmptyFiles,
  };
}

/** Without a `name`, the warehouse is the directory to export. */
async function isIceberg(
  { context }: ExportRun,
  { warehouse: place, metastore }: CatalogPlace,
  name: TableName | undefined,
): Promise<boolean> {
  if (name && metastore) return (await openMetastore(metastore)).isIceberg(name);
  if (name && getStoreTraits(place).catalog === 'glue')
    return (await import('../../catalog/glue.ts')).isIcebergTable(place, name);
  const location = name ? tableLocation(place, name) : place;
  context.checkLocation(location, 'read');
  const names = (await firstChildren(location, 'metadata/').catch(unlessDenied)) ?? [];
  return names.some((each) => ICEBERG_SIGN.test(`metadata/${each}`));
}

async function listPath(run: ExportRun, location: string): Promise<Listing> {
  run.context.checkLocation(location, 'read');
  const [parent, name] = splitLocation(location);
  const single = name === '' ? undefined : await (await openStore(parent)).head(name).catch(unlessDenied);
  if (single) {
    const [root] = await Promise.all([findRoot(run, parent), refuseTablesAbove(location)]);
    const recorded = root === undefined ? undefined : await listRecorded(root, parent);
    const file = recorded?.find(({ key }) => key === name);
    return { location: parent, files: [file ?? { location: parent, file: single, partition: [] }] };
  }
  const files = await listDirectory(run, location);
  const listing = files ? { location, files } : await listGlob(run, location);
  if (listing) return listing;
  throw new SluiceError('NOT_FOUND', `There are no files at ${location}.`, `Check ${setting('export-dir')}.`);
}

/** As in Hadoop, a pattern that matches a directory takes the files in it. */
async function listGlob(run: ExportRun, pattern: string): Promise<Listing | undefined> {
  const special = pattern.search(/[*?[{]/);
  if (special < 0) return undefined;
  const slash = pattern.lastIndexOf('/', special);
  const location = pattern.slice(0, slash) || '/';
  const glob = pattern.slice(slash + 1).replace(/[()|+!@]/g, '\\$&');
  const matches = (await import('picomatch')).default([glob, `${glob}/**`]);
  const files = (await listDirectory(run, location, matches))?.filter(({ key }) => matches(key));
  return files?.length ? { location, files } : undefined;
}

/** `key` is the file's path below the directory that was asked for. */
type DirectoryFile = Listed & { key: string };

async function listDirectory(
  run: ExportRun,
  location: string,
  isRead?: (key: string) => boolean,
): Promise<DirectoryFile[] | undefined> {
  run.context.checkLocation(location, 'read');
  const root = await findRoot(run, location);
  const recorded = root === undefined || root === location ? undefined : await listRecorded(root, location);
  if (recorded?.length) return recorded;
  const dataset = await readFinishedDataset(location, isRead);
  return dataset.exists ? dataset.files.map((file) => toListed(dataset, file)) : undefined;
}

/** The nearest directory with a log of ours: this one, or one above it that the account may see. */
async function findRoot(run: ExportRun, location: string): Promise<string | undefined> {
  const hasLog = async (place: string): Promise<boolean> => {
    run.context.checkLocation(place, 'read');
    return (await firstChildren(place, LOG_DIRECTORY)).length > 0;
  };
  const places = [location, ...listAncestors(location)];
  return places[(await Promise.all(places.map((place) => hasLog(place).catch(unlessDenied)))).indexOf(true)];
}

/** The files of a directory that is a dataset of ours, or a partition of one. */
async function listRecorded(root: string, location: string): Promise<DirectoryFile[] | undefined> {
  const prefix = `${location}/`.slice(root.length).replace(/^\//, '');
  const dataset = await readFinishedDataset(root, (key) => key.startsWith(prefix));
  const { files, layout } = dataset;
  if (!layout?.template && !/^([^/]*=[^/]*\/)*$/.test(prefix)) return undefined;
  return files.filter(({ key }) => key.startsWith(prefix)).map((file) => toListed(dataset, file, prefix));
}

function toListed({ location, layout, committed }: DatasetState, file: DataFile, prefix = ''): DirectoryFile {
  const key = file.key.slice(prefix.length);
  const datasetLayout = file.recorded?.layout ?? layout;
  const partition = parsePartitionValues(datasetLayout ? file : { key }, datasetLayout);
  return { location, file, key, partition, datasetLayout, commit: committed.get(file.key)?.commit };
}

async function listTable(run: ExportRun, place: CatalogPlace, name: TableName): Promise<Listing> {
  const catalog = await openCatalog(place.warehouse, place.metastore);
  const table = await catalog.getTable(name);
  if (!table) {
    throw new SluiceError(
      'NOT_FOUND',
      `The catalog ${place.metastore?.address ?? `of ${place.warehouse}`} has no table ${quoted(`${name.database}.${name.name}`)}.`,
      `Check ${setting('hcatalog-database')}, ${setting('hcatalog-table')} and ${setting('fs')}.`,
    );
  }
  const list = async (location: string) => (await listDirectory(run, location)) ?? [];
  const location = resolveLocation(table.location);
  const projection = parseProjection(table);
  if (projection) return { location, files: await listProjected(run, table, projection), table };
  const own = await list(location);
  if (table.partitionColumns.length === 0) return { location, files: own, table };
  // A commit shows its files before the catalog has their partitions, so recorded files need no entry there.
  const files: Listed[] = own.filter(({ file }) => file.recorded);
  const strangers = new Map<string, Listed[]>();
  for (const listed of own.filter(({ file }) => !file.recorded)) {
    for (let directory = posix.dirname(listed.key); directory !== '.'; directory = posix.dirname(directory)) {
      const place = `${location}/${directory}`;
      (strangers.get(place) ?? strangers.set(place, []).get(place))?.push(listed);
    }
  }
  for (const entry of await catalog.listPartitions(name)) {
    const place = resolveLocation(entry.location);
    const partition = toPartition(table, entry.values);
    const found = place.startsWith(`${location}/`) ? (strangers.get(place) ?? []) : await list(place);
    for (const file of found) files.push({ ...file, partition });
  }
  return { location, files, table };
}

function toPartition({ partitionColumns }: Table, values: string[]): PartitionValue[] {
  return partitionColumns.map(({ name }, level) => ({ name, value: parseCatalogValue(values[level]) }));
}

/** The files that Athena reads. */
async function listProjected(run: ExportRun, table: Table, projection: Projection): Promise<Listed[]> {
  const { root, template, domains, isDefault } = projection;
  const matchPartition = (key: string): PartitionValue[] | undefined => {
    const plain = isDefault ? key.replace(/%(?!2F)[\dA-F]{2}/g, (escape) => unescape(escape)) : key;
    const match = matchTemplate(template, plain);
    if (!match?.texts.every((text, level) => isProjected(domains[level], text, run.startedMs)))
      return undefined;
    return toPartition(table, match.values);
  };
  const files = (await listDirectory(run, root, (key) => matchPartition(key) !== undefined)) ?? [];
  return files.flatMap((file) => {
    const partition = matchPartition(file.key);
    return partition ? { ...file, partition } : [];
  });
}

async function inspect(run: ExportRun, listed: Listed, table: Table | undefined): Promise<Contents> {
  const { from } = run.job;
  const source = (await openStore(listed.location)).open(listed.file);
  const around = table ? nameTableFormat(table.storage) : listed.datasetLayout?.format.name;
  const { format, fields: written } = await identifyFile(listed.file, source, from, around);
  const traits = FORMATS[format.name];
  const byPosition = table && goesByPosition(traits, table.storage);
  const matchNames = (own: Field[]) => {
    const columns = table?.columns ?? listed.datasetLayout?.fields;
    const columnNames = byPosition || areNumbered(traits, own) ? columns?.map(({ name }) => name) : undefined;
    const fields = nameColumns(own, columnNames);
    if (table && byPosition === undefined) refuseRenamed(traits, source, fields, table.columns);
    return { columnNames, fields };
  };
  if (written) {
    const { columnNames, fields } = matchNames(written);
    const dialect = format.dialect && resolveDialect(from.text, format.dialect.style, format.dialect);
    const writtenFields = traits.selfDescribing ? undefined : written;
    return {
      format: { ...format, dialect, columnNames },
      names: fields.map(({ name }) => name),
      fields,
      writtenFields,
    };
  }
  const own = await (await loadFormat(format.name)).readFields?.(source, { marksNullType: true });
  if (own) {
    // A file may still hold a column that its table has dropped.
    const { columnNames, fields } = matchNames(own);
    const kept = fields.filter(({ name }) => !table || indexOfField(table.columns, name) >= 0);
    return { format: { ...format, columnNames }, names: kept.map(({ name }) => name), fields: kept };
  }
  const declared = table && (await detectTableFormat(table.storage)).dialect;
  // A file that was edited or added by hand is taken to be like its neighbours, unless the job says otherwise.
  const neighbours = declared ?? listed.datasetLayout?.format.dialect;
  const dialect = usersDialect(from, neighbours, declared !== undefined);
  const hiveTypes = dialect.style === 'hive' ? table?.columns.map(({ type }) => type) : undefined;
  const leavesOut = table !== undefined || run.job.to.columns !== undefined;
  return {
    format: { ...format, dialect, leavesOut },
    names: table?.columns.map(({ name }) => name),
    hiveTypes,
  };
}
