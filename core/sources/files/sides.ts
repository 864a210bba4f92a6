// The two directories of a merge.
import { FORMATS } from '../../formats/registry.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { ExistingLayout } from '../../dataset/existing-layout.ts';
import { readDataset, readFinishedDataset, settleDataset } from '../../dataset/index.ts';
import type { DatasetState, Layout } from '../../dataset/record.ts';
import type { Purpose } from '../../dataset/target-state.ts';
import type { TextOptions } from '../../formats/format.ts';
import { resolveDialect } from '../../formats/text/dialect.ts';
import { resolveFilesystem } from '../../job/locations.ts';
import type { FilesSettings } from '../../job/transfer.ts';
import type { Run } from '../../runner/tool.ts';
import { resolveLocation } from '../../store/location.ts';
import { setting, SluiceError, unlessDenied } from '../../support/errors.ts';

export async function findSide(
  { job: { to }, context }: Run<FilesSettings>,
  side: 'new-data' | 'onto',
  path: string,
  target: string,
  purpose: Purpose,
): Promise<DatasetState> {
  const location = resolveLocation(path, await resolveFilesystem(to, context));
  context.checkLocation(location, 'read');
  if (`${target}/`.startsWith(`${location}/`)) {
    const wayOut = `Give it a new directory, or merge in place with \`import ${setting('merge-key')}\`.`;
    const problem = `${setting('target-dir')} ${target} is, or lies within, ${setting(side)}.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  let dataset = await readDataset(location);
  if (dataset.unfinished && purpose === 'write') {
    const finish = async (): Promise<DatasetState> => {
      context.checkLocation(location, 'write');
      return settleDataset(location);
    };
    await finish().catch(unlessDenied);
    dataset = await readFinishedDataset(location);
  }
  if (dataset.exists) return dataset;
  const problem = `${setting(side)} names ${location}, which is not a directory of data files.`;
  throw new SluiceError('NOT_FOUND', dataset.unfinished ?? problem);
}

/** The new side's own layout, completed by the old side's where its files do not tell. */
export function describeNewData(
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
  const isText = FORMATS[known.format.name].delimited === 'always';
  const dialect = isText ? resolveDialect(text, 'sqoop', recorded) : known.format.dialect;
  const others = other?.partitions ?? [];
  const partitions = known.partitions.map((partition) => {
    const { name } = partition;
    const field: Field = { name, type: { kind: 'string' } };
    return { field, ...others[indexOfField(others, name)], ...partition };
  });
  return { format: { ...known.format, dialect }, fields, partitions, template: known.template };
}
