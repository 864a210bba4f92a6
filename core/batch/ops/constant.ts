import { Column } from '../column.ts';
import { createParser } from '../text/parse.ts';
import { takeRows } from './take.ts';
import type { ColumnType } from '../types.ts';

/** A column of the one value that some text spells, or the parser's reason why it spells none. */
export function columnOfText(type: ColumnType, text: string | null): Column | string {
  const one = new Column(type, 1);
  if (text === null) return one;
  const bytes = Buffer.from(text);
  return createParser(type)(bytes, 0, bytes.length, one, 0) ?? one;
}

/** Gives a column's first value in as many rows as a batch has. */
export function repeated(one: Column): (batch: { rows: number }) => Column {
  const column = new Column(one.type, 0);
  let filled = 0;
  return ({ rows }) => {
    if (rows > filled) takeRows(column, filled, one, new Int32Array(rows - filled), rows - filled);
    filled = Math.max(filled, rows);
    return column;
  };
}
