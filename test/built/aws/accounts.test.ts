import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startBlackHole } from '../../support/aws/black-hole.ts';
import { useAws } from '../../support/aws/index.ts';
import { sluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { deployStack } from '../../support/stack/deploy.ts';
import { useStack } from '../../support/stack/index.ts';
import { createOrders, expectOrders, expectTidy, importOf, ordersIn } from './lake.ts';

const aws = useAws();
const db = useDatabase('postgres');
beforeAll(() => createOrders(db, 'orders', 1000));

describe('a stack of 60 links', () => {
  const stack = useStack(aws, {
    links: { shop: db },
    configure(construct, cdk) {
      for (let n = 1; n < 60; n++) {
        const arn = aws.secrets.set(`production/databases/reader-${n}`, db.connection);
        const secret = Secret.fromSecretCompleteArn(cdk, `Secret ${n}`, arn);
        construct.addLink(`shop${n}`, {
          engine: 'postgresql',
          host: 'localhost',
          port: db.server.port,
          database: db.name,
          secret,
        });
      }
    },
  });
  const expectLoaded = async (reports) => {
    await expectTidy(aws, stack);
    for (const { location } of reports) await expectOrders(aws, location, await ordersIn(db, 'orders'));
  };

  test("runs a job on the last, with each policy inside IAM's limits", async () => {
    await expectLoaded([
      await stack.run({
        ...importOf('orders', 'last'),
        from: { link: 'shop59', table: 'orders' },
        driver: { mappers: 1 },
      }),
    ]);
    const largest = (type) =>
      Math.max(...stack.resources(type).map(({ PolicyDocument }) => JSON.stringify(PolicyDocument).length));
    expect(largest('IAM::Policy')).toBeLessThan(10_240);
    expect(largest('IAM::ManagedPolicy')).toBeLessThan(6144);
  });

  test('keeps a run of 16 mappers inside a concurrency quota of 10', async () => {
    stack.quota = 10;
    const driver = { mappers: 16, splitBy: 'id', splitLimit: 50 };
    const report = await stack.run(importOf('orders', 'wide', { driver }));
    expect([report.consistency, stack.throttled]).toEqual(['snapshot', 0]);
    expect(report.splits).toBeGreaterThan(10);
    expect(stack.invocations[0].result).toMatchObject({ concurrency: 7 });
    await expectLoaded([report]);
  });

  test('lets five runs, whose holders alone would fill that quota, take turns', async () => {
    stack.quota = 10;
    const run = (n) => stack.run(importOf('orders', `run${n}`, { driver: { mappers: 2 } }));
    await expectLoaded(await Promise.all([1, 2, 3, 4, 5].map(run)));
    expect(stack.invocations.some(({ result }) => result?.status === 'waiting')).toBe(true);
  });
});

test('subnets with no way to a service fail a run at its first step, naming the endpoints', async () => {
  const hole = await startBlackHole();
  onTestFinished(() => hole.stop());
  const stacks = ['S3', 'SECRETS_MANAGER', 'GLUE'].map((service) =>
    deployStack(aws, {
      links: { shop: db },
      environment: { [`AWS_ENDPOINT_URL_${service}`]: hole.endpoint },
    }),
  );
  onTestFinished(async () => {
    // The clean-up that follows a failed execution would wait for S3 as well.
    for (const stack of stacks)
      Object.assign(stack, { intercept: async () => {} }).functions.aborter.killRunning();
    await Promise.all(stacks.map((stack) => stack.close()));
  });
  const fails = async (stack) => {
    const { status, stderr } = await sluice([
      'import',
      '--stack',
      stack.name,
      '--link',
      'shop',
      '--table',
      'orders',
      '--hive-import',
    ]);
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/\nError: Cannot .* is out of reach.*NAT.*vpcEndpoints.*\n$/),
    ]);
    expect(stack.invocations.filter(({ name }) => name === 'planner')).toHaveLength(1);
  };
  await Promise.all(stacks.map(fails));
});

describe('the command', () => {
  const append = (location) => [
    'import',
    ...db.flags,
    '--table',
    'orders',
    '-m',
    '2',
    '--append',
    '--as-parquetfile',
    '--target-dir',
    location,
  ];

  test('refuses racing appends to a store that ignores If-None-Match, and leaves nothing there', async () => {
    const location = `${aws.s3.createBucket(undefined, { ignores: ['if-none-match'] })}/orders`;
    for (const { status, stderr } of await Promise.all([sluice(append(location)), sluice(append(location))]))
      expect([status, stderr]).toEqual([
        1,
        expect.stringMatching(/^Error: .*does not honour If-None-Match.*\n$/),
      ]);
    expect([aws.s3.objects(location).size, aws.s3.openUploads(location)]).toEqual([0, []]);
  });

  test.each([
    [undefined, 'eu-west-1'],
    ['eu-central-1', 'eu-central-1'],
  ])('with the Region %s and a bucket in eu-west-1, makes its table in %s', async (AWS_REGION, region) => {
    const warehouse = aws.s3.createBucket(undefined, { region: 'eu-west-1' });
    const table = [
      '--hive-import',
      '--hive-table',
      `in_${region.replaceAll('-', '_')}`,
      '--warehouse-dir',
      warehouse,
    ];
    const before = aws.calls.length;
    const { status, stderr } = await sluice(['import', ...db.flags, '--table', 'orders', ...table], {
      env: { AWS_REGION },
    });
    expect(status, stderr).toBe(0);
    const toGlue = aws.calls.slice(before).filter(({ service }) => service === 'glue');
    expect([...new Set(toGlue.map((call) => call.region))]).toEqual([region]);
  });

  test('with no Region set, writes to a bucket in another one, under Object Lock', async () => {
    const location = `${aws.s3.createBucket(undefined, { region: 'eu-west-1', objectLock: true })}/orders`;
    const { status, stderr } = await sluice(append(location), { env: { AWS_REGION: undefined } });
    expect(status, stderr).toBe(0);
    await expectOrders(aws, location, await ordersIn(db, 'orders'));
  });
});
