import { afterAll, beforeAll, expect, test } from 'vitest';
import { OffsetOutOfRange, TopicGone } from '../../core/kafka/cluster.ts';
import { crc32c, KAFKA_CODECS, loadKafkaCodec } from '../../core/kafka/codecs.ts';
import { freePort } from '../../scripts/servers.ts';
import {
  connectKafka,
  createTopic,
  deleteTopic,
  kafkaTool,
  kcat,
  moveLeader,
  withAdmin,
} from './support/kafka.ts';

let cluster;
beforeAll(async () => void (cluster = await connectKafka()));
afterAll(() => cluster.close());

const describe = async (name) => (await cluster.describeTopics([name]))[0];
const lines = (count) => Array.from({ length: count }, (_, index) => `record number ${index}\n`).join('');

test('describes topics, and creates none', async () => {
  const name = await createTopic({ partitions: 3, settings: { 'cleanup.policy': 'compact' } });
  expect((await describe(name)).partitions.map(({ partition }) => partition)).toEqual([0, 1, 2]);
  expect(await cluster.describeSettings(name, ['cleanup.policy'])).toEqual({ 'cleanup.policy': 'compact' });
  await expect(describe(`${name}-not`)).rejects.toMatchObject({ code: 'NOT_FOUND', transient: false });
  await expect(describe('no spaces')).rejects.toMatchObject({ code: 'USAGE' });
  expect((await cluster.listTopics()).filter((each) => each.startsWith(name))).toEqual([name]);
});

test('lists offsets, and tells an offset out of range from a topic that was made again', async () => {
  const topic = await describe(await createTopic({ partitions: 2 }));
  await kcat(['-P', '-t', topic.name, '-p', '1'], lines(10));
  const cut = [{ name: topic.name, partitions: [{ partition: 1, offset: 4n }] }];
  await withAdmin((admin) => admin.deleteRecords({ topics: cut }));
  const both = [0, 1].map((partition) => ({ topic, partition }));
  const moments = ['earliest', 'latest', 0, Date.now() + 60_000];
  expect((await Promise.all(moments.map((at) => cluster.listOffsets(both, at)))).flat()).toEqual([
    0, 4, 0, 10, -1, 4, -1, -1,
  ]);
  expect(await cluster.fetch(topic, 1, 4, 1)).toMatchObject({ logStartOffset: 4, lastStableOffset: 10 });
  for (const offset of [3, 11])
    await expect(cluster.fetch(topic, 1, offset, 1)).rejects.toBeInstanceOf(OffsetOutOfRange);
  await deleteTopic(topic.name);
  await createTopic({ name: topic.name, partitions: 2 });
  await expect(cluster.fetch(topic, 1, 0, 1)).rejects.toBeInstanceOf(TopicGone);
});

test('follows a leader that moves', async () => {
  const topic = await describe(await createTopic());
  await kcat(['-P', '-t', topic.name], lines(10));
  const before = await cluster.fetch(topic, 0, 0, 2 ** 20);
  await moveLeader(topic.name, 0, 3 - topic.partitions[0].leader);
  const after = await Promise.all([0, 0, 0].map(() => cluster.fetch(topic, 0, 0, 2 ** 20)));
  expect(before.records.toString()).toContain('record number 9');
  expect(after).toEqual([before, before, before]);
});

test.for(KAFKA_CODECS.slice(1))('reads the %s of librdkafka, and that of Java', async (name) => {
  const { decompress } = await loadKafkaCodec(name);
  // A topic with a codec of its own has the broker compress each batch.
  for (const isJava of [false, true]) {
    const topic = await describe(await createTopic({ settings: isJava ? { 'compression.type': name } : {} }));
    await kcat(['-P', '-t', topic.name, '-X', 'linger.ms=200', '-z', isJava ? 'none' : name], lines(9000));
    const { records } = await cluster.fetch(topic, 0, 0, 1);
    const batch = records.subarray(0, 12 + records.readInt32BE(8));
    expect(crc32c(batch.subarray(21))).toBe(batch.readUInt32BE(17));
    expect(KAFKA_CODECS[batch[22] & 7]).toBe(name);
    const text = decompress(batch.subarray(61), 2 ** 20).toString('latin1');
    expect(text.match(/record number \d+/g)).toEqual(lines(batch.readInt32BE(57)).trimEnd().split('\n'));
  }
});

test("sets a group's offsets without joining it", async () => {
  const topic = await describe(await createTopic());
  await kcat(['-P', '-t', topic.name], lines(10));
  await cluster.commitOffsets(`g-${topic.name}`, [{ topic, partition: 0, offset: 7 }]);
  const shown = await kafkaTool('consumer.group.ConsumerGroupCommand', [
    '--describe',
    '--group',
    `g-${topic.name}`,
  ]);
  expect(shown).toMatch(new RegExp(`${topic.name} +0 +7 +10 +3 `));
});

test('fails at once where nothing listens, and ends a call on the signal', async () => {
  await expect(connectKafka(`kafka://127.0.0.1:${await freePort()}`)).rejects.toMatchObject({
    code: 'CONNECTION',
    transient: true,
    message: expect.stringContaining('the connection was refused'),
  });
  const stop = new AbortController();
  const own = await connectKafka(undefined, {}, stop.signal);
  const [topic] = await own.describeTopics([await createTopic()]);
  const waiting = own.fetch(topic, 0, 0, 1);
  stop.abort(new Error('enough'));
  await expect(waiting).rejects.toThrow('enough');
});
