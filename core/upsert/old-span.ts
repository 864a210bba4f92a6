// The old rows that a read of a span is compared with.
import type { Batch } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { type Field, indexOfField } from '../batch/types.ts';
import type { RankRange } from '../dataset/ranks.ts';
import type { Span } from '../dataset/target-state.ts';
import { everyRow } from '../batch/ops/take.ts';
import { numberRows, readOldRows } from './old-rows.ts';
import type { TaskScope } from './state.ts';

/** `compared` are all columns but the marker. */
export interface CompareScope extends TaskScope {
  compared: Field[];
}

/** The first `count` of `chosen` are rows of a batch, in order. The batch has the compared columns, from `firstRow` of a file on. */
export interface OldRows {
  file: number;
  firstRow: number;
  batch: Batch;
  chosen: Int32Array;
  count: number;
  /** The span's column, for each row of the batch. */
  keys: Float64Array;
}

/** Whether rows whose keys have this range may lie in a span. The first span also has the NULLs, which no range shows. */
export function mayLieIn({ from, to = Infinity }: Span, key: Field, range: RankRange | undefined): boolean {
  if (!range || (from === undefined && !key.notNull)) return true;
  return Number(range.max) >= (from ?? -Infinity) && Number(range.min) < to;
}

/** An integer column as doubles, in `spare` if that is large enough. NULL is lowest. */
export function toKeys({ valid, words, width }: Column, rows: number, spare: Float64Array): Float64Array {
  const keys = spare.length < rows ? new Float64Array(rows) : spare;
  if (width === 1) keys.set(words.subarray(0, rows));
  else for (let row = 0; row < rows; row++) keys[row] = words[2 * row + 1] * 2 ** 32 + (words[2 * row] >>> 0);
  for (let row = valid.indexOf(0); row >= 0 && row < rows; row = valid.indexOf(0, row + 1))
    keys[row] = -Infinity;
  return keys;
}

/** Delivers the rows that lie in the span, and are neither deleted nor marked so. */
export async function readSpan(
  { compared, marker, openOld, signal }: CompareScope,
  files: number[],
  span: Span,
  consume: (old: OldRows) => void | Promise<void>,
): Promise<void> {
  const key = span.column === undefined ? -1 : indexOfField(compared, span.column);
  let chosen = new Int32Array(0);
  let keys: Float64Array = new Float64Array(0);
  for (const file of files) {
    const opened = await openOld(file);
    const sections = (await numberRows(opened)).filter(
      ({ getRange }) => key < 0 || mayLieIn(span, compared[key], getRange?.(compared[key])),
    );
    const deleted = sections.length > 0 ? await opened.findDeleted?.() : undefined;
    await readOldRows(
      opened,
      sections,
      marker ? [...compared, marker] : compared,
      async ({ columns, rows }, firstRow) => {
        signal.throwIfAborted();
        if (chosen.length < rows) chosen = new Int32Array(rows);
        let count = rows;
        if (key < 0) chosen.set(everyRow(rows).subarray(0, rows));
        else count = listInSpan((keys = toKeys(columns[key], rows, keys)), rows, span, chosen);
        if (marker) count = dropFlagged(chosen, count, columns[compared.length].valid);
        if (deleted) count = dropFlagged(chosen, count, deleted.toFlags(firstRow, rows));
        const batch = { fields: compared, columns: columns.slice(0, compared.length), rows };
        if (count > 0) await consume({ file, firstRow, batch, chosen, count, keys });
      },
    );
  }
}

function listInSpan(
  keys: Float64Array,
  rows: number,
  { from = -Infinity, to = Infinity }: Span,
  chosen: Int32Array,
): number {
  let count = 0;
  for (let row = 0; row < rows; row++) if (keys[row] >= from && keys[row] < to) chosen[count++] = row;
  return count;
}

function dropFlagged(rows: Int32Array, count: number, flags: Uint8Array): number {
  let kept = 0;
  for (let at = 0; at < count; at++) if (flags[rows[at]] === 0) rows[kept++] = rows[at];
  return kept;
}
