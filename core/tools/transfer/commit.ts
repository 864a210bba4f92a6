import type { CheckpointChange } from '../../dataset/target-state.ts';
import { RunFiles } from '../../runner/run-files.ts';
import type { Commit, TargetReport } from '../../sinks/sink.ts';
import type { ReadProgress } from '../../sources/source.ts';
import { type Failure, hasCode } from '../../support/errors.ts';
import { withNote } from '../../support/failure-note.ts';
import { sumBy } from '../../support/sum.ts';
import { countRows, ROWS_NOTE } from './checks.ts';
import { reportTable } from './report.ts';
import type { Committing, Ended, Progress, Table } from './state.ts';
import type { Transfer } from './transfer.ts';

/** Commits every branch with the source's checkpoint. The table stays as it is if time runs out first. */
export async function commitTable(transfer: Transfer, table: Committing): Promise<Committing | Ended> {
  const { source, sink, branches } = transfer;
  const { plan, conclusion } = table;
  const [commit, rows] = [toCommit(transfer, table), countRows(transfer, table)];
  const checkpoints = plan.branches.map(({ origin, lastWinsNotes }, branch): CheckpointChange => ({
    notes: conclusion.notes ?? {},
    lastWinsNotes: {
      ...conclusion.lastWinsNotes,
      ...lastWinsNotes,
      ...(!commit.isPartial && { [ROWS_NOTE]: rows[branches[branch].name] }),
    },
    origin: { ...origin, ...conclusion.origin },
    // A checkpoint's files are kept once, with the job's own target.
    outdated: (branch === 0 && conclusion.outdated) || [],
  }));
  if (!commit.isPartial) await source.prepareCommit?.(plan.source, toReadProgress(table), commit.decision);
  const reports = await sink.commit(commit, checkpoints);
  return reports ? committed(transfer, table, reports) : table;
}

/** Ends a table with a failure, and discards what it has staged. If its commit had begun, it succeeds instead. */
export async function abortTable(transfer: Transfer, table: Table, cause: Failure): Promise<Ended> {
  if (table.phase === 'ended') return table;
  const { unattended = false, ...failure } =
    table.phase === 'plan' ? cause : withNote(cause, transfer.sink.abortNote);
  const ended: Ended = { phase: 'ended', index: table.index, name: table.name, outcome: { failure } };
  if (table.phase === 'plan') return ended;
  try {
    const reports = await transfer.sink.abort(toCommit(transfer, table), unattended);
    return reports && table.phase === 'commit' ? await committed(transfer, table, reports) : ended;
  } catch (error) {
    if (!hasCode(error, 'CATALOG_PENDING')) throw error;
    return { ...ended, group: table.plan.group?.name, outcome: { failure: error.failure } };
  }
}

async function committed(transfer: Transfer, table: Committing, reports: TargetReport[]): Promise<Ended> {
  const { index, name, plan } = table;
  const notice = await transfer.source.acknowledge?.(plan.source);
  const notices = notice ? [...plan.notices, notice] : plan.notices;
  return {
    phase: 'ended',
    index,
    name,
    group: plan.group?.name,
    version: reports[0].version,
    outcome: { report: reportTable(transfer, { ...table, plan: { ...plan, notices } }, reports) },
  };
}

export function toCommit({ id, context }: Transfer, { plan, done, failed, rounds }: Progress): Commit {
  return {
    attempt: plan.attempt,
    decision: new RunFiles(context.home, id).keptKey(`decision-${plan.attempt}`),
    targets: plan.branches.map((own, branch) => {
      const splits = done.map((split) => split.branches[branch]);
      const written = [...splits, ...rounds.filter((round) => round.branch === branch)].map(
        (each) => each.written,
      );
      return { plan: own.plan, writer: own.writer, written, rows: sumBy(splits, ({ rows }) => rows) };
    }),
    isPartial: failed.length > 0,
  };
}

export function toReadProgress({ done, failed }: Progress): ReadProgress {
  return { done, failed: failed.map(({ split }) => split), left: [], slow: [] };
}
