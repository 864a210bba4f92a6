import { join } from 'node:path';
import { Producer } from '@platformatic/kafka';
import { afterAll, expect } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { writeScratch } from '../support/files.ts';
import { createTopic, kafka, kafkaUrl } from '../support/kafka.ts';

const toBytes = (item) =>
  item === null || item === undefined || Buffer.isBuffer(item)
    ? (item ?? undefined)
    : Buffer.from(typeof item === 'string' ? item : JSON.stringify(item));

export const range = (length, make = (number) => number) =>
  Array.from({ length }, (_, number) => make(number));

const producers = [];
afterAll(() => Promise.all(producers.map((producer) => producer.close(true))));

/** The library's own producer, which shares no code with our decoder. */
export function openProducer(options = {}) {
  const producer = new Producer({
    clientId: 'test',
    bootstrapBrokers: kafka.bootstrap.split(','),
    retries: 50,
    retryDelay: 200,
    ...options,
  });
  producers.push(producer);
  return producer;
}

/** A value or a key is bytes, text, or an object for JSON. */
export const toMessages = (topic, records) =>
  records.map(({ key, value, partition = 0, time, headers }) => ({
    topic,
    partition,
    key: toBytes(key),
    value: toBytes(value),
    timestamp: time === undefined ? undefined : BigInt(time),
    headers,
  }));

export async function send(topic, records, { perBatch = 1000, compression = undefined } = {}) {
  const producer = openProducer();
  for (let at = 0; at < records.length; at += perBatch)
    await producer.send({
      messages: toMessages(topic, records.slice(at, at + perBatch)),
      acks: -1,
      compression,
    });
}

export const values = (...all) => all.map((value) => ({ value }));

/** Makes a topic with some records, and gives ways to import it into a place of its own, and to read that. */
export async function useTopic(records = [], options = {}) {
  const topic = await createTopic({ ...options, settings: { 'retention.ms': -1, ...options.settings } });
  await send(topic, records);
  return { topic, ...importer(['--topic', topic]) };
}

export function importer(topicFlags) {
  const root = scratchDirectory();
  const target = join(root, 'target');
  const toArguments = (flags) => [
    'import',
    '--connect',
    kafkaUrl(),
    ...topicFlags,
    ...(flags.includes('--warehouse-dir') ? [] : ['--target-dir', target]),
    ...(flags.some((flag) => flag.startsWith('--as-')) ? [] : ['--as-parquetfile']),
    ...flags,
  ];
  return {
    root,
    target,
    toArguments,
    stages: (content) => ['--stages', writeScratch(content)],
    run: (...flags) => sluiceReport(toArguments(flags)),
    /** Gives the error. */
    async fail(...flags) {
      const { status, stderr } = await sluice(toArguments(flags));
      expect(status, stderr).toBe(1);
      return stderr;
    },
    select: (what, rest = 'ORDER BY ALL', place = target) =>
      duck(`SELECT ${what} FROM ${parquetIn(place)} ${rest}`),
    selectIceberg: (what, rest = 'ORDER BY ALL') =>
      new IcebergReader(target).query(`SELECT ${what} FROM t ${rest}`),
    types: async () =>
      Object.fromEntries(
        (await duck(`DESCRIBE FROM ${parquetIn(target)}`)).map(([name, type]) => [name, type]),
      ),
  };
}
