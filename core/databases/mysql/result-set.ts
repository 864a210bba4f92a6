import type { Batch } from '../../batch/batch.ts';
import type { Field } from '../../batch/types.ts';
import { SluiceError } from '../../support/errors.ts';
import { END_OF_ROWS, type ReceiveBuffer } from '../wire/row-stream.ts';
import { decoderFor, type Policy } from './decoders.ts';
import type { Decoder, Rows } from './rows.ts';

const HEADER_BYTES = 4;
/** A packet of this length is continued in the next. */
const FULL_PACKET = 0xff_ffff;
const ROW = 0x00;
const END = 0xfe;
const ERROR = 0xff;
const CLASSIC_EOF_BYTES = 5;
/** Rows decoded together stay in the processor's first cache while each column takes its turn. */
const RUN_BYTES = 32 * 1024;

/** Reads the answer to COM_STMT_EXECUTE: a column count, the columns' definitions, binary rows and an end mark. */
export class ResultSet {
  readonly #decoders: Decoder[] = [];
  #part: 'count' | 'columns' | 'after-columns' | 'rows' = 'count';
  /** By row of the batch: where its NULL bitmap starts, and its next value. */
  #bitmaps = new Int32Array(0);
  #cursors = new Int32Array(0);

  constructor(
    private readonly fields: readonly Field[],
    private readonly policy: Policy,
    private readonly refusal: (errno: number, message: string) => Error,
  ) {}

  /** A RowDecoder. */
  decode(input: ReceiveBuffer, batch: Batch, maxRows: number): number {
    if (this.#cursors.length < maxRows)
      [this.#bitmaps, this.#cursors] = [new Int32Array(maxRows), new Int32Array(maxRows)];
    while (batch.rows < maxRows) {
      if (this.#part === 'rows' && this.#takeRows(input, batch, maxRows)) continue;
      const needed = packetSize(input);
      if (input.end - input.start < needed) return needed;
      const packet = takePacket(input, needed);
      if (packet[0] === ERROR)
        throw this.refusal(packet.readUInt16LE(1), packet.toString('utf8', packet[3] === 0x23 ? 9 : 3));
      if (this.#part === 'count') this.#part = 'columns';
      else if (this.#part === 'columns') this.#define(packet);
      else if (packet[0] === ROW) {
        this.#part = 'rows';
        this.#bitmaps[batch.rows] = packet.byteOffset + 1;
        this.#decodeRows(input, batch, batch.rows + 1, input.start);
        // The row may be huge, so the caller gets to look at the batch's size.
        return 0;
      } else if (packet[0] !== END) throw garbled();
      // Only the older protocol ends the columns with a mark; the newer one's end of rows is longer than that.
      else if (this.#part === 'after-columns' && packet.length === CLASSIC_EOF_BYTES) this.#part = 'rows';
      else return END_OF_ROWS;
    }
    return 0;
  }

  #define(packet: Buffer): void {
    // After the names come: character set (2 bytes), length (4), type, flags (2), decimals, filler (2).
    const wire = { type: packet[packet.length - 6], flags: packet.readUInt16LE(packet.length - 5) };
    this.#decoders.push(decoderFor(wire, this.fields[this.#decoders.length], this.policy));
    if (this.#decoders.length === this.fields.length) this.#part = 'after-columns';
  }

  /** Decodes a run of whole rows of one packet each, if the buffer starts with any. */
  #takeRows(input: ReceiveBuffer, batch: Batch, maxRows: number): boolean {
    const { view, end } = input;
    const bitmaps = this.#bitmaps;
    let at = input.start;
    let row = batch.rows;
    // However wide the rows, a run has enough of them to pay for each column's set-up.
    const [runEnd, minRow] = [at + RUN_BYTES, row + 64];
    while (row < maxRows && at + HEADER_BYTES < end && (at < runEnd || row < minRow)) {
      const length = view.getInt32(at, true) & FULL_PACKET;
      const next = at + HEADER_BYTES + length;
      if (next > end || length === FULL_PACKET || view.getUint8(at + HEADER_BYTES) !== ROW) break;
      bitmaps[row++] = at + HEADER_BYTES + 1;
      at = next;
    }
    if (row === batch.rows) return false;
    this.#decodeRows(input, batch, row, at);
    input.start = at;
    return true;
  }

  #decodeRows({ bytes, view }: ReceiveBuffer, batch: Batch, end: number, endOfBytes: number): void {
    const { columns, rows: first } = batch;
    const [bitmaps, cursors] = [this.#bitmaps, this.#cursors];
    const rows: Rows = { bytes, view, cursors, first, end };
    // The bitmap starts with two unused bits.
    const bitmapBytes = (columns.length + 9) >> 3;
    for (let row = first; row < end; row++) cursors[row] = bitmaps[row] + bitmapBytes;
    let anyNull = 0;
    for (let index = 0; index < columns.length; index++) {
      const [byte, bit] = [(index + 2) >> 3, (index + 2) & 7];
      if (index === 0 || bit === 0) anyNull = unionOfBytes(rows, bitmaps, byte);
      const { valid } = columns[index];
      if (((anyNull >> bit) & 1) === 0) valid.fill(1, first, end);
      else
        for (let row = first; row < end; row++) valid[row] = (~view.getUint8(bitmaps[row] + byte) >> bit) & 1;
      this.#decoders[index](rows, columns[index]);
    }
    if (cursors[end - 1] !== endOfBytes) throw garbled();
    batch.rows = end;
  }
}

function unionOfBytes({ view, first, end }: Rows, starts: Int32Array, offset: number): number {
  let union = 0;
  for (let row = first; row < end; row++) union |= view.getUint8(starts[row] + offset);
  return union;
}

/** The size of the next packet with its continuations and headers, as far as what has arrived tells. */
function packetSize({ view, start, end }: ReceiveBuffer): number {
  for (let at = start; ;) {
    if (at + HEADER_BYTES > end) return at + HEADER_BYTES - start;
    const length = view.getInt32(at, true) & FULL_PACKET;
    at += HEADER_BYTES + length;
    if (length < FULL_PACKET) return at - start;
  }
}

/** The next packet's payload. One of 16 MB or more is joined in place, by moving its parts over the headers between. */
function takePacket(input: ReceiveBuffer, size: number): Buffer {
  const { bytes, start } = input;
  const stride = HEADER_BYTES + FULL_PACKET;
  const continuations = Math.floor((size - HEADER_BYTES) / stride);
  for (let part = continuations - 1; part >= 0; part--) {
    const from = start + part * stride + HEADER_BYTES;
    bytes.copyWithin(from + (continuations - part) * HEADER_BYTES, from, from + FULL_PACKET);
  }
  input.start += size;
  return bytes.subarray(start + (continuations + 1) * HEADER_BYTES, start + size);
}

function garbled(): SluiceError {
  const problem = 'The database sent a row that does not match its columns.';
  return new SluiceError('CONNECTION', problem, { transient: true });
}
