import { quoted, SluiceError } from '../../support/errors.ts';
import type { Dialect } from '../sql-client.ts';
import { limitSql } from '../source-sql.ts';

export function quoteName(name: string): string {
  return `"${withoutNul(name).replaceAll('"', '""')}"`;
}

/** Means the same whatever `standard_conforming_strings` is. */
export function quoteText(text: string): string {
  const quoted = `'${withoutNul(text).replaceAll("'", "''")}'`;
  return text.includes('\\') ? `E${quoted.replaceAll('\\', '\\\\')}` : quoted;
}

function withoutNul(text: string): string {
  if (!text.includes('\0')) return text;
  throw new SluiceError('USAGE', `PostgreSQL cannot take ${quoted(text)}, which holds a NUL character.`);
}

export const syntax = [
  String.raw`(?<comment>--[^\n\r]*|/\*)`,
  String.raw`[eE]'(?:[^'\\]+|\\.|'')*'?|'[^']*'?|(?:"[^"]*")+`,
  String.raw`(?<tag>\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$).*?\k<tag>`,
].join('|');

export const dialect: Dialect = {
  quoteName,
  quoteText,
  limitSql,
  isNullSql: (sql) => `${sql} IS NULL`,
  syntax,
};
