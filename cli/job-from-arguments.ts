import type { Job } from '../core/job/schema.ts';
import { parseArguments } from './arguments.ts';
import { spelling } from './flags/table.ts';
import { buildJob, JOB_TOOLS } from './mapping/job.ts';
import { type Options, usageError } from './options.ts';

/** The job that a Sqoop command line describes, from the tool's name on. It reads no files but those named. */
export function jobFromArguments(args: readonly string[]): Job {
  const options = parseArguments(args);
  const { job, password } = storableJob(options);
  if (password !== undefined || options.has('P')) {
    throw usageError('A job cannot hold a password. Use --link, --password-file or --password-alias.');
  }
  return job;
}

/** A job to keep. Refuses what only one command can honour, since the job would lose it. `written` is that of its file. */
export function storableJob(options: Options, written?: Job): ReturnType<typeof buildJob> {
  if (!JOB_TOOLS.includes(options.tool)) {
    throw usageError(`A job's tool is one of ${JOB_TOOLS.join(', ')}, not ${options.tool}.`);
  }
  if (options.operand !== undefined && !written)
    throw usageError('Give the job itself here, and not its file.');
  const flag = (['stack', 'no-wait', 'dry-run'] as const).find((name) => options.has(name));
  if (flag) throw usageError(`${spelling(flag)} is not part of a job. Give it when you run the job.`);
  const [variable] = Object.keys(options.environment);
  const kind = variable?.startsWith('AWS_') ? 'S3 settings' : 'Passwords';
  if (variable) throw usageError(`${kind} are not part of a job. Set ${variable} where the job runs.`);
  const built = buildJob(options, written);
  // A job that runs again and again takes --last-value as its start only.
  if (built.job.tool === 'import') delete built.job.incremental?.resume;
  return built;
}
