import pRetry from 'p-retry';
import { type Failure, messageOf, setting, SluiceError, toFailure } from '../../support/errors.ts';
import type { ToolReport } from '../../job/report.ts';
import { getJson, putFirstJson } from '../../store/json.ts';
import { withTarget } from './connection.ts';
import { endedKey, type TransactionOutcome, openLedger, outcomeUnknown } from './commit-guard.ts';
import { dropLeftovers } from './own-tables.ts';
import { publishRejected } from './quarantine.ts';
import { skippedNotices } from './skipped.ts';
import { mergeFurthest, unmovedNotice } from './sequences.ts';
import { type Counts, type ExportRun, type Plan, type State, sumCounts } from './state.ts';

const SEAL_RETRIES = { retries: 4, minTimeout: 100 };

const isCommitted = (fate: TransactionOutcome): fate is Counts => typeof fate === 'object';

/** Ends a run whose steps have each met their fate. Nothing here can fail it: its rows are in, or out, for good. */
export async function finish(run: ExportRun, plan: Plan, fates: TransactionOutcome[]): Promise<ToolReport> {
  await putFirstJson(run.context.home, endedKey(run), fates);
  const notices = [...plan.notices];
  const noting = (what: string) => (error: unknown) => void notices.push(`${what}: ${messageOf(error)}`);
  notices.push(
    ...((await skippedNotices(run, plan).catch(noting('The skipped lines could not be counted'))) ?? []),
  );
  const committed = (split: number) => isCommitted(fates[fates.length > 1 ? split : 0]);
  const quarantined = await publishRejected(run, plan, committed).catch(
    noting('The rejected lines could not be written'),
  );
  if (plan.ownTables !== undefined) {
    await withTarget(run, plan.target, (loader) => dropLeftovers(loader, plan.target, plan.ownTables)).catch(
      noting('The staging tables are left for the next export to drop'),
    );
  }
  const { rows, inserted, updated, unmatched } = sumCounts(fates.filter(isCommitted));
  notices.push(...mergeFurthest(plan, fates.filter(isCommitted)).map(unmovedNotice));
  const table = plan.target.kind === 'table';
  if (unmatched > 0)
    notices.push(
      `${unmatched} rows matched no row of ${plan.target.label}. ${setting('update-mode', 'allowinsert')} would add them.`,
    );
  if (table && plan.keys.length === 0 && inserted !== rows)
    notices.push(
      `The server reports ${inserted} of ${rows} rows as inserted: a trigger or rule took the others.`,
    );
  return {
    status: 'succeeded',
    rows: rows - unmatched,
    rowsRead: rows + (quarantined ?? 0),
    bytes: plan.bytes,
    files: plan.files,
    splits: plan.splits.length,
    consistency: 'snapshot',
    location: plan.location,
    table: plan.target.name,
    ...(table && { inserted, updated, unmatched }),
    ...(run.job.driver?.maxRejected ? { quarantined } : {}),
    ...(notices.length > 0 && { notices }),
  };
}

/** Bars every step that has not committed, and says what the target then holds. */
export async function abort(
  run: ExportRun,
  state: State,
  failure: Failure,
): Promise<ToolReport | { failure: Failure } | undefined> {
  const fates =
    (await getJson<TransactionOutcome[]>(run.context.home, endedKey(run))) ??
    (await sealAll(run, state, failure));
  const report = await finish(run, state, fates);
  if (fates.every(isCommitted)) return report;
  if (fates.includes('unknown') && failure.code !== 'OUTCOME_UNKNOWN')
    return { failure: toFailure(outcomeUnknown(state, failure.message)) };
  const splits = fates.filter(isCommitted).length;
  if (splits === 0) return undefined;
  const kept = `Under ${setting('commit-per-split')}, ${report.rows} rows from ${splits} of ${fates.length} splits stay committed.`;
  return { failure: new SluiceError(failure.code, failure.message, kept).failure };
}

async function sealAll(run: ExportRun, state: State, failure: Failure): Promise<TransactionOutcome[]> {
  const ledger = openLedger(run, state);
  const writing = ['write', 'apply', 'gather', 'move'].includes(state.doing);
  const refused =
    state.commits.length === 1 && ['BAD_VALUE', 'BAD_FILE', 'CHECK_FAILED'].includes(failure.code);
  const fates: TransactionOutcome[] = [];
  try {
    for (const step of state.commits) {
      const seal = () => ledger.seal(step, (work) => withTarget(run, state.target, work));
      fates.push(
        await pRetry(seal, {
          ...SEAL_RETRIES,
          shouldRetry: ({ error }) => error instanceof SluiceError && error.transient,
        }),
      );
    }
  } catch {
    // Out of the server's reach, a step that may have been under way stays in doubt.
  }
  return state.commits.map((_, index) => fates[index] ?? (writing && !refused ? 'unknown' : 'aborted'));
}
