// Import, import-all-tables, sync and merge are all transfers: from a source, through each branch's transforms, to a sink.
import { type CellSettings, toCellSettings } from './cells.ts';
import { forkTarget } from './forks.ts';
import { type KafkaSourceSettings, toKafkaSource, withPlainCopy } from './kafka-source.ts';
import { expandPlaceholders } from './placeholders.ts';
import type {
  ExportJob,
  ImportJob,
  Job,
  MergeJob,
  ModuleSettings,
  RunChecks,
  SyncJob,
  TableJob,
  Target,
} from './schema.ts';
import { type SyncTable, toConverters } from './sync.ts';
import { type TopicTarget, toTopicTarget } from './topic.ts';
import type { Transforms } from './transforms.ts';

export type TransferringJob = Exclude<Job, ExportJob | TableJob>;

export interface SqlSettings extends Pick<
  ImportJob,
  'name' | 'scheduledTime' | 'from' | 'driver' | 'incremental' | 'reload'
> {
  kind: 'sql';
  /** What tells this job's rows from others'. An incremental job is the same whatever its date placeholders stand for. */
  identity: ImportJob['from'];
  /** Reads every table of the schema but these. */
  excludeTables?: string[];
  /** In place of the list's own rule for tables that inherit. */
  only?: 'in-any-schema';
  /** Several tables stand at one moment even where that leaves them one connection. */
  prefersOneMoment?: boolean;
}

export type SyncSettings = SyncJob & { kind: 'sync' };

/** The table is a sync's own: it gets just the source's rows and columns. */
export interface Mirror extends Pick<SyncTable, 'owner' | 'keepDeleted'> {
  /** The time that deleted rows are marked with. */
  epochMs: number;
}

export type LakeTarget = Target & { mirror?: Mirror };

export interface FilesSettings extends Pick<MergeJob, 'from' | 'driver'> {
  kind: 'files';
  /** Where its paths resolve. */
  to: Pick<Target, 'link' | 'filesystem' | 'mergeKey'>;
}

/** Directories, Iceberg tables, or some of each. */
export interface LakeSettings {
  kind: 'directory' | 'iceberg' | 'mixed';
  /** One for each branch. */
  targets: LakeTarget[];
  /** In place of `targets`, where those differ from table to table. */
  getTargets?(settings: unknown): LakeTarget[];
  /** Whether the source names its tables. A user may write `database.table`, but there a dot is part of the name. */
  isListed: boolean;
  /** Whether the first one's place changes with the date. */
  rotates: boolean;
}

/** Kafka topics, by themselves or as forks of a job whose own target is in the lake. */
export interface KafkaSettings {
  kind: 'kafka';
  targets: TopicTarget[];
  /** The other branches, and for each of all the branches whether it is a topic. */
  lake?: { settings: LakeSettings; isTopic: boolean[] };
}

export type SourceSettings =
  SqlSettings | SyncSettings | KafkaSourceSettings | FilesSettings | ModuleSettings;
export type SinkSettings = LakeSettings | CellSettings | KafkaSettings | ModuleSettings;

/** One way from the source to a target. */
export interface BranchSettings {
  name: string;
  /** The job's own, and then the fork's. */
  transforms: Transforms[];
  runChecks?: RunChecks;
}

export interface TransferSettings {
  from: SourceSettings;
  to: SinkSettings;
  /** The job's own first. */
  branches: BranchSettings[];
  /** In place of `branches`, where those differ from table to table. */
  getBranches?(settings: unknown, columns: readonly string[]): BranchSettings[];
  /** Whether a table's good splits are published when others fail. */
  publishesPartial: boolean;
}

export function toTransfer(given: TransferringJob, startedMs: number): TransferSettings {
  const job = expandPlaceholders(given.tool === 'import' ? withPlainCopy(given) : given, startedMs);
  if (job.tool === 'sync') return toSyncTransfer(job, startedMs);
  const { converters, checks, runChecks, forks = [] } = job as Partial<ImportJob>;
  const own = { converters, checks };
  return {
    from: toSource(job, given),
    to: toSink(job, given),
    branches: [
      { name: 'main', transforms: [own], runChecks },
      ...forks.map((fork) => ({
        name: fork.name,
        transforms: [own, fork],
        runChecks: fork.runChecks ?? runChecks,
      })),
    ],
    publishesPartial: (job as Partial<ImportJob>).driver?.commitPolicy === 'successful',
  };
}

function toSyncTransfer(job: SyncJob, epochMs: number): TransferSettings {
  const toTarget = ({ name, partitions = [], owner, keepDeleted }: SyncTable): LakeTarget => ({
    ...job.to,
    format: 'iceberg',
    table: { ...job.to.table, name },
    partitions,
    mode: job.reload ? 'overwrite' : undefined,
    mirror: { owner, keepDeleted, epochMs },
  });
  const toBranches = (converters: Transforms['converters']) => [
    { name: 'main', transforms: [{ converters }] },
  ];
  return {
    from: { ...job, kind: 'sync' },
    to: {
      kind: 'iceberg',
      targets: [job.to],
      getTargets: (table: SyncTable) => [toTarget(table)],
      isListed: true,
      rotates: false,
    },
    branches: toBranches(job.masks),
    getBranches: (table: SyncTable, columns) => toBranches(toConverters(table, columns)),
    publishesPartial: false,
  };
}

function toSource(job: Exclude<TransferringJob, SyncJob>, given: TransferringJob): SourceSettings {
  switch (job.tool) {
    case 'import':
      if (job.from.topics) return toKafkaSource(job, listTargets(job));
      return { ...job, kind: 'sql', identity: (job.incremental ? (given as ImportJob) : job).from };
    case 'import-all-tables':
      return { ...job, kind: 'sql', identity: job.from, excludeTables: job.from.excludeTables ?? [] };
    case 'merge':
      return { ...job, kind: 'files' };
    case 'transfer':
      return job.from.kind === 'sql' ? { ...job, kind: 'sql', from: job.from, identity: job.from } : job.from;
  }
}

function toSink(job: TransferringJob, given: TransferringJob): SinkSettings {
  if (job.tool === 'transfer' && job.to.kind === 'module') return job.to;
  const cells = job.tool === 'import' && toCellSettings(job);
  if (cells) return cells;
  const { directory = '', warehouse = '' } = (given.to ?? {}) as Target;
  const all = listTargets(job);
  const targets = all.filter(({ kafka }) => !kafka);
  const tables = targets.filter(({ format }) => format === 'iceberg').length;
  const settings: LakeSettings = {
    kind: tables === 0 ? 'directory' : tables === targets.length ? 'iceberg' : 'mixed',
    targets,
    isListed: !('table' in job.from),
    rotates: (directory + warehouse).includes('${'),
  };
  if (targets.length === all.length) return settings;
  const lake =
    targets.length > 0 ? { settings, isTopic: all.map(({ kafka }) => kafka !== undefined) } : undefined;
  const { from } = job as ImportJob;
  const source = from.topics && { ...from, topics: from.topics };
  return {
    kind: 'kafka',
    targets: all.flatMap((to) => (to.kafka ? { ...toTopicTarget(to), source } : [])),
    lake,
  };
}

function listTargets(job: TransferringJob): Target[] {
  const forks = job.tool === 'import' ? (job.forks ?? []).map((fork) => forkTarget(job, fork)) : [];
  return [(job.to ?? {}) as Target, ...forks];
}
