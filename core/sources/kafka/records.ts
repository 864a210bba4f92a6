// Walks the committed records of a fetch, and says where each one's key, value and headers lie. Nothing is copied.
import { createView } from '../../batch/ops/copy-bytes.ts';
import { type BlockCodec, MAX_BLOCK_BYTES } from '../../formats/compression.ts';
import type { Fetched } from '../../kafka/cluster.ts';
import { crc32c, KAFKA_CODECS, loadKafkaCodec } from '../../kafka/codecs.ts';
import { getMessage, SluiceError } from '../../support/errors.ts';

/** The places of a record batch's fields. */
const AT = {
  length: 8,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  count: 57,
  records: 61,
};
const [CODEC, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL] = [0x07, 0x08, 0x10, 0x20];
const ABORT = 0;

const readLong = (bytes: Buffer, at: number): number =>
  bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);

/** A fetch without the part of a batch that it may end in, with the codecs that it needs. */
export interface Batches extends Pick<Fetched, 'records' | 'abortedTransactions'> {
  codecs: (BlockCodec | undefined)[];
  /** The offset that was asked for, and the one to ask for next. */
  from: number;
  next: number;
}

export async function findBatches({ records, abortedTransactions }: Fetched, from: number): Promise<Batches> {
  const codecs: Batches['codecs'] = [];
  let [at, next] = [0, from];
  while (at + AT.magic < records.length) {
    const end = at + AT.length + 4 + records.readUInt32BE(at + AT.length);
    if (end > records.length) break;
    if (records[at + AT.magic] < 2) {
      const problem = `The record at offset ${readLong(records, at)} has the format of Kafka 0.10 or earlier.`;
      throw new SluiceError('UNSUPPORTED', problem, 'Copy such records to a new topic first.');
    }
    if (end - at < AT.records) throw damaged(readLong(records, at), 'it is too short');
    const codec = records[at + AT.attributes + 1] & CODEC;
    if (codec > 0 && codec < KAFKA_CODECS.length) codecs[codec] ??= await loadKafkaCodec(KAFKA_CODECS[codec]);
    next = Math.max(next, readLong(records, at) + records.readInt32BE(at + AT.lastOffsetDelta) + 1);
    at = end;
  }
  return { records: records.subarray(0, at), abortedTransactions, codecs, from, next };
}

function damaged(offset: number, reason: string): SluiceError {
  const problem = `The record batch at offset ${offset} is damaged: ${reason}.`;
  return new SluiceError('BAD_FILE', problem, "Check the broker's disk, or move the partition's leader.");
}

export class Records {
  /** The record that `next` has found. A start below zero stands for null, and a time below zero for none. */
  bytes: Buffer;
  view: DataView;
  offset = 0.5;
  time = 0.5;
  keyStart = 0;
  keyEnd = 0;
  valueStart = 0;
  valueEnd = 0;
  /** Its headers lie from `at` up to `end`. */
  headers = 0;
  at = 0;
  end = 0;
  /** The offsets so far that hold nothing, since compaction has removed their records. */
  holes = 0;

  /** Of the batch that is open. */
  private left = 0;
  private batchEnd = 0;
  private baseOffset = 0.5;
  private baseTime = 0.5;
  private hasOwnTimes = true;
  private nextBatch = 0;
  private expected: number;
  private readonly wholeView: DataView;
  /** The aborted transactions that have not begun, the next one last, and the producers of those that have. */
  private readonly coming: Batches['abortedTransactions'];
  private readonly aborting = new Set<bigint>();

  /** It stops before the offset `to`. */
  constructor(
    private readonly batches: Batches,
    private readonly to: number,
  ) {
    this.bytes = batches.records;
    this.view = this.wholeView = createView(batches.records);
    this.expected = batches.from;
    this.coming = batches.abortedTransactions.toSorted((a, b) => b.firstOffset - a.firstOffset);
  }

  /** The bytes of the record's key, value and headers. */
  get size(): number {
    return this.keyEnd - this.keyStart + this.valueEnd - this.valueStart + this.end - this.at;
  }

  next(): boolean {
    for (;;) {
      if (this.left === 0 && !this.openBatch()) return this.countHoles(this.batches.next);
      if (this.left === 0) continue;
      this.readRecord();
      if (this.offset >= this.to) return this.countHoles(this.to);
      if (this.offset < this.expected) continue;
      this.holes += this.offset - this.expected;
      this.expected = this.offset + 1;
      return true;
    }
  }

  /** A signed integer of up to 32 bits, from `at`. */
  readVarint(): number {
    const { bytes } = this;
    let byte = bytes[this.at++];
    let value = byte & 0x7f;
    for (let shift = 7; byte >= 0x80; shift += 7) value |= ((byte = bytes[this.at++]) & 0x7f) << shift;
    return (value >>> 1) ^ -(value & 1);
  }

  private countHoles(upTo: number): false {
    const end = Math.min(upTo, this.to);
    if (end > this.expected) this.holes += end - this.expected;
    this.expected = Math.max(this.expected, end);
    return false;
  }

  private readRecord(): void {
    const { bytes } = this;
    this.left--;
    this.at = this.end;
    const end = this.readVarint() + this.at;
    this.at++;
    let byte = bytes[this.at++];
    const isEarlier = byte & 1;
    let delta = (byte & 0x7f) >> 1;
    for (let unit = 64; byte >= 0x80; unit *= 128) delta += ((byte = bytes[this.at++]) & 0x7f) * unit;
    this.time = this.hasOwnTimes ? this.baseTime + (isEarlier ? -delta - 1 : delta) : this.baseTime;
    this.offset = this.baseOffset + this.readVarint();
    const keyLength = this.readVarint();
    this.keyStart = keyLength < 0 ? -1 : this.at;
    this.keyEnd = keyLength < 0 ? -1 : (this.at += keyLength);
    const valueLength = this.readVarint();
    this.valueStart = valueLength < 0 ? -1 : this.at;
    this.valueEnd = valueLength < 0 ? -1 : (this.at += valueLength);
    this.headers = this.readVarint();
    this.end = end;
    if (this.at > end || end > this.batchEnd || (this.left === 0 && end !== this.batchEnd))
      throw damaged(this.baseOffset, 'its records do not add up');
  }

  /** A batch that is passed over is opened with no record `left`. */
  private openBatch(): boolean {
    const { records, codecs } = this.batches;
    const at = this.nextBatch;
    if (at === records.length || readLong(records, at) >= this.to) return false;
    const end = (this.nextBatch = at + AT.length + 4 + records.readUInt32BE(at + AT.length));
    const first = (this.baseOffset = readLong(records, at));
    if (crc32c(records.subarray(at + AT.attributes, end)) >>> 0 !== records.readUInt32BE(at + AT.crc))
      throw damaged(first, 'its checksum is wrong');
    const attributes = records[at + AT.attributes + 1];
    this.hasOwnTimes = (attributes & LOG_APPEND_TIME) === 0;
    this.baseTime = readLong(records, at + (this.hasOwnTimes ? AT.baseTimestamp : AT.maxTimestamp));
    this.left = Math.max(0, records.readInt32BE(at + AT.count));
    const isCompressed = (attributes & CODEC) !== 0 && this.left > 0;
    this.bytes = isCompressed ? this.decompress(codecs[attributes & CODEC], at + AT.records, end) : records;
    this.view = isCompressed ? createView(this.bytes) : this.wholeView;
    this.end = isCompressed ? 0 : at + AT.records;
    this.batchEnd = isCompressed ? this.bytes.length : end;
    if ((attributes & (TRANSACTIONAL | CONTROL)) === 0) return true;
    const last = first + records.readInt32BE(at + AT.lastOffsetDelta);
    if (this.isHidden(records.readBigInt64BE(at + AT.producerId), last, (attributes & CONTROL) !== 0)) {
      this.left = 0;
      this.countHoles(first);
      this.expected = Math.max(this.expected, last + 1);
    }
    return true;
  }

  /** Whether a transaction's batch is its marker, or was aborted. Compaction may have left a marker's batch empty. */
  private isHidden(producer: bigint, lastOffset: number, isMarker: boolean): boolean {
    const { coming, aborting } = this;
    while (coming.length > 0 && coming[coming.length - 1].firstOffset <= lastOffset)
      aborting.add(coming.pop()!.producerId);
    if (!isMarker || this.left === 0) return isMarker || aborting.has(producer);
    this.readRecord();
    if (this.bytes.readInt16BE(this.keyStart + 2) === ABORT) aborting.delete(producer);
    return true;
  }

  private decompress(codec: BlockCodec | undefined, start: number, end: number): Buffer {
    if (!codec) throw damaged(this.baseOffset, 'its codec is unknown');
    try {
      return codec.decompress(this.batches.records.subarray(start, end), MAX_BLOCK_BYTES);
    } catch (error) {
      throw damaged(this.baseOffset, getMessage(error));
    }
  }
}
