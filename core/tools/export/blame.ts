import { type Batch, createBatch } from '../../batch/batch.ts';
import { appendRows } from '../../batch/ops/take.ts';
import { type Loader, type Refusal, RowError, type Rows } from '../../databases/loader.ts';
import { isTransient } from '../../support/errors.ts';
import { LocatedError, readSplit } from './read.ts';
import type { Writer } from './state.ts';

/*
 * A server that refuses a bulk statement seldom says for which row. Rather than have every row carry its
 * origin, a failed load is repeated in smaller and smaller parts, in a transaction that is never committed.
 */

/** Classes of SQLSTATE that no row is to blame for: connections, rights, syntax, resources, locks. */
const NOT_ABOUT_A_ROW = /^(08|0A|25|28|2D|3[BDF]|40|42|5[3578]|70|XX)/;

function rowRefusal(loader: Loader, error: unknown): Refusal | undefined {
  const refusal = loader.refusal(error);
  return refusal && !isTransient(error) && !NOT_ABOUT_A_ROW.test(refusal.sqlState) ? refusal : undefined;
}

export function blame({ loader, plan }: Writer, error: unknown, row: number): RowError | undefined {
  const refusal = rowRefusal(loader, error);
  if (!refusal) return undefined;
  const constraint = plan.target.constraints.find(({ name }) => name === refusal.constraint);
  const columns = refusal.column === undefined ? (constraint?.columns ?? []) : [refusal.column];
  return new RowError(row, columns, `the server refused it: ${refusal.text}`);
}

/**
 * Runs `attempt` on the rows from `start` up to `end`, and finds the first that fails once those before it
 * are in. The rows that pass stay in the transaction.
 */
export async function findRefusedRow(
  loader: Loader,
  start: number,
  end: number,
  attempt: (start: number, end: number) => Promise<unknown>,
): Promise<{ row: number; error: unknown } | undefined> {
  const { session } = loader;
  await session.query('SAVEPOINT sluice');
  try {
    await attempt(start, end);
    await session.query('RELEASE SAVEPOINT sluice');
    return undefined;
  } catch (error) {
    if (!rowRefusal(loader, error)) throw error;
    if (end - start <= 1) return { row: start, error };
  }
  await session.query('ROLLBACK TO SAVEPOINT sluice');
  const middle = Math.floor((start + end) / 2);
  return (
    (await findRefusedRow(loader, start, middle, attempt)) ?? findRefusedRow(loader, middle, end, attempt)
  );
}

/** A handler for a failed write. If the server refused a row, `trial` finds out which; else the error stands as it is. */
export function locateRefusal({ loader }: Writer, trial: (refusal: Refusal) => Promise<void>) {
  return async (error: unknown): Promise<never> => {
    const refusal = rowRefusal(loader, error);
    if (!refusal) throw error;
    try {
      await loader.session.query('ROLLBACK');
      await loader.begin('trial');
      await trial(refusal);
    } catch (found) {
      if (found instanceof LocatedError) throw found;
    }
    throw error;
  };
}

/** Gives `write` the task's rows again, by batches. Throws from within the read, where a refused row's place is known. */
export async function replay(writer: Writer, refusal: Refusal, write: (rows: Rows) => Promise<unknown>) {
  const { plan, loader } = writer;
  const tryBatch = async (batch: Batch): Promise<void> => {
    const found = await findRefusedRow(loader, 0, batch.rows, (start, end) =>
      write(async (consume) => consume(slice(batch, start, end))),
    );
    if (!found) return;
    // Taken apart, a load can fail in a new way, as when a row refers to a later one.
    const same = loader.refusal(found.error)?.code === refusal.code;
    throw (same && blame(writer, found.error, found.row)) || found.error;
  };
  for (const split of Object.keys(plan.splits)) await readSplit(writer, Number(split), () => {}, tryBatch);
}

function slice(batch: Batch, start: number, end: number): Batch {
  if (end - start === batch.rows) return batch;
  const part = createBatch(batch.fields, end - start);
  const rows = Int32Array.from({ length: end - start }, (_, index) => start + index);
  appendRows(part, batch, rows, rows.length);
  return part;
}
