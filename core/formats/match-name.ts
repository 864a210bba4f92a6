// Which column a name in another writer's file stands for.
import { indexOfField } from '../batch/types.ts';
import { avroName } from './avro/schema.ts';

type Named = { name: string };

/** Avro, and Sqoop in every format, put `_` in place of what an identifier cannot hold. Sqoop drops white space. */
export function findAlike<Column extends Named>(
  columns: readonly Column[],
  name: string,
): Column | undefined {
  const plain = (text: string) =>
    text
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]/gu, '_')
      .replace(/^_+/, '');
  const spelledBy = (spell: (text: string) => string) =>
    columns.filter((column) => plain(spell(column.name)) === plain(name));
  const alike = spelledBy(String);
  const found = alike.length > 0 ? alike : spelledBy(avroName);
  return found.length === 1 ? found[0] : undefined;
}

/** The column of a key. An export's planning and its readers must agree on this. */
export function matchKey<Column extends Named>(columns: readonly Column[], key: string): Column | undefined {
  return columns[indexOfField(columns, key)] ?? findAlike(columns, key.trim());
}
