// Compaction removes a tombstone some time after the records that it deletes. A merge that comes later would keep the row.
import type { Cluster } from '../../kafka/cluster.ts';
import { quoted, unlessDenied } from '../../support/errors.ts';
import type { TopicCheckpoint } from './checkpoint.ts';
import type { Bounded } from './ranges.ts';

const SETTING = 'delete.retention.ms';
const KAFKAS_DEFAULT_MS = 24 * 3600_000;

/** For each topic, the time up to which the run leaves no tombstone unseen. With a `risk`, one before that may be gone. */
export async function assessTombstones(
  cluster: Cluster,
  ranges: Bounded[],
  checkpoints: Map<string, TopicCheckpoint | undefined>,
  nowMs: number,
): Promise<{ caughtUp: Map<string, number>; risk?: string }> {
  const caughtUp = new Map<string, number>();
  let risk: string | undefined;
  for (const [name, checkpoint] of checkpoints) {
    const before = checkpoint?.caughtUpMs;
    caughtUp.set(name, nowMs);
    if (before === undefined) continue;
    const settings = await cluster.describeSettings(name, [SETTING]).catch(unlessDenied);
    const keptMs = Number(settings?.[SETTING] ?? KAFKAS_DEFAULT_MS);
    const own = ranges.filter(({ topic }) => topic.name === name);
    const isIdle = own.every(({ from, latest }) => from === latest);
    // An idle run seldom moves it, so that it has nothing to commit.
    if (own.some(({ to, latest }) => to < latest) || (isIdle && nowMs - before < keptMs / 10))
      caughtUp.set(name, before);
    if (nowMs - before <= keptMs) continue;
    risk = `The target last caught up with the topic ${quoted(name)} at ${new Date(before).toISOString()}, which is longer ago than its ${SETTING} of ${keptMs}. Compaction has removed records since, and a tombstone among those would leave its row in the target.`;
  }
  return { caughtUp, risk };
}
