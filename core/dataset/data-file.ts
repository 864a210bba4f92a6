import type { Batch } from '../batch/batch.ts';
import type { Field } from '../batch/types.ts';
import type { NewFile } from './record.ts';
import type { BatchWriter, FileFormat } from '../formats/format.ts';
import { loadFormat } from '../formats/registry.ts';
import { isOnS3 } from '../store/location.ts';
import type { Store, Upload } from '../store/store.ts';

/** Takes batches, and ends with either `finish` or `discard`. */
export interface RowWriter<Result> {
  write(batch: Batch): Promise<void>;
  finish(): Promise<Result>;
  /** Leaves no trace, even after `finish`. Never fails. */
  discard(): Promise<void>;
}

export interface FileSpec {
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
  /** An estimate, which shortens the wait for the end of an upload. */
  expectedRows?: number;
}

/** `directory` is empty or ends in `/`. A dataset's first files carry no run in their names. */
export function partStem(directory: string, index: number, run: string | undefined): string {
  return `${directory}part-m-${String(index).padStart(5, '0')}${run === undefined ? '' : `-${run}`}`;
}

/** Encodes batches into one staged file, which is begun with the first row. */
export function openDataFile({
  store,
  run,
  stem,
  format,
  fields,
  suffix,
  keepEmpty,
  expectedRows,
}: FileSpec): RowWriter<NewFile[]> {
  let upload: Upload | undefined;
  let writer: BatchWriter | undefined;
  let rows = 0;
  const begin = async (): Promise<BatchWriter> => {
    const encoder = await loadFormat(format.name);
    upload = await store.stage(stem + (suffix ?? encoder.suffix(format.codec)), run);
    return encoder.openWriter(format, fields, upload, isOnS3(store.location) ? expectedRows : undefined);
  };
  return {
    async write(batch) {
      if (batch.rows === 0) return;
      rows += batch.rows;
      await (writer ??= await begin()).write(batch);
    },
    async finish() {
      if (keepEmpty) writer ??= await begin();
      await writer?.finish();
      return upload ? [{ ...(await upload.finish()), rows }] : [];
    },
    discard: async () => upload?.discard(),
  };
}
