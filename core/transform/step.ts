import type { Batch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { columnOfText } from '../batch/ops/constant.ts';
import { type Field, indexOfField, typeName } from '../batch/types.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import type { RowStatus } from './row-status.ts';

/** What stages may ask of the run that they are part of. */
export interface TransformContext {
  run: string;
  startedMs: number;
  secret(id: string): Promise<string>;
  loadModule(name: string): Promise<unknown>;
}

/**
 * A converter or a check, set up for its input. It never changes a column that it is given and never removes a
 * row: it marks the row's fate, so that rows are copied once, at the end, and quarantined ones get masked too.
 */
export interface Step {
  fields: readonly Field[];
  apply(batch: Batch, fates: RowStatus): readonly Column[];
}

export function columnIndex(fields: readonly Field[], name: string, stage: string): number {
  const index = indexOfField(fields, name);
  if (index >= 0) return index;
  const known = quoted(fields.map((field) => field.name).join(', '), 400);
  throw new SluiceError(
    'USAGE',
    `The ${stage} stage names column ${quoted(name)}, but its input has ${known}.`,
  );
}

export type Literal = string | number | boolean;

/** A value from the job, as one row of a column's type. */
export function literal(field: Field, value: Literal | null, stage: string): Column {
  const refuse = (reason: string): SluiceError =>
    new SluiceError(
      'USAGE',
      `The ${stage} stage gives ${quoted(String(value))} for column ${quoted(field.name)} (${typeName(field.type)}), which ${reason}.`,
    );
  if (Number.isInteger(value) && !Number.isSafeInteger(value) && !field.type.kind.startsWith('float')) {
    throw refuse('JSON cannot hold exactly as a number. Put it in quotes');
  }
  const column = columnOfText(field.type, value === null ? null : String(value));
  if (typeof column === 'string') throw refuse(column);
  return column;
}
