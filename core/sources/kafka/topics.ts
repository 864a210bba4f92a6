// Which topics a job reads, and which tables they make.
import picomatch from 'picomatch';
import { isGlob, type KafkaSourceSettings } from '../../job/kafka-source.ts';
import type { Cluster } from '../../kafka/cluster.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { groupBy } from '../../support/group.ts';
import type { ListedTable } from '../source.ts';

/** A name that begins with an underscore, as those of a schema registry and Connect do, must be asked for so. */
export function matchesTopic(patterns: string[], topic: string): boolean {
  return patterns.some((pattern) =>
    isGlob(pattern)
      ? pattern.startsWith('_') === topic.startsWith('_') && picomatch.isMatch(topic, pattern, { dot: true })
      : pattern === topic,
  );
}

/** In order. Those that the job names outright need not exist. */
export async function findTopics(cluster: Cluster, patterns: string[]): Promise<string[]> {
  const matched = patterns.some(isGlob)
    ? (await cluster.listTopics()).filter((topic) => matchesTopic(patterns, topic))
    : [];
  const unmatched = patterns.find(
    (pattern) => isGlob(pattern) && !matched.some((topic) => matchesTopic([pattern], topic)),
  );
  if (unmatched === undefined)
    return [...new Set([...matched, ...patterns.filter((pattern) => !isGlob(pattern))])].sort();
  const problem = `${setting('topic')} has ${quoted(unmatched)}, and no topic that the account may see matches it.`;
  throw new SluiceError(
    'NOT_FOUND',
    problem,
    'Check its spelling. A * stands for any characters, and a ? for one.',
  );
}

/** A catalog's names have neither dots nor dashes. */
export function nameTable(topic: string, { inCatalog }: KafkaSourceSettings): string {
  return inCatalog ? topic.replace(/[.-]/g, '_') : topic;
}

/** Topics whose tables would have one name fail, and leave the others to go on. */
export function listTopicTables(topics: string[], job: KafkaSourceSettings): ListedTable[] {
  const toName = (topic: string): string => (job.inCatalog ? nameTable(topic, job).toLowerCase() : topic);
  return [...groupBy(topics, toName)].map(([name, own]) => {
    if (own.length === 1) return { name: nameTable(own[0], job), settings: own };
    const wayOut = `Import each of them with a ${setting('hive-table')} of its own.`;
    const { failure } = new SluiceError(
      'USAGE',
      `The table ${quoted(name)} would take ${labelTopics(own)}.`,
      wayOut,
    );
    return { name, ending: { outcome: { failure } } };
  });
}

export function labelTopics(topics: string[]): string {
  return `the topic${topics.length > 1 ? 's' : ''} ${quoted(topics.join(', '), 200)}`;
}
