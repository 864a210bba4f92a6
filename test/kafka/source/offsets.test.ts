import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { poll } from '../../../core/support/poll.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import {
  awaitTopic,
  createTopic,
  deleteTopic,
  kafkaTool,
  kafkaUrl,
  kcat,
  readTopic,
  withAdmin,
} from '../support/kafka.ts';
import { importer, openProducer, range, send, toMessages, useTopic, values } from './support.ts';

const numbered = (from, count, partitions = 1) =>
  range(count, (at) => ({ partition: at % partitions, value: { id: from + at } }));
const ids = (from, count) => range(count, (at) => [String(from + at)]);
const expire = (topic, offset, partition = 0) =>
  withAdmin((admin) =>
    admin.deleteRecords({ topics: [{ name: topic, partitions: [{ partition, offset: BigInt(offset) }] }] }),
  );

describe.concurrent('offsets', () => {
  test('the same command appends what is new, in a partition that was added too', async () => {
    const { topic, run, select } = await useTopic(numbered(0, 10, 2), { partitions: 2 });
    expect(await run()).toMatchObject({ rows: 10, load: 'full', offsets: { [topic]: [5, 5] } });
    expect(await run()).toMatchObject({ rows: 0, files: 0, load: 'increment' });
    await withAdmin((admin) =>
      admin.createPartitions({ topics: [{ name: topic, count: 3, assignments: null }] }),
    );
    await awaitTopic(topic, (all) => all.length === 3 && all.every(({ leaderId }) => leaderId > 0));
    await send(topic, numbered(10, 6, 3));
    expect(await run('--start-at', 'latest')).toMatchObject({ rows: 6, offsets: { [topic]: [7, 7, 2] } });
    expect(await select('id')).toEqual(ids(0, 16));
  });

  test('only committed records come, and a run ends at an open transaction or a marker', async () => {
    const { topic, run, select } = await useTopic();
    const [first, second] = ['a', 'b'].map((name) =>
      openProducer({ idempotent: true, transactionalId: topic + name }),
    );
    const begin = async (producer, from) => {
      const transaction = await producer.beginTransaction();
      await transaction.send({ messages: toMessages(topic, numbered(from, 2)) });
      return transaction;
    };
    // The markers are written after the calls have returned.
    const settled = (count) => poll(async () => (await readTopic(topic)).length === count, { pauseMs: 50 });
    const [aborted, committed] = [await begin(first, 100), await begin(second, 0)];
    await aborted.send({ messages: toMessages(topic, numbered(102, 2)) });
    await aborted.abort();
    await committed.commit();
    await (await begin(first, 2)).commit();
    const open = await begin(second, 200);
    await send(topic, numbered(4, 1));
    await settled(4);
    expect((await run()).rows).toBe(4);
    await open.abort();
    await (await begin(first, 5)).commit();
    await settled(7);
    // Each run starts in the middle of something.
    while ((await run('--max-records', '2')).backlog > 0);
    expect(await select('id')).toEqual(ids(0, 7));
    expect(await run()).toMatchObject({ rows: 0, splits: 0 });
  });

  test('records that retention has removed are counted, and a flag accepts that', async () => {
    const { topic, run, fail, select } = await useTopic(numbered(0, 5));
    await expire(topic, 2);
    await run();
    await send(topic, numbered(5, 10));
    await expire(topic, 12);
    expect(await fail()).toMatch(
      /removed 7 records of the topic .* offsets 5 to 11 of partition 0.*--accept-lost/,
    );
    expect(await run('--accept-lost')).toMatchObject({
      rows: 3,
      notices: [expect.stringContaining('7 records')],
    });
    expect(await run()).toMatchObject({ rows: 0 });
    expect(await select('id')).toEqual([...ids(2, 3), ...ids(12, 3)]);
  });

  test('a topic that was made again is refused, even where it has grown past the checkpoint', async () => {
    const { topic, run, fail, select } = await useTopic(numbered(0, 3));
    await run();
    await deleteTopic(topic);
    expect(await fail()).toContain('Kafka has no topic');
    await createTopic({ name: topic });
    await send(topic, numbered(3, 5));
    expect(await fail()).toMatch(/deleted and made again.* 3 offsets.* 5 offsets.*--accept-lost/);
    await run('--accept-lost');
    expect(await select('id')).toEqual(ids(0, 8));
    await run('--reload');
    expect(await select('id')).toEqual(ids(3, 5));
  });

  test('a first run starts at a time or at the end, and later ones at the checkpoint', async () => {
    const day = (number) => Date.UTC(2024, 2, number);
    const records = range(6, (id) => ({ partition: id < 2 ? 1 : 0, time: day(id + 1), value: { id } }));
    const { topic, run, select } = await useTopic(records, { partitions: 2 });
    const fromNow = importer(['--topic', topic, '--start-at', 'LATEST']);
    expect((await run('--start-at', '2024-03-05 01:00+01:00')).rows).toBe(2);
    expect((await fromNow.run()).rows).toBe(0);
    await send(topic, [{ partition: 1, time: day(1), value: { id: 6 } }]);
    await Promise.all([run('--start-at', '2024-03-05'), fromNow.run()]);
    expect([await select('id'), await fromNow.select('id')]).toEqual([ids(4, 3), ids(6, 1)]);
  });

  test('an empty topic makes no table until it has a record', async () => {
    const { topic, root, run, select } = await useTopic();
    expect(await run('--merge-key', 'id')).toMatchObject({
      rows: 0,
      notices: [expect.stringContaining('no record')],
    });
    expect(readdirSync(root)).toEqual([]);
    await send(topic, numbered(0, 1));
    await run('--merge-key', 'id');
    expect(await select('id')).toEqual(ids(0, 1));
  });

  test('a cap drains a backlog, oldest first, and a group follows the commits', async () => {
    const records = range(30, (id) => ({
      partition: id < 20 ? 0 : 1 + (id % 2),
      time: 1e12 + id,
      value: { id },
    }));
    const { topic, run, select } = await useTopic(records, { partitions: 3 });
    const flags = ['--max-records', '24', '--consumer-group', topic];
    expect(await run(...flags)).toMatchObject({ rows: 24, backlog: 6 });
    expect(await select('id')).toEqual(ids(0, 24));
    const lags = await kafkaTool('consumer.group.ConsumerGroupCommand', ['--describe', '--group', topic]);
    const listed = lags.split('\n').filter((line) => line.startsWith(topic));
    expect(listed.map((line) => line.split(/ +/).slice(2, 6).join()).sort()).toEqual([
      '0,20,20,0',
      '1,2,5,3',
      '2,2,5,3',
    ]);
    expect(await run(...flags)).toMatchObject({ rows: 6, backlog: 0 });
    expect(await select('id')).toEqual(ids(0, 30));
  });

  test('tasks are even where one partition has most of the bytes', async () => {
    const records = (from) =>
      range(8000, (id) => ({
        partition: id % 8,
        value: { id: from + id, text: 'x'.repeat(id % 8 ? 150 : 10_000) },
      }));
    const { topic, run, select } = await useTopic([], { partitions: 8 });
    for (const from of [0, 8000]) {
      await send(topic, records(from), { perBatch: 400 });
      expect((await run('-m', '4')).splits).toBe(4);
    }
    const sizes = (await select('sum(length(text) + 70)', 'GROUP BY filename')).flat().map(Number);
    expect([sizes.length, Math.max(...sizes) / Math.min(...sizes) < 1.05]).toEqual([8, true]);
    expect(await select('count(*), count(DISTINCT id)')).toEqual([['16000', '16000']]);
  });

  test('a rollback takes the offsets back, and runs that race read each record once', async () => {
    const { topic, root, run } = await useTopic(numbered(0, 2));
    const flags = ['--as-iceberg', '--warehouse-dir', root, '--hive-table', 'events'];
    await run(...flags);
    await send(topic, numbered(2, 2));
    await run(...flags);
    await sluiceReport(['table', '--rollback', 'events', '--warehouse-dir', root]);
    await Promise.all([run(...flags), run(...flags)]);
    expect(await new IcebergReader(join(root, 'events')).query('SELECT id FROM t ORDER BY 1')).toEqual(
      ids(0, 4),
    );
  });

  test('globs give each topic a table, or all of them the one that is named', async () => {
    const stem = await createTopic();
    const names = [`${stem}.eu-west`, `${stem}.us`];
    for (const [at, name] of names.entries())
      await send(await createTopic({ name }), values({ id: at, [`only${at}`]: true }));
    const { root, run, fail, select } = importer(['--topic', `${stem}.*`]);
    const { tables } = await run('--warehouse-dir', root, '--hive-import');
    expect(tables.map(({ report }) => [report.table, report.rows])).toEqual(
      names.map((name) => [`default.${name.replace(/\W/g, '_')}`, 1]),
    );
    await run('--partition-by', 'topic=_kafka_topic');
    expect(await select('topic, id, only0, only1')).toEqual([
      [names[0], '0', true, null],
      [names[1], '1', null, true],
    ]);
    await send(await createTopic({ name: `${stem}.asia` }), numbered(2, 1));
    expect((await run('--partition-by', 'topic=_kafka_topic')).rows).toBe(1);
    expect(await importer(['--topic', `${stem}.x*`]).fail()).toContain(
      'no topic that the account may see matches',
    );
    await createTopic({ name: `${stem}.eu.west` });
    expect(await fail('--warehouse-dir', root, '--hive-import')).toMatch(
      /asia: 1 row.*would take the topics .*eu-west, .*eu\.west/s,
    );
    expect(await fail('--delete-target-dir')).toContain('--reload');
  });

  test('a saved job goes on from its target, and a fork that is behind is refused', async () => {
    const { topic, root, toArguments, select } = await useTopic(numbered(0, 2));
    await sluice(['job', '--create', topic, '--', ...toArguments([])]);
    await sluiceReport(['job', '--exec', topic]);
    await send(topic, numbered(2, 1));
    expect((await sluiceReport(['job', '--exec', topic])).rows).toBe(1);
    writeFileSync(
      join(root, 'fork.json'),
      JSON.stringify({ forks: [{ name: 'late', to: { directory: join(root, 'late') } }] }),
    );
    const forked = ['job', '--exec', topic, '--', '--stages', join(root, 'fork.json')];
    expect((await sluice(forked)).stderr).toContain('has not got as far');
    await sluiceReport([...forked, '--reload']);
    expect([await select('id'), await select('id', 'ORDER BY 1', join(root, 'late'))]).toEqual([
      ids(0, 3),
      ids(0, 3),
    ]);
  });

  test('the checkpoint of the first release opens', async ({ onTestFinished }) => {
    const { root } = importer([]);
    cpSync('test/fixtures/version-2-kafka/orders', join(root, 'orders'), { recursive: true });
    const topic = await createTopic({ name: 'frozen.orders', partitions: 2 });
    onTestFinished(() => deleteTopic(topic));
    await kcat(['-P', '-t', topic, '-p', '0'], '{"id": 3, "price": 7}\n');
    const flags = ['import', '--connect', kafkaUrl(), '--topic', topic, '--target-dir', join(root, 'orders')];
    expect((await sluice(flags)).stderr).toContain('The target has the old one up to 2 offsets in all');
    expect((await sluice([...flags, '--accept-lost'])).stderr).toContain('merges by "id"');
    await sluiceReport([...flags, '--accept-lost', '--merge-key', 'id']);
    expect(await importer([]).select('DISTINCT id, price', 'ORDER BY 1', join(root, 'orders'))).toEqual([
      ['1', '1.50'],
      ['2', '2.00'],
      ['3', '7.00'],
    ]);
  });
});
