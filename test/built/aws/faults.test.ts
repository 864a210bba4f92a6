import { Duration } from 'aws-cdk-lib';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { useDatabase } from '../../support/databases.ts';
import { lambdaError, useStack } from '../../support/stack/index.ts';
import { createOrders, expectOrders, expectTidy, importOf, ordersIn, readLake, visibleIn } from './lake.ts';

const ROWS = 30_000;
const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, { links: { shop: db } });
const at = (path) => `${stack.filesystem}/${path}`;
const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });
const job = (directory, driver?) =>
  importOf('orders', directory, { to: { mode: 'overwrite' }, driver: { mappers: 2, ...driver } });
const crawling = (directory) => job(directory, { maxRowsPerSecond: 50 });
const failure = (code, message) =>
  lambdaError('SluiceError', JSON.stringify({ code, message, transient: false }));
let orders;

async function sessions() {
  const [[count]] = await db.sql(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'",
  );
  return Number(count);
}

async function expectWhole(directory, report) {
  expect(report).toMatchObject({ rows: ROWS, consistency: 'snapshot' });
  await expectTidy(aws, stack);
  await expectOrders(aws, at(directory), orders);
}

/** Gives a check that the dataset is still what it is now. */
async function withOldData(directory) {
  await stack.run({ ...job(directory), from: { link: 'shop', table: 'orders', where: 'id < 5' } });
  const before = visibleIn(aws, at(directory));
  return async () => {
    await expectTidy(aws, stack);
    expect(visibleIn(aws, at(directory))).toEqual(before);
    await until(async () => expect(await sessions()).toBe(0));
  };
}

beforeAll(async () => {
  await createOrders(db, 'orders', ROWS);
  orders = await ordersIn(db, 'orders');
});

describe('every row lands once despite', () => {
  test('throttles and service errors at every step', async () => {
    const errors = [
      'Lambda.TooManyRequestsException',
      'Lambda.ServiceException',
      'Lambda.TooManyRequestsException',
    ];
    const tries = new Map();
    stack.intercept = async (call, invoke) => {
      const key = JSON.stringify(call);
      const error = errors[tries.set(key, (tries.get(key) ?? -1) + 1).get(key)];
      if (error) throw lambdaError(error);
      return invoke();
    };
    await expectWhole('throttled', await stack.run(job('throttled')));
  });

  test('every step crashing, and then running out of memory', async () => {
    const tries = new Map();
    stack.intercept = async (call, invoke) => {
      const key = JSON.stringify(call);
      const error = ['Runtime.ExitError', 'Runtime.OutOfMemory'][
        tries.set(key, (tries.get(key) ?? -1) + 1).get(key)
      ];
      if (error) throw lambdaError(error);
      return invoke();
    };
    await expectWhole('crashed', await stack.run(job('crashed')));
  });

  test('an account that does not tell its quota', async () => {
    stack.quota = undefined;
    await expectWhole('untold', await stack.run(job('untold')));
  });

  test('a lost answer from every step', async () => {
    const seen = new Set();
    stack.intercept = async (call, invoke) => {
      const result = await invoke();
      if (seen.size === seen.add(JSON.stringify(call)).size) return result;
      throw lambdaError('Lambda.Unknown');
    };
    await expectWhole('repeated', await stack.run(job('repeated')));
  });

  test.each([
    ['worker', 'UploadPart'],
    ['publisher', 'CompleteMultipartUpload'],
  ])('a %s that times out at %s', async (name, operation) => {
    const lambda = stack.functions[name];
    const kill = async () => {
      // Only the lifecycle rule finds an upload whose worker died before it wrote the upload's ticket.
      const tickets = () => aws.s3.objects(at(`${name}/_sluice/uploads`)).size;
      await until(() => expect(tickets()).toBe(2));
      lambda.killRunning();
      return 'dropped';
    };
    aws.atCall(1, kill, (call) => call.operation === operation);
    await expectWhole(name, await stack.run(job(name)));
    expect(stack.invocations.some(({ error }) => error?.name === 'Sandbox.Timedout')).toBe(true);
  });

  test('every worker running twice at once', async () => {
    stack.intercept = ({ name }, invoke) =>
      name === 'worker' ? Promise.race([invoke(), invoke()]) : invoke();
    await expectWhole('doubled', await stack.run(job('doubled')));
  });

  test('a worker that was given up on, and finishes after the commit', async () => {
    const stalled = Promise.withResolvers();
    const stall = async () => {
      stalled.resolve();
      await execution.ended;
    };
    aws.atCall(1, stall, ({ operation }) => operation === 'UploadPart');
    let first = true;
    stack.intercept = async ({ name }, invoke) => {
      if (name !== 'worker') return invoke();
      if (!first) return stalled.promise.then(() => invoke());
      first = false;
      invoke().catch(() => {});
      await stalled.promise;
      throw lambdaError('States.Timeout');
    };
    const execution = stack.start(job('late'));
    await expectWhole('late', (await execution.ended).output);
  });

  test('a snapshot that is lost with its holder, after one split has been read', async () => {
    let lose = true;
    stack.intercept = async ({ name, event }, invoke) => {
      if (name !== 'worker' || event.task !== 1 || !lose) return invoke();
      lose = false;
      await until(() =>
        expect(stack.invocations.some((each) => each.name === 'worker' && 'result' in each)).toBe(true),
      );
      await db.sql('UPDATE orders SET amount = amount + 1');
      stack.functions.holder.killRunning();
      await until(async () => expect(await sessions()).toBe(0));
      return invoke();
    };
    const report = await stack.run(job('restarted'));
    orders = await ordersIn(db, 'orders');
    await expectWhole('restarted', report);
    expect(
      new Set(stack.invocations.flatMap(({ name, event }) => (name === 'holder' ? event.lease : []))).size,
    ).toBe(2);
  });
});

describe('the old data stays whole, and the snapshot is let go, after', () => {
  test('a task that fails for good, which is not tried again', async () => {
    const expectUntouched = await withOldData('failed');
    let tries = 0;
    stack.intercept = async ({ name, event }, invoke) => {
      if (name !== 'worker' || event.task !== 1) return invoke();
      tries++;
      await until(async () => expect(await sessions()).toBe(2));
      throw failure('BAD_VALUE', 'A value does not fit.');
    };
    const execution = await stack.start(job('failed', { maxRowsPerSecond: 200 })).ended;
    expect([execution.error, execution.cause, tries]).toEqual(['BAD_VALUE', 'A value does not fit.', 1]);
    await expectUntouched();
  });

  test('throttling that never ends', async () => {
    const expectUntouched = await withOldData('starved');
    stack.intercept = async ({ name }, invoke) => {
      if (name === 'worker') throw lambdaError('Lambda.TooManyRequestsException');
      return invoke();
    };
    expect(await stack.start(job('starved')).ended).toMatchObject({
      error: 'LIMIT',
      cause: expect.stringMatching(/concurrency quota/),
    });
    await expectUntouched();
  });

  test('a stop', async () => {
    const expectUntouched = await withOldData('stopped');
    const execution = stack.start(crawling('stopped'));
    await until(async () => expect(await sessions()).toBe(3));
    execution.stop();
    await expectUntouched();
    expect([execution.status, stack.outcome(execution.name).failure.code]).toEqual(['ABORTED', 'STOPPED']);
  });

  test('a stop while the planner is at work', async () => {
    const expectUntouched = await withOldData('early');
    const execution = stack.start(job('early'));
    const stop = async () => {
      execution.stop();
      await until(() => expect(stack.invocations.at(-1)).toMatchObject({ name: 'aborter', result: {} }));
    };
    aws.atCall(1, stop, ({ operation, key }) => operation === 'PutObject' && key.includes('/stages/'));
    await expectUntouched();
  });
});

describe('a run that has committed is finished', () => {
  test('and succeeds, though its publisher fails', async () => {
    const { accessKeyId } = stack.functions.publisher;
    aws.intercept((call) =>
      call.accessKeyId === accessKeyId && call.operation === 'CompleteMultipartUpload' ? 403 : undefined,
    );
    await expectWhole('rescued', await stack.run(job('rescued')));
    expect(stack.invocations.at(-1).name).toBe('aborter');
  });

  test('though it is stopped', async () => {
    const execution = stack.start(job('committed'));
    const stop = () => {
      execution.stop();
      stack.functions.publisher.killRunning();
      return 'dropped';
    };
    aws.atCall(1, stop, ({ operation }) => operation === 'CompleteMultipartUpload');
    await stack.settled();
    await expectWhole('committed', stack.outcome(execution.name).report);
  });
});

test('a partial run publishes its other splits, and fails the execution', async () => {
  aws.intercept(({ operation, key }) =>
    operation === 'CreateMultipartUpload' && key.includes('part-m-00001') ? 403 : undefined,
  );
  const execution = await stack.start(
    importOf('orders', 'partial', { driver: { mappers: 2, commitPolicy: 'successful' } }),
  ).ended;
  expect(execution).toMatchObject({
    error: 'PARTIAL',
    cause: expect.stringMatching(/published \d+ rows.*access denied/),
  });
  await expectTidy(aws, stack);
  const { rows } = stack.outcome(execution.name).report;
  expect(rows).toBeLessThan(ROWS);
  expect(await readLake(aws, at('partial'), 'count(*), count(DISTINCT id)')).toEqual([
    [String(rows), String(rows)],
  ]);
});

describe('with a short runTimeout', () => {
  const hasty = useStack(aws, { links: { shop: db }, props: { runTimeout: Duration.seconds(2) } });

  test('an execution that times out is cleaned up', async () => {
    const execution = await hasty.start(crawling('slow')).ended;
    await expectTidy(aws, hasty);
    expect([execution.status, hasty.outcome(execution.name).failure.code]).toEqual(['TIMED_OUT', 'LIMIT']);
    expect(visibleIn(aws, `${hasty.filesystem}/slow`).size).toBe(0);
    await until(async () => expect(await sessions()).toBe(0));
  });
});
