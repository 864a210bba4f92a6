import { crc32 } from 'node:zlib';
import type { ByteSource } from '../../batch/bytes.ts';
import { createView } from '../../batch/ops/copy-bytes.ts';
import {
  holdIfSmall,
  LARGEST_WINDOW,
  RangeStream,
  type Readable,
  WINDOW_BUDGET,
} from '../columnar/ranges.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import type { Section } from '../format.ts';
import { deserializeTCompactProtocol } from './hyparquet.ts';

const KB = 1024;
const MB = 1024 * KB;
const STREAMED_BUDGET = 4 * MB;
const SMALLEST_WINDOW = 64 * KB;
/** Statistics in a page's header can make it long. */
const LARGEST_HEADER = 16 * MB;

/** In Thrift, by the field numbers of parquet.thrift. */
export interface PageHeader {
  /** type, uncompressed_page_size, compressed_page_size and crc */
  field_1: number;
  field_2: number;
  field_3: number;
  field_4?: number;
  /** A data page's num_values, and the encodings of its values, definition levels and repetition levels. */
  field_5?: Record<`field_${1 | 2 | 3 | 4}`, number>;
  /** A dictionary's num_values. */
  field_7?: { field_1: number };
  /** In version 2: num_values, encoding, the bytes of the definition and repetition levels, and is_compressed. */
  field_8?: Record<`field_${1 | 4 | 5 | 6}`, number> & { field_7?: boolean };
}

/** A stream per chunk. */
export async function openChunks(file: ByteSource, chunks: readonly Section[]): Promise<ChunkStream[]> {
  const held = await holdIfSmall(file, chunks);
  if (held) return chunks.map((chunk) => new ChunkStream(held, chunk, Infinity));
  const share = (budget: number) =>
    Math.min(LARGEST_WINDOW, Math.max(SMALLEST_WINDOW, Math.floor(budget / chunks.length)));
  return chunks.map((chunk) => new ChunkStream(file, chunk, share(WINDOW_BUDGET), share(STREAMED_BUDGET)));
}

/** The pages of one column chunk, still compressed. */
export class ChunkStream extends RangeStream {
  constructor(
    file: Readable,
    chunk: Section,
    window: number,
    /** The window once a page has been too large to hold, when decompressors need the memory. */
    private readonly streamedWindow = window,
  ) {
    super(file, chunk, window);
  }

  /** To be followed by one of `takeBody` and `openBody`. */
  async nextHeader(): Promise<PageHeader> {
    const header = await this.readHeader();
    if (!(header.field_3 >= 0 && header.field_2 >= 0)) throw new Error('a page has no size');
    if (header.field_3 > this.end - this.position) throw new Error('a page runs past the end of its column');
    return header;
  }

  async takeBody({ field_2: uncompressedSize, field_3: size, field_4: crc }: PageHeader): Promise<Buffer> {
    if (Math.max(size, uncompressedSize) > MAX_BLOCK_BYTES) throw tooLarge('A page');
    const body = await this.take(size);
    if (crc !== undefined) checkSum(crc, crc32(body));
    return body;
  }

  /** The body as a file, which must be read once, from front to back. */
  openBody({ field_3: size, field_4: crc }: PageHeader): ByteSource {
    this.window = this.streamedWindow;
    let sum = 0;
    const read: ByteSource['read'] = async (from, to) => {
      const bytes = await this.takePart(to - from);
      if (crc !== undefined) sum = crc32(bytes, sum);
      if (crc !== undefined && to === size) checkSum(crc, sum);
      return bytes;
    };
    return { name: this.file.name, size, read };
  }

  /** Comes before `openBody`, and gives a way to fetch the same body again. */
  markBody(header: PageHeader): () => ByteSource {
    const section = { start: this.position, end: this.position + header.field_3 };
    return () => new ChunkStream(this.file, section, this.streamedWindow).openBody(header);
  }

  private async readHeader(): Promise<PageHeader> {
    for (let size = KB; ; size = this.unread.length * 2) {
      await this.buffer(size);
      if (this.unread.length === 0) throw new Error('a column has fewer values than its row group has rows');
      const reader = { view: createView(this.unread), offset: 0 };
      try {
        const header = deserializeTCompactProtocol(reader) as unknown as PageHeader;
        this.pass(reader.offset);
        return header;
      } catch (error) {
        // A header does not state its length, so it may only have been cut short.
        if (!this.ahead || this.unread.length > LARGEST_HEADER) throw error;
      }
    }
  }
}

function checkSum(stated: number, sum: number): void {
  if (stated !== (sum | 0)) throw new Error('a page fails its checksum');
}
