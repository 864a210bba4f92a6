// Which columns make the row key, and which become cells under what names. All of it is as in Sqoop.
import { type Field, indexOfField } from '../../batch/types.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { toIncoming } from '../columns.ts';
import type { TargetRequest } from '../sink.ts';
import { toJavaIdentifier } from './java-identifier.ts';

export interface CellLayout {
  fields: Field[];
  /** One for each field. */
  qualifiers: string[];
  /** The places of the columns of the row key, in order, and of those that become cells. */
  key: number[];
  cells: number[];
}

export interface LayoutSettings {
  rowKey?: string[];
  splitBy?: string;
  addRowKey?: boolean;
}

/** `flag` is the setting that names the row key. */
export function planLayout(
  request: Pick<TargetRequest, 'fields' | 'key' | 'increment'>,
  settings: LayoutSettings,
  flag: string,
): CellLayout {
  const fields = toIncoming(request.fields);
  const qualifiers = fields.map(({ name }) => toJavaIdentifier(name));
  const twin = qualifiers.findIndex((qualifier, index) => qualifiers.indexOf(qualifier) < index);
  if (twin >= 0) {
    const [first, second] = [fields[qualifiers.indexOf(qualifiers[twin])].name, fields[twin].name];
    const problem = `Columns ${quoted(first)} and ${quoted(second)} would share the qualifier ${quoted(qualifiers[twin])}.`;
    const wayOut = `Rename one with AS in ${setting('query')}.`;
    throw new SluiceError('USAGE', problem, { wayOut, subject: { column: second } });
  }
  const { rowKey, splitBy, addRowKey } = settings;
  const find = (name: string): number => {
    const index = indexOfField(fields, name) < 0 ? qualifiers.indexOf(name) : indexOfField(fields, name);
    if (index >= 0) return index;
    const source = rowKey ? flag : `${setting('split-by')}, which is the row key unless ${flag} is given,`;
    const problem = `${source} names ${quoted(name)}, which is not among the imported columns.`;
    throw new SluiceError('USAGE', problem, {
      wayOut: 'Check its spelling, or import it.',
      subject: { column: name },
    });
  };
  const key = (rowKey ?? (splitBy === undefined ? undefined : [splitBy]))?.map(find) ?? request.key;
  if (key.length === 0) {
    const problem = 'The imported columns include no primary key to use as the row key.';
    throw new SluiceError('USAGE', problem, `Name the columns of a unique key with ${flag}.`);
  }
  // No run can see that its rows overwrite those of an earlier one, and a column to split by need not be unique.
  if (request.increment && !rowKey && !request.key.every((index) => key.includes(index))) {
    const problem = `Without ${flag}, the row key is the column ${quoted(splitBy!)} of ${setting('split-by')}. That is not the primary key, so new rows could overwrite other rows of earlier runs.`;
    throw new SluiceError(
      'USAGE',
      problem,
      `Name the columns of a unique key with ${flag}, even if it is that one.`,
    );
  }
  if (new Set(key).size < key.length) throw new SluiceError('USAGE', `${flag} names a column twice.`);
  return {
    fields,
    qualifiers,
    key,
    cells: [...fields.keys()].filter((index) => addRowKey || !key.includes(index)),
  };
}
