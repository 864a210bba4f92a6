import type { Batch } from '../batch/batch.ts';
import type { Field } from '../batch/types.ts';
import type { Transforms } from '../job/transforms.ts';
import type { TransformContext } from './transform.ts';

export type { TransformContext };

/** Every row that goes in is kept, dropped or quarantined. The batches are reused by the next call. */
interface Converted {
  kept: Batch;
  dropped: number;
  /** How many rows a check, and not a filter, has dropped or quarantined. */
  rejected: number;
  /** The rows as converted, with their reason. */
  quarantined?: Batch;
  /** The converted keys of the rows that a filter dropped, if the chain was given a key. */
  filteredKeys?: Batch;
}

export interface Chain {
  /** The columns of `kept`. */
  fields: readonly Field[];
  /** Leaves its input as it is, since other branches read it too. */
  apply(batch: Batch): Converted;
}

/**
 * A branch's transforms, the job's own first. The planner opens a chain too, to learn its columns.
 * `key` has the places of a merge key among those columns.
 */
export async function openChain(
  fields: readonly Field[],
  transforms: Transforms[],
  context: TransformContext,
  key: number[] = [],
): Promise<Chain> {
  if (transforms.some(({ converters, checks }) => converters?.length || checks?.length)) {
    return (await import('./chain.ts')).buildChain(fields, transforms, context, key);
  }
  return { fields, apply: (batch) => ({ kept: batch, dropped: 0, rejected: 0 }) };
}
