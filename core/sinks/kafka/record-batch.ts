// Records on their way to a topic, and Kafka's record batch (magic 2) of those of one partition.
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { copyBytes, SLACK } from '../../batch/ops/copy-bytes.ts';
import { putZigzag } from '../../formats/binary.ts';
import type { BlockCodec } from '../../formats/compression.ts';
import { crc32c } from '../../kafka/codecs.ts';
import type { Producer } from '../../kafka/cluster.ts';

export const HEADER_BYTES = 61;
/** Four lengths of up to five bytes, the attributes, the time and the number of headers. */
const MOST_RECORD_OVERHEAD = 23;
const [LENGTH_END, CRC_AT, CRC_END, MAGIC] = [12, 17, 21, 2];
/** A record's entry: where its key starts, the lengths of key and value (-1 for null), and its partition's next entry. */
const [START, KEY, VALUE, NEXT, ENTRY] = [0, 1, 2, 3, 4];

export interface BatchHeader extends Producer {
  sequence: number;
  timeMs: number;
  codec: BlockCodec & { id: number };
}

const sizeOfZigzag = (value: number): number => (value < 64 ? 1 : ((39 - Math.clz32(value)) / 7) | 0);

/** All partitions share one buffer, so memory does not grow with their number. */
export class PendingRecords {
  /** Each key, and then its value. */
  readonly data = new ByteBuffer(64 * 1024);
  /** By partition: how many records, and no less than the bytes that they will take. */
  readonly counts: Int32Array;
  readonly sizes: Int32Array;
  total = 0;
  readonly #first: Int32Array;
  readonly #last: Int32Array;
  readonly #body = new ByteBuffer();
  #entries = new Int32Array(1024 * ENTRY);
  #used = 0;

  constructor(partitions: number) {
    [this.counts, this.sizes, this.#first, this.#last] = [0, 0, 0, 0].map(() => new Int32Array(partitions));
  }

  /** What the record at the end of `data` would add to its partition's size. */
  measure(start: number): number {
    return this.data.length - start + MOST_RECORD_OVERHEAD;
  }

  /** Takes the record at the end of `data`. */
  add(partition: number, start: number, keyLength: number, valueLength: number): void {
    const entry = this.#used;
    if (entry === this.#entries.length) {
      const grown = new Int32Array(entry * 2);
      grown.set(this.#entries);
      this.#entries = grown;
    }
    const entries = this.#entries;
    entries[entry + START] = start;
    entries[entry + KEY] = keyLength;
    entries[entry + VALUE] = valueLength;
    if (this.counts[partition]++ === 0) this.#first[partition] = entry;
    else entries[this.#last[partition] + NEXT] = entry;
    this.#last[partition] = entry;
    this.#used += ENTRY;
    this.sizes[partition] += this.measure(start);
    this.total += this.measure(start);
  }

  clear(): void {
    this.data.length = this.total = this.#used = 0;
    this.counts.fill(0);
    this.sizes.fill(0);
  }

  toBatch(partition: number, { producerId, producerEpoch, sequence, timeMs, codec }: BatchHeader): Buffer {
    const plain = this.#encode(partition);
    const packed = codec.compress(plain);
    // What does not shrink goes as it is, so that a batch never outgrows the topic's limit.
    const isPacked = packed.length < plain.length;
    const batch = Buffer.concat([Buffer.alloc(HEADER_BYTES), isPacked ? packed : plain]);
    const count = this.counts[partition];
    let at = batch.writeInt32BE(batch.length - LENGTH_END, LENGTH_END - 4);
    batch.writeUInt8(MAGIC, batch.writeInt32BE(-1, at));
    at = batch.writeInt16BE(isPacked ? codec.id : 0, CRC_END);
    at = batch.writeInt32BE(count - 1, at);
    at = batch.writeBigInt64BE(BigInt(timeMs), at);
    at = batch.writeBigInt64BE(BigInt(timeMs), at);
    at = batch.writeBigInt64BE(producerId, at);
    at = batch.writeInt16BE(producerEpoch, at);
    batch.writeInt32BE(count, batch.writeInt32BE(sequence, at));
    batch.writeUInt32BE(crc32c(batch.subarray(CRC_END)), CRC_AT);
    return batch;
  }

  #encode(partition: number): Buffer {
    const [body, entries, count] = [this.#body, this.#entries, this.counts[partition]];
    body.length = 0;
    body.reserve(this.sizes[partition] + SLACK);
    const { bytes, view } = body;
    const { view: from, length: fromEnd } = this.data;
    let at = 0;
    for (
      let index = 0, entry = this.#first[partition];
      index < count;
      index++, entry = entries[entry + NEXT]
    ) {
      const start = entries[entry + START];
      const key = entries[entry + KEY];
      const value = entries[entry + VALUE];
      const keyBytes = Math.max(0, key);
      const valueBytes = Math.max(0, value);
      const lengths = sizeOfZigzag(index) + sizeOfZigzag(key) + sizeOfZigzag(value);
      at = putZigzag(bytes, at, 3 + lengths + keyBytes + valueBytes, 0);
      // No attributes, and the batch's own time.
      view.setInt16(at, 0);
      at = putZigzag(bytes, putZigzag(bytes, at + 2, index, 0), key, key >> 31);
      copyBytes(view, at, from, start, keyBytes, fromEnd);
      at = putZigzag(bytes, at + keyBytes, value, value >> 31);
      copyBytes(view, at, from, start + keyBytes, valueBytes, fromEnd);
      at += valueBytes;
      bytes[at++] = 0;
    }
    body.length = at;
    return body.contents();
  }
}
