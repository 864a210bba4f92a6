// Keeps deleted rows, by writing them again with the time of their deletion.
import { createBatch } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { repeated } from '../batch/ops/constant.ts';
import { appendRows, everyRow } from '../batch/ops/take.ts';
import { setValue } from '../batch/values.ts';
import type { NewFile } from '../dataset/record.ts';
import { numberRows, readOldRows } from '../upsert/old-rows.ts';
import { readRowList } from '../upsert/row-lists.ts';
import type { Output, TaskScope } from '../upsert/state.ts';

/** `lists` are the scratches that name the rows of the output's one section. */
export async function markDeleted(
  scope: TaskScope,
  output: Output,
  lists: string[],
  epochMs: number,
): Promise<NewFile[]> {
  const { store, fields, marker, signal } = scope;
  const [{ number, file: index }] = output.sections;
  const [deleted, old] = await Promise.all([readRowList(store, lists, number), scope.openOld(index)]);
  const sections = (await numberRows(old)).filter(
    ({ firstRow, group }) => !group || deleted.countWithin(firstRow, group.rows) > 0,
  );
  const time = new Column(marker!.type, 1);
  setValue(time, 0, BigInt(epochMs) * 1000n);
  const [mark, chosen, file] = [repeated(time), createBatch(fields, 0), scope.open(output)];
  await readOldRows(old, sections, fields, async (batch, firstRow) => {
    signal.throwIfAborted();
    const rows = everyRow(batch.rows)
      .subarray(0, batch.rows)
      .filter((row) => deleted.has(firstRow + row));
    if (rows.length === 0) return;
    chosen.rows = 0;
    appendRows(chosen, batch, rows, rows.length);
    const columns = chosen.columns.map((column, at) => (fields[at] === marker ? mark(chosen) : column));
    await file.write({ ...chosen, columns });
  });
  return file.finish();
}
