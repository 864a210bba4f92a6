import { setTimeout as sleep } from 'node:timers/promises';
import { type Failure, fromFailure, hasCode, SluiceError, toFailure } from '../../support/errors.ts';
import { countMappers } from '../../runner/mappers.ts';
import type { Next, TaskOutcome } from '../tool.ts';
import { checkRun } from '../../tools/transfer/checks.ts';
import { abortImport, commitImport } from '../../sinks/directory/commit.ts';
import { planImport } from './plan.ts';
import { importReport } from '../../tools/transfer/report.ts';
import { cannotCut, cannotLast, cutAgain, lessonsOfLoss, readStage } from '../../sources/sql/splits.ts';
import type {
  ImportResult,
  ImportRun,
  ImportState,
  ImportTask,
  Lessons,
  NumberedSplit,
  ReadResult,
} from './state.ts';

type ImportNext = Next<ImportState, ImportTask>;

const MAX_ROUNDS = 6;
const FIRST_BACKOFF_MS = 100;
const SPLITS_FOR_A_SLOW_ONE = 8;
const MIXED: Failure = {
  code: 'SNAPSHOT_LOST',
  message: 'The splits did not all read the same tables and snapshot.',
  transient: false,
};

/** Takes an import from one stage to the next: more reading, arranging, the commit, or a fresh start. */
export async function publishImport(
  run: ImportRun,
  state: ImportState,
  outcomes: TaskOutcome<ImportResult>[],
): Promise<ImportNext> {
  if (state.startOver) return planImport(run, state.startOver);
  try {
    return await (state.arranging
      ? afterArranging(run, state, state.arranging, outcomes)
      : afterReading(run, state, outcomes));
  } catch (error) {
    if (!hasCode(error, 'CONFLICT')) throw error;
    return startOver(run, state, toFailure(error), {});
  }
}

async function afterArranging(
  run: ImportRun,
  state: ImportState,
  before: NonNullable<ImportState['arranging']>,
  outcomes: TaskOutcome<ImportResult>[],
): Promise<ImportNext> {
  for (const outcome of outcomes) {
    if ('result' in outcome && outcome.result.kind === 'overtaken') throw fromFailure(outcome.result.failure);
  }
  const results = outcomes.flatMap((outcome) =>
    'result' in outcome && outcome.result.kind === 'arrange' ? [outcome.result] : [],
  );
  const arranging = before.map((progress, index) => {
    const round = results.filter(({ branch }) => branch === index).map(({ result }) => result);
    return round.length > 0 ? { rounds: [...progress.rounds, round] } : progress;
  });
  return arrangeAndCommit(run, { ...state, arranging }, arranging);
}

async function afterReading(
  run: ImportRun,
  before: ImportState,
  outcomes: TaskOutcome<ImportResult>[],
): Promise<ImportNext> {
  const { plan } = before;
  const results = outcomes.flatMap((outcome) =>
    'result' in outcome && outcome.result.kind === 'read' ? [outcome.result] : [],
  );
  const failed = outcomes.flatMap((outcome, task) =>
    'failure' in outcome ? before.reading[task].map((split) => ({ split, failure: outcome.failure })) : [],
  );
  const done = [...before.done, ...results.flatMap((result) => result.done)].sort(
    (a, b) => a.index - b.index,
  );
  const state = { ...before, done, failed: [...before.failed, ...failed], reading: [] };

  const mixed = done.some((split) => split.snapshot !== done[0].snapshot);
  const lost = results.find((result) => result.lost)?.lost ?? (mixed ? MIXED : undefined);
  if (lost) return startOver(run, state, lost, lessonsOfLoss(plan, lost, results));

  if (results.some(({ left }) => left.length > 0)) return readRest(run, state, results);
  checkRun(run, state);
  const unarranged = plan.branches.map(() => ({ rounds: [] }));
  return arrangeAndCommit(run, state, unarranged);
}

/** Goes on with the splits that the tasks had no time for, or starts over if their snapshot has ended. */
async function readRest(run: ImportRun, state: ImportState, results: ReadResult[]): Promise<ImportNext> {
  const { plan } = state;
  if (plan.sharing === 'gathered') {
    const failure = toFailure(cannotLast(plan.description));
    if (run.job.driver?.consistency === 'snapshot') throw fromFailure(failure);
    return startOver(run, state, failure, { noSnapshot: 'A MySQL snapshot did not last the run.' });
  }
  if (plan.sharing === 'own' && plan.consistency === 'snapshot') {
    // The one split was too slow, and its snapshot has ended with it.
    const failure = toFailure(cannotCut(plan.description));
    if (plan.minSplits || plan.increment?.counted) throw fromFailure(failure);
    return startOver(run, state, failure, { minSplits: SPLITS_FOR_A_SLOW_ONE });
  }
  const next: NumberedSplit[] = [];
  let { nextIndex } = state;
  for (const { left, tooSlow } of results) {
    const pieces = tooSlow ? await cutAgain(run, plan, left[0]) : [];
    next.push(...pieces.map((piece, at) => ({ ...piece, index: at === 0 ? left[0].index : nextIndex++ })));
    next.push(...left.slice(tooSlow ? 1 : 0));
  }
  return readStage(run, { ...state, nextIndex }, next);
}

async function arrangeAndCommit(
  run: ImportRun,
  before: ImportState,
  progress: NonNullable<ImportState['arranging']>,
): Promise<ImportNext> {
  const tasks: ImportTask[] = [];
  const concurrency = countMappers(run);
  let light = true;
  const arranging = await Promise.all(
    progress.map(async (own, branch) => {
      const { target } = before.plan.branches[branch];
      if (own.arranged || target.directory !== undefined) return own;
      const spills = before.done.flatMap(({ branches }) => branches[branch].spill ?? []);
      const { nextRound } = await import('../../upsert/index.ts');
      const next = await nextRound(target, spills, own.rounds, concurrency, run.context);
      if (!('tasks' in next)) return { rounds: [], arranged: next };
      tasks.push(...next.tasks.map((task) => ({ kind: 'arrange' as const, branch, task })));
      light &&= next.light ?? false;
      return own;
    }),
  );
  const state = { ...before, arranging };
  // The commit gets a stage of its own, so that the snapshot is let go and an abort knows the files to report.
  const justArranged = arranging.some((own, branch) => own !== progress[branch]);
  if (tasks.length > 0 || justArranged || !before.arranging) return { state, tasks, concurrency, light };
  return (await commitImport(run, state)) ? { report: importReport(state) } : { state, tasks, concurrency };
}

async function startOver(
  run: ImportRun,
  state: ImportState,
  why: Failure,
  learned: Omit<Lessons, 'round'>,
): Promise<ImportNext> {
  const { round, noSnapshot, minSplits, lostPins, textColumns } = state.plan;
  // A column turns to text only once, so the rounds that this costs cannot go on for ever.
  const setbacks = Math.max(0, round - (textColumns?.length ?? 0));
  if (setbacks + 1 >= MAX_ROUNDS) {
    throw new SluiceError(
      why.code,
      `The run started over ${round} times and gave up, with nothing changed. ${why.message}`,
    );
  }
  await abortImport(run, state);
  await sleep(FIRST_BACKOFF_MS * 2 ** setbacks * (1 + Math.random()));
  // A stage with no lease comes first, so that whatever waits for the old snapshot's lock can go ahead.
  const startOver = { noSnapshot, minSplits, lostPins, textColumns, ...learned, round: round + 1 };
  return { state: { ...state, startOver }, tasks: [], concurrency: 1 };
}
