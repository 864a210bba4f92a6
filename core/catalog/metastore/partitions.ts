import { isDeepStrictEqual } from 'node:util';
import { quoted, SluiceError } from '../../support/errors.ts';
import { slices } from '../../support/slices.ts';
import { STATISTIC, without } from '../changes.ts';
import { followTable } from '../entry.ts';
import { toPartitionName } from '../partition-path.ts';
import {
  ADD_PARTITIONS,
  ALTER_PARTITIONS,
  DROP_PARTITIONS,
  type Entry,
  GET_PARTITION_NAMES,
  GET_PARTITIONS,
  type Partition,
} from './api.ts';
import { type Connection, NARROW_TEXT } from './connection.ts';
import { WITHOUT_STATISTICS } from './tables.ts';

/** As Hive's own client asks. Each partition carries a copy of the columns. */
const PER_CALL = 300;

type Descriptor = Entry['StorageDescriptor'];

/** The partitions of one table. Every change can be repeated, and none touches a file. */
export class MetastorePartitions {
  readonly #table: { database?: string; name: string };

  constructor(
    private readonly connection: Connection,
    private readonly entry: Entry,
  ) {
    this.#table = { database: entry.DatabaseName, name: entry.Name };
  }

  /** Those with the given values, or else all. */
  async *pages(values?: string[][]): AsyncGenerator<Partition[]> {
    const { connection } = this;
    const all = values
      ? this.#toNames(values)
      : await connection.call(GET_PARTITION_NAMES, { ...this.#table, limit: -1 });
    for (const names of slices(all, PER_CALL))
      yield connection.call(GET_PARTITIONS, { ...this.#table, names });
  }

  /** A partition that exists stays as it is, but for its statistics. */
  async add(all: { directory: string; values: string[] }[]): Promise<void> {
    const { DatabaseName, Name: TableName, StorageDescriptor: table } = this.entry;
    for (const slice of slices(all, PER_CALL)) {
      const partitions = slice.map(({ directory, values }) => ({
        Values: values,
        DatabaseName,
        TableName,
        StorageDescriptor: { ...table, Location: `${table!.Location!.replace(/\/+$/, '')}/${directory}` },
        Parameters: {},
      }));
      const request = { ...this.#table, partitions, ifNotExists: true, needResult: false };
      await this.connection.call(ADD_PARTITIONS, { request });
      const wanted = slice.map(({ values }) => values);
      for await (const page of this.pages(wanted)) {
        this.#requireAll(wanted, page);
        await this.#alter(page.flatMap(withoutStatistics));
      }
    }
  }

  async drop(values: string[][]): Promise<void> {
    for (const names of slices(this.#toNames(values), PER_CALL)) {
      const request = {
        ...this.#table,
        partitions: { names },
        deleteData: false,
        ifExists: true,
        needResult: false,
      };
      await this.connection.call(DROP_PARTITIONS, { request });
    }
  }

  async follow(from: Descriptor, to: Descriptor): Promise<void> {
    const change = followTable(from, to);
    if (!change) return;
    for await (const page of this.pages())
      await this.#alter(
        page.flatMap((partition) => {
          const StorageDescriptor = change(partition.StorageDescriptor);
          return StorageDescriptor ? { ...partition, StorageDescriptor } : [];
        }),
      );
  }

  async #alter(partitions: Partition[]): Promise<void> {
    const environment = { properties: WITHOUT_STATISTICS };
    if (partitions.length > 0)
      await this.connection.call(ALTER_PARTITIONS, { ...this.#table, partitions, environment });
  }

  /** MySQL can take two values for one, which would hide the rows of the second. */
  #requireAll(wanted: string[][], found: Partition[]): void {
    const lost = wanted.find((values) => !found.some(({ Values }) => isDeepStrictEqual(Values, values)));
    if (!lost) return;
    const problem = `The metastore did not keep the partition ${quoted(this.#toNames([lost])[0])} under that name.`;
    throw new SluiceError('CATALOG', problem, NARROW_TEXT);
  }

  #toNames(values: string[][]): string[] {
    const keys = this.entry.PartitionKeys!.map(({ Name }) => Name!);
    return values.map((each) => toPartitionName(keys, each));
  }
}

/** The metastore counts the files of a new partition itself, and no query is answered from that count. */
function withoutStatistics(partition: Partition): Partition[] {
  const isCounted = (name: string): boolean => STATISTIC.test(name) && !/^(numFiles|totalSize)$/.test(name);
  if (!Object.keys(partition.Parameters ?? {}).some(isCounted)) return [];
  return [{ ...partition, Parameters: without(partition.Parameters, STATISTIC) }];
}
