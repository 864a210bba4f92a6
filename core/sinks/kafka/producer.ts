// An idempotent producer. A partition has one batch under way at a time, so a batch that is sent again keeps its place.
import type { Cluster, PartitionBatch, Producer, TopicRef } from '../../kafka/cluster.ts';
import { Refusal } from '../../kafka/errors.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { RowBytes } from './encode.ts';
import { choosePartition } from './partitioner.ts';
import { type BatchHeader, HEADER_BYTES, PendingRecords } from './record-batch.ts';

/** Kafka's default for `max.message.bytes`, a little rounded down. */
const BATCH_BYTES = 2 ** 20;
/** Leaves room for a topic that compresses batches itself, which may make one larger. */
const BATCH_SHARE = 0.97;
const PENDING_BYTES = 4 * 2 ** 20;
/** A record is copied several times on its way out, and a worker's memory is limited. */
const MOST_RECORD_BYTES = 8 * 2 ** 20;
/** Records with no key go to one partition at a time, for this long. */
const STICKY_BYTES = 64 * 1024;
const SEQUENCES = 2 ** 31;
/** The leader has lost track of this producer. Another, as a repeated task has, can go on. */
const FORGOTTEN = /^(OUT_OF_ORDER_SEQUENCE_NUMBER|UNKNOWN_PRODUCER_ID)$/;

export interface ProducedTopic extends TopicRef {
  partitions: number;
  /** Its `max.message.bytes`, where the account may see that. */
  mostBytes?: number;
}

export class TopicProducer {
  /** Of the batches that were sent. */
  bytes = 0;
  readonly #pending: PendingRecords;
  readonly #sequences: Int32Array;
  readonly #batchBytes: number;
  #identity?: Producer;
  #underWay: Promise<void> = Promise.resolve();
  #unkeyedBytes: number;

  constructor(
    private readonly cluster: Cluster,
    private readonly topic: ProducedTopic,
    private readonly codec: BatchHeader['codec'],
  ) {
    this.#pending = new PendingRecords(topic.partitions);
    this.#sequences = new Int32Array(topic.partitions);
    this.#batchBytes = Math.min(BATCH_BYTES, topic.mostBytes ?? Infinity) * BATCH_SHARE - HEADER_BYTES;
    this.#unkeyedBytes = Math.floor(Math.random() * topic.partitions) * STICKY_BYTES;
  }

  async send(rows: number, key: RowBytes, value: RowBytes): Promise<void> {
    for (let row = 0; (row = this.#fill(row, rows, key, value)) < rows;) await this.#dispatch();
  }

  /** Resolves once the brokers have acknowledged every record. */
  async flush(): Promise<void> {
    if (this.#pending.total > 0) await this.#dispatch();
    await this.#underWay;
  }

  /** Takes rows until a partition's batch, or the whole buffer, is full. Gives the next row. */
  #fill(row: number, rows: number, key: RowBytes, value: RowBytes): number {
    const pending = this.#pending;
    const { data, sizes } = pending;
    const { partitions } = this.topic;
    for (; row < rows && pending.total < PENDING_BYTES; row++) {
      const start = data.length;
      const hasKey = key(row, data);
      const middle = data.length;
      const hasValue = value(row, data);
      const size = pending.measure(start);
      if (size > MOST_RECORD_BYTES) throw this.#tooLarge(data.length - start);
      const partition = hasKey
        ? choosePartition(data.view, start, middle, partitions)
        : Math.floor(this.#unkeyedBytes / STICKY_BYTES) % partitions;
      // The row is encoded again, for the next batch.
      if (sizes[partition] > 0 && sizes[partition] + size > this.#batchBytes) break;
      if (!hasKey) this.#unkeyedBytes += size;
      pending.add(partition, start, hasKey ? middle - start : -1, hasValue ? data.length - middle : -1);
    }
    return row;
  }

  async #dispatch(): Promise<void> {
    const { cluster, topic, codec } = this;
    const header = { ...(this.#identity ??= await cluster.initProducer()), timeMs: Date.now(), codec };
    const batches: PartitionBatch[] = [];
    for (const [partition, count] of this.#pending.counts.entries()) {
      if (count === 0) continue;
      const sequence = this.#sequences[partition];
      const records = this.#pending.toBatch(partition, { ...header, sequence });
      if (records.length > (topic.mostBytes ?? Infinity)) throw this.#tooLarge(records.length);
      batches.push({ partition, records });
      this.#sequences[partition] = (sequence + count) % SEQUENCES;
      this.bytes += records.length;
    }
    this.#pending.clear();
    await this.#underWay;
    this.#underWay = cluster.produce(topic, batches).catch((error: unknown) => {
      if (!(error instanceof Refusal) || !FORGOTTEN.test(error.reason)) throw error;
      throw new SluiceError(error.code, error.message, { transient: true });
    });
    // The next call hears of a failure.
    this.#underWay.catch(() => {});
  }

  #tooLarge(bytes: number): SluiceError {
    const { name, mostBytes = Infinity } = this.topic;
    const [limit, wayOut] =
      mostBytes < Math.min(bytes, MOST_RECORD_BYTES)
        ? [`the topic ${quoted(name)} takes up to ${mostBytes}`, 'Raise its max.message.bytes, or leave']
        : [`the limit is ${MOST_RECORD_BYTES}`, 'Leave'];
    return new SluiceError(
      'LIMIT',
      `A row makes a record of ${bytes} bytes, and ${limit}.`,
      `${wayOut} the large column out.`,
    );
  }
}
