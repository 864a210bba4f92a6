import {
  type Batch,
  BATCH_BYTES,
  batchByteLength,
  batchCapacity,
  type BatchConsumer,
  createBatch,
} from '../../batch/batch.ts';
import type { CastError } from '../../batch/ops/cast.ts';
import type { Column } from '../../batch/column.ts';
import { SLACK } from '../../batch/ops/copy-bytes.ts';
import { type Field, typeName } from '../../batch/types.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { Description, ReadCounts, ReadOptions } from '../database.ts';
import { type Awaited, watchSilence } from '../connection/silence.ts';

/** The socket is paused once this much waits to be decoded. */
const HIGH_WATER = 512 * 1024;

/** Bytes received and not yet decoded: `bytes[start]` up to `bytes[end]`, in one reused buffer. */
export class ReceiveBuffer {
  bytes = withSlack(2 * HIGH_WATER);
  /** Reaches SLACK bytes beyond `bytes`, so that a decoder may read the last value as whole words. */
  view = new DataView(this.bytes.buffer);
  start = 0;
  end = 0;
  #wanted = 0;
  #failure: { reason: unknown } | undefined;
  #wake: (() => void) | undefined;
  #watch: ReturnType<typeof watchSilence> | undefined;

  /** The owner of `socket` calls `push` and `fail`. With `awaited`, each wait for more bytes is watched. */
  constructor(
    private readonly socket: { pause(): void; resume(): void },
    private readonly awaited?: Awaited,
  ) {}

  push(chunk: Uint8Array): void {
    this.#makeRoom(this.end - this.start + chunk.length);
    this.bytes.set(chunk, this.end);
    this.end += chunk.length;
    this.#watch?.heard();
    if (this.end - this.start < this.#wanted) return;
    if (this.end - this.start >= HIGH_WATER) this.socket.pause();
    this.#wake?.();
  }

  /** What has arrived can still be decoded, for the server's last words may say why it hung up. */
  fail(reason: unknown): void {
    this.#failure ??= { reason };
    this.#wake?.();
  }

  /** Waits until `size` bytes lie at `start`. It may move them, or replace `bytes` and `view`. */
  async fill(size: number): Promise<void> {
    if (this.end - this.start < size && !this.#failure) {
      this.#wanted = size;
      this.#makeRoom(size);
      this.socket.resume();
      if (this.awaited) this.#watch = watchSilence(this.awaited, (error) => this.fail(error));
      await new Promise<void>((resolve) => (this.#wake = resolve));
      this.#watch?.end();
      this.#wake = this.#watch = undefined;
      this.#wanted = 0;
    }
    if (this.end - this.start < size) throw this.#failure?.reason;
  }

  #makeRoom(size: number): void {
    const { bytes, start, end } = this;
    if (start + size <= bytes.length && start < end) return;
    if (size > bytes.length) {
      this.bytes = withSlack(Math.max(size + HIGH_WATER, Math.ceil(bytes.length * 1.5)));
      this.view = new DataView(this.bytes.buffer);
    }
    bytes.copy(this.bytes, 0, start, end);
    this.start = 0;
    this.end = end - start;
  }
}

function withSlack(size: number): Buffer {
  return Buffer.allocUnsafeSlow(size + SLACK).subarray(0, size);
}

export const END_OF_ROWS = -1;

/**
 * Decodes whole rows from the buffer into the batch, advancing `input.start` and `batch.rows`, until the batch has
 * `maxRows` or the bytes run out. Returns how many bytes it needs at `input.start` to go on, or END_OF_ROWS.
 */
export type RowDecoder = (input: ReceiveBuffer, batch: Batch, maxRows: number) => number;

/** The read loop of every engine. It returns the number of rows. */
export async function pumpRows(
  input: ReceiveBuffer,
  fields: readonly Field[],
  { fetchSize = Infinity, signal }: ReadOptions,
  decode: RowDecoder,
  consume: BatchConsumer,
): Promise<number> {
  const maxRows = Math.min(batchCapacity(fields), fetchSize);
  const batch = createBatch(fields, maxRows);
  const abort = (): void => input.fail(signal?.reason);
  signal?.addEventListener('abort', abort);
  try {
    for (let rows = 0; ;) {
      signal?.throwIfAborted();
      const needed = decode(input, batch, maxRows);
      const ended = needed === END_OF_ROWS;
      // One call decodes little more than HIGH_WATER bytes or one row, so the size needs no check per row.
      if (batch.rows === maxRows || (batch.rows > 0 && (ended || batchByteLength(batch) >= BATCH_BYTES))) {
        rows += batch.rows;
        await consume(batch);
        batch.rows = 0;
      }
      if (ended) return rows;
      await input.fill(needed);
    }
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

/** Counts the values that a read turns into NULL, and refuses those that it may not. */
export class Tally implements Omit<ReadCounts, 'rows'> {
  zeroDates = 0;
  unrepresentable = 0;

  constructor(private readonly description: Pick<Description, 'label' | 'source'>) {}

  /** For a value, given as the server would print it, that the column's type cannot hold. */
  cannotHold(name: string, column: Column, row: number, value: string): void {
    const what = `the value ${quoted(value)}, which ${typeName(column.type)} cannot hold`;
    const asText = setting('map-column-java', `${quoted(name).slice(1, -1)}=String`);
    this.refuse(name, what, `Import the column as text with ${asText}`);
    column.setNull(row);
  }

  /** For a value that does not fit the type that its column is mapped to. */
  cannotCast({ column, problem }: CastError): void {
    const what = `a value that does not fit its mapping: ${problem}`;
    this.refuse(column, what, `Change ${setting('map-column-java')}`);
  }

  /** Throws, unless the caller may deliver the value as NULL. */
  refuse(name: string, what: string, wayOut: string): void {
    const { label, source } = this.description;
    if (source.unrepresentable !== 'null') {
      throw new SluiceError('BAD_VALUE', `Column ${quoted(name)} of ${label} has ${what}.`, {
        wayOut: `${wayOut}, or import such values as NULL with ${setting('unrepresentable', 'null')}.`,
        subject: { table: source.table, column: name },
      });
    }
    this.unrepresentable++;
  }
}
