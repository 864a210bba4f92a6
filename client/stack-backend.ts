import {
  DescribeExecutionCommand,
  type DescribeExecutionOutput,
  DescribeStateMachineCommand,
  paginateListStateMachines,
  SFNClient,
  StartExecutionCommand,
  StopExecutionCommand,
} from '@aws-sdk/client-sfn';
import pMap from 'p-map';
import { explainAwsError, sharedClient, unlessAws } from '../core/support/aws.ts';
import { setting, quoted, SluiceError } from '../core/support/errors.ts';
import { poll } from '../core/support/poll.ts';
import { sumBy } from '../core/support/sum.ts';
import type { Link } from '../core/home/links.ts';
import type { SavedJob } from '../core/home/saved-jobs.ts';
import { isFileUrl, listLocations } from '../core/job/locations.ts';
import { refuseWebHdfs } from '../core/job/off-cluster.ts';
import type { Job } from '../core/job/schema.ts';
import { chooseMachine, MACHINE_KINDS, type StackManifest, stateMachineName } from '../core/home/stack.ts';
import { READS_AT_ONCE } from '../core/home/history.ts';
import type { RunFiles } from '../core/runner/run-files.ts';
import { getJson } from '../core/store/json.ts';
import { openStore } from '../core/store/registry.ts';
import type { Entry, Store } from '../core/store/store.ts';
import type { Backend, Liveness } from './backend.ts';
import type { Progress, Registry, StartOptions } from './types.ts';

// A stopped execution runs no more states. A clean-up function stores its outcome a little later.
const CLEAN_UP_MS = 120_000;
// DescribeExecution is eventually consistent. Only the ids that clients make tell how young their run is.
const YOUNG_RUN_LAG_MS = 60_000;
const ANY_RUN_LAG_MS = 2000;
const LAG_POLL_MS = 500;

const stepFunctions = sharedClient((settings) => new SFNClient(settings));

/** Runs jobs on a deployed stack's state machines. */
export class StackBackend implements Backend {
  readonly links: Registry<Link>;
  readonly jobs: Registry<SavedJob>;
  readonly pollMs = 1000;
  readonly #arnPrefix: string;
  /** The rows of each stored result seen at the last poll, so that it is read only once. */
  #taskRows = new Map<string, number>();

  static async open(stack: string): Promise<StackBackend> {
    const client = await stepFunctions();
    const { arn, manifest } = await explained(stack, findStack(client, stack));
    return new StackBackend(client, stack, arn, manifest, await openStore(manifest.home));
  }

  constructor(
    private readonly client: SFNClient,
    private readonly stack: string,
    arn: string,
    manifest: StackManifest,
    readonly home: Store,
  ) {
    const jobs = Object.entries(manifest.jobs).map(([name, job]) => ({ name, job }));
    this.links = deployed(stack, 'link', manifest.links);
    this.jobs = deployed(stack, 'job', jobs);
    this.#arnPrefix = arn.slice(0, arn.indexOf(':stateMachine:'));
  }

  async start(files: RunFiles, job: Job, { password }: StartOptions): Promise<void> {
    if (password !== undefined) {
      const wayOut = `Name one of the stack's links, with ${setting('link')}.`;
      throw new SluiceError('USAGE', 'A password is never sent to a stack.', wayOut);
    }
    refuseWebHdfs(job);
    const local = listLocations(job).find(isFileUrl);
    if (local !== undefined) {
      throw new SluiceError(
        'USAGE',
        `A stack cannot reach ${quoted(local)}, which is on this machine.`,
        `A job's paths are fixed when it is saved: save it with s3:// paths, ${setting('fs')} or ${setting('lake-link')}, or name another place for this run.`,
      );
    }
    const stateMachineArn = `${this.#arnPrefix}:stateMachine:${stateMachineName(this.stack, chooseMachine(job))}`;
    const command = new StartExecutionCommand({
      stateMachineArn,
      name: files.id,
      input: JSON.stringify(job),
    });
    await explained(this.stack, this.client.send(command));
  }

  async probe(files: RunFiles): Promise<Liveness | undefined> {
    const execution = await this.#execution(files.id);
    if (!execution) return undefined;
    const { status, stopDate, output, error, cause } = execution;
    const cutShort = status === 'ABORTED' || status === 'TIMED_OUT';
    if (status === 'RUNNING' || (cutShort && Date.now() - (stopDate?.getTime() ?? 0) < CLEAN_UP_MS)) {
      return { progress: await this.#progress(files) };
    }
    const { duplicateOf } = JSON.parse(output ?? '{}') as { duplicateOf?: string };
    if (duplicateOf !== undefined) return { duplicateOf };
    // The planner's own word, from a run that could not reach the bucket or whose name was taken.
    if (error === 'CONNECTION' || error === 'ALREADY_EXISTS')
      return { failure: { code: error, message: cause ?? '', transient: false } };
    const detail = [error, cause].filter(Boolean).join(': ');
    const message = `The execution ended as ${status} and stored no outcome. ${detail}`.trimEnd();
    return { failure: { code: status === 'ABORTED' ? 'STOPPED' : 'INTERNAL', message, transient: false } };
  }

  async stop(files: RunFiles): Promise<void> {
    const execution = await this.#execution(files.id);
    if (execution?.status !== 'RUNNING') return;
    const command = new StopExecutionCommand({ executionArn: execution.executionArn });
    await explained(this.stack, this.client.send(command));
  }

  async #execution(run: string): Promise<DescribeExecutionOutput | undefined> {
    const young = Math.abs(Date.now() - parseTimeInId(run)) < YOUNG_RUN_LAG_MS;
    const timeoutMs = young ? YOUNG_RUN_LAG_MS : ANY_RUN_LAG_MS;
    return poll(() => this.#describe(run), { pauseMs: LAG_POLL_MS, timeoutMs });
  }

  async #describe(run: string): Promise<DescribeExecutionOutput | undefined> {
    for (const kind of MACHINE_KINDS) {
      const executionArn = `${this.#arnPrefix}:execution:${stateMachineName(this.stack, kind)}:${run}`;
      const described = this.client.send(new DescribeExecutionCommand({ executionArn }));
      const found = await explained(this.stack, unlessAws(['ExecutionDoesNotExist'], described));
      if (found) return found;
    }
    return undefined;
  }

  async #progress(files: RunFiles): Promise<Progress> {
    const [last, results] = await Promise.all([files.lastStage(), this.home.list(files.workKey('results/'))]);
    const stage = last === undefined ? undefined : await files.stage(last);
    const earlier = this.#taskRows;
    const count = async ({ key }: Entry): Promise<[string, number]> => [
      key,
      earlier.get(key) ?? (await getJson<{ rows: number }>(this.home, key))?.rows ?? 0,
    ];
    const counts = await pMap(results, count, READS_AT_ONCE);
    this.#taskRows = new Map(counts);
    const sum = (tasks: typeof counts): number => sumBy(tasks, ([, rows]) => rows);
    const before = counts.filter(([key]) => !key.startsWith(files.workKey(`results/${last}-`)));
    return { rows: sum(counts), estimatedRows: stage?.estimatedRows ? sum(before) + stage.estimatedRows : 0 };
  }
}

/** When `newRunId` made this id, or NaN. */
function parseTimeInId(run: string): number {
  const [, year, month, ...rest] = (/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)-/.exec(run) ?? []).map(Number);
  return Date.UTC(year, month - 1, ...rest);
}

async function findStack(client: SFNClient, stack: string) {
  const name = stateMachineName(stack, 'import');
  for await (const page of paginateListStateMachines({ client, pageSize: 1000 }, {})) {
    const arn = page.stateMachines?.find((machine) => machine.name === name)?.stateMachineArn;
    if (arn === undefined) continue;
    const { definition } = await client.send(new DescribeStateMachineCommand({ stateMachineArn: arn }));
    const { Comment: comment = '' } = JSON.parse(definition ?? '{}') as { Comment?: string };
    const manifest = comment.startsWith('{') ? (JSON.parse(comment) as StackManifest) : undefined;
    if (manifest?.formatVersion === 1) return { arn, manifest };
    const problem = `The state machine ${quoted(name)} was not deployed by this version of Sluice.`;
    throw new SluiceError('UNSUPPORTED', problem);
  }
  throw new SluiceError(
    'NOT_FOUND',
    `There is no stack ${quoted(stack)} in ${await client.config.region()}: no state machine is named ${quoted(name)}.`,
    'Check the name, AWS_REGION and AWS_PROFILE.',
  );
}

function explained<T>(stack: string, call: Promise<T>): Promise<T> {
  const needs = "what the construct's grantRun grants";
  return call.catch((cause: unknown) => {
    throw explainAwsError(cause, { doing: `use the stack ${quoted(stack)}`, needs, code: 'CONNECTION' });
  });
}

function deployed<Item extends { name: string }>(
  stack: string,
  kind: 'link' | 'job',
  items: Item[],
): Registry<Item> {
  const refuse = async (): Promise<never> => {
    throw new SluiceError(
      'UNSUPPORTED',
      `The ${kind}s of the stack ${quoted(stack)} are bound when it is deployed.`,
      `Change its ${kind === 'link' ? 'addLink' : 'addJob'} calls, and deploy again.`,
    );
  };
  return {
    create: refuse,
    update: refuse,
    delete: refuse,
    list: async () => structuredClone(items),
    async get(name) {
      const item = items.find((each) => each.name === name);
      if (item) return structuredClone(item);
      const names = items.map((each) => quoted(each.name)).join(', ') || 'none';
      throw new SluiceError(
        'NOT_FOUND',
        `The stack ${quoted(stack)} has no ${kind} named ${quoted(name)}. It has: ${names}.`,
      );
    },
  };
}
