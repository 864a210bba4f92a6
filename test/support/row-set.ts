import { RowSet } from '../../core/batch/ops/row-set.ts';
import { rowsToBatch } from '../../core/batch/values.ts';

export function rowSetOf(numbers: readonly number[]): RowSet {
  const set = new RowSet();
  set.add(
    rowsToBatch(
      [{ name: 'row', type: { kind: 'int32' } }],
      numbers.map((number) => [number]),
    ),
  );
  return set;
}
