import { joinWithAnd } from '../../../databases/source-sql.ts';
import { slices } from '../../../support/slices.ts';
import { readPositions } from './check-column.ts';
import { joinWithOr, inRange } from './condition.ts';
import { coalesce, IdRuns, type Range } from './id-runs.ts';
import type { SourceProbe } from './probe.ts';

/** The most ranges in one condition: on the key, where each is a seek, and elsewhere, where each may be a test of every row. */
const RANGES_ON_KEY = 200;
const RANGES_ELSEWHERE = 8;
/** A seek costs about as much as reading this many ids. */
const IDS_PER_SEEK = 256;

/**
 * Conditions that cover the rows whose ids are not among `known`, up to `high`. Where the gaps are too many to name,
 * it first reads the ids alone, to learn which gaps have been filled.
 */
export async function gapConditions(
  { session, description }: SourceProbe,
  column: string,
  known: IdRuns,
  high: number,
  within?: string,
): Promise<string[]> {
  const sql = session.quoteName(column);
  const onKey = description.primaryKey[0] === column;
  const most = onKey ? RANGES_ON_KEY : RANGES_ELSEWHERE;
  const conditions = (ranges: Range[]): string[] => ranges.map((range) => inRange(sql, range));
  if (known.count < most) return conditions(known.gaps(high));

  const ids = await session.describe({ ...description.source, columns: [column], mapColumnJava: undefined });
  const filled = new IdRuns(Infinity);
  let positions = new Float64Array(0);
  await session.beginRead(ids, { kind: 'own' });
  for (const ranges of slices(coalesce(known.gaps(high, IDS_PER_SEEK), onKey ? Infinity : most), most)) {
    const condition = joinWithAnd(within, joinWithOr(conditions(ranges)));
    await session.read(ids, { condition }, ({ columns, rows }) => {
      if (positions.length < rows) positions = new Float64Array(rows);
      readPositions('number', columns[0], rows, positions);
      for (let row = 0; row < rows; row++)
        if (!known.has(Math.floor(positions[row]))) filled.add(Math.floor(positions[row]));
    });
  }
  await session.endRead();
  return conditions(coalesce(filled.settle().ranges(), most));
}
