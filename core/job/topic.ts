// A Kafka topic as the target of an import, of a fork or of an export.
import { isKafkaUrl } from '../kafka/url.ts';
import { setting } from '../support/errors.ts';
import { refuse } from './problems.ts';
import type { DatabaseAccess, ExportJob, ImportJob, Target } from './schema.ts';

export type TopicTarget = NonNullable<ExportJob['to']['kafka']> & {
  access: DatabaseAccess;
  mergeKey?: string[];
  /** Set where the rows come from topics. */
  source?: DatabaseAccess & { topics: string[] };
};

export function toTopicTarget({ kafka, mergeKey }: Target): TopicTarget {
  const { topic, valueFormat, schemaRegistry, recordKey, compression, text, ...access } = kafka!;
  return { topic, valueFormat, schemaRegistry, recordKey, compression, text, access, mergeKey };
}

export function toExportedTopic({
  link,
  connect,
  username,
  passwordFile,
  passwordSecret,
  parameters,
  kafka,
}: ExportJob['to']): TopicTarget {
  return { ...kafka!, access: { link, connect, username, passwordFile, passwordSecret, parameters } };
}

function refuseOthers(section: string, settings: object, allowed: string[]): void {
  const [key] =
    Object.entries(settings).find(([name, value]) => value !== undefined && !allowed.includes(name)) ?? [];
  refuse(key, `\`${section}.${key}\` has no meaning for a Kafka topic.`, 'Leave it out.');
}

function checkTopic({ access, valueFormat, schemaRegistry, text, recordKey, mergeKey }: TopicTarget): void {
  refuse(access.connect && !isKafkaUrl(access.connect), 'The URL of a Kafka topic must start with kafka://.');
  const asAvro = setting('value-format', 'avro');
  refuse(valueFormat === 'avro' && !schemaRegistry, `${asAvro} needs ${setting('schema-registry')}.`);
  refuse(
    valueFormat !== 'avro' && schemaRegistry,
    `${setting('schema-registry')} is for ${asAvro}.`,
    'Add that, or leave it out.',
  );
  refuse(
    valueFormat !== 'text' && text,
    `Delimiters are for ${setting('value-format', 'text')}.`,
    'Add that, or leave them out.',
  );
  refuse(recordKey && mergeKey, `Give ${setting('record-key')} or ${setting('merge-key')}, not both.`);
}

export function checkTopicTarget(to: Target): void {
  refuseOthers('to', to, ['kafka', 'mergeKey']);
  const topic = toTopicTarget(to);
  const { username, passwordFile, passwordSecret } = topic.access;
  // The run's own password is its source's.
  refuse(
    username && !passwordFile && !passwordSecret,
    "The topic's account needs a password file or a secret of its own.",
  );
  checkTopic(topic);
}

/** The rules for an import of which any branch is a topic. */
export function checkTopicBranches({
  to,
  forks = [],
  runChecks,
}: Pick<ImportJob, 'to' | 'forks' | 'runChecks'>): void {
  if (!to?.kafka && !forks.some((fork) => fork.to.kafka)) return;
  refuse(
    to?.kafka && forks.some((fork) => !fork.to.kafka),
    'A fork in the lake needs a checkpoint there, which a Kafka topic cannot give it.',
    "Make the lake the job's own target, and the topic a fork.",
  );
  for (const checks of [runChecks, ...forks.flatMap((fork) => (fork.to.kafka ? [fork.runChecks] : []))])
    refuse(
      (checks?.minRows ?? checks?.maxDropPercent) !== undefined,
      `${setting('min-rows')} and ${setting('max-drop-percent')} judge a whole read, and by then its records are in Kafka.`,
      'Import into the lake with those checks, and export from there.',
    );
}

export function checkTopicExport({ to, driver = {} }: ExportJob): void {
  const topic = toExportedTopic(to);
  refuseOthers('to', to, [...Object.keys(topic.access), 'kafka', 'columns', 'mapColumnJava']);
  refuseOthers('driver', driver, ['mappers']);
  checkTopic(topic);
}
