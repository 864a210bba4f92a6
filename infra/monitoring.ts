import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmWidget,
  Dashboard,
  GraphWidget,
  type IMetric,
  LogQueryWidget,
  MathExpression,
  Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import type { Machines } from './machines.ts';

export const METRICS_NAMESPACE = 'Sluice';

export function createAlarm(scope: Construct, name: string, machines: Machines, topic?: ITopic): Alarm {
  const failures = Object.entries(machines).flatMap(([kind, machine]) => [
    [`${kind}Failed`, machine.metricFailed()],
    [`${kind}TimedOut`, machine.metricTimedOut()],
  ]);
  const alarm = new Alarm(scope, 'FailedRuns', {
    alarmDescription: `A run of ${name} failed, timed out, or published only a part.`,
    metric: new MathExpression({
      label: 'Failed runs',
      expression: `SUM([${failures.map(([id]) => id).join(', ')}])`,
      usingMetrics: Object.fromEntries(failures),
      period: Duration.minutes(5),
    }),
    threshold: 1,
    evaluationPeriods: 1,
    treatMissingData: TreatMissingData.NOT_BREACHING,
  });
  if (topic) alarm.addAlarmAction(new SnsAction(topic));
  return alarm;
}

export function createDashboard(
  scope: Construct,
  watched: { name: string; machines: Machines; functions: { worker: IFunction }; alarm: Alarm },
  logGroup: ILogGroup,
): void {
  const { name, machines, functions, alarm } = watched;
  const { worker } = functions;
  const succeeded = Object.entries(machines).map(([label, machine]) => machine.metricSucceeded({ label }));
  const times = Object.entries(machines).map(([label, machine]) =>
    machine.metricTime({ label, statistic: 'Maximum' }),
  );
  const graph = (title: string, left: IMetric[]): GraphWidget => new GraphWidget({ title, left, width: 8 });
  const counter = (metricName: string): Metric =>
    new Metric({
      namespace: METRICS_NAMESPACE,
      metricName,
      dimensionsMap: { service: name },
      statistic: 'Sum',
    });
  const failedSteps = new LogQueryWidget({
    title: 'Failed steps',
    logGroupNames: [logGroup.logGroupName],
    queryLines: [
      'fields @timestamp, run, failure.code, failure.message',
      'filter level = "ERROR"',
      'sort @timestamp desc',
    ],
    width: 24,
  });
  new Dashboard(scope, 'Dashboard', {
    widgets: [
      [
        new AlarmWidget({ title: 'Failed runs', alarm, width: 8 }),
        graph('Runs that succeeded', succeeded),
        graph('Run time', times),
      ],
      [
        graph('Rows', [counter('Rows')]),
        graph('Worker time', [worker.metricDuration({ statistic: 'Maximum' })]),
        graph('Throttles and failed steps', [worker.metricThrottles(), counter('StepFailures')]),
      ],
      [failedSteps],
    ],
  });
}
