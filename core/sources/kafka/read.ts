// Reads one split. A record that shows a new column has the table planned again, and one that makes no row is refused or set aside.
import { BATCH_BYTES, batchByteLength, createBatch } from '../../batch/batch.ts';
import type { Field } from '../../batch/types.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { setValue } from '../../batch/values.ts';
import type { Cluster } from '../../kafka/cluster.ts';
import { Replan } from '../../runner/replan.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { spellSettings } from '../../support/settings.ts';
import type { RowOutput } from '../source.ts';
import { PLACE_FIELDS, Survey } from './columns.ts';
import type { TopicPlan, TopicSplit, TopicSummary } from './plan.ts';
import type { Records } from './records.ts';
import { ENDED, FULL, Rows, setTime } from './rows.ts';
import { describePartition, type Range, scan } from './scan.ts';
import type { ValueFormat } from './values/format.ts';
import type { ByPart } from './values/index.ts';

const UNREADABLE_FIELDS: Field[] = [
  ...PLACE_FIELDS,
  { name: '_kafka_key', type: { kind: 'binary' } },
  { name: '_kafka_value', type: { kind: 'binary' } },
  { name: '_reason', type: { kind: 'string' } },
];
const HIDDEN =
  ': it does not fit the columns. Its content is not shown, since a converter may hide some of it.';

export async function readSplit(
  { cluster, formats }: { cluster: Cluster; formats: ByPart<ValueFormat> },
  plan: TopicPlan,
  { ranges }: TopicSplit,
  output: RowOutput,
  signal: AbortSignal,
): Promise<TopicSummary> {
  const survey = new Survey(formats, plan.schema);
  await survey.chooseColumns();
  let rows = new Rows(plan, survey);
  await rows.openDecoders();
  const unreadable = createBatch(UNREADABLE_FIELDS, 0);
  const bytes = new Map(ranges.map((range) => [range, 0]));
  const counts = { lost: 0, holes: 0, rejected: 0 };
  /** The columns have changed. The rest of the split is only searched for more changes, so that one new plan is enough. */
  let isOutdated = false;

  const flush = async (range: Range): Promise<void> => {
    signal.throwIfAborted();
    bytes.set(range, bytes.get(range)! + rows.bytes);
    const stream = plan.firstStreams[range.topic.name] + range.partition;
    const batch = rows.take(range, stream);
    if (!isOutdated && batch.rows > 0) await output.write(batch, rows.events);
    if (!isOutdated && unreadable.rows > 0) await output.reject(unreadable);
    unreadable.rows = 0;
  };

  const setAside = (range: Range, records: Records, problem: string): void => {
    if (++counts.rejected > (plan.maxRejected ?? 0)) throw refuse(plan, range, records, problem);
    const { keyStart, keyEnd, valueStart, valueEnd } = records;
    const [topic, partition, offset, time, key, value, reason] = unreadable.columns;
    const row = unreadable.rows++;
    for (const column of unreadable.columns) column.reserveRows(unreadable.rows);
    setValue(topic, row, range.topic.name);
    setSafeInteger(partition, row, range.partition);
    setSafeInteger(offset, row, records.offset);
    setTime(time, row, records.time);
    for (const [column, start, end] of [
      [key, keyStart, keyEnd],
      [value, valueStart, valueEnd],
    ] as const)
      if (start < 0 || plan.hides) column.setNull(row);
      else column.setBytes(row, records.bytes, start, end);
    setValue(reason, row, spellSettings((plan.hides ? HIDDEN : problem).slice(2)));
  };

  let current: Range | undefined;
  for await (const { range, records, lost } of scan(cluster, ranges, signal)) {
    if (current && current !== range) await flush(current);
    current = range;
    for (let outcome; (outcome = rows.fill(records)) !== ENDED;) {
      if (outcome !== FULL && survey.add(records)) {
        if (await survey.chooseColumns()) [rows, isOutdated] = [new Rows(plan, survey), true];
        await rows.openDecoders();
        outcome = rows.add(records);
      }
      if (typeof outcome === 'string' && !isOutdated) setAside(range, records, outcome);
      if (outcome === FULL || batchByteLength(unreadable) > BATCH_BYTES) await flush(range);
    }
    counts.lost += lost;
    counts.holes += records.holes;
  }
  if (current) await flush(current);
  if (isOutdated) {
    const { value, key } = survey.findings;
    const message = `A record of ${plan.label} has a new field, or a value of a new type.`;
    throw new Replan({ code: 'SCHEMA_CHANGED', message }, { valueFindings: value, keyFindings: key });
  }
  const { differs = false, filled = 0 } = rows.mergeKey ?? {};
  return { bytes: [...bytes.values()], lost: counts.lost, holes: counts.holes, keysDiffer: differs, filled };
}

function refuse({ hides, maxRejected }: TopicPlan, range: Range, { offset }: Records, problem: string) {
  const place = `The record at offset ${offset} of ${describePartition(range)}`;
  const retype = problem.startsWith(', column')
    ? `If the value is right, give the column a type that holds it with ${setting('value-schema')}, and add ${setting('reload')} if the target has the column already. `
    : '';
  const wayOut =
    maxRejected === undefined
      ? `${retype}To quarantine up to N such records and go on, add ${setting('max-rejected', 'N')}.`
      : `That makes more than the ${maxRejected} of ${setting('max-rejected')}. ${retype}`.trim();
  return new SluiceError('BAD_VALUE', place + (hides ? HIDDEN : problem), wayOut);
}
