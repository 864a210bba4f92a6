import type { Explanation } from '../../runner/tool.ts';
import type { TopicPlan, TopicSplit } from './plan.ts';

export function explain({ label, commit }: TopicPlan, splits: TopicSplit[], targets: Explanation[]) {
  const listed = splits.map(({ ranges }) =>
    ranges.map(({ topic, partition, from, to }) => ({ topic: topic.name, partition, from, to })),
  );
  const describe = (ranges: (typeof listed)[number]): string =>
    ranges
      .map(({ topic, partition, from, to }) => `${topic}-${partition} from ${from} to ${to - 1}`)
      .join(', ');
  return {
    lines: [
      `Source: ${label}, ${commit.isFirst ? 'with no checkpoint yet' : 'from its checkpoint'}`,
      ...targets.flatMap(({ lines }) => lines),
      `Splits: ${splits.length}`,
      ...listed.map((ranges, index) => `  ${index}: ${describe(ranges)}`),
    ],
    json: { splits: listed, backlog: commit.backlog },
    notices: commit.notices,
  };
}
