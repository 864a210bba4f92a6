// Hive before 2 only numbered the columns of its ORC files, and left their names to the table.
import type { FormatTraits } from './format.ts';

type Named = { name: string };

export function areNumbered({ mayNumberColumns }: FormatTraits, columns: readonly Named[]): boolean {
  return !!mayNumberColumns && columns.length > 0 && columns.every(({ name }, at) => name === `_col${at}`);
}

/** Gives numbered columns their names, as far as those go. */
export function nameColumns<Column extends Named>(
  traits: FormatTraits,
  columns: readonly Column[],
  names: readonly string[] | undefined,
): Column[] {
  const known = areNumbered(traits, columns) ? names : undefined;
  return columns.map((column, at) => ({ ...column, name: known?.[at] ?? column.name }));
}
