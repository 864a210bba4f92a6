import { SluiceError } from '../core/support/errors.ts';
import { RunFiles } from '../core/runner/run-files.ts';
import { runTask, type StageRef } from '../core/runner/runner.ts';
import { lambda } from './handler.ts';
import { workUntil } from './watch.ts';

export const handler = lambda(
  (task: StageRef & { task: number; quota: number }) => task,
  async (task, context) => {
    // Step Functions cannot halt a Lambda, so a worker looks out for the end of its run.
    const files = new RunFiles(context.home, task.run);
    const check = async (): Promise<boolean> => (await files.outcome()) !== undefined;
    const reason = new SluiceError('STOPPED', 'The run has ended.');
    await workUntil(context, { check, reason }, (watched) => runTask(task, watched));
    return task.task;
  },
);
