// An export to a Kafka topic. The files are found and read as for a table, and their rows go to the topic's sink.
import { ROUTINE, type Target } from '../../databases/loader.ts';
import type { ExportJob } from '../../job/schema.ts';
import { toExportedTopic } from '../../job/topic.ts';
import { countMappers } from '../../runner/mappers.ts';
import type { Next, Tool } from '../../runner/tool.ts';
import { createDestination } from '../../sinks/kafka/index.ts';
import type { Purpose } from '../../dataset/target-state.ts';
import { ABORT_NOTE } from '../../sinks/home-checkpoint.ts';
import { withNote } from '../../support/failure-note.ts';
import { sumBy } from '../../support/sum.ts';
import { matchColumns } from './columns.ts';
import { designColumns } from './design.ts';
import { findInput } from './input.ts';
import { withKeys } from './keys.ts';
import { readSplit, type ReadPlan } from './read.ts';
import { skippedNotices } from './skipped.ts';
import { cutSplits, MIN_SPLIT_BYTES } from './splits.ts';
import type { ExportRun, InputSection } from './state.ts';
import { cutWaves } from './waves.ts';

type Destination = ReturnType<typeof createDestination>;
type Writer = Parameters<Destination['openWriter']>[0];
type Result = Awaited<ReturnType<Awaited<ReturnType<Destination['openWriter']>>['finish']>>;

interface Task {
  plan: ReadPlan;
  writer: Writer;
  split: number;
}

interface State extends Omit<Task, 'split'> {
  /** The splits of each stage that is still to come. */
  waves: InputSection[][][];
  results: Result[];
  input: { location: string; files: number; notices: string[] };
}

const openDestination = ({ job, context }: ExportRun) =>
  createDestination([toExportedTopic(job.to)], context);

export const tool: Tool<ExportJob, State, Task, Result> = {
  async plan(run) {
    const { input, columns, shapes, pieces, notices, writer } = await resolve(run, 'write');
    const { location, files, columns: tableColumns, key } = input;
    // Where the table itself says that each key has one row, no order matters.
    const isUnordered = writer.key.length === 0 || (key && !run.job.to.kafka!.recordKey);
    const waves = isUnordered ? [await cutSplits(run, shapes, pieces, true)] : cutWaves(run, pieces, files);
    const plan = { columns, shapes, tableColumns, splits: {} };
    return advance(run, {
      plan,
      writer,
      waves,
      results: [],
      input: { location, files: files.length, notices },
    });
  },

  async explain(run) {
    const { input, explanation, notices } = await resolve(run, 'dry-run');
    const { location, files } = input;
    const bytes = sumBy(files, ({ file }) => file.size);
    return {
      lines: [
        `Source: ${location} (files: ${files.length}, bytes: ${bytes})`,
        ...explanation!.lines,
        ...notices,
      ],
      json: { location, files: files.length, bytes, target: explanation!.json, notices },
    };
  },

  async runTask(run, { plan, writer, split }) {
    const output = await openDestination(run).openWriter(writer, { index: split, estimatedRows: 0 });
    try {
      await readSplit({ run, plan }, split, undefined, async (batch) => {
        await output.write(batch);
        run.context.onRows(batch.rows);
      });
      return await output.finish();
    } catch (error) {
      await output.discard();
      throw error;
    }
  },

  publish(run, state, outcomes) {
    const results = outcomes.flatMap((outcome) => ('result' in outcome ? outcome.result : []));
    return advance(run, { ...state, results: [...state.results, ...results] });
  },

  // A record cannot be taken back.
  discard: async () => {},
  abort: async (_run, _state, failure) => ({ failure: withNote(failure, ABORT_NOTE) }),
};

async function resolve(run: ExportRun, purpose: Purpose) {
  const [topic] = await openDestination(run).open(undefined, purpose);
  const input = await findInput(run);
  const designed = await designColumns(run, input);
  // Like a procedure, a topic has only columns: the input's own.
  const target: Target = {
    ...ROUTINE,
    kind: 'procedure',
    schema: '',
    name: topic.name,
    label: 'the records',
    columns: designed.columns.map((column) => ({
      ...column,
      sqlType: column.isJson ? 'json' : 'text',
      limits: {},
    })),
  };
  const matched = matchColumns(run.job.to, target, await withKeys(run, target, input.files));
  const places = (input.key ?? []).map((name) => matched.columns.findIndex((column) => column.name === name));
  const key = places.includes(-1) ? [] : places;
  const planned = await topic.plan({ attempt: run.id, fields: matched.columns, key, numbers: [], hints: {} });
  return {
    ...matched,
    ...planned,
    input,
    notices: [...designed.notices, ...matched.notices, ...(planned.notices ?? [])],
  };
}

async function advance(run: ExportRun, state: State): Promise<Next<State, Task>> {
  const {
    plan,
    writer,
    results,
    input,
    waves: [splits, ...waves],
  } = state;
  if (splits) {
    const tasks = splits.map((sections, at) => {
      const split = results.length + at;
      return { plan: { ...plan, splits: { [split]: sections } }, writer, split };
    });
    const light = sumBy(splits.flat(), ({ entry }) => entry.size) < MIN_SPLIT_BYTES;
    return { phase: 'write', state: { ...state, waves }, tasks, concurrency: countMappers(run), light };
  }
  const {
    topic,
    delivery,
    bytes = 0,
  } = openDestination(run).report(
    writer,
    results.map(({ written }) => written),
  );
  const notices = [...input.notices, ...(await skippedNotices(run, plan))];
  const counts = { rows: sumBy(results, ({ rows }) => rows), bytes, splits: results.length };
  return {
    report: { status: 'succeeded', consistency: 'snapshot', ...input, ...counts, topic, delivery, notices },
  };
}
