// What every kind of table asks of the incoming columns.
import { type ColumnType, type Field, indexOfField, JDBC } from '../batch/types.ts';
import { hiveType, parseHiveType } from '../catalog/names.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import type { SettingName } from '../support/settings.ts';

const MAX_COLUMNS = 4096;

/** Without what only a catalog needs to know of them. */
export function toIncoming(described: readonly Field[]): Field[] {
  const incoming = described.map(({ comment: _comment, fractionDigits: _digits, ...field }) => field);
  if (incoming.length > MAX_COLUMNS) {
    const problem = `There are ${incoming.length} columns, and the limit is ${MAX_COLUMNS}.`;
    throw new SluiceError('LIMIT', problem, `Choose some with ${setting('columns')}.`);
  }
  return incoming;
}

export function notImported(option: SettingName, column: string): SluiceError {
  const problem = `${setting(option)} names ${quoted(column)}, which is not among the imported columns.`;
  const wayOut = 'Check its spelling, or import it.';
  return new SluiceError('USAGE', problem, { wayOut, subject: { column } });
}

export function withColumnTypes(fields: readonly Field[], types: Record<string, string>): Field[] {
  const typed = [...fields];
  for (const [name, hive] of Object.entries(types)) {
    const index = indexOfField(fields, name);
    if (index < 0) throw notImported('map-column-hive', name);
    typed[index] = retyped(fields[index], parseHiveType(hive));
  }
  return typed;
}

/** Hive has one timestamp type, so naming it leaves ours as it is. */
export function retyped(field: Field, type: ColumnType): Field {
  if (hiveType(type) === hiveType(field.type)) return field;
  return { name: field.name, type, jdbcType: type.kind === 'string' ? JDBC.VARCHAR : undefined };
}

/**
 * Where a table's owner calls the columns otherwise, matching by name would fill them with NULL. Hive loads text by
 * position, so that is kept where it is the only reading. Answers with the table's name for each source column.
 */
export function declaredNames(
  declared: readonly Field[],
  incoming: readonly Field[],
  byPosition: boolean,
  location: string,
): Map<string, string> | undefined {
  const unknown = incoming.find(({ name }) => indexOfField(declared, name) < 0);
  const unfilled = declared.find(({ name }) => indexOfField(incoming, name) < 0);
  if (!unknown || !unfilled) return undefined;
  const linesUp =
    declared.length === incoming.length &&
    incoming.every(({ name }, index) => [index, -1].includes(indexOfField(declared, name)));
  if (byPosition && linesUp) return new Map(incoming.map(({ name }, index) => [name, declared[index].name]));
  const problem = `The table at ${location} has no column ${quoted(unknown.name)}, and the import has none for its ${quoted(unfilled.name)}.`;
  const wayOut = `If they are the same, rename it with AS in ${setting('query')}. If not, add the column to the table, or leave it out with ${setting('columns')}.`;
  throw new SluiceError('SCHEMA_CHANGED', problem, { wayOut, subject: { column: unknown.name } });
}

export function nameTaken(name: string): SluiceError {
  const wayOut = `Give the partition another name, or use ${setting('partition-by')} ${name} to partition by that column. A rename converter can also give the column another name.`;
  return new SluiceError('USAGE', `Partition ${quoted(name)} has the name of an imported column.`, wayOut);
}
