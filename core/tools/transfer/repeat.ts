// A plain append has no checkpoint. One that committed but was taken for failed will be started again, and only the
// rows can tell that from the job's next load: the same command may select other rows each night.
import type { Batch } from '../../batch/batch.ts';
import { RowHashes } from '../../batch/ops/row-hash.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { ToolReport } from '../../job/report.ts';
import { SluiceError } from '../../support/errors.ts';
import type { PlannedTable } from './plan.ts';
import { listComparable } from './target-view.ts';
import type { Transfer } from './transfer.ts';

const SAMPLED_ROWS = 100_000;

/** The report of a run that would only repeat such an append. Undefined if the run can go on, since no row would come twice. */
export async function reportRepeat(
  transfer: Transfer,
  planned: PlannedTable,
): Promise<ToolReport | undefined> {
  const verdicts = [];
  for (const branch of planned.branches.keys()) verdicts.push(await compare(transfer, planned, branch));
  const appends = planned.branches.flatMap(({ target }) => target.unreported ?? []);
  const [{ run, rows }, { location }] = [appends[0], planned.plan];
  const isRepeat = verdicts.every((verdict) => verdict === 'same');
  if (!isRepeat && verdicts.some((verdict) => verdict !== 'others')) {
    throw new SluiceError(
      'CONFLICT',
      `Run ${run} of this job did not report success, but it has committed ${rows} rows to ${location}, and that commit is complete now. The source has changed since, and this run would add some of those rows again.`,
      `If it was meant to repeat that run, nothing is left to do. To append once more, first delete ${appends.map(({ note }) => note).join(' and ')}.`,
    );
  }
  for (const append of appends) await append.settle(isRepeat);
  if (!isRepeat) return undefined;
  const notice = `Run ${run} did not report success, but it has committed these very ${rows} rows, so they were not added again.`;
  const nothing = { rows: 0, bytes: 0, files: 0, splits: 0 };
  return {
    status: 'succeeded',
    ...nothing,
    consistency: 'snapshot',
    location,
    table: appends[0].table,
    notices: [notice],
  };
}

/** Whether the source now has the rows of that append, none of their keys, or some. */
async function compare(
  { branches, context }: Transfer,
  { table, branches: planned }: PlannedTable,
  branch: number,
): Promise<'same' | 'others' | 'some'> {
  const {
    chain,
    target: { unreported, stored },
  } = planned[branch];
  if (!unreported?.files.length || unreported.rows === 0 || !stored) return 'others';
  if (!table.inSnapshot) return 'some';
  const fields = listComparable(branches[branch].transforms, stored);
  const newTally = () => new Tally(fields, table.key, Math.ceil(unreported.rows / SAMPLED_ROWS));
  const [inLake, inSource, sample] = [newTally(), newTally(), new Set<number>()];
  for (const file of unreported.files)
    await stored.read(file, fields, (batch) => inLake.add(batch, (hash) => sample.add(hash)));
  let overlaps = false;
  const convert = stored.createConverter(fields);
  await table.inSnapshot((scan) =>
    scan((batch) => {
      context.signal.throwIfAborted();
      inSource.add(convert(chain.apply(batch).kept), (hash) => (overlaps ||= sample.has(hash)));
    }),
  );
  return String(inLake.sums) === String(inSource.sums) ? 'same' : overlaps ? 'some' : 'others';
}

class Tally {
  /** The two halves of the rows' hashes, and their count. */
  readonly sums = new Int32Array(3);
  readonly #hashes = new RowHashes();
  readonly #key: number[];
  readonly #oneIn: number;

  constructor(fields: Field[], primaryKey: string[], oneIn: number) {
    const key = primaryKey.map((name) => indexOfField(fields, name));
    this.#key = key.length > 0 && !key.includes(-1) ? key : [...fields.keys()];
    this.#oneIn = oneIn;
  }

  /** `onSampled` gets the hashes of some keys, which both sides choose alike. */
  add({ columns, rows }: Batch, onSampled: (hash: number) => void): void {
    const { words } = this.#hashes.compute(columns, rows);
    for (let word = 0; word < rows * 2; word++) this.sums[word & 1] += words[word];
    this.sums[2] += rows;
    const keys = this.#hashes.compute(
      this.#key.map((index) => columns[index]),
      rows,
    );
    for (let row = 0; row < rows; row++) if (keys.at(row) % this.#oneIn === 0) onSampled(keys.at(row));
  }
}
