import { type ColumnMetaData, parquetMetadata, parquetSchema, type RowGroup } from 'hyparquet';
import type { ByteSource } from '../../batch/bytes.ts';
import { SluiceError } from '../../support/errors.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { isEpochType } from '../epoch-millis.ts';
import type { Section } from '../format.ts';
import { detectCalendar } from '../legacy-calendar.ts';
import { readFailure } from '../named-columns.ts';
import { createClock } from '../time-zone.ts';
import { spanRanges } from '../columnar/ranges.ts';
import { CREATED_BY } from './footer.ts';
import { findSqlTypes, withSqlType } from './sqoop.ts';
import { type StoredColumn, storedColumns } from './stored-columns.ts';

/** Holds most footers, so that one request is enough. */
const TAIL_BYTES = 64 * 1024;
const MAGIC_BYTES = 4;
/** Before 1.2.9 it left the header of a dictionary's page out of the size of its chunk. */
const OLD_PARQUET_MR = /^parquet-mr($| version 1\.([01]\.|2\.[0-8]\b))/;
const DICTIONARY_HEADER_BYTES = 100;

export interface StoredRowGroup extends Section {
  /** Its place among all of the footer's row groups, and the rows that come before it. */
  index: number;
  firstRow: number;
  rows: number;
  chunks: (Section & { metadata: ColumnMetaData })[];
}

export type ParquetFile = ReturnType<typeof parseFooter>;

export async function readMetadata(file: ByteSource, timeZone?: string): Promise<ParquetFile> {
  try {
    return parseFooter(await readFooter(file), file.size, timeZone);
  } catch (error) {
    throw readFailure(error, file, 'Parquet');
  }
}

/** `footer` is FileMetaData, as Thrift. Row groups that have no rows are left out. */
export function parseFooter(footer: Buffer, fileSize: number, timeZone?: string) {
  const metadata = parquetMetadata(footer, { geoparquet: false });
  const keys = new Map(metadata.key_value_metadata?.map(({ key, value }) => [key, value]));
  const isOurs = metadata.created_by === CREATED_BY;
  const isHives = metadata.schema[0]?.name === 'hive_schema';
  // Older Hive does not name its calendar, which is the legacy one.
  if (isHives && !keys.has('writer.date.proleptic')) keys.set('writer.date.proleptic', 'false');
  const { sqlTypes, timeZone: ownZone } = findSqlTypes(keys);
  const isSqoops = [...sqlTypes.values()].some(isEpochType);
  const hasHivesTimes = isHives && metadata.schema.some(({ type }) => type === 'INT96');
  const writer = isSqoops ? 'sqoop' : hasHivesTimes ? 'hive' : 'other';
  const clock =
    isOurs && !isSqoops ? undefined : createClock(writer, ownZone ?? timeZone, keys.get('writer.time.zone'));
  const calendar = { ...detectCalendar(keys), offsetAt: clock?.offsetAt };
  const columns = storedColumns(parquetSchema(metadata), calendar).map((column) =>
    withSqlType(column, sqlTypes.get(column.field.name), clock?.offsetAt),
  );
  if (columns.some(({ field }) => typeof field.name !== 'string')) throw new Error('a column has no name');
  const padding = OLD_PARQUET_MR.test(metadata.created_by ?? '') ? DICTIONARY_HEADER_BYTES : 0;
  const rowGroups: StoredRowGroup[] = [];
  let firstRow = 0;
  metadata.row_groups.forEach((group, index) => {
    const rows = Number(group.num_rows);
    if (rows === 0) return;
    const chunks = listChunks(group, columns, fileSize - footer.length, padding);
    rowGroups.push({ index, firstRow, rows, chunks, ...spanRanges(chunks) });
    firstRow += rows;
  });
  // Some writers leave the total at zero.
  if (![0, firstRow].includes(Number(metadata.num_rows)))
    throw new Error('its row groups do not add up to its rows');
  return { columns, rowGroups, rows: firstRow, isOurs, clock, keys, footer };
}

/** The metadata, with its length and the magic after it. */
async function readFooter(file: ByteSource): Promise<Buffer> {
  if (file.size < 3 * MAGIC_BYTES) throw new Error(`it has only ${file.size} bytes`);
  const tail = await file.read(Math.max(0, file.size - TAIL_BYTES), file.size);
  const magic = tail.toString('latin1', tail.length - MAGIC_BYTES);
  if (magic === 'PARE')
    throw new SluiceError('UNSUPPORTED', 'The file is encrypted.', 'Write it without encryption.');
  if (magic !== 'PAR1') throw new Error('it does not end in PAR1');
  const length = tail.readUInt32LE(tail.length - 8) + 8;
  if (length > file.size - MAGIC_BYTES) throw new Error('its footer is longer than the file');
  if (length > MAX_BLOCK_BYTES) throw tooLarge('The footer');
  return length <= tail.length ? tail.subarray(-length) : file.read(file.size - length, file.size);
}

function listChunks(group: RowGroup, columns: readonly StoredColumn[], dataEnd: number, padding: number) {
  const chunks = group.columns.map(({ meta_data: metadata, file_path }) => {
    if (!metadata || file_path) throw new Error('a column is encrypted or lies in another file');
    // Some writers say 0 for no dictionary.
    const dictionaryStart = Number(metadata.dictionary_page_offset || Infinity);
    const start = Math.min(dictionaryStart, Number(metadata.data_page_offset));
    const end = start + Number(metadata.total_compressed_size);
    if (!(start >= MAGIC_BYTES && end >= start && end <= dataEnd))
      throw new Error('a column lies outside the file');
    return { metadata, start, end: Math.min(dataEnd, end + padding) };
  });
  if (!(group.num_rows > 0) || chunks.length === 0) throw new Error('a row group has no size');
  for (const { chunk, element, repetition } of columns.flatMap(({ leaves }) => leaves)) {
    const metadata = chunks.at(chunk)?.metadata;
    const hasRows = repetition > 0 || metadata?.num_values === group.num_rows;
    if (!hasRows || metadata?.type !== element.type) throw new Error('a row group does not match the schema');
  }
  return chunks;
}
