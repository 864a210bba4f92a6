// Learns what a dataset's files hold by reading them, where no checkpoint can tell.
import type { Batch } from '../../../batch/batch.ts';
import { valueText } from '../../../batch/text/render.ts';
import type { DataFile } from '../../../dataset/record.ts';
import { hasCode } from '../../../support/errors.ts';
import { sumBy } from '../../../support/sum.ts';
import type { LakeRows } from '../../source.ts';
import { greatest, normalValue, UNDATED } from './check-column.ts';
import { listHashed } from './checkpoint.ts';
import { type Listing, windowFloor } from './increment.ts';
import { Lister } from './lister.ts';

/** The planner reads the files by itself, within its time limit. */
const MOST_BYTES = 2 ** 31;

export type Survey = NonNullable<Awaited<ReturnType<typeof survey>>>;

/** Lists the rows of some files as a run would have. Undefined where that takes too long, or a column that they lack. */
export async function survey(lake: LakeRows, files: DataFile[], listing: Listing) {
  const { column, domain, identity, undatedKey } = listing;
  const hashed = listHashed(identity);
  const columns = [...new Set([column, ...hashed, ...(undatedKey === undefined ? [] : [undatedKey])])];
  if (files.length > 0 && !columns.every((name) => lake.holds(name, hashed.includes(name)))) return undefined;
  if (sumBy(files, (file) => lake.cost(file, columns.length)) > MOST_BYTES) return undefined;
  const lister = new Lister(listing);
  let most = null as string | null;
  const consume = (batch: Batch): void => {
    lister.read(batch);
    for (let row = 0; row < batch.rows; row++) {
      lister.addId(row);
      // Positions may be rounded, so the value itself is taken.
      if (lister.positions[row] === lister.newest && lister.newest !== UNDATED)
        most = greatest(
          domain,
          most,
          normalValue(domain, (valueText(batch.columns[0], row) ?? '').replace(/\.0+$/, '')),
        );
    }
  };
  try {
    for (const file of files) await lake.read(file, columns, consume);
  } catch (error) {
    if (hasCode(error, 'BAD_FILE', 'BAD_VALUE', 'UNSUPPORTED', 'LIMIT')) return undefined;
    throw error;
  }
  const seen = lister.finish();
  // From here on, `seen` has every row.
  const floor = windowFloor(listing, lister.newest, lister.cutoff);
  return { greatest: most, floor, seen, values: lister.values, undated: lister.undatedIds };
}

/** The greatest check value in some files: null if they have none, and undefined if that cannot be learned. */
export async function greatestIn(lake: LakeRows, files: DataFile[], listing: Listing) {
  return (await survey(lake, files, { ...listing, identity: 'ids', undatedKey: undefined }))?.greatest;
}
