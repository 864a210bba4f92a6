import type { Batch } from '../../batch/batch.ts';
import type { ByteSink } from '../../batch/bytes.ts';
import type { Column } from '../../batch/column.ts';
import type { Field } from '../../batch/types.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { GroupWriter, shareMemory, SLICE_ROWS } from '../columnar/group-writer.ts';
import { type BlockCodec, loadCodec } from '../compression.ts';
import type { BatchWriter, Codec, ColumnStatistics, FileFormat, Format, WriterOptions } from '../format.ts';
import { PARQUET_CODECS } from './codecs.ts';
import { type Chunk, type ChunkSettings, ColumnWriter } from './column-writer.ts';
import { type ChunkThrift, Footer, MAGIC } from './footer.ts';
import { CompressionCodecs } from './hyparquet.ts';

export const openParquetWriter: Format['openWriter'] = async (format, fields, sink, options = {}) => {
  const compressor = await loadCodec(format.codec === 'deflate' ? 'gzip' : format.codec);
  if (!fields.some(({ storedAs }) => storedAs === 'epoch-millis'))
    return new ParquetWriter(compressor, format, fields, sink, options);
  const { stored, metadata, convert } = (await import('../epoch-millis.ts')).writeEpochMillis(fields);
  const writer = new ParquetWriter(compressor, format, stored, sink, options, metadata);
  return { write: (batch) => writer.write(convert(batch)), finish: () => writer.finish() };
};

export class ParquetWriter extends GroupWriter implements BatchWriter {
  readonly codec: Codec;
  readonly columns: readonly ColumnWriter[];
  private readonly legacy: boolean;
  private footer: Footer;

  constructor(
    compressor: BlockCodec,
    { codec, legacy = false }: FileFormat,
    readonly fields: readonly Field[],
    sink: ByteSink,
    options: WriterOptions,
    private readonly metadata: Record<string, string> = {},
  ) {
    super(sink, options, MAGIC);
    this.codec = codec;
    this.legacy = legacy;
    const settings: ChunkSettings = {
      codec: compressor,
      codecId: CompressionCodecs.indexOf(PARQUET_CODECS[codec]),
      legacy,
      pages: this.pages,
      ...shareMemory(fields.length, options),
    };
    this.columns = fields.map((field) => new ColumnWriter(field, settings));
    this.footer = new Footer(fields, legacy, metadata);
  }

  override beginFile(sink: ByteSink): void {
    super.beginFile(sink);
    this.footer = new Footer(this.fields, this.legacy, this.metadata);
  }

  /** Appends a row group that is already encoded, with this file's schema. Its chunks lie end to end in `buffers`. */
  async writeEncoded(chunks: ChunkThrift[], rows: number, buffers: AsyncIterable<Uint8Array>): Promise<void> {
    await this.endRowGroup();
    this.footer.addRowGroup(chunks, rows, this.position);
    for await (const buffer of buffers) await this.emit(buffer);
  }

  /** Appends a row group that `encode` makes one column at a time. */
  async writeColumns(
    rows: number,
    encode: (column: ColumnWriter, index: number) => Promise<Chunk>,
  ): Promise<void> {
    await this.endRowGroup();
    const chunks: Chunk[] = [];
    for (const [index, column] of this.columns.entries()) chunks.push(await encode(column, index));
    await this.emitRowGroup(chunks, rows);
  }

  /** Appends a row group whose first column has one value throughout, which then costs nothing for each row. */
  writeBeside(constant: Column, { columns, rows }: Batch): Promise<void> {
    return this.writeColumns(rows, async (column, index) => {
      if (index === 0) {
        column.writeIndexPage(new Uint8Array(rows).fill(1), new Int32Array(rows), rows, 1);
        return column.finishIndexedChunk(constant, 1);
      }
      for (let from = 0; from < rows; from += SLICE_ROWS)
        column.write(columns[index - 1], from, Math.min(rows, from + SLICE_ROWS));
      return column.finishChunk();
    });
  }

  async finish(): Promise<void> {
    await this.endRowGroup();
    this.footer.writeTo(this.out);
    await this.flush();
  }

  /** Taken from the footer, so they cover copied row groups too, and cost nothing unless they are asked for. */
  async getStatistics(): Promise<ColumnStatistics[]> {
    const footer = new ByteBuffer();
    this.footer.writeTo(footer);
    return (await import('./bounds.ts')).summarizeFooter(footer.contents(), this.position);
  }

  protected append(batch: Batch, from: number, to: number): void {
    this.columns.forEach((column, index) => column.write(batch.columns[index], from, to));
  }

  protected async endRowGroup(): Promise<void> {
    if (this.rows === 0) return;
    const chunks = this.columns.map((column) => column.finishChunk());
    await this.emitRowGroup(chunks, this.rows);
  }

  private async emitRowGroup(chunks: Chunk[], rows: number): Promise<void> {
    const metadata = chunks.map((chunk) => chunk.metadata);
    this.footer.addRowGroup(metadata, rows, this.position);
    await this.emitPages(chunks.flatMap((chunk) => chunk.pages));
  }
}
