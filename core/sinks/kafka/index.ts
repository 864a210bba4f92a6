// Kafka topics as a sink. Records are visible as soon as they are sent, and the checkpoint lies in the home.
import { type Batch, project } from '../../batch/batch.ts';
import { DELETES } from '../../batch/events.ts';
import type { TopicTarget } from '../../job/topic.ts';
import type { KafkaSettings, LakeSettings } from '../../job/transfer.ts';
import { openCluster } from '../../kafka/cluster.ts';
import { KAFKA_CODECS, loadKafkaCodec } from '../../kafka/codecs.ts';
import type { Context } from '../../runner/context.ts';
import type { Run } from '../../runner/tool.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import { withFollowers } from '../followers.ts';
import { type Destination, withHomeCheckpoint } from '../home-checkpoint.ts';
import type { Sink } from '../sink.ts';
import { createKeyEncoder, createValueEncoder, NULLS } from './encode.ts';
import { findTopic, type TopicWriter } from './plan.ts';
import { TopicProducer } from './producer.ts';

interface Sent {
  bytes: number;
  tombstones: number;
}

/** `openLake` opens the sink of the job's other branches. */
export async function createSink(
  run: Run<KafkaSettings>,
  openLake: (run: Run<LakeSettings>) => Promise<Sink>,
): Promise<Sink> {
  const {
    job: { targets, lake },
    context,
  } = run;
  const destination = createDestination(targets, context);
  if (!lake) return withHomeCheckpoint(context, destination);
  return withFollowers(await openLake({ ...run, job: lake.settings }), destination, lake.isTopic);
}

export function createDestination(targets: TopicTarget[], context: Context): Destination<TopicWriter, Sent> {
  return {
    open: (_table, purpose) => Promise.all(targets.map((to) => findTopic(to, purpose, context))),

    async openWriter({ access, topic, fields, key, columns, needsValue, value, compression }) {
      const encodeKey = createKeyEncoder(key.map((place) => fields[place]));
      const encodeValue = createValueEncoder(
        value,
        columns.map((place) => fields[place]),
      );
      const codec = { ...(await loadKafkaCodec(compression)), id: KAFKA_CODECS.indexOf(compression) };
      const cluster = await openCluster(access, context, { reachedBefore: true });
      const producer = new TopicProducer(cluster, topic, codec);
      let [rows, tombstones] = [0, 0];
      const sendTombstones = (keys: Batch): Promise<void> => {
        tombstones += keys.rows;
        return producer.send(keys.rows, encodeKey(keys), NULLS);
      };
      return {
        async write(batch, events) {
          rows += batch.rows;
          const keys = project(batch, key);
          // Deletions come in batches of their own.
          if (batch.rows === 0) return;
          if (!events?.columns[DELETES].words[0])
            return producer.send(batch.rows, encodeKey(keys), encodeValue(project(batch, columns)));
          if (!needsValue) return sendTombstones(keys);
          const problem = `The source has a tombstone, which has no value to take ${setting('record-key')} from.`;
          throw new SluiceError(
            'USAGE',
            problem,
            `Leave it out to keep each record's own key, or use ${setting('merge-key')}.`,
          );
        },
        delete: sendTombstones,
        async finish() {
          await producer.flush();
          cluster.close();
          return { rows, written: { bytes: producer.bytes, tombstones } };
        },
        discard: async () => cluster.close(),
      };
    },

    report: ({ location, topic }, sent) => ({
      location,
      topic: topic.name,
      delivery: 'at-least-once',
      bytes: sumBy(sent, ({ bytes }) => bytes),
      deleted: sumBy(sent, ({ tombstones }) => tombstones),
    }),
  };
}
