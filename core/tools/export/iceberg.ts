// An Iceberg table as the input of an export.
import { indexOfField } from '../../batch/types.ts';
import { unreadableColumn } from '../../formats/named-columns.ts';
import type { TableAddress } from '../../iceberg/catalogs/catalog.ts';
import { readManifests } from '../../iceberg/manifests.ts';
import { toLocation } from '../../iceberg/paths.ts';
import { chooseSnapshot, describeColumns, listLiveFiles, type ScanFile } from '../../iceberg/scan.ts';
import { findAddress, openTable, requireTable } from '../../iceberg/table.ts';
import { parsePartitionText, toReadable } from '../../iceberg/types.ts';
import type { ExportJob } from '../../job/schema.ts';
import { splitLocation } from '../../store/location.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { ExportRun, Input } from './state.ts';

/** `directory` is the table's place, where the job names that and not the table. */
export async function findIcebergInput(
  { job, context }: ExportRun,
  from: ExportJob['from'],
  directory?: string,
): Promise<Input> {
  const address: TableAddress =
    directory === undefined
      ? await findAddress(from, undefined, context)
      : {
          database: 'default',
          name: splitLocation(directory)[1],
          catalog: { address: 'disk' },
          location: directory,
        };
  const opened = await openTable(address, 'read', context);
  const [{ metadata }, location] = [requireTable(opened), opened.place.own];
  const { snapshot, schema } = chooseSnapshot(metadata, from.snapshot);
  const nested = schema.fields.find((column) => !toReadable(column));
  if (nested && !job.to.columns)
    throw unreadableColumn(location, nested.name, 'a struct, map or nested list');
  const live = listLiveFiles(metadata, await readManifests(metadata, snapshot));
  const commits = new Map(live.map(({ file, entry }) => [file, Number(entry.sequence_number)]));
  const all = [...commits.keys()];
  const columns = describeColumns(metadata, schema, all);

  const isChosen = ({ constants = {}, path }: ScanFile): boolean =>
    Object.entries(from.partition ?? {}).every(([name, value]) => {
      const field = columns.fields[indexOfField(columns.fields, name)];
      if (field && field.id! in constants) return constants[field.id!] === parsePartitionText(field, value);
      throw new SluiceError(
        'USAGE',
        `${quoted(path, 300)} is not partitioned by the values of ${quoted(name)}.`,
        'Export the whole table.',
      );
    });
  const chosen = all.filter(isChosen);
  if (from.partition && chosen.length === 0)
    throw new SluiceError('NOT_FOUND', `${location} has no such partition.`, 'Check its keys and values.');
  // The key has the value, as a directory's has, so a target need not have a column for it.
  const partition = Object.entries(from.partition ?? {}).map(([name, value]) => ({ name, value }));
  const names = columns.fields.map(({ name }) => name).filter((name) => indexOfField(partition, name) < 0);
  const files = chosen.map((scan) => {
    const [parent, key] = splitLocation(toLocation(scan.path));
    return {
      location: parent,
      file: { key, size: scan.size },
      partition,
      format: { name: 'parquet', codec: 'snappy' } as const,
      names,
      scan,
      commit: commits.get(scan),
    };
  });
  const key = schema['identifier-field-ids']?.map(
    (id) => schema.fields.find((field) => field.id === id)?.name ?? '',
  );
  return { location, files, columns, key };
}
