// The flags of a Kafka topic that is written to.
import type { ExportJob, ImportJob } from '../../core/job/schema.ts';
import { isKafkaUrl, splitKafkaUrl } from '../../core/kafka/url.ts';
import { quoted } from '../../core/support/errors.ts';
import { type FlagName, FLAGS, spelling } from '../flags/table.ts';
import { type Options, usageError } from '../options.ts';
import { type Patch, section, unless } from './overlay.ts';
import { outputText } from './text.ts';

const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];
const OF_VALUES = ['value-format', 'schema-registry'] as const;
const OF_TOPIC = ['record-key', 'to-value-format', 'to-schema-registry'] as const;
const LAKE_GROUPS = ['Target', 'File format', 'Hive', 'HCatalog', 'Iceberg'];
/** Those of them that a topic takes too. It is always appended to. */
const SHARED: FlagName[] = ['to', 'append', 'compress', 'compression-codec'];
const OF_TABLE: FlagName[] = [
  'table',
  'call',
  'schema',
  'update-key',
  'update-mode',
  'replace',
  'create-table',
  'staging-table',
  'clear-staging-table',
  'commit-per-split',
  'validate',
  'max-rejected',
];

function refuseAny(options: Options, names: readonly FlagName[], reason: string): void {
  const given = names.find((name) => options.has(name));
  if (given) throw usageError(`${spelling(given)} ${reason}`);
}

/** An import's `to`, if it is a topic. The flags of values belong to the source wherever that is a topic too. */
export function mapTopicTarget(options: Options, saved: ImportJob | undefined): Patch | undefined {
  const readsTopics = options.has('topic') || saved?.from.topics !== undefined;
  const to = options.filled('to')?.trim();
  if (to === undefined && !saved?.to?.kafka) {
    refuseAny(
      options,
      [...OF_TOPIC, ...(readsTopics ? [] : OF_VALUES)],
      'needs --to kafka://HOST:PORT/TOPIC.',
    );
    return undefined;
  }
  const ofLake = FLAGS.filter(({ group, name }) => LAKE_GROUPS.includes(group) && !SHARED.includes(name));
  const unfit = [
    ...ofLake.filter((flag) => flag.class === 'works').map(({ name }) => name),
    'delete-missing' as const,
  ];
  refuseAny(options, unfit, 'is for a target in the lake, and the rows go to Kafka. Leave it out.');
  options.oneOf('record-key', 'merge-key');
  const [valueFormat, schemaRegistry] = OF_VALUES.map((name) =>
    readsTopics ? (`to-${name}` as const) : (options.oneOf(name, `to-${name}`) ?? name),
  );
  // A saved job's place in the lake gives way.
  const replaced = Object.keys(saved?.to ?? {}).map((key) => [key, key === 'mergeKey' ? undefined : null]);
  return {
    ...Object.fromEntries(replaced),
    kafka: {
      ...(to && parseTo(to)),
      ...mapRecords(options, valueFormat, schemaRegistry),
      text: section({ ...outputText(options) }),
    },
    mergeKey: unless(options.list('record-key'), options.list('merge-key')),
  };
}

/** An export's `to.kafka`, if it writes to a topic. */
export function mapExportedTopic(options: Options, saved: ExportJob | undefined): Patch | undefined {
  if (!options.has('topic') && !saved?.to.kafka) {
    if (isKafkaUrl(options.text('connect'))) throw usageError('An export to Kafka needs --topic TOPIC.');
    refuseAny(
      options,
      [...OF_VALUES, 'record-key', 'compress', 'compression-codec'],
      'needs --topic TOPIC on an export.',
    );
    return undefined;
  }
  refuseAny(options, ['update-key'], 'is for a table. Name the key of the records with --record-key.');
  refuseAny(options, OF_TABLE, 'is for a table, and the rows go to Kafka. Leave it out.');
  const records = mapRecords(options, ...OF_VALUES);
  // Beside any other format, the delimiters are those of the files.
  const isText = (records.valueFormat ?? saved?.to.kafka?.valueFormat) === 'text';
  return {
    topic: options.filled('topic')?.trim(),
    ...records,
    text: isText ? section({ ...outputText(options) }) : null,
  };
}

function mapRecords(options: Options, format: FlagName, registry: FlagName): Patch {
  return {
    valueFormat: options.choice(format),
    schemaRegistry: options.filled(registry)?.trim(),
    recordKey: unless(options.list('merge-key'), options.list('record-key')),
    compression:
      options.choice('compression-codec', CODECS) ?? (options.has('compress') ? 'snappy' : undefined),
  };
}

/** Another cluster takes nothing over from a saved one, least of all its password. */
function parseTo(text: string): Patch {
  const cleared = {
    link: null,
    connect: null,
    username: null,
    passwordFile: null,
    passwordSecret: null,
    parameters: null,
  };
  const { connect, topic } = isKafkaUrl(text)
    ? splitKafkaUrl(text)
    : { connect: undefined, topic: undefined };
  if (topic !== undefined) return { ...cleared, connect, topic };
  const [, link, name] = /^([^/:@]+)\/([^/]+)$/.exec(text) ?? [];
  if (link !== undefined) return { ...cleared, link, topic: name };
  const shown = /[@?]/.test(text) ? '' : `, not ${quoted(text)}`;
  throw usageError(`--to takes kafka://HOST:PORT/TOPIC or LINK/TOPIC${shown}.`);
}
