import type { Dialect } from '../sql-client.ts';
import { limitSql } from '../source-sql.ts';

export function quoteName(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/** Means the same with NO_BACKSLASH_ESCAPES and without. */
export function quoteText(text: string): string {
  if (/[\\\0]/.test(text)) return `_utf8mb4 X'${Buffer.from(text).toString('hex')}'`;
  return `'${text.replaceAll("'", "''")}'`;
}

/** The server's `sql_mode` decides between which quotes a backslash escapes the next character. */
export function syntaxUnder(sqlMode: string): string {
  const textQuotes = sqlMode.includes('ANSI_QUOTES') ? `'` : `'"`;
  const escaping = sqlMode.includes('NO_BACKSLASH_ESCAPES') ? '' : textQuotes;
  const quoted = ["'", '"', '`'].map((quote) =>
    escaping.includes(quote)
      ? String.raw`${quote}(?:[^${quote}\\]+|\\.)*${quote}?`
      : `(?:${quote}[^${quote}]*${quote}?)+`,
  );
  return String.raw`(?<comment>(?:--(?=\s|$)|#)[^\n]*|/\*(?![!+]|M!).*?\*/)|${quoted.join('|')}|/\*.*?\*/`;
}

export const dialect: Dialect = {
  quoteName,
  quoteText,
  limitSql,
  // IS NULL can also match an all-zero date, which IS NOT NULL matches too.
  isNullSql: (sql) => `${sql} <=> NULL`,
  syntax: syntaxUnder(''),
};
