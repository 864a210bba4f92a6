import { type Options, usageError } from '../options.ts';
import { columnMap } from './connection.ts';
import { type Patch, section } from './overlay.ts';

const SOURCE_FLAGS = ['value-schema', 'start-at', 'max-records', 'consumer-group', 'accept-lost'] as const;

/** The flags that both directions have mean the source wherever the import reads topics. */
export function mapKafkaSource(options: Options, readsTopics: boolean): Patch {
  const stray = SOURCE_FLAGS.find((flag) => options.has(flag));
  if (!readsTopics && stray) throw usageError(`--${stray} is for an import from Kafka, with --topic.`);
  if (!readsTopics) return {};
  const kafka = section({
    valueFormat: options.choice('value-format'),
    schemaRegistry: options.filled('schema-registry'),
    valueSchema: columnMap(options, 'value-schema'),
    startAt: options.filled('start-at'),
    maxRecords: options.count('max-records', 1),
    consumerGroup: options.filled('consumer-group'),
    acceptLost: options.on('accept-lost'),
  });
  return { topics: options.list('topic'), kafka };
}
