import type { Batch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { columnOfText } from '../batch/ops/constant.ts';
import { type Field, indexOfField, typeName } from '../batch/types.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import type { ConverterSettings } from '../job/transforms.ts';
import type { RowStatus } from './row-status.ts';

/** What transforms may ask of the run that they are part of. */
export interface TransformContext {
  run: string;
  startedMs: number;
  secret(id: string): Promise<string>;
  loadModule(name: string): Promise<unknown>;
}

/**
 * A converter or a check, set up for its input. It never changes a column that it is given and never removes a
 * row: it marks the row's status, so that rows are copied once, at the end, and quarantined ones get masked too.
 */
export interface Transform {
  fields: readonly Field[];
  apply(batch: Batch, status: RowStatus): readonly Column[];
}

/** Sets up a converter of one type for its input. */
export type OpenConverter<Type extends ConverterSettings['type']> = (
  fields: readonly Field[],
  settings: ConverterSettings<Type>,
  context: TransformContext,
) => Transform | Promise<Transform>;

/** Every row that goes in is kept, dropped or quarantined. The batches are reused by the next call. */
export interface Converted {
  kept: Batch;
  dropped: number;
  /** How many rows a check, and not a filter, has dropped or quarantined. */
  rejected: number;
  /** The rows as converted, with their reason. */
  quarantined?: Batch;
  /** The converted keys of the rows that a filter dropped, if the chain was given a key. */
  filteredKeys?: Batch;
  /** The rows of the input that those keys come from, and the runs that `kept` does, unless it has them all. */
  filteredRows?: Int32Array;
  keptRuns?: Int32Array;
}

export interface Chain {
  /** The columns of `kept`. */
  fields: readonly Field[];
  /** Leaves its input as it is, since other branches read it too. */
  apply(batch: Batch): Converted;
}

export function columnIndex(fields: readonly Field[], name: string, transform: string): number {
  const index = indexOfField(fields, name);
  if (index >= 0) return index;
  const known = quoted(fields.map((field) => field.name).join(', '), 400);
  const problem = `The ${transform} transform names column ${quoted(name)}, but its input has ${known}.`;
  throw new SluiceError('USAGE', problem);
}

export type Literal = string | number | boolean;

export function refuseValue(
  transform: string,
  field: Field,
  value: Literal | null,
  problem: string,
  wayOut?: string,
): SluiceError {
  const given = `${quoted(String(value))} for column ${quoted(field.name)} (${typeName(field.type)})`;
  return new SluiceError('USAGE', `The ${transform} transform gives ${given}, which ${problem}.`, wayOut);
}

/** A value from the job, as one row of a column's type. */
export function literal(field: Field, value: Literal | null, transform: string): Column {
  if (Number.isInteger(value) && !Number.isSafeInteger(value) && !field.type.kind.startsWith('float'))
    throw refuseValue(transform, field, value, 'JSON cannot hold exactly as a number', 'Put it in quotes.');
  const column = columnOfText(field.type, value === null ? null : String(value));
  if (typeof column === 'string') throw refuseValue(transform, field, value, column);
  return column;
}
