import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { toProgress } from '../../../functions/progress.ts';
import { Execution } from '../../support/stack/execution.ts';

const DefinitionString = readFileSync('state-machines/run.asl.json', 'utf8')
  .replaceAll('${partition}', 'aws')
  .replace(/\$\{(\w+)\}/g, 'arn:aws:lambda:us-east-1:123456789012:function:$1');

/** Runs the real definition on these stages, with functions that do no work. */
async function runStages(...stages) {
  const workers = [];
  const next = (number, before) => {
    if (number === stages.length) return toProgress({ done: true, report: { status: 'succeeded' } });
    const { tasks, lease = null, commitsTo } = stages[number];
    const step = {
      run: 'r',
      stage: number,
      tasks: [...Array(tasks).keys()],
      concurrency: 40,
      tolerant: false,
    };
    return (progress = toProgress({ ...step, lease, commitsTo }, before, 900_000));
  };
  let progress;
  const invoke = async (arn, event) => {
    // The library drops the last events of a branch whose tasks take no time at all.
    await setImmediate();
    const name = arn.split(':').at(-1);
    if (name === 'planner') return next(0, { quota: 1000, events: 0 });
    if (name === 'publisher') return next(event.stage + 1, event);
    if (name === 'worker' || name === 'importer') workers.push(name);
    return name === 'holder' ? false : 0;
  };
  const { status, events } = await new Execution({ arn: 'arn', DefinitionString }, 'r', {}, invoke).ended;
  expect(status).toBe('SUCCEEDED');
  return { events, estimate: progress?.events, workers };
}

test("a stage's cost in history events depends only on its tasks and its lease", async () => {
  const added = async (before, stage) =>
    (await runStages(...before, stage)).events - (await runStages(...before)).events;
  const leased = { tasks: 0, lease: 'a' };
  expect({
    run: (await runStages()).events,
    stage: await added([], { tasks: 0 }),
    withTenTasks: await added([], { tasks: 10 }),
    withNewLease: await added([], leased),
    withSameLease: await added([leased], leased),
  }).toEqual({ run: 18, stage: 23, withTenTasks: 93, withNewLease: 45, withSameLease: 11 });
});

test('the estimate that guards the limit does not fall behind over many leases', async () => {
  const stages = Array.from({ length: 20 }, (_, at) => ({ tasks: 2, lease: `lease ${at}` }));
  const { events, estimate } = await runStages(...stages);
  expect(events).toBeLessThanOrEqual(estimate);
});

test('only the stages that commit to the lake run on the importer, under one lease too', async () => {
  const stages = ['lake', undefined, 'lake'].map((commitsTo) => ({ tasks: 1, lease: 'a', commitsTo }));
  expect((await runStages(...stages)).workers).toEqual(['importer', 'worker', 'importer']);
});
