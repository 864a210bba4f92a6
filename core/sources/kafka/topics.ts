// Which topics a job reads, and which tables they make.
import picomatch from 'picomatch';
import { isGlob, type KafkaSourceSettings } from '../../job/kafka-source.ts';
import type { Cluster } from '../../kafka/cluster.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';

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

export function labelTopics(topics: string[]): string {
  return `the topic${topics.length > 1 ? 's' : ''} ${quoted(topics.join(', '), 200)}`;
}
