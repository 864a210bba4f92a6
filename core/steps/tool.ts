import type { Job } from '../job/schema.ts';
import type { Context } from '../runner/context.ts';
import type { Tool as SharedTool, Run, Stage as SharedStage, TaskOutcome } from '../runner/tool.ts';
import type { ToolReport } from '../job/report.ts';

export type { Run, TaskOutcome };
export type Stage<State, Task> = Omit<SharedStage<State, Task>, 'phase' | 'lease'> & { lease?: string };
export type Next<State, Task> = Stage<State, Task> | { report: ToolReport };

/** A tool whose tasks see the whole state. */
export interface Tool<J, State, Task, Result> extends Pick<SharedTool<J, State, Task, Result>, 'abort'> {
  plan(run: Run<J>): Promise<Next<State, Task>>;
  runTask(run: Run<J>, state: State, task: Task): Promise<Result>;
  discard(run: Run<J>, state: State, result: Result): Promise<void>;
  publish(run: Run<J>, state: State, outcomes: TaskOutcome<Result>[]): Promise<Next<State, Task>>;
  hold?(run: Run<J>, state: State, onHeld: () => void): Promise<void>;
}

export function adapt<J extends Job>(
  tool: Tool<J, unknown, unknown, unknown>,
  explain: (job: J, context: Context) => Promise<{ text: string; json: object }>,
): { tool: SharedTool<J, unknown, { state: unknown; task: unknown }, unknown> } {
  const next = ({ job }: Run<J>, own: Next<unknown, unknown>) =>
    'report' in own
      ? own
      : {
          ...own,
          phase: 'run',
          tasks: own.tasks.map((task) => ({ state: own.state, task })),
          lease: own.lease === undefined ? undefined : { name: own.lease, terms: own.state },
          commitsTo: job.tool === 'import-all-tables' ? ('lake' as const) : undefined,
        };
  return {
    tool: {
      plan: async (run) => next(run, await tool.plan(run)),
      explain: ({ job, context }) =>
        explain(job, context).then(({ text, json }) => ({ lines: [text], json })),
      runTask: (run, { state, task }) => tool.runTask(run, state, task),
      discard: (run, { state }, result) => tool.discard(run, state, result),
      publish: async (run, state, outcomes) => next(run, await tool.publish(run, state, outcomes)),
      abort: tool.abort,
      hold: async (run, { terms }, onHeld) => tool.hold?.(run, terms, onHeld),
    },
  };
}
