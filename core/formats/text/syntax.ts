import { spells } from '../../batch/byte-buffer.ts';
import type { InputDialect } from '../input-options.ts';
import { getEscape, chooseQuote } from './dialect.ts';
import { getWriter } from './writers.ts';

/** The most that one row may take as text. It bounds a reader's memory, and the writer keeps to it. */
export const MAX_RECORD_BYTES = 128 * 1024 * 1024;
export const RECORD_LIMIT = `the limit of ${MAX_RECORD_BYTES / 2 ** 20} MiB for one row`;

export const PLAIN = 0;
export const FIELD = 1;
export const LINE = 2;
export const QUOTE = 3;
export const ESCAPE = 4;
/** A byte that may well be plain, such as the first of a delimiter outside ASCII, which other characters share. */
const WIDE = 5;

export const LF = 0x0a;
export const CR = 0x0d;
export const BOM = Buffer.from('\ufeff');

/** What each byte means in a dialect. */
export class Syntax {
  /** By first byte; PLAIN for every byte that starts no delimiter. */
  readonly roles = new Uint8Array(256);
  /** By role; empty where the dialect has none. */
  readonly delimiters: Buffer[];
  readonly widths: Int32Array;
  /** Whether LF, CR and CRLF all end a line, as they do for Hadoop. */
  readonly newlines: boolean;
  readonly escapesOutsideQuotes: boolean;
  /** What each byte stands for after an escape. */
  readonly unescaped = Uint8Array.from({ length: 256 }, (_, byte) => byte);

  constructor(dialect: InputDialect, { quotes = dialect.style === 'sqoop', lines = true } = {}) {
    const { fieldSeparator, lineSeparator } = dialect;
    const quote = quotes ? chooseQuote(dialect) : '';
    const characters = ['', fieldSeparator, lines ? lineSeparator : '', quote, getEscape(dialect) ?? ''];
    this.delimiters = characters.map((character) => Buffer.from(character));
    this.widths = Int32Array.from(this.delimiters, ({ length }) => Math.max(1, length));
    this.delimiters.forEach((delimiter, role) => {
      if (delimiter.length > 0) this.roles[delimiter[0]] = delimiter.length === 1 ? role : WIDE;
    });
    const { bareCr, escapesInQuotesOnly, escapedLetters = {} } = getWriter(dialect);
    this.escapesOutsideQuotes = !escapesInQuotesOnly;
    for (const [letter, meaning] of Object.entries(escapedLetters))
      this.unescaped[letter.charCodeAt(0)] = meaning.charCodeAt(0);
    this.newlines = lines && !bareCr && '\r\n'.includes(lineSeparator);
    if (this.newlines) this.roles[LF] = this.roles[CR] = LINE;
  }

  /** Keeps records that hold the byte off the scanner's fast path, so that only they need a closer look. */
  watch(byte: number): void {
    this.roles[byte] ||= WIDE;
  }

  roleAt(bytes: Uint8Array, at: number, end: number): number {
    const role = this.roles[bytes[at]];
    return role === WIDE ? this.wideRole(bytes, at, end) : role;
  }

  private wideRole(bytes: Uint8Array, at: number, end: number): number {
    for (let role = FIELD; role <= ESCAPE; role++) {
      if (spells(bytes, at, Math.min(end, at + this.widths[role]), this.delimiters[role])) return role;
    }
    return PLAIN;
  }
}

export function startsWithBom(bytes: Uint8Array, start: number, end: number): boolean {
  return spells(bytes, start, Math.min(end, start + BOM.length), BOM);
}
