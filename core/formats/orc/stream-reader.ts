import { crc32 } from 'node:zlib';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { Cursor } from '../binary.ts';
import { RangeStream, type Readable } from '../columnar/ranges.ts';
import { type Decompress, MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import type { Section } from '../format.ts';

const HEADER_BYTES = 3;
const LARGEST_PLAIN_PIECE = 256 * 1024;
const NOTHING = Buffer.alloc(0);

export interface Chunking {
  decompress: Decompress;
  blockBytes: number;
}

export interface StoredStream extends Section {
  checksum?: number;
}

/** A chunk too large to hold is decompressed again for each share of it, and fetched again if even its body is. */
interface LargeChunk extends Section {
  body: Buffer | undefined;
  taken: number;
}

/** All chunks of a message. */
export function unchunk(stored: Buffer, { decompress, blockBytes }: Chunking): Buffer {
  const blocks: Buffer[] = [];
  for (let size = 0, cursor = new Cursor(stored); cursor.at < cursor.end;) {
    const header = cursor.take(HEADER_BYTES).readUIntLE(0, HEADER_BYTES);
    const body = cursor.take(header >> 1);
    blocks.push(header & 1 ? body : decompress(body, blockBytes));
    if ((size += blocks[blocks.length - 1].length) > MAX_BLOCK_BYTES) throw tooLarge('A footer');
  }
  return Buffer.concat(blocks);
}

/** The bytes of one stream of a stripe, decompressed. It holds about `share` of them, however large its chunks are. */
export class StreamReader extends RangeStream {
  /** What is at hand. `fill` replaces it. */
  cursor = new Cursor(NOTHING);
  /** Pieces are copied here, so that the blocks that they are cut from die young. */
  private readonly held = new ByteBuffer(0);
  private sum = 0;
  /** The bytes still to come of a chunk that is not compressed. */
  private plainLeft: number;
  private large: LargeChunk | undefined;

  constructor(
    file: Readable,
    private readonly stored: StoredStream,
    window: number,
    private readonly share: number,
    private readonly chunking: Chunking | undefined,
  ) {
    super(file, stored, window);
    this.plainLeft = chunking ? 0 : stored.end - stored.start;
  }

  get buffered(): number {
    return this.cursor.end - this.cursor.at;
  }

  get hasMore(): boolean {
    return this.position < this.end || this.large !== undefined;
  }

  /** Has at least `size` bytes at hand afterwards, or all that are left. */
  async fill(size: number): Promise<void> {
    const { held, cursor } = this;
    held.bytes.copyWithin(0, cursor.at, cursor.end);
    held.length = this.buffered;
    while (held.length < size && this.hasMore) held.append(await this.nextPiece());
    this.cursor = new Cursor(held.contents());
  }

  async copyTo(into: Uint8Array, count: number): Promise<void> {
    for (let at = 0; at < count;) {
      if (this.buffered === 0) await this.fill(1);
      if (this.buffered === 0) throw endsEarly();
      const bytes = this.cursor.take(Math.min(this.buffered, count - at));
      into.set(bytes, at);
      at += bytes.length;
    }
  }

  private async nextPiece(): Promise<Buffer> {
    const { large, share } = this;
    if (large) return this.takeShare(large, large.body ?? (await this.file.read(large.start, large.end)));
    if (this.plainLeft === 0) {
      const header = (await this.takeStored(HEADER_BYTES)).readUIntLE(0, HEADER_BYTES);
      const [start, size] = [this.position, header >> 1];
      if ((header & 1) === 0) {
        // Nothing is fetched ahead of a chunk that cannot be kept.
        if (size > share) this.window = Math.min(this.window, HEADER_BYTES);
        const body = await this.takeStored(size);
        // What is left of the window would keep the body in memory.
        if (size > share && this.unread.length < size) this.unread = Buffer.from(this.unread);
        return this.takeShare(
          { start, end: start + size, taken: 0, body: size > share ? undefined : body },
          body,
        );
      }
      this.plainLeft = size;
    }
    const size = Math.min(this.plainLeft, share, LARGEST_PLAIN_PIECE, this.unread.length || Infinity);
    this.plainLeft -= size;
    return this.takeStored(size);
  }

  private takeShare(chunk: LargeChunk, body: Buffer): Buffer {
    const { decompress, blockBytes } = this.chunking!;
    const block = decompress(body, blockBytes);
    const piece = block.subarray(chunk.taken, (chunk.taken += this.share));
    this.large = chunk.taken < block.length ? chunk : undefined;
    return piece;
  }

  private async takeStored(size: number): Promise<Buffer> {
    if (size > this.end - this.position) throw new Error('a chunk runs past the end of its stream');
    const bytes = await this.take(size);
    const { checksum } = this.stored;
    if (checksum === undefined || size === 0) return bytes;
    this.sum = crc32(bytes, this.sum);
    if (this.position === this.end && this.sum !== checksum) throw new Error('a stream fails its checksum');
    return bytes;
  }
}

export function endsEarly(): Error {
  return new Error('a column has fewer values than its stripe has rows');
}
