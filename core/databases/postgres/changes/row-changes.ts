import { TOO_MANY_CHANGES } from '../../change-log.ts';
import { ByteBuffer, spells } from '../../../batch/byte-buffer.ts';
import { SluiceError } from '../../../support/errors.ts';
import { hashBytes, KeySet } from './key-set.ts';

/*
 * Takes the keys out of test_decoding's messages, which under quote_all_identifiers look like this:
 *
 *   table "shop"."orders": UPDATE: old-key: "id"[integer]:1 new-tuple: "id"[integer]:2 "note"[text]:'it''s'
 *
 * They are in the database's encoding. In each of those, a byte below 128 always stands for itself.
 */

/** More than an index can hold, short of compression. */
export const MAX_VALUE_BYTES = 8192;
const MAX_KEY_SET_BYTES = 48 * 1024 * 1024;

const [SPACE, NAME_QUOTE, QUOTE, COMMA, COLON, BRACKET, BIT_STRING] = Buffer.from(' "\',:]B');
const [OLD_KEY, NEW_TUPLE, NULL, UNCHANGED, TRUNCATE] = [
  ' old-key:',
  ' new-tuple:',
  'null',
  'unchanged-toast-datum',
  ': TRUNCATE:',
].map((text) => Buffer.from(text));
const NAME_START = 'table '.length;
/** UPDATE and DELETE are as long. */
const ACTION_LENGTH = ': INSERT:'.length;

const SCAN_REASONS = {
  truncated: 'The table was truncated.',
  noValue: 'The log has a change to a row whose key is NULL, or was not logged.',
  tooLong: `The log has a key with a value of more than ${MAX_VALUE_BYTES / 1024} kB.`,
  tooMany: TOO_MANY_CHANGES,
  tooLarge: 'The changed keys of all tables are too many to keep in memory.',
};

/** What the log has shown of one watched table. */
export class LoggedTable {
  keys: KeySet | undefined;
  scan: string | undefined;

  /** `columns` has the key's names as the log spells them. */
  constructor(
    readonly columns: Uint8Array[],
    readonly maxKeys: number,
  ) {}

  giveUp(reason: string): void {
    this.scan ??= reason;
    this.keys = undefined;
  }
}

/** A table or partition whose changes are those of a watched table. */
export interface Route {
  /** With its schema, as the log spells it. */
  name: Uint8Array;
  table: LoggedTable;
  /** Why a change to it does not name its row. */
  scanIfChanged?: string;
}

export class RowChanges {
  /** By the hash of their names. */
  private readonly routes = new Map<number, Route[]>();
  private readonly tables: LoggedTable[];
  /** Where each value of the key starts and ends in the message, quotes included. */
  private readonly spans: Int32Array;
  private keyBytes = 0;

  constructor(
    routes: Route[],
    private readonly maxKeyBytes = MAX_KEY_SET_BYTES,
  ) {
    for (const route of routes) {
      const hash = hashBytes(route.name, 0, route.name.length);
      if (!this.routes.get(hash)?.push(route)) this.routes.set(hash, [route]);
    }
    this.tables = [...new Set(routes.map(({ table }) => table))];
    this.spans = new Int32Array(
      2 * this.tables.reduce((most, { columns }) => Math.max(most, columns.length), 0),
    );
  }

  /** Takes a message that begins with `table`. */
  add(bytes: Uint8Array, start: number, end: number): void {
    let nameStart = start + NAME_START;
    // Only TRUNCATE lists several tables.
    for (let listed = false; ; listed = true) {
      const nameEnd = skipQuoted(bytes, skipQuoted(bytes, nameStart, end) + 1, end);
      const more = bytes[nameEnd] === COMMA;
      const routes = this.routes.get(hashBytes(bytes, nameStart, nameEnd));
      for (let index = 0; routes !== undefined && index < routes.length; index++) {
        const { name, table, scanIfChanged } = routes[index];
        if (table.scan !== undefined || !spells(bytes, nameStart, nameEnd, name)) continue;
        if (listed || more || startsWith(bytes, nameEnd, TRUNCATE))
          this.giveUp(table, SCAN_REASONS.truncated);
        else if (scanIfChanged !== undefined) this.giveUp(table, scanIfChanged);
        else this.addRow(table, bytes, nameEnd + ACTION_LENGTH, end);
      }
      if (!more) return;
      nameStart = nameEnd + 2;
    }
  }

  private addRow(table: LoggedTable, bytes: Uint8Array, at: number, end: number): void {
    for (let index = 0; index < table.columns.length; index++) this.spans[2 * index] = -1;
    if (startsWith(bytes, at, OLD_KEY)) {
      at = this.findKey(table.columns, bytes, at + OLD_KEY.length, end, true) + NEW_TUPLE.length;
      this.keepKey(table, bytes);
      if (table.scan !== undefined) return;
    }
    this.findKey(table.columns, bytes, at, end, false);
    this.keepKey(table, bytes);
  }

  /** Notes the key's values in a tuple. An unchanged one stays as the old key had it. */
  private findKey(
    columns: Uint8Array[],
    bytes: Uint8Array,
    at: number,
    end: number,
    toTheEnd: boolean,
  ): number {
    let missing = columns.length;
    while (at < end && bytes[at + 1] === NAME_QUOTE && (missing > 0 || toTheEnd)) {
      const nameStart = at + 1;
      const nameEnd = skipQuoted(bytes, nameStart, end);
      const start = skipType(bytes, nameEnd, end);
      at = skipValue(bytes, start, end);
      for (let index = 0; missing > 0 && index < columns.length; index++) {
        if (!spells(bytes, nameStart, nameEnd, columns[index])) continue;
        missing--;
        if (spells(bytes, start, at, UNCHANGED)) continue;
        this.spans[2 * index] = spells(bytes, start, at, NULL) ? -1 : start;
        this.spans[2 * index + 1] = at;
      }
    }
    return at;
  }

  private keepKey(table: LoggedTable, bytes: Uint8Array): void {
    const { spans } = this;
    const width = table.columns.length;
    for (let index = 0; index < width; index++) {
      if (spans[2 * index] < 0) return this.giveUp(table, SCAN_REASONS.noValue);
      if (spans[2 * index + 1] - spans[2 * index] > MAX_VALUE_BYTES)
        return this.giveUp(table, SCAN_REASONS.tooLong);
    }
    const before = table.keys?.byteLength ?? 0;
    const keys = (table.keys ??= new KeySet(width));
    const start = keys.text.length;
    for (let index = 0; index < width; index++)
      appendValue(keys.text, bytes, spans[2 * index], spans[2 * index + 1]);
    keys.keep(start);
    this.keyBytes += keys.byteLength - before;
    if (keys.count > table.maxKeys) this.giveUp(table, SCAN_REASONS.tooMany);
    if (this.keyBytes > this.maxKeyBytes) this.giveUp(this.findLargest(), SCAN_REASONS.tooLarge);
  }

  private findLargest(): LoggedTable {
    const size = ({ keys }: LoggedTable) => keys?.byteLength ?? 0;
    return this.tables.reduce((largest, table) => (size(table) > size(largest) ? table : largest));
  }

  private giveUp(table: LoggedTable, reason: string): void {
    this.keyBytes -= table.keys?.byteLength ?? 0;
    table.giveUp(reason);
  }
}

function startsWith(bytes: Uint8Array, at: number, token: Uint8Array): boolean {
  return spells(bytes, at, at + token.length, token);
}

/** From an opening quote of either kind to after the closing one. Inside, such a quote is doubled. */
function skipQuoted(bytes: Uint8Array, at: number, end: number): number {
  const quote = bytes[at];
  if (quote !== QUOTE && quote !== NAME_QUOTE) throw malformed();
  for (at++; at < end; at++) if (bytes[at] === quote && (++at === end || bytes[at] !== quote)) return at;
  throw malformed();
}

/** Past `[type]:`, where the type may be an array, or have any name in quotes. */
function skipType(bytes: Uint8Array, at: number, end: number): number {
  while (at < end) {
    if (bytes[at] === NAME_QUOTE) at = skipQuoted(bytes, at, end);
    else if (bytes[at++] === BRACKET && bytes[at] === COLON) return at + 1;
  }
  throw malformed();
}

function skipValue(bytes: Uint8Array, at: number, end: number): number {
  if (bytes[at] === QUOTE) return skipQuoted(bytes, at, end);
  while (at < end && bytes[at] !== SPACE) at++;
  return at;
}

/** Appends a value without its quotes, and a NUL. */
function appendValue(text: ByteBuffer, bytes: Uint8Array, start: number, end: number): void {
  text.reserve(end - start + 1);
  const into = text.bytes;
  let length = text.length;
  if (bytes[start] === BIT_STRING) start++;
  const quotes = bytes[start] === QUOTE ? 1 : 0;
  for (let at = start + quotes; at < end - quotes; at++) if ((into[length++] = bytes[at]) === QUOTE) at++;
  into[length++] = 0;
  text.length = length;
}

function malformed(): SluiceError {
  return new SluiceError('INTERNAL', "PostgreSQL's test_decoding plugin sent a change in an unknown form.");
}

/** Takes a long message in pieces, and keeps so much of each value that one that is too long for a key still is. */
export class Abridger {
  readonly message = new ByteBuffer();
  /** The quote that is open, or 0. */
  private quote = 0;
  /** The length so far of the quoted value that is open, or has just ended. */
  private valueBytes = 0;
  private cut = false;

  add(bytes: Uint8Array, start: number, end: number): void {
    const { message } = this;
    let { quote, valueBytes, cut } = this;
    for (let at = start; at < end; at++) {
      const byte = bytes[at];
      // A doubled quote closes the value and opens it again.
      const inValue = quote === QUOTE || (quote === 0 && byte === QUOTE);
      if (byte === quote) quote = 0;
      else if (quote === 0 && (byte === QUOTE || byte === NAME_QUOTE)) quote = byte;
      valueBytes = inValue ? valueBytes + 1 : 0;
      if (!inValue) cut = false;
      if (cut) continue;
      message.appendByte(byte);
      cut = valueBytes > MAX_VALUE_BYTES;
      if (cut && quote === QUOTE) message.appendByte(QUOTE);
    }
    Object.assign(this, { quote, valueBytes, cut });
  }
}
