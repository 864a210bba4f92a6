// A sync's own record. An unchanged table gets no commit, so this is what says that its rows are current.
import { tableName } from '../../catalog/names.ts';
import { findMetastore, placeTable } from '../../catalog/registry.ts';
import type { LogPosition } from '../../databases/change-log.ts';
import type { Sighting } from '../../dataset/target-state.ts';
import { resolveFilesystem } from '../../job/locations.ts';
import { isRemote } from '../../job/resources.ts';
import type { SyncJob } from '../../job/schema.ts';
import type { Run } from '../../runner/tool.ts';
import { putJson } from '../../store/json.ts';
import { OWN_DIRECTORY } from '../../store/keys.ts';
import { splitLocation } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../../store/versioned.ts';
import { digest } from '../../support/digest.ts';

export interface SyncRecord extends Versioned {
  /** The one that wrote it. */
  run: string;
  /** The default schema of its first run, whose tables keep their bare names whatever becomes of the search path. */
  schema: string;
  /** Absent unless the server keeps a log for the sync. */
  position?: LogPosition;
  /** By the tables' labels. */
  tables: Record<string, Entry>;
}

/** With a fingerprint, it says that this version of the lake's table has all changes before the record's position. */
export interface Entry extends Sighting {
  fingerprint?: string;
  /** A digest of what the job said of the table. */
  settings?: string;
  scannedMs?: number;
  /** The source no longer has it. */
  isGone?: true;
}

export interface RecordRef {
  /** Stands for the sync: its source's database and its lake's. Not its server, which a failover changes. */
  id: string;
  location: string;
  /** Of the record that the run planned on. */
  etag?: string;
}

/** It lies beside the tables, unless their catalog is a server that places them. */
export async function locateRecord(
  { job: { to, id }, context }: Run<SyncJob>,
  source: [database: string, schema?: string],
): Promise<RecordRef> {
  const name = tableName({ database: to.table?.database, name: 'any' });
  const metastore = await findMetastore(to, context);
  if (isRemote(to.catalog) && !metastore)
    return {
      id: digest([source, id, to.catalog!.address, to.catalog!.warehouse, name.database]),
      location: context.home.location,
    };
  const filesystem = await resolveFilesystem(to, context);
  const [location] = splitLocation(
    await placeTable(name, { warehouse: to.warehouse, metastore }, filesystem),
  );
  context.checkLocation(location, 'write');
  return { id: digest([source, id, location]), location };
}

export async function readRecord({
  id,
  location,
}: RecordRef): Promise<{ record?: SyncRecord; etag?: string }> {
  const stored = await (await openStore(location)).get(toKey(id));
  return {
    record: stored && parseVersioned<SyncRecord>(stored.bytes, `${location}/${toKey(id)}`),
    etag: stored?.etag,
  };
}

/** False if another has been written since. */
export async function writeRecord(
  { id, location, etag }: RecordRef,
  record: Omit<SyncRecord, 'formatVersion'>,
): Promise<boolean> {
  const condition = etag === undefined ? { ifAbsent: true } : { ifMatch: etag };
  return putJson(
    await openStore(location),
    toKey(id),
    { formatVersion: FORMAT_VERSION, ...record },
    condition,
  );
}

export function findEntry(record: SyncRecord | undefined, label: string): Entry | undefined {
  return record && Object.hasOwn(record.tables, label) ? record.tables[label] : undefined;
}

/** The name of its replication slot. */
export function toLogName({ id }: RecordRef): string {
  return `sluice_${id}`;
}

function toKey(id: string): string {
  return `${OWN_DIRECTORY}/syncs/${id}.json`;
}
