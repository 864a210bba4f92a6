import { indexOfField } from '../batch/types.ts';
import type { Table, TableColumn } from './catalog.ts';

/** Glue's limits. */
const TABLE_BYTES = 2048;
const COLUMN_BYTES = 255;

/** The source's comments: on the table, and on each column in the table's order. */
export interface Comments {
  table?: string;
  columns: (string | undefined)[];
}

/**
 * Gives a table the source's comments, except where someone has written another in the catalog: that is, where
 * `existing` has one that is not the one `written` by the last commit.
 */
export function withComments(table: Table, source: Comments, existing?: Table, written?: Table): Table {
  const comment = (own: TableColumn, index: number): TableColumn => {
    const [now, ours] = [existing, written].map((each) => {
      const columns = [...(each?.columns ?? []), ...(each?.partitionColumns ?? [])];
      return columns[indexOfField(columns, own.name)]?.comment;
    });
    return { ...own, ...change(fitted(source.columns[index]), now, ours) };
  };
  return {
    ...table,
    ...change(fitted(source.table, TABLE_BYTES), existing?.comment, written?.comment),
    columns: table.columns.map(comment),
    partitionColumns: table.partitionColumns.map((own, level) => comment(own, table.columns.length + level)),
  };
}

function change(wanted: string, now: string | undefined, ours: string | undefined): { comment?: string } {
  const isOurs = now ? now === ours || now === wanted : wanted !== '';
  return isOurs ? { comment: wanted } : {};
}

/** One line, of whole characters that Glue takes. */
export function fitted(comment: string | undefined, bytes = COLUMN_BYTES): string {
  const line = (comment ?? '').replace(/[\p{Cc}\ufffe\uffff]+/gu, ' ').trim();
  return line.slice(0, new TextEncoder().encodeInto(line, new Uint8Array(bytes)).read);
}
