import { typeName } from '../../batch/types.ts';
import type { Explanation } from '../../runner/tool.ts';
import { sumBy } from '../../support/sum.ts';
import { matchColumns } from './columns.ts';
import { withLoader } from './connection.ts';
import { findInput } from './input.ts';
import { describeTarget } from './plan.ts';
import type { ExportRun } from './state.ts';

/** What an export would read, and which columns it would fill. No row is read, and nothing is written. */
export async function explainExport(run: ExportRun): Promise<Explanation> {
  const { job } = run;
  const { target } = await withLoader(run, (loader) => describeTarget(run, loader));
  const { location, files } = await findInput(run);
  const matched = matchColumns(job.to, target, files);
  const columns = matched.columns.map(({ name, type }) => ({ name, type: typeName(type) }));
  const { call, updateKey, updateMode = 'updateonly' } = job.to;
  const mode = call ? 'call' : updateKey ? updateMode : 'insert';
  const formats = [...new Set(files.map(({ format }) => format.name))];
  const bytes = sumBy(files, ({ file }) => file.size);
  const lines = [
    `Source: ${location} (${[`files: ${files.length}`, `bytes: ${bytes}`, ...formats].join(', ')})`,
    `Target: ${target.label} (${mode}${updateKey ? ` by ${updateKey.join(', ')}` : ''})`,
    ...columns.map(({ name, type }) => `  ${JSON.stringify(name)}: ${type}`),
  ];
  return {
    lines,
    json: { location, files: files.length, bytes, formats, target: target.label, mode, updateKey, columns },
  };
}
