import pRetry from 'p-retry';
import { type Loader, type Refusal, type Rows, type Target } from '../../databases/loader.ts';
import { findNamed } from '../../databases/source-sql.ts';
import { hasCode, setting, SluiceError } from '../../support/errors.ts';
import { blame, findRefusedRow, replay, rowRefusal } from './blame.ts';
import { queryNumber, withTarget } from './connection.ts';
import { openLedger } from './commit-guard.ts';
import { newStagingName, showLife } from './own-tables.ts';
import { collectRejected } from './quarantine.ts';
import { errorAt, LocatedError, readSplit } from './read.ts';
import { advanceSequences, furthestInBatch, mergeFurthest } from './sequences.ts';
import {
  awaitStaged,
  checkStaged,
  insertStaged,
  originRange,
  refuseRepeatedKeys,
  stagedColumns,
  stagedRows,
  updateStaged,
} from './staging.ts';
import {
  type Counts,
  type ExportRun,
  type Furthest,
  NO_ROWS,
  type Plan,
  type Result,
  type StagedSplit,
  sumCounts,
  type Task,
} from './state.ts';
import { callRoutine, insertRows, type Table, updateEachRow } from './statements.ts';

const LOCK_RETRIES = { retries: 12, minTimeout: 50, maxTimeout: 2000, randomize: true };

/** Deadlocks and lock timeouts are tried again here, more often than a driver would. */
function retryingLocks<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, {
    ...LOCK_RETRIES,
    shouldRetry: ({ error }) => hasCode(error, 'DATABASE') && error.transient,
  });
}

export function runExportTask(run: ExportRun, plan: Plan, task: Task): Promise<Result> {
  return retryingLocks(() =>
    withTarget(run, plan.target, (loader) => new Attempt(run, plan, loader).run(task)),
  );
}

/** One try at a task, on one connection. */
class Attempt {
  readonly #run: ExportRun;
  readonly #plan: Plan;
  readonly #loader: Loader;
  #rowsRead = 0;
  /** Of the rows that this attempt has read, or taken over from a staging table. */
  #furthest: Furthest[] = [];

  constructor(run: ExportRun, plan: Plan, loader: Loader) {
    this.#run = run;
    this.#plan = plan;
    this.#loader = loader;
  }

  async run(task: Task): Promise<Result> {
    const { ownTables, target } = this.#plan;
    if (ownTables !== undefined) await showLife(this.#loader, target, ownTables);
    try {
      switch (task.do) {
        case 'write':
          return await this.#write(task.step, task.split);
        case 'stage': {
          const table = await this.#createStaging(false);
          return await this.#stage(task.split, async () => table);
        }
        case 'apply':
          this.#note(...task.staged);
          return await (this.#plan.keys.length > 0
            ? this.#update(task.step, async () => task.staged)
            : this.#applyInserts(task.step, task.staged));
        case 'gather':
          return await this.#gather(task.step);
        case 'prepare':
          return await this.#prepare(task.step, this.#plan.userStaging!);
        case 'fill':
          return await this.#fill(task.step, task.split, this.#plan.userStaging!);
        case 'move':
          this.#note(task);
          return await this.#move(task.step, task.rows, this.#plan.userStaging!);
      }
    } catch (error) {
      this.#run.context.onRows(-this.#rowsRead);
      throw error;
    }
  }

  async #write(step: string, split: number): Promise<Counts> {
    const [loader, plan] = [this.#loader, this.#plan];
    const rows = this.#rows(split);
    if (plan.target.kind !== 'table') return this.#commit(step, () => callRoutine(loader, plan, rows));
    if (plan.keys.length === 0) return this.#commitInserts(step, [split], () => this.#insert(split));
    const unlessDenied = (error: unknown): void => {
      if (!loader.refusal(error)?.denied) throw error;
    };
    const temporary = loader.mayStage && (await this.#createStaging(true).catch(unlessDenied));
    const upsert = this.#run.job.to.updateMode === 'allowinsert';
    if (!temporary) return this.#commit(step, () => updateEachRow(loader, plan, upsert, rows));
    const stage = async (table: () => Promise<Table>): Promise<StagedSplit[]> => {
      const staged = [await this.#stage(split, table)];
      await refuseRepeatedKeys(this.#run, loader, plan, staged);
      return staged;
    };
    // There, the first table only showed that the account may create one.
    if (loader.temporaryEndsAtCommit) return this.#update(step, () => stage(() => this.#createStaging(true)));
    const staged = await stage(async () => temporary);
    const counts = await this.#update(step, async () => staged);
    await loader.dropTable(staged[0].table, 1);
    return counts;
  }

  async #insert(split: number): Promise<Counts> {
    const { target, columns } = this.#plan;
    const inserted = await insertRows(this.#loader, target, columns, this.#rows(split));
    return { ...NO_ROWS, rows: this.#rowsRead, inserted };
  }

  #gather(step: string): Promise<Counts> {
    const splits = [...this.#plan.splits.keys()];
    return this.#commitInserts(step, splits, async () => {
      const counts = [await this.#insert(0)];
      for (const split of splits.slice(1)) {
        const staged = await awaitStaged(this.#run, split);
        this.#note(staged);
        counts.push(await insertStaged(this.#loader, this.#plan, [staged]));
      }
      return sumCounts(counts);
    });
  }

  async #createStaging(temporary: boolean): Promise<Table> {
    const plan = this.#plan;
    const table = { schema: plan.target.schema, name: newStagingName(plan) };
    return { ...(await this.#loader.createStaging(table, stagedColumns(plan), temporary)), bulk: true };
  }

  /** `open` is called again for a trial, since a rollback may have taken the table. */
  async #stage(split: number, open: () => Promise<Table>): Promise<StagedSplit> {
    const [loader, plan] = [this.#loader, this.#plan];
    const into = (table: Table) => (rows: Rows) =>
      insertRows(loader, table, stagedColumns(plan), stagedRows(plan, split, rows));
    const table = await open();
    const rows = await this.#locating(
      () => into(table)(this.#rows(split)),
      async (refusal) => replay(loader, plan, refusal, this.#rowsAgain([split]), into(await open())),
    );
    return { split, table: loader.tableSql(table), rows, furthest: this.#furthest };
  }

  #applyInserts(step: string, staged: StagedSplit[]): Promise<Counts> {
    const splits = staged.map(({ split }) => split);
    return this.#commitInserts(step, splits, () => insertStaged(this.#loader, this.#plan, staged));
  }

  /** `stage` is called in the transaction, and again in a trial. */
  #update(step: string, stage: () => Promise<StagedSplit[]>): Promise<Counts> {
    const [run, loader, plan] = [this.#run, this.#loader, this.#plan];
    const update = async (): Promise<Counts> => {
      const staged = await stage();
      await checkStaged(loader, staged);
      const counts: Counts[] = [];
      for (const table of staged) counts.push(await updateStaged(run, loader, plan, table));
      return sumCounts(counts);
    };
    const trial = async (refusal: Refusal): Promise<void> => {
      for (const table of await stage()) {
        const found = await findRefusedRow(loader, 0, table.rows, (start, end) =>
          updateStaged(run, loader, plan, table, originRange(table.split, start, end)),
        );
        if (!found) continue;
        const blamed = blame(loader, plan, found.error, found.row);
        if (!blamed || loader.refusal(found.error)?.code !== refusal.code) return;
        throw await errorAt(run, plan, table.split, found.row, blamed);
      }
    };
    return this.#locating(() => this.#commit(step, update), trial);
  }

  #prepare(step: string, staging: Target): Promise<Counts> {
    const { session } = this.#loader;
    const table = this.#loader.tableSql(staging);
    return openLedger(this.#run, this.#plan).once(this.#loader, step, async () => {
      if (this.#run.job.to.clearStagingTable) await session.query(`DELETE FROM ${table}`);
      if ((await session.query(`SELECT 1 FROM ${table} LIMIT 1`)).rows.length === 0) return NO_ROWS;
      throw new SluiceError(
        'USAGE',
        `The staging ${staging.label} is not empty.`,
        `Empty it, or add ${setting('clear-staging-table')}.`,
      );
    });
  }

  #fill(step: string, split: number, staging: Target): Promise<Counts> {
    const [loader, plan] = [this.#loader, { ...this.#plan, target: staging }];
    // Where the two tables differ in a column's type, only text is right for both.
    const columns = plan.columns.map((column) => {
      const own = findNamed(staging.columns, column.name)!;
      const same = own.sqlType === column.sqlType || column.transfer !== 'binary';
      return same ? column : { ...column, transfer: undefined };
    });
    const load = (rows: Rows) => insertRows(loader, staging, columns, rows);
    const fill = async (): Promise<Counts> => (
      await load(this.#rows(split)),
      { ...NO_ROWS, rows: this.#rowsRead, furthest: this.#furthest }
    );
    return this.#locating(
      () => openLedger(this.#run, plan).once(loader, step, fill),
      (refusal) => replay(loader, plan, refusal, this.#rowsAgain([split]), load),
    );
  }

  #move(step: string, rows: number, staging: Target): Promise<Counts> {
    const [loader, plan] = [this.#loader, this.#plan];
    const staged = [{ table: loader.tableSql(staging), rows }];
    const move = async (): Promise<Counts> => {
      const counts = await insertStaged(loader, plan, staged);
      await loader.session.query(`DELETE FROM ${staged[0].table}`);
      return counts;
    };
    return this.#commitInserts(step, [...plan.splits.keys()], move);
  }

  /** Runs the transaction that writes to the target. */
  #commit(step: string, work: () => Promise<Counts>): Promise<Counts> {
    const [loader, { target }] = [this.#loader, this.#plan];
    const count = () => queryNumber(loader, `SELECT count(*) FROM ${loader.tableSql(target)}`);
    const validated = async (): Promise<Counts> => {
      const before = await count();
      const counts = await work();
      const growth = (await count()) - before;
      if (growth + counts.updated === counts.rows) return counts;
      throw new SluiceError(
        'CHECK_FAILED',
        `${setting('validate')} failed: of ${counts.rows} rows read, ${growth} were added to ${target.label} and ${counts.updated} updated it.`,
        'Look for unmatched keys, or a trigger that skips rows.',
      );
    };
    return openLedger(this.#run, this.#plan).once(loader, step, async () => ({
      ...(await (this.#run.job.driver?.validate ? validated() : work())),
      // Before the commit, so that no kill can leave the rows in and the sequence behind.
      furthest: await advanceSequences(loader, this.#plan, this.#furthest),
    }));
  }

  #note(...parts: { furthest: Furthest[] }[]): void {
    this.#furthest = mergeFurthest(this.#plan, [{ furthest: this.#furthest }, ...parts]);
  }

  #rows(split: number): Rows {
    const run = this.#run;
    const inserts = run.job.to.updateMode === 'allowinsert';
    return (consume) =>
      collectRejected(run, split, (onReject) =>
        readSplit(run, this.#plan, split, onReject, async (batch) => {
          this.#note({ furthest: furthestInBatch(this.#plan, batch, inserts) });
          await consume(batch);
          this.#rowsRead += batch.rows;
          run.context.onRows(batch.rows);
        }),
      );
  }

  #rowsAgain(splits: readonly number[]): Rows {
    return async (consume) => {
      for (const split of splits) await readSplit(this.#run, this.#plan, split, () => {}, consume);
    };
  }

  /** If the server refuses a row during `work`, has `trial` find out which. Failing that, the refusal stands as it is. */
  async #locating<T>(work: () => Promise<T>, trial: (refusal: Refusal) => Promise<void>): Promise<T> {
    const loader = this.#loader;
    try {
      return await work();
    } catch (error) {
      const refusal = rowRefusal(loader, error);
      if (!refusal) throw error;
      const locate = async (): Promise<void> => {
        await loader.session.query('ROLLBACK');
        await loader.begin('trial');
        await trial(refusal);
      };
      const found = await locate().catch((failure: unknown) => failure);
      throw found instanceof LocatedError ? found : error;
    }
  }

  #commitInserts(step: string, splits: readonly number[], work: () => Promise<Counts>): Promise<Counts> {
    const [loader, plan] = [this.#loader, this.#plan];
    const insert = (rows: Rows) => insertRows(loader, plan.target, plan.columns, rows);
    return this.#locating(
      () => this.#commit(step, work),
      (refusal) => replay(loader, plan, refusal, this.#rowsAgain(splits), insert),
    );
  }
}
