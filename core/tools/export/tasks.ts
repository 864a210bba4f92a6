import pRetry from 'p-retry';
import type { Loader, Refusal, Rows, Target } from '../../databases/loader.ts';
import { findNamed } from '../../databases/source-sql.ts';
import { hasCode, setting, SluiceError } from '../../support/errors.ts';
import { blame, findRefusedRow, replay, rowRefusal } from './blame.ts';
import { queryNumber, withTarget } from './connection.ts';
import { commitOnce } from './commit-guard.ts';
import { newStagingName, showLife } from './own-tables.ts';
import { collectRejected } from './quarantine.ts';
import { errorAt, LocatedError, readSplit } from './read.ts';
import { advanceSequences, furthestInBatch, mergeFurthest } from './sequences.ts';
import {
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

export function runExportTask(run: ExportRun, task: Task): Promise<Result> {
  const attempt = () =>
    withTarget(run, task.plan.target, (loader) => new Attempt(run, task.plan, loader).run(task));
  // Deadlocks and lock timeouts are tried again here, more often than a driver would.
  return pRetry(attempt, {
    ...LOCK_RETRIES,
    shouldRetry: ({ error }) => hasCode(error, 'DATABASE') && error.transient,
  });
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
    const { runTable, target } = this.#plan;
    if (runTable !== undefined) await showLife(this.#loader, target, runTable);
    try {
      switch (task.phase) {
        case 'write':
          return await this.#write(task.transaction, task.split);
        case 'stage': {
          const table = await this.#createStaging(false);
          return await this.#stage(task.split, async () => table);
        }
        case 'apply':
          this.#mergeFurthest(...task.staged);
          return await (this.#plan.keys.length > 0
            ? this.#update(task.transaction, async () => task.staged)
            : this.#commitInserts(task.transaction, () =>
                insertStaged(this.#loader, this.#plan, task.staged),
              ));
        case 'prepare':
          return await this.#prepare(task.transaction, task.staging);
        case 'fill':
          return await this.#fill(task.transaction, task.split, task.staging);
        case 'move':
          this.#mergeFurthest(task);
          return await this.#move(task.transaction, task.rows, task.staging);
      }
    } catch (error) {
      this.#run.context.onRows(-this.#rowsRead);
      throw error;
    }
  }

  async #write(transaction: string, split: number): Promise<Counts> {
    const [loader, plan] = [this.#loader, this.#plan];
    const rows = this.#rows(split);
    if (plan.target.kind !== 'table') return this.#commit(transaction, () => callRoutine(loader, plan, rows));
    if (plan.keys.length === 0) {
      return this.#commitInserts(transaction, async () => {
        const inserted = await insertRows(loader, plan.target, plan.columns, rows);
        return { ...NO_ROWS, rows: this.#rowsRead, inserted };
      });
    }
    const unlessDenied = (error: unknown): void => {
      if (!loader.refusal(error)?.denied) throw error;
    };
    const temporary = loader.mayStage && (await this.#createStaging(true).catch(unlessDenied));
    const upsert = this.#run.job.to.updateMode === 'allowinsert';
    if (!temporary) return this.#commit(transaction, () => updateEachRow(loader, plan, upsert, rows));
    const stage = async (table: () => Promise<Table>): Promise<StagedSplit[]> => {
      const staged = [await this.#stage(split, table)];
      await refuseRepeatedKeys(this.#run, loader, plan, staged);
      return staged;
    };
    // Where it ends at the commit, the first table has only shown that the account may create one.
    if (loader.temporaryEndsAtCommit)
      return this.#update(transaction, () => stage(() => this.#createStaging(true)));
    const staged = await stage(async () => temporary);
    const counts = await this.#update(transaction, async () => staged);
    await loader.dropTable(staged[0].table, 1);
    return counts;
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
      async (refusal) => replay(loader, plan, refusal, this.#rowsAgain, into(await open())),
    );
    return { split, table: loader.tableSql(table), rows, furthest: this.#furthest };
  }

  /** `stage` is called in the transaction, and again in a trial. */
  #update(transaction: string, stage: () => Promise<StagedSplit[]>): Promise<Counts> {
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
    return this.#locating(() => this.#commit(transaction, update), trial);
  }

  #prepare(transaction: string, staging: Target): Promise<Counts> {
    const { session } = this.#loader;
    const table = this.#loader.tableSql(staging);
    return commitOnce(this.#run, this.#plan, this.#loader, transaction, async () => {
      if (this.#run.job.to.clearStagingTable) await session.query(`DELETE FROM ${table}`);
      if ((await session.query(`SELECT 1 FROM ${table} LIMIT 1`)).rows.length === 0) return NO_ROWS;
      throw new SluiceError('USAGE', `The staging ${staging.label} is not empty.`, {
        wayOut: `Empty it, or add ${setting('clear-staging-table')}.`,
        subject: { table: staging.name },
      });
    });
  }

  #fill(transaction: string, split: number, staging: Target): Promise<Counts> {
    const [loader, plan] = [this.#loader, { ...this.#plan, target: staging }];
    // Where the two tables differ in a column's type, only text is right for both.
    const columns = plan.columns.map((column) => {
      const own = findNamed(staging.columns, column.name)!;
      const same = own.sqlType === column.sqlType || column.transfer !== 'binary';
      return same ? column : { ...column, transfer: undefined };
    });
    const load = (rows: Rows) => insertRows(loader, staging, columns, rows);
    const fill = async (): Promise<Counts> => {
      await load(this.#rows(split));
      return { ...NO_ROWS, rows: this.#rowsRead, furthest: this.#furthest };
    };
    return this.#locating(
      () => commitOnce(this.#run, plan, loader, transaction, fill),
      (refusal) => replay(loader, plan, refusal, this.#rowsAgain, load),
    );
  }

  #move(transaction: string, rows: number, staging: Target): Promise<Counts> {
    const [loader, plan] = [this.#loader, this.#plan];
    const staged = [{ table: loader.tableSql(staging), rows }];
    const move = async (): Promise<Counts> => {
      const counts = await insertStaged(loader, plan, staged);
      await loader.session.query(`DELETE FROM ${staged[0].table}`);
      return counts;
    };
    return this.#commitInserts(transaction, move);
  }

  /** Runs the transaction that writes to the target. */
  #commit(transaction: string, work: () => Promise<Counts>): Promise<Counts> {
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
        { wayOut: 'Look for unmatched keys, or a trigger that skips rows.', subject: { table: target.name } },
      );
    };
    return commitOnce(this.#run, this.#plan, loader, transaction, async () => ({
      ...(await (this.#run.job.driver?.validate ? validated() : work())),
      // Before the commit, so that no kill can leave the rows in and the sequence behind.
      furthest: await advanceSequences(loader, this.#plan, this.#furthest),
    }));
  }

  #mergeFurthest(...parts: { furthest: Furthest[] }[]): void {
    this.#furthest = mergeFurthest(this.#plan, [{ furthest: this.#furthest }, ...parts]);
  }

  #rows(split: number): Rows {
    const run = this.#run;
    const inserts = run.job.to.updateMode === 'allowinsert';
    return (consume) =>
      collectRejected(run, split, (onReject) =>
        readSplit(run, this.#plan, split, onReject, async (batch) => {
          this.#mergeFurthest({ furthest: furthestInBatch(this.#plan, batch, inserts) });
          await consume(batch);
          this.#rowsRead += batch.rows;
          run.context.onRows(batch.rows);
        }),
      );
  }

  /** All the task's rows, for a trial. */
  readonly #rowsAgain: Rows = async (consume) => {
    for (const split of Object.keys(this.#plan.splits))
      await readSplit(this.#run, this.#plan, Number(split), () => {}, consume);
  };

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

  #commitInserts(transaction: string, work: () => Promise<Counts>): Promise<Counts> {
    const [loader, plan] = [this.#loader, this.#plan];
    const insert = (rows: Rows) => insertRows(loader, plan.target, plan.columns, rows);
    return this.#locating(
      () => this.#commit(transaction, work),
      (refusal) => replay(loader, plan, refusal, this.#rowsAgain, insert),
    );
  }
}
