import { readsAs, widens } from '../../batch/ops/cast.ts';
import {
  type ColumnType,
  type Field,
  indexOfField,
  sameType,
  getScalar,
  typeName,
} from '../../batch/types.ts';
import type { Comments } from '../../catalog/comments.ts';
import { hiveType } from '../../catalog/names.ts';
import { isQueried } from '../../catalog/registry.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { FileFormat, Format } from '../../formats/format.ts';
import { nameByPosition } from '../../formats/numbered-columns.ts';
import { DEFAULT_FORMAT, FORMATS, getFileFormat, loadFormat } from '../../formats/registry.ts';
import { RELOAD } from '../../dataset/reload-advice.ts';
import {
  type ExistingLayout,
  findExistingLayout,
  requireSameDialect,
} from '../../dataset/existing-layout.ts';
import { declaredNames, notImported, retyped, toIncoming, withColumnTypes } from '../columns.ts';
import { fitBesideOthers, inSqoopsForm, sqoopNames } from './others-files.ts';
import { choosePartitions } from './partitions.ts';
import { projectedPartitions } from './projected.ts';
import type { FoundTarget, TargetPlan } from './target.ts';

const OVERWRITE = `Import everything again with ${setting('overwrite')}, or cast the column in ${setting('query')}.`;

export interface Replacing {
  /** No old file will be left. */
  replacesAll: boolean;
  /** The table's definition goes as well. */
  recreate: boolean;
  /** The table's owner chose its column types, so values are converted to them. */
  declared: boolean;
  /** The job can only start afresh by a reload. */
  isIncremental?: boolean;
}

interface Choice extends Pick<TargetPlan, 'layout' | 'fields' | 'incoming' | 'fixed' | 'mergeKey'> {
  /** For a catalog table: of each of the layout's fields, and then each partition. */
  comments?: Comments['columns'];
}

/** The format, columns and partitions of a dataset after the run. Refuses whatever would misread its old files. */
export async function chooseLayout(
  found: FoundTarget,
  described: readonly Field[],
  replacing: Replacing,
): Promise<Choice> {
  const { replacesAll, recreate, declared } = replacing;
  const { to, dataset, catalog } = found;
  const incoming = toIncoming(described);
  const startsAfresh = recreate || (replacesAll && !catalog?.existing && !found.reload);
  // The text of a lone JSON column looks just like JSON lines.
  const expected = incoming.length === 1 ? (getFileFormat(to.format) ?? to.defaultFormat) : undefined;
  const old = startsAfresh ? undefined : await findExistingLayout(dataset, catalog?.existing, expected);
  const binding = old !== undefined && (declared || (!replacesAll && dataset.files.length > 0));
  const typed = withColumnTypes(incoming, to.table?.columnTypes ?? {});
  const { fixed, ...chosen } = choosePartitions(found, typed, old?.partitions ?? [], binding);
  const { partitions, template } = catalog?.projection
    ? projectedPartitions(found, catalog.projection, chosen.partitions)
    : { ...chosen, template: binding ? old.template : undefined };
  const inDirectories = partitions
    .filter(({ column, unit }) => column !== undefined && !unit)
    .map(({ field }) => field);
  const inFiles = typed.filter((field) => !inDirectories.some(({ name }) => name === field.name));
  if (inFiles.length === 0)
    throw new SluiceError('USAGE', 'Every column is a partition, which leaves none for the files.');
  const format = withLegacy(found, await chooseFormat(found, old, binding), old, replacesAll);
  const byPosition =
    format.dialect !== undefined && !to.table?.mustExist && partitions.every(({ column }) => !column);
  const kept = binding
    ? (old.fields ?? (old.numbered && nameByPosition(dataset.location, old.numbered, inFiles)))
    : undefined;
  const renames = declared
    ? kept && declaredNames(kept, inFiles, byPosition, dataset.location)
    : kept && FORMATS[format.name].selfDescribing
      ? sqoopNames(kept, inFiles)
      : undefined;
  const rename = (field: Field): Field => ({ ...field, name: renames?.get(field.name) ?? field.name });
  const { filtersAcross, chooseStoredAs } = await loadFormat(format.name);
  const filtersRightly = (from: ColumnType, into: ColumnType): boolean =>
    !catalog || !isQueried(catalog) || filtersAcross?.(format, getScalar(from), getScalar(into)) !== false;
  const evolved = kept ? evolve(found, replacing, kept, inFiles.map(rename), filtersRightly) : inFiles;
  const source = described.map(rename);
  const stored = evolved.map((field) => withStoredAs(found, chooseStoredAs, field, kept ?? [], source));
  const fields = await fitBesideOthers(found, format, stored, kept ?? []);
  if (binding && !old.fields && fields.length > 1)
    await requireSameDialect(found.dataset, format, found.to.input);
  const all = [...fields, ...inDirectories];
  const mergeKey = to.mergeKey?.map((name) => {
    const index = indexOfField(incoming, name);
    if (index >= 0) return all[indexOfField(all, source[index].name)].name;
    throw notImported('merge-key', name);
  });
  return {
    layout: { format, fields, partitions, template },
    fields: all,
    incoming: incoming.map(rename),
    fixed,
    mergeKey,
    comments:
      catalog && [...fields, ...partitions].map(({ name }) => source[indexOfField(source, name)]?.comment),
  };
}

/** A column of `old`, which has files or an owner, stays as it is. */
function withStoredAs(
  { to, catalog, dataset }: FoundTarget,
  choose: Format['chooseStoredAs'],
  field: Field,
  old: readonly Field[],
  source: readonly Field[],
): Field {
  if (!choose) return field;
  const mapped = Object.keys(to.table?.columnTypes ?? {}).map((name) => ({ name }));
  const fractionDigits = source[indexOfField(source, field.name)]?.fractionDigits;
  const inTable = choose({ ...field, fractionDigits }, indexOfField(mapped, field.name) >= 0);
  if (!inTable) return field;
  const before = old.find(({ name }) => name === field.name);
  if (before && !before.storedAs && catalog && !catalog.existing)
    throw notForTable(dataset.location, `their column ${quoted(field.name)}`);
  return { ...field, storedAs: before || !catalog ? before?.storedAs : inTable };
}

function notForTable(location: string, misread: string): SluiceError {
  const problem = `The files of ${location} were written for a plain directory, and a table would misread ${misread}.`;
  const wayOut = `Add ${setting('hive-overwrite')}, or give the table another place.`;
  return new SluiceError('USAGE', problem, wayOut);
}

/** Old columns keep their places, since text goes by position. New ones go last. */
function evolve(
  { to, catalog, dataset: { location, layout } }: FoundTarget,
  { declared, isIncremental }: Replacing,
  old: readonly Field[],
  incoming: readonly Field[],
  filtersRightly: (from: ColumnType, into: ColumnType) => boolean,
): Field[] {
  const isRecorded = !catalog?.existing || layout !== undefined;
  const matched = new Set<Field>();
  const unclaimed = incoming.filter(({ name }) => !old.some((field) => field.name === name));
  const kept = old.map((field) => {
    const now =
      incoming.find(({ name }) => name === field.name) ?? unclaimed[indexOfField(unclaimed, field.name)];
    if (!now) return field;
    matched.add(now);
    const sqoops = inSqoopsForm(field, now);
    if (sqoops) return sqoops;
    if (field.nested && now.type.kind === 'string') return field;
    const mayWiden = [widens, readsAs, filtersRightly].every((holds) => holds(field.type, now.type));
    if (sameType(now.type, field.type) || (mayWiden && !declared)) return { ...now, name: field.name };
    // A catalog alone tells neither our two kinds of timestamp apart, nor what was stored as text.
    const looksSame = hiveType(now.type) === hiveType(field.type) || getScalar(field.type).kind === 'string';
    if (declared || (!isRecorded && looksSame)) return { ...retyped(now, field.type), name: field.name };
    if (widens(now.type, field.type)) return field;
    const problem = `Column ${quoted(field.name)} is ${typeName(field.type)} in ${location}, but ${typeName(now.type)} now, and the old files would be misread.`;
    const wayOut = isIncremental || to.mergeKey ? RELOAD : OVERWRITE;
    throw new SluiceError('SCHEMA_CHANGED', problem, { wayOut, subject: { column: field.name } });
  });
  return [...kept, ...incoming.filter((field) => !matched.has(field))];
}

async function chooseFormat(
  { to, catalog, dataset, sourceName }: FoundTarget,
  old: ExistingLayout | undefined,
  binding: boolean,
): Promise<FileFormat> {
  const name = getFileFormat(to.format) ?? old?.format.name ?? to.defaultFormat ?? DEFAULT_FORMAT;
  if (binding && old && old.format.name !== name) {
    const wayOut = 'Leave the format out to use theirs, or import into another place.';
    const problem = `The files of ${dataset.location} are ${old.format.name}, not ${name}.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  const before = old?.format.name === name ? old.format : undefined;
  const { codecs, compressed } = await loadFormat(name);
  const codec = to.compression === 'default' ? compressed : (to.compression ?? before?.codec ?? codecs[0]);
  if (!codecs.includes(codec)) {
    const wayOut = `Use one of ${codecs.join(', ')}.`;
    throw new SluiceError('USAGE', `The format ${name} has no codec ${codec}.`, wayOut);
  }
  const format: FileFormat = { name, codec, recordName: to.recordName ?? before?.recordName ?? sourceName };
  const { delimited } = FORMATS[name];
  if (!delimited || (delimited === 'in-tables' && !catalog && !before?.dialect)) return format;
  const recorded = binding || !to.text ? before?.dialect : undefined;
  if (binding && catalog && before && dataset.layout && recorded?.style !== 'hive')
    throw notForTable(dataset.location, 'them');
  const { resolveDialect } = await import('../../formats/text/dialect.ts');
  return { ...format, dialect: resolveDialect(to.text, catalog ? 'hive' : 'sqoop', recorded) };
}

/** Hive reads a table only if all of its files are in the legacy form, so a dataset keeps the one that it has. */
function withLegacy(
  { to, dataset, catalog }: FoundTarget,
  format: FileFormat,
  old: ExistingLayout | undefined,
  replacesAll: boolean,
): FileFormat {
  if (!FORMATS[format.name].hasLegacyForm) {
    if (!to.legacyParquet) return format;
    const problem = `${setting('legacy-parquet')} is for Parquet, and the format is ${format.name}.`;
    throw new SluiceError('USAGE', problem, `Add ${setting('as-parquetfile')}, or leave it out.`);
  }
  const before = old?.format.legacy ?? false;
  const isFirst = !old || dataset.layout?.format.name !== format.name;
  const legacy = to.legacyParquet ?? (before || (isFirst && catalog?.servesOldHive === true));
  if (legacy !== before && !replacesAll && dataset.files.some(({ recorded }) => recorded)) {
    const problem = `The files of ${dataset.location} were written ${legacy ? 'without' : 'with'} ${setting('legacy-parquet')}.`;
    const wayOut = `Leave the setting out, or replace them with ${setting('overwrite')}.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  return legacy ? { ...format, legacy } : format;
}
