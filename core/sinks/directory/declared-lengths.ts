import type { Batch } from '../../batch/batch.ts';
import { indexOfField } from '../../batch/types.ts';
import { countCharacters } from '../../batch/values.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { createMisreadCheck } from './misread.ts';
import type { TargetPlan } from './target.ts';

/** Query engines cut a value to its column's declared length without a word, so a longer one fails the run. */
export function createLengthCheck(target: TargetPlan): (batch: Batch) => Batch {
  const { table, fields } = target;
  const refuseMisread = createMisreadCheck(target);
  const { columns = [], partitionColumns = [] } = table?.table ?? {};
  const declared = [
    ...columns.map((column, index) => ({ ...column, index })),
    ...partitionColumns.map((column) => ({ ...column, index: indexOfField(fields, column.name) })),
  ];
  const limits = declared.flatMap((column) => {
    const length = /^(?:var)?char\((\d+)\)$/.exec(column.type)?.[1];
    return length && column.index >= 0 ? { ...column, length: Number(length) } : [];
  });
  return (batch) => {
    for (const { name, type, index, length } of limits) {
      const values = batch.columns[index];
      for (let row = 0; row < batch.rows; row++) {
        if (values.offsets[row + 1] - values.offsets[row] <= length || countCharacters(values, row) <= length)
          continue;
        const problem = `Column ${quoted(name)} is ${type} in the catalog, and a value has ${countCharacters(values, row)} characters.`;
        throw new SluiceError('BAD_VALUE', problem, 'Widen the column, or make it a string.');
      }
    }
    refuseMisread(batch);
    return batch;
  };
}
