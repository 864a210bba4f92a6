import type { Column } from '../../batch/column.ts';
import { type Renderer, valueText } from '../../batch/text/render.ts';
import type { Field } from '../../batch/types.ts';
import { setting, quoted, type SluiceError } from '../../support/errors.ts';
import { valueError } from '../errors.ts';
import type { DataInput } from './writable.ts';

/** How the values of one column are stored in a record. */
export interface Layout {
  write: Renderer;
  /** Throws Malformed. */
  read(input: DataInput, column: Column, row: number): void;
}

export function unwritable({ name }: Field, column: Column, row: number): SluiceError {
  return valueError(
    name,
    `: Sqoop's SequenceFile record cannot hold the value ${quoted(valueText(column, row)!)}.`,
    `Keep it as text with ${setting('map-column-java', quoted(`${name}=String`))}, or use ${setting('as-parquetfile')}.`,
  );
}
