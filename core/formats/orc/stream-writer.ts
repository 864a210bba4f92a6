import { crc32 } from 'node:zlib';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { CompressionPause } from '../columnar/compression-pause.ts';
import type { PageRange } from '../columnar/group-writer.ts';
import type { BlockCodec } from '../compression.ts';
import type { Compression } from './codecs.ts';
import { writeByteRuns } from './encode-bytes.ts';
import { writeIntegers } from './encode-integers.ts';

const SMALLEST_COMPRESSED = 96;
const SMALLEST_SKIPPED = 4096;

/** What the streams of one file share. */
export interface StreamSettings {
  compression: Compression;
  codec: BlockCodec;
  /** The most that a chunk holds before it is compressed. */
  blockBytes: number;
  pages: ByteBuffer;
}

const encoded = new ByteBuffer();
const packed = new ByteBuffer();

/**
 * One stream of a stripe. Whatever is appended ends its last run and its last chunk, so a stream holds nothing back, and
 * every row group begins where a chunk does.
 */
export class StreamWriter {
  ranges: PageRange[] = [];
  length = 0;
  checksum = 0;
  /** Where each row group begins. */
  protected starts = [0];
  private lastChunk = [0, 0];
  private readonly pause = new CompressionPause();

  constructor(
    readonly kind: number,
    private readonly settings: StreamSettings,
  ) {}

  append(bytes: Uint8Array): void {
    const { compression, blockBytes, pages } = this.settings;
    const start = pages.length;
    if (compression === 'NONE') pages.append(bytes);
    else
      for (let at = 0; at < bytes.length; at += blockBytes) {
        const block = bytes.subarray(at, at + blockBytes);
        this.lastChunk = [this.length + pages.length - start, block.length];
        this.appendChunk(block);
      }
    if (pages.length === start) return;
    this.ranges.push([start, pages.length]);
    this.length += pages.length - start;
    this.checksum = crc32(pages.bytes.subarray(start, pages.length), this.checksum);
  }

  appendWith(encode: (out: ByteBuffer) => void): void {
    encoded.length = 0;
    encode(encoded);
    this.append(encoded.contents());
  }

  endGroup(): void {
    this.starts.push(this.length);
  }

  /**
   * The numbers by which a reader finds a row group. Trino and Java refuse an offset at the very end of a stream, where
   * the last groups begin if they have no values.
   */
  getPositions(group: number): number[] {
    const start = this.starts[group];
    if (this.settings.compression === 'NONE') return [Math.max(0, Math.min(start, this.length - 1))];
    return start === this.length ? this.lastChunk : [start, 0];
  }

  clear(): void {
    this.ranges = [];
    this.length = this.checksum = 0;
    this.starts = [0];
    this.lastChunk = [0, 0];
  }

  private appendChunk(block: Uint8Array): void {
    const compressed = this.compress(block);
    const body = compressed && compressed.length < block.length ? compressed : block;
    const { pages } = this.settings;
    pages.reserve(4);
    pages.view.setInt32(pages.length, (body.length << 1) | (body === block ? 1 : 0), true);
    pages.length += 3;
    pages.append(body);
  }

  private compress(block: Uint8Array): Uint8Array | undefined {
    const { compression, codec } = this.settings;
    if (block.length < SMALLEST_COMPRESSED) return undefined;
    const mayPause = compression === 'SNAPPY' && block.length >= SMALLEST_SKIPPED;
    return mayPause ? this.pause.compress(codec, block) : codec.compress(block);
  }
}

/** Its positions also count the values to skip in a run, which are none. */
export class RunWriter extends StreamWriter {
  appendIntegers(words: Int32Array, width: number, count: number, isSigned: boolean): void {
    this.appendWith((out) => writeIntegers(out, words, width, count, isSigned));
  }

  appendBytes(values: Uint8Array, count: number): void {
    this.appendWith((out) => writeByteRuns(out, values, count));
  }

  override getPositions(group: number): number[] {
    return [...super.getPositions(group), 0];
  }
}

/** A byte that is not yet full waits for the next bits, so a row group may begin inside one. */
export class BitWriter extends RunWriter {
  private byte = 0;
  private used = 0;
  private usedAtStart = [0];

  /** Each value is 0 or 1. `areOnes` spares the look at them. */
  appendBits(values: Uint8Array, count: number, areOnes = false): void {
    packed.length = 0;
    packed.reserve((count >> 3) + 4);
    const { bytes } = packed;
    let [row, at] = [0, 0];
    for (; this.used > 0 && row < count; row++) if (this.push(values[row])) bytes[at++] = this.byte;
    const end = at + ((count - row) >> 3);
    if (areOnes) {
      bytes.fill(0xff, at, end);
      row += (end - at) * 8;
    } else {
      const view = new DataView(values.buffer, values.byteOffset, count);
      // The product gathers the lowest bits of four bytes in its top byte.
      for (; at < end; row += 8)
        bytes[at++] =
          ((Math.imul(view.getInt32(row), 0x01020408) >>> 24) << 4) |
          (Math.imul(view.getInt32(row + 4), 0x01020408) >>> 24);
    }
    for (; row < count; row++) this.push(values[row]);
    this.appendBytes(bytes, end);
  }

  finish(): void {
    if (this.used > 0) this.appendBytes(Uint8Array.of(this.byte << (8 - this.used)), 1);
    this.used = 0;
  }

  override endGroup(): void {
    super.endGroup();
    this.usedAtStart.push(this.used);
  }

  override getPositions(group: number): number[] {
    return [...super.getPositions(group), this.usedAtStart[group]];
  }

  override clear(): void {
    super.clear();
    this.usedAtStart = [0];
  }

  /** True where the bit fills the byte. */
  private push(bit: number): boolean {
    this.byte = ((this.byte << 1) | bit) & 0xff;
    this.used = (this.used + 1) & 7;
    return this.used === 0;
  }
}
