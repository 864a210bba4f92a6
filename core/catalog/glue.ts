import { isDeepStrictEqual } from 'node:util';
import {
  CreateDatabaseCommand,
  CreateTableCommand,
  GetTableCommand,
  GlueClient,
  type Table as GlueTable,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import pRetry from 'p-retry';
import { explainAwsError, isAwsError, sharedClient, unlessAws } from '../support/aws.ts';
import { fetchRegion } from '../store/s3/bucket.ts';
import type { Catalog, Commit, Table, TableChange, TableName } from './catalog.ts';
import { fitsTable, isSuperseded, listFitting } from './changes.ts';
import { GluePartitions } from './glue-partitions.ts';
import { probePermissions } from './glue-permissions.ts';
import { requireFitForIndexes, requireWithinLimits } from './glue-rules.ts';
import {
  fromEntry,
  hasSameKeys,
  getLastCommit,
  plainLocation,
  toTableInput,
  getColumnTypes,
  isIceberg,
} from './entry.ts';

const MISSING = ['EntityNotFoundException'];
/** Someone else changed the table between our read and our write. */
export const RACES = ['ConcurrentModificationException', 'AlreadyExistsException', ...MISSING];
const NEEDS = {
  read: 'glue:GetTable and glue:GetPartitions',
  update: 'glue:CreateDatabase, CreateTable, UpdateTable, GetPartitions and the Batch*Partition actions',
};

export const glueClient = sharedClient((settings) => new GlueClient(settings));

export class GlueCatalog implements Catalog {
  constructor(private readonly warehouse: string) {}

  getTable(name: TableName): Promise<Table | undefined> {
    return callGlue(this.warehouse, 'read', name, async (glue) => {
      const table = await fetchTable(glue, name);
      return table && fromEntry(name, table);
    });
  }

  listPartitions(name: TableName): Promise<{ values: string[]; location: string }[]> {
    return callGlue(this.warehouse, 'read', name, async (glue) => {
      const partitions = (await unlessAws(MISSING, new GluePartitions(glue, name).all())) ?? [];
      return partitions.map(({ Values = [], StorageDescriptor }) => ({
        values: Values,
        location: plainLocation(StorageDescriptor?.Location ?? ''),
      }));
    });
  }

  check(change: TableChange): Promise<void> {
    const { table } = change;
    return callGlue(this.warehouse, 'update', table, async (glue) => {
      const old = await fetchTable(glue, table);
      const input = toTableInput(change, { dataset: '', number: 0 }, old);
      requireWithinLimits(change, input);
      const [hasDatabase] = await Promise.all([
        probePermissions(glue, change, input, old),
        old?.PartitionKeys?.length && requireFitForIndexes(glue, change, old),
      ]);
      if (hasDatabase) return;
      await createDatabase(glue, table.database);
      await probePermissions(glue, change, input, old);
    });
  }

  apply(change: TableChange, commit: Commit): Promise<void> {
    return callGlue(this.warehouse, 'update', change.table, (glue) =>
      pRetry(() => applyOnce(glue, change, commit), {
        retries: 8,
        minTimeout: 20,
        randomize: true,
        shouldRetry: ({ error }) => isAwsError(error, ...RACES),
      }),
    );
  }
}

/** `warehouse` gives the Region, where the user has set none. */
export async function callGlue<T>(
  warehouse: string,
  verb: keyof typeof NEEDS,
  table: TableName,
  action: (glue: GlueClient) => Promise<T>,
): Promise<T> {
  try {
    return await action(await glueClient({ defaultRegion: () => fetchRegion(warehouse) }));
  } catch (cause) {
    const doing = `${verb} the Glue table ${table.database}.${table.name}`;
    throw explainAwsError(cause, { doing, needs: NEEDS[verb], code: 'CATALOG' });
  }
}

async function applyOnce(glue: GlueClient, change: TableChange, commit: Commit): Promise<void> {
  const { table } = change;
  const old = await fetchTable(glue, table);
  if (isSuperseded(commit, getLastCommit(old))) return;
  const input = toTableInput(change, commit, old);
  const partitions = new GluePartitions(glue, table);
  const partitioned = table.partitionColumns.length > 0;
  const fits = (directory: string) => partitioned && fitsTable(directory, table);
  try {
    if (!old) {
      await createTable(glue, table.database, input);
    } else if (!isDeepStrictEqual(getLastCommit(old), commit)) {
      // Partitions go first: after a crash, the table's old definition is what shows that they need the work.
      if (!hasSameKeys(old, input)) {
        const isStale = (location = '') => !fits(location.slice(table.location.length + 1));
        const stale = (await partitions.all()).filter((each) => isStale(each.StorageDescriptor?.Location));
        await partitions.drop(stale.map(({ Values }) => Values!));
      } else if (partitioned) {
        await partitions.follow(old.StorageDescriptor, input.StorageDescriptor);
      }
      // Glue limits a table's versions, so one is kept only when its columns change.
      const [before, after] = [old, input].map((each) => getColumnTypes(each.StorageDescriptor));
      const request = { DatabaseName: table.database, TableInput: input, VersionId: old.VersionId };
      await glue.send(new UpdateTableCommand({ ...request, SkipArchive: isDeepStrictEqual(before, after) }));
    }
    await partitions.drop(listFitting(change.dropPartitions, table).map(({ values }) => values));
    await partitions.add(listFitting(change.addPartitions, table), input.StorageDescriptor!);
  } finally {
    // Partitions have no versions. If a later commit overtook this one, they must end up with its columns.
    const now = partitioned ? await fetchTable(glue, table) : undefined;
    if (isSuperseded(commit, getLastCommit(now)))
      await partitions.follow(input.StorageDescriptor, now!.StorageDescriptor);
  }
}

export async function fetchTable(
  glue: GlueClient,
  { database, name }: TableName,
): Promise<GlueTable | undefined> {
  return (await unlessAws(MISSING, glue.send(new GetTableCommand({ DatabaseName: database, Name: name }))))
    ?.Table;
}

export async function createTable(glue: GlueClient, database: string, input: TableInput): Promise<void> {
  const create = (): Promise<object> =>
    glue.send(new CreateTableCommand({ DatabaseName: database, TableInput: input }));
  if (await unlessAws(MISSING, create())) return;
  await createDatabase(glue, database);
  await create();
}

async function createDatabase(glue: GlueClient, Name: string): Promise<void> {
  const command = new CreateDatabaseCommand({ DatabaseInput: { Name } });
  await unlessAws(['AlreadyExistsException'], glue.send(command));
}

export async function isIcebergTable(warehouse: string, name: TableName): Promise<boolean> {
  const entry = await callGlue(warehouse, 'read', name, (glue) => fetchTable(glue, name));
  return entry !== undefined && isIceberg(entry);
}
