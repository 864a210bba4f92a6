import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { ByteSink } from '../../batch/bytes.ts';
import type { WriterOptions } from '../format.ts';

const KB = 1024;
const MB = 1024 * KB;

/** A merge rewrites whole row groups, so they stay small. */
const ROW_GROUP_ROWS = 500_000;
/** Compressed. A row group is held in memory until it ends, because each column's pages must lie together. */
const ROW_GROUP_BYTES = 28 * MB;
/** The least that a group ended early holds, which is one part of an upload. */
const LAST_GROUP_BYTES = 5 * MB;
/** What all columns together may hold of unfinished pages, and of dictionaries. */
const PAGE_BUDGET = 8 * MB;
const DICTIONARY_BUDGET = 12 * MB;
export const SLICE_ROWS = 4096;
const WRITE_BYTES = MB;

export type PageRange = [start: number, end: number];

/** What each of a file's columns may hold. */
export function shareMemory(columns: number, { sharers = 1 }: WriterOptions) {
  return {
    pageBytes: Math.min(256 * KB, PAGE_BUDGET / sharers / columns),
    dictionaryBytes: Math.min(2 * MB, DICTIONARY_BUDGET / sharers / columns),
  };
}

/** Cuts batches into row groups, which ORC calls stripes, and hands their bytes to a sink. */
export abstract class GroupWriter {
  /** The finished pages of all columns, in the order that they were finished. */
  protected readonly pages = new ByteBuffer();
  /** Gathers pages into fewer, larger writes. */
  protected readonly out = new ByteBuffer();
  /** Of the row group that is open. */
  protected rows = 0;
  private readonly groupBytes: number;
  private readonly writeBytes: number;
  private written = 0;
  private rowsToCome: number;

  constructor(
    private sink: ByteSink,
    { sharers = 1, expectedRows = 0 }: WriterOptions,
    private readonly magic: Uint8Array,
  ) {
    this.rowsToCome = expectedRows;
    this.groupBytes = Math.ceil(ROW_GROUP_BYTES / MB / sharers) * MB;
    this.writeBytes = WRITE_BYTES / sharers;
    this.out.append(magic);
  }

  beginFile(sink: ByteSink): void {
    this.sink = sink;
    this.written = 0;
    this.out.append(this.magic);
  }

  async write(batch: Batch): Promise<void> {
    for (let from = 0; from < batch.rows;) {
      const to = from + Math.min(batch.rows - from, SLICE_ROWS, ROW_GROUP_ROWS - this.rows);
      this.append(batch, from, to);
      this.rows += to - from;
      this.rowsToCome -= to - from;
      from = to;
      // Growing by halves would leave as much again behind as garbage, while room that is not used costs nothing.
      if (this.pages.length > this.groupBytes / 8)
        this.pages.reserve(this.groupBytes * 1.5 - this.pages.length);
      if (this.isGroupFull(this.pages.length)) await this.endRowGroup();
    }
  }

  protected abstract append(batch: Batch, from: number, to: number): void;

  /** Does nothing if the group has no rows. */
  protected abstract endRowGroup(): Promise<void>;

  /** Where in the file the next byte goes. */
  protected get position(): number {
    return this.written + this.out.length;
  }

  protected isGroupFull(heldBytes: number): boolean {
    const { rows, rowsToCome } = this;
    const nearsEnd = rowsToCome > 0 && rowsToCome <= rows;
    const enoughBytes = nearsEnd ? Math.min(this.groupBytes, LAST_GROUP_BYTES) : this.groupBytes;
    return rows === ROW_GROUP_ROWS || heldBytes >= enoughBytes;
  }

  /** Writes the pages in this order, and begins the next row group. */
  protected async emitPages(ranges: readonly PageRange[]): Promise<void> {
    for (const [start, end] of ranges) await this.emit(this.pages.bytes.subarray(start, end));
    this.pages.length = this.rows = 0;
  }

  protected async emit(bytes: Uint8Array): Promise<void> {
    if (this.out.length + bytes.length > this.writeBytes) await this.flush();
    if (bytes.length < this.writeBytes) return this.out.append(bytes);
    await this.sink.write(bytes);
    this.written += bytes.length;
  }

  protected async flush(): Promise<void> {
    if (this.out.length > 0) await this.sink.write(this.out.contents());
    this.written += this.out.length;
    this.out.length = 0;
  }
}
