// Hive pads a CHAR and Trino does not, and databases differ in the same way. A merge compares its keys as bytes.
import type { Column } from '../../batch/column.ts';
import { valueText } from '../../batch/text/render.ts';
import { countCharacters } from '../../batch/values.ts';
import { quoted, setting } from '../../support/errors.ts';
import { fileError } from '../errors.ts';
import type { StoredColumn } from './stored-columns.ts';

const SPACE = 0x20;

/** A value that fills its column has only one spelling. */
export function refusePaddedKeys(
  file: { name: string },
  { node, field }: StoredColumn,
  values: Column,
  rows: number,
): void {
  const { valid, bytes, offsets } = values;
  for (let row = 0; row < rows; row++) {
    if (valid[row] === 0) continue;
    if (countCharacters(values, row) >= node.length! && bytes[offsets[row + 1] - 1] !== SPACE) continue;
    const problem = ` has the merge key ${quoted(field.name)} as char(${node.length}), and ${quoted(valueText(values, row)!)} may be padded otherwise in a new row, which would then not replace it.`;
    const wayOut = `Import everything again with ${setting('overwrite')}, or have an engine write the column as a string, padded as the new rows are.`;
    throw fileError('UNSUPPORTED', file, problem, wayOut);
  }
}
