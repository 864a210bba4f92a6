import { readFileSync } from 'node:fs';
import { getMessage, quoted, SluiceError } from '../core/support/errors.ts';
import { refuseCredentials } from '../core/store/location.ts';
import { usageError } from './options.ts';

/** `kind` is what messages call the file. */
export function readText(kind: string, path: string): string {
  let bytes;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    const problem = `Cannot read the ${kind} ${quoted(path)}: ${getMessage(cause)}.`;
    throw new SluiceError('NOT_FOUND', problem, { cause });
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw usageError(`The ${kind} ${quoted(path)} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** A letter with its accent apart looks like the joined one that databases hold, and a condition would match no row. */
export function hasLooseAccent(line: string): boolean {
  return (line.match(/\p{L}[\u0300-\u036f\u3099\u309a]/gu) ?? []).some((pair) => pair.normalize() !== pair);
}

export const LOOSE_ACCENT =
  'an accent that is stored apart from its letter (NFD), which equals no joined letter';

/** Replaces each `--options-file PATH` with the arguments in that file. */
export function expandOptionsFiles(words: readonly string[]): string[] {
  const expanded: string[] = [];
  for (let index = 0; index < words.length; index++) {
    const match = /^--?options-file(?:=(.*))?$/s.exec(words[index]);
    if (!match) {
      expanded.push(words[index]);
      continue;
    }
    const path = match[1] ?? words.at(++index);
    if (path === undefined) throw usageError('--options-file needs a value: FILE.');
    refuseCredentials(path);
    expanded.push(...parseOptionsFile(readText('options file', path), path));
  }
  return expanded;
}

export function parseOptionsFile(text: string, path: string): string[] {
  const words: string[] = [];
  let pending: string | undefined;
  for (const [index, raw] of text.split(/\r\n|\r|\n/).entries()) {
    const problem = (what: string) =>
      usageError(`Line ${index + 1} of the options file ${quoted(path)} ${what}.`);
    const line = raw.trim();
    if (line === '' || line.startsWith('#')) continue;
    if (hasLooseAccent(line))
      throw problem(
        `has ${LOOSE_ACCENT}. Type it again or, to keep it so, give the value on the command line`,
      );
    const word = (pending ?? '') + line;
    const opens = /^["']/.test(word);
    if (line.endsWith('\\')) {
      if (opens) throw problem('continues a quoted value. Remove the quotes, or put it on one line');
      pending = word.slice(0, -1);
      continue;
    }
    pending = undefined;
    const enclosed = opens && word.length > 1 && word.at(-1) === word[0];
    // SQL such as `name = 'x'` ends in a quote that is its own.
    const isUnpaired = (quote: string): boolean =>
      [word[0], word.at(-1)].includes(quote) && word.split(quote).length % 2 === 0;
    if (!enclosed && ["'", '"'].some(isUnpaired))
      throw problem('has a quote at one end only. Enclose the whole value in the other kind of quote');
    words.push(enclosed ? word.slice(1, -1) : word);
  }
  if (pending !== undefined)
    throw usageError(`The options file ${quoted(path)} ends in a \\ with no line to join.`);
  return words;
}
