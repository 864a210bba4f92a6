// A file's row groups as a merge sees them: ranges to rule out by their bounds, and to carry over into a new file.
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import type { ByteSource } from '../../batch/bytes.ts';
import { Column } from '../../batch/column.ts';
import { type Field, indexOfField, sameType } from '../../batch/types.ts';
import { getValue, type Value } from '../../batch/values.ts';
import { viewOf } from '../../batch/ops/copy-bytes.ts';
import { Cursor } from '../binary.ts';
import type { Section } from '../format.ts';
import { PARQUET_CODECS } from './codecs.ts';
import { type KeptRows, writeKept } from './drop-rows.ts';
import { type ChunkThrift, CREATED_BY } from './footer.ts';
import { readMetadata, type StoredRowGroup } from './metadata.ts';
import { converting } from './page-reader.ts';
import type { StoredColumn } from './stored-columns.ts';
import { plainBooleanDecoder, plainDecoder } from './value-decoders.ts';
import type { ParquetWriter } from './writer.ts';

const COPY_BYTES = 4 * 1024 * 1024;

/**
 * No value of the column lies outside these, which need not be values of it. They are of the file's own type for
 * the column. Strings and binaries are ordered by unsigned bytes, which for strings is not JavaScript's order.
 */
export interface Bounds {
  min: Value;
  max: Value;
}

export interface RowGroup {
  /** Give this to `read` for the row group's rows. */
  section: Section;
  rows: number;
  /** Undefined where the file gives none that can be trusted, or has no such column, or only NULLs in it. */
  bounds(column: string): Bounds | undefined;
  /**
   * Appends the row group to a file, after the rows written so far: as its bytes, where they will do.
   * It answers false, having written nothing, unless Sluice wrote it with the writer's own columns and codec.
   */
  copyTo(writer: ParquetWriter, kept: KeptRows): Promise<boolean>;
}

/** The parts of FileMetaData that are needed as stored, by their field numbers. */
interface FooterThrift {
  /** row_groups, their columns, and each one's meta_data */
  field_4: { field_1: { field_3: ChunkThrift & { field_12?: StatisticsThrift } }[] }[];
  /** column_orders, with field 1 for the order that the type defines */
  field_7?: { field_1?: object }[];
}

interface StatisticsThrift {
  /** max_value */
  field_5?: Uint8Array;
  /** min_value */
  field_6?: Uint8Array;
}

export async function listRowGroups(file: ByteSource): Promise<{ fields: Field[]; rowGroups: RowGroup[] }> {
  const { columns, rowGroups, createdBy, footer } = await readMetadata(file);
  // hyparquet rounds the statistics that it converts, so they are taken from the Thrift itself.
  const thrift = deserializeTCompactProtocol({ view: viewOf(footer), offset: 0 }) as unknown as FooterThrift;
  const fields = columns.map(({ field }) => field);
  const isOurs = createdBy === CREATED_BY;
  const describe = (group: StoredRowGroup): RowGroup => {
    const { index, start, end, rows, chunks } = group;
    const stored = thrift.field_4[index].field_1.map((chunk) => chunk.field_3);
    return {
      section: { start, end },
      rows,
      bounds(name) {
        const column = columns[indexOfField(fields, name)] as StoredColumn | undefined;
        if (!column || !isOrdered(column, isOurs) || !thrift.field_7?.[column.chunk]?.field_1)
          return undefined;
        const statistics = stored[column.chunk].field_12;
        const min = boundOf(column, statistics?.field_6);
        const max = boundOf(column, statistics?.field_5);
        return min === null || max === null ? undefined : { min, max };
      },
      async copyTo(writer, kept) {
        const hasCodec = chunks.every(({ metadata }) => metadata.codec === PARQUET_CODECS[writer.codec]);
        if (!isOurs || !hasCodec || !sameColumns(columns, writer)) return false;
        // Earlier releases wrote delta pages, which some readers get wrong.
        const hasDeltas = chunks.some(({ metadata }) => metadata.encodings.includes('DELTA_BINARY_PACKED'));
        if (hasDeltas || kept.rows < rows) await writeKept(file, group, columns, kept, writer);
        else await writer.writeEncoded(stored, rows, piecesOf(file, start, end));
        return true;
      },
    };
  };
  return { fields, rowGroups: rowGroups.map(describe) };
}

/** Whether the stored order is that of the values as read. Other writers leave NaN out of a float's bounds. */
function isOrdered(
  { unsupported, elementLevel, element, type, field }: StoredColumn,
  isOurs: boolean,
): boolean {
  if (unsupported || elementLevel !== undefined || element.type === 'INT96') return false;
  return field.jdbcType === undefined && (isOurs || !type.kind.startsWith('float'));
}

function boundOf(column: StoredColumn, bytes: Uint8Array | undefined): Value {
  if (!bytes) return null;
  const isBoolean = column.type.kind === 'boolean';
  if (column.size > 0 && bytes.length !== column.size) return null;
  const source = new Cursor(Buffer.from(bytes));
  const decode = isBoolean ? plainBooleanDecoder(source) : plainDecoder(source, bytes.length);
  const value = new Column(column.type, 1);
  try {
    if (bytes.length > 0) converting(column, decode, new Column(column.storedType, 1))(value, 0, 1);
    else if (value.width > 0) return null;
  } catch {
    // A bound need not be a value: it may be half a character, or finer than a microsecond.
    return null;
  }
  value.valid[0] = 1;
  return getValue(value, 0);
}

/** INT96 does not say whether it is an instant, so it stands for both kinds of timestamp. */
function sameColumns(stored: readonly StoredColumn[], { fields, columns }: ParquetWriter): boolean {
  return (
    stored.length === fields.length &&
    stored.every(({ field, element }, index) => {
      const { name, type } = fields[index];
      if (field.name !== name || element.type !== columns[index].element.type) return false;
      if (element.type !== 'INT96') return sameType(field.type, type);
      return (field.type.kind === 'list') === (type.kind === 'list');
    })
  );
}

async function* piecesOf(file: ByteSource, start: number, end: number): AsyncGenerator<Buffer> {
  for (let at = start; at < end; at += COPY_BYTES) yield await file.read(at, Math.min(end, at + COPY_BYTES));
}
