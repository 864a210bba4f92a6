// Partition directories that follow a template, such as `${day}/shop=${shop}`, in place of Hive's `name=value` levels.
import { DatePattern, escapeRegExp, timeOfValue } from './date-pattern.ts';

export const PLACEHOLDER = /\$\{([^}]*)\}/g;

export interface TemplateKey {
  /** In lower case. */
  name: string;
  /** What its text looks like: a regular expression without groups. */
  pattern: string;
  /** How a column that is no string is written. A string's value is its text. */
  digits?: number;
  date?: { format: string; type: 'date' | 'timestamp' };
}

/** Plain JSON, kept in the commit record. */
export interface PathTemplate {
  /** Below the dataset, with no slash at either end. */
  path: string;
  /** In the order of the partition columns. */
  keys: TemplateKey[];
}

export function formatKeyValue({ digits, date }: TemplateKey, value: string): string {
  const timeMs = date ? timeOfValue(value) : NaN;
  if (!Number.isNaN(timeMs)) return new DatePattern(date!.format).format(timeMs);
  return digits ? padded(value, digits) : value;
}

export function parseKeyText({ digits, date }: TemplateKey, text: string): string {
  const timeMs = date ? new DatePattern(date.format).parse(text) : NaN;
  if (Number.isNaN(timeMs)) return digits ? text.replace(/^(-?)0+(?=\d)/, '$1') : text;
  const iso = new Date(timeMs).toISOString();
  return iso.slice(0, date!.type === 'date' ? 10 : 19).replace('T', ' ');
}

/** As Java does it, the sign counts as a digit. */
export function padded(integer: string, digits: number): string {
  const sign = integer.startsWith('-') ? '-' : '';
  return sign + integer.slice(sign.length).padStart(digits - sign.length, '0');
}

export function fillTemplate({ path, keys }: PathTemplate, texts: readonly string[]): string {
  return path.replace(PLACEHOLDER, (_, name: string) => texts[keys.findIndex((key) => key.name === name)]);
}

const compiled = new WeakMap<PathTemplate, RegExp>();

/** The partition that a key lies in, at any depth. A directory's key ends in `/`. */
export function matchTemplate(template: PathTemplate, key: string) {
  if (!compiled.has(template)) compiled.set(template, compile(template));
  const match = compiled.get(template)!.exec(key);
  if (!match) return undefined;
  const texts = template.keys.map((_, level) => match.groups![`k${level}`]);
  const values = texts.map((text, level) => parseKeyText(template.keys[level], text));
  return { directory: match[0], texts, values };
}

function compile({ path, keys }: PathTemplate): RegExp {
  const pieces = path.split(PLACEHOLDER).map((piece, index, all) => {
    if (index % 2 === 0) return escapeRegExp(piece);
    const level = keys.findIndex(({ name }) => name === piece);
    const isRepeat = all.some((other, at) => at % 2 === 1 && at < index && other === piece);
    return isRepeat ? `\\k<k${level}>` : `(?<k${level}>${keys[level].pattern})`;
  });
  return new RegExp(`^${pieces.join('')}(?=/)`);
}
