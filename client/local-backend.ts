import type { Failure } from '../core/support/errors.ts';
import { hasEnded } from '../core/support/liveness.ts';
import { poll } from '../core/support/poll.ts';
import { Links } from '../core/home/links.ts';
import { withSiteCatalog } from '../core/job/site-catalog.ts';
import type { Report } from '../core/job/report.ts';
import { SavedJobs } from '../core/home/saved-jobs.ts';
import type { ImportJob, Job, SyncJob } from '../core/job/schema.ts';
import { pruneRuns } from '../core/home/history.ts';
import type { RunFiles } from '../core/runner/run-files.ts';
import { abortRun } from '../core/runner/runner.ts';
import type { SyncVerification, Verification } from '../core/tools/verify/index.ts';
import { getJson, putJson } from '../core/store/json.ts';
import type { Store } from '../core/store/store.ts';
import type { Backend, Liveness } from './backend.ts';
import { createLocalContext, findFilesystem, type LocalSettings } from './local/context.ts';
import { DIED, leftOpen, openCommits, recordEnd } from './local/dead-runs.ts';
import { LocalRun } from './local/driver.ts';
import type { Heartbeat } from './local/heartbeat.ts';
import { openHome } from './local/home.ts';
import type { StartOptions, WaitOptions } from './types.ts';

// The driver writes about once a second. The rest allows for a slow store and for clocks that differ.
const STALE_MS = 60_000;
const START_POLL_MS = 20;

/** Runs jobs in this process, and follows those of other processes through the home store. */
export class LocalBackend implements Backend {
  readonly links: Links;
  readonly jobs: SavedJobs;
  readonly pollMs = 250;
  readonly #own = new Map<string, { run: LocalRun; report: Promise<Report> }>();

  static async open(settings: LocalSettings): Promise<LocalBackend> {
    const filesystem = await findFilesystem(settings);
    return new LocalBackend(await openHome(settings.home), { ...settings, filesystem });
  }

  constructor(
    readonly home: Store,
    private readonly settings: LocalSettings,
  ) {
    this.links = new Links(home, settings.filesystem);
    this.jobs = new SavedJobs(home, settings.filesystem);
  }

  async start(files: RunFiles, job: Job, { password }: StartOptions): Promise<void> {
    const run = new LocalRun(files.id, withSiteCatalog(job, this.settings.filesystem), {
      ...this.settings,
      password,
    });
    // Failing to prune says nothing about this run, and a later one tries again.
    const report = run.run().finally(() => pruneRuns(this.home, () => this.jobs.list()).catch(() => {}));
    this.#own.set(files.id, { run, report });
    const ended = new AbortController();
    report.finally(() => ended.abort()).catch(() => {});
    // Once this returns, other processes can find the run. A look that fails says nothing of the run, which goes on.
    const findStart = () => files.start().catch(() => undefined);
    await poll(findStart, { pauseMs: START_POLL_MS, signal: ended.signal }).catch(() => {});
  }

  join(run: string, { onProgress }: WaitOptions): Promise<Report> | undefined {
    const own = this.#own.get(run);
    if (onProgress) own?.run.listeners.add(onProgress);
    return own?.report.finally(() => this.#own.delete(run));
  }

  async probe(files: RunFiles): Promise<Liveness | undefined> {
    const beat = await getJson<Heartbeat>(this.home, files.keptKey('progress.json'));
    const lastSeenMs = beat?.updatedMs ?? (await files.start())?.startedMs;
    if (lastSeenMs === undefined) return undefined;
    const gone = leftOpen.has(files.id) || hasEnded(beat?.owner ?? '');
    if (gone || Date.now() - lastSeenMs > STALE_MS) return { failure: await this.#describeDeath(files) };
    const { rows = 0, estimatedRows = 0, waitsFor } = beat ?? {};
    return { progress: { rows, estimatedRows, waitsFor } };
  }

  async #describeDeath(files: RunFiles): Promise<Failure> {
    // Whoever asks may have no access to the datasets.
    const places = await openCommits(this.home, files).catch(() => undefined);
    if (!places?.length) return DIED;
    const message = `The process of this run has died after its commit point, so the files in ${places.join(' and ')} may be a mix of old and new. Finish the commit with "sluice stop ${files.id}", or with any import or merge.`;
    return { code: 'COMMIT_UNFINISHED', message, transient: false };
  }

  async verify(
    given: ImportJob | SyncJob,
    { password }: StartOptions,
  ): Promise<Verification | SyncVerification> {
    const job = withSiteCatalog(given, this.settings.filesystem);
    const { verify, verifySync } = await import('../core/tools/verify/index.ts');
    const context = await createLocalContext({ ...this.settings, password });
    return (job.tool === 'sync' ? verifySync(job, context) : verify(job, context)).finally(() =>
      context.sessions.close(),
    );
  }

  async stop(files: RunFiles): Promise<void> {
    const own = this.#own.get(files.id);
    if (own) own.run.stop();
    else await putJson(this.home, files.keptKey('stop'), true, { temporary: true });
  }

  async cleanUp(files: RunFiles, { password }: StartOptions): Promise<void> {
    // A process that is only suspended stops when it wakes.
    await this.stop(files);
    // Its key stays, so a later run records it if this fails.
    const record = () => recordEnd(this.home, files, { failure: DIED }).catch(() => {});
    // Before the stop too, which would hide that it has died.
    await record();
    const message = `Run ${files.id} was stopped after its process had died.`;
    const context = await createLocalContext({ ...this.settings, password });
    const failure: Failure = { code: 'STOPPED', message, transient: false };
    await abortRun(files.id, failure, context).finally(() => context.sessions.close());
    await record();
  }
}
