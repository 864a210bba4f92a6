import { Worker } from 'node:worker_threads';
import { type Failure, fromFailure, getMessage, SluiceError } from '../../core/support/errors.ts';
import type { Job } from '../../core/job/schema.ts';
import type { Context } from '../../core/runner/context.ts';
import { runTask, type StageRef } from '../../core/runner/runner.ts';
import { SessionPool } from '../../core/databases/connection/session-pool.ts';
import type { LocalSettings } from './context.ts';

type TaskRef = StageRef & { task: number };

/** Runs one task at a time, on at most one connection. */
export interface Lane {
  run(task: TaskRef, signal: AbortSignal): Promise<void>;
  /** Gives up its idle connection. */
  rest(): Promise<void>;
}

export type ThreadLane = Lane & { close(): Promise<unknown> };

export type WorkerData = { settings: LocalSettings; job: Job };
export type ToWorker = { run: TaskRef } | 'cancel' | 'rest';
export type FromWorker = { rows: number } | { ended: Failure | null };

/** The driver's own thread and connection, so that `-m` counts them too. */
export function driverLane(context: Context): Lane {
  return { run: (task, signal) => runTask(task, { ...context, signal }), async rest() {} };
}

/** One more connection on the driver's thread. */
export function lightLane(context: Context): Lane {
  const sessions = new SessionPool();
  return { ...driverLane({ ...context, sessions }), rest: () => sessions.close() };
}

export function threadLane(workerData: WorkerData, onRows: (rows: number) => void): ThreadLane {
  let waiting: { resolve(): void; reject(error: unknown): void } | undefined;
  const start = (): Worker =>
    new Worker(new URL('./worker.js', import.meta.url), { workerData, execArgv: [] })
      .on('message', (message: FromWorker) => {
        if ('rows' in message) onRows(message.rows);
        else if (message.ended) waiting?.reject(fromFailure(message.ended));
        else waiting?.resolve();
      })
      .on('error', (cause) =>
        waiting?.reject(new SluiceError('INTERNAL', `A worker died: ${getMessage(cause)}`)),
      )
      .on('exit', () => {
        worker = undefined;
        waiting?.reject(new SluiceError('INTERNAL', 'A worker ended in the middle of a task.'));
      });
  let worker: Worker | undefined = start();
  const ask = (message: ToWorker): Promise<void> =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      (worker ??= start()).postMessage(message);
    });
  return {
    async run(task, signal) {
      const cancel = (): void => worker?.postMessage('cancel' satisfies ToWorker);
      signal.addEventListener('abort', cancel);
      await ask({ run: task }).finally(() => signal.removeEventListener('abort', cancel));
    },
    async rest() {
      if (worker) await ask('rest');
    },
    close: async () => worker?.terminate(),
  };
}
