import type { Batch } from '../batch/batch.ts';
import type { Field } from '../batch/types.ts';
import type { NewFile } from './record.ts';
import type { BatchWriter, FileFormat, KeptRows, RowGroup, WriterOptions } from '../formats/format.ts';
import { loadFormat } from '../formats/registry.ts';
import type { Store, Upload } from '../store/store.ts';

/** Takes batches, and ends with either `finish` or `discard`. */
export interface RowWriter<Result> {
  write(batch: Batch): Promise<void>;
  finish(): Promise<Result>;
  /** Leaves no trace, even after `finish`. Never fails. */
  discard(): Promise<void>;
}

export interface FileSpec extends WriterOptions {
  store: Store;
  /** The run that the upload belongs to. */
  run: string;
  /** The key without the format's suffix. */
  stem: string;
  format: FileFormat;
  fields: readonly Field[];
  /** In place of the format's own. */
  suffix?: string;
  /** Stages a file even if no row comes. */
  keepEmpty?: boolean;
  /** Where files that follow each other leave their writers, whose buffers would cost a small file more than its rows. */
  idleWriters?: BatchWriter[];
}

/** `directory` is empty or ends in `/`. A dataset's first files carry no run in their names. */
export function partStem(directory: string, index: number, run: string | undefined): string {
  return `${directory}part-m-${String(index).padStart(5, '0')}${run === undefined ? '' : `-${run}`}`;
}

export function openDataFile(spec: FileSpec): RowWriter<NewFile[]> {
  return new DataFileWriter(spec);
}

/** Encodes batches into one staged file, which is begun with the first row. */
export class DataFileWriter implements RowWriter<NewFile[]> {
  protected rows = 0;
  private upload: Upload | undefined;
  private writer: BatchWriter | undefined;

  constructor(protected readonly spec: FileSpec) {}

  async write(batch: Batch): Promise<void> {
    if (batch.rows === 0) return;
    this.rows += batch.rows;
    await (this.writer ?? (await this.open())).write(batch);
  }

  /** Takes what a row group keeps. False, with no row written, where its encoding does not suit this file. */
  async copy(group: RowGroup, kept: KeptRows): Promise<boolean> {
    const isCopied = await group.copyTo(await this.open(), kept);
    if (isCopied) this.rows += kept.rows;
    return isCopied;
  }

  async finish(): Promise<NewFile[]> {
    const writer = this.spec.keepEmpty ? await this.open() : this.writer;
    await writer?.finish();
    if (writer) await this.onEncoded?.(writer);
    if (writer?.beginFile) this.spec.idleWriters?.push(writer);
    // Its memory may go now; the upload is kept for `discard`.
    this.writer = undefined;
    return this.upload ? [{ ...(await this.upload.finish()), rows: this.rows }] : [];
  }

  async discard(): Promise<void> {
    await this.upload?.discard();
  }

  /** Sees the finished writer, before another file may get it. */
  protected onEncoded?(writer: BatchWriter): Promise<void>;

  protected async open(): Promise<BatchWriter> {
    if (this.writer) return this.writer;
    const { store, run, stem, suffix, format, fields, sharers, idleWriters } = this.spec;
    const encoder = await loadFormat(format.name);
    this.upload = await store.stage(stem + (suffix ?? encoder.suffix(format.codec)), run);
    const idle = idleWriters?.pop();
    idle?.beginFile?.(this.upload);
    const expectedRows = store.traits.isLocal ? undefined : this.spec.expectedRows;
    return (this.writer =
      idle ?? (await encoder.openWriter(format, fields, this.upload, { sharers, expectedRows })));
  }
}
