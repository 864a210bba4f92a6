import pMap from 'p-map';
import { type Field, indexOfField } from '../../batch/types.ts';
import { readDataset, readFinishedDataset, settleDataset } from '../../dataset/index.ts';
import type { DataFile, DatasetState, Layout } from '../../dataset/record.ts';
import { setting, SluiceError, unlessDenied } from '../../support/errors.ts';
import type { Section, TextOptions } from '../../formats/format.ts';
import type { InputOptions } from '../../formats/input-options.ts';
import { resolveDialect } from '../../formats/text/dialect.ts';
import { withInputSeparator } from '../../formats/text/writers.ts';
import { expandPlaceholders } from '../../job/placeholders.ts';
import type { MergeJob } from '../../job/schema.ts';
import { CALLS_AT_ONCE } from '../../store/keys.ts';
import { resolveLocation } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import type { Arrangement } from '../../upsert/index.ts';
import { cutFile } from '../../dataset/stored-file.ts';
import { Workload } from '../../runner/workload.ts';
import { type ExistingLayout, existingLayout } from '../../dataset/existing-layout.ts';
import { chooseLayout } from '../../sinks/directory/layout.ts';
import { countMappers } from '../../runner/mappers.ts';
import type { Run } from '../../runner/tool.ts';
import { inputsOf } from '../../sources/files/inputs.ts';

export interface MergePlan {
  target: Arrangement;
  /** The last commit that the target had. */
  base: number;
  /** `fields` are the layout's, and then those of its directories. */
  newData: { location: string; layout: Layout; fields: Field[]; input: InputOptions };
}

/** A file of new rows, or a section of a large one. */
export interface Part {
  file: DataFile;
  section?: Section;
  bytes: number;
}

export async function planMerge(
  run: Run<MergeJob>,
  dryRun = false,
): Promise<{ plan: MergePlan; splits: Part[][]; light: boolean; unfinished: string[] }> {
  const { context } = run;
  const job = expandPlaceholders(run.job, run.startedMs);
  const [fresh, onto, target] = await findDatasets({ ...run, job }, dryRun);
  const [freshLayout, ontoLayout] = await Promise.all(
    [fresh, onto].map((dataset) => existingLayout({ to: {}, dataset })),
  );
  const inputs = inputsOf(job.from, { ...fresh, found: freshLayout }, { ...onto, found: ontoLayout });
  const newLayout = describeNewData(inputs.shared, fresh, freshLayout, ontoLayout);
  const inDirectories = newLayout.partitions.filter(({ unit }) => !unit).map(({ field }) => field);
  const fields = [...newLayout.fields, ...inDirectories];
  const { compression, mergeKey } = job.to;
  // Sqoop reads both sides with one set of delimiters, so text with no record is taken to be like the other side.
  const { dialect } = newLayout.format;
  const text = ontoLayout?.format.dialect
    ? inputs.shared
    : withInputSeparator(dialect ?? inputs.shared, inputs.onto);
  const dataset = ontoLayout && onto.files.length > 0 ? onto : { ...onto, layout: newLayout };
  const found = { to: { compression, mergeKey, text, input: inputs.onto }, dataset };
  const chosen = await chooseLayout(found, fields, { replacesAll: false, recreate: false, declared: false });
  if (!ontoLayout?.format.dialect && dialect && chosen.layout.format.dialect)
    chosen.layout.format.dialect = dialect;

  const workload = new Workload(countMappers(run), context.limits);
  const store = await openStore(fresh.location);
  const cut = async (file: DataFile) =>
    (await cutFile(store, file, newLayout, workload.unitBytes, inputs.newData)).map((part) => ({
      file,
      ...part,
    }));
  const filled = fresh.files.filter(({ size }) => size > 0);
  const parts = (await pMap(filled, cut, { concurrency: CALLS_AT_ONCE })).flat();
  const { groups, light } = workload.divide(parts, ({ bytes }) => bytes);
  const plan: MergePlan = {
    target: {
      ...chosen,
      location: target.location,
      run: run.id,
      runInNames: target.number > 0 ? run.id : undefined,
      oldFiles: onto.files,
      oldLocation: onto.location,
      input: inputs.onto,
    },
    base: target.number,
    newData: { location: fresh.location, layout: newLayout, fields, input: inputs.newData },
  };
  return {
    plan,
    splits: groups,
    light,
    unfinished: [fresh, onto, target].flatMap((each) => each.unfinished ?? []),
  };
}

async function findDatasets(
  { job: { from, to }, context }: Run<MergeJob>,
  dryRun: boolean,
): Promise<DatasetState[]> {
  const filesystem = to.link ? await context.linkLocation(to.link) : (to.filesystem ?? context.filesystem);
  const location = resolveLocation(to.directory, filesystem);
  context.checkLocation(location, 'write');
  const target = await (dryRun ? readDataset : settleDataset)(location);
  const finish = async (own: string): Promise<DatasetState> => {
    context.checkLocation(own, 'write');
    return settleDataset(own);
  };
  const side = async (flag: string, text: string): Promise<DatasetState> => {
    const own = resolveLocation(text, filesystem);
    context.checkLocation(own, 'read');
    if (`${location}/`.startsWith(`${own}/`)) {
      const wayOut = `Give it a new directory, or merge in place with \`import ${setting('merge-key')}\`.`;
      throw new SluiceError(
        'USAGE',
        `${setting('target-dir')} ${location} is, or lies within, ${flag}.`,
        wayOut,
      );
    }
    let dataset = await readDataset(own);
    if (dataset.unfinished && !dryRun) {
      await finish(own).catch(unlessDenied);
      dataset = await readFinishedDataset(own);
    }
    if (dataset.exists) return dataset;
    throw new SluiceError(
      'NOT_FOUND',
      dataset.unfinished ?? `${flag} names ${own}, which is not a directory of data files.`,
    );
  };
  const sides = [await side(setting('new-data'), from.newData), await side(setting('onto'), from.onto)];
  if (target.exists)
    throw new SluiceError(
      'ALREADY_EXISTS',
      target.unfinished ?? `The target ${location} exists already. Remove it, or name another.`,
    );
  return [...sides, target];
}

/** The new side's own layout, completed by the old side's where its files do not tell. */
function describeNewData(
  text: TextOptions | undefined,
  { location }: DatasetState,
  own: ExistingLayout | undefined,
  other: ExistingLayout | undefined,
): Layout {
  const known = own ?? other;
  const fields = own?.fields ?? other?.fields;
  if (!known || !fields) {
    throw new SluiceError(
      'USAGE',
      `Neither ${location} nor the ${setting('onto')} directory names its columns, as files that Sqoop wrote as text or ` +
        'SequenceFiles do not, and --jar-file cannot be read. Record them once, which adds no row: ' +
        '`sluice import --connect ... --table ... --where 1=0 --append`, with either directory as --target-dir and ' +
        `the format flags that wrote it. Or merge straight from the database with \`import ${setting('merge-key')}\`.`,
    );
  }
  const recorded = known.format.dialect ?? other?.format.dialect;
  const dialect =
    known.format.name === 'text' ? resolveDialect(text, 'sqoop', recorded) : known.format.dialect;
  const others = other?.partitions ?? [];
  const partitions = known.partitions.map((partition) => {
    const { name } = partition;
    const field: Field = { name, type: { kind: 'string' } };
    return { field, ...others[indexOfField(others, name)], ...partition };
  });
  return { format: { ...known.format, dialect }, fields, partitions, template: known.template };
}
