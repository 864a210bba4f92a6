import {
  describeConfigsV4,
  findCoordinatorV4,
  initProducerIdV4,
  listOffsetsV7,
  offsetCommitV8,
} from '@platformatic/kafka';
import { setMaxListeners } from 'node:events';
import { ByteBuffer } from '../batch/byte-buffer.ts';
import type { DatabaseAccess } from '../job/schema.ts';
import type { Context } from '../runner/context.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { groupBy } from '../support/group.ts';
import { sumBy } from '../support/sum.ts';
import { parseKafkaAddress } from './address.ts';
import { nameError, OffsetOutOfRange, refusal } from './errors.ts';
import { type Fetched, type PartitionBatch, rawFetch, rawProduce } from './raw-requests.ts';
import { isUnknownTopic, Router, type TopicPartition, type TopicRef } from './router.ts';

export { OffsetOutOfRange, TopicGone } from './errors.ts';
export type { Fetched, PartitionBatch, TopicPartition, TopicRef };

export interface Topic extends TopicRef {
  /** In order, from 0. A `leader` is a broker's id, or -1 for none. */
  partitions: { partition: number; leader: number }[];
}

export interface Producer {
  producerId: bigint;
  producerEpoch: number;
}

const [NONE, READ_COMMITTED, GROUP, TOPIC_RESOURCE] = [-1, 1, 0, 2] as const;
const MOMENTS = { earliest: -2, latest: -1 };
/** Only a fetch at the end of a partition waits. */
const FETCH_WAIT_MS = 250;

/**
 * Connects to a cluster. One that does not answer fails at once, as a wrong address should, unless it was
 * `reachedBefore`, as by the plan of this task. Every later call waits out a restart or a change of leader.
 */
export async function openCluster(
  access: DatabaseAccess,
  context: Pick<Context, 'connection' | 'signal'>,
  { reachedBefore = false } = {},
): Promise<Cluster> {
  const address = parseKafkaAddress(await context.connection(access));
  context.signal.throwIfAborted();
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  context.signal.addEventListener('abort', () => closing.abort(context.signal.reason), {
    signal: closing.signal,
  });
  const close = () => closing.abort(new SluiceError('STOPPED', 'The connection to Kafka is closed.'));
  const router = new Router(address, closing.signal);
  try {
    const { clusterId } = await router.retry(() => router.readMetadata([]), reachedBefore ? undefined : 0);
    return new Cluster(clusterId ?? '', router, close);
  } catch (error) {
    close();
    throw error;
  }
}

export class Cluster {
  constructor(
    readonly id: string,
    private readonly router: Router,
    /** Calls that are under way fail with STOPPED. */
    readonly close: () => void,
  ) {}

  /** The brokers that the URL names, as `host:port,host:port`. */
  get bootstrap(): string {
    return this.router.address.brokers
      .map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`)
      .join(',');
  }

  /** The topics that the account may describe, in order, without Kafka's own. */
  async listTopics(): Promise<string[]> {
    const { topics } = await this.router.retry(() => this.router.readMetadata(null));
    return topics.flatMap(({ name, isInternal }) => (name && !isInternal ? [name] : [])).sort();
  }

  /** Fails with NOT_FOUND for a topic that does not exist, and never creates one. */
  describeTopics(names: string[]): Promise<Topic[]> {
    return this.router.retry(async () => {
      const { topics } = await this.router.readMetadata(names);
      const byName = new Map(topics.map((topic) => [topic.name, topic]));
      return names.map((name) => {
        const topic = byName.get(name);
        if (!topic || isUnknownTopic(topic.errorCode))
          throw new SluiceError(
            'NOT_FOUND',
            `Kafka has no topic ${quoted(name)}.`,
            'Check its name. Sluice creates no topics.',
          );
        check(topic, `describe the topic ${quoted(name)}`);
        const partitions = topic.partitions.map((each) => ({
          partition: each.partitionIndex,
          leader: each.leaderId,
        }));
        return { name, id: topic.topicId, partitions: partitions.sort((a, b) => a.partition - b.partition) };
      });
    });
  }

  /** Some of a topic's settings, such as `cleanup.policy`. */
  describeSettings(topic: string, names: string[]): Promise<Record<string, string | undefined>> {
    const resource = { resourceType: TOPIC_RESOURCE, resourceName: topic, configurationKeys: names } as const;
    return this.router.retry(async () => {
      const { results } = await this.router.toAnyBroker((to) =>
        describeConfigsV4.api.async(to, [resource], false, false),
      );
      const { configs } = check(results[0], `describe the settings of the topic ${quoted(topic)}`);
      return Object.fromEntries(configs.map(({ name, value }) => [name, value ?? undefined]));
    });
  }

  /**
   * An offset for each partition. `latest` is the last stable offset, so it stops before any open transaction. A time,
   * in epoch milliseconds, gives the first committed record at or after it, or -1 if there is none.
   */
  listOffsets(partitions: TopicPartition[], at: 'earliest' | 'latest' | number): Promise<number[]> {
    const timestamp = BigInt(typeof at === 'number' ? Math.max(0, at) : MOMENTS[at]);
    const ask = ({ partition }: TopicPartition) => ({
      partitionIndex: partition,
      currentLeaderEpoch: NONE,
      timestamp,
    });
    return this.router.toLeaders(
      partitions,
      (own) => (to) => listOffsetsV7.api.async(to, NONE, READ_COMMITTED, byTopic(own, ask)),
      ({ topics }, { topic, partition }) => {
        const answers = topics.find(({ name }) => name === topic.name)?.partitions;
        const answer = answers?.find(({ partitionIndex }) => partitionIndex === partition);
        return Number(check(answer, `list the offsets of ${describe(topic, partition)}`).offset);
      },
    );
  }

  /**
   * Reads below the last stable offset, and gives at least one batch if there is one, even of more than `maxBytes`.
   * No records, as from a broker that throttles or has just become leader, do not mean that none are left.
   * They are put `into` a buffer that the caller may reuse, since new ones would keep the collector busy.
   */
  async fetch(
    topic: TopicRef,
    partition: number,
    offset: number,
    maxBytes: number,
    into = new ByteBuffer(0),
  ): Promise<Fetched> {
    const epochs = { currentLeaderEpoch: NONE, lastFetchedEpoch: NONE };
    const wanted = { partition, fetchOffset: BigInt(offset), partitionMaxBytes: maxBytes, ...epochs };
    const topics = [{ topicId: topic.id, partitions: [wanted] }];
    const [{ chunks, ...fetched }] = await this.router.toLeaders(
      [{ topic, partition }],
      () => (to) => rawFetch.async(to, FETCH_WAIT_MS, 1, maxBytes, READ_COMMITTED, 0, NONE, topics, [], ''),
      (answer) => {
        if (nameError(answer.errorCode) === 'OFFSET_OUT_OF_RANGE')
          throw new OffsetOutOfRange(topic.name, partition, offset);
        return check(answer, `read ${describe(topic, partition)}`);
      },
    );
    into.length = 0;
    into.reserve(sumBy(chunks, ({ length }) => length));
    for (const chunk of chunks) into.append(chunk);
    return { ...fetched, records: into.contents() };
  }

  /** A new identity, by which brokers recognise a batch that is sent twice. */
  initProducer(): Promise<Producer> {
    return this.router.retry(async () =>
      check(
        await this.router.toAnyBroker((to) => initProducerIdV4.api.async(to, null, 0, -1n, NONE)),
        'register a producer',
      ),
    );
  }

  /** Appends at most one batch to each partition, and resolves when all in-sync replicas have them. A batch may be sent again. */
  async produce(topic: TopicRef, batches: PartitionBatch[]): Promise<void> {
    await this.router.toLeaders(
      batches.map((batch) => ({ ...batch, topic })),
      (own) => (to) => rawProduce.async(to, topic.name, own, this.router.address.requestTimeoutMs),
      ({ responses }, { partition }) => {
        const answer = responses[0]?.partitionResponses.find(({ index }) => index === partition);
        if (answer && nameError(answer.errorCode) === 'DUPLICATE_SEQUENCE_NUMBER') return;
        check(answer, `write to ${describe(topic, partition)}`);
      },
    );
  }

  /** Sets a group's offsets, each the next one to read. Kafka refuses that, as CONFLICT, while the group has members. */
  commitOffsets(group: string, offsets: (TopicPartition & { offset: number })[]): Promise<void> {
    const doing = `set the offsets of the group ${quoted(group)}`;
    const topics = byTopic(offsets, ({ partition, offset }) => ({
      partitionIndex: partition,
      committedOffset: BigInt(offset),
      committedLeaderEpoch: NONE,
      committedMetadata: '',
    }));
    return this.router.retry(async () => {
      const { coordinators } = await this.router.toAnyBroker((to) =>
        findCoordinatorV4.api.async(to, GROUP, [group]),
      );
      const answer = await this.router.brokers.send(check(coordinators[0], doing), (to) =>
        offsetCommitV8.api.async(to, group, NONE, '', null, topics),
      );
      for (const partition of answer.topics.flatMap(({ partitions }) => partitions)) check(partition, doing);
    });
  }
}

function check<Answer extends { errorCode: number; errorMessage?: string | null }>(
  answer: Answer | undefined,
  doing: string,
): Answer {
  if (!answer)
    throw new SluiceError('DATABASE', `Kafka gave no answer when asked to ${doing}.`, { transient: true });
  if (answer.errorCode !== 0) throw refusal(answer.errorCode, doing, answer.errorMessage);
  return answer;
}

function byTopic<Item extends TopicPartition, Entry>(items: Item[], toEntry: (item: Item) => Entry) {
  return [...groupBy(items, ({ topic }) => topic.name)].map(([name, own]) => ({
    name,
    partitions: own.map(toEntry),
  }));
}

const describe = ({ name }: TopicRef, partition: number) =>
  `partition ${partition} of the topic ${quoted(name)}`;
