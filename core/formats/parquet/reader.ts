import { type Batch, BATCH_BYTES, batchByteLength, batchCapacity } from '../../batch/batch.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { quoted } from '../../support/errors.ts';
import { cutAt } from '../columnar/ranges.ts';
import { wantsMillis } from '../epoch-millis.ts';
import type { Format, OwnField, Section } from '../format.ts';
import type { InputRequest } from '../input-options.ts';
import { readFailure, selectColumns } from '../named-columns.ts';
import { annotate, type RangeIndex } from './annotations.ts';
import { openChunks } from './chunk-stream.ts';
import { createColumnReader } from './column-reader.ts';
import { readMetadata, type StoredRowGroup } from './metadata.ts';
import { loadPageCodec } from './page-codecs.ts';
import { type ColumnReader, PageReader } from './page-reader.ts';
import { getLogicalType } from './shapes.ts';
import { Spill } from './spill.ts';
import type { StoredColumn } from './stored-columns.ts';

/** The pages that all columns hold whole between them. The usual page of about 1 MB always is. */
const PAGE_BUDGET = 32 * 1024 * 1024;
const SMALLEST_SHARE = 1280 * 1024;
/** The columns whose large zstd pages are decompressed as they are read. Those of the others are spilled. */
const MOST_ZSTD_STREAMS = 8;

export async function readFields(file: ByteSource, { marksNullType = false } = {}): Promise<OwnField[]> {
  return (await openFile(file)).columns.map((column) =>
    marksNullType && hasNullType(column) ? { ...column.field, isNullType: true } : column.field,
  );
}

function hasNullType(column: StoredColumn | RangeIndex): boolean {
  if (!('leaves' in column) || column.field.nested || column.unsupported) return false;
  return getLogicalType(column.leaves[0].element)?.type === 'NULL';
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
  return cutAt((await readMetadata(file)).rowGroups, file, bytes);
}

export const read: Format['read'] = async (file, request: InputRequest, consume) => {
  const { columns: own, rowGroups, clock } = await openFile(file, request.format.timeZone);
  const columns = own.map(
    (column) =>
      ('shape' in column && wantsMillis(request.fields, column.field.name) && column.asMillis) || column,
  );
  const { wanted, batch, deliver } = selectColumns(file, { columns, clock }, request, consume);
  const { start, end } = request.section ?? { start: 0, end: file.size };
  const readGroup = async (group: StoredRowGroup, spill: Spill): Promise<void> => {
    const stored = wanted.filter((column) => 'shape' in column);
    const pages = await openPages(file, group, stored, spill);
    const readers = wanted.map((column) =>
      'shape' in column
        ? createColumnReader(column, pages[stored.indexOf(column)])
        : rangeReader(column, group),
    );
    for (let done = 0; done < group.rows;) {
      await fill(file, batch, readers, Math.min(group.rows - done, batchCapacity(batch.fields)));
      const before = group.firstRow + done;
      done += batch.rows;
      if (done === group.rows && !readers.every((reader) => reader.isAtEnd))
        throw readFailure(new Error('a column has more values than its row group has rows'), file, 'Parquet');
      await deliver((row) => `row ${before + row + 1}`);
    }
  };
  for (const group of rowGroups) {
    if (group.start < start || group.start >= end) continue;
    const spill = new Spill();
    await readGroup(group, spill).finally(() => spill.close());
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

/** For each column, the pages of each of its leaves. */
export async function openPages(
  file: ByteSource,
  group: StoredRowGroup,
  columns: readonly StoredColumn[],
  spill?: Spill,
) {
  const chunks = columns.flatMap(({ leaves }) => leaves.map(({ chunk }) => group.chunks[chunk]));
  const [streams, codecs] = await Promise.all([
    openChunks(file, chunks),
    Promise.all(chunks.map(({ metadata }) => loadPageCodec(file, metadata.codec))),
  ]);
  const holdings = { bytes: 0, share: Math.max(SMALLEST_SHARE, PAGE_BUDGET / chunks.length) };
  if (spill) {
    for (const index of chooseSpilled(chunks)) {
      const { decompress, stream } = codecs[index];
      codecs[index] = { decompress, stream: (body, size) => spill.pieces(() => stream!(body, size), size) };
    }
  }
  let next = 0;
  return columns.map(({ leaves }) =>
    leaves.map((leaf) => {
      const index = next++;
      const levels = Number(chunks[index].metadata.num_values);
      return new PageReader(leaf, levels, streams[index], codecs[index], holdings);
    }),
  );
}

/** The smallest chunks, which take the least disk. A page of split bytes keeps no decompressor anyway. */
function chooseSpilled(chunks: StoredRowGroup['chunks']): number[] {
  return chunks
    .map(({ metadata }, index) => ({ ...metadata, index }))
    .filter(({ codec, encodings }) => codec === 'ZSTD' && !encodings?.includes('BYTE_STREAM_SPLIT'))
    .sort((left, right) => Number(right.total_uncompressed_size) - Number(left.total_uncompressed_size))
    .slice(MOST_ZSTD_STREAMS)
    .map(({ index }) => index);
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
