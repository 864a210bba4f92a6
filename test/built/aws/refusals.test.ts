import { once } from 'node:events';
import { createServer } from 'node:net';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { spellAsKey, spellSettings } from '../../../core/support/settings.ts';
import { freePort } from '../../../scripts/servers.ts';
import { useAws } from '../../support/aws/index.ts';
import { useDatabase } from '../../support/databases.ts';
import { useStack } from '../../support/stack/index.ts';
import { createOrders, expectOrders, expectTidy, importOf, ordersIn, readLake, visibleIn } from './lake.ts';

const aws = useAws();
const db = useDatabase('postgres');
const other = { server: createServer((socket) => socket.destroy()), connections: 0 };
let closedPort;

beforeAll(async () => {
  await once(other.server.on('connection', () => other.connections++).listen(0, '127.0.0.1'), 'listening');
  closedPort = await freePort();
  await createOrders(db, 'orders', 10);
  aws.s3.createBucket('partner');
});
afterAll(() => other.server.close());

const stack = useStack(aws, {
  links: { shop: db },
  props: { prefix: 'lake' },
  configure(sluice, cdk) {
    const place = { engine: 'postgresql', host: 'localhost', port: db.server.port, database: db.name };
    const secret = (name, value) => Secret.fromSecretCompleteArn(cdk, name, aws.secrets.set(name, value));
    const right = secret('right', { ...db.connection, host: '127.0.0.1', port: other.server.address().port });
    sluice.addLink('moved', { ...place, secret: right });
    sluice.addLink('closed', { ...place, port: closedPort, secret: right });
    sluice.addLink('misnamed', { ...place, host: '127.0.0.1', secret: right });
    sluice.addLink('wrong', {
      ...place,
      secret: secret('wrong', { ...db.connection, password: 'not-the-pa55word' }),
    });
    sluice.addLink('iam', { ...place, username: db.connection.username, iamResourceId: 'db-ABC' });
    const partner = Bucket.fromBucketName(cdk, 'Partner', 'partner');
    sluice.addLink('inbox', { bucket: partner, prefix: 'in', readOnly: true });
    sluice.addLink('outbox', { bucket: partner, prefix: 'out' });
  },
});

async function failureOf(input, options?) {
  const { status, error, cause, name } = await stack.start(input, options).ended;
  expect(status).toBe('FAILED');
  expect(cause).not.toMatch(/\n\s+at |errorMessage/);
  await expectTidy(aws, stack);
  expect(spellSettings(stack.outcome(name).failure, spellAsKey)).toMatchObject({
    code: error,
    message: cause,
  });
  return `${error}: ${cause}`;
}

describe('input that reaches past the deployment is refused', () => {
  const from = (access) => ({ tool: 'import', from: { table: 'orders', ...access }, to: { directory: 'x' } });

  test('another host, with or without a secret', async () => {
    const connect = `jdbc:postgresql://127.0.0.1:${other.server.address().port}/shop`;
    expect(await failureOf(from({ connect, passwordSecret: `${stack.name}/shop` }))).toMatch(
      /^DENIED.*Remove "connect"/,
    );
    expect(await failureOf(from({ connect, passwordFile: '/etc/hostname' }))).toMatch(/^DENIED/);
    expect(await failureOf(from({ link: 'shop', connect }))).toMatch(/^USAGE/);
    const parameters = { host: '127.0.0.1', port: String(other.server.address().port) };
    expect(await failureOf(from({ link: 'shop', parameters }))).toMatch(/^USAGE/);
    expect(await stack.run(from({ link: 'moved' }))).toMatchObject({ rows: 10 });
    expect(other.connections).toBe(0);
  });

  test('an unknown link', async () => {
    expect(await failureOf(from({ link: 'constructor' }))).toMatch(
      /^DENIED: The database link "constructor".*it has "shop"/,
    );
    expect(await failureOf(importOf('orders', 'x', { to: { link: 'shop' } }))).toMatch(
      /^DENIED: The S3 link "shop"/,
    );
  });

  test('a module that was not deployed, or a secret that was not granted as a key', async () => {
    const converting = (converter) => failureOf(importOf('orders', 'x', { converters: [converter] }));
    expect(await converting({ type: 'module', module: './worker.js' })).toMatch(/^DENIED: The module/);
    const hash = { type: 'hash', columns: ['note'], secret: `${stack.name}/shop` };
    expect(await converting(hash)).toMatch(/^DENIED: The secret/);
  });

  test('a place outside the grant', async () => {
    const places = [
      `${stack.filesystem}side/x`,
      `${stack.home}/runs`,
      's3://partner/in/x',
      's3://partner/outer',
      'file:///tmp/x',
    ];
    for (const place of places) expect(await failureOf(importOf('orders', place))).toMatch(/^DENIED/);
    expect(await failureOf(importOf('orders', '../x'))).toMatch(/leads out of/);
    expect(await failureOf(importOf('orders', '/tmp/x', { to: { filesystem: 'local' } }))).toMatch(/^DENIED/);
    expect(await failureOf(importOf('orders', 'x', { to: { link: 'inbox' } }))).toMatch(
      /^DENIED.*may not write/,
    );
    const table = (settings) => importOf('orders', undefined, { to: { table: settings } });
    expect(await failureOf(table({ name: 'hr.people' }))).toMatch(/^DENIED: The catalog database "hr"/);
    expect(await failureOf(table({ location: 's3://partner/in/t' }))).toMatch(/^DENIED/);
    await stack.run(importOf('orders', 'x', { to: { link: 'outbox' } }));
    expect(await readLake(aws, 's3://partner/out/x', 'count(*)')).toEqual([['10']]);
  });

  test('what is no job, or one for the other machine', async () => {
    for (const input of [[], 'text', { tool: 'imprt' }]) expect(await failureOf(input)).toMatch(/^USAGE/);
    const job = { tool: 'export', from: { directory: 'x' }, to: { link: 'shop', table: 'orders' } };
    expect(await failureOf(job, { machine: stack.machine('import') })).toMatch(/does not run export jobs/);
  });
});

test('merge reads a place that it may not write, and writes a third', async () => {
  await createOrders(db, 'older', 20);
  await db.sql("UPDATE older SET note = 'stale' WHERE id <= 10; DELETE FROM older WHERE id = 1");
  await stack.run(importOf('older', 'older'));
  await stack.run(importOf('orders', 'newer'));
  const partner = aws.s3.buckets.get('partner');
  for (const [key, object] of aws.s3.buckets.get(stack.filesystem.split('/')[2]))
    if (key.startsWith('lake/older/')) partner.set(key.replace('lake/', 'in/'), object);
  const from = { newData: 'newer', onto: 's3://partner/in/older' };
  const report = await stack.run({ tool: 'merge', from, to: { directory: 'merged', mergeKey: ['id'] } });
  expect(report).toMatchObject({ tool: 'merge', rows: 10 });
  await expectOrders(aws, report.location, [
    ...(await ordersIn(db, 'orders')),
    ...(await ordersIn(db, 'older')).slice(9),
  ]);
  await expectTidy(aws, stack);
});

describe('a run that cannot go on gives one clear message, and leaves the target as it was', () => {
  const overwrite = (from) => ({
    tool: 'import',
    from: { link: 'shop', table: 'orders', ...from },
    to: { directory: 'kept', mode: 'overwrite' },
  });
  const kept = () => visibleIn(aws, `${stack.filesystem}/kept`);
  let before;
  beforeAll(async () => {
    await stack.run(overwrite());
    before = kept();
  });

  test.each([
    ['a wrong password', { link: 'wrong' }, /^AUTHENTICATION/, 1],
    ['a missing table', { table: 'odrers' }, /^NOT_FOUND.*odrers/, 1],
    ['an unreachable host', { link: 'closed' }, /^CONNECTION: Cannot reach/, 5],
    ['a certificate for another name', { link: 'misnamed' }, /^CONNECTION: TLS/, 1],
    ['an IAM token that the server does not take', { link: 'iam' }, /^AUTHENTICATION/, 1],
  ])('%s', async (_, from, message, tries) => {
    stack.invocations.length = 0;
    expect(await failureOf(overwrite(from))).toMatch(message);
    expect(stack.invocations.filter(({ name }) => name === 'planner')).toHaveLength(tries);
    expect(kept()).toEqual(before);
    expect(stack.transcript()).not.toMatch(/not-the-pa55word|X-Amz-Signature/);
  });

  test('a denied bucket', async () => {
    aws.intercept(({ action, key }) =>
      action === 's3:PutObject' && key.startsWith('lake/kept/') ? 403 : undefined,
    );
    expect(await failureOf(overwrite())).toMatch(/^DENIED.*access denied/);
    expect(kept()).toEqual(before);
  });
});

test("a second execution with a run's name neither takes nor spoils its outcome", async () => {
  const first = await stack.start(importOf('orders', 'named'), { name: 'monday' }).ended;
  const second = await stack.start(importOf('orders', 'other'), { name: 'monday' }).ended;
  await stack.settled();
  expect([first.status, second.error]).toEqual(['SUCCEEDED', 'ALREADY_EXISTS']);
  expect(stack.outcome('monday').report).toEqual(first.output);
  for (const objects of aws.s3.buckets.values()) {
    for (const key of objects.keys()) if (key.includes('/runs/monday/')) objects.delete(key);
  }
  const afterPruning = await stack.start(importOf('orders', 'other'), { name: 'monday' }).ended;
  expect(afterPruning.error).toBe('ALREADY_EXISTS');
  expect(await stack.start(importOf('orders', 'dotted'), { name: 'día.1' }).ended).toMatchObject({
    status: 'SUCCEEDED',
  });
});
