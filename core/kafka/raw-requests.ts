// The two requests that carry records. The library's own versions would make an object of each record.
import { createAPI, fetchV13, produceV9, type Reader, Writer } from '@platformatic/kafka';

export interface Fetched {
  /** Whole record batches, of which the first may begin before the offset. A part of one more may follow them. */
  records: Buffer;
  /** The aborted transactions that have records here, in no order. */
  abortedTransactions: { producerId: bigint; firstOffset: number }[];
  lastStableOffset: number;
  logStartOffset: number;
}

export interface PartitionBatch {
  partition: number;
  /** One record batch. */
  records: Buffer;
}

const ALL_REPLICAS = -1;

/** The answer about one partition. Tagged fields, which the library cannot pass over, come only after what is read. */
function parseFetch(
  _id: number,
  _key: number,
  _version: number,
  reader: Reader,
): Omit<Fetched, 'records'> & { errorCode: number; chunks: Buffer[] } {
  const sessionError = reader.skip(4).readInt16();
  const hasPartition = reader.skip(4).readUnsignedVarInt() > 1 && reader.skip(16).readUnsignedVarInt() > 1;
  // A broker that throttles a client answers with no partition.
  if (!hasPartition) {
    const nothing = {
      chunks: [],
      abortedTransactions: [],
      lastStableOffset: -1,
      logStartOffset: -1,
    };
    return { errorCode: sessionError, ...nothing };
  }
  return {
    errorCode: reader.skip(4).readInt16(),
    lastStableOffset: Number(reader.skip(8).readInt64()),
    logStartOffset: Number(reader.readInt64()),
    abortedTransactions: reader.readArray((entry) => ({
      producerId: entry.readInt64(),
      firstOffset: Number(entry.readInt64()),
    })),
    chunks: readChunks(reader.skip(4)),
  };
}

/** Compact bytes, as the socket has delivered them. */
function readChunks(reader: Reader): Buffer[] {
  const length = Math.max(0, reader.readUnsignedVarInt() - 1);
  return reader.buffer.subarray(reader.position, reader.position + length).buffers;
}

function createProduce(topic: string, batches: PartitionBatch[], timeoutMs: number): Writer {
  return Writer.create()
    .appendString(null)
    .appendInt16(ALL_REPLICAS)
    .appendInt32(timeoutMs)
    .appendArray([topic], (writer, name) =>
      writer
        .appendString(name)
        .appendArray(batches, (entry, { partition, records }) =>
          entry.appendInt32(partition).appendBytes(records),
        ),
    )
    .appendTaggedFields();
}

export const rawFetch = createAPI<Parameters<typeof fetchV13.createRequest>, ReturnType<typeof parseFetch>>(
  fetchV13.api.key,
  fetchV13.api.version,
  fetchV13.createRequest,
  parseFetch,
);

export const rawProduce = createAPI<
  Parameters<typeof createProduce>,
  ReturnType<typeof produceV9.parseResponse>
>(produceV9.api.key, produceV9.api.version, createProduce, produceV9.parseResponse);
