import { expect, test } from 'vitest';
import { rowsToBatch } from '../../core/batch/values.ts';
import { createDestination } from '../../core/sinks/kafka/index.ts';
import { sluiceReport, startSluice } from '../support/command.ts';
import { useDatabase } from '../support/databases.ts';
import { startBroker, stopBroker } from './support/cluster.ts';
import { API, standInFront } from './support/front.ts';
import { awaitTopic, createTopic, kafka, kafkaUrl, readTexts } from './support/kafka.ts';

const db = useDatabase('postgres');
const FIELDS = ['key', 'version'].map((name) => ({ name, type: { kind: 'int32' } }));
const [KEYS, SMALL_BATCHES] = [20, { 'max.message.bytes': 4000 }];

/** Writes rising versions of a few keys. `finish` expects each exactly once, and in order. */
async function openVersions(topic, url = kafkaUrl()) {
  const context = { connection: async () => ({ url }), signal: new AbortController().signal };
  const destination = createDestination([{ access: {}, topic, valueFormat: 'bytes' }], context);
  const { writer } = await (await destination.open(undefined, 'write'))[0].plan({ fields: FIELDS, key: [0] });
  const output = await destination.openWriter(writer, { index: 0 });
  let next = 0;
  return {
    write: (count) =>
      output.write(
        rowsToBatch(
          FIELDS,
          Array.from({ length: count }, () => [next % KEYS, next++]),
        ),
      ),
    async finish() {
      await output.finish();
      const byKey = (await readTexts(topic)).sort(([a], [b]) => a - b).map(([, version]) => Number(version));
      expect(byKey).toEqual([...Array(next).keys()].sort((a, b) => (a % KEYS) - (b % KEYS)));
    },
  };
}

test('batches whose requests or acknowledgements are lost arrive once, and in order', async () => {
  let requests = 0;
  await standInFront(
    () => (api) =>
      api === API.produce ? [undefined, 'lose-answer', undefined, 'cut'][requests++ % 4] : undefined,
  );
  const versions = await openVersions(
    await createTopic({ partitions: 3, settings: SMALL_BATCHES }),
    kafkaUrl('front'),
  );
  await versions.write(2000);
  await versions.finish();
  expect(requests).toBeGreaterThan(12);
});

test('a broker that crashes is waited for, or left for the new leader', async () => {
  const topics = await Promise.all(
    [1, 2].map((replicas) => createTopic({ partitions: 4, replicas, settings: SMALL_BATCHES })),
  );
  const [alone, replicated] = await Promise.all(topics.map((topic) => openVersions(topic)));
  await Promise.all([alone.write(3000), replicated.write(3000)]);
  await stopBroker(kafka, 1);
  await Promise.all([alone.write(3000), replicated.write(3000), startBroker(kafka, 1)]);
  await awaitTopic(topics[1], (partitions) => partitions.every(({ isrNodes }) => isrNodes.length === 2));
  await Promise.all([alone.finish(), replicated.finish()]);
});

test('brokers that stay silent end a write in time, with an error that a driver retries', async () => {
  await standInFront(() => (api) => (api === API.produce ? 'cut' : undefined));
  const versions = await openVersions(
    await createTopic(),
    kafkaUrl('front', { 'delivery.timeout.ms': '300' }),
  );
  await versions.write(1);
  await expect(versions.finish()).rejects.toMatchObject({ code: 'CONNECTION', transient: true });
});

test('a run that is killed before its last acknowledgement leaves the checkpoint, and the next sends every row', async () => {
  await db.sql(
    `CREATE TABLE items AS SELECT n AS id FROM ${db.series(1000)}; ALTER TABLE items ADD PRIMARY KEY (id)`,
  );
  const topic = await createTopic({ settings: SMALL_BATCHES });
  let [requests, run] = [0, undefined];
  await standInFront(
    () => (api) => (api === API.produce && ++requests === 3 && run.child.kill('SIGKILL') ? 'cut' : undefined),
  );
  const args = [
    'import',
    ...db.flags,
    '--table',
    'items',
    '--to',
    kafkaUrl('front', {}, topic),
    '--incremental',
    'append',
    '--check-column',
    'id',
  ];
  expect((await (run = startSluice(args)).done).signal).toBe('SIGKILL');
  expect([(await sluiceReport(args)).rows, (await sluiceReport(args)).rows]).toEqual([1000, 0]);
  const keys = (await readTexts(topic)).map(([key]) => key);
  expect([new Set(keys).size, keys.length > 1000]).toEqual([1000, true]);
});
