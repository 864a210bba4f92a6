import { type Duration, Stack } from 'aws-cdk-lib';
import { Rule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import { DefinitionBody, LogLevel, StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import type { Construct } from 'constructs';
import { type MachineKind, stateMachineName } from '../core/home/stack.ts';
import runDefinition from '../state-machines/run.asl.json' with { type: 'json' };
import { acknowledge } from './acknowledge.ts';
import { allow } from './grants.ts';
import type { Handler } from './handlers.ts';

export type Machines = Record<MachineKind, StateMachine>;

interface MachineSettings {
  name: string;
  functions: Record<Handler, IFunction>;
  logGroup: ILogGroup;
  runTimeout: Duration;
  manifestJson: string;
}

export function createMachines(scope: Construct, settings: MachineSettings): Machines {
  const machines = {
    import: createMachine(scope, 'import', settings),
    export: createMachine(scope, 'export', settings),
  };
  new Rule(scope, 'Cleanup', {
    description: 'Aborts the runs of executions that ended without reaching a Catch.',
    eventPattern: {
      source: ['aws.states'],
      detailType: ['Step Functions Execution Status Change'],
      detail: {
        status: ['ABORTED', 'TIMED_OUT', 'FAILED'],
        stateMachineArn: Object.values(machines).map((machine) => machine.stateMachineArn),
      },
    },
    targets: [new LambdaFunction(settings.functions.aborter)],
  });
  return machines;
}

function createMachine(scope: Construct, kind: MachineKind, settings: MachineSettings): StateMachine {
  const arns = Object.fromEntries(
    Object.entries(settings.functions).map(([name, { functionArn }]) => [name, functionArn]),
  );
  const values: Record<string, string> = { machine: kind, partition: Stack.of(scope).partition, ...arns };
  // Not CloudFormation's own substitution, which would also take up any `${...}` in the manifest's jobs.
  const filled = JSON.stringify(runDefinition).replace(/\$\{(\w+)\}/g, (_, name: string) => values[name]);
  const definition = {
    ...JSON.parse(filled),
    Comment: settings.manifestJson,
    TimeoutSeconds: settings.runTimeout.toSeconds(),
  };
  const machine = new StateMachine(scope, kind, {
    stateMachineName: stateMachineName(settings.name, kind),
    definitionBody: DefinitionBody.fromString(Stack.of(scope).toJsonString(definition)),
    logs: { destination: settings.logGroup, level: LogLevel.ALL, includeExecutionData: false },
  });
  allow(machine, 'lambda', ['InvokeFunction'], Object.values(arns));
  allow(machine, 'lambda', ['GetAccountSettings'], ['*']);
  acknowledge(machine, {
    IAM5: 'The actions that deliver logs and read the quota take no narrower resource.',
    SF2: "The execution's history already times each step, and every log line names its run.",
  });
  return machine;
}
