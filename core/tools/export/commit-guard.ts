import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Loader } from '../../databases/loader.ts';
import { messageOf, SluiceError } from '../../support/errors.ts';
import { getJson, putFirstJson, putJson } from '../../store/json.ts';
import { RunFiles } from '../../runner/run-files.ts';
import { insertMarker, tableBeside } from './own-tables.ts';
import type { Counts, ExportRun, Plan } from './state.ts';

/** What became of a step: it committed, it never will, or nobody can tell. */
export type TransactionOutcome = Counts | 'aborted' | 'unknown';

/** Lets each step's transaction commit at most once, however often the step is tried. */
export interface CommitGuard {
  /** Runs `work` in a transaction and commits it, or gives the counts of the attempt that did. */
  once(loader: Loader, step: string, work: () => Promise<Counts>): Promise<Counts>;
  /** Keeps a step from committing from now on. */
  seal(
    step: string,
    connect: (work: (loader: Loader) => Promise<TransactionOutcome>) => Promise<TransactionOutcome>,
  ): Promise<TransactionOutcome>;
}

export function openLedger(run: ExportRun, plan: Plan): CommitGuard {
  return { receipts: receiptLedger, markers: markerLedger, claims: claimLedger }[plan.ledger](run, plan);
}

function begin({ job }: ExportRun, plan: Plan, loader: Loader): Promise<void> {
  return loader.begin(job.driver?.validate ? 'snapshot' : plan.keys.length > 0 ? 'update' : 'plain');
}

function stepKey(run: ExportRun, name: string): string {
  return new RunFiles(run.context.home, run.id).keptKey(`export/steps/${name}`);
}

/** Holds the fates of a run's steps. It is written before the marker table is dropped. */
export function endedKey(run: ExportRun): string {
  return new RunFiles(run.context.home, run.id).keptKey('export/ended');
}

export function outcomeUnknown(plan: Plan, why: string): SluiceError {
  return new SluiceError(
    'OUTCOME_UNKNOWN',
    `It is not known which rows reached ${plan.target.label}, so nothing was retried.`,
    `Check it before you run this export again. ${why}`,
  );
}

function countsOf(plan: Plan, fate: TransactionOutcome): Counts {
  if (fate === 'aborted') throw new SluiceError('STOPPED', 'The export has ended.');
  if (fate === 'unknown')
    throw outcomeUnknown(plan, 'An earlier attempt ended without saying how far it came.');
  return fate;
}

/**
 * Just before COMMIT, an attempt adds its receipt to the step's numbered entries in the store. An entry is added only
 * once the one before it is settled, so the last one tells all. A lock lets one attempt work at a time.
 */
function receiptLedger(run: ExportRun, plan: Plan): CommitGuard {
  const { home } = run.context;
  type Entry = { fate: TransactionOutcome } | { counts: Counts; receipt: string };
  const add = (step: string, number: number, entry: Entry) =>
    putJson(home, stepKey(run, `${step}.${number}`), entry, { ifAbsent: true, temporary: true });
  const lastOf = async (step: string): Promise<{ entry?: Entry; next: number }> => {
    for (let next = 0, entry; ; next++) {
      const found = await getJson<Entry>(home, stepKey(run, `${step}.${next}`));
      if (!found) return { entry, next };
      entry = found;
    }
  };
  const lock = (loader: Loader, step: string) => loader.receipts!.lock(`${run.id} ${run.startedMs} ${step}`);
  /** Undefined if no attempt has committed. */
  const settle = async (loader: Loader, entry?: Entry): Promise<TransactionOutcome | undefined> => {
    if (!entry || 'fate' in entry) return entry?.fate;
    const outcome = await loader.receipts!.check(entry.receipt);
    return outcome === 'committed' ? entry.counts : outcome === 'unknown' ? outcome : undefined;
  };
  return {
    async once(loader, step, work) {
      await begin(run, plan, loader);
      await lock(loader, step);
      // An attempt that has lost its connection may still add its entry, so the last one is read again.
      for (let own; ;) {
        const { entry, next } = await lastOf(step);
        const fate = await settle(loader, entry);
        if (fate) {
          await loader.session.query('ROLLBACK');
          return countsOf(plan, fate);
        }
        own ??= { counts: await work(), receipt: await loader.receipts!.issue() };
        if (!(await add(step, next, own))) continue;
        await loader.session.query('COMMIT');
        await add(step, next + 1, { fate: own.counts });
        return own.counts;
      }
    },
    async seal(step, connect) {
      for (;;) {
        const { entry, next } = await lastOf(step);
        if (entry && 'fate' in entry) return entry.fate;
        const ask = async (loader: Loader): Promise<TransactionOutcome> => {
          await loader.begin('plain');
          await lock(loader, step);
          const settled = await settle(loader, entry);
          await loader.session.query('ROLLBACK');
          return settled ?? 'aborted';
        };
        const fate = entry ? await connect(ask) : 'aborted';
        if (await add(step, next, { fate })) return fate;
      }
    },
  };
}

/** The marker is the transaction's first row, so a second attempt waits for the first and then learns its fate. */
function markerLedger(run: ExportRun, plan: Plan): CommitGuard {
  const markers = plan.ownTables!;
  const fateOf = async (loader: Loader, step: string): Promise<TransactionOutcome> => {
    const { session } = loader;
    const { rows } = await session.query(
      `SELECT outcome FROM ${tableBeside(loader, plan.target, markers)} WHERE step = ${session.quoteText(step)}`,
    );
    // A marker with no outcome was committed early, by a procedure that runs COMMIT itself.
    return JSON.parse(rows[0][0] ?? '"unknown"') as TransactionOutcome;
  };
  return {
    async once(loader, step, work) {
      const { session } = loader;
      const table = tableBeside(loader, plan.target, markers);
      await begin(run, plan, loader);
      if (!(await insertMarker(loader, table, step, null))) {
        await session.query('ROLLBACK');
        return countsOf(plan, await fateOf(loader, step));
      }
      // A very late plan may have created the table anew, without its markers.
      if (await run.context.home.head(endedKey(run))) return countsOf(plan, 'aborted');
      const counts = await work();
      await session.query(
        `UPDATE ${table} SET outcome = ${session.quoteText(JSON.stringify(counts))} WHERE step = ${session.quoteText(step)}`,
      );
      await session.query('COMMIT');
      return counts;
    },
    seal: (step, connect) =>
      connect(async (loader) => {
        await insertMarker(loader, tableBeside(loader, plan.target, markers), step, '"aborted"');
        return fateOf(loader, step);
      }),
  };
}

const COMMIT_WAIT = { polls: 20, ms: 100 };

/** With neither receipt nor marker, an attempt claims its step in the store just before the point from which it cannot be undone. */
function claimLedger(run: ExportRun, plan: Plan): CommitGuard {
  const { home } = run.context;
  const keyOf = (step: string) => stepKey(run, step);
  type Claim = { fate: TransactionOutcome; attempt?: string };
  /** Another attempt that holds the claim may be about to store its counts. */
  const awaitFate = async (step: string): Promise<TransactionOutcome | undefined> => {
    for (let poll = 0; ; poll++) {
      const fate = (await getJson<Claim>(home, keyOf(step)))?.fate;
      if (fate !== 'unknown' || poll === COMMIT_WAIT.polls) return fate;
      await sleep(COMMIT_WAIT.ms);
    }
  };
  const claim = (step: string) =>
    putJson(home, keyOf(step), { fate: 'unknown', attempt: randomUUID() } satisfies Claim, {
      ifAbsent: true,
    });
  const once: CommitGuard['once'] = async (loader, step, work) => {
    const known = await awaitFate(step);
    if (known) return countsOf(plan, known);
    const { session } = loader;
    const { transactional } = plan.target;
    if (!transactional && !(await claim(step))) return once(loader, step, work);
    await begin(run, plan, loader);
    const counts = await work().catch((error: unknown) => {
      throw transactional ? error : outcomeUnknown(plan, `The table cannot roll back. ${messageOf(error)}`);
    });
    if (transactional && !(await claim(step))) {
      await session.query('ROLLBACK');
      return once(loader, step, work);
    }
    try {
      await session.query('COMMIT');
    } catch (error) {
      // Only a broken constraint or a conflict is sure to have rolled back.
      if (!transactional || !/^(2[23]|40|P0)/.test(loader.refusal(error)?.sqlState ?? ''))
        throw outcomeUnknown(plan, `No reply came to COMMIT. ${messageOf(error)}`);
      await home.delete([keyOf(step)]);
      throw error;
    }
    await putJson(home, keyOf(step), { fate: counts } satisfies Claim);
    return counts;
  };
  const seal = async (step: string): Promise<TransactionOutcome> => {
    await putFirstJson<Claim>(home, keyOf(step), { fate: 'aborted' });
    return (await awaitFate(step)) ?? seal(step);
  };
  return { once, seal };
}
