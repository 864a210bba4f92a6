// Looks after one Iceberg table: lists its history, rolls it back, compacts it or purges it.
import { abortTables, commitTables } from '../../iceberg/commit.ts';
import { type EditResult, listEditFiles, runEdits } from '../../iceberg/edits.ts';
import { findCurrent, requireWritable } from '../../iceberg/metadata.ts';
import { PendingCommit } from '../../iceberg/pending.ts';
import { listNewFiles, type Proposal, toBase, viewTable } from '../../iceberg/proposal.ts';
import { settleTable } from '../../iceberg/settle.ts';
import { EMPTIED_KEY } from '../../iceberg/state.ts';
import {
  findAddress,
  getLabel,
  openStores,
  openTable,
  requireTable,
  type TablePlace,
} from '../../iceberg/table.ts';
import { expandPlaceholders } from '../../job/placeholders.ts';
import type { ToolReport } from '../../job/report.ts';
import type { TableJob } from '../../job/schema.ts';
import { countMappers } from '../../runner/mappers.ts';
import { RunFiles } from '../../runner/run-files.ts';
import type { Next, Run, Tool } from '../../runner/tool.ts';
import { sumBy } from '../../support/sum.ts';
import { listHistory } from './history.ts';
import { planRewrite, type RewriteTask } from './rewrite.ts';
import { chooseTarget, listUpdates, type Move, moveTable } from './rollback.ts';

type State = { place: TablePlace } & (
  { phase: 'move'; move: Move } | { phase: 'rewrite' | 'commit'; proposal: Proposal }
);

export const tool: Tool<TableJob, State, RewriteTask, EditResult> = {
  plan: (run) => plan(run, true),

  async explain(run) {
    const next = await plan(run, false);
    const { table, location } = 'report' in next ? next.report : toReport(next.state.place);
    const tasks = 'report' in next ? [] : next.tasks;
    const files = sumBy(tasks, (task) => Object.keys(task.files).length);
    const snapshot = !('report' in next) && next.state.phase === 'move' ? next.state.move.to : undefined;
    const effect =
      run.job.action !== 'rollback'
        ? `files to rewrite: ${files}`
        : snapshot
          ? `to snapshot ${snapshot}`
          : 'to no rows';
    return {
      lines: [`Table: ${table} at ${location} (${run.job.action}, ${effect})`],
      json: { table, location, files, snapshot },
    };
  },

  runTask: ({ context }, { output, task, ...old }) => runEdits(output, old, task, context),

  async discard(_, { output }, result) {
    const { files } = await openStores(output.place);
    for (const file of listEditFiles(result)) await files.discard(file);
  },

  async publish(run, state, outcomes) {
    const { id, context } = run;
    if (state.phase === 'move') {
      await moveTable(await openTable(state.place.address, 'write', context), state.move, id);
      return { report: toReport(state.place, { snapshot: state.move.to }) };
    }
    // A stage of its own tells an abort what there is to report.
    if (state.phase === 'rewrite') {
      const edits = outcomes.flatMap((outcome) => ('result' in outcome ? outcome.result.edits : []));
      return toStage(run, { ...state, phase: 'commit', proposal: { ...state.proposal, edits } });
    }
    await commitTables(
      getDecision(run),
      [await PendingCommit.open(state.place, id, context)],
      [state.proposal],
    );
    return { report: reportCommit(state.place, state.proposal) };
  },

  async abort(run, state) {
    const { place } = state;
    if (state.phase === 'move') {
      const { metadata } = requireTable(await openTable(place.address, 'write', run.context));
      return String(findCurrent(metadata)?.['snapshot-id']) === state.move.to
        ? toReport(place, { snapshot: state.move.to })
        : undefined;
    }
    const isCommitted = await abortTables(getDecision(run), [
      await PendingCommit.open(place, run.id, run.context),
    ]);
    return isCommitted ? reportCommit(place, state.proposal) : undefined;
  },
};

async function plan(run: Run<TableJob>, settles: boolean): Promise<Next<State, RewriteTask>> {
  const { context } = run;
  const { action, to, snapshot } = expandPlaceholders(run.job, run.startedMs);
  const address = await findAddress(to, undefined, context);
  const open = () => openTable(address, action === 'history' ? 'read' : 'write', context);
  let opened = await open();
  if (action === 'history')
    return { report: toReport(opened.place, { snapshots: listHistory(requireTable(opened).metadata) }) };
  requireWritable(requireTable(opened).metadata);
  if (settles && (await settleTable(opened, [address.catalog], context))) opened = await open();
  const [loaded, { place }] = [requireTable(opened), opened];
  const { metadata } = loaded;

  const target = action === 'rollback' && chooseTarget(metadata, snapshot);
  if (target) {
    listUpdates(metadata, target);
    const move = {
      from: findCurrent(metadata)?.['snapshot-id'].toString(),
      to: String(target['snapshot-id']),
    };
    return toStage(run, { place, phase: 'move', move });
  }
  const view = await viewTable(await openStores(place), loaded);
  const proposal: Proposal = {
    base: toBase(view),
    isExclusive: false,
    properties: {},
    specId: metadata['default-spec-id'],
    add: [],
    edits: [],
    extras: [],
  };
  if (action === 'rollback') {
    // Not every engine reads a table that has snapshots but no current one.
    const load = {
      notes: {},
      lastWinsNotes: {},
      origin: {},
      outdated: [],
      columns: [],
      summary: { [EMPTIED_KEY]: 'true' },
    };
    return toStage(run, {
      place,
      phase: 'commit',
      proposal: { ...proposal, isExclusive: true, overwrite: 'all', load },
    });
  }
  const { tasks, light } = planRewrite(run, opened, view);
  if (tasks.length === 0 && action === 'compact') return { report: toReport(place) };
  return {
    ...toStage(run, { place, phase: 'rewrite', proposal: { ...proposal, purges: action === 'purge' } }),
    tasks,
    light,
  };
}

function toStage(run: Run<TableJob>, state: State) {
  return { phase: state.phase, state, tasks: [], concurrency: countMappers(run), light: true };
}

function getDecision({ id, context: { home } }: Run) {
  return { store: home, key: new RunFiles(home, id).keptKey('decision') };
}

function toReport({ address, location }: TablePlace, more?: Partial<ToolReport>): ToolReport {
  return {
    status: 'succeeded',
    rows: 0,
    bytes: 0,
    files: 0,
    splits: 0,
    consistency: 'snapshot',
    table: getLabel(address),
    location,
    ...more,
  };
}

function reportCommit(place: TablePlace, proposal: Proposal): ToolReport {
  if (proposal.overwrite) return toReport(place, { snapshot: null });
  const files = listNewFiles(proposal);
  const [rows, bytes] = [sumBy(files, (file) => file.rows), sumBy(files, ({ size }) => size)];
  return toReport(place, {
    rows,
    bytes,
    files: files.length,
    filesRemoved: sumBy(proposal.edits, ({ inputs }) => inputs.length),
  });
}
