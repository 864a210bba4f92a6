// Looks at a few records, for the columns and for the sizes that no earlier run has learned.
import { pMapIterable } from 'p-map';
import { type Cluster, OffsetOutOfRange } from '../../kafka/cluster.ts';
import type { Survey } from './columns.ts';
import { type Bounded, countOffsets } from './ranges.ts';
import { Records } from './records.ts';
import { fetchBatches, type Range } from './scan.ts';

const SAMPLE_BYTES = 128 * 1024;
const SAMPLE_RECORDS = 250;
/** Partitions that are looked at for their columns, and for their sizes. */
const [MOST_SURVEYED, MOST_MEASURED] = [4, 64];
const FETCHES_AT_ONCE = 8;

/** Gives the bytes for each offset of the ranges that it has looked at. The columns do not depend on which fetch ends first. */
export async function sample(
  cluster: Cluster,
  ranges: Bounded[],
  { survey, isMeasured }: { survey: Survey; isMeasured: (range: Range) => boolean },
  signal: AbortSignal,
): Promise<Map<Range, number>> {
  const filled = ranges
    .filter((range) => countOffsets(range) > 0)
    .sort((a, b) => countOffsets(b) - countOffsets(a));
  const toTail = (range: Range, first: number): Range => ({
    ...range,
    from: Math.max(first, range.to - SAMPLE_RECORDS),
  });
  // A first run that starts at the end still makes its table.
  const earlier =
    filled.length > 0 || survey.columns.value.length > 0
      ? []
      : ranges.map((range) => toTail(range, range.earliest));
  const heads = filled
    .filter((range, at) => at < MOST_SURVEYED || !isMeasured(range))
    .slice(0, MOST_MEASURED);
  const tails = [
    ...filled.filter((range) => countOffsets(range) > SAMPLE_RECORDS).map((range) => toTail(range, 0)),
    ...earlier,
  ]
    .filter((range) => countOffsets(range) > 0)
    .slice(0, MOST_SURVEYED);
  const fetch = (range: Range) =>
    fetchBatches(cluster, range, range.from, SAMPLE_BYTES, signal).catch((error: unknown) => {
      // The task that reads it will tell.
      if (!(error instanceof OffsetOutOfRange)) throw error;
    });
  const sizes = new Map<Range, number>();
  const wanted = [...heads, ...tails];
  let at = 0;
  for await (const batches of pMapIterable(wanted, fetch, { concurrency: FETCHES_AT_ONCE })) {
    const range = wanted[at++];
    if (!batches) continue;
    const records = new Records(batches, range.to);
    let [bytes, last] = [0, -1];
    for (let count = 0; count < SAMPLE_RECORDS && records.next(); count++) {
      if (at <= MOST_SURVEYED || at > heads.length || count === 0) survey.add(records);
      [bytes, last] = [bytes + records.size, records.offset];
    }
    if (last >= 0) sizes.set(range, bytes / (last + 1 - batches.from));
  }
  return sizes;
}
