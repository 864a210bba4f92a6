import { typeName } from '../../batch/types.ts';
import type { DataFile } from '../../dataset/record.ts';
import type { MergeJob } from '../../job/schema.ts';
import type { Context } from '../../runner/context.ts';
import type { Explanation } from '../../tools/transfer/explain.ts';
import { newRunId } from '../../runner/run-files.ts';
import { sumBy } from '../../support/sum.ts';
import { planMerge } from './plan.ts';

/** What a merge would read and write. Nothing is written. */
export async function explainMerge(job: MergeJob, context: Context): Promise<Explanation> {
  const { plan, splits, unfinished } = await planMerge(
    { id: newRunId(), job, startedMs: Date.now(), context },
    true,
  );
  const { location, layout, mergeKey = [], oldLocation = location, oldFiles } = plan.target;
  const newData = sideOf(plan.newData.location, [...new Set(splits.flat().map(({ file }) => file))]);
  const onto = sideOf(oldLocation, oldFiles);
  const target = {
    location,
    format: layout.format.name,
    codec: layout.format.codec,
    columns: layout.fields.map(({ name, type }) => ({ name, type: typeName(type) })),
    partitions: layout.partitions.map(({ name }) => name),
  };
  const lines = [
    `New data: ${newData.location} (${newData.files} files, ${newData.bytes} bytes)`,
    `Onto: ${onto.location} (${onto.files} files, ${onto.bytes} bytes)`,
    `Merge key: ${mergeKey.map((name) => JSON.stringify(name)).join(', ')}`,
    `Target: ${location} (${target.format}, codec ${target.codec})`,
    ...target.columns.map(({ name, type }) => `  ${JSON.stringify(name)}: ${type}`),
    ...target.partitions.map((name) => `  ${JSON.stringify(name)}: partition`),
    ...unfinished,
  ];
  return {
    text: lines.join('\n'),
    json: { dryRun: true, newData, onto, mergeKey, target, notices: unfinished },
  };
}

function sideOf(location: string, files: readonly DataFile[]) {
  const filled = files.filter(({ size }) => size > 0);
  return { location, files: filled.length, bytes: sumBy(filled, ({ size }) => size) };
}
