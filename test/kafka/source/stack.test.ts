import { resolve } from 'node:path';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { afterAll, expect, test } from 'vitest';
import { expectTidy } from '../../built/aws/lake.ts';
import { useAws } from '../../support/aws/index.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import { useStack } from '../../support/stack/index.ts';
import { KAFKA_ACCOUNT } from '../support/cluster.ts';
import { createTopic, kafka } from '../support/kafka.ts';
import { startSchemaRegistry } from '../support/schema-registry.ts';
import { range, send } from './support.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const REGISTRY_ACCOUNT = { username: 'schemas', password: 'registry-pa55word' };
const aws = useAws();
const [registry, topic] = [await startSchemaRegistry(REGISTRY_ACCOUNT), await createTopic({ partitions: 2 })];
afterAll(() => registry.close());

const stack = useStack(aws, {
  configure(sluice, scope) {
    const secret = (name, account) =>
      Secret.fromSecretCompleteArn(scope, name, aws.secrets.set(name, account));
    sluice.addLink('events', {
      brokers: kafka.brokers.map(({ sasltls }) => `localhost:${sasltls}`).join(),
      parameters: { 'ssl.truststore.location': kafka.certificate },
      secret: secret('events', KAFKA_ACCOUNT),
    });
    sluice.addLink('schemas', { schemaRegistry: registry.url, secret: secret('schemas', REGISTRY_ACCOUNT) });
    const flags = `--link events --topic ${topic} --schema-registry schemas --consumer-group ${topic} -m 2`;
    sluice.addJob(
      'orders',
      `import ${flags} --as-iceberg --hive-table shop.orders --merge-key id`.split(' '),
      { schedule: 'rate(5 minutes)' },
    );
  },
});

test('a schedule merges a topic, through a new plan and steps that run twice', async () => {
  const fields = [
    { name: 'id', type: 'int' },
    { name: 'text', type: 'string' },
  ];
  const [first, second] = [fields, [...fields, { name: 'late', type: 'int' }]].map((own) =>
    registry.register('orders', { type: 'record', name: 'Order', fields: own }),
  );
  const put = (id, schema = first) => ({
    partition: id % 2,
    key: String(id),
    value: registry.encode(schema, { id, text: 'x'.repeat(4000), late: 7 }),
  });
  const fire = async (minute) => {
    const { output, cause } = await stack.fire('orders', `2027-01-01T00:${minute}:00Z`).ended;
    return output ?? expect.fail(cause);
  };
  await send(
    topic,
    range(3000, (at) => put(at % 2000, at === 1500 ? second : first)),
    { perBatch: 100 },
  );
  expect(await fire('00')).toMatchObject({ rows: 2000, rowsRead: 3000, splits: 2 });
  await send(topic, [put(5, second), { key: '4', value: null }]);
  stack.intercept = (_call, invoke) => invoke().then(invoke);
  const report = await fire('05');
  expect([report.replaced, report.deleted, report.notices]).toEqual([1, 1, undefined]);
  expect(
    await IcebergReader.onGlue(aws, 'shop', 'orders').query('SELECT count(*), count(late) FROM t'),
  ).toEqual([['1999', '2']]);
  await expectTidy(aws, stack);
  expect(stack.transcript() + [...aws.s3.objects().values()].join()).not.toMatch(/(kafka|registry)-pa55word/);
});

test('the client loads each topic of a glob, and no execution can name another cluster or registry', async () => {
  const stem = await createTopic();
  for (const suffix of ['a', 'b'])
    await send(await createTopic({ name: `${stem}.${suffix}` }), [{ value: { suffix } }]);
  const [client, job] = [
    new SluiceClient({ stack: stack.name }),
    { tool: 'import', from: { link: 'events', topics: [`${stem}.*`] }, to: { table: {} } },
  ];
  expect(await client.run(job)).toMatchObject({
    rows: 2,
    tables: [{ report: { rows: 1 } }, { report: { rows: 1 } }],
  });
  expect(await client.run(job)).toMatchObject({ rows: 0 });
  for (const from of [
    { connect: `kafka://${kafka.bootstrap}`, link: undefined },
    { kafka: { schemaRegistry: registry.url } },
  ])
    await expect(client.run({ ...job, from: { ...job.from, ...from } })).rejects.toThrow(/link/);
});
