import type { Run } from '../../runner/tool.ts';
import { isTransient } from '../../support/errors.ts';

/**
 * Works through a task's items, and leaves the rest for a later stage once `mayBegin` says that time is short, or an item
 * fails in a way that may pass. The first item always runs, so that every task gets further. By default none is begun in
 * the second half of the time limit.
 */
export async function inTurn<Item, Result>(
  { context: { limits, signal } }: Run,
  items: Item[],
  work: (item: Item) => Promise<Result | undefined>,
  {
    results = [] as Result[],
    mayBegin = () => !limits || limits.deadlineMs - Date.now() > limits.taskMs / 2,
  } = {},
): Promise<Result[]> {
  for (const item of items) {
    signal.throwIfAborted();
    if (results.length > 0 && !mayBegin()) break;
    try {
      const result = await work(item);
      if (result) results.push(result);
    } catch (error) {
      if (isTransient(error) && results.length > 0) break;
      throw error;
    }
  }
  return results;
}
