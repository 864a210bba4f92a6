import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { Column } from '../../batch/column.ts';
import type { ColumnType } from '../../batch/types.ts';
import { quoted } from '../../support/errors.ts';
import { ValueBuffer } from '../columnar/value-buffer.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { createEncoder, type Encoder } from './encoders.ts';
import { type ColumnEncoding, RowIndex, STREAM } from './messages.ts';
import { Summary, toStatistics } from './statistics.ts';
import { BitWriter, type StreamSettings, StreamWriter } from './stream-writer.ts';
import { StringEncoder } from './string-encoder.ts';

export interface ColumnSettings extends StreamSettings {
  pageBytes: number;
  dictionaryBytes: number;
}

/** A column's part of a stripe. Its streams are good until the column is cleared. */
export interface StripePart {
  encoding: ColumnEncoding;
  index: StreamWriter;
  streams: StreamWriter[];
  summary: Summary;
}

const lengths = new Column({ kind: 'int32' }, 0);

/** One column of the file's tree. A list's elements are a column of their own. */
export class ColumnWriter {
  readonly items: ColumnWriter | undefined;
  readonly encoder: Encoder;
  private readonly pending: ValueBuffer;
  private readonly valid = new ByteBuffer();
  private readonly present: BitWriter;
  private readonly index: StreamWriter;
  private groups: Summary[] = [];
  private group = new Summary();

  constructor(
    private readonly name: string,
    private readonly type: ColumnType,
    private readonly settings: ColumnSettings,
  ) {
    this.items = type.kind === 'list' ? new ColumnWriter(name, type.element, settings) : undefined;
    this.pending = new ValueBuffer(type.kind === 'list' ? { kind: 'int32' } : type);
    this.present = new BitWriter(STREAM.PRESENT, settings);
    this.index = new StreamWriter(STREAM.ROW_INDEX, settings);
    this.encoder =
      this.pending.values.width > 0
        ? createEncoder(name, type, settings)
        : new StringEncoder(settings, type.kind === 'string' ? settings.dictionaryBytes : undefined);
  }

  write(column: Column, from: number, to: number): void {
    const { pending, valid } = this;
    valid.append(column.valid, from, to);
    if (column.items) {
      const { offsets } = column;
      lengths.reserveRows(to);
      lengths.valid.set(column.valid.subarray(from, to), from);
      for (let row = from; row < to; row++) lengths.words[row] = offsets[row + 1] - offsets[row];
      this.items!.write(column.items, offsets[from], offsets[to]);
    }
    pending.appendValues(column.items ? lengths : column, from, to);
    if (pending.values.byteLength(pending.count) + valid.length >= this.settings.pageBytes) this.encode();
  }

  endGroup(): void {
    this.encode();
    this.present.endGroup();
    for (const stream of this.encoder.streams) stream.endGroup();
    this.groups.push(this.group);
    this.group = new Summary();
  }

  /** Follows the end of the last row group. */
  finishStripe(): StripePart {
    const summary = new Summary();
    for (const group of this.groups) summary.merge(group);
    const { encoding, indexed: own, dictionary = [] } = this.encoder.finishStripe();
    for (const stream of [this.present, ...own]) if (stream instanceof BitWriter) stream.finish();
    const indexed = summary.nulls > 0 ? [this.present, ...own] : own;
    const entries = this.groups.map((group, at) => ({
      positions: indexed.flatMap((stream) => stream.getPositions(at)),
      statistics: toStatistics(group, this.type),
    }));
    this.index.append(RowIndex.encode({ entries }));
    return { encoding, index: this.index, streams: [...indexed, ...dictionary], summary };
  }

  clear(): void {
    for (const stream of [this.present, this.index, ...this.encoder.streams]) stream.clear();
    this.groups = [];
  }

  private encode(): void {
    const { pending, valid, group } = this;
    const { values, count } = pending;
    if (values.byteLength(count) > MAX_BLOCK_BYTES) throw tooLarge(`A value of column ${quoted(this.name)}`);
    this.present.appendBits(valid.bytes, valid.length, count === valid.length);
    if (count > 0) this.encoder.write(values, count, group);
    group.count += count;
    group.nulls += valid.length - count;
    pending.count = valid.length = 0;
  }
}
