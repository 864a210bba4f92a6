import { type Batch, BATCH_BYTES, batchByteLength, batchCapacity } from '../../batch/batch.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import type { Field } from '../../batch/types.ts';
import { quoted } from '../../support/errors.ts';
import { loadCodec } from '../compression.ts';
import { fileError } from '../errors.ts';
import type { Codec, Format, Section } from '../format.ts';
import type { InputRequest } from '../input-options.ts';
import { readFailure, selectColumns } from '../named-columns.ts';
import { annotate, type RangeIndex } from './annotations.ts';
import { openChunks } from './chunk-stream.ts';
import { PARQUET_CODECS } from './codecs.ts';
import { type ColumnReader, createColumnReader } from './column-reader.ts';
import { readMetadata, type StoredRowGroup } from './metadata.ts';
import { PageReader } from './page-reader.ts';
import type { StoredColumn } from './stored-columns.ts';

const CODECS = Object.keys(PARQUET_CODECS) as Codec[];

export async function readFields(file: ByteSource): Promise<Field[]> {
  return (await openFile(file)).columns.map(({ field }) => field);
}

async function openFile(file: ByteSource, timeZone?: string) {
  const stored = await readMetadata(file, timeZone);
  try {
    return { ...stored, columns: annotate(stored) };
  } catch (error) {
    throw readFailure(error, file, 'Parquet');
  }
}

export async function sections(file: ByteSource, bytes: number): Promise<Section[]> {
  const { rowGroups } = await readMetadata(file);
  const starts = rowGroups.map(({ start }) => start).sort((left, right) => left - right);
  const cuts = [0];
  for (const start of starts.slice(1)) if (start - cuts[cuts.length - 1] >= bytes) cuts.push(start);
  return cuts.map((start, index) => ({ start, end: cuts[index + 1] ?? file.size }));
}

export const read: Format['read'] = async (file, request: InputRequest, consume) => {
  const { columns, rowGroups, clock } = await openFile(file, request.format.timeZone);
  const { wanted, batch, deliver } = selectColumns(file, { columns, clock }, request, consume);
  const { start, end } = request.section ?? { start: 0, end: file.size };
  for (const group of rowGroups) {
    if (group.start < start || group.start >= end) continue;
    const stored = wanted.filter((column) => 'chunk' in column);
    const pages = await openPages(file, group, stored);
    const readers = wanted.map((column) =>
      'chunk' in column ? createColumnReader(pages[stored.indexOf(column)]) : rangeReader(column, group),
    );
    for (let done = 0; done < group.rows;) {
      await fill(file, batch, readers, Math.min(group.rows - done, batchCapacity(batch.fields)));
      const before = group.firstRow + done;
      done += batch.rows;
      if (done === group.rows && !readers.every((reader) => reader.isAtEnd))
        throw readFailure(new Error('a column has more values than its row group has rows'), file, 'Parquet');
      await deliver((row) => `row ${before + row + 1}`);
    }
  }
};

function rangeReader({ start, step }: RangeIndex, { firstRow, rows }: StoredRowGroup): ColumnReader {
  let next = firstRow;
  return {
    available: rows,
    rowBytes: 0,
    isAtEnd: true,
    load: async () => {},
    read(into, at, count) {
      for (let row = at; row < at + count; row++) setSafeInteger(into, row, start + step * next++);
    },
  };
}

export async function openPages(file: ByteSource, group: StoredRowGroup, columns: readonly StoredColumn[]) {
  const chunks = columns.map(({ chunk }) => group.chunks[chunk]);
  const codecs = chunks.map(({ metadata }) => {
    const codec = CODECS.find((own) => PARQUET_CODECS[own] === metadata.codec);
    if (codec) return codec;
    const problem = ` is compressed with ${metadata.codec ?? 'an unknown codec'}, which cannot be read.`;
    throw fileError('UNSUPPORTED', file, problem, 'Write it with snappy, gzip or zstd.');
  });
  const [streams, loaded] = await Promise.all([openChunks(file, chunks), Promise.all(codecs.map(loadCodec))]);
  const holdings = { bytes: 0 };
  return columns.map((column, index) => {
    const levels = Number(chunks[index].metadata.num_values);
    return new PageReader(column, levels, streams[index], loaded[index], holdings);
  });
}

/** Reads up to `rows` rows, in steps that end wherever any column's page does. */
async function fill(file: ByteSource, batch: Batch, readers: ColumnReader[], rows: number): Promise<void> {
  let index = 0;
  try {
    while (batch.rows < rows && batchByteLength(batch) < BATCH_BYTES) {
      let count = rows - batch.rows;
      let rowBytes = 0;
      for (index = 0; index < readers.length; index++) {
        const reader = readers[index];
        if (reader.available === 0) await reader.load();
        count = Math.min(count, reader.available);
        rowBytes += reader.rowBytes;
      }
      count = Math.min(count, Math.ceil(BATCH_BYTES / rowBytes));
      for (index = 0; index < readers.length; index++)
        readers[index].read(batch.columns[index], batch.rows, count);
      batch.rows += count;
    }
  } catch (error) {
    throw readFailure(error, file, 'Parquet', `column ${quoted(batch.fields[index].name)}`);
  }
}
