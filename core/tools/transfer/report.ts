import type { BranchReport, ToolReport } from '../../job/report.ts';
import type { TargetReport } from '../../sinks/sink.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { BranchResult, Committing, Ended, State } from './state.ts';
import type { Transfer } from './transfer.ts';

export function reportTable(transfer: Transfer, table: Committing, targets: TargetReport[]): ToolReport {
  const { plan, done, failed, conclusion } = table;
  const branches = transfer.branches.map(({ name }, branch): BranchReport => {
    const total = (count: Exclude<keyof BranchResult, 'written'>) =>
      sumBy(done, (split) => split.branches[branch][count]);
    const { version: _version, ...target } = targets[branch];
    const { rows = total('rows'), replaced = 0, bytes = 0, files = 0 } = target;
    const [dropped, quarantined] = [total('dropped'), total('quarantined')];
    return {
      name,
      rows,
      added: Math.max(0, rows - replaced),
      ...target,
      bytes,
      files,
      dropped,
      quarantined,
    };
  });
  const { name: _name, ...own } = branches[0];
  const notices = [...(conclusion.report?.notices ?? []), ...plan.notices];
  return {
    status: failed.length > 0 ? 'partial' : 'succeeded',
    ...own,
    splits: done.length + failed.length,
    consistency: plan.group || done.length + failed.length < 2 ? 'snapshot' : 'per-split',
    ...conclusion.report,
    rowsRead: sumBy(done, (split) => split.rows),
    branches: branches.length > 1 ? branches : undefined,
    failures: failed.length > 0 ? failed.map(({ failure }) => failure) : undefined,
    notices: notices.length > 0 ? notices : undefined,
  };
}

export function reportEmpty({ branches }: Transfer, why: string): ToolReport {
  if (branches.some(({ runChecks }) => runChecks?.minRows))
    throw new SluiceError('CHECK_FAILED', `${why} The run has fewer rows than ${setting('min-rows')}.`);
  const nothing = { rows: 0, bytes: 0, files: 0, splits: 0 };
  return { status: 'succeeded', ...nothing, consistency: 'snapshot', unchanged: true, notices: [why] };
}

/** Tells the source how its tables have ended, and gives the run's report. */
export async function finishRun(
  { source }: Transfer,
  state: State,
  tables: Ended[],
  wasAborted: boolean,
): Promise<ToolReport> {
  const report = reportRun(state, tables);
  return (await source.finish?.(state.memo, tables, report, wasAborted)) ?? report;
}

/** A single table's failure is thrown, and never gets here. */
function reportRun({ isList, notices }: State, tables: Ended[]): ToolReport {
  const published = tables.flatMap(({ outcome, group }) =>
    'report' in outcome ? { ...outcome, group } : [],
  );
  if (!isList) return published[0].report;
  const total = (count: 'rows' | 'bytes' | 'files' | 'splits') =>
    sumBy(published, ({ report }) => report[count]);
  const isOneMoment =
    published.length < 2 ||
    published.every(({ group }) => group !== undefined && group === published[0].group);
  const eachAtOnce = published.every(({ report }) => report.consistency === 'snapshot');
  return {
    status:
      published.filter(({ report }) => report.status === 'succeeded').length === tables.length
        ? 'succeeded'
        : 'partial',
    rows: total('rows'),
    bytes: total('bytes'),
    files: total('files'),
    splits: total('splits'),
    consistency: !eachAtOnce ? 'per-split' : isOneMoment ? 'snapshot' : 'per-table',
    tables: tables
      .map(({ name = '', outcome }) => ({ name, ...outcome }))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
    notices: notices.length > 0 ? notices : undefined,
  };
}
