import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { rowsToBatch, batchToRows } from '../../../core/batch/values.ts';
import { commitRun, readDataset, settleDataset } from '../../../core/dataset/index.ts';
import { resolveDialect } from '../../../core/formats/text/dialect.ts';
import {
  discardWork,
  nextRound,
  openSpill,
  removeSpills,
  runUpsertTask,
} from '../../../core/upsert/index.ts';
import { sumUp } from '../../../core/upsert/outcome.ts';
import { StoredFile } from '../../../core/dataset/stored-file.ts';
import { openStore } from '../../../core/store/registry.ts';
import { scratchDirectory } from '../../support/scratch.ts';

export const field = (name, kind, more = {}) => ({ name, type: { kind, ...more } });
export const series = (length, valueAt) => Array.from({ length }, (_, index) => valueAt(index));
export const newLocation = () => join(scratchDirectory(), 'data');

const asStored = (value) => JSON.parse(JSON.stringify(value));

export function layoutOf(fields, name = 'parquet', partitions = []) {
  const dialect = name === 'text' ? resolveDialect(undefined, 'sqoop') : undefined;
  return {
    format: { name, codec: name === 'parquet' ? 'snappy' : 'none', dialect, recordName: 'T' },
    fields,
    partitions,
  };
}

const allFields = ({ fields, partitions }) => [
  ...fields,
  ...partitions.filter(({ unit }) => !unit).map((partition) => partition.field),
];

/** Takes each split's rows through every round to a commit. With `twice`, every step also has a losing duplicate. */
export async function upsert(location, layout, splits, { mergeKey, limits, twice } = {}) {
  const before = await settleDataset(location);
  const run = randomUUID();
  const fields = allFields(layout);
  const oldFiles = mergeKey ? before.files : [];
  const plan = asStored({ location, run, runInNames: run, layout, fields, fixed: {}, mergeKey, oldFiles });
  const context = { signal: new AbortController().signal, limits };
  const attempt = async (step) => {
    const result = asStored(await step());
    if (twice) await discardWork(plan, await step());
    return result;
  };
  const spill = async (rows, split) => {
    const writer = await openSpill(plan, split, context);
    for (let from = 0; from < rows.length; from += 2000)
      await writer.write(rowsToBatch(fields, rows.slice(from, from + 2000)));
    return writer.finish();
  };
  const spills = [];
  for (const [split, rows] of splits.entries()) spills.push(await attempt(() => spill(rows, split)));
  const rounds = [];
  for (let round; (round = await nextRound(plan, spills, rounds.flat(), 2, context));) {
    const results = [];
    for (const task of asStored(round.tasks))
      results.push(await attempt(() => runUpsertTask(plan, task, context)));
    rounds.push(results);
  }
  const next = sumUp(plan.oldFiles, [...spills, ...rounds.flat()]);
  const proposal = { location, run, base: before.number, layout, ...next, claims: [], notes: {} };
  await commitRun({ store: await openStore(scratchDirectory()), key: 'decision' }, [proposal]);
  await removeSpills(plan);
  return { ...next, rounds: rounds.map(([{ kind }]) => kind) };
}

export async function datasetRows(location) {
  const { files, layout } = await readDataset(location);
  const store = await openStore(location);
  const rows = [];
  for (const entry of files) {
    const file = await StoredFile.open(store, entry, layout);
    await file.read(allFields(layout), undefined, (batch) => void rows.push(...batchToRows(batch)));
  }
  return rows;
}

/** Rows as sorted text, to compare as a multiset. */
export const sorted = (rows) =>
  rows
    .map((row) => JSON.stringify(row, (_, value) => (typeof value === 'bigint' ? `${value}` : value)))
    .sort();
