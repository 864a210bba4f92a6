import type { Batch } from '../batch/batch.ts';
import { createCaster } from '../batch/ops/cast.ts';
import { indexOfField } from '../batch/types.ts';
import type { RowWriter } from '../dataset/data-file.ts';
import type { NewFile } from '../dataset/record.ts';
import { hasCode } from '../support/errors.ts';
import { sumBy } from '../support/sum.ts';
import type { SpillWriter } from '../upsert/spill.ts';
import type { Spill } from '../upsert/state.ts';
import { type ExtrasPlace, openExtras } from './extras.ts';
import { type TargetColumns, throwIfMisfit } from './misfits.ts';
import type { SplitWriter } from './sink.ts';

/** `extras` are the files that are not data. */
export type SplitWork = Spill & { kind: 'split'; extras: NewFile[] };

/** Hands a split's rows to `data` in the target's types. Rejected rows and the checkpoint's files go to `place`. */
export function createSplitWriter(
  target: TargetColumns,
  place: ExtrasPlace,
  data: RowWriter<Spill> & Partial<SpillWriter>,
  convert: (batch: Batch) => Batch,
): SplitWriter<SplitWork> {
  const { incoming, fields, mergeKey = [] } = target;
  const [incomingKey, storedKey] = [incoming, fields].map((all) =>
    mergeKey.map((name) => all[indexOfField(all, name)]),
  );
  const castKeys = createCaster(incomingKey, storedKey);
  const extras = openExtras(place);
  let rows = 0;
  return {
    async write(batch: Batch) {
      try {
        await data.write(convert(batch));
        rows += batch.rows;
      } catch (error) {
        if (hasCode(error, 'BAD_VALUE')) throwIfMisfit(target, batch);
        throw error;
      }
    },
    delete: (keys) => data.addKeys!('deleted', castKeys(keys)),
    keep: (keys) => data.addKeys!('present', castKeys(keys)),
    quarantine: extras.quarantine,
    attach: extras.attach,
    async finish() {
      const spill = await data.finish();
      const stored =
        spill.scratch === undefined ? sumBy(spill.files, (file) => file.rows) + (spill.unwritten ?? 0) : rows;
      return { rows: stored, written: { kind: 'split', ...spill, extras: await extras.finish() } };
    },
    async discard() {
      await Promise.allSettled([data.discard(), extras.discard()]);
    },
  };
}
