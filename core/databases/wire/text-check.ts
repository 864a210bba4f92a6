import { isUtf8 } from 'node:buffer';
import type { BatchConsumer } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { quoted } from '../../support/errors.ts';
import type { RowRequest } from '../session.ts';
import type { Tally } from './row-stream.ts';

const MAX_SHOWN_BYTES = 61;

/** Refuses the strings that are not UTF-8, or makes them NULL. In a column that `isRaw`, a value may end mid-character. */
export function checkingText(
  { tally, consume }: RowRequest,
  isRaw: (name: string) => boolean,
  wayOut: string,
): BatchConsumer {
  return (batch) => {
    batch.columns.forEach((column, index) => {
      const values = column.items ?? column;
      const count = column.items ? column.offsets[batch.rows] : batch.rows;
      const { name } = batch.fields[index];
      if (values.type.kind !== 'string') return;
      const isText = isUtf8(values.bytes.subarray(0, values.offsets[count]));
      if (!isText || (isRaw(name) && splitsCharacter(values, count)))
        checkValues(values, count, name, tally, wayOut);
    });
    return consume(batch);
  };
}

function checkValues(column: Column, rows: number, name: string, tally: Tally, wayOut: string): void {
  const { bytes, offsets, valid } = column;
  let dropped = 0;
  for (let row = 0, start = 0; row < rows; row++) {
    const value = bytes.subarray(start, offsets[row + 1]);
    start = offsets[row + 1];
    if (!isUtf8(value)) {
      const hex = quoted(value.toString('hex', 0, MAX_SHOWN_BYTES));
      tally.refuse(name, `the bytes ${hex}, which are not UTF-8 text`, wayOut);
      valid[row] = 0;
      dropped++;
    }
    if (dropped > 0) offsets[row + 1] = offsets[row] + (valid[row] ? value.copy(bytes, offsets[row]) : 0);
  }
}

/** Two broken halves could join into a character. */
function splitsCharacter({ bytes, offsets }: Column, rows: number): boolean {
  const end = offsets[rows];
  for (let row = 1; row < rows; row++)
    if (offsets[row] < end && (bytes[offsets[row]] & 0xc0) === 0x80) return true;
  return false;
}
