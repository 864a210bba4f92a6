import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import { CR, ESCAPE, FIELD, LF, LINE, PLAIN, QUOTE, type Syntax } from './syntax.ts';

/** What `scan` gives when the record may go on past the bytes at hand. */
export const INCOMPLETE = -1;

export const QUOTED = 1;
/** The field holds an escape or a doubled quote. */
export const ESCAPED = 2;

/** Finds the fields of one record at a time, without copying them. */
export class RecordScanner {
  readonly syntax: Syntax;
  /** Each field's bytes, inside any quotes. Fields past the expected number are only counted. */
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly flags: Uint8Array;
  count = 0;
  /** The record's bytes, without its line separator. */
  start = 0;
  end = 0;
  /** The lines that the record spans. */
  lines = 0;
  /** What is wrong with its quoting. */
  problem: string | undefined = undefined;
  /** False if it is sure to hold nothing but plain bytes and separators. */
  flagged = false;
  private fieldFlags = 0;

  constructor(syntax: Syntax, fields: number) {
    this.syntax = syntax;
    this.starts = new Int32Array(fields);
    this.ends = new Int32Array(fields);
    this.flags = new Uint8Array(fields);
  }

  /** Scans the record at `start` and gives the start of the next. `final` says that nothing follows `limit`. */
  scan(bytes: Buffer, start: number, limit: number, final: boolean): number {
    const { starts, ends } = this;
    const { roles } = this.syntax;
    const expected = starts.length;
    this.start = start;
    this.lines = 1;
    this.problem = undefined;
    if (this.flagged) for (let index = 0; index < expected; index++) this.flags[index] = 0;
    this.flagged = false;
    // Most records hold nothing but one-byte separators, and this loop is all that they need.
    let at = start;
    for (let first = start, count = 0; at < limit; at++) {
      const role = roles[bytes[at]];
      if (role === PLAIN) continue;
      if (role > LINE || count === expected) break;
      starts[count] = first;
      ends[count++] = at;
      first = at + 1;
      if (role === LINE) return this.endRecord(bytes, at, limit, final, count);
    }
    if (at === limit && !final) return INCOMPLETE;
    this.flagged = true;
    return this.scanAnyRecord(bytes, start, limit, final);
  }

  private endRecord(bytes: Buffer, at: number, limit: number, final: boolean, count: number): number {
    this.count = count;
    this.end = at;
    if (at === limit) return limit;
    if (bytes[at] !== CR) return at + this.syntax.widths[LINE];
    if (at + 1 === limit) return final ? limit : INCOMPLETE;
    return bytes[at + 1] === LF ? at + 2 : at + 1;
  }

  private scanAnyRecord(bytes: Buffer, start: number, limit: number, final: boolean): number {
    const { syntax, starts, ends, flags } = this;
    const { roles, widths } = syntax;
    const expected = starts.length;
    let at = start;
    for (let count = 0; ;) {
      let first = at;
      let last = -1;
      let role = PLAIN;
      this.fieldFlags = 0;
      for (;;) {
        while (at < limit && roles[bytes[at]] === PLAIN) at++;
        if (at >= limit) {
          if (!final) return INCOMPLETE;
          role = LINE;
          at = limit;
          break;
        }
        role = syntax.roleAt(bytes, at, limit);
        if (role === FIELD || role === LINE) break;
        if (role === ESCAPE && syntax.escapesOutsideQuotes) {
          at = this.skipEscaped(bytes, at, limit);
        } else if (role === QUOTE && at === first && last < 0) {
          first += widths[QUOTE];
          last = this.closingQuote(bytes, first, limit);
          at = last + widths[QUOTE];
        } else {
          at++;
        }
      }
      if (last >= 0 && at > last + widths[QUOTE]) this.problem ??= 'has text after a closing quote';
      if (count < expected) {
        starts[count] = first;
        ends[count] = last < 0 ? at : last;
        flags[count] = this.fieldFlags;
      }
      count++;
      if (role === LINE) return this.endRecord(bytes, at, limit, final, count);
      at += widths[FIELD];
    }
  }

  private skipEscaped(bytes: Buffer, at: number, limit: number): number {
    const escaped = at + this.syntax.widths[ESCAPE];
    this.fieldFlags |= ESCAPED;
    if (escaped >= limit) this.problem ??= 'ends in an escape character';
    else if (bytes[escaped] === LF && this.syntax.roles[LF] === LINE) this.lines++;
    return escaped + 1;
  }

  private closingQuote(bytes: Buffer, first: number, limit: number): number {
    const { syntax } = this;
    const { roles } = syntax;
    const width = syntax.widths[QUOTE];
    this.fieldFlags = QUOTED;
    for (let at = first; at < limit;) {
      if (roles[bytes[at]] === PLAIN) {
        at++;
        continue;
      }
      const role = syntax.roleAt(bytes, at, limit);
      if (role === ESCAPE) {
        at = this.skipEscaped(bytes, at, limit);
      } else if (role !== QUOTE) {
        if (role === LINE && bytes[at] !== CR) this.lines++;
        at++;
      } else if (at + width < limit && syntax.roleAt(bytes, at + width, limit) === QUOTE) {
        this.fieldFlags |= ESCAPED;
        at += 2 * width;
      } else {
        return at;
      }
    }
    this.problem ??= 'has a quote that is never closed';
    return limit;
  }

  /** Puts a field in `out` without its escapes, and undoubles quotes. */
  unescape(bytes: Buffer, index: number, out: ByteBuffer): void {
    const { syntax } = this;
    const end = this.ends[index];
    const quoted = (this.flags[index] & QUOTED) !== 0;
    out.length = 0;
    out.reserve(end - this.starts[index]);
    const into = out.bytes;
    let length = 0;
    for (let at = this.starts[index]; at < end; at++) {
      const role = syntax.roleAt(bytes, at, end);
      if (role === ESCAPE || (role === QUOTE && quoted)) at += syntax.widths[role];
      into[length++] = role === ESCAPE ? syntax.unescaped[bytes[at]] : bytes[at];
    }
    out.length = length;
  }

  /** The letters and digits that follow an escape in a field. */
  escapedLetters(bytes: Buffer, index: number): string[] {
    const { syntax } = this;
    const end = this.ends[index];
    const letters = [];
    for (let at = this.starts[index]; at < end; at++) {
      if (syntax.roleAt(bytes, at, end) !== ESCAPE) continue;
      at += syntax.widths[ESCAPE];
      const character = String.fromCharCode(bytes[at]);
      if (syntax.roles[bytes[at]] === PLAIN && /[a-z\d]/i.test(character)) letters.push(character);
    }
    return letters;
  }

  /** A field as it stands in the file, inside any quotes. */
  text(bytes: Buffer, index: number): string {
    return bytes.toString('utf8', this.starts[index], Math.min(this.ends[index], this.starts[index] + 1024));
  }
}
