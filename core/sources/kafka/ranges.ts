// Fixes the offsets that a run reads of each partition.
import type { Cluster, Topic } from '../../kafka/cluster.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { TopicCheckpoint } from './checkpoint.ts';
import type { Range } from './scan.ts';

export type Start = 'earliest' | 'latest' | number;

/** Later than any time in milliseconds. */
const END_OF_TIME = 2 ** 48;

export interface Bounded extends Range {
  /** The offsets that the partition holds, of which `latest` lies before any open transaction. */
  earliest: number;
  latest: number;
}

export const countOffsets = ({ from, to }: Pick<Range, 'from' | 'to'>): number => to - from;

interface RangeRequest {
  checkpoints: Map<string, TopicCheckpoint | undefined>;
  start: Start;
  acceptsLost: boolean;
}

/** One for each partition, in order, with what to say of records that are gone. */
export async function findRanges(cluster: Cluster, topics: Topic[], request: RangeRequest) {
  const { checkpoints, start, acceptsLost } = request;
  const partitions = topics.flatMap(({ name, id, partitions: own }) =>
    own.map(({ partition }) => ({ topic: { name, id }, partition })),
  );
  const earliest = await cluster.listOffsets(partitions, 'earliest');
  const latest = await cluster.listOffsets(partitions, 'latest');
  const hasNew = topics.some(({ name }) => !checkpoints.get(name));
  const timed = hasNew && typeof start === 'number' ? await cluster.listOffsets(partitions, start) : [];
  const ranges = partitions.map((each, at): Bounded => {
    const to = Math.max(earliest[at], latest[at]);
    const isNew = !checkpoints.get(each.topic.name) && start !== 'earliest';
    const from = !isNew ? earliest[at] : timed[at] >= 0 ? Math.min(timed[at], to) : to;
    return { ...each, earliest: earliest[at], latest: to, from, to, mayLose: true };
  });
  const losses: string[] = [];
  for (const { name, id } of topics) {
    const own = ranges.filter(({ topic }) => topic.name === name);
    const checkpoint = checkpoints.get(name);
    if (checkpoint) losses.push(...goOn(own, checkpoint, { cluster: cluster.id, topicId: id }, acceptsLost));
  }
  if (losses.length > 0 && !acceptsLost) {
    const wayOut = `To accept that, and go on with the records that are there, run it once with ${setting('accept-lost')}.`;
    throw new SluiceError('SNAPSHOT_LOST', `${losses.join(' ')} Nothing was changed.`, wayOut);
  }
  return { ranges, losses };
}

/** Moves a topic's ranges to its checkpoint, as far as that still holds. */
function goOn(
  ranges: Bounded[],
  { offsets, cluster, topicId }: TopicCheckpoint,
  now: Pick<TopicCheckpoint, 'cluster' | 'topicId'>,
  acceptsLost: boolean,
): string[] {
  const topic = `topic ${quoted(ranges[0].topic.name)}`;
  if (cluster !== now.cluster || topicId !== now.topicId) {
    const what = cluster === now.cluster ? 'was deleted and made again' : 'is on another cluster than before';
    const [read, held] = [sumBy(offsets, (offset) => offset), sumBy(ranges, countOffsets)];
    return [
      `The ${topic} ${what}. The target has the old one up to ${count(read, 'offset')} in all, and whatever followed those is gone. The new one has ${count(held, 'offset')}, which may repeat old records.`,
    ];
  }
  const [expired, truncated]: string[][] = [[], []];
  let gone = 0;
  for (const range of ranges) {
    // A partition that was added has been read from nowhere yet.
    const next = offsets[range.partition] ?? 0;
    if (next < range.earliest)
      expired.push(`${next} to ${range.earliest - 1} of partition ${range.partition}`);
    if (next > range.latest)
      truncated.push(`${range.latest} in partition ${range.partition}, where the target has up to ${next}`);
    gone += Math.max(0, range.earliest - next);
    range.from = Math.min(range.latest, Math.max(range.earliest, next));
    range.mayLose = acceptsLost;
  }
  return [
    ...(gone > 0
      ? [
          `Kafka has removed ${count(gone, 'record')} of the ${topic} before any run read them: the offsets ${list(expired)}.`,
        ]
      : []),
    ...(truncated.length > 0
      ? [`The ${topic} has lost its end, and stops at offset ${list(truncated)}.`]
      : []),
  ];
}

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;

function list(items: string[]): string {
  return (
    items.slice(0, 5).join(', ') +
    (items.length > 5 ? `, and in ${count(items.length - 5, 'more partition')}` : '')
  );
}

/**
 * Shortens the ranges to `most` offsets in all. The oldest records go first, so that a key which has moved to another
 * partition does not get an old value from a later run.
 */
export async function capRanges(
  cluster: Pick<Cluster, 'listOffsets'>,
  ranges: Range[],
  most: number,
): Promise<void> {
  const open = ranges.filter((range) => countOffsets(range) > 0);
  const total = (ends: number[]): number => sumBy([...open.keys()], (at) => ends[at] - open[at].from);
  let low = { time: 0, ends: open.map(({ from }) => from) };
  let high = { time: END_OF_TIME, ends: open.map(({ to }) => to) };
  if (total(high.ends) <= most) return;
  while (open.length > 1 && high.time - low.time > 1 && total(low.ends) < most) {
    const time = Math.floor((low.time + high.time) / 2);
    const ends = (await cluster.listOffsets(open, time)).map((offset, at) =>
      offset < 0 ? high.ends[at] : Math.max(low.ends[at], Math.min(offset, high.ends[at])),
    );
    if (total(ends) <= most) low = { time, ends };
    else high = { time, ends };
  }
  // Those of one millisecond share what is left.
  let [left, tied] = [most - total(low.ends), total(high.ends) - total(low.ends)];
  for (const [at, range] of open.entries()) {
    const own = high.ends[at] - low.ends[at];
    const taken = own === 0 ? 0 : Math.min(own, Math.round((left * own) / tied));
    range.to = low.ends[at] + taken;
    [left, tied] = [left - taken, tied - own];
  }
}
