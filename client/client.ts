import pMap from 'p-map';
import { toJSONSchema } from 'zod';
import { fromFailure, quoted, setting, SluiceError } from '../core/support/errors.ts';
import { connectorSettings, type Link } from '../core/home/links.ts';
import { parseJob } from '../core/job/parse.ts';
import type { Report } from '../core/job/report.ts';
import { runnableJob, type SavedJob } from '../core/home/saved-jobs.ts';
import type { ImportJob, Job, SyncJob } from '../core/job/schema.ts';
import { READS_AT_ONCE, runsIn, withLatestValue } from '../core/home/history.ts';
import { getEndState } from '../core/home/job-record.ts';
import { forgetRecord } from '../core/home/job-records.ts';
import { JobMemory } from '../core/sources/sql/incremental/job-memory.ts';
import { newRunId, type Outcome, RunFiles } from '../core/runner/run-files.ts';
import type { SyncVerification, Verification } from '../core/tools/verify/index.ts';
import { poll } from '../core/support/poll.ts';
import { spellSettings } from '../core/support/settings.ts';
import type { Backend } from './backend.ts';
import type {
  ClientOptions,
  Connector,
  JobStatus,
  Registry,
  RunOptions,
  RunStatus,
  StartOptions,
  WaitOptions,
} from './types.ts';

/** Links, jobs and their runs, in this process or on a deployed stack. Every failure is a SluiceError. */
export class SluiceClient {
  readonly links: Registry<Link> = lazily(async () => (await this.#open()).links);
  readonly jobs: Registry<SavedJob> = lazily(async () => keepingTime(await this.#open()));
  readonly #options: ClientOptions;
  #backend: Promise<Backend> | undefined;

  constructor(options: ClientOptions = {}) {
    this.#options = options;
  }

  connectors(): Connector[] {
    return Object.entries(connectorSettings).map(([name, settings]) => ({
      name: name as Connector['name'],
      configSchema: toJSONSchema(settings),
    }));
  }

  /** Starts a job, or the saved job of that name, and gives the run's id. */
  async start(job: Job | string, options: StartOptions = {}): Promise<string> {
    const checked = await this.#checked(job, options.reload ? { reload: true } : {});
    const { backend, files } = await this.#locate(newRunId());
    await backend.start(files, checked, options);
    return files.id;
  }

  /** Gives the report, whose status may be `partial`, or throws the run's failure. */
  async wait(run: string, options: WaitOptions = {}): Promise<Report> {
    const joined = (await this.#open()).join?.(run, options);
    if (joined) return this.#spelled(await joined);
    const { report, failure } = await this.#ended(run, options);
    if (failure) throw fromFailure(failure);
    return this.#spelled(report as Report);
  }

  /** Starts a job and waits for it. */
  async run(job: Job | string, options: RunOptions = {}): Promise<Report> {
    const { signal } = options;
    if (signal?.aborted) throw new SluiceError('STOPPED', 'The run was stopped before it started.');
    const { backend, files } = await this.#locate(await this.start(job, options));
    options.onStart?.(files.id);
    let stop = (): void => {};
    const failedToStop = new Promise<never>((_, reject) => {
      stop = () => void backend.stop(files).catch(reject);
    });
    signal?.addEventListener('abort', stop);
    if (signal?.aborted) stop();
    try {
      return await Promise.race([this.wait(files.id, options), failedToStop]);
    } finally {
      signal?.removeEventListener('abort', stop);
    }
  }

  /** Runs a sync at the interval of its `everySeconds`, and gives each run's report or error, until the signal fires. */
  async *repeat(job: SyncJob | string, options: RunOptions = {}): AsyncGenerator<Report | SluiceError> {
    const checked = await this.#checked(job);
    if (checked.tool !== 'sync' || !checked.everySeconds)
      throw new SluiceError('USAGE', `Only a sync with ${setting('every')} can be repeated.`);
    yield* (await import('./repeat.ts')).repeat(
      () => this.run(checked, options),
      checked.everySeconds,
      options.signal,
    );
  }

  async status(run: string): Promise<RunStatus> {
    const { job, ...status } = await this.#status(run);
    return { ...this.#spelled(status), ...(job && { job }) };
  }

  async #status(run: string): Promise<RunStatus> {
    const { backend, files } = await this.#locate(run);
    const stored = await files.outcome();
    const live = stored ? undefined : await backend.probe(files);
    if (live && 'duplicateOf' in live) return this.#status(live.duplicateOf);
    // The run may have ended, and its driver with it, since the first look.
    const [start, outcome] = await Promise.all([files.start(), stored ?? files.outcome()]);
    const known = outcome ?? live;
    if (!known)
      throw new SluiceError('NOT_FOUND', `There is no run ${quoted(run)} in ${backend.home.location}.`);
    const status: RunStatus = {
      run,
      ...('progress' in known ? { state: 'running', ...known.progress } : endedAs(known)),
    };
    if (!outcome && status.failure?.code === 'COMMIT_UNFINISHED') status.state = 'unfinished';
    return {
      ...status,
      ...(start && { job: start.job, startedAt: new Date(start.startedMs).toISOString() }),
    };
  }

  /**
   * Stops a run, waits for its end, and gives its status. A run that had committed still succeeds. If its process
   * has died, this one cleans up, for which an export may need its password.
   */
  async stop(run: string, options: StartOptions = {}): Promise<RunStatus> {
    const { backend, files } = await this.#locate(run);
    if ((await this.status(run)).state === 'running') await backend.stop(files);
    await this.#ended(run, {});
    if (backend.cleanUp && !(await files.outcome())) await backend.cleanUp(files, options);
    return this.status(run);
  }

  /** The latest runs, newest first: those of one job, or all. */
  async history(job?: string, { limit = 50 }: { limit?: number } = {}): Promise<RunStatus[]> {
    const { home } = await this.#open();
    const wanted: string[] = [];
    for await (const { files } of runsIn(home, job)) {
      if (wanted.length >= limit) break;
      wanted.push(files.id);
    }
    return pMap(wanted, (run) => this.status(run), READS_AT_ONCE);
  }

  /** Each job's and each table's last success, lag, rows and last error. Its cost does not grow with the history. */
  async jobStatuses(): Promise<JobStatus[]> {
    const { listJobStatuses } = await import('./job-statuses.ts');
    return this.#spelled(await listJobStatuses(await this.#open()));
  }

  /** Compares an import's dataset, or a sync's tables, with the source, in this process. Nothing is written. */
  verify(job: SyncJob, options?: StartOptions): Promise<SyncVerification>;
  verify(job: ImportJob | string, options?: StartOptions): Promise<Verification>;
  async verify(
    job: ImportJob | SyncJob | string,
    options: StartOptions = {},
  ): Promise<Verification | SyncVerification> {
    const [backend, checked] = await Promise.all([this.#open(), this.#checked(job)]);
    if (!backend.verify)
      throw new SluiceError('UNSUPPORTED', 'A stack does not verify.', 'Use a client without `stack`.');
    if (checked.tool !== 'import' && checked.tool !== 'sync')
      throw new SluiceError('USAGE', 'Only the job of an import or a sync can be verified.');
    return this.#spelled(await backend.verify(checked, options));
  }

  #spelled<T>(value: T): T {
    return spellSettings(value, this.#options.spelling);
  }

  async #checked(job: Job | string, overrides: object = {}): Promise<Job> {
    const given = typeof job === 'string' ? runnableJob(await this.jobs.get(job)) : job;
    return parseJob({ ...given, ...overrides });
  }

  async #ended(run: string, { onProgress }: WaitOptions): Promise<RunStatus> {
    const check = async (): Promise<RunStatus | undefined> => {
      const status = await this.#status(run);
      if (status.state !== 'running') return status;
      const { rows, estimatedRows, waitsFor } = status;
      onProgress?.({ rows, estimatedRows, waitsFor });
    };
    return poll(check, { pauseMs: (await this.#open()).pollMs });
  }

  async #locate(run: string): Promise<{ backend: Backend; files: RunFiles }> {
    const backend = await this.#open();
    return { backend, files: new RunFiles(backend.home, run) };
  }

  #open(): Promise<Backend> {
    this.#backend ??= openBackend(this.#options).catch((error: unknown) => {
      this.#backend = undefined;
      throw error;
    });
    return this.#backend;
  }
}

async function openBackend({ stack, home, filesystem }: ClientOptions): Promise<Backend> {
  if (stack !== undefined) return (await import('./stack-backend.ts')).StackBackend.open(stack);
  const { LocalBackend } = await import('./local-backend.ts');
  return LocalBackend.open({ home, filesystem });
}

function endedAs(outcome: Outcome): Omit<RunStatus, 'run'> {
  if ('report' in outcome) {
    const { report } = outcome;
    return { state: report.status, rows: report.rows, estimatedRows: report.rows, report };
  }
  const { failure } = outcome;
  return { state: getEndState(outcome), rows: 0, estimatedRows: 0, failure };
}

function keepingTime({ home, jobs }: Backend): Registry<SavedJob> {
  const stamped = (saved: SavedJob): SavedJob => ({ ...saved, savedAt: new Date().toISOString() });
  return {
    create: (saved) => jobs.create(stamped(saved)).then(() => new JobMemory(home, saved.name).forget()),
    get: async (name) => withLatestValue(home, await jobs.get(name)),
    update: (saved) => jobs.update(stamped(saved)),
    async delete(name) {
      await jobs.delete(name);
      await Promise.all([new JobMemory(home, name).forget(), forgetRecord(home, name)]);
    },
    list: () => jobs.list(),
  };
}

function lazily<Item>(open: () => Promise<Registry<Item>>): Registry<Item> {
  return {
    create: async (item) => (await open()).create(item),
    get: async (name) => (await open()).get(name),
    update: async (item) => (await open()).update(item),
    delete: async (name) => (await open()).delete(name),
    list: async () => (await open()).list(),
  };
}
