import type { BranchReport, Report, SnapshotReport, ToolReport } from '../core/job/report.ts';
import { aligned, counted, grouped, oneLine } from './output.ts';

const VERBS: Record<string, string> = { export: 'Exported', merge: 'Merged' };

const COUNTERS = {
  replaced: 'replaced',
  deleted: 'deleted',
  heldBack: 'held back, as they lie in the future',
  inserted: 'inserted',
  updated: 'updated',
  unmatched: 'matched no row',
  dropped: 'dropped',
  quarantined: 'quarantined',
  backlog: 'left for later runs',
  zeroDates: 'zero dates as NULL',
  unrepresentable: 'unrepresentable values as NULL',
} as const;

/** What a run did, for people. */
export function summarize(report: Report): string[] {
  const { tool, rows, seconds } = report;
  if (tool === 'table') return summarizeTable(report);
  if (tool === 'sync') return summarizeSync(report);
  const rate = seconds >= 1 ? ` (${grouped(rows / seconds)} rows/s)` : '';
  const how = tool.startsWith('import') ? `; consistency: ${report.consistency}` : '';
  const partial = report.status === 'partial' ? 'Partial run. ' : '';
  return [
    `${partial}${VERBS[tool] ?? 'Imported'} ${counted(rows, 'row')}${destination(report, tool === 'export')} in ${seconds.toFixed(2)} s${rate}.`,
    `  ${[...amounts(report), counted(report.splits, 'split')].join(', ')}${how}`,
    ...describeLoad(report),
    ...(report.branches ?? []).map((branch) => `  ${part(branch.name, branch)}`),
    ...(report.tables ?? []).map((table) =>
      'report' in table
        ? `  ${part(table.name, table.report)}`
        : `  ${oneLine(table.name)}: FAILED: ${table.failure.message}`,
    ),
    ...new Set((report.failures ?? []).map(({ message }) => `Error: ${message}`)),
    ...collectNotices(report).map((notice) => `Note: ${notice}`),
  ];
}

function summarizeSync(report: Report): string[] {
  const { status, tables = [], seconds, consistency, logBytes } = report;
  const notices = collectNotices(report).map((notice) => `Note: ${notice}`);
  if (tables.length === 0)
    return report.asOf ? ['There is no table to sync.', ...notices] : (report.notices ?? []);
  const synced = tables.filter((table) => 'report' in table);
  const unchanged = synced.filter((table) => table.report.unchanged).length;
  const counts = [`${grouped(synced.length - unchanged)} changed`, `${grouped(unchanged)} unchanged`];
  if (synced.length < tables.length) counts.push(`${grouped(tables.length - synced.length)} failed`);
  const describe = ({ rows, added = 0, replaced, deleted, reason, table }: ToolReport): string => {
    const changes = Object.entries({ added, updated: replaced, deleted }).flatMap(([word, count]) =>
      count ? `${grouped(count)} ${word}` : [],
    );
    return `${changes.join(', ') || counted(rows, 'row')} in ${oneLine(table!)}${reason ? `. Scanned: ${reason}` : ''}`;
  };
  return [
    `${status === 'partial' ? 'Partial run. ' : ''}Synced ${counted(synced.length, 'table')} in ${seconds.toFixed(2)} s: ${counts.join(', ')}.`,
    `  consistency: ${consistency}${logBytes === undefined ? '' : `; log held: ${size(logBytes)}`}`,
    ...tables.flatMap((table) =>
      'failure' in table
        ? `  ${oneLine(table.name)}: FAILED: ${table.failure.message}`
        : table.report.unchanged
          ? []
          : `  ${oneLine(table.name)}: ${describe(table.report)}`,
    ),
    ...notices,
  ];
}

function summarizeTable(report: Report): string[] {
  const { snapshots, snapshot, seconds, filesRemoved } = report;
  const table = `Table ${oneLine(report.table!)} (${oneLine(report.location!)})`;
  if (snapshots) return [`${table} has ${counted(snapshots.length, 'snapshot')}.`];
  if (snapshot === null) return [`${table} has no rows, as before its first load.`];
  if (snapshot) return [`${table} is back at snapshot ${snapshot}.`];
  if (filesRemoved === undefined) return [`${table} has no file that is worth rewriting.`];
  return [`${table} is done, in ${seconds.toFixed(2)} s.`, `  ${amounts(report).join(', ')}`];
}

export function listSnapshots(snapshots: SnapshotReport[]): string[] {
  const toRow = ({
    id,
    time,
    operation = '',
    state,
    refs,
    rows,
    removed,
    run,
    engine,
  }: SnapshotReport): string[] => [
    id,
    time.replace(/\.\d+/, ''),
    oneLine(operation),
    ...[rows, removed].map((count) => (count === undefined ? '' : grouped(count))),
    oneLine(run ?? engine ?? ''),
    oneLine([state, ...refs].join(', ')),
  ];
  return aligned([
    ['SNAPSHOT', 'TIME', 'OPERATION', 'WRITTEN', 'REMOVED', 'BY', 'STATE'],
    ...snapshots.map(toRow),
  ]);
}

/** What kind of run an incremental job's was. */
function describeLoad({ load, reason, fromValue, lastValue, offsets, rowsRead = 0 }: Report): string[] {
  if (offsets)
    return [
      `  Read ${counted(rowsRead, 'record')}${load === 'full' ? ', with no checkpoint to go on from' : ' since the checkpoint'}.`,
    ];
  if (fromValue === undefined) return [];
  const to = typeof lastValue === 'string' ? ` up to ${lastValue}` : '';
  const kind = load === 'full' ? 'Full load' : `Increment from ${fromValue ?? 'the beginning'}`;
  return [`  ${kind}${to}. ${reason}`];
}

function collectNotices({ notices = [], tables = [] }: Report): string[] {
  const succeeded = tables.filter((table) => 'report' in table);
  const ofTables = succeeded.flatMap(({ name, report }) =>
    (report.notices ?? []).map((notice) => `${oneLine(name)}: ${notice}`),
  );
  return [...notices, ...ofTables];
}

function part(name: string, report: ToolReport | BranchReport): string {
  return `${oneLine(name)}: ${[counted(report.rows, 'row') + destination(report), ...amounts(report)].join(', ')}`;
}

function destination(
  { table, topic, location }: Pick<ToolReport, 'table' | 'topic' | 'location'>,
  isExport = false,
): string {
  if (isExport && location !== undefined) return ` from ${oneLine(location)}${destination({ table, topic })}`;
  if (topic !== undefined && location === undefined) return ` to topic ${oneLine(topic)}`;
  if (table === undefined) return location === undefined ? '' : ` to ${oneLine(location)}`;
  return ` to table ${oneLine(table)}${location === undefined ? '' : ` (${oneLine(location)})`}`;
}

function amounts(report: Partial<ToolReport> & Pick<Report, 'files' | 'bytes'>): string[] {
  const counters = Object.entries(COUNTERS).flatMap(([key, words]) => {
    const value = report[key as keyof typeof COUNTERS];
    return value ? [`${grouped(value)} ${words}`] : [];
  });
  const removed = report.filesRemoved ? [`${counted(report.filesRemoved, 'old file')} removed`] : [];
  const added = report.replaced || report.deleted ? [`${grouped(report.added ?? 0)} added`] : [];
  if (report.delivery) return [size(report.bytes), 'at least once', ...counters];
  return [counted(report.files, 'file'), size(report.bytes), ...added, ...counters, ...removed];
}

function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power === 0 ? `${bytes} B` : `${(bytes / 1000 ** power).toFixed(1)} ${' kMGT'[power]}B`;
}
