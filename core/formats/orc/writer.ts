import type { Batch } from '../../batch/batch.ts';
import type { ByteSink } from '../../batch/bytes.ts';
import type { ColumnType, Field } from '../../batch/types.ts';
import { sumBy } from '../../support/sum.ts';
import { GroupWriter, shareMemory } from '../columnar/group-writer.ts';
import { type BlockCodec, loadCodec } from '../compression.ts';
import type * as format from '../format.ts';
import { BLOCK_CODECS, type Compression, COMPRESSIONS, ORC_CODECS } from './codecs.ts';
import { type ColumnSettings, ColumnWriter, type StripePart } from './column-writer.ts';
import * as orc from './messages.ts';
import { flatten, toTypes } from './schema.ts';
import { Summary, toBounds, toStatistics } from './statistics.ts';
import { StreamWriter } from './stream-writer.ts';

/** The rows of a row group, which is the least that a reader can skip. */
const STRIDE = 10_000;
const FILE_VERSION = [0, 12];
/** The first that a writer other than Java's may state, and the last that Hive 2.3 knows. */
const WRITER_VERSION = 6;
const SMALLEST_BLOCK = 16 * 1024;
const LARGEST_BLOCK = 256 * 1024;

export const openOrcWriter: format.Format['openWriter'] = async ({ codec }, fields, sink, options = {}) => {
  const compression = ORC_CODECS[codec];
  return new OrcWriter(compression, await loadCodec(BLOCK_CODECS[compression]), fields, sink, options);
};

export class OrcWriter extends GroupWriter implements format.BatchWriter {
  readonly settings: ColumnSettings;
  private readonly columns: ColumnWriter[];
  /** These three have the columns after the root, in the order of their ids. */
  private readonly flat: ColumnWriter[];
  private readonly types: ColumnType[];
  private summaries: Summary[];
  private stripes: orc.StripeInformation[] = [];
  private stripeStatistics: Uint8Array[] = [];

  constructor(
    compression: Compression,
    codec: BlockCodec,
    readonly fields: readonly Field[],
    sink: ByteSink,
    options: format.WriterOptions,
  ) {
    super(sink, options, Buffer.from(orc.MAGIC));
    this.types = flatten(fields);
    // Readers take a block of memory for each stream, so a wide table has small ones.
    const wanted = 2 ** Math.ceil(Math.log2(shareMemory(this.types.length, {}).pageBytes * 2));
    const blockBytes = Math.min(LARGEST_BLOCK, Math.max(SMALLEST_BLOCK, wanted));
    this.settings = {
      compression,
      codec,
      blockBytes,
      pages: this.pages,
      ...shareMemory(this.types.length, options),
    };
    this.columns = fields.map(({ name, type }) => new ColumnWriter(name, type, this.settings));
    this.flat = this.columns.flatMap((column) => (column.items ? [column, column.items] : column));
    this.summaries = this.types.map(() => new Summary());
  }

  override beginFile(sink: ByteSink): void {
    super.beginFile(sink);
    this.summaries = this.types.map(() => new Summary());
    this.stripes = [];
    this.stripeStatistics = [];
  }

  /** Appends a stripe that is already encoded, with this file's schema and compression. */
  async writeEncoded(
    stripe: orc.StripeInformation,
    summaries: Summary[],
    buffers: AsyncIterable<Uint8Array>,
  ): Promise<void> {
    await this.endRowGroup();
    this.addStripe(stripe, summaries);
    for await (const buffer of buffers) await this.emit(buffer);
  }

  async finish(): Promise<void> {
    await this.endRowGroup();
    const { compression, blockBytes } = this.settings;
    const numberOfRows = sumBy(this.stripes, (stripe) => stripe.numberOfRows!);
    const metadata = this.store(orc.Metadata.encode({ stripes: this.stripeStatistics }));
    const footer = this.store(
      orc.Footer.encode({
        headerLength: orc.MAGIC.length,
        contentLength: this.position,
        stripes: this.stripes,
        types: toTypes(this.fields),
        numberOfRows,
        statistics: this.describe(numberOfRows, this.summaries).map(orc.ColumnStatistics.encode),
        rowIndexStride: STRIDE,
        writer: orc.WRITER.SLUICE,
        calendar: orc.CALENDAR.PROLEPTIC_GREGORIAN,
        softwareVersion: 'Sluice',
      }),
    );
    await this.emitPages([...metadata.ranges, ...footer.ranges]);
    const postScript = orc.PostScript.encode({
      footerLength: footer.length,
      compression: COMPRESSIONS.indexOf(compression),
      compressionBlockSize: blockBytes,
      version: FILE_VERSION,
      metadataLength: metadata.length,
      writerVersion: WRITER_VERSION,
      checksum: footer.checksum,
      metadataChecksum: metadata.checksum,
      magic: orc.MAGIC,
    });
    this.out.append(postScript);
    this.out.appendByte(postScript.length);
    await this.flush();
  }

  async getStatistics(): Promise<format.ColumnStatistics[]> {
    return this.columns.map((column) => {
      const at = this.flat.indexOf(column);
      const summary = this.summaries[at];
      return column.items ? {} : { nulls: summary.nulls, bounds: toBounds(summary, this.types[at]) };
    });
  }

  protected append(batch: Batch, from: number, to: number): void {
    for (let rows = this.rows; from < to;) {
      const count = Math.min(to - from, STRIDE - (rows % STRIDE));
      this.columns.forEach((column, index) => column.write(batch.columns[index], from, from + count));
      from += count;
      rows += count;
      if (rows % STRIDE === 0) for (const column of this.flat) column.endGroup();
    }
  }

  protected override isGroupFull(heldBytes: number): boolean {
    return super.isGroupFull(heldBytes + sumBy(this.flat, ({ encoder }) => encoder.heldBytes));
  }

  protected async endRowGroup(): Promise<void> {
    const { rows, flat } = this;
    if (rows === 0) return;
    if (rows % STRIDE > 0) for (const column of flat) column.endGroup();
    const own = flat.map((column) => column.finishStripe());
    const parts = [this.finishRoot(), ...own];
    const indexes = parts.map(({ index }, column) => ({ column, stream: index }));
    const data = parts.flatMap(({ streams }, column) => streams.map((stream) => ({ column, stream })));
    const all = [...indexes, ...data];
    const footer = this.store(
      orc.StripeFooter.encode({
        streams: all.map(({ column, stream: { kind, length, checksum } }) => ({
          kind,
          column,
          length,
          checksum,
        })),
        columns: parts.map(({ encoding }) => encoding),
        writerTimezone: 'UTC',
      }),
    );
    const [indexLength, dataLength] = [indexes, data].map((some) =>
      sumBy(some, ({ stream }) => stream.length),
    );
    this.addStripe(
      { indexLength, dataLength, footerLength: footer.length, numberOfRows: rows, checksum: footer.checksum },
      own.map(({ summary }) => summary),
    );
    await this.emitPages([...all.flatMap(({ stream }) => stream.ranges), ...footer.ranges]);
    for (const column of flat) column.clear();
  }

  /** The struct that holds the columns has no streams, but readers expect its index. */
  private finishRoot(): Omit<StripePart, 'summary'> {
    const entries = Array.from({ length: Math.ceil(this.rows / STRIDE) }, (_, group) => ({
      statistics: this.describe(Math.min(STRIDE, this.rows - group * STRIDE), [])[0],
    }));
    const index = this.store(orc.RowIndex.encode({ entries }));
    return { encoding: { kind: orc.ENCODING.DIRECT }, index, streams: [] };
  }

  private addStripe(stripe: orc.StripeInformation, summaries: Summary[]): void {
    this.stripes.push({ ...stripe, offset: this.position });
    const columns = this.describe(stripe.numberOfRows!, summaries);
    // The copy lets go of the library's larger buffer.
    this.stripeStatistics.push(new Uint8Array(orc.StripeStatistics.encode({ columns })));
    summaries.forEach((summary, at) => this.summaries[at].merge(summary));
  }

  private describe(rows: number, summaries: Summary[]): orc.ColumnStatistics[] {
    const root = { numberOfValues: rows, hasNull: false };
    return [root, ...summaries.map((summary, at) => toStatistics(summary, this.types[at]))];
  }

  /** Messages are compressed as streams are. */
  private store(encoded: Uint8Array): StreamWriter {
    const stream = new StreamWriter(orc.STREAM.ROW_INDEX, this.settings);
    stream.append(encoded);
    return stream;
  }
}
