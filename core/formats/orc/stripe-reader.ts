import type { ByteSource } from '../../batch/bytes.ts';
import { sumBy } from '../../support/sum.ts';
import { holdIfSmall, LARGEST_WINDOW, WINDOW_BUDGET } from '../columnar/ranges.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { chooseIntegerDecoder, decodeBits, type RunDecoder } from './decode-runs.ts';
import { type ColumnEncoding, ENCODING, STREAM, StripeFooter } from './messages.ts';
import { RunReader } from './run-reader.ts';
import { type StoredStream, StreamReader } from './stream-reader.ts';
import { readMessage, type Stripe, type Tail } from './tail.ts';

const KB = 1024;
/** What all streams together hold once decompressed. */
const SHARE_BUDGET = 32 * KB * KB;
const SMALLEST_SHARE = 8 * KB;
const NO_STREAM = { start: 0, end: 0 };

const keyOf = (column: number, kind: number): string => `${column} ${kind}`;

/** The streams of some columns of one stripe. A stream that it lacks is an empty one. */
export class StripeReader {
  private readonly runs: { reader: RunReader; padding: number }[] = [];
  private readonly opened: StreamReader[] = [];
  private dictionaryBytes = 0;

  private constructor(
    /** That of the writer's clock. */
    readonly zone: string | undefined,
    private readonly encodings: ColumnEncoding[],
    private readonly stored: Map<string, StoredStream>,
    private readonly open: (stream: StoredStream) => StreamReader,
  ) {}

  static async open(
    file: ByteSource,
    { chunking }: Tail,
    stripe: Stripe,
    ids: ReadonlySet<number>,
  ): Promise<StripeReader> {
    const footerStart = stripe.end - (stripe.stated.footerLength ?? 0);
    const place = { start: footerStart, end: stripe.end };
    const footer = StripeFooter.decode(await readMessage(file, place, chunking, stripe.stated.checksum));
    const stored = new Map<string, StoredStream>();
    let end = stripe.start;
    for (const { kind = 0, column = 0, length = 0, checksum } of footer.streams ?? []) {
      end += length;
      if (kind < STREAM.ROW_INDEX && ids.has(column) && length > 0)
        stored.set(keyOf(column, kind), { start: end - length, end, checksum });
    }
    if (end !== footerStart) throw new Error("a stripe's streams do not add up to its size");
    const streams = [...stored.values()];
    const held = await holdIfSmall(file, streams);
    const total = sumBy(streams, sizeOf);
    const share = Math.max(SMALLEST_SHARE, Math.floor(SHARE_BUDGET / Math.max(1, streams.length)));
    // All streams reach their ends together, so each has a window in proportion to its size.
    const windowOf = (stream: StoredStream) =>
      Math.min(LARGEST_WINDOW, SMALLEST_SHARE + Math.floor((WINDOW_BUDGET * sizeOf(stream)) / (total + 1)));
    const open = (stream: StoredStream) =>
      new StreamReader(held ?? file, stream, held ? Infinity : windowOf(stream), share, chunking);
    return new StripeReader(footer.writerTimezone || undefined, footer.columns ?? [], stored, open);
  }

  /** Undefined for a column that has no dictionary. */
  getDictionarySize(column: number): number | undefined {
    const { kind, dictionarySize = 0 } = this.getEncoding(column);
    return kind === ENCODING.DICTIONARY || kind === ENCODING.DICTIONARY_V2 ? dictionarySize : undefined;
  }

  /** Dictionaries are held whole. */
  reserveDictionary(bytes: number): void {
    if ((this.dictionaryBytes += bytes) > MAX_BLOCK_BYTES)
      throw tooLarge("The sum of a stripe's dictionaries");
  }

  openBytes(column: number, kind: number): StreamReader {
    const stream = this.open(this.stored.get(keyOf(column, kind)) ?? NO_STREAM);
    this.opened.push(stream);
    return stream;
  }

  openRuns(column: number, kind: number, decode: RunDecoder): RunReader {
    const reader = new RunReader(this.openBytes(column, kind), decode);
    this.runs.push({ reader, padding: decode === decodeBits ? 7 : 0 });
    return reader;
  }

  openIntegers(column: number, kind: number, isSigned: boolean): RunReader {
    const isVersion2 = (this.getEncoding(column).kind ?? 0) >= ENCODING.DIRECT_V2;
    return this.openRuns(column, kind, chooseIntegerDecoder(isVersion2, isSigned));
  }

  /** Undefined where no value is NULL. */
  openPresent(column: number): RunReader | undefined {
    return this.stored.has(keyOf(column, STREAM.PRESENT))
      ? this.openRuns(column, STREAM.PRESENT, decodeBits)
      : undefined;
  }

  /** After the last row. Other writers' files have no checksums, so this is what shows most damage. */
  async requireEnd(): Promise<void> {
    for (const stream of this.opened) if (stream.hasMore) await stream.fill(1);
    if (
      this.opened.some(({ buffered }) => buffered > 0) ||
      this.runs.some(({ reader, padding }) => reader.held > padding)
    )
      throw new Error('a column has more values than its stripe has rows');
  }

  private getEncoding(column: number): ColumnEncoding {
    const encoding = this.encodings.at(column);
    if (!encoding || (encoding.kind ?? 0) > ENCODING.DICTIONARY_V2)
      throw new Error('a column has no known encoding');
    return encoding;
  }
}

function sizeOf({ start, end }: StoredStream): number {
  return end - start;
}
