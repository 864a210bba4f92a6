import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test, vi } from 'vitest';
import { ServiceError, useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { useStack } from '../../support/stack/index.ts';
import { failure, output } from '../cli/support.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, {
  links: { sea: db },
  configure: (construct) =>
    construct.addJob('nightly', ['import', '--link', 'sea', '--table', 'tides', '--append']),
});

beforeAll(() =>
  db.sql(`CREATE TABLE tides (id int PRIMARY KEY); INSERT INTO tides SELECT n FROM ${db.series(3)}`),
);

const onStack = (...args) => [...args, '--stack', stack.name];

test('the command runs jobs on the stack, and lists what it deploys', async () => {
  const report = await sluiceReport(
    onStack('import', '--link', 'sea', '--table', 'tides', '--target-dir', 'adhoc'),
  );
  expect(report).toMatchObject({
    run: stack.executions.at(-1).name,
    rows: 3,
    location: `${stack.filesystem}/adhoc`,
  });
  expect(String(aws.s3.objects(report.location).get('part-m-00000'))).toBe('1\n2\n3\n');

  expect(await output(onStack('job', '--list'))).toBe('Available jobs:\n  nightly\n');
  expect(await output(onStack('link', '--list'))).toMatch(/sea +postgresql/);
  const run = (await output(onStack('job', '--exec', 'nightly', '--no-wait'))).trim();
  const client = new SluiceClient({ stack: stack.name });
  expect(await client.wait(run)).toMatchObject({ rows: 3 });
  expect(await client.history('nightly')).toMatchObject([{ run, state: 'succeeded' }]);
  expect(await output(onStack('status', run))).toContain('Imported 3 rows');
});

test('a run is waited for, by any process, while DescribeExecution has yet to hear of it', async () => {
  // Longer than is allowed for a run of unknown age, and with nothing stored that would show the run.
  let lagging = true;
  stack.intercept = async (_, call) => {
    if (lagging) await sleep(5000);
    lagging = false;
    return call();
  };
  aws.intercept(({ operation }) =>
    operation === 'DescribeExecution' && lagging ? new ServiceError(400, 'ExecutionDoesNotExist') : undefined,
  );
  const client = new SluiceClient({ stack: stack.name });
  const run = await client.start({
    tool: 'import',
    from: { link: 'sea', table: 'tides' },
    to: { directory: 'lagged' },
  });
  const [report, status] = await Promise.all([client.wait(run), output(onStack('status', run))]);
  expect([report.rows, status]).toEqual([3, expect.stringContaining(run)]);
});

test('what a stack cannot do is one clear line', async () => {
  expect(await sluice(onStack('import', '--link', 'other', '--table', 'tides'))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^Started run .*\nError: .*"other".*\n$/),
  });
  expect(await failure(onStack('import', ...db.flags, '--table', 'tides'))).toContain(
    'never sent to a stack',
  );
  await output(['job', '--create', 'here', '--', 'import', '--link', 'sea', '--table', 'tides']);
  expect(await failure(onStack('job', '--exec', 'here'))).toContain('which is on this machine');
  expect(await failure(onStack('link', '--delete', 'sea'))).toContain('addLink');
  expect(await failure(onStack('status', 'no-such-run'))).toContain('There is no run');
  expect(await failure(['status', '--stack', 'absent'])).toContain('There is no stack "absent"');
});

test('a running job shows its counters, and can be stopped', async () => {
  let release;
  const released = new Promise((resume) => (release = resume));
  stack.intercept = async ({ name }, call) =>
    /publish/i.test(name) && stack.executions.at(-1).status === 'RUNNING' ? released : call();
  const client = new SluiceClient({ stack: stack.name });
  const run = await client.start({
    tool: 'import',
    from: { link: 'sea', table: 'tides' },
    to: { directory: 'stopped' },
  });
  await vi.waitFor(
    async () => expect(await client.status(run)).toMatchObject({ state: 'running', rows: 3 }),
    60_000,
  );
  expect(await client.stop(run).finally(release)).toMatchObject({ state: 'stopped' });
  expect(aws.s3.objects(`${stack.filesystem}/stopped`).has('_SUCCESS')).toBe(false);
});
