import type { Column } from '../../batch/column.ts';
import type { ReceiveBuffer } from '../wire/row-stream.ts';

/**
 * One column's values in several rows. Each is a 32-bit length, -1 for NULL, and then its bytes. Decoding a
 * column at a time keeps every loop small and of one type.
 */
export interface Cells {
  input: ReceiveBuffer;
  /** Where each row's value starts. A decoder moves them on to the next column's. */
  cursors: Int32Array;
  count: number;
  /** The row of the column that the first value goes to. */
  first: number;
  /** Fails, or makes the row NULL. */
  cannotHold(column: Column, row: number, value: string): void;
}
