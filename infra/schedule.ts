import { TimeZone, Validations } from 'aws-cdk-lib';
import {
  ContextAttribute,
  Schedule,
  ScheduleExpression,
  ScheduleTargetInput,
} from 'aws-cdk-lib/aws-scheduler';
import { StepFunctionsStartExecution } from 'aws-cdk-lib/aws-scheduler-targets';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import { quoted, SluiceError } from '../core/support/errors.ts';
import type { Job } from '../core/job/schema.ts';

const MINUTES: Record<string, number> = { minute: 1, hour: 60, day: 1440 };

export function createSchedule(scope: Construct, machine: IStateMachine, job: Job, given: string): Schedule {
  const expression = checked(given.trim());
  const onTheClock = asCron(expression);
  // The planner tells a second delivery of one firing by these two.
  const firing = { schedule: ContextAttribute.scheduleArn, scheduledTime: ContextAttribute.scheduledTime };
  const schedule = new Schedule(scope, `Schedule ${job.name}`, {
    description: `Runs the Sluice job ${job.name}.`,
    schedule: ScheduleExpression.expression(
      onTheClock ?? expression,
      TimeZone.of((!onTheClock && job.timeZone) || 'UTC'),
    ),
    target: new StepFunctionsStartExecution(machine, {
      input: ScheduleTargetInput.fromObject({ ...job, ...firing }),
    }),
  });
  Validations.of(schedule).acknowledge({
    id: 'CloudFormation-Validate::E1029',
    reason: 'Date placeholders are filled in by the run.',
  });
  return schedule;
}

/**
 * A rate fires at once when its schedule is deployed, and AWS takes no start date in the past to anchor it. So a rate
 * that divides an hour or a day, or is a week, goes by the clock: that of UTC, where no hour is skipped.
 */
function asCron(expression: string): string | undefined {
  const [, count, unit] = /^rate\((\d+) (minute|hour|day)/.exec(expression) ?? [];
  const minutes = Number(count) * MINUTES[unit];
  if (minutes === 7 * MINUTES.day) return 'cron(0 0 ? * MON *)';
  if (minutes === MINUTES.day) return 'cron(0 0 * * ? *)';
  if (minutes % MINUTES.hour === 0 && MINUTES.day % minutes === 0)
    return `cron(0 0/${minutes / MINUTES.hour} * * ? *)`;
  return MINUTES.hour % minutes === 0 ? `cron(0/${minutes} * * * ? *)` : undefined;
}

function checked(expression: string): string {
  const cron = /^cron\((.*)\)$/.exec(expression)?.[1].trim().split(/\s+/);
  if (cron?.length === 6 && (cron[2] === '?') !== (cron[4] === '?')) return `cron(${cron.join(' ')})`;
  if (/^(rate\([1-9]\d* (minute|hour|day)s?\)|at\(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\))$/.test(expression))
    return expression;
  throw new SluiceError(
    'USAGE',
    `${quoted(expression)} is not a schedule.`,
    'Write rate(1 hour), at(2030-01-31T02:00:00) or cron(0 2 * * ? *), whose six fields are minute, hour, day of month, month, day of week and year, with ? for one of the two days.',
  );
}
