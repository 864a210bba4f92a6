import type { Encoding } from 'hyparquet';
import { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { SluiceError } from '../../support/errors.ts';
import { SLACK } from '../../batch/ops/copy-bytes.ts';
import { Cursor } from '../binary.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { checkUtf8 } from '../stored-values.ts';
import type { ChunkStream, PageHeader } from './chunk-stream.ts';
import {
  expandAlp,
  expandBitPacked,
  expandDelta,
  expandDeltaBytes,
  expandStreams,
  HybridDecoder,
} from './decode.ts';
import { bitWidth } from './encode.ts';
import { Encodings, PageTypes } from './hyparquet.ts';
import { deltaLengthPieces, deltaPieces, indexPieces, splitPieces } from './large-encodings.ts';
import { LargePage } from './large-page.ts';
import type { PageCodec } from './page-codecs.ts';
import { PieceReader } from './piece-reader.ts';
import { spread } from '../columnar/gather.ts';
import { scratchInts } from '../columnar/scratch.ts';
import type { StoredLeaf } from './stored-columns.ts';
import { dictionaryDecoder, plainBooleanDecoder, plainDecoder } from './value-decoders.ts';
import type { ValueDecoder } from './value-decoders.ts';

type DataPageHeader = NonNullable<PageHeader['field_5']>;

/** How often a large page of split bytes is read, at most. */
const MOST_PASSES = 16;

const definitionScratch = scratchInts();

/** The rows of one column in a row group. */
export interface ColumnReader {
  /** How many rows `read` can give before the next `load`. */
  readonly available: number;
  /** About how many bytes of strings each of those rows adds. */
  readonly rowBytes: number;
  readonly isAtEnd: boolean;
  load(): Promise<void>;
  read(into: Column, at: number, count: number): void;
}

/** Wraps a decoder of values as stored, so that it gives values of the column's own type. */
export function converting(column: StoredLeaf, decode: ValueDecoder, stored: Column): ValueDecoder {
  const { convert, type } = column;
  if (convert) {
    return (into, at, count) => {
      stored.reserveRows(count);
      decode(stored, 0, count);
      for (let row = 0; row < count; row++) convert(stored, row, into, at + row);
    };
  }
  if (type.kind !== 'string') return decode;
  return (into, at, count) => {
    decode(into, at, count);
    checkUtf8(into, at, at + count);
  };
}

/** Steps through the data pages of one column chunk, and has the decoders of the current one. */
export class PageReader {
  /** The levels of this page that are not yet read. */
  available = 0;
  /** About how many bytes a value of this page takes once decoded, where values vary in length. */
  rowBytes = 0;
  repetitions: HybridDecoder | undefined;
  definitions: HybridDecoder | undefined;
  values: ValueDecoder = () => {};
  /** Has no entries until its page has been read. */
  dictionary: { entries: Column; size: number; longest: number };
  /** Set before the first page, it makes `values` give unchecked indexes into the dictionary. */
  givesIndexes = false;
  private readonly stored: Column;
  private readonly expanded = new ByteBuffer();
  private pageBytes = 0;
  private large: LargePage | undefined;
  private isLargeIndexed = false;

  constructor(
    readonly column: StoredLeaf,
    /** The levels that come after those available. */
    private later: number,
    private readonly stream: ChunkStream,
    private readonly codec: PageCodec,
    /** The decompressed bytes that the columns of a row group hold between them, and each one's fair share. */
    private readonly holdings: { bytes: number; share: number },
  ) {
    this.stored = new Column(column.storedType, 0);
    this.dictionary = { entries: this.stored, size: 0, longest: 0 };
  }

  get isAtEnd(): boolean {
    return this.available + this.later === 0;
  }

  async load(): Promise<void> {
    while (this.available === 0) await (this.large ? this.nextWindow(this.large) : this.nextPage());
  }

  /** Only for a column that is no list. */
  read(into: Column, at: number, count: number): void {
    const { definitions } = this;
    const { valid } = into;
    this.available -= count;
    if (!definitions || definitions.skipRun(1, count)) {
      this.values(into, at, count);
      valid.fill(1, at, at + count);
      return;
    }
    const levels = definitionScratch(count);
    definitions.read(levels, 0, count);
    let present = 0;
    for (let row = 0; row < count; row++) present += levels[row] & 1;
    if (present > 0) this.values(into, at, present);
    for (let row = 0; row < count; row++) valid[at + row] = levels[row] & 1;
    spread(into, at, count, present);
  }

  private async nextPage(): Promise<void> {
    const header = await this.stream.nextHeader();
    const { field_1: type, field_2: size, field_5: v1 } = header;
    this.holdings.bytes -= this.pageBytes;
    this.pageBytes = 0;
    if (v1 && this.needsWindows(size, v1)) return this.openLargePage(header, v1);
    const body = await this.stream.takeBody(header);
    this.hold(size);
    if (PageTypes[type] === 'DICTIONARY_PAGE') await this.readDictionary(header, body);
    else if (PageTypes[type] !== 'INDEX_PAGE') await this.openDataPage(header, body);
  }

  private needsWindows(bytes: number, { field_1: count, field_2: code }: DataPageHeader): boolean {
    const { size, storedType, element } = this.column;
    const { share } = this.holdings;
    if (!this.codec.stream || this.givesIndexes || storedType.kind === 'boolean') return false;
    switch (Encodings[code]) {
      case 'PLAIN':
      case 'PLAIN_DICTIONARY':
      case 'RLE_DICTIONARY':
        return bytes > share;
      case 'BYTE_STREAM_SPLIT':
        return size > 0 && bytes > share;
      // Deltas may take next to no room until they are expanded.
      case 'DELTA_BINARY_PACKED':
        return (element.type === 'INT32' || element.type === 'INT64') && count * size > share;
      case 'DELTA_LENGTH_BYTE_ARRAY':
        return size === 0 && bytes + count * 4 > share;
      default:
        return false;
    }
  }

  private async openLargePage(header: PageHeader, v1: DataPageHeader): Promise<void> {
    const { column, stream } = this;
    const count = this.countLevels(v1.field_1);
    const open = (body: ByteSource) =>
      new PieceReader(this.codec.stream!(body, header.field_2), header.field_2);
    const fetchAgain = stream.markBody(header);
    const page = open(stream.openBody(header));
    const levels = async (maxLevel: number, encoding: number) => {
      if (maxLevel === 0) return undefined;
      if (Encodings[encoding] !== 'RLE') throw unsupported(Encodings[encoding]);
      return new HybridDecoder(await page.takeCounted(), bitWidth(maxLevel));
    };
    this.repetitions = await levels(column.repetition, v1.field_4);
    this.definitions = await levels(column.definition, v1.field_3);
    await page.fill(1);
    // A page of only NULLs may have no bytes for values at all.
    const encoding = page.buffered === 0 ? 'PLAIN' : Encodings[v1.field_2];
    let pieces: AsyncIterator<Uint8Array> | undefined;
    this.isLargeIndexed = encoding === 'PLAIN_DICTIONARY' || encoding === 'RLE_DICTIONARY';
    if (this.isLargeIndexed) pieces = indexPieces(page, count);
    if (encoding === 'DELTA_BINARY_PACKED') pieces = deltaPieces(page, column.size / 4, count);
    if (encoding === 'DELTA_LENGTH_BYTE_ARRAY') pieces = deltaLengthPieces(page, count);
    if (encoding === 'BYTE_STREAM_SPLIT') {
      const held = Math.max(this.holdings.share, header.field_2 / MOST_PASSES);
      this.hold(held);
      pieces = splitPieces(page, column.size, held, () => open(fetchAgain()));
    }
    this.large = new LargePage(pieces ? new PieceReader(pieces) : page, count);
  }

  private async nextWindow(page: LargePage): Promise<void> {
    const { source, levels } = await page.next(this.isLargeIndexed ? 4 : this.column.size);
    if (page.levels === 0) this.large = undefined;
    this.available = levels;
    this.later -= levels;
    this.values = this.isLargeIndexed ? this.lookUp(plainIndexes(source)) : this.plain(source);
  }

  private lookUp(indexes: Pick<HybridDecoder, 'read'>): ValueDecoder {
    const { entries, size, longest } = this.dictionary;
    this.rowBytes = longest;
    return dictionaryDecoder(indexes, entries, size);
  }

  private countLevels(claimed = -1): number {
    if (!(claimed >= 0 && claimed <= this.later)) throw new Error('a page has a wrong header');
    return claimed;
  }

  private hold(bytes: number): void {
    this.pageBytes += bytes;
    this.holdings.bytes += bytes;
    if (this.holdings.bytes > MAX_BLOCK_BYTES + this.pageBytes) throw tooLarge("A row's share of pages");
  }

  private async decompress(body: Buffer, size: number): Promise<Cursor> {
    const bytes = size === 0 ? body.subarray(0, 0) : await this.codec.decompress(body, size);
    if (bytes.length !== size) throw new Error('a page is shorter than its header says');
    return new Cursor(bytes);
  }

  private async readDictionary({ field_2: bytes, field_7: header }: PageHeader, body: Buffer): Promise<void> {
    const { column } = this;
    const source = await this.decompress(body, bytes);
    const size = header?.field_1 ?? -1;
    if (this.dictionary.size > 0 || !(size >= 0 && size * (column.size || 4) <= source.end))
      throw new Error('a dictionary has a wrong header');
    const entries = new Column(column.type, size);
    this.plain(source)(entries, 0, size);
    let longest = 0;
    if (entries.width === 0) {
      const { offsets } = entries;
      entries.reserveBytes(offsets[size] + SLACK);
      for (let row = 0; row < size; row++) longest = Math.max(longest, offsets[row + 1] - offsets[row]);
    }
    this.dictionary = { entries, size, longest };
    // It is held for as long as the chunk is read.
    this.pageBytes = 0;
  }

  private async openDataPage(
    { field_2: size, field_5: v1, field_8: v2 }: PageHeader,
    body: Buffer,
  ): Promise<void> {
    const count = this.countLevels((v2 ?? v1)?.field_1);
    const encoding = (v2 ? v2.field_4 : v1?.field_2) ?? -1;
    let source = v2 ? new Cursor(body) : await this.decompress(body, size);
    const levels = (maxLevel: number, v2Length = 0, v1Encoding = -1) => {
      if (maxLevel === 0) return void source.skip(v2Length);
      const width = bitWidth(maxLevel);
      if (v2) return new HybridDecoder(new Cursor(source.take(v2Length)), width);
      if (Encodings[v1Encoding] === 'RLE') return new HybridDecoder(counted(source), width);
      if (Encodings[v1Encoding] !== 'BIT_PACKED') throw unsupported(Encodings[v1Encoding]);
      return new HybridDecoder(expandBitPacked(source, width, count), width);
    };
    this.repetitions = levels(this.column.repetition, v2?.field_6, v1?.field_4);
    this.definitions = levels(this.column.definition, v2?.field_5, v1?.field_3);
    // Version 2 leaves the levels out of the compression.
    if (v2 && v2.field_7 !== false)
      source = await this.decompress(body.subarray(source.at), size - source.at);
    this.available = count;
    this.later -= count;
    // A page of only NULLs may have no bytes for values at all.
    this.values =
      source.at === source.end ? this.plain(source) : this.valueDecoder(source, Encodings[encoding]);
  }

  private valueDecoder(source: Cursor, encoding: Encoding): ValueDecoder {
    const { expanded, available } = this;
    const { size, storedType, element } = this.column;
    if (encoding === 'PLAIN_DICTIONARY' || encoding === 'RLE_DICTIONARY') {
      const indexes = new HybridDecoder(source, source.bytes[source.skip(1)]);
      if (this.givesIndexes) return (into, at, count) => indexes.read(into.words, at, count);
      return this.lookUp(indexes);
    }
    if (this.givesIndexes) throw new Error('a page has an encoding that the footer does not list');
    if (encoding === 'PLAIN') return this.plain(source);
    if (encoding === 'RLE' && storedType.kind === 'boolean') {
      const bits = new HybridDecoder(counted(source), 1);
      return (into, at, count) => bits.read(into.words, at, count);
    }
    if (encoding === 'DELTA_BINARY_PACKED' && (element.type === 'INT32' || element.type === 'INT64')) {
      expandDelta(source, size / 4, available, expanded);
    } else if (/^DELTA_(LENGTH_)?BYTE_ARRAY$/.test(encoding) && storedType.kind === 'binary') {
      expandDeltaBytes(source, encoding === 'DELTA_BYTE_ARRAY', size > 0, available, expanded);
    } else if (encoding === 'BYTE_STREAM_SPLIT' && size > 0) {
      expandStreams(source, size, expanded);
    } else if (encoding === 'ALP' && (element.type === 'FLOAT' || element.type === 'DOUBLE')) {
      expandAlp(source, element.type, available, expanded);
    } else {
      throw unsupported(encoding);
    }
    this.hold(expanded.length);
    return this.plain(new Cursor(expanded.contents()));
  }

  private plain(source: Cursor): ValueDecoder {
    const { column } = this;
    if (column.storedType.kind === 'boolean') return plainBooleanDecoder(source);
    this.rowBytes = column.storedType.kind === 'binary' ? source.end / Math.max(1, this.available) : 0;
    return converting(column, plainDecoder(source, column.size), this.stored);
  }
}

function plainIndexes(source: Cursor): Pick<HybridDecoder, 'read'> {
  return { read: (into, at, count) => new Uint8Array(into.buffer).set(source.take(count * 4), at * 4) };
}

/** The bytes that follow their own length. */
function counted(source: Cursor): Cursor {
  return new Cursor(source.take(source.view.getInt32(source.skip(4), true)));
}

function unsupported(encoding: Encoding | undefined): Error {
  if (!encoding) return new Error('a page has an unknown encoding');
  const problem = `The encoding ${encoding} cannot be read.`;
  return new SluiceError('UNSUPPORTED', problem, 'Write the file with another.');
}
