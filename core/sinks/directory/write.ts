import type { Batch } from '../../batch/batch.ts';
import { createCaster } from '../../batch/ops/cast.ts';
import { indexOfField } from '../../batch/types.ts';
import { openDataFile, partStem, type RowWriter } from '../../dataset/data-file.ts';
import { quarantineKey } from '../../dataset/log.ts';
import type { NewFile } from '../../dataset/record.ts';
import type { Context } from '../../runner/context.ts';
import { openStore } from '../../store/registry.ts';
import type { Store } from '../../store/store.ts';
import { hasCode } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { SpillWriter } from '../../upsert/index.ts';
import type { SplitInfo, SplitWriter } from '../sink.ts';
import { createMisreadCheck } from './misread.ts';
import { throwIfMisfit } from './misfits.ts';
import type { TargetPlan, Written } from './target.ts';

// Not `part-*.parquet`, which a reader's glob over the whole directory would take for data.
const QUARANTINE_FILE = { suffix: '.pq', format: { name: 'parquet', codec: 'snappy' } } as const;

/** Casts a split's rows to the target's types, and writes them to a staged file or sets them aside for a shuffle. */
export async function openWriter(
  target: TargetPlan,
  split: SplitInfo,
  context: Context,
): Promise<SplitWriter<Written>> {
  const { incoming, fields, route, run, mergeKey = [] } = target;
  const store = await openStore(target.location);
  const [cast, check] = [createCaster(incoming, fields), createMisreadCheck(target)];
  const [incomingKey, storedKey] = [incoming, fields].map((all) =>
    mergeKey.map((name) => all[indexOfField(all, name)]),
  );
  const castKeys = createCaster(incomingKey, storedKey);
  const data =
    route.kind === 'direct'
      ? openOwnFile(store, target, route, split)
      : await (
          await import('../../upsert/index.ts')
        ).openSpill({ ...target, oldFiles: [] }, split.index, context);
  const attached: NewFile[] = [];
  let quarantine: RowWriter<NewFile[]> | undefined;
  let rows = 0;
  return {
    async write(batch: Batch) {
      try {
        await data.write(check(cast(batch)));
        rows += batch.rows;
      } catch (error) {
        if (hasCode(error, 'BAD_VALUE')) throwIfMisfit(target, batch);
        throw error;
      }
    },
    delete: (keys) => (data as SpillWriter).delete(castKeys(keys)),
    quarantine(batch) {
      const stem = quarantineKey(run, `rejected-${split.index}`);
      quarantine ??= openDataFile({ ...QUARANTINE_FILE, store, run, stem, fields: batch.fields });
      return quarantine.write(batch);
    },
    async attach(key, bytes) {
      const upload = await store.stage(key, run);
      await upload.write(bytes);
      const staged = await upload.finish();
      attached.push({ ...staged, rows: 0 });
      return staged;
    },
    async finish() {
      const spill = await data.finish();
      const extras = [...((await quarantine?.finish()) ?? []), ...attached];
      const stored = route.kind === 'direct' ? sumBy(spill.files, (file) => file.rows) : rows;
      return { rows: stored, written: { kind: 'split', ...spill, extras } };
    },
    async discard() {
      const attachments = attached.map((file) => store.discard(file));
      await Promise.allSettled([data.discard(), quarantine?.discard(), ...attachments]);
    },
  };
}

function openOwnFile(
  store: Store,
  { run, runInNames, layout: { format, fields } }: TargetPlan,
  { directory, needsFile }: TargetPlan['route'] & { kind: 'direct' },
  { index, estimatedRows: expectedRows }: SplitInfo,
): Omit<SpillWriter, 'delete'> {
  const stem = partStem(directory, index, runInNames);
  const keepEmpty = needsFile && index === 0;
  const file = openDataFile({ store, run, stem, format, fields, keepEmpty, expectedRows });
  return {
    write: (batch) => file.write(batch),
    finish: async () => ({ split: index, keys: [], files: await file.finish() }),
    discard: () => file.discard(),
  };
}
