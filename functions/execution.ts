import { createHash } from 'node:crypto';
import { RunFiles } from '../core/runner/run-files.ts';
import { putFirstJson } from '../core/store/json.ts';
import type { Store } from '../core/store/store.ts';
import { type Ended, failed, succeeded } from './progress.ts';

export interface Execution {
  arn: string;
  name: string;
  /** Absent in a status change event, which writes it in another form. */
  startTime?: string;
}

/** A run has its execution's name, unless that is unfit to be part of a file's name. */
export function toRunId({ name }: Execution): string {
  return /^[\w-]{1,64}$/.test(name) ? name : digest(name);
}

/**
 * Step Functions keeps a name unique only for 90 days and on one machine, but data files carry it for good. So the
 * claim is kept apart from the run's history, which is pruned.
 */
export async function ownsRun(home: Store, execution: Execution): Promise<boolean> {
  const key = `names/${toRunId(execution)}.json`;
  const { arn, startTime = execution.startTime } = await putFirstJson(home, key, execution);
  return arn === execution.arn && startTime === (execution.startTime ?? startTime);
}

export function nameTaken({ name }: Execution): Ended {
  const message = `An earlier run was named ${name}. Choose another name.`;
  return failed({ code: 'ALREADY_EXISTS', message });
}

/** Undefined for the first delivery of a schedule's firing; for any other, how its execution ends. */
export async function repeatedDelivery(home: Store, run: string, firing: string): Promise<Ended | undefined> {
  const first = await putFirstJson(home, `firings/${digest(firing)}.json`, { run });
  if (first.run === run) return undefined;
  const outcome = await new RunFiles(home, first.run).outcome();
  if (!outcome || 'report' in outcome) return succeeded({ duplicateOf: first.run });
  const message = `This firing of the schedule has already run, as ${first.run}, and failed. To run it again, remove "schedule" from the input.`;
  return failed({ code: 'ALREADY_EXISTS', message });
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}
