// Plans one table: where each partition's read begins and ends, which columns the records have, and the splits.
import { isDeepStrictEqual } from 'node:util';
import { indexOfField } from '../../batch/types.ts';
import type { Selection } from '../../dataset/record.ts';
import type { Ownership, TargetState } from '../../dataset/target-state.ts';
import { type KafkaSourceSettings, parseStart } from '../../job/kafka-source.ts';
import type { Cluster } from '../../kafka/cluster.ts';
import { countMappers } from '../../runner/mappers.ts';
import type { Run } from '../../runner/tool.ts';
import { Workload } from '../../runner/workload.ts';
import { digest } from '../../support/digest.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { SourceTable, TableRequest } from '../source.ts';
import { listCheckpointedTopics, readCheckpoint, readColumns, toNote, toTopicNote } from './checkpoint.ts';
import { listFields, pickFields, Survey } from './columns.ts';
import { explain } from './explain.ts';
import { listKnown } from './known.ts';
import { refuseUnmaskedTwin, withoutUnmasked } from './masks.ts';
import { packRanges } from './pack.ts';
import type { TopicPlan, TopicSplit } from './plan.ts';
import { capRanges, countOffsets, findRanges } from './ranges.ts';
import { sample } from './sample.ts';
import type { Range } from './scan.ts';
import { assessTombstones } from './tombstones.ts';
import { labelTopics, matchesTopic } from './topics.ts';
import { openFormats } from './values/index.ts';

/** The same for all topics, since the checkpoints tell which of those a target has. No SQL table has such a name. */
const SELECTION: Selection = { table: 'kafka:', relation: digest('kafka:'), source: digest('kafka:') };
/** What a record costs besides its own bytes, and what one is taken to have where nothing is known. */
const [RECORD_BYTES, USUAL_BYTES] = [50, 200];

export async function describeTopics(
  run: Run<KafkaSourceSettings>,
  cluster: Cluster,
  names: string[],
  request: TableRequest,
): Promise<SourceTable<TopicPlan, TopicSplit>> {
  const { job, context } = run;
  const { kafka = {}, columns: listed } = job.from;
  const { targets, hints } = request;
  const [label, plannedMs] = [labelTopics(names), Date.now()];
  const topics = await cluster.describeTopics(names);
  const checkpoints = new Map(
    names.map((name) => [name, job.reload ? undefined : readCheckpoint(targets, name)]),
  );
  const start = parseStart(kafka.startAt);
  const acceptsLost = kafka.acceptLost ?? false;
  const { ranges, losses } = await findRanges(cluster, topics, { checkpoints, start, acceptsLost });
  if (kafka.maxRecords) await capRanges(cluster, ranges, kafka.maxRecords);

  const stored = job.reload ? undefined : readColumns(targets[0]);
  const known = listKnown(stored, kafka.valueSchema);
  if (listed)
    known.value = known.value.filter(({ name }) =>
      listed.some((own) => own.toLowerCase() === name.toLowerCase()),
    );
  const { valueFindings: value = [], keyFindings: key = [] } = hints as Record<string, string[]>;
  const survey = new Survey(await openFormats(job.from, context), { known, findings: { value, key } });
  await survey.chooseColumns();
  const getLearned = ({ topic, partition }: Range) =>
    checkpoints.get(topic.name)?.sizes[partition] ?? undefined;
  const isMeasured = (range: Range): boolean => getLearned(range) !== undefined;
  const sampled = await sample(cluster, ranges, { survey, isMeasured }, context.signal);
  await survey.chooseColumns();

  const isFirst = [...checkpoints.values()].every((checkpoint) => !checkpoint);
  const isEmpty = ranges.every((range) => countOffsets(range) === 0) && survey.columns.value.length === 0;
  // Only `latest` would mean other records next time.
  const whyEmpty =
    isEmpty && isFirst && start !== 'latest' && !job.reload
      ? `There is no record in ${label} yet.`
      : undefined;
  refuseUnmaskedTwin(survey.columns.value, request);
  const all = listFields(survey.columns);
  const hides = [...all.map(({ name }) => name), ''].some((name) => request.isHidden(name));
  const fields = listed && !whyEmpty ? pickFields(all, listed, label) : withoutUnmasked(all, job, request);
  const tombstones = targets.some(({ merges }) => merges)
    ? await assessTombstones(cluster, ranges, checkpoints, plannedMs)
    : undefined;
  const left = stored?.value.filter(({ name }) => indexOfField(survey.columns.value, name) < 0) ?? [];
  const columns = { ...survey.columns, value: [...survey.columns.value, ...left] };

  return {
    label,
    fields,
    key: [],
    increment: 'additions',
    selection: SELECTION,
    ownership: job.reload
      ? await Promise.all(targets.map((target) => planReload(target, names, job)))
      : undefined,
    whyEmpty,
    async plan(views) {
      const merging = views.flatMap(({ mergeColumns }) => (mergeColumns ? [mergeColumns] : []));
      const [mergeColumns = []] = merging;
      // A record that lacks its key makes no row for any branch.
      if (merging.some((own) => !isDeepStrictEqual(own, mergeColumns)))
        throw new SluiceError(
          'USAGE',
          `The branches merge ${label} by different columns.`,
          'Make them separate jobs.',
        );
      const keysDiffer =
        hints.keysDiffer !== undefined ||
        [...checkpoints.values()].some((each) => isDeepStrictEqual(each?.keysDifferFrom, mergeColumns));
      const sizes = [...sampled.values()];
      const usual = sizes.length > 0 ? sumBy(sizes, (size) => size) / sizes.length : USUAL_BYTES;
      const weigh = (range: Range): number =>
        RECORD_BYTES + (getLearned(range) ?? sampled.get(range) ?? usual);
      const estimatedBytes = sumBy(ranges, (range) => countOffsets(range) * weigh(range));
      const keepsOrder = views.some((view) => view.keepsOrder);
      const mappers = countMappers(run);
      const least = new Workload(mappers, context.limits).countTasks(estimatedBytes);
      // Equal tasks that do not fill the last wave would leave workers idle.
      const count = least > mappers ? Math.ceil(least / mappers) * mappers : least;
      const splits = packRanges(ranges, weigh, { count, keepsWhole: keepsOrder });
      const toCheckpoint = (name: string) => {
        const own = ranges.filter(({ topic }) => topic.name === name);
        return {
          cluster: cluster.id,
          topicId: own[0].topic.id,
          offsets: own.map(({ to }) => to),
          sizes: own.map((range) => getLearned(range) ?? null),
          caughtUpMs: tombstones?.caughtUp.get(name),
          keysDifferFrom: keysDiffer ? mergeColumns : undefined,
        };
      };
      const plan: TopicPlan = {
        label,
        schema: { known, findings: survey.findings },
        columns: fields.map(({ name }) => name),
        firstStreams: Object.fromEntries(
          names.map((name) => [name, ranges.findIndex(({ topic }) => topic.name === name)]),
        ),
        merge: merging.length > 0 ? { columns: mergeColumns, keysDiffer } : undefined,
        hides,
        maxRejected: job.runChecks?.maxRejected,
        keepsOrder,
        commit: {
          checkpoints: Object.fromEntries(names.map((name) => [name, toCheckpoint(name)])),
          columns: stored && isDeepStrictEqual(toNote(columns), toNote(stored)) ? undefined : columns,
          ended: job.reload ? listCheckpointedTopics(targets[0]).filter((name) => !names.includes(name)) : [],
          tombstoneRisk: tombstones?.risk,
          isFirst,
          backlog: sumBy(ranges, ({ to, latest }) => latest - to),
          notices: losses,
        },
      };
      return { plan, splits, estimatedBytes, explain: async (own) => explain(plan, splits, own) };
    },
  };
}

/** A reload replaces all rows that came from Kafka, so they must all be of the job's topics. */
async function planReload(
  target: TargetState,
  names: string[],
  { from }: KafkaSourceSettings,
): Promise<Ownership> {
  const topics = listCheckpointedTopics(target);
  const other = topics.find((topic) => !matchesTopic(from.topics, topic));
  if (other !== undefined) {
    const problem = `${target.location} also has rows of the topic ${quoted(other)}, which cannot be told from those of ${labelTopics(names)}.`;
    throw new SluiceError(
      'USAGE',
      problem,
      `Add it to ${setting('topic')}, or reload into a place of its own.`,
    );
  }
  const sql = await import('../sql/incremental/reload.ts');
  const owner = { note: '', selection: SELECTION };
  const reload = { ...sql.planReload(target, owner), checkpoints: topics.map(toTopicNote) };
  return { wrote: sql.findOwn(target, owner).wrote, doubtsStrangers: false, reload };
}
