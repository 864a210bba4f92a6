import { createCaster } from '../../batch/ops/cast.ts';
import { openDataFile, partStem } from '../../dataset/data-file.ts';
import type { Context } from '../../runner/context.ts';
import { openStore } from '../../store/registry.ts';
import type { Store } from '../../store/store.ts';
import type { SpillWriter } from '../../upsert/index.ts';
import type { SplitInfo, SplitWriter } from '../sink.ts';
import { createSplitWriter } from '../split-writer.ts';
import { createMisreadCheck } from './misread.ts';
import type { TargetPlan, Written } from './target.ts';

/** Casts a split's rows to the target's types, and writes them to a staged file or sets them aside for a shuffle. */
export async function openWriter(
  target: TargetPlan,
  split: SplitInfo,
  context: Context,
): Promise<SplitWriter<Written>> {
  const { incoming, fields, route, run } = target;
  const store = await openStore(target.location);
  const [cast, check] = [createCaster(incoming, fields), createMisreadCheck(target)];
  const data =
    route.kind === 'direct'
      ? openOwnFile(store, target, route, split)
      : await (
          await import('../../upsert/index.ts')
        ).openSpill({ ...target, oldFiles: [] }, split.index, context);
  return createSplitWriter(target, { store, run, split: split.index }, data, (batch) => check(cast(batch)));
}

function openOwnFile(
  store: Store,
  { run, runInNames, layout: { format, fields } }: TargetPlan,
  { directory, needsFile }: TargetPlan['route'] & { kind: 'direct' },
  { index, estimatedRows: expectedRows }: SplitInfo,
): Omit<SpillWriter, 'addKeys'> {
  const stem = partStem(directory, index, runInNames);
  const keepEmpty = needsFile && index === 0;
  const file = openDataFile({ store, run, stem, format, fields, keepEmpty, expectedRows });
  return {
    write: (batch) => file.write(batch),
    finish: async () => ({ split: index, keys: [], files: await file.finish() }),
    discard: () => file.discard(),
  };
}
