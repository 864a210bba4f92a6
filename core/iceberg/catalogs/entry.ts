// An entry in Glue or the Hive metastore, whose parameter `metadata_location` points at the current metadata file.
import type { Column, Table as Entry, TableInput } from '@aws-sdk/client-glue';
import { fitted } from '../../catalog/comments.ts';
import { carryOver, isIceberg } from '../../catalog/entry.ts';
import { hiveType } from '../../catalog/names.ts';
import { openStore } from '../../store/registry.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { getRoot, getSchema, type IcebergType, type Metadata } from '../metadata.ts';
import { toLocation } from '../paths.ts';
import { toReadable } from '../types.ts';
import type { LoadedTable, Swap, TableAddress } from './catalog.ts';
import { createMetadataName, encodeMetadata, parseVersion, readMetadata } from './metadata-file.ts';

export async function loadEntry(
  table: TableAddress,
  entry: Entry | undefined,
): Promise<LoadedTable | undefined> {
  if (!entry) return undefined;
  const file = entry.Parameters?.metadata_location;
  if (file && isIceberg(entry)) return { metadata: await readMetadata(file), file, version: entry };
  const problem = `${table.database}.${table.name} is in the catalog, but is not an Iceberg table.`;
  throw new SluiceError(
    'USAGE',
    problem,
    `Name another with ${setting('hive-table')}, or leave ${setting('as-iceberg')} out.`,
  );
}

/** Writes the file that the entry is to point at. `tidy` follows the commit. */
export async function writeMetadata(base: LoadedTable | undefined, { next, attempt }: Swap) {
  const version = base ? (parseVersion(base.file) ?? -1) + 1 : 0;
  const key = `metadata/${createMetadataName(version, attempt)}`;
  const { bytes, tidy } = encodeMetadata(base, next);
  await (await openStore(toLocation(next.location))).put(key, bytes);
  return { file: `${getRoot(next)}/${key}`, tidy };
}

/** Engines read the columns from the metadata. The entry's own are for consoles and for grants. */
export function toTableInput(
  name: string,
  metadata: Metadata,
  file: string,
  old: Entry | undefined,
): TableInput {
  const before = new Map(
    old?.StorageDescriptor?.Columns?.map((column) => [column.Name?.toLowerCase(), column]),
  );
  const Columns = getSchema(metadata).fields.map(({ id, name: own, type, required, doc }): Column => {
    const known = before.get(own.toLowerCase());
    const parameters = {
      'iceberg.field.id': String(id),
      'iceberg.field.optional': String(!required),
      'iceberg.field.current': 'true',
    };
    return {
      Name: own.toLowerCase(),
      Type: toHiveType(type),
      Comment: fitted(doc) || known?.Comment,
      Parameters: { ...known?.Parameters, ...parameters },
    };
  });
  const previous = old?.Parameters?.metadata_location;
  return {
    ...carryOver(name, old),
    Parameters: {
      ...old?.Parameters,
      table_type: 'ICEBERG',
      metadata_location: file,
      ...(previous && { previous_metadata_location: previous }),
    },
    StorageDescriptor: {
      NumberOfBuckets: -1,
      ...old?.StorageDescriptor,
      Location: metadata.location,
      Columns,
    },
  };
}

function toHiveType(type: IcebergType): string {
  if (typeof type === 'string')
    return hiveType(toReadable({ id: 0, name: '', required: false, type })?.type ?? { kind: 'string' });
  if (type.type === 'list') return `array<${toHiveType(type.element)}>`;
  if (type.type === 'map') return `map<${toHiveType(type.key)},${toHiveType(type.value)}>`;
  return `struct<${type.fields.map((field) => `${field.name}:${toHiveType(field.type)}`).join()}>`;
}
