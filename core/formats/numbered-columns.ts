// Hive before 2 only numbered the columns of its ORC files, and left their names to the table. Some engines still go by
// position, whatever a file calls its columns.
import type { HiveStorage } from '../batch/hive-storage.ts';
import { indexOfField } from '../batch/types.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import { fileError } from './errors.ts';
import type { FormatTraits } from './format.ts';

type Named = { name: string };

/** The numbers are those of the query that wrote the file, so they may have gaps. Engines ignore them. */
export function areNumbered({ mayNumberColumns }: FormatTraits, columns: readonly Named[]): boolean {
  return !!mayNumberColumns && columns.length > 0 && columns.every(({ name }) => /^_col\d+$/.test(name));
}

/** The names that the columns have by position. Those past the end of `names` are numbered. */
export function nameColumns<Column extends Named>(
  columns: readonly Column[],
  names: readonly string[] | undefined,
): Column[] {
  return columns.map((column, at) => ({ ...column, name: names ? (names[at] ?? `_col${at}`) : column.name }));
}

/** Undefined where the table does not say. */
export function goesByPosition(
  { positionProperties = [] }: FormatTraits,
  { serdeParameters, tableParameters }: HiveStorage,
): boolean | undefined {
  const stated = positionProperties.flatMap((key) => tableParameters[key] ?? serdeParameters[key] ?? []);
  return stated.length === 0 ? undefined : stated.some((value) => /^true$/i.test(value));
}

/** Refuses a file in which another column has the place of a `wanted` one, since some engines read that and others NULL. */
export function refuseRenamed(
  { positionProperties }: FormatTraits,
  file: Named,
  own: readonly Named[],
  columns: readonly Named[],
  wanted = columns,
): void {
  if (!positionProperties) return;
  const isGone = ({ name }: Named) => indexOfField(own, name) < 0 && indexOfField(wanted, name) >= 0;
  const at = own.findIndex(
    ({ name }, place) => place < columns.length && indexOfField(columns, name) < 0 && isGone(columns[place]),
  );
  if (at < 0) return;
  const problem = ` has a column ${quoted(own[at].name)} in the place of ${quoted(columns[at].name)}, and engines disagree on whether they are the same.`;
  const wayOut = `Have an engine write the table again. For an export, it is enough to set the table's property ${positionProperties[0]} to true if they are the same, or to false if not.`;
  throw fileError('SCHEMA_CHANGED', file, problem, wayOut);
}

/** With no table to name them, only the same number of columns shows which is which. */
export function nameByPosition<Column extends Named>(
  location: string,
  numbered: readonly Column[],
  columns: readonly Named[],
): Column[] {
  const names = columns.map(({ name }) => name);
  if (numbered.length === names.length) return nameColumns(numbered, names);
  const problem = `The files of ${location} have ${numbered.length} columns with no names, which cannot be matched to ${names.length}.`;
  const wayOut = `Name their table with ${setting('hcatalog-table')}, or list their columns in order with ${setting('columns')}.`;
  throw new SluiceError('SCHEMA_CHANGED', problem, wayOut);
}
