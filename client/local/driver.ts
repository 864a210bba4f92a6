import { availableParallelism } from 'node:os';
import pRetry from 'p-retry';
import { type Failure, fromFailure, isTransient, SluiceError, toFailure } from '../../core/support/errors.ts';
import { trace } from '../../core/support/trace.ts';
import { findLinkName, sizeRequest } from '../../core/home/connection-cap.ts';
import type { Report } from '../../core/job/report.ts';
import { writesTo } from '../../core/job/resources.ts';
import type { Job } from '../../core/job/schema.ts';
import type { Context } from '../../core/runner/context.ts';
import { countMappers } from '../../core/runner/mappers.ts';
import type { Outcome } from '../../core/runner/run-files.ts';
import {
  abortRun,
  beginRun,
  type Finished,
  holdLease,
  planRun,
  publishStage,
  type Step,
} from '../../core/runner/runner.ts';
import type { Progress } from '../types.ts';
import { type Held, holdConnections } from './connection-claims.ts';
import { createRunContext, type LocalSettings } from './context.ts';
import { finishDeadRuns } from './dead-runs.ts';
import { startHeartbeat } from './heartbeat.ts';
import { driverLane, type Lane, lightLane, type ThreadLane, threadLane } from './lanes.ts';

// Long enough to outlast a database restart once work is under way, and brief for a host that was never there.
const PATIENT_MS = 60_000;
const IMPATIENT_MS = 1500;

/** Runs a job's steps on this machine, as the state machine does on Lambda. */
export class LocalRun {
  readonly listeners = new Set<(progress: Progress) => void>();
  readonly #progress: Progress = { rows: 0, estimatedRows: 0 };
  readonly #stopper = new AbortController();
  readonly #threads: ThreadLane[] = [];
  #held: { lease: string; release(): Promise<void> } | undefined;
  #connections: Held | undefined;
  #mayHaveCommitted = false;

  constructor(
    private readonly id: string,
    private readonly job: Job,
    private readonly settings: LocalSettings,
  ) {}

  stop(): void {
    this.#stopper.abort(new SluiceError('STOPPED', `Run ${this.id} was stopped.`));
  }

  async run(): Promise<Report> {
    const { signal } = this.#stopper;
    const unstoppable = { ...(await createRunContext(this.settings)), onRows: this.#onRows };
    // Before the plan, which must know what they committed. A home that is down fails the first step.
    if (writesTo(this.job, 'lakes')) await finishDeadRuns(unstoppable).catch(() => {});
    const endHeartbeat = await startHeartbeat(unstoppable.home, this.id, this.#progress, () => this.stop());
    let finished: Outcome | undefined;
    try {
      finished = await this.#drive({ ...unstoppable, signal }).catch((error: unknown) => {
        const failure = toFailure(signal.aborted ? signal.reason : error);
        const abort = retrying(
          () => abortRun(this.id, failure, unstoppable),
          unstoppable.signal,
          IMPATIENT_MS,
        );
        // What stops the clean-up is nearly always what stopped the run, which is the better message.
        return abort.catch(() => ({ failure: this.#mayHaveCommitted ? inDoubt(failure) : failure }));
      });
      if ('failure' in finished) throw fromFailure(finished.failure);
      return finished.report;
    } finally {
      const disconnect = () => unstoppable.sessions.close().finally(() => this.#connections?.release());
      await Promise.all([endHeartbeat(finished), disconnect()]);
    }
  }

  readonly #onRows = (rows: number): void => {
    this.#progress.rows += rows;
    for (const listener of this.listeners) listener({ ...this.#progress });
  };

  async #drive(context: Context): Promise<Finished> {
    const { id, job } = this;
    try {
      // A thread takes as long to start as a plan takes to make, so the first one starts now if a core is free.
      if (job.driver?.mappers !== 1 && availableParallelism() > 1) this.#thread(0);
      const allowedMappers = await this.#claimConnections(context);
      const plan = () =>
        retrying(() => planRun(id, job, { ...context, allowedMappers }), context.signal, IMPATIENT_MS);
      let next = await timed('plan', 0, plan);
      while (!next.done) {
        const step = next;
        next = await timed(step.phase, step.tasks.length, () => this.#runStage(step, context));
      }
      return next;
    } finally {
      await Promise.all([this.#held?.release(), ...this.#threads.map((lane) => lane.close())]);
    }
  }

  /** Waits for the link's connections, and gives the mappers that they allow. Undefined where there is no cap. */
  async #claimConnections(context: Context): Promise<number | undefined> {
    const { id, job } = this;
    const link = findLinkName(job);
    if (link === undefined) return undefined;
    const { toMappers, ...size } = sizeRequest(job, countMappers({ job, context }), 'process');
    const setWaiting = (waitsFor?: string): void => {
      if (this.#progress.waitsFor === waitsFor) return;
      this.#progress.waitsFor = waitsFor;
      this.#onRows(0);
    };
    await retrying(() => beginRun(id, job, context), context.signal, IMPATIENT_MS);
    const hold = () => holdConnections(context, link, size, () => setWaiting(link));
    this.#connections = await retrying(hold, context.signal, PATIENT_MS);
    setWaiting();
    return this.#connections && toMappers(this.#connections.connections);
  }

  async #runStage(step: Step, context: Context): Promise<Step | Finished> {
    this.#mayHaveCommitted ||= step.commitsTo !== undefined;
    if (step.estimatedRows > 0) this.#progress.estimatedRows = this.#progress.rows + step.estimatedRows;
    const others = Array.from({ length: Math.min(step.concurrency, step.tasks.length) - 1 }, (_, index) =>
      step.light ? lightLane(context) : this.#thread(index),
    );
    await this.#holdLease(step, context);
    await runTasks(step, [driverLane(context), ...others], context.signal);
    return retrying(() => publishStage(step, context), context.signal, PATIENT_MS);
  }

  #thread(index: number): Lane {
    return (this.#threads[index] ??= threadLane({ settings: this.settings, job: this.job }, this.#onRows));
  }

  async #holdLease(step: Step, context: Context): Promise<void> {
    if (this.#held?.lease === step.lease) return;
    await this.#held?.release();
    this.#held = undefined;
    if (step.lease === null) return;
    const holder = new AbortController();
    const releasable = { ...context, signal: holder.signal };
    let holding: Promise<unknown> | undefined;
    // A lease that is lost later on is for the tasks to notice.
    const take = (): Promise<void> =>
      new Promise((held, fail) => (holding = holdLease(step, releasable, held).then(held, fail)));
    this.#held = {
      lease: step.lease,
      async release() {
        holder.abort();
        await holding;
      },
    };
    await retrying(take, context.signal, PATIENT_MS);
  }
}

/** Told only to run again, a user would append the same rows twice. */
function inDoubt(failure: Failure): Failure {
  if (failure.code === 'OUTCOME_UNKNOWN') return failure;
  const doubt =
    'It is not known whether the run committed. An import that is started again with the same home finishes any commit that had begun, and adds no row twice. Before you repeat an export, check its table.';
  return { code: 'OUTCOME_UNKNOWN', message: `${failure.message} ${doubt}`, transient: false };
}

/** For `--verbose`. A phase that fails is timed too. */
function timed<T>(phase: string, tasks: number, work: () => Promise<T>): Promise<T> {
  const startedMs = performance.now();
  const count = tasks === 0 ? '' : `${tasks} task${tasks === 1 ? '' : 's'}, `;
  return work().finally(() =>
    trace(() => `${phase}: ${count}${((performance.now() - startedMs) / 1000).toFixed(2)} s`),
  );
}

/** Ends only when no task is running any more, so that an abort finds everything there is to clean up. */
async function runTasks(step: Step, lanes: Lane[], stopped: AbortSignal): Promise<void> {
  stopped.throwIfAborted();
  const queue = step.tasks.values();
  const failed = new AbortController();
  const work = async (lane: Lane): Promise<void> => {
    // One for each lane, since Node warns of a signal with many listeners.
    const signal = AbortSignal.any([stopped, failed.signal]);
    for (const task of queue) {
      if (signal.aborted) break;
      const ref = { run: step.run, stage: step.stage, task };
      await retrying(() => lane.run(ref, signal), signal, PATIENT_MS).catch((error: unknown) => {
        if (!step.tolerant) failed.abort(error);
      });
    }
    await lane.rest();
  };
  await Promise.all(lanes.map(work));
  stopped.throwIfAborted();
  failed.signal.throwIfAborted();
}

/** Repeats a step after transient failures, until the waits add up to about `patienceMs`. */
function retrying<T>(step: () => Promise<T>, signal: AbortSignal, patienceMs: number): Promise<T> {
  const minTimeout = 250;
  // Kept from p-retry, which would drop a result that arrives after a stop.
  let result: { value: T } | undefined;
  const attempts = pRetry(async () => (result = { value: await step() }), {
    retries: Math.floor(Math.log2(patienceMs / minTimeout)),
    minTimeout,
    maxRetryTime: patienceMs === IMPATIENT_MS ? patienceMs : Infinity,
    shouldRetry: ({ error }) => isTransient(error),
    signal,
  });
  return attempts.then(
    ({ value }) => value,
    (error: unknown) => (result ? result.value : Promise.reject(error)),
  );
}
