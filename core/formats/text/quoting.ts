import { spells, type ByteBuffer } from '../../batch/byte-buffer.ts';
import type { TextDialect } from '../format.ts';
import { declaredQuote } from './dialect.ts';
import { ESCAPE, FIELD, LINE, PLAIN, QUOTE, type Syntax } from './syntax.ts';

/**
 * Appends a value's text so that it reads back exactly, or gives the reason why it cannot.
 * `misleading` marks a value that holds no delimiter but would pass for a BOM or a blank line.
 */
export type Protector = (value: Buffer, out: ByteBuffer, misleading: boolean) => string | undefined;

/** Sqoop's bytes where they are unambiguous, and otherwise quotes as in RFC 4180. */
export function quoter(dialect: TextDialect, syntax: Syntax, token: Buffer): Protector {
  const declared = declaredQuote(dialect) !== undefined;
  const escapes = syntax.delimiters[ESCAPE].length > 0;
  const needsQuotes = (value: Buffer) => {
    if (!escapes && value.length > 0 && syntax.roleAt(value, 0, value.length) === QUOTE) return true;
    if (escapes && !declared) return false;
    for (let at = 0; at < value.length; at++) {
      const role = syntax.roleAt(value, at, value.length);
      if (role === FIELD || role === LINE) return true;
    }
    return false;
  };
  return (value, out, misleading) => {
    // A value that spells the null token is quoted where NULL is bare, and bare where NULL is quoted.
    const spellsNull = spells(value, 0, value.length, token);
    const quoted = alwaysQuotes(dialect) ? !spellsNull : spellsNull || misleading || needsQuotes(value);
    appendField(value, out, syntax, quoted, declared);
    return undefined;
  };
}

export function alwaysQuotes(dialect: TextDialect): boolean {
  return Boolean(dialect.quoteAlways) && declaredQuote(dialect) !== undefined;
}

/** Sqoop escapes a declared quote wherever it stands; ours matters only at the start, or between quotes. */
export function appendField(
  value: Buffer,
  out: ByteBuffer,
  syntax: Syntax,
  quoted: boolean,
  declared: boolean,
): void {
  const { [QUOTE]: quote, [ESCAPE]: escape } = syntax.delimiters;
  if (quoted) out.append(quote);
  let copied = 0;
  for (let at = 0; at < value.length; at++) {
    const role = syntax.roleAt(value, at, value.length);
    if (role === PLAIN) continue;
    const marked =
      role === QUOTE ? quoted || (escape.length > 0 && (declared || at === 0)) : role === ESCAPE || !quoted;
    if (!marked) continue;
    out.append(value, copied, at);
    out.append(escape.length > 0 ? escape : quote);
    copied = at;
  }
  out.append(value, copied, value.length);
  if (quoted) out.append(quote);
}
