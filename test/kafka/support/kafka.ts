// What tests do to the running cluster. Kafka's own tools start a JVM each, so topics are made through the library.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { Admin, alterPartitionReassignmentsV0, Connection, metadataV12 } from '@platformatic/kafka';
import { openCluster } from '../../../core/kafka/cluster.ts';
import { poll } from '../../../core/support/poll.ts';
import { javaArguments, type KafkaCluster, type Listener } from './cluster.ts';

export const kafka: KafkaCluster = JSON.parse(process.env.SLUICE_TEST_KAFKA ?? 'null');

/** The URL of a listener. `parameters` are client properties. */
export function kafkaUrl(listener: Listener = 'plain', parameters: Record<string, string> = {}, topic = '') {
  const host = listener === 'plain' ? '127.0.0.1' : 'localhost';
  const query = new URLSearchParams(parameters).toString();
  return `kafka://${kafka.brokers.map((ports) => `${host}:${ports[listener]}`).join(',')}${topic && `/${topic}`}${query && `?${query}`}`;
}

/** Our own connection, with no home. */
export function connectKafka(url = kafkaUrl(), account = {}, signal = new AbortController().signal) {
  return openCluster({ connect: url }, { connection: async () => ({ url, ...account }), signal });
}

export async function withAdmin<Result>(use: (admin: Admin) => Promise<Result>): Promise<Result> {
  const admin = new Admin({ clientId: 'test', bootstrapBrokers: kafka.bootstrap.split(',') });
  return use(admin).finally(() => admin.close());
}

async function withBroker<Result>(port: number, use: (connection: Connection) => Promise<Result>) {
  const connection = new Connection('test');
  await connection.connect('127.0.0.1', port);
  return use(connection).finally(() => connection.close());
}

type Partitions = ReturnType<typeof metadataV12.parseResponse>['topics'][number]['partitions'];

/** Waits until every broker says so of a topic's partitions, which are none if it does not exist. */
export async function awaitTopic(topic: string, holds: (partitions: Partitions) => boolean) {
  for (const { plain } of kafka.brokers) {
    const describe = (connection: Connection) =>
      metadataV12.api.async(connection, [topic], false, false).catch((error) => error.response);
    const check = async () => holds((await withBroker(plain, describe)).topics[0].partitions);
    if (!(await poll(check, { pauseMs: 20, timeoutMs: 120_000 })))
      throw new Error(`${topic} did not settle.`);
  }
}

/** Gives the topic's name, which is a new one unless `name` is given. */
export async function createTopic({
  name = `t-${randomBytes(5).toString('hex')}`,
  partitions = 1,
  replicas = 1,
  settings = {} as Record<string, string | number>,
} = {}) {
  const configs = Object.entries(settings).map(([key, value]) => ({ name: key, value: String(value) }));
  await withAdmin((admin) => admin.createTopics({ topics: [name], partitions, replicas, configs }));
  await awaitTopic(name, (all) => all.length === partitions && all.every(({ leaderId }) => leaderId > 0));
  return name;
}

export async function deleteTopic(name: string) {
  await withAdmin((admin) => admin.deleteTopics({ topics: [name] }));
  await awaitTopic(name, (all) => all.length === 0);
}

/** Moves a partition, with its records, to one broker alone. */
export async function moveLeader(topic: string, partition: number, broker: number) {
  const move = [{ name: topic, partitions: [{ partitionIndex: partition, replicas: [broker] }] }];
  await withBroker(kafka.brokers[0].plain, (to) =>
    alterPartitionReassignmentsV0.api.async(to, 30_000, true, move),
  );
  await awaitTopic(topic, (all) =>
    all.some((each) => each.partitionIndex === partition && each.leaderId === broker),
  );
}

async function run(program: string, args: string[], input?: string | Buffer): Promise<Buffer> {
  const running = promisify(execFile)(program, args, { encoding: 'buffer', maxBuffer: 2 ** 30 });
  running.child.stdin!.on('error', () => {}).end(input);
  return (await running).stdout;
}

/** Runs a class of `org.apache.kafka.tools`, such as `TopicCommand` or `consumer.ConsoleConsumer`, on the cluster. */
export async function kafkaTool(name: string, args: string[], input?: string | Buffer) {
  const main = javaArguments(kafka, `org.apache.kafka.tools.${name}`);
  return String(await run('java', [...main, '--bootstrap-server', kafka.bootstrap, ...args], input));
}

export function kcat(args: string[], input?: string | Buffer): Promise<Buffer> {
  return run('kcat', ['-b', kafka.bootstrap, '-q', ...args], input);
}

/** Every committed record of a topic, as `kcat` reads it. Those of one partition are in order. */
export async function readTopic(topic: string) {
  const bytes = await kcat([
    '-C',
    '-e',
    '-t',
    topic,
    '-X',
    'check.crcs=true',
    '-X',
    'fetch.wait.max.ms=20',
    '-f',
    '%p %o %T %K %S\\n%k%s',
  ]);
  const records = [];
  for (let at = 0; at < bytes.length;) {
    const line = bytes.toString('latin1', at, (at = bytes.indexOf('\n', at) + 1));
    const [partition, offset, timestamp, ...lengths] = line.split(' ').map(Number);
    const [key, value] = lengths.map((length) => (length < 0 ? null : bytes.subarray(at, (at += length))));
    records.push({ partition, offset, timestamp, key, value });
  }
  return records;
}

/** Each record's key and value, as text or null. */
export async function readTexts(topic: string) {
  return (await readTopic(topic)).map(({ key, value }) => [key && String(key), value && String(value)]);
}
