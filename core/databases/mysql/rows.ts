import type { Column } from '../../batch/column.ts';

/** Rows in the receive buffer, decoded a column at a time, so that each loop is short and sees one type. */
export interface Rows {
  bytes: Buffer;
  view: DataView;
  /** By row of the batch: where its next value starts. */
  cursors: Int32Array;
  first: number;
  end: number;
}

/** Takes one value from each row that `column.valid` says has one, and moves that row's cursor past it. */
export type Decoder = (rows: Rows, column: Column) => void;
