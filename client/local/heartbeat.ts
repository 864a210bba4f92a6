import { runningKey } from '../../core/home/running.ts';
import { type Outcome, RunFiles } from '../../core/runner/run-files.ts';
import { putJson } from '../../core/store/json.ts';
import type { Store } from '../../core/store/store.ts';
import { processTag } from '../../core/support/liveness.ts';
import type { Progress } from '../types.ts';
import { clearDeadRuns, leftOpen, openCommits, recordEnd } from './dead-runs.ts';

export interface Heartbeat extends Progress {
  /** The driver's process tag. */
  owner: string;
  updatedMs: number;
}

const BEAT_MS = 1000;

/** Lets other processes follow a run and stop it, through the home store. Returns the way to end that, and to record the run. */
export async function startHeartbeat(
  home: Store,
  id: string,
  progress: Progress,
  onStop: () => void,
): Promise<(outcome?: Outcome) => Promise<void>> {
  const files = new RunFiles(home, id);
  const key = runningKey(processTag(), id);
  const announce = () => putJson(home, key, true, { temporary: true });
  const beat = async (): Promise<void> => {
    const record: Heartbeat = { ...progress, owner: processTag(), updatedMs: Date.now() };
    await putJson(home, files.keptKey('progress.json'), record, { temporary: true });
    if (await home.head(files.keptKey('stop'))) onStop();
  };
  // A missed beat must not fail the run; a store that is really down fails its next step.
  // The key comes before any other file of the run, since only it leads a later run to clear those away.
  await announce().catch(() => {});
  let last = beat()
    .then(() => clearDeadRuns(home))
    .catch(() => {});
  const timer = setInterval(
    () =>
      (last = last
        .then(announce)
        .then(beat)
        .catch(() => {})),
    BEAT_MS,
  );
  return async (outcome) => {
    clearInterval(timer);
    await last;
    // If the run could not clean up, its key stays, and a later run does.
    const leave = async (): Promise<boolean> => {
      if (await openCommits(home, files)) return false;
      await files.removeWork();
      await recordEnd(home, files, outcome);
      await home.delete([key]);
      return true;
    };
    if (!(await leave().catch(() => false))) leftOpen.add(id);
  };
}
