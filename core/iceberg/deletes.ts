// Applies a data file's position and equality deletes.
import { type Batch, batchByteLength, createBatch } from '../batch/batch.ts';
import { spells } from '../batch/byte-buffer.ts';
import { compact } from '../batch/ops/compact.ts';
import { RowSet } from '../batch/ops/row-set.ts';
import type { Field } from '../batch/types.ts';
import { int64At } from '../batch/values.ts';
import type { Section } from '../formats/format.ts';
import { KeyTable, TABLE_BYTES_PER_KEY } from '../shuffle/key-table.ts';
import { SluiceError } from '../support/errors.ts';
import { groupBy } from '../support/group.ts';
import { numberRows, readOldRows } from '../upsert/old-rows.ts';
import { TABLE_BYTES } from '../upsert/search.ts';
import type { OldFile } from '../upsert/state.ts';
import { type Columns, DELETED_PATH, DELETED_POSITION, type DeleteFile, type ScanFile } from './scan.ts';
import { openTableFile, type TableFile } from './table-file.ts';

export async function openScanFile(file: ScanFile, columns: Columns): Promise<OldFile & TableFile> {
  const opened = await openTableFile(file, columns);
  return {
    ...opened,
    findDeleted: async () => (file.deletes.length > 0 ? findDeleted(file, columns) : undefined),
  };
}

/** Delivers the rows that no delete has removed. `describeRow` names a batch's row by its place in the file. */
export async function readLiveRows(
  file: OldFile,
  fields: readonly Field[],
  { start, end }: Section = { start: 0, end: Infinity },
  consume: (batch: Batch, describeRow: (row: number) => string) => void | Promise<void>,
): Promise<void> {
  const own = (await numberRows(file)).filter(
    ({ section }) => (section?.start ?? 0) >= start && (section?.start ?? 0) < end,
  );
  const deleted = await file.findDeleted?.();
  const spare = createBatch(fields, 0);
  await readOldRows(file, own, fields, async (batch, firstRow) => {
    const describeRow = (live: number): string => {
      let row = firstRow;
      for (let passed = 0; deleted?.has(row) || passed++ < live;) row++;
      return `row ${row + 1}`;
    };
    const kept = deleted?.outside(firstRow, batch.rows);
    if (!kept || kept.rows === batch.rows) return consume(batch, describeRow);
    compact(spare, batch, kept.runs);
    if (kept.rows > 0) await consume(spare, describeRow);
  });
}

async function findDeleted(file: ScanFile, columns: Columns): Promise<RowSet> {
  const deleted = new RowSet();
  for (const deletes of groupBy(file.deletes, ({ equalityIds }) => String(equalityIds)).values()) {
    if (deletes[0].equalityIds) await addEqualRows(file, columns, deletes, deleted);
    else for (const own of deletes) await addPositions(file, own, deleted);
  }
  return deleted;
}

async function addPositions({ path, rows: size }: ScanFile, own: DeleteFile, deleted: RowSet): Promise<void> {
  const fields = own.isOwn ? [DELETED_POSITION] : [DELETED_POSITION, DELETED_PATH];
  const wanted = Buffer.from(path);
  await (
    await openTableFile(own, { fields })
  ).read(fields, undefined, ({ columns: [{ words }, paths], rows }) => {
    for (let row = 0; row < rows; row++) {
      const position = int64At(words, row);
      const isOwn = !paths || spells(paths.bytes, paths.offsets[row], paths.offsets[row + 1], wanted);
      if (isOwn && position >= 0 && position < size) deleted.addRow(position);
    }
  });
}

/** The deletes all go by the same columns. The file is read once for each table full of their keys. */
async function addEqualRows(
  file: ScanFile,
  columns: Columns,
  deletes: DeleteFile[],
  deleted: RowSet,
): Promise<void> {
  const fields = deletes[0].equalityIds!.map((id): Field => {
    const field = [...columns.fields, ...columns.dropped].find((each) => each.id === id);
    if (field && field.type.kind !== 'list') return { ...field, name: String(id) };
    const problem = `${deletes[0].path} deletes rows by a nested column, which cannot be read.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Have another engine compact the table.');
  });
  const data = await openTableFile(file, { ...columns, fields });
  let keys = new KeyTable(fields, 0);
  const search = async (): Promise<void> => {
    await readOldRows(data, await numberRows(data), fields, async (batch, firstRow) => {
      const found = new Int32Array(batch.rows);
      for (const row of found.subarray(0, keys.findAll(batch, found))) deleted.addRow(firstRow + row);
    });
    keys = new KeyTable(fields, 0);
  };
  for (const own of deletes) {
    await (
      await openTableFile(own, { ...columns, fields })
    ).read(fields, undefined, async (batch) => {
      keys.include(batch);
      if (batchByteLength(keys.keys) + keys.keys.rows * TABLE_BYTES_PER_KEY > TABLE_BYTES / 2) await search();
    });
  }
  if (keys.keys.rows > 0) await search();
}
