// The tasks that move rows: those that read splits, and those of a sink's later rounds.
import type { Batch } from '../../batch/batch.ts';
import { windDownMs } from '../../runner/context.ts';
import { getReplanHints } from '../../runner/replan.ts';
import type { Reader, RowOutput, Split } from '../../sources/source.ts';
import { isTransient, SluiceError, toFailure } from '../../support/errors.ts';
import { BranchWriter } from './branch-writer.ts';
import type { BranchResult, ReadPart, Result, SplitResult, Task } from './state.ts';
import { withoutHiddenValue } from './hidden-values.ts';
import { forTable, type Transfer } from './transfer.ts';
import { inTurn } from './turns.ts';

/** Reads a task's splits, one after another, for as long as there is time. */
export async function readParts(transfer: Transfer, task: Task & { phase: 'read' }): Promise<Result[]> {
  const { source, context } = transfer;
  const stopMs = context.limits ? windDownMs(context.limits) : Infinity;
  const outOfTime = new AbortController();
  const reason = new SluiceError('LIMIT', 'The worker is out of time.');
  const timer = context.limits && setTimeout(() => outOfTime.abort(reason), stopMs - Date.now());
  const signal = AbortSignal.any([context.signal, outOfTime.signal]);
  const reader = source.openReader(
    task.seat,
    task.parts.map((part) => part.source),
  );
  const [results, givenUp] = [[] as Result[], new Set<number>()];
  let longestMs = 0;
  const read = async ({ part, split }: { part: ReadPart; split: Split }): Promise<Result | undefined> => {
    const [{ table }, startedMs] = [part, Date.now()];
    if (givenUp.has(table)) return undefined;
    try {
      const done = await readSplit(
        forTable(transfer, part.settings, part.fields),
        reader,
        part,
        split,
        signal,
      );
      longestMs = Math.max(longestMs, Date.now() - startedMs);
      return { kind: 'read', table, done };
    } catch (error) {
      if (outOfTime.signal.aborted)
        return results.length === 0 ? { kind: 'slow', table, split: split.index } : undefined;
      const result = toResult(
        transfer,
        task,
        table,
        source.classify?.(part.source, error) ?? error,
        split.index,
      );
      if (result.kind === 'replan' || !transfer.publishesPartial) givenUp.add(table);
      return result;
    }
  };
  try {
    const splits = task.parts.flatMap((part) => part.splits.map((split) => ({ part, split })));
    const mayBegin = (): boolean => !outOfTime.signal.aborted && Date.now() + longestMs < stopMs;
    return await inTurn(transfer, splits, read, { results, mayBegin });
  } catch (error) {
    await discardResults(transfer, task, results);
    throw error;
  } finally {
    clearTimeout(timer);
    await reader.close?.();
  }
}

async function readSplit(
  transfer: Transfer,
  reader: Reader<unknown, Split, unknown>,
  part: ReadPart,
  split: Split,
  signal: AbortSignal,
): Promise<SplitResult> {
  const writers: BranchWriter[] = [];
  let [rows, isWriting] = [0, false];
  const deliver = async ({ rows: count }: Batch, write: (writer: BranchWriter) => Promise<void>) => {
    signal.throwIfAborted();
    isWriting = true;
    for (const writer of writers) await write(writer);
    isWriting = false;
    rows += count;
    transfer.context.onRows(count);
  };
  const output: RowOutput = {
    write: (batch, events) => deliver(batch, (writer) => writer.write(batch, events)),
    reject: (records) => deliver(records, (writer) => writer.reject(records)),
    async delete(keys) {
      for (const writer of writers) await writer.delete(keys);
    },
    async keep(batch) {
      signal.throwIfAborted();
      for (const writer of writers) await writer.keep(batch);
    },
    attach: (key, bytes) => writers[0].attach(key, bytes),
  };
  try {
    for (const branch of part.branches.keys())
      writers.push(await BranchWriter.open(transfer, part, branch, split));
    const summary = await reader.read(part.source, split, output, signal);
    // A reader that has merely stopped would pass for one that has finished.
    signal.throwIfAborted();
    isWriting = true;
    const branches: BranchResult[] = [];
    for (const writer of writers) branches.push(await writer.finish());
    return { split, summary, rows, branches };
  } catch (error) {
    await Promise.all(writers.map((writer) => writer.discard()));
    throw withoutHiddenValue(transfer, error, isWriting ? undefined : part.label);
  }
}

export function runSinkTasks(transfer: Transfer, task: Task & { phase: 'shuffle' }): Promise<Result[]> {
  return inTurn(transfer, task.tasks, ({ table, id, branch, writer, task: own }) =>
    transfer.sink.runTask!(writer, own).then(
      (written): Result => ({ kind: 'written', table, id, branch, written }),
      (error: unknown) => toResult(transfer, task, table, withoutHiddenValue(transfer, error)),
    ),
  );
}

/** What an error means for a table. It is thrown where the driver must try again, or the whole run must end. */
function toResult(
  { context }: Transfer,
  { isList }: Task,
  table: number,
  error: unknown,
  split?: number,
): Result {
  const [hints, failure] = [getReplanHints(error), toFailure(error)];
  if (hints) return { kind: 'replan', table, failure, hints };
  if (!isList || isTransient(error) || context.signal.aborted) throw error;
  return { kind: 'failed', table, failure, split };
}

export async function discardResults({ sink }: Transfer, task: Task, results: Result[]): Promise<void> {
  for (const result of results) {
    if (result.kind === 'written' && task.phase === 'shuffle') {
      const { writer } = task.tasks.find(({ table, id }) => table === result.table && id === result.id)!;
      await sink.discard(writer, result.written);
    } else if (result.kind === 'read' && task.phase === 'read') {
      const { branches } = task.parts.find(({ table }) => table === result.table)!;
      for (const [branch, { written }] of result.done.branches.entries())
        await sink.discard(branches[branch].writer, written);
    }
  }
}
