import type { Batch } from '../batch/batch.ts';
import { type DayOrders, getDayOrders, refuseMixedDayOrders } from '../batch/text/day-order.ts';
import { putFirstJson } from '../store/json.ts';
import type { Store } from '../store/store.ts';
import { RunFiles } from './run-files.ts';

/** Holds a task's dates to the order of day and month that any task of the run saw first in that column. */
export function createDayOrderCheck(
  home: Store,
  run: string,
): (file: string, batch: Pick<Batch, 'fields' | 'columns'>) => Promise<void> {
  const agreed: (DayOrders & { file: string })[] = [];
  return async (file, { fields, columns }) => {
    for (const [index, column] of columns.entries()) {
      const own = getDayOrders(column);
      if (!own) continue;
      const key = new RunFiles(home, run).workKey(`day-order/${index}`);
      const first = (agreed[index] ??= await putFirstJson(home, key, { ...own, file }, { temporary: true }));
      refuseMixedDayOrders(`${first.file} and ${file}`, fields[index].name, { ...own, ...first });
    }
  };
}
