import { type Field, indexOfField } from '../../batch/types.ts';
import type { Description } from '../../databases/database.ts';
import { readFinishedDataset } from '../../dataset/index.ts';
import type { Layout } from '../../dataset/record.ts';
import { SluiceError } from '../../support/errors.ts';
import { withInputSeparator } from '../../formats/text/writers.ts';
import { expandPlaceholders } from '../../job/placeholders.ts';
import type { ImportJob } from '../../job/schema.ts';
import { openChain } from '../../transform/index.ts';
import type { Context } from '../../runner/context.ts';
import { planDecimals } from '../../sinks/directory/decimals.ts';
import { ONLY_NOTE, sourceOf, surroundingsOf } from '../../steps/import/plan.ts';
import { findTarget, hasValues, type TargetPlan } from '../../sinks/directory/target.ts';
import { refuseWithheldColumns } from '../../sources/sql/withheld-columns.ts';
import { newRunId } from '../../runner/run-files.ts';
import { compareSides, type Comparison } from './compare.ts';
import { comparableFields, lakeSide, sourceSide } from './sides.ts';

export interface Verification extends Comparison {
  agrees: boolean;
  location: string;
  key: string[];
  /** The source's columns that the dataset's latest files do not have. They count as NULL there. */
  absentColumns: string[];
}

/** Compares a job's own target with its source, as the job's stages would convert it. Nothing is written. */
export async function verify(given: ImportJob, context: Context): Promise<Verification> {
  const run = { id: newRunId(), job: given, startedMs: Date.now(), context };
  const job = expandPlaceholders(given, run.startedMs);
  const { mergeKey: _, table, ...to } = job.to ?? {};
  const found = await findTarget(
    { ...to, mode: 'append', table: table && { ...table, ifExists: 'use' } },
    job.from.table,
    context,
    readFinishedDataset,
  );
  const { location, exists, files, layout, catalogPending } = found.dataset;
  if (catalogPending) throw new SluiceError('CATALOG_PENDING', catalogPending);
  if (!layout && !found.catalog) found.to.text = withInputSeparator(to.text, to.input);
  if (!exists)
    throw new SluiceError(
      'NOT_FOUND',
      `There is no dataset at ${location}.`,
      'Give the target flags of the import.',
    );

  return context.sessions.use(await context.connection(job.from), async (session) => {
    const description = await session.describe({
      ...sourceOf(job),
      only: found.dataset.notes[ONLY_NOTE] === true,
    });
    const chain = await openChain(description.fields, [job], surroundingsOf(run));
    const { columns } = description;
    const { target } = await planDecimals(
      found,
      chain.fields,
      { run: run.id, appendByDefault: true, onlyAppend: true },
      { columns, stages: [job], textColumns: columns.map(({ name }) => name) },
    );
    await refuseWithheldColumns(session, description, found.dataset, target);
    const { fields, keyWidth } = comparedFields(job, description, chain.fields, target);
    const converted = Boolean(
      job.from.mapColumnJava || job.converters?.some(({ type }) => type !== 'filter'),
    );

    await session.beginRead(description, { kind: 'own' });
    const comparison = await compareSides(
      sourceSide(session, description, chain, target, converted),
      lakeSide(
        target,
        files.filter((file) => hasValues(file, target.fixed, target.layout)),
      ),
      fields,
      keyWidth,
    );
    await session.endRead();
    return {
      agrees: comparison.differingRanges === 0,
      location,
      key: fields.slice(0, keyWidth).map(({ name }) => name),
      absentColumns: absentColumns(found.dataset.layout, target),
      ...comparison,
    };
  });
}

/** With the key first. */
function comparedFields(
  job: ImportJob,
  { primaryKey }: Description,
  converted: readonly Field[],
  target: TargetPlan,
): { fields: Field[]; keyWidth: number } {
  const [{ to, driver }, { incoming }] = [job, target];
  const compared = comparableFields([job], target);
  const find = (name: string): Field | undefined =>
    compared[indexOfField(compared, incoming[indexOfField(converted, name)]?.name ?? name)];
  const candidates = [to?.mergeKey ?? [], primaryKey, driver?.splitBy ? [driver.splitBy] : []];
  const key =
    candidates
      .map((names) => names.map(find))
      .find((found): found is Field[] => found.length > 0 && !found.includes(undefined)) ??
    compared.slice(0, 1);
  return { fields: [...key, ...compared.filter((field) => !key.includes(field))], keyWidth: key.length };
}

function absentColumns(stored: Layout | undefined, { layout }: TargetPlan): string[] {
  return layout.fields
    .map(({ name }) => name)
    .filter((name) => stored && indexOfField(stored.fields, name) < 0);
}
