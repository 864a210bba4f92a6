import { randomBytes } from 'node:crypto';
import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Field } from '../../batch/types.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import type { Format } from '../format.ts';
import { loadCompressor } from '../hadoop-codecs.ts';
import { RowEncoder } from '../text/encode.ts';
import { MAX_RECORD_BYTES, RECORD_LIMIT } from '../text/syntax.ts';
import { encodeHeader, SYNC_BYTES, TEXT_CLASS } from './header.ts';
import { RecordLayout } from './record.ts';
import { appendInt32, appendInt64, appendText, appendVint } from './writable.ts';

/** The bytes of records between two sync points, which is where a file can be cut. */
const BLOCK_BYTES = 512 * 1024;

interface Records {
  keyClass: string;
  valueClass: string;
  keyBytes: number;
  appendKey(out: ByteBuffer): void;
  appendValue(batch: Batch, row: number, out: ByteBuffer): void;
}

function sqoopRecords(fields: readonly Field[], valueClass: string): Records {
  const layout = new RecordLayout(fields);
  let count = 0;
  return {
    keyClass: 'org.apache.hadoop.io.LongWritable',
    valueClass,
    keyBytes: 8,
    appendKey: (out) => appendInt64(out, count++),
    appendValue: (batch, row, out) => layout.write(batch, row, out),
  };
}

/** Hive's keys are empty, and its values are lines of text. */
function hiveRecords(encoder: RowEncoder): Records {
  const line = new ByteBuffer();
  return {
    keyClass: 'org.apache.hadoop.io.BytesWritable',
    valueClass: TEXT_CLASS,
    keyBytes: 4,
    appendKey: (out) => appendInt32(out, 0),
    appendValue(batch, row, out) {
      line.length = 0;
      encoder.encode(batch, row, row + 1, line);
      appendText(out, line.bytes, 0, line.length);
    },
  };
}

export const openWriter: Format['openWriter'] = async (format, fields, sink) => {
  const { codec, dialect, recordName = 'QueryResult' } = format;
  const records = dialect
    ? hiveRecords(new RowEncoder(dialect, fields, { lines: false }))
    : sqoopRecords(fields, recordName);
  const compress = await loadCompressor(codec);
  const blocks = codec !== 'none';
  const sync = randomBytes(SYNC_BYTES);
  const parts = [new ByteBuffer(), new ByteBuffer(), new ByteBuffer(), new ByteBuffer()];
  const [keyLengths, keys, valueLengths, values] = parts;
  const out = new ByteBuffer();
  out.append(encodeHeader({ ...records, codec, blocks, sync }));
  let count = 0;

  const appendSync = () => {
    appendInt32(out, -1);
    out.append(sync);
  };
  const appendValue = (batch: Batch, row: number, into: ByteBuffer) => {
    const start = into.length;
    records.appendValue(batch, row, into);
    const length = into.length - start;
    if (length <= MAX_RECORD_BYTES) return length;
    throw new SluiceError(
      'LIMIT',
      `A row takes ${length} bytes in a SequenceFile, past ${RECORD_LIMIT}.`,
      `Use ${setting('as-parquetfile')}.`,
    );
  };
  const appendRecord = (batch: Batch, row: number) => {
    if (out.length === 0) appendSync();
    const start = out.length;
    appendInt32(out, 0);
    appendInt32(out, records.keyBytes);
    records.appendKey(out);
    const length = records.keyBytes + appendValue(batch, row, out);
    out.view.setInt32(start, length);
  };
  const addToBlock = (batch: Batch, row: number) => {
    appendVint(keyLengths, records.keyBytes);
    records.appendKey(keys);
    appendVint(valueLengths, appendValue(batch, row, values));
    count++;
  };
  const flush = async () => {
    if (count > 0) {
      appendSync();
      appendVint(out, count);
      for (const part of parts) appendText(out, compress(part.contents()));
      for (const part of parts) part.length = 0;
      count = 0;
    }
    await sink.write(out.contents());
    out.length = 0;
  };
  return {
    async write(batch) {
      for (let row = 0; row < batch.rows; row++) {
        if (blocks) addToBlock(batch, row);
        else appendRecord(batch, row);
        if (out.length + keys.length + values.length >= BLOCK_BYTES) await flush();
      }
    },
    finish: flush,
  };
};
