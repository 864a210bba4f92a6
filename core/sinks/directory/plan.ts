import { isQueried } from '../../catalog/registry.ts';
import { packFiles } from '../../dataset/packed-files.ts';
import { listPartitions, parsePartitionValues } from '../../dataset/partitions.ts';
import type { DataFile, DatasetState, Layout } from '../../dataset/record.ts';
import type { FileRef, MergeBase } from '../../dataset/target-state.ts';
import { checkedValue, choosePartitionDirectory } from '../../shuffle/placement.ts';
import { joinLocation } from '../../store/location.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { TargetRequest } from '../sink.ts';
import { refuseDroppedPartitions, refuseExternalFiles, refuseLeftovers } from './dropped.ts';
import { chooseLayout } from './layout.ts';
import { refuseFilesOutside } from './projected.ts';
import { overduePartitions, registeredPartitions, requireOwnPartitions } from './registered-partitions.ts';
import { tableFor } from './table.ts';
import { type Change, DECLARED_NOTE, type FoundTarget, type PlannedDirectory } from './target.ts';

/** Decides what a run does to a target, or refuses. */
export async function planTarget(
  found: FoundTarget,
  { attempt, fields, comment, increment, resumes, ownership }: TargetRequest,
): Promise<PlannedDirectory> {
  const { to, dataset, catalog, reload } = found;
  const staying = dataset.files.filter(({ key }) => !reload?.keys.has(key));
  const recreate = to.table?.ifExists === 'recreate' && !resumes;
  const usual = to.mode ?? (to.table || increment === 'additions' ? 'append' : 'create');
  const asked = to.mergeKey ? 'merge' : reload ? 'append' : usual;
  const mode = resumes ? 'append' : recreate ? 'overwrite' : asked;
  const isWhole = !to.partitions?.some(({ value }) => value !== undefined);
  if (mode === 'create' && isWhole && dataset.exists) throw taken(dataset.location);
  const replacesAll = reload ? staying.length === 0 : mode === 'overwrite' && (recreate || isWhole);
  if (replacesAll && found.isShared) refuseStrangers(dataset);
  if (!increment && !resumes && !reload) refuseLeftovers(found);
  if (recreate) refuseExternalFiles(found);
  const declared =
    !recreate &&
    catalog?.existing !== undefined &&
    !catalog.existing.inferred &&
    (!dataset.layout || dataset.notes[DECLARED_NOTE] === true);
  const isIncremental = increment !== undefined;
  const replacing = { replacesAll, recreate, declared, isIncremental };
  const { comments = [], ...chosen } = await chooseLayout(found, fields, replacing);
  const { layout, fixed } = chosen;
  const keepsFiles = dataset.files.length > 0 && !replacesAll;
  refuseFilesOutside(dataset, layout, { replacesAll, onlyAdds: mode === 'append' && !reload });
  const placed = {
    ...chosen,
    emptyPartition: chooseEmptyPartition(found, mode, keepsFiles),
    projection: catalog?.projection && { ...catalog.projection, nowMs: Date.now() },
  };
  for (const [level, { name }] of layout.partitions.entries())
    if (Object.hasOwn(fixed, name)) fixed[name] = checkedValue(placed, level, fixed[name]) ?? '';
  const registered = await registeredPartitions(found);
  // A merged row may come from any partition.
  requireOwnPartitions(found, registered, layout, mode === 'merge' ? {} : fixed, !keepsFiles && !declared);

  const names = layout.partitions.map(({ name }) => name);
  const firstDynamic = names.findIndex((name) => !(name in fixed));
  const leading = firstDynamic < 0 ? names : names.slice(0, layout.template ? 0 : firstDynamic);
  const scope = choosePartitionDirectory(
    placed,
    leading.map((name) => fixed[name]),
  );
  const inScope = dataset.files.filter((file) => replacesAll || hasValues(file, fixed, layout));
  if (mode === 'create' && inScope.length > 0) throw taken(joinLocation(dataset.location, scope));
  if (mode === 'append' && !resumes && !reload) refuseDroppedPartitions(found, registered, inScope, layout);
  const isForeign = ({ key }: DataFile): boolean => {
    const origin = dataset.committed.get(key)?.origin;
    return origin?.selection !== undefined && (Boolean(origin.mixed) || ownership?.wrote(origin) === false);
  };
  const isDirect = firstDynamic < 0 && mode !== 'merge';
  const change: Change =
    mode === 'merge'
      ? { mode, old: packFiles(staying), foreign: staying.filter(isForeign).map(({ key }) => key) }
      : mode === 'append' || mode === 'create'
        ? { mode, scope }
        : { mode, scope: replacesAll ? '' : scope, old: inScope.map(toRef) };
  return {
    writer: {
      ...placed,
      ...beginWriter(dataset, attempt),
      route: isDirect ? { kind: 'direct', directory: scope, needsFile: !keepsFiles } : { kind: 'shuffle' },
      deletesMissing: mode === 'merge' && staying.length > 0 ? to.deleteMissing : undefined,
      input: to.input,
      table: catalog && {
        warehouse: catalog.warehouse,
        metastore: catalog.metastore,
        table: await tableFor({ ...found, catalog }, layout, { table: comment, columns: comments }, declared),
      },
      declared,
      isIncremental,
    },
    plan: {
      change,
      base: dataset.number,
      replacesAll,
      reload: reload && {
        files: dataset.files.filter(({ key }) => reload.keys.has(key)).map(toRef),
        extras: reload.extras,
        staying: mode === 'merge' ? [] : [...listPartitions(staying, layout)],
      },
      overdue: overduePartitions(found, registered, layout, replacesAll),
      staleNotes: replacesAll ? Object.keys(dataset.notes).filter((name) => name !== DECLARED_NOTE) : [],
    },
  };
}

/** A new dataset, which gets the rows of its base that no new row replaces. */
export async function planCopy(
  { to: { compression, mergeKey }, dataset }: FoundTarget,
  { attempt, fields }: TargetRequest,
  base: MergeBase,
): Promise<PlannedDirectory> {
  if (dataset.exists) {
    if (dataset.unfinished) throw new SluiceError('ALREADY_EXISTS', dataset.unfinished);
    const problem = `The target ${dataset.location} exists already.`;
    throw new SluiceError('ALREADY_EXISTS', problem, 'Remove it, or name another.');
  }
  const { text, input, dialect } = base;
  const like = { to: { compression, mergeKey, text, input }, dataset: base.dataset, isOnlyRead: true };
  const chosen = await chooseLayout(like, fields, { replacesAll: false, recreate: false, declared: false });
  if (dialect && chosen.layout.format.dialect) chosen.layout.format.dialect = dialect;
  const route = { kind: 'shuffle', oldLocation: base.dataset.location } as const;
  const change: Change = { mode: 'merge', old: packFiles(base.dataset.files), foreign: [] };
  const overdue = { add: [], drop: [] };
  return {
    writer: {
      ...chosen,
      ...beginWriter(dataset, attempt),
      route,
      input,
      declared: false,
      isIncremental: false,
    },
    plan: { change, base: dataset.number, replacesAll: false, overdue, staleNotes: [] },
  };
}

/** After a dataset's first files, names carry the run, so that no key is ever reused. */
function beginWriter({ location, number, files }: DatasetState, run: string) {
  return { location, run, runInNames: number > 0 || files.length > 0 ? run : undefined, decimals: [] };
}

function taken(location: string): SluiceError {
  const wayOut = `Add ${setting('delete-target-dir')} to replace it, or ${setting('append')} to add to it. An incremental import takes ${setting('append')} or ${setting('merge-key')}.`;
  return new SluiceError('ALREADY_EXISTS', `The target ${location} exists already.`, wayOut);
}

/** An unset shell variable turns `--target-dir /$TABLE` into the root of the lake. */
function refuseStrangers({ location, files }: DatasetState): void {
  const stranger = files.find(({ key, recorded }) => !recorded && !key.startsWith('part-'));
  if (!stranger) return;
  const problem = `${location} is the root of a bucket or lies above the warehouse, and replacing it would delete other data, such as ${quoted(stranger.key)}.`;
  throw new SluiceError('USAGE', problem, 'Give the import a directory of its own.');
}

/** A fixed value that is empty stands for NULL, and for the empty directory of older datasets. */
export function hasValues(file: DataFile, values: Record<string, string>, layout?: Layout): boolean {
  const wanted = Object.entries(values);
  if (wanted.length === 0) return true;
  const own = parsePartitionValues(file, layout);
  return wanted.every(([name, value]) =>
    own.some((part) => part.name === name && (part.value ?? '') === value),
  );
}

/** A dataset that keeps a directory of the empty string is no worse for more rows there, unless Glue would not show them. */
function chooseEmptyPartition(
  { to, dataset, catalog }: FoundTarget,
  mode: Change['mode'],
  keepsFiles: boolean,
): 'error' | 'null' | 'keep' {
  const old = keepsFiles ? dataset.files.find(({ key }) => /(^|\/)[^/=]+=\//.test(key)) : undefined;
  if (old && to.emptyPartition === 'null' && mode === 'overwrite-partitions') {
    const problem = `${dataset.location} has the file ${quoted(old.key)}, whose rows would stay beside their new versions in the NULL partition.`;
    throw new SluiceError('USAGE', problem, `Replace all of the rows once, with ${setting('overwrite')}.`);
  }
  const mayKeep =
    old && !(catalog && isQueried(catalog)) && !to.partitions?.some(({ value }) => value === '');
  return to.emptyPartition ?? (mayKeep ? 'keep' : 'error');
}

function toRef({ key, etag }: DataFile): FileRef {
  return { key, etag };
}
