// A log may have many events for one key, and a target that replaces rows by key takes one. This stands between the two:
// the splits set their events aside, and a round of its own gives the sink the last of each key, as if splits had read them.
import type { Context } from '../../../runner/context.ts';
import { RunFiles } from '../../../runner/run-files.ts';
import type { Run } from '../../../runner/tool.ts';
import { Workload } from '../../../runner/workload.ts';
import { removeScratch } from '../../../shuffle/spill-file.ts';
import { scratchTotals } from '../../../shuffle/spill-index.ts';
import { joinLocation } from '../../../store/location.ts';
import { openStore } from '../../../store/registry.ts';
import type { Store } from '../../../store/store.ts';
import { sumBy } from '../../../support/sum.ts';
import { quarantine } from '../quarantine.ts';
import type {
  Commit,
  Round,
  Sink,
  SplitInfo,
  SplitWriter,
  TargetReport,
  TargetWork,
} from '../../../sinks/sink.ts';
import type { Keyed } from './events.ts';

/** Each `own` is that of the sink behind this one. */
type Writer = { own: unknown; keyed?: Keyed };
type Task = { own: unknown } | { split: SplitInfo; scratches: string[]; buckets: string[] };
/** A split of a keyed target has a `scratch`, and a task that has written its winners counts their `rows`. */
type Written = { own?: unknown; scratch?: string; rows?: number };
type Work = TargetWork<unknown, Writer, Written>;

export function withLastWins(sink: Sink, { id, context }: Run): Sink<unknown, Writer, Written, Task> {
  const { home } = context;
  const openScratch = () => openStore(joinLocation(home.location, new RunFiles(home, id).workKey('events')));
  const toOwnCommit = (commit: Commit<unknown, Writer, Written>) => ({
    ...commit,
    targets: commit.targets.map(toOwnWork),
  });
  return {
    ...sink,

    open: async (...given) =>
      (await sink.open(...given)).map(({ state, plan }) => ({
        state,
        async plan(request) {
          const planned = await plan(request);
          const { writer: own, replacesBy: key, deleteBy = [] } = planned;
          if (!key) return { ...planned, writer: { own }, deleteBy: undefined };
          const keyed = {
            attempt: request.attempt,
            fields: request.fields,
            key,
            deletes: deleteBy.length > 0,
          };
          return { ...planned, writer: { own, keyed }, deleteBy: key };
        },
      })),

    async openWriter({ own, keyed }, split) {
      const openOwn = () => sink.openWriter(own, split);
      if (keyed) return openSplit(await openScratch(), keyed, openOwn);
      const writer = await openOwn();
      return {
        write: (rows, events) => writer.write(rows, events),
        quarantine: writer.quarantine?.bind(writer),
        finish: () => writer.finish().then(({ rows, written }) => ({ rows, written: { own: written } })),
        discard: () => writer.discard(),
      };
    },

    async discard(writer, written) {
      if (written.scratch) await removeScratch(await openScratch(), written.scratch);
      if ('own' in written) await sink.discard(writer.own, written.own);
    },

    async nextRound(work, mappers) {
      const scratches = work.written.flatMap(({ scratch }) => scratch ?? []);
      if (scratches.length > 0 && work.written.every(({ rows }) => rows === undefined))
        return planWinners(await openScratch(), scratches, mappers, context);
      const round = await sink.nextRound?.(toOwnWork(work), mappers);
      return round && { ...round, tasks: round.tasks.map((own) => ({ own })) };
    },

    async runTask({ own, keyed }, task) {
      if ('own' in task) return { own: await sink.runTask!(own, task.own) };
      const [{ writeWinners }, store] = await Promise.all([import('./events.ts'), openScratch()]);
      const writer = await sink.openWriter(own, task.split);
      try {
        await writeWinners(store, keyed!, task, writer, context.signal);
        const { rows, written } = await writer.finish();
        return { own: written, rows };
      } catch (error) {
        await writer.discard();
        throw error;
      }
    },

    commit: async (commit, checkpoints) =>
      withRows(commit, await sink.commit(toOwnCommit(commit), checkpoints)),
    abort: async (commit, unattended) => withRows(commit, await sink.abort(toOwnCommit(commit), unattended)),
  };
}

/** The target's own writer takes only rejected rows here, so most splits do without it. */
async function openSplit(
  store: Store,
  keyed: Keyed,
  openOwn: () => Promise<SplitWriter>,
): Promise<SplitWriter<Written>> {
  const { sorter, ...events } = (await import('./events.ts')).openEventSorter(store, keyed);
  let own: SplitWriter | undefined;
  let rows = 0;
  return {
    write: (batch, order) => ((rows += batch.rows), events.write(batch, order!)),
    delete: (keys, order) => events.delete(keys, order!),
    quarantine: async (...given) => quarantine((own ??= await openOwn()), ...given),
    async finish() {
      const rejected = own && { own: (await own.finish()).written };
      return { rows, written: { ...rejected, scratch: await sorter.finish() } };
    },
    discard: async () => void (await Promise.all([sorter.discard(), own?.discard()])),
  };
}

async function planWinners(
  store: Store,
  scratches: string[],
  mappers: number,
  { limits }: Context,
): Promise<Round<Task>> {
  const totals = [...(await scratchTotals(store, scratches))].sort(([a], [b]) => (a < b ? -1 : 1));
  const { groups, light } = new Workload(mappers, limits).divide(totals, ([, { bytes }]) => bytes, 0);
  const tasks = groups.map((group, index) => ({
    split: { index, estimatedRows: sumBy(group, ([, { rows }]) => rows) },
    scratches,
    buckets: group.map(([bucket]) => bucket),
  }));
  return { tasks, light };
}

function toOwnWork({ plan, writer, written, rows }: Work): TargetWork {
  return {
    plan,
    writer: writer.own,
    written: written.filter((each) => 'own' in each).map(({ own }) => own),
    rows: writer.keyed ? sumBy(written, (each) => each.rows ?? 0) : rows,
  };
}

function withRows({ targets }: { targets: Work[] }, reports: TargetReport[] | undefined) {
  return reports?.map((report, at) => ({ rows: toOwnWork(targets[at]).rows, ...report }));
}
