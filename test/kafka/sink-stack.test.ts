import { resolve } from 'node:path';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createOrders, expectTidy } from '../built/aws/lake.ts';
import { useAws } from '../support/aws/index.ts';
import { useDatabase } from '../support/databases.ts';
import { useStack } from '../support/stack/index.ts';
import { KAFKA_ACCOUNT } from './support/cluster.ts';
import { standInForMsk } from './support/front.ts';
import { createTopic, kafka, kafkaUrl, readTexts, readTopic } from './support/kafka.ts';
import { startSchemaRegistry } from './support/schema-registry.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const CLUSTER = 'arn:aws:kafka:us-east-1:123456789012:cluster/events/0a1b-2';
const REGISTRY_ACCOUNT = { username: 'schemas', password: 'registry-pa55word' };
const aws = useAws();
const db = useDatabase('postgres');
let registry;
beforeAll(async () => {
  registry = await startSchemaRegistry(REGISTRY_ACCOUNT);
  await createOrders(db, 'orders', 3000);
});
afterAll(() => registry.close());

const stack = useStack(aws, {
  links: { shop: db },
  configure(sluice, scope) {
    const secret = (name, account) =>
      Secret.fromSecretCompleteArn(scope, name, aws.secrets.set(name, account));
    const at = (listener) => ({
      brokers: kafka.brokers.map((ports) => `localhost:${ports[listener]}`).join(),
      parameters: { 'ssl.truststore.location': kafka.certificate },
    });
    sluice.addLink('events', { ...at('sasltls'), secret: secret('events', KAFKA_ACCOUNT) });
    sluice.addLink('msk', { ...at('front'), iam: { clusterArn: CLUSTER, writeTopics: ['t-*'] } });
    sluice.addLink('schemas', { schemaRegistry: registry.url, secret: secret('schemas', REGISTRY_ACCOUNT) });
  },
});
const importTo = (to) => ({ tool: 'import', from: { link: 'shop', table: 'orders' }, to });

test("an increment goes through the export machine, with the stack's secrets and its home's checkpoint", async () => {
  const topic = await createTopic({ partitions: 2 });
  const job = {
    ...importTo({
      kafka: { link: 'events', topic, valueFormat: 'avro', schemaRegistry: 'schemas', compression: 'lz4' },
    }),
    incremental: { mode: 'append', checkColumn: 'id' },
  };
  const client = new SluiceClient({ stack: stack.name });
  expect(await client.run(job)).toMatchObject({ rows: 3000, delivery: 'at-least-once' });
  await db.sql('INSERT INTO orders (id) VALUES (3001)');
  stack.intercept = ({ name }, invoke) => (name === 'holder' ? invoke() : invoke().then(invoke));
  expect(await client.run(job)).toMatchObject({ rows: 1, lastValue: '3001' });
  expect(new Set((await readTopic(topic)).map(({ value }) => registry.decode(value).id)).size).toBe(3001);
  await expectTidy(aws, stack);
  expect(stack.transcript() + [...aws.s3.objects().values()].join()).not.toMatch(/(kafka|registry)-pa55word/);
  expect((await stack.start(job).ended).cause).toContain('does not run jobs that write to Kafka');
});

test("an export logs in to MSK with each function's own role, and only those that run tasks may write", async () => {
  const [logins, topic] = [await standInForMsk('us-east-1'), await createTopic()];
  const { rows } = await stack.run(importTo({ directory: 'orders' }));
  const to = { link: 'msk', kafka: { topic, recordKey: ['id'], compression: 'zstd' } };
  await stack.run({ tool: 'export', from: { directory: 'orders' }, to });
  const records = new Map(await readTexts(topic));
  expect([records.size, records.get('1')]).toEqual([rows, '{"id":1,"amount":0.25,"note":"é1"}']);
  const { planner, worker } = stack.functions;
  expect(new Set(logins)).toEqual(new Set([planner.accessKeyId, worker.accessKeyId]));
  const mayWrite = ({ role }, name) =>
    stack.allows(role, 'kafka-cluster:WriteData', `${CLUSTER.replace(':cluster/', ':topic/')}/${name}`);
  expect([mayWrite(worker, topic), mayWrite(worker, 'other'), mayWrite(planner, topic)]).toEqual([
    true,
    false,
    false,
  ]);
  for (const { role } of [planner, worker])
    expect(stack.allows(role, 'kafka-cluster:Connect', CLUSTER)).toBe(true);
});

test('a job names a cluster or a registry only by its link', async () => {
  const machine = stack.machine('export');
  for (const kafka of [
    { connect: kafkaUrl() },
    { link: 'events', valueFormat: 'avro', schemaRegistry: registry.url },
  ])
    expect(
      (await stack.start(importTo({ kafka: { ...kafka, topic: 't' } }), { machine }).ended).cause,
    ).toContain('only through a link');
});
