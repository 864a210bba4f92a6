import { ByteBuffer, spells } from '../../batch/byte-buffer.ts';
import { findClosingQuote, QUOTE, unescape } from './scan.ts';

/** Objects whose keys are data have no end of them. Further ones are looked up each time. */
const MAX_REMEMBERED = 50_000;

/** One spelling of a key. */
export interface Key {
  name: string;
  /** The index of its column, or -1. */
  column: number;
  /** What stands between its quotes. */
  spelling: Buffer;
  /** The key that followed it last time. Rows mostly repeat their order, so comparing with it spares a search. */
  next: Key | undefined;
  /** What first stood between another value and this key's, such as `,"id":`, as words of which the last may overlap. */
  lead: Int32Array | undefined;
  leadBytes: number;
}

/** Whether a key's lead begins at `start`. Keys are most of a row, so they are compared four bytes at a time. */
export function hasLead({ lead, leadBytes }: Key, view: DataView, start: number, end: number): boolean {
  if (lead === undefined || start + leadBytes > end) return false;
  const last = lead.length - 1;
  let differences = view.getInt32(start + leadBytes - 4, true) ^ lead[last];
  for (let word = 0; word < last; word++) differences |= view.getInt32(start + 4 * word, true) ^ lead[word];
  return differences === 0;
}

export function setLead(key: Key, view: DataView, start: number, end: number): void {
  const length = Math.ceil((key.leadBytes = end - start) / 4);
  key.lead = Int32Array.from({ length }, (_, word) =>
    view.getInt32(Math.min(start + 4 * word, end - 4), true),
  );
}

/** Finds the column of a key by its bytes, and makes a string only of a key that is new. */
export class Keys {
  /** Stands before an object's first key. */
  readonly opening: Key = createKey('', -1, Buffer.alloc(0));
  private readonly byHash = new Map<number, Key[]>();
  private remembered = 0;

  constructor(
    /** Is asked about each key when it is first met. */
    private readonly findColumn: (name: string) => number,
  ) {}

  /** The key that begins at `start`, inside its quotes. Undefined if the bytes end before it does. */
  read(last: Key, bytes: Buffer, start: number, end: number): Key | undefined {
    const { next } = last;
    if (next !== undefined) {
      const stop = start + next.spelling.length;
      if (stop < end && bytes[stop] === QUOTE && spells(bytes, start, stop, next.spelling)) return next;
    }
    const quote = findClosingQuote(bytes, start, end);
    return quote < end ? this.find(last, bytes, start, quote) : undefined;
  }

  private find(last: Key, bytes: Buffer, start: number, end: number): Key {
    let hash = 0;
    for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + bytes[at]) & 0x3fffffff;
    const alike = this.byHash.get(hash) ?? [];
    for (const key of alike) if (spells(bytes, start, end, key.spelling)) return (last.next = key);
    const key = this.create(Buffer.from(bytes.subarray(start, end)));
    if (this.remembered++ >= MAX_REMEMBERED) return key;
    this.byHash.set(hash, [...alike, key]);
    return (last.next = key);
  }

  private create(spelling: Buffer): Key {
    const text = new ByteBuffer(spelling.length);
    const isText = unescape(spelling, 0, spelling.length, text) === undefined;
    const name = (isText ? text.contents() : spelling).toString();
    return createKey(name, this.findColumn(name), spelling);
  }
}

function createKey(name: string, column: number, spelling: Buffer): Key {
  return { name, column, spelling, next: undefined, lead: undefined, leadBytes: 0 };
}
