import { type Field, typeName } from '../../batch/types.ts';
import { findNamed, noSuchColumn } from '../../databases/source-sql.ts';
import type { Purpose } from '../../dataset/target-state.ts';
import { createSchema } from '../../formats/avro/schema.ts';
import { resolveDialect } from '../../formats/text/dialect.ts';
import type { DatabaseAccess } from '../../job/schema.ts';
import type { TopicTarget } from '../../job/topic.ts';
import { openCluster } from '../../kafka/cluster.ts';
import type { KafkaCodecName } from '../../kafka/codecs.ts';
import { openSchemaRegistry } from '../../kafka/schema-registry.ts';
import type { Context } from '../../runner/context.ts';
import { quoted, setting, SluiceError, unlessDenied } from '../../support/errors.ts';
import type { RemoteTarget } from '../home-checkpoint.ts';
import type { ValueFormat } from './encode.ts';
import type { ProducedTopic } from './producer.ts';

export interface TopicWriter {
  access: DatabaseAccess;
  location: string;
  topic: ProducedTopic;
  fields: readonly Field[];
  /** The places of the key's columns. */
  key: number[];
  /** The places of the value's columns. */
  columns: number[];
  /** The key is made of a value's fields, which a tombstone lacks. */
  needsValue: boolean;
  value: ValueFormat;
  compression: KafkaCodecName;
}

const AT_LEAST_ONCE =
  'Records reach Kafka at least once: a task that is repeated, or a run after a failed one, sends some of them again.';

export async function findTopic(
  to: TopicTarget,
  purpose: Purpose,
  context: Context,
): Promise<RemoteTarget<TopicWriter>> {
  if (purpose === 'compare')
    throw new SluiceError(
      'UNSUPPORTED',
      'A Kafka topic cannot be verified.',
      'Import it into the lake, and verify that.',
    );
  const { topic: name, access, mergeKey, compression = 'none' } = to;
  const { clusterId, brokers, topic, isCompacted } = await describe(to, context);
  await refuseLoop(to, clusterId, context);
  const location = `kafka://${brokers}/${name}`;
  return {
    name: `kafka-${name}`,
    // By its id, so that a topic which is made again gets every row again.
    identity: [clusterId, topic.id],
    merges: mergeKey !== undefined,
    hasVersions: to.source !== undefined,
    async plan({ fields, key: sourceKey }) {
      // What a topic's source says of each record is no part of its value.
      const isPlace = (place: number) => to.source !== undefined && fields[place].name.startsWith('_kafka_');
      const recordKey = [...fields.keys()].filter(
        (place) => isPlace(place) && fields[place].name === '_kafka_key',
      );
      const key = findKey(to, fields) ?? (to.source ? recordKey : sourceKey);
      if (to.source && key.length === 0)
        throw new SluiceError(
          'USAGE',
          'The records would lose their keys, and with those their order and their tombstones, as the job leaves _kafka_key out.',
          `Name it in ${setting('columns')} or in the mask, or choose another with ${setting('record-key')}.`,
        );
      const places = chooseColumns(
        to,
        [...fields.keys()].filter((place) => !isPlace(place)),
        key,
      );
      const valueFields = places.map((place) => fields[place]);
      const giveKey = `Name the columns of one with ${setting('record-key')}.`;
      if (key.length === 0 && isCompacted)
        throw new SluiceError(
          'USAGE',
          `The topic ${quoted(name)} is compacted, and the rows have no key.`,
          giveKey,
        );
      const value = await chooseValue(to, valueFields, purpose, context);
      const keyNames = key.map((place) => fields[place].name);
      const columns = valueFields.map(({ name, type }) => ({ name, type: typeName(type) }));
      const keyed = key.length > 0 ? `keyed by ${keyNames.join(', ')}` : 'no key';
      return {
        writer: {
          access,
          location,
          topic,
          fields,
          key,
          columns: places,
          needsValue: !key.every(isPlace),
          value,
          compression,
        },
        deleteBy: mergeKey && key,
        replacesBy: mergeKey && key,
        keepsOrder: !mergeKey,
        notices: [
          AT_LEAST_ONCE,
          ...(key.length > 0 ? [] : [`The records have no key, and so no order. ${giveKey}`]),
        ],
        explanation: {
          lines: [
            `Target: ${location} (partitions: ${topic.partitions}, ${value.name}, ${keyed}, compression: ${compression})`,
            ...columns.map(({ name, type }) => `  ${JSON.stringify(name)}: ${type}`),
          ],
          json: {
            location,
            partitions: topic.partitions,
            valueFormat: value.name,
            key: keyNames,
            compression,
            columns,
          },
          notices: [],
        },
      };
    },
  };
}

async function describe({ access, topic: name }: TopicTarget, context: Context) {
  const cluster = await openCluster(access, context);
  try {
    const [{ id, partitions }] = await cluster.describeTopics([name]);
    const settings = await cluster
      .describeSettings(name, ['cleanup.policy', 'max.message.bytes'])
      .catch(unlessDenied);
    const mostBytes = Number(settings?.['max.message.bytes']) || undefined;
    return {
      clusterId: cluster.id,
      brokers: cluster.bootstrap,
      topic: { name, id, partitions: partitions.length, mostBytes },
      isCompacted: settings?.['cleanup.policy']?.includes('compact'),
    };
  } finally {
    cluster.close();
  }
}

function findKey({ recordKey, mergeKey }: TopicTarget, fields: readonly Field[]): number[] | undefined {
  const places = (recordKey ?? mergeKey)?.map((typed) => {
    const field = findNamed(fields, typed);
    if (!field)
      throw noSuchColumn(fields, typed, setting(recordKey ? 'record-key' : 'merge-key'), 'the rows');
    return fields.indexOf(field);
  });
  return places && [...new Set(places)];
}

async function refuseLoop(
  { source, topic }: TopicTarget,
  clusterId: string,
  context: Context,
): Promise<void> {
  if (!source || !(await import('picomatch')).default(source.topics, { dot: true })(topic)) return;
  const cluster = await openCluster(source, context);
  cluster.close();
  if (cluster.id !== clusterId) return;
  const problem = `The job reads the topic ${quoted(topic)} and writes to it, so each run would copy the records of the last.`;
  throw new SluiceError('USAGE', problem, 'Write to another topic.');
}

function chooseColumns({ valueFormat }: TopicTarget, all: number[], key: number[]): number[] {
  const places =
    valueFormat === 'bytes' && all.length > 1 ? all.filter((place) => !key.includes(place)) : all;
  if (valueFormat !== 'bytes' || places.length === 1) return places;
  const problem = `A value of bytes is one column, and the rows have ${places.length} besides their key.`;
  throw new SluiceError('USAGE', problem, `Choose with ${setting('columns')}, or use another format.`);
}

async function chooseValue(
  { topic, valueFormat: name = 'json', schemaRegistry, text }: TopicTarget,
  fields: readonly Field[],
  purpose: Purpose,
  context: Context,
): Promise<ValueFormat> {
  switch (name) {
    case 'json':
    case 'bytes':
      return { name };
    case 'text':
      return { name, dialect: resolveDialect(text, 'sqoop') };
    case 'avro': {
      // Named after the topic, since a record that changes its name is not compatible with its forerunner.
      const schema = createSchema(fields, topic);
      const registry = await openSchemaRegistry(schemaRegistry!, context);
      return { name, schemaId: purpose === 'write' ? await registry.register(`${topic}-value`, schema) : 0 };
    }
  }
}
