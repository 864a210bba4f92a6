import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rowsToBatch, batchToRows } from '../../../../../core/batch/values.ts';
import { chooseIdentity } from '../../../../../core/sources/sql/incremental/identity.ts';
import { IdRuns } from '../../../../../core/sources/sql/incremental/id-runs.ts';
import { nextCheckpoint } from '../../../../../core/sources/sql/incremental/increment.ts';
import { SeenRowFilter } from '../../../../../core/sources/sql/incremental/seen-row-filter.ts';
import { SeenRows } from '../../../../../core/sources/sql/incremental/seen.ts';

const OVERLAP = 5;
const fields = [
  { name: 'at', type: { kind: 'timestamp', utc: true } },
  { name: 'value', type: { kind: 'int32' } },
];
const identity = chooseIdentity({ fields, primaryKey: [] }, 'at', 'lastmodified', 0);

/** One run over the rows that the window lets through. Gives those that it delivers, and its checkpoint with its list. */
async function run(table, now, { floor = null, seen = new SeenRows() } = {}) {
  const increment = {
    column: 'at',
    domain: 'time',
    identity,
    window: { required: now - OVERLAP, wanted: now - OVERLAP, least: floor },
    top: now,
    horizon: now + 1,
    last: null,
    note: 'watermark:own',
    known: { floor, identity, reopened: [] },
    next: {},
  };
  const filter = new SeenRowFilter(
    increment,
    { seen, values: new IdRuns(), undated: new IdRuns(), shared: new IdRuns() },
    true,
  );
  const delivered = batchToRows(
    filter.newRows(
      rowsToBatch(
        fields,
        table.filter(([at]) => at >= (floor ?? -Infinity)),
      ),
    ),
  );
  let list;
  const stats = await filter.finish(async (key, rows) => ((list = rows), { key }));
  return {
    delivered,
    heldBack: stats.heldBack,
    checkpoint: { floor: nextCheckpoint(increment, [stats]).floor, seen: list },
  };
}

test('late, tied, equal and early rows each come once', async () => {
  const row = fc.tuple(fc.integer({ min: -OVERLAP, max: 3 }), fc.nat(2));
  const night = fc.record({ pause: fc.nat(8), rows: fc.array(row, { maxLength: 8 }) });
  const property = fc.asyncProperty(fc.array(night, { minLength: 1, maxLength: 8 }), async (nights) => {
    const [table, lake] = [[], []];
    let [now, checkpoint] = [100, undefined];
    for (const { pause, rows } of nights) {
      table.push(...rows.map(([offset, value]) => [BigInt(now + offset), value]));
      const result = await run(table, (now += pause), checkpoint);
      lake.push(...result.delivered);
      checkpoint = result.checkpoint;
      const due = table.filter(([at]) => at <= now);
      expect(lake.map(String).sort()).toEqual(due.map(String).sort());
      expect(result.heldBack).toBe(table.length - due.length);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
