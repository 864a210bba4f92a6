import type { Field } from '../batch/types.ts';
import type { Transforms } from '../job/transforms.ts';
import type { Chain, TransformContext } from './transform.ts';

export type { Chain };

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
