import type { Batch } from '../batch/batch.ts';
import type { NewFile } from '../dataset/record.ts';
import type { BatchWriter } from '../formats/format.ts';
import type { KeptRows } from '../formats/parquet/drop-rows.ts';
import type { RowGroup } from '../formats/parquet/row-groups.ts';
import type { ParquetWriter } from '../formats/parquet/writer.ts';
import { loadFormat } from '../formats/registry.ts';
import type { Store, Upload } from '../store/store.ts';
import { partStem, type RowWriter } from '../dataset/data-file.ts';
import { joinRanges, rangeOf, rankOf, type RankRange, toKeyRange } from '../dataset/ranks.ts';
import type { OutputPlan } from './output-plan.ts';

export interface OutputPlace {
  directory: string;
  index: number;
  /** How many files are open at once. */
  sharers?: number;
  /** Where files that follow each other leave their writers, whose buffers would cost a small file more than its rows. */
  idleWriters?: ParquetWriter[];
}

/** A staged data file that is begun with its first row, records its range of keys, and can take whole row groups. */
export class OutputFile implements RowWriter<NewFile[]> {
  private readonly store: Store;
  private readonly plan: OutputPlan;
  private readonly place: OutputPlace;
  /** The first key column's place in the file, if it has one. */
  private readonly key: number;
  private upload: Upload | undefined;
  private writer: BatchWriter | undefined;
  private parquet: ParquetWriter | undefined;
  private rows = 0;
  private range: RankRange | undefined;
  private rangeIsKnown = true;

  constructor(store: Store, plan: OutputPlan, place: OutputPlace) {
    this.store = store;
    this.plan = plan;
    this.place = place;
    const { mergeKey, layout } = plan;
    this.key = layout.fields.findIndex(({ name }) => name === mergeKey?.[0]);
  }

  /** Stages the file, even if no row comes. */
  async open(): Promise<BatchWriter> {
    if (this.writer) return this.writer;
    const { layout, run, runInNames } = this.plan;
    const { format, fields } = layout;
    const { directory, index, sharers, idleWriters } = this.place;
    const encoder = await loadFormat(format.name);
    this.upload = await this.store.stage(
      partStem(directory, index, runInNames) + encoder.suffix(format.codec),
      run,
    );
    if (format.name !== 'parquet')
      return (this.writer = await encoder.openWriter(format, fields, this.upload));
    this.parquet = idleWriters?.pop();
    this.parquet?.beginFile(this.upload);
    if (this.parquet) return (this.writer = this.parquet);
    const { openParquetWriter } = await import('../formats/parquet/writer.ts');
    return (this.writer = this.parquet = await openParquetWriter(format, fields, this.upload, { sharers }));
  }

  /** The batch has the layout's columns. */
  async write(batch: Batch): Promise<void> {
    if (batch.rows === 0) return;
    this.rows += batch.rows;
    if (this.key >= 0) this.range = joinRanges(this.range, rangeOf(batch.columns[this.key], batch.rows));
    await (this.writer ?? (await this.open())).write(batch);
  }

  /** Takes what a row group keeps. False, with no row written, where its encoding does not suit this file. */
  async copy(group: RowGroup, kept: KeptRows): Promise<boolean> {
    await this.open();
    if (!this.parquet || !(await group.copyTo(this.parquet, kept))) return false;
    this.rows += kept.rows;
    const bounds = this.key >= 0 && group.bounds(this.plan.layout.fields[this.key].name);
    if (bounds) this.range = joinRanges(this.range, { min: rankOf(bounds.min), max: rankOf(bounds.max) });
    else this.rangeIsKnown = false;
    return true;
  }

  async finish(): Promise<NewFile[]> {
    await this.writer?.finish();
    if (this.parquet) this.place.idleWriters?.push(this.parquet);
    // Its memory may go now; the upload is kept for `discard`.
    this.writer = this.parquet = undefined;
    if (!this.upload) return [];
    const range = this.rangeIsKnown ? this.range : undefined;
    const keyRange = range && toKeyRange(this.plan.layout.fields[this.key], range);
    return [{ ...(await this.upload.finish()), rows: this.rows, keyRange }];
  }

  async discard(): Promise<void> {
    await this.upload?.discard();
  }
}
