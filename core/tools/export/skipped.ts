// The count of lines that were taken for titles and empty rows, from the tasks that read them to the report.
import pMap from 'p-map';
import type { SkippedLines } from '../../formats/input-options.ts';
import { FORMATS } from '../../formats/registry.ts';
import { getJson, putJson } from '../../store/json.ts';
import { CALLS_AT_ONCE } from '../../store/keys.ts';
import { RunFiles } from '../../runner/run-files.ts';
import { sumBy } from '../../support/sum.ts';
import type { ExportRun, Plan } from './state.ts';

const NOTICES = {
  titles: 'Lines above a header were skipped as titles',
  emptyRows: "Lines with no value were skipped as a spreadsheet's empty rows",
};

const getDirectory = (run: ExportRun) => new RunFiles(run.context.home, run.id).workKey('skipped/');

/** Repeatable: every reading of a split comes to the same count. */
export async function keepSkipped(run: ExportRun, split: number, skipped: SkippedLines): Promise<void> {
  if (skipped.titles + skipped.emptyRows === 0) return;
  await putJson(run.context.home, `${getDirectory(run)}${split}`, skipped, { temporary: true });
}

export async function skippedNotices(run: ExportRun, { shapes }: Pick<Plan, 'shapes'>): Promise<string[]> {
  const foreign = shapes.filter(({ writtenFields }) => !writtenFields);
  if (!foreign.some(({ format }) => FORMATS[format.name].delimited === 'always')) return [];
  const { home } = run.context;
  const read = ({ key }: { key: string }) => getJson<SkippedLines>(home, key);
  const all = await pMap(await home.list(getDirectory(run)), read, { concurrency: CALLS_AT_ONCE });
  return (['titles', 'emptyRows'] as const).flatMap((kind) => {
    const count = sumBy(all, (one) => one?.[kind] ?? 0);
    return count > 0 ? `${NOTICES[kind]}: ${count}.` : [];
  });
}
