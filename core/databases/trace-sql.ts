import { trace } from '../support/trace.ts';
import type { Dialect } from './sql-client.ts';
import { tokenize } from './source-sql.ts';

/**
 * Shows each statement of a round trip as a line of verbose output, with `?` for every literal. Nothing here can tell
 * a harmless one from a password, a loaded row, or a split bound on a column that a converter masks.
 */
export function traceSql(dialect: Dialect, sql: string): void {
  const toLine = (statement: string) => `SQL: ${tidy(statement)}`;
  trace(() => splitMasked(dialect, sql).map(toLine).join('\n'));
}

function splitMasked({ syntax, quoteName }: Dialect, sql: string): string[] {
  const [nameQuote] = quoteName('');
  const statements = [''];
  for (const token of tokenize(syntax, sql)) {
    const isLiteral = token[0] !== nameQuote && /^(e?'|"|\$.*\$$|\/\*|\d|(true|false)$)/is.test(token);
    if (token === ';') statements.push('');
    else statements[statements.length - 1] += isLiteral ? '?' : token.replace(/^\s+$/, ' ');
    // Where such a string ends depends on the server's modes, so what follows it may be inside another.
    if (isLiteral && /\\['"]/.test(token)) return [...statements.slice(0, -1), `${statements.at(-1)} …`];
  }
  return statements.filter((statement) => statement.trim() !== '');
}

/** Drops what would still tell about the values: their signs, forms and number, and which are NULL. */
function tidy(statement: string): string {
  return statement
    .replace(/(?<=[=(,] ?)NULL\b/g, '?')
    .replace(/(?:\b_\w+ )?(?:\b[bnx]|(?<![\w)])[-+.]+)?\?[-+.?]*/gi, '?')
    .replace(/\b(IN) \(\?[?, ]*\)|\b(VALUES) \(\?[?,() ]*$/g, '$1$2 (…)')
    .replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu, (control) => `\\u{${control.codePointAt(0)?.toString(16)}}`)
    .trim();
}
