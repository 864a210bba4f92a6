import type { Batch } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { valueText } from '../../batch/text/render.ts';
import type { Sequence } from '../../databases/loader.ts';
import { quoted } from '../../support/errors.ts';
import type { Attempt, Furthest, Plan } from './state.ts';

/*
 * A sequence knows nothing of the values that an export writes, and would give them to the application again. They
 * are taken from the input: the table's own maximum may be unreadable, or a stray value that the export never wrote.
 */

const countsDown = (sequence: Sequence): boolean => sequence.increment.startsWith('-');

/** `inserts` is false where the update keys only find rows. */
export function furthestInBatch({ columns, keys }: Plan, batch: Batch, inserts: boolean): Furthest[] {
  return columns.flatMap(({ name, sequence }, index) => {
    if (!sequence || (!inserts && keys.includes(name))) return [];
    const value = furthestValue(batch.columns[index], batch.rows, sequence);
    return value === undefined ? [] : [{ column: name, value: String(value) }];
  });
}

/** A value at the sequence's end or beyond is left out, since moving there would use the sequence up. */
export function furthestValue(column: Column, rows: number, sequence: Sequence): bigint | undefined {
  // Inverting the bits reverses the order.
  const flip = countsDown(sequence) ? -1n : 0n;
  const find = column.type.kind.startsWith('int') ? greatestInteger : greatestText;
  const greatest = find(column, rows, flip, BigInt(sequence.end) ^ flip);
  return greatest === undefined ? undefined : greatest ^ flip;
}

function greatestInteger({ words, width, valid }: Column, rows: number, flip: bigint, end: bigint) {
  const [mask, endHigh, endLow] = [flip, end >> 32n, BigInt.asUintN(32, end)].map(Number);
  let [bestHigh, bestLow] = [-Infinity, 0];
  for (let row = 0; row < rows; row++) {
    const high = (width === 2 ? words[row * 2 + 1] : words[row] >> 31) ^ mask;
    const low = (words[row * width] ^ mask) >>> 0;
    if (valid[row] === 0 || high < bestHigh || (high === bestHigh && low <= bestLow)) continue;
    if (high > endHigh || (high === endHigh && low >= endLow)) continue;
    bestHigh = high;
    bestLow = low;
  }
  return bestHigh === -Infinity ? undefined : (BigInt(bestHigh) << 32n) + BigInt(bestLow);
}

/** For the rare sequence that fills a decimal or a string. */
function greatestText(column: Column, rows: number, flip: bigint, end: bigint) {
  let best: bigint | undefined;
  for (let row = 0; row < rows; row++) {
    const digits = /^\s*([-+]?\d+)(\.0*)?\s*$/.exec(valueText(column, row) ?? '')?.[1];
    const value = digits === undefined ? end : BigInt(digits) ^ flip;
    if (value < end && (best === undefined || value > best)) best = value;
  }
  return best;
}

/** One entry for each column. */
export function mergeFurthest({ columns }: Plan, all: readonly { furthest?: Furthest[] }[]): Furthest[] {
  const entries = all.flatMap(({ furthest = [] }) => furthest);
  return columns.flatMap(({ name, sequence }) => {
    const own = entries.filter(({ column }) => column === name);
    if (!sequence || own.length === 0) return [];
    return own.reduce((a, b) => (BigInt(a.value) < BigInt(b.value) === countsDown(sequence) ? a : b));
  });
}

/** Gives the entries whose sequences the account may not move. */
export async function advanceSequences({ loader, plan, furthest }: Attempt): Promise<Furthest[]> {
  const unmoved: Furthest[] = [];
  for (const entry of furthest) {
    const { sequence } = plan.columns.find(({ name }) => name === entry.column)!;
    const sql = await loader.advance(sequence!, BigInt(entry.value));
    if (sql) unmoved.push({ ...entry, sql });
  }
  return unmoved;
}

export function unmovedNotice({ column, sql }: Furthest): string {
  return `This account may not move the sequence of column ${quoted(column)}, which could give out the exported values again. Have its owner run: ${sql};`;
}
