// A job with both directories and Iceberg tables. The directories' commit decides, and the tables follow it.
import { endAll, followLeader, prepareFollowers } from '../iceberg/commit.ts';
import type { Target } from '../job/schema.ts';
import type { LakeSettings } from '../job/transfer.ts';
import type { Run } from '../runner/tool.ts';
import { hasCode } from '../support/errors.ts';
import * as directory from './directory/index.ts';
import type { Work } from './directory/target.ts';
import { noteAllUnreported, openPending, type TableCommit, toProposals, toReport } from './iceberg/commit.ts';
import * as iceberg from './iceberg/index.ts';
import type { Commit, Sink, TargetReport } from './sink.ts';
import { refuseNested } from './targets.ts';

const isTable = ({ format }: Target): boolean => format === 'iceberg';

export function createSink(run: Run<LakeSettings>): Sink<unknown, object> {
  const { id, job, context } = run;
  /** Of a list with an item for each branch, those of the directories and those of the tables. */
  const part = <Item>(items: Item[]): Item[][] =>
    [false, true].map((wanted) => items.filter((_, branch) => isTable(job.targets[branch]) === wanted));
  const join = <Item>(...parts: Item[][]): Item[] =>
    job.targets.map((to) => parts[Number(isTable(to))].shift()!);
  const [directories, tables]: Sink[] = [directory, iceberg].map((kind, at) =>
    kind.createSink({ ...run, job: { ...job, targets: part(job.targets)[at] } }),
  );
  const choose = (writer: object): Sink => ('place' in writer ? tables : directories);

  /** Ends the directories' part with `lead`, and has the tables do likewise. */
  const follow = async (
    commit: Commit,
    lead: (own: Commit) => Promise<TargetReport[] | undefined>,
    unattended = false,
  ) => {
    const [leading, following] = part(commit.targets).map((targets) => ({ ...commit, targets })) as [
      Commit,
      TableCommit,
    ];
    const pending = await openPending(following, context);
    const outcome = await lead(leading).catch((error: unknown) => {
      if (!hasCode(error, 'CATALOG_PENDING')) throw error;
      return error;
    });
    if (!outcome) return { pending };
    if (unattended || !Array.isArray(outcome)) await noteAllUnreported(id, following);
    await followLeader(pending);
    await endAll(pending);
    if (!Array.isArray(outcome)) throw outcome;
    return { pending, reports: join(outcome, following.targets.map(toReport)) };
  };

  return {
    async open(table, purpose) {
      // The directories first, since a commit that is finished there is one that the tables must follow.
      const opened = join(await directories.open(table, purpose), await tables.open(table, purpose));
      refuseNested(opened.map(({ state }) => state.location));
      return opened as Awaited<ReturnType<Sink<unknown, object>['open']>>;
    },
    openWriter: (writer, split) => choose(writer).openWriter(writer, split),
    discard: (writer, written) => choose(writer).discard(writer, written),
    nextRound: (work, mappers) => choose(work.writer).nextRound!(work, mappers),
    runTask: (writer, task) => choose(writer).runTask!(writer, task),

    async commit(commit, checkpoints) {
      const [[leading, targets], [ofDirectories, ofTables]] = [
        part(commit.targets) as [Work[], TableCommit['targets']],
        part(checkpoints),
      ];
      const [{ plan, writer }] = leading.toSorted((a, b) => (a.writer.location < b.writer.location ? -1 : 1));
      const proposals = toProposals(targets, ofTables);
      const key = { store: context.home, key: commit.decision };
      await prepareFollowers(key, await openPending({ ...commit, targets }, context), proposals, {
        directory: writer.location,
        base: plan.base,
      });
      return (await follow(commit, (own) => directories.commit(own, ofDirectories))).reports;
    },

    async abort(commit, unattended) {
      const { pending, reports } = await follow(
        commit,
        (own) => directories.abort(own, unattended),
        unattended,
      );
      if (!reports) await endAll(pending);
      return reports;
    },
  };
}
