import type { MysqlDescription } from './describe.ts';
import { quoteText } from './sql.ts';

/** Gives each comment as hexadecimal UTF-8. A view has the word VIEW in place of one. */
export function commentsSql({ table }: MysqlDescription): string | undefined {
  if (!table) return undefined;
  const name = quoteText(table.name);
  const own = `table_schema = ${quoteText(table.database)} AND table_name = ${name}
    AND CAST(table_name AS BINARY) = CAST(${name} AS BINARY)`;
  return `SELECT column_name, hex(column_comment) FROM information_schema.columns WHERE ${own}
    UNION ALL
    SELECT NULL, hex(table_comment) FROM information_schema.tables WHERE ${own} AND table_type <> 'VIEW'`;
}
