// Fetches ranges of offsets, each part while the one before it is in use.
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { type Cluster, OffsetOutOfRange, type TopicRef } from '../../kafka/cluster.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { type Batches, findBatches, Records } from './records.ts';

const FETCH_BYTES = 2 << 20;
/** A broker that throttles us, or fetches from remote storage, answers with no records for a while. */
const MOST_SILENCE_MS = 120_000;
const PAUSE_MS = 50;

/** The offsets of a partition from `from` up to, but not including, `to`. */
export interface Range {
  topic: TopicRef;
  partition: number;
  from: number;
  to: number;
  /** Records that retention removes before they are read are no error. */
  mayLose?: boolean;
}

export interface Part {
  range: Range;
  records: Records;
  /** The offsets before it that retention has removed during the run. */
  lost: number;
}

export function describePartition({ topic, partition }: Pick<Range, 'topic' | 'partition'>): string {
  return `partition ${partition} of the topic ${quoted(topic.name)}`;
}

/** A part's bytes are overwritten once the next has been taken. */
export async function* scan(cluster: Cluster, ranges: Range[], signal: AbortSignal): AsyncGenerator<Part> {
  const buffers = [new ByteBuffer(), new ByteBuffer()];
  const fetch = (index: number, offset: number) => {
    const batches = fetchBatches(cluster, ranges[index], offset, FETCH_BYTES, signal, buffers.reverse()[0]);
    // A consumer that stops early never awaits it.
    batches.catch(() => {});
    return { index, offset, batches };
  };
  for (let next = ranges.length > 0 && fetch(0, ranges[0].from); next;) {
    const { index, offset } = next;
    const [range, batches] = [ranges[index], await next.batches];
    next =
      batches.next < range.to
        ? fetch(index, batches.next)
        : index + 1 < ranges.length && fetch(index + 1, ranges[index + 1].from);
    // Or the request would leave only once these records are decoded.
    await setImmediate();
    yield { range, records: new Records(batches, range.to), lost: batches.from - offset };
  }
}

/** At least one batch, unless all that is left of the range has been lost. */
export async function fetchBatches(
  cluster: Cluster,
  range: Range,
  offset: number,
  bytes: number,
  signal: AbortSignal,
  into?: ByteBuffer,
): Promise<Batches> {
  for (const since = Date.now(); Date.now() - since < MOST_SILENCE_MS; await sleep(PAUSE_MS, 0, { signal })) {
    try {
      const batches = await findBatches(
        await cluster.fetch(range.topic, range.partition, offset, bytes, into),
        offset,
      );
      if (batches.next > offset) return batches;
    } catch (error) {
      const mayGoOn = error instanceof OffsetOutOfRange && range.mayLose;
      const [earliest] = mayGoOn ? await cluster.listOffsets([range], 'earliest') : [offset];
      if (earliest <= offset) throw error;
      offset = Math.min(earliest, range.to);
      if (offset === range.to)
        return { records: Buffer.alloc(0), abortedTransactions: [], codecs: [], from: offset, next: offset };
    }
  }
  const problem = `Kafka has sent nothing from offset ${offset} of ${describePartition(range)} for ${MOST_SILENCE_MS / 1000} seconds.`;
  throw new SluiceError('CONNECTION', problem, { wayOut: "Check the account's quota.", transient: true });
}
