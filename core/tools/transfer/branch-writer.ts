import { createCaster } from '../../batch/ops/cast.ts';
import { indexOfField } from '../../batch/types.ts';
import type { NewFile } from '../../dataset/record.ts';
import { openStore } from '../../store/registry.ts';
import { openChain } from '../../transform/index.ts';
import { openDataFile, partStem, type RowWriter } from '../../dataset/data-file.ts';
import { createLengthCheck } from '../../sinks/directory/declared-lengths.ts';
import { branchesOf, surroundingsOf } from '../../steps/import/plan.ts';
import type { BranchResult, ImportPlan, ImportRun, NumberedSplit } from '../../steps/import/state.ts';

/** One split's way to one target: through the branch's stages, into the target's types, and out to a file. */
export async function openBranch(
  run: ImportRun,
  plan: ImportPlan,
  branch: number,
  { index: split, estimatedRows }: NumberedSplit,
): Promise<RowWriter<BranchResult>> {
  const { target } = plan.branches[branch];
  const { stages } = branchesOf(run.job)[branch];
  // In a merge, a row that a filter drops takes its old version with it.
  const keys =
    target.oldFiles.length > 0
      ? (target.mergeKey ?? []).map((name) => target.fields[indexOfField(target.fields, name)])
      : [];
  const incomingKeys = keys.map(({ name }) => indexOfField(target.incoming, name));
  const chain = await openChain(
    plan.description.fields.slice(0, plan.width),
    stages,
    surroundingsOf(run),
    incomingKeys,
  );
  const cast = createCaster(target.incoming, target.fields);
  const castKeys = createCaster(
    incomingKeys.map((index) => target.incoming[index]),
    keys,
  );
  const withinLengths = createLengthCheck(target);
  const store = await openStore(target.location);
  const files =
    target.directory === undefined
      ? undefined
      : openDataFile({
          store,
          run: plan.name,
          stem: partStem(target.directory, split, target.runInNames),
          format: target.layout.format,
          fields: target.layout.fields,
          keepEmpty: target.needsFile && split === 0,
          expectedRows: estimatedRows,
        });
  const spill = files
    ? undefined
    : await (await import('../../upsert/index.ts')).openSpill(target, split, run.context);
  let quarantine: RowWriter<NewFile[]> | undefined;
  const counts = { rows: 0, dropped: 0, quarantined: 0, rejected: 0 };
  return {
    async write(batch) {
      const { kept, dropped, rejected, quarantined, filteredKeys } = chain.apply(batch);
      counts.rows += kept.rows;
      counts.dropped += dropped;
      counts.rejected += rejected;
      if (kept.rows > 0) await (files ?? spill)?.write(withinLengths(cast(kept)));
      if (filteredKeys) await spill?.delete(castKeys(filteredKeys));
      if (!quarantined?.rows) return;
      counts.quarantined += quarantined.rows;
      quarantine ??= openDataFile({
        store,
        run: plan.name,
        // Not `part-*.parquet`, which a reader's glob over the whole directory would take for data.
        stem: `_sluice/quarantine/${plan.name}/rejected-${split}`,
        format: { name: 'parquet', codec: 'snappy' },
        suffix: '.pq',
        fields: quarantined.fields,
      });
      await quarantine.write(quarantined);
    },
    finish: async () => ({
      ...counts,
      files: (await files?.finish()) ?? [],
      spill: await spill?.finish(),
      quarantine: (await quarantine?.finish()) ?? [],
    }),
    async discard() {
      await Promise.all([files?.discard(), spill?.discard(), quarantine?.discard()]);
    },
  };
}
