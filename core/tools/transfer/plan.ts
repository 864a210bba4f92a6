import { indexOfField } from '../../batch/types.ts';
import type { Purpose, TargetState } from '../../dataset/target-state.ts';
import type { PlannedTarget, Target } from '../../sinks/sink.ts';
import type { ReadPlan, SourceTable, TargetView } from '../../sources/source.ts';
import { digest } from '../../support/digest.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import type { Chain } from '../../transform/index.ts';
import { followNumbers, renamed } from '../../transform/lineage.ts';
import { ROWS_NOTE } from './checks.ts';
import { withoutHiddenValue } from './hidden-values.ts';
import { describeHandling, keepHandling } from './log-handling.ts';
import type { Attempt, BranchPlan, TablePlan } from './state.ts';
import { viewTarget } from './target-view.ts';
import { forTable, isHidden, openTransforms, type Transfer } from './transfer.ts';
import { checkTreatments, digestTreatments, vouchFor } from './treatments.ts';

/** A table's plan, with the parts that live only in memory. */
export interface PlannedTable {
  plan: TablePlan;
  transfer: Transfer;
  table: SourceTable;
  read: ReadPlan;
  branches: PlannedBranch[];
}

export interface PlannedBranch {
  plan: BranchPlan;
  state: TargetState;
  chain: Chain;
  target: PlannedTarget;
  view: TargetView;
}

/** Finds a table's targets, describes it, has the targets accept its columns, and has the source cut it into splits. */
export async function planTable(
  whole: Transfer,
  { index, name, settings, restarts = 0, hints = {} }: Partial<Attempt>,
  purpose: Purpose,
  cohort?: string,
): Promise<PlannedTable> {
  const { source, sink, startedMs } = whole;
  const attempt = [whole.id, cohort && `t${index}`, restarts].filter(Boolean).join('-');
  // First, so that a commit that was cut short is finished even if the source is then refused.
  const opened = await sink.open(name, purpose, settings);
  const states = opened.map(({ state }) => withDefaults(state));
  const table = await source.describe({
    table: name,
    settings,
    attempt,
    restarts,
    hints,
    cohort,
    targets: states,
    isHidden: (column, kinds) => isHidden(forTable(whole, settings, [{ name: column }]), column, kinds),
    purpose,
  });
  const { label, fields, key, comment, increment, resumes, base } = table;
  const transfer = forTable(whole, settings, fields);
  // The rows of a base come from anywhere.
  const selection =
    table.selection ?? (base ? undefined : { relation: digest(label), source: digest(label) });
  const planned: PlannedBranch[] = [];
  for (const [branch, { transforms }] of table.whyEmpty ? [] : transfer.branches.entries()) {
    const [state, ownership] = [states[branch], table.ownership?.[branch]];
    const chain = await openTransforms(transfer, fields, transforms);
    const treatments = await digestTreatments(fields, transforms, transfer.context.secret);
    const origin = { selection, startedMs, treatments };
    const vouches = checkTreatments(table, transforms, origin, state, ownership);
    const places = key.map((column) => indexOfField(chain.fields, renamed(transforms, column)));
    const target = await opened[branch].plan({
      attempt,
      fields: chain.fields,
      key: places.includes(-1) ? [] : places,
      numbers: followNumbers(table.unconstrained ?? [], transforms, chain.fields),
      hints,
      comment,
      increment,
      resumes,
      selection,
      ownership,
      base,
    });
    state.location = target.location ?? state.location;
    const view = viewTarget(fields, transforms, chain.fields, target);
    const lastWinsNotes = vouches ? vouchFor(origin, [...view.columns, ...view.unfilled]) : {};
    if (source.isLog) {
      const mergeKey = target.replacesBy?.map((place) => chain.fields[place]) ?? [];
      const inputs = fields.filter((field) => view.mergeColumns?.includes(field.name));
      const handling = describeHandling(mergeKey, inputs, transforms, origin);
      Object.assign(lastWinsNotes, keepHandling(handling, state, ownership?.reload !== undefined));
    }
    const { plan, writer, deleteBy, deletesMissing, keepsOrder, replaces } = target;
    const previousRows = state.notes[ROWS_NOTE] as number | undefined;
    planned.push({
      state,
      chain,
      target,
      view,
      plan: {
        plan,
        writer,
        deleteBy,
        deletesMissing,
        keepsOrder,
        replaces,
        origin,
        lastWinsNotes,
        previousRows,
      },
    });
  }
  const read = await table.plan(planned.map(({ view }) => view)).catch((error: unknown) => {
    throw withoutHiddenValue(transfer, error, label);
  });
  const { plan, splits, explain: _explain, listsKeys, isWhole, ...reading } = read;
  if (!listsKeys && planned.some(({ view }) => view.keyColumns)) {
    const problem = `${setting('delete-missing')} needs every key of ${label}, and its source does not list them.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Leave it out.');
  }
  if (new Set(splits.map((split) => split.index)).size < splits.length)
    throw new SluiceError('INTERNAL', `The source has given two splits of ${label} the same index.`);
  const briefs = planned.map(({ target }) =>
    isWhole ? target.comparison?.brief(splits.map(({ span }) => span)) : undefined,
  );
  if (briefs.some(Boolean))
    read.splits = splits.map((split, at) => ({ ...split, briefs: briefs.map((own) => own?.[at]) }));
  return {
    plan: {
      ...reading,
      attempt,
      label,
      location: states[0].location,
      fields,
      key,
      source: plan,
      branches: planned.map((branch) => branch.plan),
      notices: [...new Set(planned.flatMap(({ target }) => target.notices ?? []))],
    },
    transfer,
    table,
    read,
    branches: planned,
  };
}

/** A sink that keeps no files need say nothing of them. */
function withDefaults(state: Target['state']): TargetState {
  const noFiles = {
    number: 0,
    files: [],
    committed: new Map(),
    lost: [],
    quarantined: [],
    columns: [],
    partitions: [],
  };
  return { ...noFiles, merges: false, replaces: false, hasCatalog: false, rotates: false, ...state };
}
