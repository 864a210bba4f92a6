import { metadataV12 } from '@platformatic/kafka';
import type { Host } from '../databases/engine.ts';
import { isTransient, quoted, SluiceError } from '../support/errors.ts';
import { poll } from '../support/poll.ts';
import type { KafkaAddress } from './address.ts';
import { Brokers, type Request } from './brokers.ts';
import { nameError, refusal, TopicGone } from './errors.ts';

/** A topic that is deleted and made again has another id. */
export interface TopicRef {
  name: string;
  id: string;
}

export interface TopicPartition {
  topic: TopicRef;
  partition: number;
}

type Metadata = ReturnType<typeof metadataV12.parseResponse>;

const pauseMs = (waitedMs: number) => Math.min(1000, 50 + waitedMs / 4);

/** Knows the brokers and each partition's leader, and repeats a request while those change. */
export class Router {
  readonly brokers: Brokers;
  #nodes = new Map<number, Host>();
  readonly #leaders = new Map<string, Map<number, number>>();
  /** The broker that last answered is asked first. */
  #preferred?: Host;

  constructor(
    readonly address: KafkaAddress,
    private readonly signal: AbortSignal,
  ) {
    this.brokers = new Brokers(address, signal);
  }

  /** Repeats `attempt` while it fails transiently, for a limited time. */
  async retry<Result>(attempt: () => Promise<Result>, timeoutMs = this.address.retryMs): Promise<Result> {
    let failure: unknown;
    const once = () =>
      attempt().then(
        (result) => ({ result }),
        (error: unknown) => {
          if (!isTransient(error)) throw error;
          failure = error;
          return undefined;
        },
      );
    const done = await poll(once, { pauseMs, timeoutMs, signal: this.signal });
    if (!done) throw failure;
    return done.result;
  }

  async toAnyBroker<Answer>(request: Request<Answer>): Promise<Answer> {
    const all = [
      ...(this.#preferred ? [this.#preferred] : []),
      ...this.#nodes.values(),
      ...this.address.brokers,
    ];
    let failure: unknown;
    for (const broker of new Map(all.map((each) => [`${each.host}:${each.port}`, each])).values()) {
      try {
        const answer = await this.brokers.send(broker, request);
        this.#preferred = broker;
        return answer;
      } catch (error) {
        if (!isTransient(error)) throw error;
        failure ??= error;
      }
    }
    throw failure;
  }

  /** Of all topics, if `names` is null. It never creates one. */
  async readMetadata(names: string[] | null): Promise<Metadata> {
    const metadata = await this.toAnyBroker((connection) =>
      metadataV12.api.async(connection, names, false, false),
    );
    this.#nodes = new Map(metadata.brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    for (const { topicId, partitions } of metadata.topics)
      this.#leaders.set(topicId, new Map(partitions.map((each) => [each.partitionIndex, each.leaderId])));
    return metadata;
  }

  /**
   * Sends each leader a request about its own partitions. `settle` takes an item's result from the answer, or throws.
   * Only the items that failed transiently are sent again.
   */
  async toLeaders<Item extends TopicPartition, Answer, Result>(
    items: Item[],
    request: (items: Item[]) => Request<Answer>,
    settle: (answer: Answer, item: Item) => Result,
  ): Promise<Result[]> {
    const results = new Map<Item, Result>();
    await this.retry(async () => {
      const pending = items.filter((item) => !results.has(item));
      await this.#findLeaders(pending);
      const failures: unknown[] = [];
      const fail = (failed: Item[], error: unknown) => {
        failures.push(error);
        for (const { topic } of failed) this.#leaders.delete(topic.id);
      };
      const sends = [...this.#groupByLeader(pending)].map(async ([leader, own]) => {
        try {
          if (!leader) throw leaderless(own[0]);
          const answer = await this.brokers.send(leader, request(own));
          for (const item of own) {
            try {
              results.set(item, settle(answer, item));
            } catch (error) {
              fail([item], error);
            }
          }
        } catch (error) {
          fail(own, error);
        }
      });
      await Promise.all(sends);
      if (failures.length > 0) throw failures.find((error) => !isTransient(error)) ?? failures[0];
    });
    return items.map((item) => results.get(item)!);
  }

  async #findLeaders(items: TopicPartition[]): Promise<void> {
    const unknown = items.map(({ topic }) => topic).filter(({ id }) => !this.#leaders.has(id));
    if (unknown.length === 0) return;
    const { topics } = await this.readMetadata([...new Set(unknown.map(({ name }) => name))]);
    const byName = new Map(topics.map((topic) => [topic.name, topic]));
    for (const { name, id } of unknown) {
      const { errorCode = 0, topicId } = byName.get(name) ?? {};
      if (errorCode !== 0 && !isUnknownTopic(errorCode))
        throw refusal(errorCode, `describe the topic ${quoted(name)}`);
      if (topicId !== id) throw new TopicGone(name);
    }
  }

  #groupByLeader<Item extends TopicPartition>(items: Item[]): Map<Host | undefined, Item[]> {
    const groups = new Map<Host | undefined, Item[]>();
    for (const item of items) {
      const leader = this.#nodes.get(this.#leaders.get(item.topic.id)?.get(item.partition) ?? -1);
      if (!groups.get(leader)?.push(item)) groups.set(leader, [item]);
    }
    return groups;
  }
}

export const isUnknownTopic = (errorCode: number): boolean =>
  nameError(errorCode) === 'UNKNOWN_TOPIC_OR_PARTITION';

function leaderless({ topic, partition }: TopicPartition): SluiceError {
  const problem = `Partition ${partition} of the topic ${quoted(topic.name)} has no leader.`;
  return new SluiceError('CONNECTION', problem, {
    wayOut: 'Check that its brokers are running.',
    transient: true,
  });
}
