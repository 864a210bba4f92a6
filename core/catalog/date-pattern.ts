// The numeric part of Java's DateTimeFormatter patterns, in UTC, as partition projection uses them.
import { quoted, SluiceError } from '../support/errors.ts';

const TOKENS = /'[^']*'|([a-z])\1*|[^]/gi;
/** Each letter's place in a time's parts. */
const PARTS: Record<string, number> = { y: 0, u: 0, M: 1, d: 2, H: 3, m: 4, s: 5 };
const SUPPORTED = /^(yyyy|uuuu|yy|uu|MM?|dd?|HH?|mm?|ss?)$/;

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

export class DatePattern {
  /** A regular expression without groups. */
  readonly source: string;
  readonly #tokens: (string | { part: number; width: number })[];
  /** Has a group for each token. */
  readonly #grouped: RegExp;

  constructor(pattern: string) {
    this.#tokens = pattern.match(TOKENS)!.map((token) => {
      if (SUPPORTED.test(token)) return { part: PARTS[token[0]], width: token.length };
      if (token.length > 1 && token.startsWith("'")) return token.slice(1, -1) || "'";
      if (!/^[a-z[\]]/i.test(token)) return token;
      throw new SluiceError(
        'UNSUPPORTED',
        `Sluice cannot follow ${quoted(token)} in the projected date format ${quoted(pattern)}. It knows yyyy, yy, MM, dd, HH, mm and ss.`,
        "Name a partition's directory in place of the table.",
      );
    });
    const sources = this.#tokens.map((token) => {
      if (typeof token === 'string') return escapeRegExp(token);
      return token.width === 1 ? '\\d{1,2}' : `\\d{${token.width}}`;
    });
    this.source = sources.join('');
    this.#grouped = new RegExp(`^${sources.map((source) => `(${source})`).join('')}$`);
  }

  format(timeMs: number): string {
    const parts = new Date(timeMs).toISOString().match(/\d+/g)!.map(Number);
    const text = ({ part, width }: { part: number; width: number }): string =>
      String(width === 2 ? parts[part] % 100 : parts[part]).padStart(width, '0');
    return this.#tokens.map((token) => (typeof token === 'string' ? token : text(token))).join('');
  }

  /** NaN unless the pattern would write this very text. */
  parse(text: string): number {
    const numbers = this.#grouped.exec(text)?.slice(1).map(Number);
    if (!numbers) return NaN;
    const parts = [1970, 1, 1, 0, 0, 0];
    for (const [index, token] of this.#tokens.entries()) {
      if (typeof token === 'string') continue;
      parts[token.part] = numbers[index] + (token.part === 0 && token.width === 2 ? 2000 : 0);
    }
    const timeMs = timeOfParts(parts);
    return this.format(timeMs) === text ? timeMs : NaN;
  }
}

/** The time of a date or timestamp as Sluice writes it, or the start of a year, month or hour. Otherwise NaN. */
export function timeOfValue(value: string): number {
  const parts = /^(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[- ](\d\d)(?::(\d\d):(\d\d)(?:\.0+)?)?)?)?)?$/.exec(value);
  return parts ? timeOfParts(parts.slice(1).map((part, index) => Number(part ?? (index < 3 ? 1 : 0)))) : NaN;
}

function timeOfParts([year, month, day, hour, minute, second]: number[]): number {
  // Date.UTC would move the first century to the twentieth.
  return new Date(0).setUTCFullYear(year, month - 1, day) + ((hour * 60 + minute) * 60 + second) * 1000;
}
