import { readdirSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { createLocalContext } from '../../client/local/context.ts';
import { parseJob } from '../../core/job/parse.ts';
import { toTransfer } from '../../core/job/transfer.ts';
import { newRunId } from '../../core/runner/run-files.ts';
import { ADMIN } from '../../scripts/servers.ts';
import { scratchDirectory } from '../support/scratch.ts';

/** The kinds of a registry, which are its folders and `module`. */
export function listKinds(directory) {
  const folders = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return [...folders.map(({ name }) => name), 'module'];
}

/** A value as a later step gets it. */
export function throughJson(value) {
  return JSON.parse(JSON.stringify({ value })).value;
}

/** A context with a new home, for the length of one test. */
export async function newContext() {
  const context = await createLocalContext({ home: scratchDirectory(), password: ADMIN.password });
  onTestFinished(() => context.sessions.close());
  return context;
}

/** A new run of one end of a job, which is `from` or `to`. */
export function newRun(job, end, context) {
  const startedMs = Date.now();
  return { id: newRunId(), startedMs, context, job: toTransfer(parseJob(job), startedMs)[end] };
}
