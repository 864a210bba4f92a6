import type { Batch } from '../../../batch/batch.ts';
import type { ColumnType, Field } from '../../../batch/types.ts';

/** A column that a record's value fills. */
export interface ValueColumn extends Field {
  /** The name of its field in the value, where that is not the column's. */
  key?: string;
  /** The job has given its type, so a value is read as that whatever it looks like. */
  isGiven?: boolean;
  /** A timestamp that the value has as a count since 1970, with so many to the second. */
  perSecond?: number;
}

/** Stores a value in a row, or says what is wrong with it, as text that follows the record's position. */
export type Decode = (bytes: Buffer, start: number, end: number, row: number) => string | undefined;

/**
 * A way to read values. Records do not say which columns a topic has, so those follow from findings: short texts, each
 * of which tells something that a value has shown. A value that does not decode may bring a new one.
 */
export interface ValueFormat {
  survey(bytes: Buffer, start: number, end: number, findings: Set<string>): void;
  /** The `known` columns, which the job or earlier runs have settled, and then those that the findings add. */
  chooseColumns(known: ValueColumn[], findings: string[]): Promise<ValueColumn[]>;
  openDecoder(columns: ValueColumn[], findings: string[], batch: Batch): Promise<Decode>;
}

/** Microseconds since 1970 have the same bits as this decimal of the count. */
export function countType(perSecond: number): ColumnType {
  return { kind: 'decimal', precision: 18, scale: Math.round(6 - Math.log10(perSecond)) };
}

export const getKey = ({ key, name }: ValueColumn): string => key ?? name;

/** Whether the job reads a field of the values. */
export type IsWanted = (key: string) => boolean;

/** A column for a field, under a name that no other has in any letter case, and that is not one of ours. */
export function nameColumn(key: string, others: readonly ValueColumn[]): Pick<ValueColumn, 'name' | 'key'> {
  const stem = key === '' || /^_kafka_/i.test(key) ? `_value${key}` : key;
  const isTaken = (name: string) => others.some((other) => other.name.toLowerCase() === name.toLowerCase());
  let name = stem;
  for (let number = 2; isTaken(name); number++) name = `${stem}_${number}`;
  return name === key ? { name } : { name, key };
}
