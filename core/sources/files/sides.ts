// The two directories of a merge.
import { FORMATS } from '../../formats/registry.ts';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { ExistingLayout } from '../../dataset/existing-layout.ts';
import { readDataset, readFinishedDataset, settleDataset } from '../../dataset/index.ts';
import type { DatasetState, Layout } from '../../dataset/record.ts';
import type { Purpose } from '../../dataset/target-state.ts';
import type { TextOptions } from '../../formats/format.ts';
import type { WriterName } from '../../formats/input-options.ts';
import { nameByPosition } from '../../formats/numbered-columns.ts';
import { createUntyped, resolveDialect } from '../../formats/text/dialect.ts';
import { resolveFilesystem } from '../../job/locations.ts';
import type { FilesSettings } from '../../job/transfer.ts';
import type { Run } from '../../runner/tool.ts';
import { resolveLocation } from '../../store/location.ts';
import { quoted, setting, SluiceError, unlessDenied } from '../../support/errors.ts';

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

/** The new side's own layout, completed by the old side's where its files do not tell, and at last by `names`. */
export function describeNewData(
  text: TextOptions | undefined,
  { location }: DatasetState,
  own: ExistingLayout | undefined,
  other: ExistingLayout | undefined,
  { names, writer }: { names?: string[]; writer?: WriterName },
): Layout {
  const known = own ?? other;
  // Values with no type are carried as they are spelled, and only Sqoop's spellings are those of the result.
  const isSqoops = [own, other].every(isDelimited) && (writer ?? 'sqoop') === 'sqoop';
  const fields = own?.fields ?? other?.fields ?? (isSqoops ? names?.map(createUntyped) : undefined);
  if (!known || !fields) throw unnamedColumns(location, isSqoops);
  if (own?.numbered) nameByPosition(location, own.numbered, fields);
  const recorded = known.format.dialect ?? other?.format.dialect;
  const dialect = isDelimited(known) ? resolveDialect(text, 'sqoop', recorded) : known.format.dialect;
  const others = other?.partitions ?? [];
  const partitions = known.partitions.map((partition) => {
    const { name } = partition;
    const field: Field = { name, type: { kind: 'string' } };
    return { field, ...others[indexOfField(others, name)], ...partition };
  });
  return { format: { ...known.format, dialect }, fields, partitions, template: known.template };
}

/** Where a side names its columns, a list of others would otherwise be ignored in silence. */
export function requireColumns(names: string[], { fields }: Layout): void {
  if (names.length === fields.length && names.every((name, at) => indexOfField(fields, name) === at)) return;
  const own = quoted(fields.map(({ name }) => name).join(), 400);
  const problem = `${setting('columns')} differs from the columns that one of the sides has, which are ${own}.`;
  throw new SluiceError('USAGE', problem, 'Leave it out. Text in another order needs a header.');
}

function isDelimited(layout: ExistingLayout | undefined): boolean {
  return !layout || FORMATS[layout.format.name].delimited === 'always';
}

function unnamedColumns(location: string, isSqoops: boolean): SluiceError {
  const problem = `Neither ${location} nor the ${setting('onto')} directory ${isSqoops ? 'names its columns' : 'gives the types of its columns'}.`;
  const record = `Record them once, which adds no row: \`sluice import --connect ... --table ... --where 1=0 --append\`, with either directory as --target-dir and the format flags that wrote it.`;
  const name = `Name them in the files' order with ${setting('columns')}. On the command line, Sqoop's --jar-file and --class-name do that too, if the jar exists.`;
  return new SluiceError('USAGE', problem, isSqoops ? name : record);
}
