import { describe } from 'vitest';
import { testSink } from '../contracts/sink.ts';
import { uniqueName } from '../support/databases.ts';
import { createTopic, kafkaUrl, readTexts } from './support/kafka.ts';

/** What is left once the topic is compacted. */
async function read(_home, _location, { kafka }) {
  const values = [...new Map(await readTexts(kafka.topic)).values()].filter((value) => value !== null);
  return values.map((value) => Object.values(JSON.parse(value))).sort(([a], [b]) => a - b);
}

async function to() {
  const topic = await createTopic({ name: `${uniqueName('t')}-items`, partitions: 2 });
  return { kafka: { connect: kafkaUrl(), topic }, mergeKey: ['id'] };
}

describe('a topic with a merge key', () =>
  testSink({ tool: 'import', to, read, atLeastOnce: true, deletes: true }));
