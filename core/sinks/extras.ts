import type { Batch } from '../batch/batch.ts';
import { openDataFile, type RowWriter } from '../dataset/data-file.ts';
import { quarantineKey } from '../dataset/log.ts';
import type { NewFile } from '../dataset/record.ts';
import type { Staged, Store } from '../store/store.ts';
import type { Rejection } from './sink.ts';

// Not `part-*.parquet`, which a reader's glob over the whole directory would take for data.
const QUARANTINE_FILE = { suffix: '.pq', format: { name: 'parquet', codec: 'snappy' } } as const;

export interface ExtrasPlace {
  store: Store;
  run: string;
  split: number;
}

/** Stages the files of a split that are not data: its rejected rows, and those of the source's checkpoint. */
export function openExtras({ store, run, split }: ExtrasPlace) {
  const attached: NewFile[] = [];
  const quarantines: Partial<Record<Rejection, RowWriter<NewFile[]>>> = {};
  return {
    quarantine(batch: Batch, kind: Rejection): Promise<void> {
      const stem = quarantineKey(run, `${kind}-${split}`);
      quarantines[kind] ??= openDataFile({ ...QUARANTINE_FILE, store, run, stem, fields: batch.fields });
      return quarantines[kind].write(batch);
    },
    async attach(key: string, bytes: Uint8Array): Promise<Staged> {
      const upload = await store.stage(key, run);
      await upload.write(bytes);
      const staged = await upload.finish();
      attached.push({ ...staged, rows: 0 });
      return staged;
    },
    async finish(): Promise<NewFile[]> {
      const rejected = await Promise.all(Object.values(quarantines).map((file) => file.finish()));
      return [...rejected.flat(), ...attached];
    },
    async discard(): Promise<void> {
      const rejected = Object.values(quarantines).map((file) => file.discard());
      await Promise.allSettled([...rejected, ...attached.map((file) => store.discard(file))]);
    },
  };
}
