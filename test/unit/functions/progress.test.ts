import { readFileSync } from 'node:fs';
import validate from 'asl-validator';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { setting } from '../../../core/support/settings.ts';
import { ended, taskAllowance, toProgress, waiting } from '../../../functions/progress.ts';
import { caughtFailure, toStepError } from '../../../functions/step-error.ts';

const progressOf = (next, before = { quota: 1000, events: 0 }) => toProgress(next, before, 900_000);

function step(tasks, more?) {
  const indexes = Array.from({ length: tasks }, (_, index) => index);
  return {
    done: false,
    run: 'r',
    stage: 0,
    tasks: indexes,
    concurrency: 4,
    lease: null,
    tolerant: false,
    ...more,
  };
}

test('the definition of both machines is valid ASL', () => {
  const source = readFileSync('state-machines/run.asl.json', 'utf8');
  const definition = JSON.parse(
    source
      .replaceAll('${partition}', 'aws')
      .replace(/\$\{(\w+)\}/g, 'arn:aws:lambda:us-east-1:123456789012:function:$1'),
  );
  const { isValid, errorsText } = validate(definition, { checkArn: true, checkPaths: true });
  expect(isValid, errorsText()).toBe(true);
});

test("a Map's concurrency is never unlimited, nor more than an inline Map gives", () => {
  expect([0, 7, 256].map((concurrency) => progressOf(step(1, { concurrency })).concurrency)).toEqual([
    1, 7, 40,
  ]);
});

test('a stage runs on the importer only if it commits to the lake, whatever the stage before did', () => {
  let progress;
  const places = ['lake', undefined, 'lake', 'database'];
  const runsOn = places.map((commitsTo) => (progress = progressOf(step(1, { commitsTo }), progress)).runsOn);
  expect(runsOn).toEqual([1, 0, 1, 0]);
});

test('a run is refused in plain words before its history would overflow', () => {
  expect(JSON.stringify(progressOf(step(3200))).length).toBeLessThan(20_000);
  expect(() => progressOf(step(3300))).toThrow(/about 3200.*several jobs/);
  const before = progressOf(step(3000));
  expect(() => progressOf(step(300), before)).toThrow(/several jobs/);
});

test('stages that keep to their allowance fit, a dozen times over', () => {
  let progress = progressOf(step(taskAllowance(0)));
  for (let stage = 1; stage < 12; stage++) {
    progress = progressOf(step(taskAllowance(progress.events)), progress);
  }
  expect(progress.events).toBeLessThan(23_000);
});

test('three days in line leave most of the history for the run', () => {
  let events = 0;
  for (let waitedMs = 0, pause; waitedMs < 72 * 3600_000; waitedMs += pause.seconds * 1000)
    ({ events } = pause = waiting(waitedMs, events));
  expect(events).toBeLessThan(8000);
});

test('a report too large for a state keeps its totals, and a long failure is cut', () => {
  const tables = Array.from({ length: 3000 }, (_, n) => ({
    name: `t${n}`,
    failure: { message: 'é'.repeat(99) },
  }));
  const finished = (status) => ended({ done: true, run: 'r', report: { status, rows: 5, tables } });
  expect(finished('succeeded').output).toEqual({ status: 'succeeded', rows: 5 });
  expect(finished('partial').error).toBe('PARTIAL');
  expect(Buffer.byteLength(finished('partial').cause)).toBeLessThan(32_768);
});

test('a failure crosses Lambda and a Catch unchanged', () => {
  const message = fc.string({ unit: 'binary' });
  const failures = fc.record({
    code: fc.constantFrom('DENIED', 'BAD_VALUE'),
    message,
    transient: fc.boolean(),
  });
  fc.assert(
    fc.property(failures, (failure) => {
      const error = toStepError(failure);
      const Cause = JSON.stringify({ errorType: error.name, errorMessage: error.message });
      expect(caughtFailure({ Error: error.name, Cause })).toEqual(failure);
    }),
    { seed: 1 },
  );
});

test("a failure's settings cross too, and the history shows no marker", () => {
  const wayOut = `Give ${setting('split-by')}.`;
  const failure = { code: 'USAGE', message: `No key. ${wayOut}`, wayOut, transient: false };
  const { name, message } = toStepError(failure);
  expect(message).not.toContain('⟦');
  expect(caughtFailure({ Error: name, Cause: JSON.stringify({ errorMessage: message }) })).toEqual(failure);
});

test.each([
  ['Sandbox.Timedout', 'LIMIT'],
  ['Runtime.OutOfMemory', 'LIMIT'],
  ['Lambda.ServiceException', 'INTERNAL'],
])("Lambda's own %s is reported as %s", (name, code) => {
  expect(caughtFailure({ Error: name, Cause: 'Plain text' })).toMatchObject({
    code,
    message: expect.stringContaining(`${name}: Plain text`),
  });
});
