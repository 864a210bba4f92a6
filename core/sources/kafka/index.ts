// Kafka's topics as a source. The offsets are the checkpoint, so they commit with the rows and no consumer group is needed.
import type { KafkaSourceSettings } from '../../job/kafka-source.ts';
import { type Cluster, OffsetOutOfRange, openCluster, TopicGone } from '../../kafka/cluster.ts';
import { Replan } from '../../runner/replan.ts';
import type { Run } from '../../runner/tool.ts';
import { getMessage, quoted, setting, SluiceError } from '../../support/errors.ts';
import type { Source } from '../source.ts';
import { conclude } from './conclude.ts';
import { describeTopics } from './describe.ts';
import { packRanges } from './pack.ts';
import type { TopicPlan, TopicSplit, TopicSummary } from './plan.ts';
import { readSplit } from './read.ts';
import { findTopics, listTopicTables, nameTable } from './topics.ts';
import { openFormats } from './values/index.ts';

/** A split that outlasts a worker is cut into so many. */
const PIECES = 4;

export function createSource(run: Run<KafkaSourceSettings>): Source<TopicPlan, TopicSplit, TopicSummary> {
  const { job, context } = run;
  const { topics: patterns, kafka: { consumerGroup, acceptLost = false } = {} } = job.from;
  const withCluster = async <Result>(work: (cluster: Cluster) => Promise<Result>, reachedBefore = false) => {
    const cluster = await openCluster(job.from, context, { reachedBefore });
    return work(cluster).finally(cluster.close);
  };
  return {
    isLog: true,

    async listTables() {
      if (job.isOneTable) return { table: patterns.length === 1 ? nameTable(patterns[0], job) : undefined };
      const topics = await withCluster((cluster) => findTopics(cluster, patterns));
      return { tables: listTopicTables(topics, job) };
    },

    describe(request) {
      if (request.purpose === 'compare')
        throw new SluiceError(
          'UNSUPPORTED',
          'A topic forgets its records, so a target cannot be verified against one.',
        );
      return withCluster(
        async (cluster) => {
          const topics = (request.settings as string[] | undefined) ?? (await findTopics(cluster, patterns));
          return describeTopics(run, cluster, topics, request);
        },
        request.restarts > 0 || !job.isOneTable,
      );
    },

    openReader() {
      let opening: Promise<Cluster> | undefined;
      return {
        async read(plan, split, output, signal) {
          const cluster = await (opening ??= openCluster(
            job.from,
            { ...context, signal },
            { reachedBefore: true },
          ));
          return readSplit(
            { cluster, formats: await openFormats(job.from, context) },
            plan,
            split,
            output,
            signal,
          );
        },
        close: async () =>
          opening?.then(
            ({ close }) => close(),
            () => {},
          ),
      };
    },

    // A new plan counts what is gone.
    classify: (_plan, error) =>
      error instanceof OffsetOutOfRange || error instanceof TopicGone ? new Replan(error) : error,

    async review({ label, keepsOrder }, { done, failed, left, slow }) {
      let firstIndex =
        1 + Math.max(...[...done.map(({ split }) => split), ...failed, ...left].map(({ index }) => index));
      return left.flatMap((split) => {
        if (!slow.includes(split.index)) return split;
        const pieces = packRanges(split.ranges, () => 1, {
          count: PIECES,
          keepsWhole: keepsOrder,
          firstIndex,
        });
        firstIndex += pieces.length;
        if (pieces.length > 1) return pieces;
        const problem = `A partition of ${label} takes longer than a worker's time limit.`;
        throw new SluiceError('LIMIT', problem, `Have each run read less, with ${setting('max-records')}.`);
      });
    },

    conclude: (plan, progress) => conclude(plan, progress, acceptLost),

    // The rows are in the target whatever becomes of the group, and the next run sets its offsets again.
    async acknowledge({ commit }) {
      if (consumerGroup === undefined) return undefined;
      const offsets = Object.entries(commit.checkpoints).flatMap(([name, { topicId, offsets: own }]) =>
        own.map((offset, partition) => ({ topic: { name, id: topicId }, partition, offset })),
      );
      return withCluster((cluster) => cluster.commitOffsets(consumerGroup, offsets)).catch(
        (error: unknown) =>
          `The rows are committed, but the group ${quoted(consumerGroup)} does not show it. ${getMessage(error)}`,
      );
    },
  };
}
