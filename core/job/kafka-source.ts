// The settings and rules of an import that reads topics.
import { isKafkaUrl, TOPIC_NAME } from '../kafka/url.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import { refuse } from './problems.ts';
import type { DriverSettings, ImportJob, RunChecks, Target } from './schema.ts';

export interface KafkaSourceSettings {
  kind: 'kafka';
  from: ImportJob['from'] & { topics: string[] };
  driver?: DriverSettings;
  reload?: boolean;
  runChecks?: RunChecks;
  /** All topics go to one table. Otherwise each has its own, which is named after it. */
  isOneTable: boolean;
  inCatalog: boolean;
  /** The columns that its targets merge or partition by. */
  keyColumns: string[];
}

export const isGlob = (pattern: string): boolean => /[*?]/.test(pattern);

const isNamed = (to: Target): boolean =>
  (to.table ? (to.table.name ?? to.table.location) : (to.directory ?? to.kafka)) !== undefined;

const isSingle = (topics: string[]): boolean => topics.length === 1 && !isGlob(topics[0]);

/** Between topics, a job that asks for no change copies the bytes of keys and values. */
export function withPlainCopy(job: ImportJob): ImportJob {
  const { from, to = {}, converters, checks, forks } = job;
  if (!from.topics || !to.kafka) return job;
  const { valueFormat, schemaRegistry, valueSchema } = from.kafka ?? {};
  const changes = [converters, checks, forks, from.columns, valueFormat, schemaRegistry, valueSchema];
  if ([...changes, to.mergeKey, to.kafka.recordKey, to.kafka.valueFormat].some(Boolean)) return job;
  const kafka = { ...from.kafka, valueFormat: 'bytes', valueSchema: { _kafka_key: 'binary' } } as const;
  return { ...job, from: { ...from, kafka }, to: { ...to, kafka: { ...to.kafka, valueFormat: 'bytes' } } };
}

/** `targets` are those of all branches. */
export function toKafkaSource(
  { from, driver, reload, runChecks }: ImportJob,
  targets: Target[],
): KafkaSourceSettings {
  return {
    kind: 'kafka',
    from: { ...from, topics: from.topics! },
    driver,
    reload,
    runChecks,
    isOneTable: isSingle(from.topics!) || isNamed(targets[0]),
    inCatalog: targets.some(({ table }) => table),
    keyColumns: targets.flatMap(({ mergeKey = [], partitions = [], kafka }) => [
      ...mergeKey,
      ...(kafka?.recordKey ?? []),
      ...partitions.map((partition) => partition.column ?? partition.name),
    ]),
  };
}

/** A time with no offset is in UTC. */
export function parseStart(text = 'earliest'): 'earliest' | 'latest' | number {
  const word = text.trim().toLowerCase();
  if (word === 'earliest' || word === 'latest') return word;
  const [, day, time = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[t ]([\d:.]+) ?(z|[+-]\d\d:?\d\d)?)?$/.exec(word) ?? [];
  // Not by zod, which every worker would then load. A day past its month's end would roll over.
  const ms =
    day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(`${day}T${time}${zone.toUpperCase()}`) : NaN;
  if (ms <= Date.now()) return ms;
  const problem = `${setting('start-at')} is ${quoted(text)}, which ${Number.isNaN(ms) ? 'is no time' : 'lies in the future'}.`;
  throw new SluiceError(
    'USAGE',
    problem,
    'Give earliest, latest, or a past time such as 2024-03-09T07:05:00Z.',
  );
}

/** For an import that reads no topic. */
export function refuseKafka({ connect, kafka }: ImportJob['from']): void {
  refuse(isKafkaUrl(connect) || kafka, `An import from Kafka needs ${setting('topic')}.`);
}

export function checkKafkaSource(
  { from, driver = {}, incremental, reload }: ImportJob,
  targets: Target[],
): void {
  const {
    topics = [],
    kafka = {},
    connect,
    table,
    query,
    where,
    schema,
    mapColumnJava,
    unrepresentable,
  } = from;
  refuse(
    connect && !isKafkaUrl(connect),
    `${setting('topic')} names what an import reads, which needs a kafka:// URL.`,
    'To write to a topic, name it in the target.',
  );
  const odd = topics.find((topic) => !TOPIC_NAME.test(topic.replace(/[*?]/g, 'x')));
  refuse(
    odd,
    `${quoted(odd ?? '')} is not a topic's name.`,
    'A name has letters, digits, dots, dashes and underscores, and a glob also * and ?.',
  );
  const forSql = {
    table,
    query,
    where,
    schema,
    'map-column-java': mapColumnJava,
    unrepresentable,
    incremental,
    'split-by': driver.splitBy,
    'split-limit': driver.splitLimit,
    'boundary-query': driver.boundaryQuery,
    'relaxed-isolation': driver.relaxedIsolation,
    'max-rows-per-second': driver.maxRowsPerSecond,
    'commit-policy': driver.commitPolicy === 'successful',
    'delete-missing': targets.some(({ deleteMissing }) => deleteMissing),
  };
  const given = (Object.keys(forSql) as (keyof typeof forSql)[]).find((key) => forSql[key]);
  if (given)
    refuse(
      true,
      `${setting(given)} is for a database, and not for a topic.`,
      WAYS_OUT[given] ?? 'Leave it out.',
    );
  refuse(
    parseStart(kafka.startAt) === 'latest' && reload,
    `${setting('reload')} would replace the rows with nothing, since the job starts at the latest offsets.`,
    `Give this run ${setting('start-at', 'earliest')}, or a time.`,
  );
  refuse(
    kafka.valueFormat === 'avro' && !kafka.schemaRegistry,
    `Avro values need ${setting('schema-registry')}.`,
  );
  refuse(
    targets.some((to) => to.mode?.startsWith('overwrite') || to.table?.ifExists === 'recreate'),
    'An import from Kafka fetches only new records, so overwriting would lose the earlier ones.',
    `Leave the overwrite out. To start again from what the topic still has, use ${setting('reload')}.`,
  );
  refuse(
    targets.some(({ directory, warehouse, table: own }) =>
      JSON.stringify([directory, warehouse, own?.name, own?.location]).includes('${'),
    ),
    'The offsets are kept with the target, so one that changes with the date would get every record again.',
    `Keep it in one place, with ${setting('partition-by', "'day=day(_kafka_timestamp)'")}.`,
  );
  refuse(
    !isSingle(topics) && targets.some((to) => isNamed(to) !== isNamed(targets[0])),
    'Some branches name one place for all topics, and others give each topic its own.',
    'Make them separate jobs.',
  );
}

const WAYS_OUT: Record<string, string> = {
  where: 'Use a filter converter.',
  'map-column-java': `Give types with ${setting('value-schema')}.`,
  incremental: 'Leave it out: each run reads only the new records.',
  'max-rows-per-second': `Use ${setting('max-records')}, or a quota on the cluster.`,
  'delete-missing': 'Leave it out: a tombstone deletes its key.',
};
