import { parentPort, workerData } from 'node:worker_threads';
import { loadDatabase } from '../../core/databases/registry.ts';
import { engineOf } from '../../core/databases/connection/url.ts';
import { SluiceError, toFailure } from '../../core/support/errors.ts';
import { loadFormat } from '../../core/formats/registry.ts';
import { loadTool } from '../../core/tools/registry.ts';
import { runTask } from '../../core/runner/runner.ts';
import { createLocalContext } from './context.ts';
import type { FromWorker, ToWorker, WorkerData } from './lanes.ts';

const PROGRESS_EVERY_MS = 100;

const { settings, job } = workerData as WorkerData;
const context = await createLocalContext(settings);
const post = (message: FromWorker): void => parentPort?.postMessage(message);
let current = new AbortController();
let unreported = 0;
let reportedMs = 0;

function report(): void {
  post({ rows: unreported });
  unreported = 0;
  reportedMs = Date.now();
}

function onRows(rows: number): void {
  unreported += rows;
  if (Date.now() - reportedMs >= PROGRESS_EVERY_MS) report();
}

parentPort?.on('message', async (message: ToWorker) => {
  if (message === 'cancel') return current.abort(new SluiceError('STOPPED', 'The task was cancelled.'));
  current = new AbortController();
  const work =
    message === 'rest'
      ? context.sessions.close()
      : runTask(message.run, { ...context, onRows, signal: current.signal });
  const ended = await work.then(() => null, toFailure);
  report();
  post({ ended });
});

/** Loads what the tasks are likely to need while the driver is still planning. */
async function warmUp(): Promise<void> {
  await loadTool(job.tool);
  if (isLakeOnS3()) await import('../../core/store/s3/store.ts');
  if (job.tool === 'merge') return warmUpMerge();
  const { connect } = job.tool === 'export' ? job.to : job.from;
  if (connect) await loadDatabase(engineOf(connect));
  if (job.tool !== 'export') await loadFormat(job.to?.format ?? job.to?.defaultFormat ?? 'parquet');
  if (job.tool === 'import' && job.to?.mergeKey) await warmUpMerge();
}

function isLakeOnS3(): boolean {
  const lake: { directory?: string; warehouse?: string; filesystem?: string } | undefined =
    job.tool === 'export' ? job.from : job.to;
  const places = [lake?.directory, lake?.warehouse, lake?.filesystem ?? context.filesystem];
  return places.some((place) => /^s3[an]?:/i.test(place ?? ''));
}

async function warmUpMerge(): Promise<void> {
  await import('../../core/upsert/index.ts');
  await import('../../core/formats/parquet/row-groups.ts');
  await import('../../core/formats/parquet/writer.ts');
  await (await import('../../core/formats/compression.ts')).loadCodec('snappy');
}

// Whatever fails here fails the task that needs it.
warmUp().catch(() => {});
