import {
  BatchCreatePartitionCommand,
  BatchDeletePartitionCommand,
  BatchUpdatePartitionCommand,
  type ErrorDetail,
  type GlueClient,
  paginateGetPartitions,
  type Partition,
  type PartitionInput,
  type StorageDescriptor,
} from '@aws-sdk/client-glue';
import pMap from 'p-map';
import pRetry from 'p-retry';
import { isAwsError } from '../support/aws.ts';
import { slices } from '../support/slices.ts';
import { joinLocation } from '../store/location.ts';
import type { TableName } from './catalog.ts';
import { STATISTIC, without } from './changes.ts';
import { followTable } from './entry.ts';

const PER_WRITE = 100;
const PER_DELETE = 25;
const PER_PAGE = 1000;
/** Glue's rate limits are far lower than S3's. */
const BATCHES_AT_ONCE = 4;
const RETRIES = { retries: 4, minTimeout: 100, randomize: true };
const PASSING = [
  'InternalServiceException',
  'OperationTimeoutException',
  'ThrottlingException',
  'ConcurrentModificationException',
];

type ItemError = { ErrorDetail?: ErrorDetail; PartitionValues?: string[] };

/** The partitions of one Glue table. Every change can be repeated. */
export class GluePartitions {
  readonly #table: { DatabaseName: string; TableName: string };

  constructor(
    private readonly glue: GlueClient,
    { database, name }: TableName,
  ) {
    this.#table = { DatabaseName: database, TableName: name };
  }

  /** Page by page, since each partition carries its own copy of the columns. */
  async *#pages(withColumns: boolean): AsyncGenerator<Partition[]> {
    const request = { ...this.#table, MaxResults: PER_PAGE, ExcludeColumnSchema: !withColumns };
    for await (const page of paginateGetPartitions({ client: this.glue }, request))
      yield page.Partitions ?? [];
  }

  async all(): Promise<Partition[]> {
    const partitions: Partition[] = [];
    for await (const page of this.#pages(false)) partitions.push(...page);
    return partitions;
  }

  /** A partition that exists stays as it is, but for its statistics. */
  async add(partitions: { directory: string; values: string[] }[], table: StorageDescriptor): Promise<void> {
    const inputs = partitions.map(({ directory, values }) => ({
      Values: values,
      StorageDescriptor: { ...table, Location: joinLocation(table.Location!, directory) },
    }));
    const existing = await inBatches(inputs, PER_WRITE, 'AlreadyExistsException', (PartitionInputList) =>
      this.glue.send(new BatchCreatePartitionCommand({ ...this.#table, PartitionInputList })),
    );
    if (existing.length === 0) return;
    const written = new Set(existing.map(({ PartitionValues }) => JSON.stringify(PartitionValues)));
    const isStale = ({ Values, Parameters = {} }: Partition): boolean =>
      written.has(JSON.stringify(Values)) && Object.keys(Parameters).some((name) => STATISTIC.test(name));
    // Most tables have no statistics, and a listing without the columns is far smaller.
    if ((await this.all()).some(isStale))
      await this.#update((each) => isStale(each) && { Parameters: without(each.Parameters, STATISTIC) });
  }

  async drop(values: string[][]): Promise<void> {
    const partitions = values.map((Values) => ({ Values }));
    await inBatches(partitions, PER_DELETE, 'EntityNotFoundException', (PartitionsToDelete) =>
      this.glue.send(new BatchDeletePartitionCommand({ ...this.#table, PartitionsToDelete })),
    );
  }

  async follow(from?: StorageDescriptor, to?: StorageDescriptor): Promise<void> {
    const change = followTable(from, to);
    if (!change) return;
    await this.#update((partition) => {
      const StorageDescriptor = change(partition.StorageDescriptor);
      return StorageDescriptor !== undefined && { StorageDescriptor };
    });
  }

  /** Gives each partition the fields that `change` answers with, if any. */
  async #update(change: (partition: Partition) => PartitionInput | false): Promise<void> {
    for await (const page of this.#pages(true)) {
      const entries = page.flatMap((partition) => {
        const { Values, Parameters, LastAccessTime, StorageDescriptor } = partition;
        const changed = change(partition);
        const input = { Values, Parameters, LastAccessTime, StorageDescriptor, ...changed };
        return changed ? { PartitionValueList: Values, PartitionInput: input } : [];
      });
      await inBatches(entries, PER_WRITE, 'EntityNotFoundException', (Entries) =>
        this.glue.send(new BatchUpdatePartitionCommand({ ...this.#table, Entries })),
      );
    }
  }
}

/** A batch call succeeds even when its items fail. `harmless` is the error of an item that is done already, and those are the answer. */
async function inBatches<T>(
  items: T[],
  size: number,
  harmless: string,
  send: (batch: T[]) => Promise<{ Errors?: ItemError[] }>,
): Promise<ItemError[]> {
  const attempt = async (batch: T[]): Promise<ItemError[]> => {
    const { Errors = [] } = await send(batch);
    const failed = Errors.find(({ ErrorDetail }) => ErrorDetail?.ErrorCode !== harmless);
    if (!failed) return Errors;
    throw Object.assign(new Error(failed.ErrorDetail?.ErrorMessage), { name: failed.ErrorDetail?.ErrorCode });
  };
  const shouldRetry = ({ error }: { error: Error }) => isAwsError(error, ...PASSING);
  const sendBatch = (batch: T[]) => pRetry(() => attempt(batch), { ...RETRIES, shouldRetry });
  return (await pMap(slices(items, size), sendBatch, { concurrency: BATCHES_AT_ONCE })).flat();
}
