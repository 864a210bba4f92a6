import { isUtf8 } from 'node:buffer';
import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer, spells } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { createView } from '../../batch/ops/copy-bytes.ts';
import { indexOfField } from '../../batch/types.ts';
import { quoted, setting } from '../../support/errors.ts';
import { describeBadValue } from '../errors.ts';
import type { KeySearch } from '../format.ts';
import type { InputFormat, WantedField } from '../input-options.ts';
import { matchKey } from '../match-name.ts';
import { hasLead, Keys, setLead } from './keys.ts';
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  findClosingQuote,
  skipColon,
  skipLiteral,
  skipPlain,
  skipSpace,
  skipValue,
  unescape,
} from './scan.ts';
import { readInteger, readWord, skipPlainWords, StringCopier } from './usual.ts';
import { createValueParsers, type Habits, type ValueParsers } from './values.ts';

const NULL = Buffer.from('null');
const SHOWN_BYTES = 1024;

export interface DecoderOptions {
  habits?: Habits;
  /** For each field, in place of those that its type and the habits give. */
  parsers?: ValueParsers[];
  /** Names that are known and not wanted. With `all`, any key that is no column is left out; otherwise it is an error. */
  leavesOut?: readonly { name: string }[] | 'all';
  otherKeys?: InputFormat['otherKeys'];
  /** Hears of each key when it is first met. */
  onKey?: KeySearch['onKey'];
  /** Hears of each value that is left out. */
  onValue?: KeySearch['onValue'];
}

/** Turns JSON objects into rows, by key. A column that an object lacks is NULL. */
export class JsonRowDecoder {
  private readonly keys: Keys;
  private readonly parsers: ValueParsers[];
  /** For each column whose usual values need no parser. */
  private readonly copiers: (StringCopier | undefined)[];
  private readonly takesIntegers: boolean[];
  private readonly takesBooleans: boolean[];
  /** The bytes that it was last given. */
  private bytes: Buffer = Buffer.alloc(0);
  private view = createView(this.bytes);
  private readonly leavesOutAll: boolean;
  private readonly onValue: DecoderOptions['onValue'];
  /** For each column, the number of the last object that had it. */
  private readonly setBy: Float64Array;
  private objects = 0;
  private readonly unescaped = new ByteBuffer();
  /** Why the last value does not suit its column. */
  private reason: string | undefined = undefined;

  constructor(
    readonly fields: readonly WantedField[],
    { habits = {}, parsers, leavesOut = [], otherKeys, onKey, onValue }: DecoderOptions = {},
  ) {
    this.onValue = onValue;
    this.leavesOutAll = leavesOut === 'all';
    const unwanted = leavesOut === 'all' ? [] : leavesOut;
    const known = [...fields, ...unwanted];
    const all = otherKeys && [...known, ...otherKeys.map((name) => ({ name }))];
    this.keys = new Keys((name) => {
      onKey?.(name, this.objects);
      return all ? known.indexOf(matchKey(all, name)!) : indexOfField(known, name);
    });
    this.parsers = parsers ?? fields.map((field) => createValueParsers(field, habits));
    this.copiers = fields.map(({ type, isJson }) =>
      type.kind === 'string' && !isJson ? new StringCopier() : undefined,
    );
    this.takesIntegers = fields.map(({ type }) => type.kind === 'int32' || type.kind === 'int64');
    this.takesBooleans = fields.map(({ type }) => type.kind === 'boolean');
    this.setBy = new Float64Array(fields.length);
  }

  getView(bytes: Buffer): DataView {
    if (bytes !== this.bytes) this.view = createView((this.bytes = bytes));
    return this.view;
  }

  /** Stores one object in a row, or says what is wrong with it, as text that follows its position. */
  decode(
    bytes: Buffer,
    start: number,
    end: number,
    batch: Batch,
    row: number,
    knownUtf8 = false,
  ): string | undefined {
    if (!knownUtf8 && !isUtf8(bytes.subarray(start, end)))
      return `: ${show(bytes, start, end)} is not valid UTF-8. Name its encoding with ${setting('input-encoding')}.`;
    const { parsers, setBy } = this;
    const { columns } = batch;
    const object = ++this.objects;
    let at = skipSpace(bytes, start, end);
    if (at === end || bytes[at] !== OPEN_OBJECT) return `: ${show(bytes, start, end)} is not a JSON object.`;
    const view = this.getView(bytes);
    const { copiers, takesIntegers, keys } = this;
    const limit = bytes.length;
    let key = keys.opening;
    let filled = 0;
    for (at++; ;) {
      let first: number;
      if (key !== keys.opening && key.next !== undefined && hasLead(key.next, view, at, end)) {
        key = key.next;
        first = skipSpace(bytes, at + key.leadBytes, end);
      } else {
        const before = at;
        const isFirst = key === keys.opening;
        at = skipSpace(bytes, at, end);
        if (at < end && bytes[at] === CLOSE_OBJECT) break;
        if (!isFirst && (at === end || bytes[at] !== COMMA)) return describeSyntax(bytes, start, end, at);
        if (!isFirst) at = skipSpace(bytes, at + 1, end);
        if (at === end || bytes[at] !== QUOTE) return describeSyntax(bytes, start, end, at);
        const next = keys.read(key, bytes, at + 1, end);
        if (next === undefined) return describeSyntax(bytes, start, end, end);
        key = next;
        first = skipColon(bytes, at + 1 + key.spelling.length, end);
        if (first < 0) return describeSyntax(bytes, start, end, ~first);
        if (!isFirst && key.lead === undefined) setLead(key, view, before, first);
      }
      if (first === end) return describeSyntax(bytes, start, end, end);
      const { column } = key;
      if (column >= 0 && column < parsers.length) {
        if (setBy[column] === object)
          return `: the object has two keys for column ${quoted(this.fields[column].name)}.`;
        setBy[column] = object;
        filled++;
        const copier = copiers[column];
        if (copier !== undefined) at = copier.copy(view, limit, first, end, columns[column], row);
        else at = takesIntegers[column] ? readInteger(bytes, first, end, columns[column], row) : -1;
        if (at < 0) at = readWord(view, first, end, columns[column], row, this.takesBooleans[column]);
        if (at >= 0) continue;
        at = this.decodeValue(parsers[column], bytes, first, end, columns[column], row);
        if (at >= 0 && this.reason !== undefined) return this.badValue(column, bytes, first, at);
      } else if (column >= 0 || this.leavesOutAll) {
        at = skipValue(bytes, first, end);
        if (at >= 0) this.onValue?.(key.name, bytes, first, at);
      } else {
        return `: the key ${quoted(key.name)} is none of the columns. On an export, name those that you want with ${setting('columns')}.`;
      }
      if (at < 0) return describeSyntax(bytes, start, end, ~at);
    }
    at = skipSpace(bytes, at + 1, end);
    if (at < end) return describeSyntax(bytes, start, end, at);
    if (filled < parsers.length)
      for (let column = 0; column < parsers.length; column++)
        if (setBy[column] !== object) columns[column].setNull(row);
    return undefined;
  }

  /** Sets `reason`, and gives the value's end, or `~at` where it is no JSON. */
  private decodeValue(
    parsers: ValueParsers,
    bytes: Buffer,
    start: number,
    end: number,
    column: Column,
    row: number,
  ): number {
    if (start === end) return ~end;
    const first = bytes[start];
    if (first === QUOTE) {
      const stop = skipPlain(bytes, skipPlainWords(this.view, start + 1, end), end);
      if (stop === end || bytes[stop] !== QUOTE)
        return this.decodeEscaped(parsers, bytes, start + 1, end, column, row);
      this.reason = parsers.string(bytes, start + 1, stop, column, row);
      return stop + 1;
    }
    if (first === OPEN_OBJECT || first === OPEN_ARRAY)
      return this.decodeNested(parsers, bytes, start, end, column, row);
    const stop = skipLiteral(bytes, start, end);
    if (stop === start) return ~start;
    const isNull = first === 0x6e && spells(bytes, start, stop, NULL);
    this.reason = isNull ? void column.setNull(row) : parsers.literal(bytes, start, stop, column, row);
    return stop;
  }

  private decodeEscaped(
    parsers: ValueParsers,
    bytes: Buffer,
    start: number,
    end: number,
    column: Column,
    row: number,
  ): number {
    const { unescaped } = this;
    const quote = findClosingQuote(bytes, start, end);
    if (quote === end) return ~end;
    this.reason =
      unescape(bytes, start, quote, unescaped) ??
      parsers.string(unescaped.bytes, 0, unescaped.length, column, row);
    return quote + 1;
  }

  private decodeNested(
    parsers: ValueParsers,
    bytes: Buffer,
    start: number,
    end: number,
    column: Column,
    row: number,
  ): number {
    const stop = skipValue(bytes, start, end);
    if (stop < 0) return stop;
    if (parsers.items === undefined || bytes[start] !== OPEN_ARRAY) {
      this.reason = parsers.nested(bytes, start, stop, column, row);
      return stop;
    }
    const items = column.items!;
    let next = column.offsets[row];
    this.reason = undefined;
    for (let at = skipSpace(bytes, start + 1, stop); bytes[at] !== CLOSE_ARRAY; next++) {
      items.reserveRows(next + 1);
      at = skipSpace(bytes, this.decodeValue(parsers.items, bytes, at, stop, items, next), stop);
      if (this.reason !== undefined) {
        this.reason = `has an element that ${this.reason}`;
        return stop;
      }
      if (bytes[at] === COMMA) at = skipSpace(bytes, at + 1, stop);
    }
    column.offsets[row + 1] = next;
    column.valid[row] = 1;
    return stop;
  }

  private badValue(column: number, bytes: Buffer, start: number, end: number): string {
    const quotes = bytes[start] === QUOTE ? 1 : 0;
    const value = bytes.toString('utf8', start + quotes, Math.min(end - quotes, start + SHOWN_BYTES));
    return describeBadValue(this.fields[column], value, this.reason!);
  }
}

function show(bytes: Buffer, start: number, end: number): string {
  return quoted(bytes.toString('utf8', start, Math.min(end, start + SHOWN_BYTES)));
}

export function describeSyntax(bytes: Buffer, start: number, end: number, at: number): string {
  if (at >= end) return `: ${show(bytes, start, end)} ends before its JSON object does.`;
  const place = bytes.toString('utf8', start, at).length + 1;
  return `: the JSON is not valid at character ${place}, where it has ${show(bytes, at, end)}.`;
}
