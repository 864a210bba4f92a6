import pMap from 'p-map';
import { type Failure, fromFailure, SluiceError, toFailure } from '../support/errors.ts';
import { labelJob } from '../job/label.ts';
import type { ToolReport } from '../job/report.ts';
import type { Job } from '../job/schema.ts';
import { CALLS_AT_ONCE } from '../store/keys.ts';
import type { Context } from './context.ts';
// oxlint-disable-next-line no-restricted-imports -- The registry loads a tool only when a run needs it.
import { loadTool } from '../tools/registry.ts';
import { countMappers } from './mappers.ts';
import { type Outcome, RunFiles, type RunStart, type StoredStage, unrecordedRun } from './run-files.ts';
import type { Explanation, Next, Run, TaskOutcome } from './tool.ts';

/** All that a driver knows of a stage. It stays small whatever the plan's size. */
export interface Step extends StageRef, Pick<StoredStage, 'phase' | 'concurrency' | 'commitsTo'> {
  done: false;
  tasks: number[];
  /** Null when nothing needs holding. */
  lease: string | null;
  tolerant: boolean;
  light: boolean;
  estimatedRows: number;
}

export type Finished = { done: true; run: string } & Outcome;

export interface StageRef {
  run: string;
  stage: number;
}

/** Makes a run known. A driver calls it only if it has something to do before the plan, such as to wait. */
export function beginRun(id: string, job: Job, { home, filesystem }: Context): Promise<RunStart> {
  return new RunFiles(home, id).begin(job, job.name === undefined ? labelJob(job, filesystem) : undefined);
}

/** The first step. `job` has been through `parseJob`. */
export async function planRun(id: string, job: Job, context: Context): Promise<Step | Finished> {
  const files = new RunFiles(context.home, id);
  const run = { ...(await beginRun(id, job, context)), id, context };
  const known = await alreadyAt(files, 0);
  return known ?? record(run, files, 0, await (await loadTool(job)).plan(run));
}

export async function explainRun(job: Job, context: Context): Promise<Explanation> {
  return (await loadTool(job)).explain(unrecordedRun(job, context));
}

export async function warmUp(job: Job, context: Context): Promise<void> {
  await (await loadTool(job)).warmUp?.(unrecordedRun(job, context));
}

/** Runs one task of a stage, unless it has a result already or the run has moved on. */
export async function runTask(ref: StageRef & { task: number }, context: Context): Promise<void> {
  const files = new RunFiles(context.home, ref.run);
  const [opened, result] = await Promise.all([
    openStage(files, ref.stage, context, ref.task),
    files.result(ref),
  ]);
  if (!opened || result) return;
  const { tool, run, stage, part: task } = opened;
  let moved = 0;
  const onRows = (rows: number): void => {
    moved += rows;
    context.onRows(rows);
  };
  try {
    const own = await tool.runTask({ ...run, context: { ...run.context, onRows } }, task);
    const counts = await files.putResult(ref, own, moved);
    const ended = await files.outcome();
    if (!counts || ended) await tool.discard(run, task, own);
    if (ended) await files.removeWork();
  } catch (error) {
    context.onRows(-moved);
    try {
      if (stage.tolerant) await files.putFailure(ref, toFailure(error));
      if (await files.outcome()) await files.removeWork();
    } catch {
      // The task's own error says more than a failure to note it would.
    }
    throw error;
  }
}

/** Ends a stage whose tasks have run: answers with the next one, or with the run's outcome. */
export async function publishStage(ref: StageRef, context: Context): Promise<Step | Finished> {
  const files = new RunFiles(context.home, ref.run);
  const known = await alreadyAt(files, ref.stage + 1);
  if (known) return known;
  const opened = await openStage(files, ref.stage, context, 'state');
  if (!opened) return publishStage(ref, context);
  const { tool, run, stage, part: state } = opened;
  const readOutcome = async (task: number): Promise<TaskOutcome<unknown, unknown>> => {
    const stored = await files.result({ ...ref, task });
    if (stored) return stored;
    const failure = (await files.failure({ ...ref, task })) ?? neverFinished(task);
    if (!stage.tolerant) throw fromFailure(failure);
    return { failure, task: await files.part(stage, task) };
  };
  const outcomes = await pMap(Array(stage.taskCount).keys(), readOutcome, { concurrency: CALLS_AT_ONCE });
  return record(run, files, ref.stage + 1, await withinCap(run, () => tool.publish(run, state, outcomes)));
}

/** Ends a run that failed or was stopped. A run that had committed is finished instead, and succeeds. */
export async function abortRun(id: string, failure: Failure, context: Context): Promise<Finished> {
  const files = new RunFiles(context.home, id);
  const last = await files.lastStage();
  const opened = last === undefined ? undefined : await openStage(files, last, context, 'state');
  const ending =
    opened && (await withinCap(opened.run, () => opened.tool.abort(opened.run, opened.part, failure)));
  if (!opened || !ending) return finish(files, { failure: { ...failure, unattended: undefined } });
  return finish(files, 'failure' in ending ? ending : succeeded(opened.run, ending));
}

/** Holds a stage's lease until the context's signal fires. */
export async function holdLease(ref: StageRef, context: Context, onHeld: () => void): Promise<void> {
  const opened = await openStage(new RunFiles(context.home, ref.run), ref.stage, context);
  if (opened?.stage.lease) await opened.tool.hold?.(opened.run, opened.stage.lease, onHeld);
}

/** Whether the run's current stage still needs this lease. */
export async function leaseIsWanted(id: string, lease: string, context: Context): Promise<boolean> {
  const files = new RunFiles(context.home, id);
  const [outcome, last] = await Promise.all([files.outcome(), files.lastStage()]);
  return !outcome && last !== undefined && (await files.stage(last))?.lease?.name === lease;
}

/** Undefined once the run has ended. */
async function openStage(files: RunFiles, number: number, context: Context, name?: 'state' | number) {
  const [start, stage] = await Promise.all([files.start(), files.stage(number)]);
  const part =
    stage && start?.formatVersion === 2 && name !== undefined ? await files.part(stage, name) : undefined;
  // Read last: the outcome is stored before the stages are removed.
  if (await files.outcome()) return undefined;
  if (!start || !stage) throw new SluiceError('NOT_FOUND', `Run ${files.id} has no stage ${number}.`);
  if (start.formatVersion !== 2) {
    const problem = `An earlier release of Sluice began run ${files.id}.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Stop it with that release.');
  }
  const run = { ...start, id: files.id, context: { ...context, allowedMappers: stage.allowedMappers } };
  return { tool: await loadTool(start.job), run, stage, part };
}

/** A step that sees to many tables at once would otherwise open a connection for each. */
function withinCap<T>({ context }: Run, step: () => Promise<T>): Promise<T> {
  return context.allowedMappers === undefined ? step() : context.sessions.inTurns(step);
}

async function alreadyAt(files: RunFiles, number: number): Promise<Step | Finished | undefined> {
  const [stage, outcome] = await Promise.all([files.stage(number), files.outcome()]);
  if (outcome) return { done: true, run: files.id, ...outcome };
  return stage && toStep(files.id, number, stage);
}

async function record(run: Run<Job>, files: RunFiles, number: number, next: Next<unknown, unknown>) {
  if ('report' in next) return finish(files, succeeded(run, next.report));
  const stage = await files.putStage(number, { ...next, allowedMappers: run.context.allowedMappers });
  const ended = await files.outcome();
  if (!ended) return toStep(run.id, number, stage);
  // An abort has overtaken this step, and could not know what the step was setting up.
  if ('failure' in ended) await (await loadTool(run.job)).abort(run, next.state, ended.failure);
  return finish(files, ended);
}

async function finish(files: RunFiles, outcome: Outcome): Promise<Finished> {
  const kept = await files.putOutcome(outcome);
  await files.removeWork();
  return { done: true, run: files.id, ...kept };
}

function succeeded({ id, job, startedMs, context }: Run<Job>, given: ToolReport): Outcome {
  const { allowedMappers = Infinity, ...uncapped } = context;
  const wanted = countMappers({ job, context: uncapped });
  const notice = `The run had ${allowedMappers} of its ${wanted} mappers, to keep within the link's cap on connections.`;
  const report = allowedMappers < wanted ? { ...given, notices: [...(given.notices ?? []), notice] } : given;
  return { report: { run: id, tool: job.tool, ...report, seconds: (Date.now() - startedMs) / 1000 } };
}

function toStep(run: string, number: number, stage: StoredStage): Step {
  return {
    done: false,
    run,
    stage: number,
    phase: stage.phase,
    tasks: [...Array(stage.taskCount).keys()],
    commitsTo: stage.commitsTo,
    concurrency: Math.min(stage.concurrency, stage.allowedMappers ?? Infinity),
    lease: stage.lease?.name ?? null,
    tolerant: stage.tolerant ?? false,
    light: stage.light ?? false,
    estimatedRows: stage.estimatedRows ?? 0,
  };
}

function neverFinished(task: number): Failure {
  const message = `Task ${task} ended without a result: its worker was killed or ran out of time or memory.`;
  return { code: 'INTERNAL', message, transient: true };
}
