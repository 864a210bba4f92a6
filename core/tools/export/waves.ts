import { countMappers } from '../../runner/mappers.ts';
import { Workload } from '../../runner/workload.ts';
import { SluiceError } from '../../support/errors.ts';
import { groupBy } from '../../support/group.ts';
import { sumBy } from '../../support/sum.ts';
import type { ExportRun, InputSection, ListedFile } from './state.ts';

/** Commits that are smaller share one task, since a stage for each would cost more than it saves. */
const PARALLEL_BYTES = 16 * 2 ** 20;
/** What an execution's history has room for, with a few tasks each. */
const MOST_WAVES = 250;

const weigh = ({ entry }: InputSection): number => entry.size;

/**
 * Cuts files into stages of splits, so that a later row of a key is sent after an earlier one: no file is cut, and only
 * the files of one commit go side by side. Files that no commit describes go first. `pieces` has one for each of `files`.
 */
export function cutWaves(run: ExportRun, pieces: InputSection[], files: ListedFile[]): InputSection[][][] {
  const workload = new Workload(countMappers(run), run.context.limits);
  const commits = groupBy([...files.keys()], (at) => String(files[at].commit ?? 0));
  const waves: InputSection[][][] = [];
  let shared: { sections: InputSection[]; bytes: number } | undefined;
  for (const [, places] of [...commits].sort(([a], [b]) => Number(a) - Number(b))) {
    const own = places.map((at) => pieces[at]);
    const bytes = sumBy(own, weigh);
    if (own.length > 1 && bytes >= Math.min(PARALLEL_BYTES, workload.taskBytes)) {
      waves.push(workload.divide(own, weigh).groups);
      shared = undefined;
      continue;
    }
    if (!shared || shared.bytes + bytes > workload.taskBytes)
      waves.push([(shared = { sections: [], bytes: 0 }).sections]);
    for (const section of own) shared.sections.push(section);
    shared.bytes += bytes;
  }
  if (!run.context.limits || waves.length <= MOST_WAVES) return waves;
  const problem = `Keeping the order of the input's commits takes ${waves.length} stages, and a run on a stack may have ${MOST_WAVES}.`;
  throw new SluiceError('LIMIT', problem, 'Export one partition at a time.');
}
