import { type Batch, BATCH_BYTES, batchCapacity, createBatch } from '../../batch/batch.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { type Field, JDBC } from '../../batch/types.ts';
import { ByteReader } from '../byte-reader.ts';
import { MAX_BLOCK_BYTES } from '../compression.ts';
import { createDelivery } from '../deliver.ts';
import { corruptFile, fileError } from '../errors.ts';
import type { Format, ReadRequest, Section } from '../format.ts';
import { decompressed } from '../hadoop-codecs.ts';
import type { InputRequest } from '../input-options.ts';
import { statedCalendar } from '../legacy-calendar.ts';
import { RowDecoder } from '../text/decode.ts';
import { parseSerDeDialect } from '../text/serde.ts';
import { type Clock, createClock } from '../time-zone.ts';
import { createClockReader } from '../wall-clock.ts';
import { readHeader, type StoredHeader, TEXT_CLASS } from './header.ts';
import { RecordLayout } from './record.ts';
import { DataInput, Malformed } from './writable.ts';

interface ValueDecoder {
  fields: readonly Field[];
  clock?: Clock;
  read(input: DataInput, batch: Batch, row: number): string | undefined;
}

export const read: Format['read'] = async (file, request, consume) => {
  const header = await readHeader(file);
  const section = request.section ?? { start: 0, end: file.size };
  const decoder = header.valueClass === TEXT_CLASS ? lineDecoder(request) : recordDecoder(request);
  const numbers = new Float64Array(batchCapacity(decoder.fields));
  const batch = createBatch(decoder.fields, numbers.length);
  const deliver = createDelivery(file, decoder.fields, request, consume);
  const readClock = decoder.clock && createClockReader(file, decoder.clock, decoder.fields, request.fields);
  const describe = (number: number) =>
    `record ${number}${section.start > 0 ? ` after byte ${section.start}` : ''}`;
  let number = 0;
  let batchBytes = 0;
  const flush = async () => {
    readClock?.(batch);
    if (batch.rows > 0) await deliver(batch, (row) => describe(numbers[row]));
    batch.rows = batchBytes = 0;
  };
  try {
    for await (const { input, next } of valueRuns(file, header, section)) {
      while (next()) {
        const { bytes, at, end } = input;
        numbers[batch.rows] = ++number;
        const problem = decoder.read(input, batch, batch.rows);
        if (problem === undefined) {
          batchBytes += end - at;
          if (++batch.rows === numbers.length || batchBytes >= BATCH_BYTES) await flush();
          continue;
        }
        const located = `, ${describe(number)}${problem}`;
        if (!request.onReject) throw fileError('BAD_FILE', file, located);
        request.onReject({ reason: file.name + located, text: bytes.toString('hex', at, end) });
      }
    }
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    throw corruptFile(file, `the data near ${describe(number + 1)} ${error.message}`);
  }
  await flush();
};

function recordDecoder({ fields, writtenFields, format }: InputRequest): ValueDecoder {
  const stored = writtenFields ?? fields.map(asSqoopReads);
  const clock = writtenFields ? undefined : createClock('sqoop', format.timeZone);
  const calendar = clock && { ...statedCalendar(format.calendar), offsetAt: clock.offsetAt };
  const layout = new RecordLayout(stored, calendar);
  return { fields: stored, clock, read: (input, batch, row) => layout.read(input, batch, row) };
}

/** Sqoop's records hold MySQL's TINYINT(1) as a boolean, and its BIGINT UNSIGNED as a signed number. */
function asSqoopReads(field: Field): Field {
  if (field.type.kind === 'int8' && field.jdbcType === JDBC.BIT)
    return { ...field, type: { kind: 'boolean' } };
  if (field.type.kind === 'decimal' && field.jdbcType === JDBC.BIGINT)
    return { ...field, type: { kind: 'int64' } };
  return field;
}

function lineDecoder(request: ReadRequest): ValueDecoder {
  const decoder = new RowDecoder(request.format.dialect ?? parseSerDeDialect({}), request, {}, false);
  return {
    fields: decoder.fields,
    read(input, batch, row) {
      const start = input.skip(input.vint());
      if (input.at !== input.end) throw new Malformed('is longer than its text');
      decoder.scanner.scan(input.bytes, start, input.at, true);
      return decoder.decode(input.bytes, batch, row, false);
    },
  };
}

/** Values that are at hand: `next` points the input at each in turn, so that a record needs no promise. */
interface Run {
  input: DataInput;
  next(): boolean;
}

/** A section holds what follows each sync point that begins in it, and the first one also what precedes them all. */
async function* valueRuns(file: ByteSource, header: StoredHeader, section: Section): AsyncGenerator<Run> {
  const reader = new ByteReader(file, section.start === 0 ? header.length : section.start);
  const syncPoint = Buffer.concat([Buffer.alloc(4, 0xff), header.sync]);
  if (section.start > 0 && !(await reader.seek(syncPoint, section.end))) return;
  while (reader.remaining > 0) {
    await reader.fill(8);
    const length = reader.bytes.readInt32BE(reader.at);
    if (length === -1) {
      if (reader.position >= section.end) return;
      if (!syncPoint.equals(await reader.take(syncPoint.length)))
        throw new Malformed('has a wrong sync marker');
      if (header.blocks && reader.remaining > 0) yield await blockRun(reader, header);
    } else if (header.blocks || length < 0 || length > MAX_BLOCK_BYTES) {
      throw new Malformed('has a length that cannot be right');
    } else {
      await reader.fill(8 + length);
      const run = recordRun(reader);
      if (header.codec === 'none') yield run;
      else
        while (run.next())
          yield singleRun(await inflate(file, header, run.input.take(run.input.end - run.input.at)));
    }
  }
}

/** The whole records that the reader has buffered, up to the next sync point. */
function recordRun(reader: ByteReader): Run {
  const { bytes } = reader;
  const input = new DataInput(bytes);
  const next = () => {
    if (reader.buffered < 8) return false;
    input.at = reader.at;
    input.end = bytes.length;
    const length = input.int32();
    if (length < 0 || 8 + length > reader.buffered) return false;
    input.end = reader.at += 8 + length;
    input.skip(input.int32());
    return true;
  };
  return { input, next };
}

function singleRun(value: Buffer): Run {
  let left = 1;
  return { input: new DataInput(value), next: () => left-- > 0 };
}

async function blockRun(reader: ByteReader, header: StoredHeader): Promise<Run> {
  const takeVint = async () => {
    await reader.fill(Math.min(5, reader.remaining));
    const input = new DataInput(reader.bytes.subarray(reader.at));
    const value = input.vint();
    if (value > MAX_BLOCK_BYTES) throw new Malformed('has a length that cannot be right');
    reader.at += input.at;
    return value;
  };
  let left = await takeVint();
  const parts = [];
  for (let part = 0; part < 4; part++) parts.push(await reader.take(await takeVint()));
  const lengths = new DataInput(await inflate(reader.file, header, parts[2]));
  const values = new DataInput(await inflate(reader.file, header, parts[3]));
  const input = new DataInput(values.bytes);
  const next = () => {
    if (left-- === 0) {
      if (values.at !== values.end) throw new Malformed('has more records than its block counts');
      return false;
    }
    input.at = values.skip(lengths.vint());
    input.end = values.at;
    return true;
  };
  return { input, next };
}

async function inflate(file: ByteSource, { codec }: StoredHeader, bytes: Buffer): Promise<Buffer> {
  const out = new ByteBuffer();
  const slice = async (start: number, end: number) => bytes.subarray(start, end);
  for await (const chunk of decompressed({ name: file.name, size: bytes.length, read: slice }, codec)) {
    if (out.length + chunk.length > MAX_BLOCK_BYTES)
      throw fileError('LIMIT', file, ` has a block that expands past the limit of ${MAX_BLOCK_BYTES} bytes.`);
    out.append(chunk);
  }
  return out.contents();
}
