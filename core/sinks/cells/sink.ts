// A table of cells as a sink. Rows arrive as they are read, so it is at least once, and a repeat changes nothing.
import { readDataset } from '../../dataset/index.ts';
import type { Purpose } from '../../dataset/target-state.ts';
import type { CellSettings } from '../../job/cells.ts';
import type { Context } from '../../runner/context.ts';
import { RunFiles } from '../../runner/run-files.ts';
import type { Run } from '../../runner/tool.ts';
import { digest } from '../../support/digest.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import { locateCheckpoint, type RemoteTarget, withHomeCheckpoint } from '../home-checkpoint.ts';
import type { Sink } from '../sink.ts';
import type { CellStore } from './cell-store.ts';
import { findRepeatedKey, type KeyCheck, planKeyChecks } from './distinct.ts';
import { planLayout } from './layout.ts';
import { describeRecipe, nameRecipe, refuseOtherRecipe } from './recipe.ts';
import { TargetClaims } from './timestamps.ts';
import { type CellWriter, openCellWriter, type SentCells } from './write.ts';

/** Each step that needs the store opens one of its own. */
export function createCellSink({ id, job, context }: Run<CellSettings>, openStore: () => CellStore): Sink {
  const { location, settings } = openStore();
  const claims = new TargetClaims(context.home, location);
  // It goes when the run ends.
  const getScratch = ({ attempt }: CellWriter) =>
    context.home.at(new RunFiles(context.home, id).workKey(`cells-${attempt}`));
  const sink = withHomeCheckpoint<CellWriter, SentCells>(context, {
    open: async (_table, purpose) => [await findTarget(job, context, openStore, purpose)],
    openWriter: (writer, { index }) => openCellWriter(openStore(), writer, index, getScratch(writer)),
    report: (_writer, sent) => ({
      location,
      table: job.table,
      delivery: 'at-least-once',
      // Which rows were there before is not known.
      added: undefined,
      bytes: sumBy(sent, ({ bytes }) => bytes),
    }),
  });

  const cells: typeof sink = {
    ...sink,
    async nextRound({ writer, written }) {
      const scratches = written.flatMap(({ sent }) => sent.keys ?? []);
      if (scratches.length === 0 || written.some(({ sent }) => sent.checked)) return undefined;
      return planKeyChecks(getScratch(writer.own), scratches);
    },

    async runTask({ own }, task) {
      const repeated = await findRepeatedKey(getScratch(own), task as KeyCheck, context.signal);
      if (repeated === undefined) return { sent: { bytes: 0, checked: true }, extras: [] };
      throw new SluiceError(
        'BAD_VALUE',
        `More than one row has the row key ${quoted(repeated)}, so they have overwritten each other in ${location}.`,
        // No subject, which would have the message withheld: the key has been through the converters already.
        `Give ${settings.rowKey} the columns of a unique key, or make one with ${setting('query')}.`,
      );
    },

    async commit(commit, [checkpoint]) {
      const { stream, timestamp, notes } = commit.targets[0].writer.own;
      // The later run's cells win, even where it has read a row before this one did. Only its own checkpoint allows for that.
      if (stream !== undefined && (await claims.read()).latest[stream] > timestamp) {
        const problem = `Another run of this import into ${location} has begun since, so the checkpoint is left to that one.`;
        throw new SluiceError('STOPPED', problem, 'If that run fails, run the import again.');
      }
      return sink.commit(commit, [
        { ...checkpoint, lastWinsNotes: { ...checkpoint.lastWinsNotes, ...notes } },
      ]);
    },
  };
  return cells;
}

async function findTarget(
  job: CellSettings,
  context: Context,
  openStore: () => CellStore,
  purpose: Purpose,
): Promise<RemoteTarget<CellWriter>> {
  const withStore = <T>(work: (store: CellStore) => Promise<T>): Promise<T> => {
    const store = openStore();
    return work(store).finally(() => store.close());
  };
  const { location, tableLocation, settings } = openStore();
  if (purpose === 'compare')
    throw new SluiceError(
      'UNSUPPORTED',
      `Sluice cannot read ${location} back.`,
      'To make sure of its cells, import again.',
    );
  const missing = await withStore((store) => store.findMissing());
  const claims = new TargetClaims(context.home, location);
  const findGeneration = async (own: TargetClaims, isMissing: boolean): Promise<number> =>
    isMissing && purpose === 'write'
      ? own.beginGeneration()
      : (await own.read()).generation + Number(isMissing);
  // Before anyone creates it again, or it would be empty under its old checkpoint. A table takes all its families with it.
  const generations = await Promise.all([
    findGeneration(new TargetClaims(context.home, tableLocation), missing?.part === 'table'),
    findGeneration(claims, missing?.part === 'family'),
  ]);
  if (missing && (missing.wayOut || !job.createTable))
    throw new SluiceError(
      'NOT_FOUND',
      missing.problem,
      missing.wayOut ?? `Create it, or add ${settings.createTable}.`,
    );
  const place = { name: `${job.kind}-${job.table}`, identity: [location, ...generations] };

  return {
    ...place,
    merges: true,
    async plan(request) {
      const layout = planLayout(request, job, settings.rowKey);
      const { attempt, increment, selection } = request;
      const [note, recipe] = [nameRecipe(request), await describeRecipe(job, layout, context)];
      if (increment && !request.ownership?.reload) {
        const { notes } = await readDataset(locateCheckpoint(context, place));
        refuseOtherRecipe(notes[note], recipe, location);
      }
      const stream = digest([selection?.source, selection?.filter]);
      const timestamp = purpose === 'write' ? await claims.claimTimestamps(stream) : 0;
      const isNew =
        missing !== undefined && purpose === 'write' && (await withStore((store) => store.create()));
      const deletesNulls = job.nullMode !== 'ignore';
      const checksKeys = job.trustRowKey ? 'none' : increment ? 'all' : 'repeats';
      const rowKey = layout.key.map((index) => layout.fields[index].name);
      const columns = layout.cells.map((index) => `${job.columnFamily}:${layout.qualifiers[index]}`);
      return {
        writer: {
          ...layout,
          attempt,
          stream: increment && stream,
          notes: increment && { [note]: recipe },
          timestamp,
          deletesNulls,
          isNew,
          checksKeys,
        },
        explanation: {
          lines: [
            `Target: ${location} (${missing ? 'created, ' : ''}at least once, NULL ${deletesNulls ? 'deletes' : 'keeps'} a cell)`,
            `  Row key: ${rowKey.map((name) => JSON.stringify(name)).join(' _ ')}`,
            ...columns.map((column) => `  ${JSON.stringify(column)}`),
          ],
          json: {
            location,
            creates: missing !== undefined,
            rowKey,
            columns,
            nullMode: job.nullMode ?? 'delete',
          },
          notices: [],
        },
      };
    },
  };
}
