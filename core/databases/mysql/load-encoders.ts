import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { copyBytes, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import type { Renderer } from '../../batch/text/render.ts';
import type { ColumnType } from '../../batch/types.ts';
import { RowError, type TargetColumn } from '../loader.ts';
import { mysqlRenderer } from './load-stream.ts';

const COM_STMT_BULK_EXECUTE = 0xfa;
const SEND_TYPES = 128;
const HAS_VALUE = 0;
const IS_NULL = 1;
/** A length under this takes one byte. */
const SHORT_LENGTH = 251;
const TWO_BYTE_LENGTH = 0xfc;

const LONG = 3;
const LONGLONG = 8;
const DATE = 10;
const DECIMAL = 246;
const BLOB = 252;
const STRING = 253;
/** The protocol's types. The rest, and decimals, travel as text. */
const PARAMETER_TYPES: Partial<Record<ColumnType['kind'], number>> = {
  boolean: LONG,
  int8: LONG,
  int16: LONG,
  int32: LONG,
  int64: LONGLONG,
  date: DATE,
  decimal: DECIMAL,
  binary: BLOB,
};

/** A packet is sent once it has this much. Each costs a round trip, in which the server waits. */
const FULL_BYTES = 1024 * 1024;
const MAX_VALUE_BYTES = 0xffff;
const FIRST_DAY = -719_528;
const LAST_DAY = 2_932_896;

export function longestPacket(columns: readonly TargetColumn[]): number {
  return FULL_BYTES + columns.length * (MAX_VALUE_BYTES + 4);
}

/** Rows as COM_STMT_BULK_EXECUTE packets. Fills two buffers in turn, so a packet stays whole until the next is taken. */
export class PacketEncoder {
  readonly #types: Uint8Array;
  readonly #renderers: Renderer[];
  readonly #headBytes: number;
  #out: ByteBuffer;
  #sent: ByteBuffer;

  constructor(
    statement: number,
    private readonly targets: readonly TargetColumn[],
  ) {
    this.#types = Uint8Array.from(targets, ({ type }) => PARAMETER_TYPES[type.kind] ?? STRING);
    this.#renderers = targets.map(({ type }) => mysqlRenderer(type));
    // Length and sequence number; the command; the statement; flags; each parameter's type, signed.
    const types = [...this.#types].flatMap((type) => [type, 0]);
    const head = Buffer.from([0, 0, 0, 0, COM_STMT_BULK_EXECUTE, 0, 0, 0, 0, SEND_TYPES, 0, ...types]);
    head.writeUInt32LE(statement, 5);
    this.#headBytes = head.length;
    // Large enough never to grow. Only the pages that get used take memory.
    this.#out = new ByteBuffer(longestPacket(targets) + SLACK);
    this.#sent = new ByteBuffer(longestPacket(targets) + SLACK);
    for (const buffer of [this.#out, this.#sent]) buffer.append(head);
  }

  get isEmpty(): boolean {
    return this.#out.length === this.#headBytes;
  }

  get isFull(): boolean {
    return this.#out.length >= FULL_BYTES;
  }

  take(): Buffer {
    const packet = this.#out.contents();
    packet.writeUIntLE(packet.length - 4, 0, 3);
    [this.#out, this.#sent] = [this.#sent, this.#out];
    this.#out.length = this.#headBytes;
    return packet;
  }

  /** Appends rows from `start` on until the packet is full, and gives the first that is left. */
  fill({ columns, rows }: Batch, start: number): number {
    const sources = columns.map(({ bytes }) => createView(bytes));
    let row = start;
    while (row < rows && !this.isFull) this.#appendRow(columns, sources, row++);
    return row;
  }

  #appendRow(columns: readonly Column[], sources: readonly DataView[], row: number): void {
    const out = this.#out;
    const types = this.#types;
    const { view } = out;
    let at = out.length;
    for (let index = 0; index < columns.length; index++) {
      const column = columns[index];
      if (column.valid[row] === 0) {
        view.setUint8(at++, IS_NULL);
        continue;
      }
      view.setUint8(at++, HAS_VALUE);
      const type = types[index];
      if (type === LONG) {
        view.setInt32(at, column.words[row], true);
        at += 4;
      } else if (type === LONGLONG) {
        view.setInt32(at, column.words[row * 2], true);
        view.setInt32(at + 4, column.words[row * 2 + 1], true);
        at += 8;
      } else if (type === DATE) {
        const days = column.words[row];
        if (days < FIRST_DAY || days > LAST_DAY) this.#refuse(row, index, 'holds the years 0 to 9999');
        view.setUint8(at, 4);
        view.setInt32(at + 1, packedDate(days), true);
        at += 5;
      } else if (column.width === 0) {
        const from = column.offsets[row];
        const size = column.offsets[row + 1] - from;
        if (size < SHORT_LENGTH) {
          view.setUint8(at++, size);
        } else {
          if (size > MAX_VALUE_BYTES) this.#refuse(row, index, 'is too short for this value');
          view.setUint8(at, TWO_BYTE_LENGTH);
          view.setUint16(at + 1, size, true);
          at += 3;
        }
        copyBytes(view, at, sources[index], from, size, sources[index].byteLength);
        at += size;
      } else {
        out.length = at + 1;
        this.#renderers[index](column, row, out);
        view.setUint8(at, out.length - at - 1);
        at = out.length;
      }
    }
    out.length = at;
  }

  #refuse(row: number, index: number, reason: string): never {
    const { name } = this.targets[index];
    throw new RowError(row, [name], `the column ${reason}. Correct the value, or alter the column.`);
  }
}

// A table's dates span a few thousand days, so each is worked out once. A slot is the day and its packed form.
const SLOTS = 1 << 15;
const knownDates = new Int32Array(SLOTS * 2);

/** Two bytes of year, then month and day. */
function packedDate(days: number): number {
  const slot = (days & (SLOTS - 1)) * 2;
  if (knownDates[slot] !== days || knownDates[slot + 1] === 0) {
    const date = new Date(days * 86_400_000);
    knownDates[slot] = days;
    knownDates[slot + 1] =
      date.getUTCFullYear() | ((date.getUTCMonth() + 1) << 16) | (date.getUTCDate() << 24);
  }
  return knownDates[slot + 1];
}
