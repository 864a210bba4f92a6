import type { Field } from '../../batch/types.ts';
import type { Table, TableChange, TableName } from '../../catalog/catalog.ts';
import { tableLocation, tableName, warehouseOf } from '../../catalog/names.ts';
import { type Projection, projectionOf } from '../../catalog/projection.ts';
import { isQueried, openCatalog } from '../../catalog/registry.ts';
import { partitionValuesOf } from '../../dataset/partitions.ts';
import type { DataFile, DatasetState, Layout } from '../../dataset/record.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { Target } from '../../job/schema.ts';
import {
  isOnS3,
  joinLocation,
  resolveLocation,
  resolveWarehouse,
  splitLocation,
} from '../../store/location.ts';
import type { Arrangement } from '../../upsert/index.ts';
import { checkedValue, placeOf } from '../../shuffle/placement.ts';
import type { Context } from '../../runner/context.ts';
import { chooseLayout } from './layout.ts';
import { overduePartitions, registeredPartitions, requireOwnPartitions } from './registered-partitions.ts';
import { refuseFilesOutside } from './projected.ts';
import { tableFor } from './table.ts';
import type { Reload } from '../../sources/sql/incremental/reload.ts';

/** A target as it stands before the run. */
export interface FoundTarget {
  to: Target;
  /** The source table's name, if it has one. */
  sourceName?: string;
  dataset: DatasetState;
  /** Whether the place is a bucket, or holds the default warehouse, and so is not one dataset's own. */
  isShared?: boolean;
  reload?: Reload;
  catalog?: { warehouse: string; name: TableName; existing?: Table; projection?: Projection };
}

export interface TargetPlan extends Arrangement {
  mode: NonNullable<Target['mode']> | 'merge';
  /** The last commit that the run has seen. */
  base: number;
  /** The columns that the branch's stages deliver, under the names that they have in the target. */
  incoming: Field[];
  /** Where each split writes its own file; absent when rows must be arranged first. */
  directory?: string;
  /** The directory that the run's fixed partition values confine it to. */
  scope: string;
  /** Whether the dataset would be left without any file to show its columns. */
  needsFile: boolean;
  /** Whether the run replaces all that the dataset holds. */
  replacesAll: boolean;
  /** Whether the table's owner declared its column types. */
  declared: boolean;
  table?: Pick<TableChange, 'warehouse' | 'table'>;
  /** The partitions that the catalog lacks, or has too many, whatever the run writes. */
  overdue: { add: string[]; drop: string[] };
  /** The data files that a reload replaces, and what else goes with them. */
  reloaded?: DataFile[];
  reloadedExtras?: Reload['extras'];
  /** The notes that describe the rows, which go when the rows do. */
  staleNotes: string[];
  /** As in the dataset's state. */
  hasUnreported?: true;
  /** In a dry run, the commits that a run would finish first. */
  unended: string[];
}

export const DECLARED_NOTE = 'declared-columns';

/** Resolves a job's target and looks at what is there. `read` decides what becomes of a commit that was cut short. */
export async function findTarget(
  to: Target,
  sourceName: string | undefined,
  context: Context,
  read: (location: string) => Promise<DatasetState>,
): Promise<FoundTarget> {
  const filesystem = to.link ? await context.linkLocation(to.link) : (to.filesystem ?? context.filesystem);
  const open = (location: string): Promise<DatasetState> => {
    context.checkLocation(location, 'write');
    return read(location);
  };
  if (!to.table) {
    const location = to.directory
      ? resolveLocation(to.directory, filesystem)
      : joinLocation(resolveLocation(to.warehouse ?? '.', filesystem), directoryName(sourceName ?? ''));
    const dataset = await open(location);
    const isShared = isSharedPlace(location, filesystem);
    if (!dataset.table) return { to, sourceName, dataset, isShared };
    const { warehouse, table } = dataset.table;
    const name = { database: table.database, name: table.name };
    const existing = await (await openCatalog(warehouse)).getTable(name);
    const stillThere = existing && resolveLocation(existing.location) === location;
    return {
      to,
      sourceName,
      dataset,
      catalog: stillThere ? { warehouse, name, existing, projection: projectionOf(existing) } : undefined,
    };
  }

  const name = tableName({ database: to.table.database, name: to.table.name ?? sourceName ?? '' });
  const external = to.table.location && resolveLocation(to.table.location, filesystem);
  const usual = warehouseOf(resolveWarehouse(to.warehouse, filesystem), name);
  // The table's own store decides which catalog it is in.
  const warehouse = external && isOnS3(external) !== isOnS3(usual) ? splitLocation(external)[0] : usual;
  const catalog = await openCatalog(warehouse);
  const known = await catalog.getTable(name);
  const location = known ? resolveLocation(known.location) : external || tableLocation(warehouse, name);
  const dataset = await open(location);
  if (external && external !== location) {
    const problem = `Table ${label(name)} lives at ${location}, not at ${external}, and a table does not move.`;
    throw new SluiceError(
      'USAGE',
      problem,
      `Leave ${setting('external-table-dir')} out, or use another table name.`,
    );
  }
  // Finishing a commit may have changed the table.
  const existing = dataset.number > 0 ? await catalog.getTable(name) : known;
  if (existing?.bucketed) {
    const problem = `Table ${label(name)} is bucketed, so queries would miss rows in files that are not.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Import into a table without buckets.');
  }
  if (existing && to.table.ifExists === 'fail') {
    const wayOut = `Leave ${setting('create-hive-table')} (${setting('create-hcatalog-table')}) out to load into it.`;
    throw new SluiceError('ALREADY_EXISTS', `Table ${label(name)} exists already.`, wayOut);
  }
  if (!existing && to.table.mustExist) {
    throw new SluiceError(
      'NOT_FOUND',
      `Table ${label(name)} is not in the catalog.`,
      `Add ${setting('create-hcatalog-table')}.`,
    );
  }
  const isShared = !existing && isSharedPlace(location, filesystem);
  return {
    to,
    sourceName,
    dataset,
    isShared,
    catalog: { warehouse, name, existing, projection: existing && projectionOf(existing) },
  };
}

/** Decides what a run does to a target, or refuses. */
export async function planTarget(
  found: FoundTarget,
  fields: readonly Field[],
  options: {
    run: string;
    appendByDefault: boolean;
    onlyAppend: boolean;
    isIncremental?: boolean;
    comment?: string;
  },
): Promise<TargetPlan> {
  const { to, dataset, catalog, reload } = found;
  const staying = dataset.files.filter(({ key }) => !reload?.keys.has(key));
  const recreate = to.table?.ifExists === 'recreate' && !options.onlyAppend;
  const asked = to.mergeKey
    ? 'merge'
    : reload
      ? 'append'
      : (to.mode ?? (to.table || options.appendByDefault ? 'append' : 'create'));
  const mode = options.onlyAppend ? 'append' : recreate ? 'overwrite' : asked;
  const fixed = Object.fromEntries(
    (to.partitions ?? []).flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])),
  );
  const isWhole = Object.keys(fixed).length === 0;
  if (mode === 'create' && isWhole && dataset.exists) throw taken(dataset.location);
  const replacesAll = reload ? staying.length === 0 : mode === 'overwrite' && (recreate || isWhole);
  if (replacesAll && found.isShared) refuseStrangers(dataset);
  const declared =
    !recreate &&
    catalog?.existing !== undefined &&
    !catalog.existing.inferred &&
    (!dataset.layout || dataset.notes[DECLARED_NOTE] === true);
  const { comments = [], ...chosen } = await chooseLayout(found, fields, {
    replacesAll,
    recreate,
    declared,
    isIncremental: options.isIncremental,
  });
  const { layout } = chosen;
  const keepsFiles = dataset.files.length > 0 && !replacesAll;
  refuseFilesOutside(dataset, layout, { replacesAll, onlyAdds: mode === 'append' && !reload });
  const placement = {
    emptyPartition: emptyPartitionOf(found, mode, keepsFiles),
    projection: catalog?.projection && { ...catalog.projection, nowMs: Date.now() },
  };
  const placed = { ...chosen, ...placement };
  for (const [level, { name }] of layout.partitions.entries())
    if (Object.hasOwn(chosen.fixed, name))
      chosen.fixed[name] = checkedValue(placed, level, chosen.fixed[name]) ?? '';
  const registered = await registeredPartitions(found);
  // A merged row may come from any partition.
  requireOwnPartitions(
    found,
    registered,
    layout,
    mode === 'merge' ? {} : chosen.fixed,
    !keepsFiles && !declared,
  );

  const firstDynamic = layout.partitions.findIndex(({ name }) => !(name in chosen.fixed));
  const leading = layout.partitions.slice(
    0,
    firstDynamic < 0 ? undefined : layout.template ? 0 : firstDynamic,
  );
  const scope = placeOf(
    placed,
    leading.map(({ name }) => chosen.fixed[name]),
  );
  const inScope = replacesAll
    ? dataset.files
    : dataset.files.filter((file) => hasValues(file, chosen.fixed, layout));
  if (mode === 'create' && inScope.length > 0) throw taken(joinLocation(dataset.location, scope));
  return {
    ...placed,
    location: dataset.location,
    input: to.input,
    run: options.run,
    runInNames: dataset.number > 0 || dataset.files.length > 0 ? options.run : undefined,
    mode,
    base: dataset.number,
    directory: firstDynamic < 0 && mode !== 'merge' ? scope : undefined,
    scope,
    needsFile: !keepsFiles,
    replacesAll,
    declared,
    oldFiles:
      mode === 'merge' || reload ? staying : mode.startsWith('overwrite') ? inScope.map(withoutRecord) : [],
    reloaded: reload && dataset.files.filter(({ key }) => reload.keys.has(key)).map(withoutRecord),
    reloadedExtras: reload?.extras,
    table: catalog && {
      warehouse: catalog.warehouse,
      table: await tableFor(
        { ...found, catalog },
        layout,
        { table: options.comment, columns: comments },
        declared,
      ),
    },
    overdue: overduePartitions(found, registered, layout, replacesAll),
    hasUnreported: dataset.hasUnreported,
    unended: [dataset.unfinished, dataset.catalogPending].filter((each) => each !== undefined),
    staleNotes: replacesAll ? Object.keys(dataset.notes).filter((name) => name !== DECLARED_NOTE) : [],
  };
}

function taken(location: string): SluiceError {
  const wayOut = `Add ${setting('delete-target-dir')} to replace it, or ${setting('append')} to add to it. An incremental import takes ${setting('append')} or ${setting('merge-key')}.`;
  return new SluiceError('ALREADY_EXISTS', `The target ${location} exists already.`, wayOut);
}

function isSharedPlace(location: string, filesystem: string | undefined): boolean {
  return (
    splitLocation(location)[1] === '' ||
    `${resolveWarehouse(undefined, filesystem)}/`.startsWith(`${location}/`)
  );
}

/** An unset shell variable turns `--target-dir /$TABLE` into the root of the lake. */
function refuseStrangers({ location, files }: DatasetState): void {
  const stranger = files.find(({ key, recorded }) => !recorded && !key.startsWith('part-'));
  if (!stranger) return;
  const problem = `${location} is the root of a bucket or lies above the warehouse, and replacing it would delete other data, such as ${quoted(stranger.key)}.`;
  throw new SluiceError('USAGE', problem, 'Give the import a directory of its own.');
}

function label({ database, name }: TableName): string {
  return quoted(`${database}.${name}`);
}

/** A fixed value that is empty stands for NULL, and for the empty directory of older datasets. */
export function hasValues(file: DataFile, values: Record<string, string>, layout?: Layout): boolean {
  const wanted = Object.entries(values);
  if (wanted.length === 0) return true;
  const own = partitionValuesOf(file, layout);
  return wanted.every(([name, value]) =>
    own.some((part) => part.name === name && (part.value ?? '') === value),
  );
}

/** A dataset that keeps a directory of the empty string is no worse for more rows there, unless Glue would not show them. */
function emptyPartitionOf(
  { to, dataset, catalog }: FoundTarget,
  mode: TargetPlan['mode'],
  keepsFiles: boolean,
): Arrangement['emptyPartition'] {
  const old = keepsFiles ? dataset.files.find(({ key }) => /(^|\/)[^/=]+=\//.test(key)) : undefined;
  if (old && to.emptyPartition === 'null' && mode === 'overwrite-partitions') {
    const problem = `${dataset.location} has the file ${quoted(old.key)}, whose rows would stay beside their new versions in the NULL partition.`;
    throw new SluiceError('USAGE', problem, `Replace all of the rows once, with ${setting('overwrite')}.`);
  }
  const mayKeep =
    old && !(catalog && isQueried(catalog.warehouse)) && !to.partitions?.some(({ value }) => value === '');
  return to.emptyPartition ?? (mayKeep ? 'keep' : 'error');
}

function withoutRecord({ recorded: _recorded, ifCopy: _ifCopy, ...entry }: DataFile): DataFile {
  return entry;
}

/** A table's name as the name of one directory. */
function directoryName(table: string): string {
  const escape = (character: string): string =>
    `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return table.replace(/^\.|[%/\\\0-\x1f]/g, escape);
}
