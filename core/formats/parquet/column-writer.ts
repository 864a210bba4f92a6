import { crc32 } from 'node:zlib';
import type { Encoding } from 'hyparquet';
import type { SchemaElement } from 'hyparquet-writer';
import type { Column } from '../../batch/column.ts';
import { type Field, getScalar } from '../../batch/types.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { quoted } from '../../support/errors.ts';
import { appendVarint } from '../binary.ts';
import { type BlockCodec, MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { CompressionPause } from '../columnar/compression-pause.ts';
import { Dictionary, FEWEST_REPEATS, FEWEST_TRIAL_VALUES, TRIAL_VALUES } from '../columnar/dictionary.ts';
import { bitWidth, writeHybrid, writePlain, writeRun } from './encode.ts';
import { type ChunkThrift, thriftBytes } from './footer.ts';
import { CompressionCodecs, Encodings, PageTypes, ParquetTypes } from './hyparquet.ts';
import { LIST_VALUE_LEVEL, PageBuffer } from './page-buffer.ts';
import { schemaPath } from './schema.ts';
import { scratchInts } from '../columnar/scratch.ts';
import { compressLongs, storeAsLiteral } from './snappy.ts';
import { Statistics } from './statistics.ts';

const PAGE_LEVELS = 32_768;
/** Values that come only in runs shorter than this, as sorted keys do, soon fill a dictionary, and compress well without. */
const SHORTEST_USEFUL_RUN = 8;

const SNAPPY = CompressionCodecs.indexOf('SNAPPY');
const SMALLEST_SKIPPED = 16_384;

const page = new ByteBuffer();
const scratch = scratchInts();

/** What the columns of one file share. */
export interface ChunkSettings {
  codec: BlockCodec;
  codecId: number;
  legacy: boolean;
  /** The finished pages of all columns, in the order that they were finished. */
  pages: ByteBuffer;
  pageBytes: number;
  dictionaryBytes: number;
}

export interface Chunk {
  metadata: ChunkThrift;
  /** Where the chunk's pages lie among all pages, in file order. */
  pages: [start: number, end: number][];
}

/** Turns one column into a chunk of version 1 data pages per row group. */
export class ColumnWriter {
  private readonly settings: ChunkSettings;
  private readonly path: SchemaElement[];
  readonly element: SchemaElement;
  private readonly isList: boolean;
  private readonly pending: PageBuffer;
  private readonly dictionary: Dictionary;
  private chunk = new ChunkState();
  private readonly pause = new CompressionPause();

  constructor(field: Field, settings: ChunkSettings) {
    this.settings = settings;
    this.path = schemaPath(field, settings.legacy);
    this.element = this.path[this.path.length - 1];
    this.isList = field.type.kind === 'list';
    const stored = this.element.type === 'INT32' ? ({ kind: 'int32' } as const) : getScalar(field.type);
    this.pending = new PageBuffer(stored);
    this.dictionary = new Dictionary(stored, settings.dictionaryBytes);
  }

  write(column: Column, from: number, to: number): void {
    const { pending } = this;
    pending.append(column, from, to);
    if (pending.definitions.length >= PAGE_LEVELS || pending.byteLength >= this.settings.pageBytes)
      this.writeDataPage(() => this.writeValues(false));
  }

  /** A page of rows, a byte of `valid` for each, whose `count` values the caller has numbered below `size` itself. */
  writeIndexPage(valid: Uint8Array, indexes: Int32Array, count: number, size: number): void {
    this.pending.definitions.append(valid);
    this.pending.count = count;
    this.writeDataPage(() => (count > 0 ? writeIndexes(indexes, count, size) : 'PLAIN'));
  }

  /** Ends a chunk that has only such pages. */
  finishIndexedChunk(entries: Column, size: number): Chunk {
    this.pending.append(entries, 0, size);
    const chunk = this.endChunk(this.pending.values, size);
    this.pending.clear();
    return chunk;
  }

  finishChunk(): Chunk {
    if (this.pending.definitions.length > 0) this.writeDataPage(() => this.writeValues(true));
    return this.endChunk(this.dictionary.entries, this.dictionary.size);
  }

  private endChunk(entries: Column, size: number): Chunk {
    const { chunk, dictionary, element } = this;
    const dataBytes = chunk.compressedBytes;
    if (size > 0) {
      chunk.statistics.include(entries, size);
      page.length = 0;
      writePlain(page, entries, size, element);
      const header = { field_1: size, field_2: Encodings.indexOf('PLAIN_DICTIONARY') };
      chunk.pages.unshift(this.storePage({ field_7: header }));
    }
    const metadata: ChunkThrift = {
      field_1: ParquetTypes.findIndex((type) => type === element.type),
      field_2: [...chunk.encodings].map((encoding) => Encodings.indexOf(encoding)),
      field_3: this.path.map(({ name }) => name),
      field_4: this.settings.codecId,
      field_5: BigInt(chunk.levels),
      field_6: BigInt(chunk.uncompressedBytes),
      field_7: BigInt(chunk.compressedBytes),
      field_9: BigInt(chunk.compressedBytes - dataBytes),
      field_11: size > 0 ? 0n : undefined,
      field_12: chunk.statistics.toThrift(element),
    };
    dictionary.clear();
    this.chunk = new ChunkState();
    return { metadata, pages: chunk.pages };
  }

  private writeDataPage(writeValues: () => Encoding): void {
    const { pending, chunk } = this;
    const levels = pending.definitions.length;
    page.length = 0;
    if (this.isList) {
      writeLevels(pending.repetitions, 1);
      writeLevels(pending.definitions, LIST_VALUE_LEVEL);
    } else if (this.element.repetition_type === 'OPTIONAL') {
      writeLevels(pending.definitions, 1, pending.count === levels ? 1 : pending.count === 0 ? 0 : undefined);
    }
    const encoding = writeValues();
    const rle = Encodings.indexOf('RLE');
    const header = { field_1: levels, field_2: Encodings.indexOf(encoding), field_3: rle, field_4: rle };
    chunk.pages.push(this.storePage({ field_5: header }, encoding));
    chunk.encodings.add(encoding);
    chunk.levels += levels;
    chunk.statistics.nulls += levels - pending.count;
    pending.clear();
  }

  private writeValues(isLast: boolean): Encoding {
    const { values, count } = this.pending;
    const { chunk, dictionary } = this;
    if (chunk.usesDictionary && count > 0 && this.element.type !== 'BOOLEAN') {
      const indexes = scratch(count);
      const sizeBefore = dictionary.size;
      if (this.lookUp(indexes, isLast)) return writeIndexes(indexes, count, dictionary.size);
      // Earlier pages keep their entries; the rest of the chunk goes without.
      dictionary.size = sizeBefore;
      chunk.usesDictionary = false;
    }
    chunk.statistics.include(values, count);
    writePlain(page, values, count, this.element);
    return 'PLAIN';
  }

  /** False where the dictionary is full, or its first values show that it would not pay. */
  private lookUp(indexes: Int32Array, isLast: boolean): boolean {
    const { values, count } = this.pending;
    const { dictionary } = this;
    const trial = dictionary.size === 0 ? Math.min(count, TRIAL_VALUES) : 0;
    if (!dictionary.lookUp(values, 0, trial, indexes)) return false;
    if (trial >= FEWEST_TRIAL_VALUES || (isLast && trial > 0)) {
      if (trial - dictionary.size < trial * FEWEST_REPEATS) return false;
      const hasShortRuns = values.width > 0 && dictionary.size * SHORTEST_USEFUL_RUN > TRIAL_VALUES;
      if (hasShortRuns && neverFalls(indexes, trial)) return false;
    }
    return dictionary.lookUp(values, trial, count, indexes);
  }

  private compress(encoding: Encoding | undefined): Uint8Array[] {
    const { codec, codecId } = this.settings;
    const bytes = page.contents();
    if (!encoding || codecId !== SNAPPY || bytes.length < SMALLEST_SKIPPED) return [codec.compress(bytes)];
    const { count } = this.pending;
    const isLongs = encoding === 'PLAIN' && this.element.type === 'INT64' && count * 16 > bytes.length;
    const longs = isLongs && compressLongs(page, count);
    if (longs) return longs;
    const compressed = this.pause.compress(codec, bytes);
    return compressed ? [compressed] : storeAsLiteral(bytes);
  }

  /** `encoding` is that of a data page's values. */
  private storePage(typeHeader: object, encoding?: Encoding): [number, number] {
    const { pages } = this.settings;
    if (page.length > MAX_BLOCK_BYTES) throw tooLarge(`A value of column ${quoted(this.path[0].name)}`);
    const body = this.compress(encoding);
    const header = thriftBytes({
      field_1: PageTypes.indexOf(encoding ? 'DATA_PAGE' : 'DICTIONARY_PAGE'),
      field_2: page.length,
      field_3: body.reduce((sum, part) => sum + part.length, 0),
      field_4: body.reduce((sum, part) => crc32(part, sum), 0) | 0,
      ...typeHeader,
    });
    const start = pages.length;
    pages.append(header);
    for (const part of body) pages.append(part);
    this.chunk.uncompressedBytes += header.length + page.length;
    this.chunk.compressedBytes += pages.length - start;
    return [start, pages.length];
  }
}

class ChunkState {
  readonly pages: Chunk['pages'] = [];
  readonly encodings = new Set<Encoding>(['RLE']);
  readonly statistics = new Statistics();
  usesDictionary = true;
  levels = 0;
  uncompressedBytes = 0;
  compressedBytes = 0;
}

function neverFalls(indexes: Int32Array, count: number): boolean {
  for (let at = 1; at < count; at++) if (indexes[at] < indexes[at - 1]) return false;
  return true;
}

function writeIndexes(indexes: Int32Array, count: number, size: number): Encoding {
  const width = Math.max(1, bitWidth(size - 1));
  appendVarint(page, width);
  writeHybrid(page, indexes, count, width);
  return 'PLAIN_DICTIONARY';
}

/** `only` is the level of every entry, where the caller knows that there is just one. */
function writeLevels(levels: ByteBuffer, maxLevel: number, only?: number): void {
  const lengthAt = page.length;
  page.reserve(4);
  page.length += 4;
  if (only === undefined) {
    const widened = scratch(levels.length);
    widened.set(levels.contents());
    writeHybrid(page, widened, levels.length, bitWidth(maxLevel));
  } else {
    writeRun(page, only, levels.length, bitWidth(maxLevel));
  }
  page.view.setInt32(lengthAt, page.length - lengthAt - 4, true);
}
