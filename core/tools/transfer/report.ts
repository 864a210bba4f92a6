import { setting, quoted } from '../../support/errors.ts';
import type { BranchReport, ToolReport } from '../../job/report.ts';
import { sumBy } from '../../support/sum.ts';
import { changesOf, checkpointAfter, rowsWritten } from '../../sinks/directory/commit.ts';
import { textNotice } from '../../sinks/directory/misfits.ts';
import type { ImportPlan, ImportState } from '../../steps/import/state.ts';

export function importReport(state: ImportState): ToolReport {
  const { plan, done, failed } = state;
  const branches = plan.branches.map((_, index) => branchReport(state, index));
  const { name: _name, ...own } = branches[0];
  const { increment } = plan;
  const notices = noticesOf(plan);
  if (plan.resumed)
    notices.push('This run fetched only the ranges that an earlier, partial run had left out.');
  return {
    status: failed.length > 0 ? 'partial' : 'succeeded',
    ...own,
    splits: done.length + failed.length,
    consistency: plan.consistency,
    load: increment?.load ?? 'full',
    reason: increment?.reason ?? 'The job is not incremental.',
    fromValue: increment?.from,
    lastValue: increment?.note === undefined ? undefined : (checkpointAfter(state)?.last ?? increment.from),
    heldBack: increment && sumBy(done, (split) => split.sighting?.heldBack ?? 0),
    rowsRead: sumBy(done, (split) => split.rows - split.known),
    zeroDates: sumBy(done, (split) => split.zeroDates),
    unrepresentable: sumBy(done, (split) => split.unrepresentable),
    branches: branches.length > 1 ? branches : undefined,
    failures: failed.length > 0 ? failed.map(({ failure }) => failure) : undefined,
    notices: notices.length > 0 ? notices : undefined,
  };
}

/** What the user should know of a plan, whether it runs or not. */
export function noticesOf({ notices, branches, increment, textColumns = [] }: ImportPlan): string[] {
  const collisions = branches.flatMap(({ target: { layout } }) => {
    const first = new Map<string, string>();
    return (layout.format.name === 'parquet' || layout.format.name === 'avro' ? layout.fields : []).flatMap(
      ({ name }) => {
        const other = first.get(name.toLowerCase());
        if (other === undefined) first.set(name.toLowerCase(), name);
        return other === undefined
          ? []
          : `Columns ${quoted(other)} and ${quoted(name)} differ in letter case only. Both are kept, but Hive, Athena and Spark cannot tell them apart. Rename one with AS in ${setting('query')}.`;
      },
    );
  });
  return [...notices, ...(increment?.notices ?? []), ...textColumns.map(textNotice), ...new Set(collisions)];
}

function branchReport(state: ImportState, index: number): BranchReport {
  const { name, target } = state.plan.branches[index];
  const results = state.done.map((split) => split.branches[index]);
  const { add, remove } = changesOf(state, index);
  const table = target.table?.table;
  const rows = rowsWritten(state, index);
  const { replaced = 0, deleted = 0 } = state.arranging?.[index].arranged ?? {};
  return {
    name,
    rows,
    added: Math.max(0, rows - replaced),
    replaced,
    deleted,
    bytes: sumBy(add, (file) => file.size),
    files: add.length,
    filesRemoved: remove.length,
    location: target.location,
    table: table && `${table.database}.${table.name}`,
    dropped: sumBy(results, (result) => result.dropped),
    quarantined: sumBy(results, (result) => result.quarantined),
  };
}
