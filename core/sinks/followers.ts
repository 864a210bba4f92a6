// Forks that take rows at once, beside targets in the lake. They have acknowledged every row before the lake commits, so they
// go by the checkpoint of the job's own target, and need none of their own.
import { HANDLING_NOTE } from '../dataset/target-state.ts';
import { ABORT_NOTE, type Destination, refuseRace, sendsVersions } from './home-checkpoint.ts';
import type { Commit, Sink, Target, TargetReport, TargetRequest } from './sink.ts';

/** A follower's plan is only whether it sends versions of rows. */
interface Writer {
  follows: boolean;
  own: unknown;
}

/** `follows` has an entry for each branch, and the first is false. */
export function withFollowers(
  lake: Sink,
  destination: Destination<unknown, unknown>,
  follows: boolean[],
): Sink<unknown, Writer> {
  const leading = <Item>(items: Item[]): Item[] => items.filter((_, branch) => !follows[branch]);
  const toLake = (commit: Commit<unknown, Writer>): Commit => ({
    ...commit,
    targets: leading(commit.targets).map((target) => ({ ...target, writer: target.writer.own })),
  });
  const report = ({ targets }: Commit<unknown, Writer>, ofLake: TargetReport[] | undefined) =>
    ofLake &&
    targets.map(({ writer, written }) =>
      writer.follows ? destination.report(writer.own, written) : ofLake.shift()!,
    );

  return {
    async open(table, purpose, settings) {
      const ofLake = await lake.open(table, purpose, settings);
      // But for the one that says how that target itself takes a log.
      const { [HANDLING_NOTE]: _own, ...notes } = ofLake[0].state.notes;
      const others = (await destination.open(table, purpose)).map((target): Target => ({
        state: { location: target.name, notes, merges: target.merges },
        plan: async (request) => ({ ...(await target.plan(request)), plan: sendsVersions(target, request) }),
      }));
      return follows.map((isFollower) => {
        const target = (isFollower ? others : ofLake).shift()!;
        const plan = async (request: TargetRequest) => {
          const planned = await target.plan(request);
          return { ...planned, writer: { follows: isFollower, own: planned.writer } };
        };
        return { state: target.state, plan };
      });
    },
    openWriter: (writer, split) => (writer.follows ? destination : lake).openWriter(writer.own, split),
    discard: async (writer, written) => (writer.follows ? undefined : lake.discard(writer.own, written)),
    nextRound: async (work, mappers) =>
      work.writer.follows ? undefined : lake.nextRound?.({ ...work, writer: work.writer.own }, mappers),
    runTask: (writer, task) => lake.runTask!(writer.own, task),
    async commit(commit, checkpoints) {
      const sent = commit.targets.some(
        ({ writer, plan, rows }) => writer.follows && plan === true && rows > 0,
      );
      return report(commit, await lake.commit(toLake(commit), leading(checkpoints)).catch(refuseRace(sent)));
    },
    abort: async (commit, unattended) => report(commit, await lake.abort(toLake(commit), unattended)),
    warmUp: async () => lake.warmUp?.(),
    abortNote: ABORT_NOTE,
  };
}
