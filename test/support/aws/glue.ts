import { crc32 } from 'node:zlib';
import type * as Glue from '@aws-sdk/client-glue';
import { ACCOUNT, type JsonService, REGION, ServiceError } from './protocol.ts';

interface StoredTable {
  table: Glue.Table;
  partitions: Map<string, Glue.PartitionInput>;
  archivedVersions: number;
  indexes?: Glue.PartitionIndexDescriptor[];
}

type Target = { DatabaseName?: string; TableName?: string; Name?: string; TableInput?: Glue.TableInput };

const TABLE_INPUT_FIELDS =
  /^(Name|Description|Owner|Last\w+Time|Retention|StorageDescriptor|PartitionKeys|View\w+|TableType|Parameters|TargetTable)$/;

export class GlueDouble implements JsonService {
  readonly target = 'AWSGlue';
  readonly name = 'glue';
  readonly databases = new Map<string, Map<string, StoredTable>>();
  /** Answers with an error code to fail one item of a batch. */
  failPartition?: (values: string[]) => string | undefined;

  table(database: string, name: string): Glue.Table | undefined {
    return this.databases.get(database)?.get(name)?.table;
  }

  partitions(database: string, name: string): Glue.PartitionInput[] {
    return [...(this.databases.get(database)?.get(name)?.partitions.values() ?? [])];
  }

  addIndex(database: string, name: string, keys: string[]): void {
    const stored = this.#find({ DatabaseName: database, Name: name });
    const Keys = keys.map((Name) => ({
      Name,
      Type: stored.table.PartitionKeys!.find((key) => key.Name === Name)!.Type,
    }));
    (stored.indexes ??= []).push({ IndexName: `by_${keys.join('_')}`, Keys, IndexStatus: 'ACTIVE' });
  }

  resources(operation: string, input: Target & Partial<Glue.CreateDatabaseRequest>): string[] {
    const arn = `arn:aws:glue:${REGION}:${ACCOUNT}`;
    const database = input.DatabaseName ?? input.DatabaseInput?.Name ?? input.Name;
    const table = operation.endsWith('Database') ? [] : [`${arn}:table/${database}/${nameOf(input)}`];
    return [`${arn}:catalog`, `${arn}:database/${database}`, ...table];
  }

  readonly operations = {
    CreateDatabase: ({ DatabaseInput }: Glue.CreateDatabaseRequest) => {
      const name = checkName(DatabaseInput?.Name).toLowerCase();
      if (this.databases.has(name)) throw new ServiceError(400, 'AlreadyExistsException');
      this.databases.set(name, new Map());
    },
    GetDatabase: ({ Name }: Glue.GetDatabaseRequest) => {
      this.#tables({ DatabaseName: Name });
      return { Database: { Name } };
    },
    GetDatabases: () => ({ DatabaseList: [...this.databases.keys()].map((Name) => ({ Name })) }),
    GetTables: (input: Glue.GetTablesRequest) => ({
      TableList: [...this.#tables(input).values()].map(({ table }) => table),
    }),
    GetTable: (input: Glue.GetTableRequest) => ({ Table: this.#find(input).table }),
    CreateTable: (input: Glue.CreateTableRequest) => {
      const tables = this.#tables(input);
      if (tables.has(nameOf(input))) throw new ServiceError(400, 'AlreadyExistsException');
      const names = input.TableInput!.PartitionKeys?.map(({ Name }) => Name) ?? [];
      for (const key of input.PartitionIndexes?.flatMap(({ Keys }) => Keys!) ?? [])
        demand(names.includes(key), 'An index has only partition keys');
      tables.set(nameOf(input), { table: toTable(input, 0), partitions: new Map(), archivedVersions: 0 });
    },
    UpdateTable: (input: Glue.UpdateTableRequest) => {
      const stored = this.#find(input);
      if (input.VersionId !== undefined && input.VersionId !== stored.table.VersionId) {
        throw new ServiceError(400, 'ConcurrentModificationException');
      }
      const indexed = indexedKeys(stored);
      for (const [level, { Name, Type }] of indexed.length > 0 ? stored.table.PartitionKeys!.entries() : []) {
        const now = input.TableInput!.PartitionKeys?.[level];
        const keepsType = now?.Type === Type || !indexed.includes(Name);
        demand(now?.Name === Name && keepsType, 'The partition keys of a table with an index cannot change');
      }
      stored.table = toTable(input, Number(stored.table.VersionId) + 1);
      if (!input.SkipArchive) stored.archivedVersions++;
    },
    DeleteTable: (input: Glue.DeleteTableRequest) => {
      this.#find(input);
      this.#tables(input).delete(nameOf(input));
    },
    GetPartitionIndexes: (input: Glue.GetPartitionIndexesRequest) => ({
      PartitionIndexDescriptorList: this.#find(input).indexes ?? [],
    }),
    /** An `Expression` is not applied. Engines filter the answer again. */
    GetPartitions: (input: Glue.GetPartitionsRequest) => {
      const { MaxResults = 1000, NextToken = '', ExcludeColumnSchema, Segment } = input;
      demand(MaxResults >= 1 && MaxResults <= 1000, 'MaxResults must be from 1 to 1000');
      const { partitions } = this.#find(input);
      const { SegmentNumber = 0, TotalSegments = 1 } = Segment ?? {};
      const ids = [...partitions.keys()]
        .filter((id) => id > NextToken && crc32(id) % TotalSegments === SegmentNumber)
        .sort();
      const Partitions = this.#partitions(input, ids.slice(0, MaxResults));
      if (ExcludeColumnSchema) for (const each of Partitions) delete each.StorageDescriptor?.Columns;
      return { Partitions, NextToken: ids.length > MaxResults ? ids[MaxResults - 1] : undefined };
    },
    BatchGetPartition: (input: Glue.BatchGetPartitionRequest) => {
      demand(input.PartitionsToGet!.length <= 1000, 'A batch holds at most 1000 partitions');
      const ids = input.PartitionsToGet!.map(({ Values }) => JSON.stringify(Values));
      return { Partitions: this.#partitions(input, ids), UnprocessedKeys: [] };
    },
    BatchCreatePartition: (input: Glue.BatchCreatePartitionRequest) =>
      this.#batch(input, input.PartitionInputList!, 100, 'create'),
    BatchUpdatePartition: (input: Glue.BatchUpdatePartitionRequest) =>
      this.#batch(
        input,
        input.Entries!.map(({ PartitionInput }) => PartitionInput!),
        100,
        'update',
      ),
    BatchDeletePartition: (input: Glue.BatchDeletePartitionRequest) =>
      this.#batch(input, input.PartitionsToDelete!, 25, 'delete'),
  };

  #partitions(target: Target, ids: string[]): Glue.Partition[] {
    const { table, partitions } = this.#find(target);
    const names = { DatabaseName: table.DatabaseName, TableName: table.Name };
    return ids
      .filter((id) => partitions.has(id))
      .map((id) => ({ ...structuredClone(partitions.get(id)), ...names }));
  }

  #batch(target: Target, items: Glue.PartitionInput[], limit: number, verb: 'create' | 'update' | 'delete') {
    demand(items.length <= limit, `A batch holds at most ${limit} partitions`);
    demand(items.length > 0 || verb !== 'update', 'A batch of updates is not empty');
    const stored = this.#find(target);
    const { table, partitions } = stored;
    const breaksIndex = (values: string[]) =>
      table.PartitionKeys!.some(({ Name, Type = '' }, level) => {
        const form =
          Type === 'date' ? /^\d{4}-\d\d-\d\d$/ : Type.endsWith('int') ? /^-?\d+$/ : /^[^\0-\x02]*$/;
        return indexedKeys(stored).includes(Name) && !form.test(values[level]);
      });
    for (const { Values = [] } of items) {
      demand(
        Values.length === table.PartitionKeys?.length,
        'The number of partition keys does not match the values',
      );
      demand(
        Values.every(({ length }) => length >= 1 && length <= 1024),
        'A partition value has 1 to 1024 characters',
      );
    }
    const Errors = items.flatMap((item) => {
      const id = JSON.stringify(item.Values);
      const wrongState = verb === 'create' ? 'AlreadyExistsException' : 'EntityNotFoundException';
      const ErrorCode =
        this.failPartition?.(item.Values!) ??
        (verb === 'create' && breaksIndex(item.Values!) ? 'InvalidInputException' : undefined) ??
        (partitions.has(id) === (verb === 'create') && wrongState);
      const which = verb === 'update' ? 'PartitionValueList' : 'PartitionValues';
      if (ErrorCode)
        return { [which]: item.Values, ErrorDetail: { ErrorCode, ErrorMessage: `Partition ${id} failed` } };
      if (verb === 'delete') partitions.delete(id);
      else partitions.set(id, item);
      return [];
    });
    return { Errors };
  }

  #tables({ DatabaseName }: Target): Map<string, StoredTable> {
    return this.databases.get(checkName(DatabaseName).toLowerCase()) ?? notFound(`Database ${DatabaseName}`);
  }

  #find(target: Target): StoredTable {
    return this.#tables(target).get(nameOf(target)) ?? notFound(`Table ${nameOf(target)}`);
  }
}

function indexedKeys({ indexes = [] }: StoredTable) {
  return indexes.flatMap(({ Keys }) => Keys!.map(({ Name }) => Name));
}

function nameOf({ TableName, Name, TableInput }: Target): string {
  return (TableName ?? Name ?? TableInput?.Name ?? '').toLowerCase();
}

function toTable({ DatabaseName, TableInput }: Target, version: number): Glue.Table {
  for (const field of Object.keys(TableInput!))
    demand(TABLE_INPUT_FIELDS.test(field), `Unknown field ${field}`);
  demand(
    /^[^\0-\x08\v\f\x0e-\x1f]{0,2048}$/.test(TableInput!.Description ?? ''),
    'A description has at most 2048 characters',
  );
  for (const { Name, Comment = '' } of [
    ...(TableInput!.StorageDescriptor?.Columns ?? []),
    ...(TableInput!.PartitionKeys ?? []),
  ]) {
    checkName(Name);
    demand(/^[^\0-\x08\n-\x1f]{0,255}$/.test(Comment), 'A comment has at most 255 characters on one line');
  }
  return {
    ...TableInput,
    Name: checkName(TableInput!.Name).toLowerCase(),
    DatabaseName,
    VersionId: String(version),
  };
}

function checkName(name = ''): string {
  demand(/^[^\0-\x08\n-\x1f]{1,255}$/.test(name), 'A name has 1 to 255 characters on one line');
  return name;
}

function demand(holds: boolean, rule: string): void {
  if (!holds) throw new ServiceError(400, 'InvalidInputException', rule);
}

function notFound(what: string): never {
  throw new ServiceError(400, 'EntityNotFoundException', `${what} not found.`);
}
