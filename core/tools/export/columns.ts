import { type ColumnType, JDBC } from '../../batch/types.ts';
import { parseHiveType } from '../../catalog/names.ts';
import { parseNestedType } from '../../catalog/nested-types.ts';
import type { Target, TargetColumn } from '../../databases/loader.ts';
import { chooseColumns, findNamed, noSuchColumn } from '../../databases/source-sql.ts';
import { mapFields } from '../../databases/type-mapping.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import { fileError } from '../../formats/errors.ts';
import type { WantedField } from '../../formats/input-options.ts';
import { findAlike } from '../../formats/match-name.ts';
import { areNumbered } from '../../formats/numbered-columns.ts';
import { isUnnamedIndex, unreadableColumn } from '../../formats/named-columns.ts';
import { FORMATS } from '../../formats/registry.ts';
import type { ExportJob } from '../../job/schema.ts';
import {
  type ExportedColumn,
  type InputFile,
  type InputSection,
  insertsUnmatched,
  type Shape,
} from './state.ts';
import { isDuration } from './value-checks.ts';

const PLACE_NUMBERED = `Name its table with ${setting('hcatalog-table')}, or list its columns in order with ${setting('columns')}.`;

type Destination = ExportJob['to'];

/** A field of a file, and the column that takes it, if one does. */
type Binding = { name: string; column?: TargetColumn };

/** Decides which field or partition value of each file goes to which column. Gives one piece for each file. */
export function matchColumns(to: Destination, target: Target, files: readonly InputFile[]) {
  const wanted = chooseColumns(withMappings(to, target, files), { table: target.name, columns: to.columns });
  const notices = new Set<string>();
  const matchPartitions = (file: InputFile) =>
    file.partition.flatMap(({ name, value }) => {
      const level = file.datasetLayout?.partitions.find((key) => key.name === name && !key.unit);
      const column = findColumn(wanted, level?.column ?? name) ?? findColumn(wanted, name);
      if (!column && !to.columns)
        notices.add(`The partition key ${quoted(name)} is no column of ${target.label}, and was left out.`);
      return column ? [{ column, value }] : [];
    });
  const kinds = new Map<string, { file: InputFile; bindings: Binding[]; index: number }>();
  const matched = files.map((file) => {
    const partitions = matchPartitions(file);
    const inPath = partitions.map(({ column }) => column);
    const { format, names, writtenFields, hiveTypes } = file;
    const key = JSON.stringify([format, names, writtenFields, hiveTypes, inPath.map(({ name }) => name)]);
    if (!kinds.has(key))
      kinds.set(key, { file, bindings: bind(to, target, wanted, inPath, file), index: kinds.size });
    return { file, partitions, kind: kinds.get(key)! };
  });
  requireOneOrder([...kinds.values()]);

  const fed = new Set([
    ...[...kinds.values()].flatMap(({ bindings }) => bindings.map(({ column }) => column)),
    ...matched.flatMap(({ partitions }) => partitions.map(({ column }) => column)),
  ]);
  const absent = files.length > 0 ? wanted.filter((column) => !fed.has(column)) : [];
  if (absent.length > 0 && (to.columns || to.call)) {
    const wayOut = to.call ? `The ${target.label} needs it.` : `Take it out of ${setting('columns')}.`;
    throw new SluiceError('USAGE', `No input file has a column ${quoted(absent[0].name)}.`, wayOut);
  }
  for (const { name, generated } of wanted.filter((column) => fed.has(column)))
    if (generated === 'always')
      notices.add(`The server computes column ${quoted(name)}, so the input's values for it were left out.`);
  const columns = wanted.filter((column) => !absent.includes(column) && column.generated !== 'always');
  if (columns.length === 0)
    throw new SluiceError('USAGE', `The input has no column that ${target.label} can take.`);

  return {
    columns,
    keys: updateKeys(to, target, columns),
    shapes: [...kinds.values()].map(({ file, bindings }) => toShape(file, bindings, columns, target)),
    pieces: matched.map(({ file: { location, file, scan }, partitions, kind }): InputSection => ({
      location,
      entry: { key: file.key, size: file.size, etag: file.etag, modifiedMs: file.modifiedMs },
      scan,
      shape: kind.index,
      constants: partitions.map(({ column, value }) => ({ column: columns.indexOf(column), value })),
    })),
    notices: [...notices],
  };
}

/** Files that name their columns show what the numbered ones beside them hold. */
function requireOneOrder(kinds: { file: InputFile; bindings: Binding[] }[]): void {
  const numbered = kinds.filter(({ file, bindings }) => areNumbered(FORMATS[file.format.name], bindings));
  for (const { file, bindings } of numbered) {
    for (const other of kinds.filter((kind) => !numbered.includes(kind))) {
      const at = other.bindings.findIndex(
        ({ column }, place) => column && bindings[place]?.column && column !== bindings[place].column,
      );
      if (at < 0) continue;
      const problem = ` has no names, so its column ${at + 1} would go to ${quoted(bindings[at].column!.name)}, but ${quoted(other.file.file.key)} has ${quoted(other.bindings[at].name)} there.`;
      throw fileError('USAGE', { name: `${file.location}/${file.file.key}` }, problem, PLACE_NUMBERED);
    }
  }
}

/** A mapping to String hands the column's text to the server as it is. For the rest, the column's own type rules. */
function withMappings(to: Destination, target: Target, files: readonly InputFile[]): ExportedColumn[] {
  const nested = files.flatMap(({ fields = [] }) => fields.filter((field) => field.nested));
  const fed = new Set(
    [...new Set(nested.map(({ name }) => name))].map((name) => findColumn(target.columns, name)),
  );
  const { decoded } = mapFields(target.columns, to, target.label);
  return target.columns.map((column, index) => {
    const { type, sqlType } = column;
    const isVerbatim = decoded[index] !== column;
    const isDeep = fed.has(column) && type.kind === 'list' && !/^jsonb?\[/.test(sqlType);
    if (!isVerbatim && !isDeep) return column;
    const transfer = column.transfer === 'binary' ? undefined : column.transfer;
    const asText = { ...column, ...decoded[index], transfer, isVerbatim };
    if (!isDeep) return asText;
    // A batch's lists have one dimension, so lists of lists go to the server as an array's text.
    const element = isVerbatim ? undefined : type.element;
    return { ...asText, type: { kind: 'string' }, jdbcType: JDBC.ARRAY, element };
  });
}

export function findColumn(columns: readonly TargetColumn[], name: string): TargetColumn | undefined {
  return findNamed(columns, name) ?? findAlike(columns, name);
}

function bind(
  to: Destination,
  target: Target,
  wanted: TargetColumn[],
  inPath: TargetColumn[],
  file: InputFile,
): Binding[] {
  const inOrder = wanted.filter((column) => !inPath.includes(column));
  const { names } = file;
  if (!names) return inOrder.map((column) => ({ name: column.name, column }));
  const byName = names.map((name) => ({ name, column: findColumn(wanted, name) }));
  // An index with no name is only row labels, unless a column goes without a value that it may have been meant for.
  const isUnfed = inOrder.some(
    (column) => column.generated !== 'always' && !byName.some((each) => each.column === column),
  );
  const stranger = byName.find(({ name, column }) => !column && (!isUnnamedIndex(name) || isUnfed));
  const isNumbered = areNumbered(FORMATS[file.format.name], byName);
  if (names.length === inOrder.length && (file.writtenFields || to.call || isNumbered)) {
    // Sqoop's scripts count on positions: --columns says what a text file's fields are, whatever their names.
    const contradicted = byName.some(({ column }, index) => column && column !== inOrder[index]);
    const stated = to.columns && file.writtenFields;
    if (stated || (stranger && !contradicted))
      return names.map((name, index) => ({ name, column: inOrder[index] }));
  }
  const refuse = (problem: string, wayOut: string) =>
    fileError('USAGE', { name: `${file.location}/${file.file.key}` }, ` has ${problem}.`, wayOut);
  if (isNumbered && byName.every(({ column }) => !column)) {
    const problem = `${names.length} columns with no names, which cannot be matched to ${inOrder.length}`;
    throw refuse(problem, PLACE_NUMBERED);
  }
  if (stranger && !to.columns) {
    const choose = `name the columns to export with ${setting('columns')}.`;
    if (isUnnamedIndex(stranger.name)) {
      const problem = `a pandas index with no name, and lacks a column of ${target.label}`;
      throw refuse(problem, `If the index is that column, name it so. If not, ${choose}`);
    }
    const problem = `a column ${quoted(stranger.name)}, which ${target.label} lacks`;
    throw refuse(problem, `Add it there, or ${choose}`);
  }
  // An exact name wins over one that only resembles it.
  const exact = new Set(names);
  const bound = byName.map(({ name, column }) => ({
    name,
    column: column && (column.name === name || !exact.has(column.name)) ? column : undefined,
  }));
  const taken = (to.columns ? bound : byName).flatMap(({ column }) => column ?? []);
  const twice = taken.find((column, index) => taken.indexOf(column) < index);
  if (twice) throw refuse(`two columns that could be ${quoted(twice.name)}`, 'Rename one of them.');
  return bound;
}

function toShape(file: InputFile, bindings: Binding[], columns: TargetColumn[], target: Target): Shape {
  const { format, writtenFields, hiveTypes } = file;
  const byPosition = !writtenFields && !FORMATS[format.name].selfDescribing;
  const read = bindings.filter(({ column }) => byPosition || (column && columns.includes(column)));
  const fields = read.map(({ name, column }, index): WantedField => {
    if (!column) return { name, type: { kind: 'string' } };
    const { type, jdbcType, sqlType, limits } = column;
    return {
      name,
      type,
      jdbcType,
      ...(hiveTypes && findStoredType(file, name, hiveTypes[index], type)),
      takesJson: takesJson(target, column, hiveTypes !== undefined),
      isJson: column.isJson,
      isDuration: isDuration(column) || undefined,
      bitBytes: limits.form === 'bits' ? Math.ceil(Number(/\d+/.exec(sqlType)) / 8) : undefined,
    };
  });
  const places = columns.map((column) => read.findIndex((binding) => binding.column === column));
  return { format, fields, writtenFields, places };
}

/**
 * PostgreSQL's literal suits arrays, even under a mapping to String, and text that may go back into one. A range would
 * take `[1,2]` for its bounds. Every other type may be JSON: a domain, or MariaDB's, which is a binary LONGTEXT.
 */
function takesJson(target: Target, { name, type, sqlType }: TargetColumn, fromHive: boolean): boolean {
  if (type.kind !== 'string' || findNamed(target.columns, name)?.type.kind === 'list') return false;
  const isText = /^((tiny|medium|long)?text|(var)?char(acter)?)\b/.test(sqlType);
  return isText ? fromHive || sqlType.startsWith('longtext COLLATE utf8mb4_bin') : !sqlType.endsWith('range');
}

/** Hive's text spells lists and binaries in ways of its own, so there the table's type says how to read a field. */
function findStoredType({ location }: InputFile, name: string, hiveType: string, wanted: ColumnType) {
  if (/uniontype\s*</i.test(hiveType))
    throw unreadableColumn(location, name, 'a union', 'have Hive write it as JSON');
  const storedType: ColumnType = { kind: 'string' };
  if (/(map|struct)\s*<|<.*</i.test(hiveType)) return { storedType, nestedType: parseNestedType(hiveType) };
  if (/^\s*(array|binary)\b/i.test(hiveType)) return { storedType: parseHiveType(hiveType) };
  return wanted.kind === 'list' || wanted.kind === 'binary' ? { storedType } : undefined;
}

function updateKeys(to: Destination, target: Target, columns: readonly TargetColumn[]): string[] {
  if (!to.updateKey) return [];
  const updateKey = setting('update-key');
  const keys = to.updateKey.map((typed) => {
    const column = findNamed(target.columns, typed);
    if (!column) throw noSuchColumn(target.columns, typed, updateKey, target.label);
    if (columns.some(({ name }) => name === column.name)) return column.name;
    const problem = `${updateKey} names ${quoted(typed)}, which is not among the exported columns.`;
    throw new SluiceError('USAGE', problem, `Add it to ${setting('columns')}, or to the input.`);
  });
  const others = columns.filter(({ name }) => !keys.includes(name));
  if (others.length === 0 && !insertsUnmatched(to)) {
    const problem = `Every exported column is in ${updateKey}, so there is nothing to update.`;
    const wayOut = `To add missing rows, use ${setting('update-mode', 'allowinsert')}.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  const identity = others.find(({ generated }) => generated === 'on-insert');
  if (!identity || to.replace) return [...new Set(keys)];
  const problem = `Column ${quoted(identity.name)} is an identity, which cannot be updated.`;
  const wayOut = `Put it in ${updateKey}, or leave it out with ${setting('columns')}.`;
  throw new SluiceError('USAGE', problem, wayOut);
}
