// Makes the checkpoint of a read that has ended, or refuses the read.
import type { Json } from '../../dataset/record.ts';
import { RELOAD } from '../../dataset/reload-advice.ts';
import { Replan } from '../../runner/replan.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { groupBy } from '../../support/group.ts';
import { sumBy } from '../../support/sum.ts';
import type { Conclusion, ReadProgress } from '../source.ts';
import { COLUMNS_NOTE, toNote, toTopicNote } from './checkpoint.ts';
import type { TopicPlan, TopicSplit, TopicSummary } from './plan.ts';
import { countOffsets } from './ranges.ts';

export function conclude(
  { label, merge, commit }: TopicPlan,
  { done }: ReadProgress<TopicSplit, TopicSummary>,
  acceptsLost: boolean,
): Conclusion {
  const total = (count: 'lost' | 'holes' | 'filled'): number => sumBy(done, ({ summary }) => summary[count]);
  const keysDiffer = done.some(({ summary }) => summary.keysDiffer);
  if (keysDiffer && total('filled') > 0) {
    const message = `The keys of ${label} are not the merge key, so its tombstones name no rows.`;
    throw new Replan({ code: 'BAD_VALUE', message }, { keysDiffer: [true] });
  }
  const risk = total('holes') > 0 ? commit.tombstoneRisk : undefined;
  if (risk && !acceptsLost)
    throw new SluiceError(
      'SNAPSHOT_LOST',
      `${risk} Nothing was changed.`,
      `${RELOAD} Or accept the risk, with ${setting('accept-lost')}.`,
    );

  const checkpoints = structuredClone(commit.checkpoints);
  const read = done.flatMap(({ split, summary }) =>
    split.ranges.map((range, at) => ({ ...range, bytes: summary.bytes[at] })),
  );
  for (const own of groupBy(read, ({ topic, partition }) => `${partition} ${topic.name}`).values())
    checkpoints[own[0].topic.name].sizes[own[0].partition] = Math.ceil(
      sumBy(own, ({ bytes }) => bytes) / sumBy(own, countOffsets),
    );
  const notes: Record<string, Json> = Object.fromEntries(
    commit.ended.map((topic) => [toTopicNote(topic), null]),
  );
  for (const [topic, checkpoint] of Object.entries(checkpoints))
    notes[toTopicNote(topic)] = toNote(
      keysDiffer ? { ...checkpoint, keysDifferFrom: merge!.columns } : checkpoint,
    );
  if (commit.columns) notes[COLUMNS_NOTE] = toNote(commit.columns);

  const lost =
    total('lost') > 0
      ? `Kafka removed ${total('lost')} of the oldest records before the run reached them.`
      : undefined;
  return {
    notes,
    report: {
      consistency: 'snapshot',
      load: commit.isFirst ? 'full' : 'increment',
      offsets: Object.fromEntries(
        Object.entries(checkpoints).map(([topic, { offsets }]) => [topic, offsets]),
      ),
      backlog: commit.backlog,
      notices: [...commit.notices, risk, lost].filter((notice) => notice !== undefined),
    },
  };
}
