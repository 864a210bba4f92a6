import type { Failure } from '../../core/support/errors.ts';
import { hasEnded, processTag } from '../../core/support/liveness.ts';
import { writesTo } from '../../core/job/resources.ts';
import type { Context } from '../../core/runner/context.ts';
import { RunFiles } from '../../core/runner/run-files.ts';
import { abortRun } from '../../core/runner/runner.ts';
import { ABANDONED_AFTER_MS } from '../../core/store/keys.ts';
import type { Store } from '../../core/store/store.ts';

/** Has a key for each run that may still have work files, so that finding the dead ones does not read the history. */
const RUNNING = 'running/';

export const DIED: Failure = {
  code: 'INTERNAL',
  message:
    'The process of this run has died. Stop the run to clean up, or run the job again. Either finishes any commit that had begun.',
  transient: false,
};

/** The runs of this process that have ended with no outcome stored. */
export const leftOpen = new Set<string>();

export function runningKey(id: string): string {
  return `${RUNNING}${processTag()}.${id}`;
}

/** Ends the dead runs that had passed a commit point. One that cannot be ended stays for the next run to try. */
export async function finishDeadRuns(context: Context): Promise<void> {
  const finish = async (files: RunFiles): Promise<void> => {
    if (await openCommits(context.home, files))
      await abortRun(files.id, { ...DIED, unattended: true }, context);
  };
  for (const { files } of await deadRuns(context.home)) await finish(files).catch(() => {});
}

/** Removes the work files of runs whose process has died. What they staged is for their datasets to settle. */
export async function clearDeadRuns(home: Store): Promise<void> {
  const needsPlan = async (files: RunFiles) =>
    (await isOpenOutsideLake(files)) || (await openCommits(home, files));
  let found = false;
  for (const { key, files, abandoned } of await deadRuns(home)) {
    if (!abandoned && (await needsPlan(files).catch(() => true))) continue;
    await files.removeWork();
    await home.delete([key]);
    found = true;
  }
  // A run that died while it wrote its key shows only by that write.
  await home.sweep(found ? '' : RUNNING);
}

/** Undefined unless a run has passed a commit point and stored no outcome. Then the datasets that it left unfinished. */
export async function openCommits(home: Store, files: RunFiles): Promise<string[] | undefined> {
  if (await files.outcome()) return undefined;
  let places: string[] | undefined;
  // Each table of a run has its own decisions.
  for (const { key } of await home.list(files.keptKey(''))) {
    if (!/\/decision[^/]*$/.test(key)) continue;
    const { findUnfinishedDatasets } = await import('../../core/dataset/index.ts');
    const own = await findUnfinishedDatasets({ store: home, key });
    if (own) places = [...(places ?? []), ...own];
  }
  return places;
}

async function deadRuns(home: Store): Promise<{ key: string; files: RunFiles; abandoned: boolean }[]> {
  return (await home.list(RUNNING)).flatMap(({ key, modifiedMs }) => {
    const [tag, id] = key.slice(RUNNING.length).split('.');
    const abandoned = Date.now() - modifiedMs >= ABANDONED_AFTER_MS;
    return abandoned || hasEnded(tag) || leftOpen.has(id)
      ? { key, files: new RunFiles(home, id), abandoned }
      : [];
  });
}

/** Such a run has no dataset log. `sluice stop` needs its plan, to learn whether it committed and to drop what it staged. */
async function isOpenOutsideLake(files: RunFiles): Promise<boolean> {
  const start = await files.start();
  return start !== undefined && !writesTo(start.job, 'lakes') && !(await files.outcome());
}
