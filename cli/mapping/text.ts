import { quoted } from '../../core/support/errors.ts';
import type { TextOptions } from '../../core/formats/format.ts';
import { type FlagName, spelling } from '../flags/table.ts';
import { type Options, usageError } from '../options.ts';

const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };
const MYSQL = { fieldSeparator: ',', lineSeparator: '\n', quote: "'", quoteAlways: false, escape: '\\' };

/** A delimiter in Sqoop's notation: a character, `\t` and its like, octal `\001`, or hexadecimal `\0x01`. */
export function parseDelimiter(flag: string, text: string): string {
  if (text === '') throw usageError(`${flag} has an empty value. For "none", write '\\0'.`);
  if (text[0] !== '\\' || text === '\\') {
    if (/^\p{Cs}/u.test(text[0])) throw usageError(`${flag} cannot be a character beyond U+FFFF.`);
    return text[0];
  }
  const [, hex, octal] = /^\\0(?:x([\da-f]{1,4})|([0-7]{0,5}))$/i.exec(text) ?? [];
  if (hex !== undefined) return String.fromCharCode(parseInt(hex, 16));
  if (octal !== undefined) return String.fromCharCode(parseInt(`0${octal}`, 8));
  if (/^\\[bnrt"'\\]$/.test(text)) return unescapeJava(text);
  throw usageError(
    `${flag} takes one character, such as ',', '\\t', octal '\\001' or hexadecimal '\\0x01', not ${quoted(text)}.`,
  );
}

/** Sqoop pastes tokens into Java source. An escape that Java lacks stays as it is, so `\N` means what `\\N` does. */
export function unescapeJava(text: string): string {
  return text.replace(
    /\\(?:u+([\da-fA-F]{4})|([0-3][0-7]{0,2}|[4-7][0-7]?)|([bfnrt"'\\]))/g,
    (_, hex?: string, octal?: string, letter?: string) => {
      if (letter !== undefined) return CONTROLS[letter] ?? letter;
      return String.fromCharCode(hex === undefined ? parseInt(octal ?? '', 8) : parseInt(hex, 16));
    },
  );
}

/** The text settings of the files that a tool writes. Unstated ones are absent. */
export function outputText(options: Options): TextOptions {
  const dropping = options.oneOf('hive-drop-import-delims', 'hive-delims-replacement');
  return {
    ...statedText(options, ''),
    ...(options.has('mysql-delimiters') && MYSQL),
    ...(dropping && { hiveDelimiterReplacement: unescapeJava(options.text(dropping) ?? '') }),
  };
}

/** The text settings of the files that a tool reads. */
export function inputText(options: Options): TextOptions {
  return { ...outputText(options), ...statedText(options, 'input-') };
}

export function statedText(options: Options, prefix: '' | 'input-'): TextOptions {
  const delimiter = (name: FlagName): string | undefined => {
    const text = options.text(name);
    if (text === undefined) return undefined;
    const character = parseDelimiter(spelling(name), text);
    if (text.length > 1 && text[0] !== '\\') {
      options.warnings.push(`${spelling(name)} takes one character, so it is ${quoted(character)}.`);
    }
    return character;
  };
  const token = (name: FlagName): string | undefined => {
    const text = options.text(name);
    return text && unescapeJava(text);
  };
  const always = delimiter(`${prefix}enclosed-by`);
  const quote = always ?? delimiter(`${prefix}optionally-enclosed-by`);
  const settings: TextOptions = {
    fieldSeparator: delimiter(`${prefix}fields-terminated-by`),
    lineSeparator: delimiter(`${prefix}lines-terminated-by`),
    quote,
    quoteAlways: quote === undefined ? undefined : always !== undefined && always !== '\0',
    escape: delimiter(`${prefix}escaped-by`),
    nullString: token(`${prefix}null-string`),
    nullNonString: token(`${prefix}null-non-string`),
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}
