// A sink whose target takes rows at once, and cannot hold a checkpoint. Each target gets a dataset in the home that has
// notes and no data files, so its log settles races and its records carry a format version. The checkpoint moves only after
// the target has acknowledged every row, so a run that fails is repeated, and each row arrives at least once.
import { abortRun, commitRun, readDataset, settleDataset } from '../dataset/index.ts';
import type { CommitRequest, Layout, NewFile } from '../dataset/record.ts';
import type { CheckpointChange, FileRef, Purpose } from '../dataset/target-state.ts';
import { type Context, windDownMs } from '../runner/context.ts';
import { joinLocation } from '../store/location.ts';
import { openStore } from '../store/registry.ts';
import { digest } from '../support/digest.ts';
import { hasCode, setting, SluiceError } from '../support/errors.ts';
import { openExtras } from './extras.ts';
import type {
  Commit,
  PlannedTarget,
  Sink,
  SplitInfo,
  SplitWriter,
  TargetReport,
  TargetRequest,
  TargetWork,
} from './sink.ts';
import { refuseNested } from './targets.ts';

export const ABORT_NOTE = 'Rows that the run had sent by then stay in the target.';

const NO_FILES: Layout = { format: { name: 'parquet', codec: 'none' }, fields: [], partitions: [] };

/** What such a sink must do itself. `Writer` and `Sent` are JSON without secrets. */
export interface Destination<Writer, Sent> {
  /** One for each branch. */
  open(table: string | undefined, purpose: Purpose): Promise<RemoteTarget<Writer>[]>;
  /** Its `finish` resolves only once the target has acknowledged every row. */
  openWriter(
    writer: Writer,
    split: SplitInfo,
  ): Promise<Pick<SplitWriter<Sent>, 'write' | 'delete' | 'finish' | 'discard'>>;
  /** It should give the target's own `location`. */
  report(writer: Writer, sent: Sent[]): TargetReport;
  warmUp?(): Promise<void>;
}

export interface RemoteTarget<Writer> {
  /** For people who look into the home, such as `kafka-orders`. */
  name: string;
  /** Tells it from every other target. A target that has lost its rows should have another, so that they are sent again. */
  identity: unknown;
  /** A new row replaces the old one with its key. */
  merges: boolean;
  /** Its rows may be versions of one another even where the source calls them additions, as those of a log are. */
  hasVersions?: boolean;
  plan(request: TargetRequest): Promise<Omit<PlannedTarget<never, Writer>, 'plan' | 'location'>>;
}

interface CheckpointPlan {
  base: number;
  /** The quarantined rows that a reload removes. */
  outdated: FileRef[];
  hasVersions: boolean;
}

interface CheckpointWriter<Writer> {
  location: string;
  run: string;
  own: Writer;
}

interface Written<Sent> {
  sent: Sent;
  extras: NewFile[];
}

export function locateCheckpoint(
  { home }: Pick<Context, 'home'>,
  { name, identity }: Pick<RemoteTarget<unknown>, 'name' | 'identity'>,
): string {
  return joinLocation(
    home.location,
    `checkpoints/targets/${name.replace(/[^\w.-]/g, '_').slice(0, 100)}-${digest(identity)}`,
  );
}

export function withHomeCheckpoint<Writer, Sent>(
  context: Context,
  destination: Destination<Writer, Sent>,
): Sink<CheckpointPlan, CheckpointWriter<Writer>, Written<Sent>> {
  type Own = Commit<CheckpointPlan, CheckpointWriter<Writer>, Written<Sent>>;
  const toDecision = ({ decision }: Own) => ({ store: context.home, key: decision });
  const timeLimit = () => ({ deadlineMs: context.limits && windDownMs(context.limits) });
  const report = ({ targets }: Own) =>
    targets.map(({ writer, written }) =>
      destination.report(
        writer.own,
        written.map(({ sent }) => sent),
      ),
    );

  return {
    writesAtOnce: true,
    async open(table, purpose) {
      const targets = await destination.open(table, purpose);
      refuseNested(targets.map((target) => locateCheckpoint(context, target)));
      const opened = [];
      // In order: finishing the first one's commit finishes those of its forks.
      for (const target of targets) {
        const location = locateCheckpoint(context, target);
        const dataset = await (purpose === 'write' ? settleDataset : readDataset)(location);
        opened.push({
          // Like a catalog's table it stands for the whole source, so a job that finds no checkpoint here starts over.
          state: { ...dataset, merges: target.merges, hasCatalog: true },
          async plan(request: TargetRequest) {
            const planned = await target.plan(request);
            return {
              ...planned,
              plan: {
                base: dataset.number,
                outdated: request.ownership?.reload?.extras ?? [],
                hasVersions: sendsVersions(target, request),
              },
              writer: { location, run: request.attempt, own: planned.writer },
            };
          },
        });
      }
      return opened;
    },

    async openWriter({ location, run, own }, split) {
      const extras = openExtras({ store: await openStore(location), run, split: split.index });
      const writer = await destination.openWriter(own, split);
      return {
        ...extras,
        write: (rows, events) => writer.write(rows, events),
        delete: writer.delete?.bind(writer),
        async finish() {
          const { rows, written } = await writer.finish();
          return { rows, written: { sent: written, extras: await extras.finish() } };
        },
        discard: async () => void (await Promise.allSettled([writer.discard(), extras.discard()])),
      };
    },

    async discard({ location }, { extras }) {
      const store = await openStore(location);
      await Promise.all(extras.map((file) => store.discard(file)));
    },

    async commit(commit, checkpoints) {
      const requests = commit.targets.map((target, branch) => toRequest(target, checkpoints[branch]));
      const sent = commit.targets.some(({ plan, rows }) => plan.hasVersions && rows > 0);
      const outcome = await commitRun(toDecision(commit), requests, timeLimit()).catch(refuseRace(sent));
      return outcome === 'committed' ? report(commit) : undefined;
    },

    async abort(commit) {
      const locations = commit.targets.map(({ writer }) => writer.location);
      const outcome = await abortRun(toDecision(commit), commit.attempt, locations, timeLimit());
      return outcome === 'committed' ? report(commit) : undefined;
    },

    warmUp: destination.warmUp,
    abortNote: ABORT_NOTE,
  };
}

export function sendsVersions({ hasVersions }: RemoteTarget<unknown>, { increment }: TargetRequest): boolean {
  return increment === 'changes' || Boolean(hasVersions);
}

/** The loser of a race usually plans again, finds nothing new and succeeds. But what it has sent may have undone newer rows. */
export function refuseRace(hasSentVersions: boolean) {
  return (error: unknown): never => {
    if (!hasSentVersions || !hasCode(error, 'CONFLICT')) throw error;
    const problem =
      'Another run of the job sent rows at the same time, so an older version of a row may have followed a newer one.';
    throw new SluiceError(
      'OUTCOME_UNKNOWN',
      problem,
      `Send the current rows with ${setting('reload')}, and let no two runs overlap.`,
    );
  };
}

function toRequest(
  {
    plan,
    writer: { location, run },
    written,
  }: TargetWork<CheckpointPlan, CheckpointWriter<unknown>, Written<unknown>>,
  { outdated, ...change }: CheckpointChange,
): CommitRequest {
  const [add, remove] = [written.flatMap(({ extras }) => extras), [...plan.outdated, ...outdated]];
  return { ...change, location, run, base: plan.base, layout: NO_FILES, add, remove, claims: [] };
}
