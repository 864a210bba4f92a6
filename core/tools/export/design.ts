// The table that holds an input's values exactly.
import { widens } from '../../batch/ops/cast.ts';
import {
  type ColumnType,
  type Field,
  indexOfField,
  INTEGER_DIGITS,
  MAX_DECIMAL_PRECISION,
  typeName,
} from '../../batch/types.ts';
import type { TableColumn } from '../../catalog/catalog.ts';
import { parseHiveType } from '../../catalog/names.ts';
import { columnList, type NewColumn } from '../../databases/loader.ts';
import { chooseColumns, findNamed, noSuchColumn, unquoted } from '../../databases/source-sql.ts';
import { mapFields } from '../../databases/type-mapping.ts';
import type { OwnField } from '../../formats/format.ts';
import { isUnnamedIndex } from '../../formats/named-columns.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { withLoader } from './connection.ts';
import { surveyKeys } from './design-keys.ts';
import { readHeader, refuseOtherHeader } from './header.ts';
import { listKeyed } from './keys.ts';
import type { ExportRun, Input, InputFile } from './state.ts';

type Found = Omit<NewColumn, 'isKey'> & OwnField;

const LABEL = 'the input';
const TEXT = { kind: 'string' } as const;

/** The input's own columns, as the job chooses and maps them. */
export async function designColumns(run: ExportRun, input: Input) {
  const { to } = run.job;
  const notices: string[] = [];
  const found = rename(await listColumns(run, input, notices), input, to.columns);
  const missing = to.columns?.find((typed) => !findNamed(found, typed));
  if (missing !== undefined) throw noSuchColumn(found, missing, setting('columns'), LABEL);
  // An index with no name is only row labels.
  const listed = to.columns ? found : found.filter(({ name }) => !isUnnamedIndex(name));
  const chosen = chooseColumns(listed, { table: to.table, columns: to.columns });
  const keys = new Set(
    to.updateKey?.map((typed) => {
      const column = findNamed(chosen, typed);
      if (!column) throw noSuchColumn(chosen, typed, setting('update-key'), LABEL);
      return column;
    }),
  );
  const { fields } = mapFields(chosen, to, LABEL);
  const columns = fields.map((field, at): NewColumn => ({
    ...field,
    isJson: field.nested ?? (field as Found).isJson,
    isKey: keys.has(chosen[at]),
  }));
  return { columns, keys: [...keys], notices };
}

export async function designTarget(run: ExportRun, input: Input) {
  const { to } = run.job;
  const { columns, keys, notices } = await designColumns(run, input);
  return withLoader(run, async (loader) => {
    const { session, creator } = loader;
    const { target, types, options } = await creator.design(to.table!, to.schema, columns);
    const lines = columns.map(({ name }, at) => `${session.quoteName(name)} ${types[at]}`);
    if (keys.length > 0) lines.push(`PRIMARY KEY (${columnList(session, keys)})`);
    const creation = `CREATE TABLE ${loader.tableSql(target)} (\n  ${lines.join(',\n  ')}\n)${options ? ` ${options}` : ''}`;
    return { target, creation, notices, createsAtOnce: creator.atOnce !== undefined };
  });
}

async function listColumns(
  run: ExportRun,
  { location, files, table, columns }: Input,
  notices: string[],
): Promise<Found[]> {
  if (columns) return columns.fields;
  const inside = files.reduce((all, file) => addFields(all, file), [] as Found[]);
  const inPath = listPartitionColumns(files);
  if (table) {
    // Our own files know more than the catalog can say, as that a timestamp is an instant.
    const stored = [...inside, ...inPath.recorded];
    const isRecorded = files.every(({ datasetLayout }) => datasetLayout);
    const declared = [...table.columns, ...table.partitionColumns].filter(
      ({ name }) => !inPath.derived.has(name),
    );
    return declared.map((column) =>
      fromCatalog(column, stored[indexOfField(stored, column.name)], isRecorded),
    );
  }
  if (files.length === 0) {
    const problem = `There are no rows at ${location} from which to learn the table's columns.`;
    throw new SluiceError('NOT_FOUND', problem, 'Check the path, or create the table first.');
  }
  const partitions = [...inPath.recorded, ...inPath.others];
  const keyed = inside.length === 0 ? await listKeyed(files) : [];
  if (keyed.length > 0) {
    inside.push(...(await surveyKeys(run, keyed)));
  } else if (inside.length === 0) {
    const typed = run.job.to.columns?.map((name) => unquoted(name.trim()));
    const { names, notice } = typed ? { names: typed } : await readHeader(files[0]);
    const own = names.filter((name) => indexOfField(partitions, name) < 0);
    if (typed) await refuseOtherHeader(files[0], own);
    if (notice) notices.push(notice);
    inside.push(...own.map((name) => ({ name, type: TEXT })));
  }
  return [...inside, ...partitions.filter(({ name }) => indexOfField(inside, name) < 0)];
}

/** As when the table exists, a list of as many columns as our own text has fields goes by position. */
function rename(found: Found[], { files: [first] }: Input, typed: string[] = []): Found[] {
  const names = typed.map((name) => unquoted(name.trim()));
  const written = first?.writtenFields ?? [];
  const inPath = found.slice(written.length);
  const inside = names.filter((name) => indexOfField(inPath, name) < 0);
  if (inside.length === 0 || inside.length !== written.length) return found;
  return [...inside.map((name, at) => ({ ...found[at], name })), ...inPath];
}

function addFields(all: Found[], { location, file, fields = [] }: InputFile): Found[] {
  for (const field of fields) {
    const at = fields.some(
      ({ name }) => name !== field.name && name === all[indexOfField(all, field.name)]?.name,
    )
      ? -1
      : indexOfField(all, field.name);
    if (at >= 0 && field.isNullType && (all[at].type.kind === 'list' || !all[at].isNullType)) continue;
    if (at >= 0 && all[at].isNullType) all[at] = { ...field, name: all[at].name };
    const type = at < 0 ? field.type : findCommonType(all[at].type, field.type);
    if (!type) {
      throw new SluiceError(
        'SCHEMA_CHANGED',
        `Column ${quoted(field.name)} is ${typeName(field.type)} in ${location}/${file.key} and ${typeName(all[at].type)} in an earlier file, and no type holds both.`,
        { wayOut: 'Create the table first, with the type that you want.', subject: { column: field.name } },
      );
    }
    if (at < 0) all.push(field);
    else all[at] = { ...all[at], type };
  }
  return all;
}

function findCommonType(left: ColumnType, right: ColumnType): ColumnType | undefined {
  if (widens(right, left)) return left;
  if (widens(left, right)) return right;
  const [one, other] = [left, right].map((type) =>
    type.kind === 'decimal' ? type : { precision: INTEGER_DIGITS[type.kind] ?? Infinity, scale: 0 },
  );
  const scale = Math.max(one.scale, other.scale);
  const precision = scale + Math.max(one.precision - one.scale, other.precision - other.scale);
  return precision <= MAX_DECIMAL_PRECISION ? { kind: 'decimal', precision, scale } : undefined;
}

/** A directory's name has no type, unless a record of ours gives it one. `derived` keys only repeat part of a column. */
function listPartitionColumns(files: InputFile[]) {
  const [recorded, others, derived] = [new Map<string, Field>(), new Map<string, Field>(), new Set<string>()];
  for (const { partition, datasetLayout } of files) {
    for (const { name } of partition) {
      const level = datasetLayout?.partitions.find((key) => key.name === name);
      const column = level?.column ?? name;
      if (!level) others.set(name.toLowerCase(), { name, type: TEXT });
      else if (level.unit) derived.add(name);
      else recorded.set(column, { ...level.field, name: column });
    }
  }
  return { recorded: [...recorded.values()], others: [...others.values()], derived };
}

function fromCatalog(
  { name, type: hiveType }: TableColumn,
  stored: Found | undefined,
  isRecorded: boolean,
): Found {
  if (/(map|struct|uniontype)\s*<|<.*</i.test(hiveType)) return { name, type: TEXT, isJson: true };
  const type = parseHiveType(hiveType);
  const isBetter =
    stored &&
    (isRecorded ? !widens(stored.type, type) || widens(type, stored.type) : stored.type.kind === 'timestamp');
  return isBetter ? stored : { name, type };
}
