import { isUnreachable } from '../core/support/aws.ts';
import { fromFailure, SluiceError } from '../core/support/errors.ts';
import { chooseMachine, type MachineKind } from '../core/home/stack.ts';
import { parseJob } from '../core/job/parse.ts';
import { countMappers } from '../core/runner/mappers.ts';
import { beginRun, planRun } from '../core/runner/runner.ts';
import { claimMappers, releaseConnections } from './connections.ts';
import type { LambdaContext } from './context.ts';
import { checkJob } from './deployment.ts';
import { announceEnd, countRun, markRunning } from './ending.ts';
import { type Execution, nameTaken, ownsRun, repeatedDelivery, toRunId } from './execution.ts';
import { lambda } from './handler.ts';
import { failed, type Progress, taskAllowance, toProgress, waiting } from './progress.ts';
import { type AccountSettings, quotaIn, waitedForTurn } from './quota.ts';

interface PlanEvent {
  machine: MachineKind;
  execution: Execution;
  /** A job. A schedule adds its own ARN, as `schedule`. */
  input: unknown;
  /** `events` is there once the run has waited for its turn. */
  state: { account: AccountSettings; events?: number };
}

export const handler = lambda(
  ({ execution, state }: PlanEvent) => ({ run: toRunId(execution), quota: quotaIn(state.account) }),
  async (event, context) => {
    let homeAnswers = false;
    try {
      if (!(await ownsRun(context.home, event.execution))) return nameTaken(event.execution);
      homeAnswers = true;
      return await plan(event, context);
    } catch (error) {
      if (!isUnreachable(error)) throw error;
      // Trying again makes no route. With none to the bucket, the aborter could not store an outcome either.
      if (homeAnswers) throw fromFailure({ ...error.failure, transient: false });
      countRun(context, (event.input as { name?: string } | null)?.name, { failure: error.failure });
      return failed(error.failure);
    }
  },
);

async function plan(event: PlanEvent, context: LambdaContext): Promise<Progress> {
  const { machine, execution, input, state } = event;
  const run = toRunId(execution);
  const scheduled = input instanceof Object && 'schedule' in input;
  const { schedule, ...rest } = scheduled ? input : { schedule: undefined };
  const job = parseJob(scheduled ? rest : input);
  if (chooseMachine(job) !== machine) {
    const kind =
      machine === 'import' && job.tool === 'import' ? 'jobs that write to Kafka' : `${job.tool} jobs`;
    const problem = `The ${machine} state machine does not run ${kind}.`;
    throw new SluiceError('USAGE', problem, 'Use the other one.');
  }
  if (scheduled && !job.scheduledTime) {
    const problem = 'Input with "schedule" needs "scheduledTime" too.';
    throw new SluiceError('USAGE', problem, 'Schedules are set with addJob.');
  }
  checkJob(context.deployment, job);
  const repeated =
    scheduled && (await repeatedDelivery(context.home, run, `${schedule} ${job.scheduledTime}`));
  if (repeated) return repeated;
  const [quota, events] = [quotaIn(state.account), state.events ?? 0];
  const [{ startedMs }] = await Promise.all([beginRun(run, job, context), markRunning(context, run)]);
  const mappers = countMappers({ job, context });
  const waitedMs = await waitedForTurn(context.home, { run, mappers, quota });
  if (waitedMs !== undefined) return waiting(waitedMs, events);
  const allowedMappers = await claimMappers({ id: run, job, startedMs }, context);
  if (allowedMappers === 0) return waiting(Date.now() - startedMs, events);
  const limits = { ...context.limits, tasks: taskAllowance(events) };
  const first = await planRun(run, job, { ...context, limits, allowedMappers });
  if (first.done) await Promise.all([releaseConnections(context, run), announceEnd(context, run)]);
  return toProgress(first, { quota, events }, context.deployment.timeLimitMs);
}
