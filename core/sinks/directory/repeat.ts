// A plain append has no checkpoint. One that committed but was taken for failed will be started again, and only the
// rows can tell that from the job's next load: the same command may select other rows each night.
import type { Batch } from '../../batch/batch.ts';
import { RowHashes } from '../../batch/ops/row-hash.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import { readDataset } from '../../dataset/index.ts';
import { Log, UNREPORTED_DIRECTORY } from '../../dataset/log.ts';
import { SluiceError } from '../../support/errors.ts';
import type { ToolReport } from '../../job/report.ts';
import { putJson } from '../../store/json.ts';
import { joinLocation } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import { FORMAT_VERSION, type Versioned } from '../../store/versioned.ts';
import { openChain } from '../../transform/index.ts';
import { digest } from '../../sources/sql/incremental/ownership.ts';
import { sumBy } from '../../support/sum.ts';
import { comparableFields, lakeSide, sourceSide } from '../../tools/verify/sides.ts';
import { changesOf } from './commit.ts';
import { branchesOf, surroundingsOf } from '../../steps/import/plan.ts';
import type { ImportPlan, ImportRun, ImportState } from '../../steps/import/state.ts';

const SAMPLED_ROWS = 100_000;

interface Unreported extends Versioned {
  run: string;
  keys: string[];
  rows: number;
  /** The run that has repeated it, and reported success. Not deleting the note lets that run's plan be retried. */
  repeatedBy?: string;
}

export async function noteUnreported({ id, job }: ImportRun, state: ImportState): Promise<void> {
  // A partial run has a note of its own, by which the next fetches only what is missing.
  if (job.incremental || state.failed.length > 0) return;
  for (const [branch, { target }] of state.plan.branches.entries()) {
    if (target.mode !== 'append') continue;
    const { add } = changesOf(state, branch);
    const [keys, rows] = [add.map(({ key }) => key), sumBy(add, (file) => file.rows)];
    const note: Unreported = { formatVersion: FORMAT_VERSION, run: id, keys, rows };
    await putJson(await openStore(target.location), keyOf(state.plan), note);
  }
}

/** The report of a run that would only repeat such an append. Undefined if the run can go on, since no row would come twice. */
export async function reportOfRepeat(run: ImportRun, plan: ImportPlan): Promise<ToolReport | undefined> {
  if (run.job.incremental || plan.resumed) return undefined;
  const key = keyOf(plan);
  const found = [];
  for (const [branch, { target }] of plan.branches.entries()) {
    const log = await Log.open(target.location);
    const note = await log.document<Unreported>(key);
    if (!note) continue;
    const counts = target.mode === 'append' && !target.reloaded && (note.repeatedBy ?? run.id) === run.id;
    found.push({ store: log.store, note, rows: counts ? await compare(run, plan, branch, note) : 'others' });
  }
  if (found.every(({ rows }) => rows === 'others')) {
    for (const { store } of found) await store.delete([key]);
    return undefined;
  }
  const [{ note }] = found;
  const { location, table } = plan.branches[0].target;
  if (found.filter(({ rows }) => rows === 'same').length < plan.branches.length) {
    const notes = found.map(({ store }) => joinLocation(store.location, key)).join(' and ');
    throw new SluiceError(
      'CONFLICT',
      `Run ${note.run} of this job did not report success, but it has committed ${note.rows} rows to ${found[0].store.location}, ` +
        'and that commit is complete now. The source has changed since, and this run would add some of those rows ' +
        `again. If it was meant to repeat that run, nothing is left to do. To append once more, first delete ${notes}.`,
    );
  }
  for (const each of found) await putJson(each.store, key, { ...each.note, repeatedBy: run.id });
  return {
    status: 'succeeded',
    rows: 0,
    bytes: 0,
    files: 0,
    splits: 0,
    consistency: 'snapshot',
    location,
    table: table && `${table.table.database}.${table.table.name}`,
    notices: [
      `Run ${note.run} did not report success, but it has committed these very ${note.rows} rows, so they were not added again.`,
    ],
  };
}

/** Whether the source now has the rows of that append, none of their keys, or some. */
async function compare(
  run: ImportRun,
  { description, branches }: ImportPlan,
  branch: number,
  note: Unreported,
): Promise<'same' | 'others' | 'some'> {
  const { target } = branches[branch];
  const keys = new Set(note.keys);
  const files = (await readDataset(target.location)).files.filter(({ key }) => keys.has(key));
  if (files.length === 0 || note.rows === 0) return 'others';
  const { stages } = branchesOf(run.job)[branch];
  const fields = comparableFields(stages, target);
  const newTally = () => new Tally(fields, description.primaryKey, Math.ceil(note.rows / SAMPLED_ROWS));
  const [inLake, inSource, sample] = [newTally(), newTally(), new Set<number>()];
  await lakeSide(target, files)(fields, (batch) => inLake.add(batch, (hash) => sample.add(hash)));
  let overlaps = false;
  const chain = await openChain(description.fields, stages, surroundingsOf(run));
  await run.context.sessions.use(await run.context.connection(run.job.from), async (session) => {
    await session.beginRead(description, { kind: 'own' });
    await sourceSide(
      session,
      description,
      chain,
      target,
      true,
    )(fields, (batch) => {
      run.context.signal.throwIfAborted();
      inSource.add(batch, (hash) => (overlaps ||= sample.has(hash)));
    });
    await session.endRead();
  });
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

function keyOf({ branches: [{ origin, target }] }: ImportPlan): string {
  return `${UNREPORTED_DIRECTORY}${digest([origin.selection, target.fixed])}.json`;
}
