import type { Run } from './tool.ts';

const DEFAULT_MAPPERS = 4;

/** How many tasks of a run may work at once. */
export function countMappers({ job, context }: Run<{ driver?: { mappers?: number } }>): number {
  return Math.min(job.driver?.mappers ?? DEFAULT_MAPPERS, context.limits?.concurrency ?? Infinity);
}
