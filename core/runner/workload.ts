import type { Limits } from './context.ts';
import { divideEvenly } from '../support/divide.ts';
import { sumBy } from '../support/sum.ts';

const MB = 1 << 20;
/** What a worker is sure to manage, with half of its time to spare. */
const SLOW_BYTES_PER_MS = 2000;
const MOST_TASK_BYTES = 1024 * MB;
/** Bounds what a later merge copies for one changed row. */
const MOST_UNIT_BYTES = 128 * MB;
/** Opening and ending a file takes about as long as this many bytes do. */
const FILE_BYTES = 64 * 1024;
/** Below this, the work takes less time than starting a thread. */
const LIGHT_BYTES = 8 * MB;

/** Shares work out among tasks, so that all workers have some and none outlasts its time limit. */
export class Workload {
  readonly taskBytes: number;
  readonly sectionBytes: number;
  private readonly mappers: number;
  private readonly mostTasks: number;

  constructor(mappers: number, limits: Limits | undefined) {
    this.taskBytes = Math.min(MOST_TASK_BYTES, (limits?.taskMs ?? Infinity) * SLOW_BYTES_PER_MS);
    this.sectionBytes = Math.min(MOST_UNIT_BYTES, this.taskBytes / 4);
    this.mappers = mappers;
    this.mostTasks = limits?.tasks ?? Infinity;
  }

  /** Neighbours stay together, and keep their order. `itemBytes` is what each item costs whatever its size. */
  divide<T>(
    items: readonly T[],
    countBytes: (item: T) => number,
    itemBytes = FILE_BYTES,
  ): { groups: T[][]; light: boolean } {
    const weigh = (item: T): number => countBytes(item) + itemBytes;
    const total = sumBy(items, weigh);
    return { groups: divideEvenly(items, weigh, this.countTasks(total)), light: total < LIGHT_BYTES };
  }

  countTasks(bytes: number): number {
    const least = bytes < LIGHT_BYTES ? 1 : this.mappers;
    return Math.min(this.mostTasks, Math.max(least, Math.ceil(bytes / this.taskBytes)));
  }
}
