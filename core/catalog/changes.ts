import { isDeepStrictEqual } from 'node:util';
import type { HiveStorage } from '../batch/hive-storage.ts';
import { digest } from '../support/digest.ts';
import type { Commit, Table } from './catalog.ts';
import { catalogValues, parsePartitionDirectory } from './partition-path.ts';
import { matchTemplate } from './path-template.ts';

/** These say how the files' bytes are read, so one left over from earlier files would misread the new ones. */
const READING_PARAMETER =
  /\.delim$|^serialization\.|^avro\.schema\.|^timestamp\.formats$|^skip\.\w+\.line\.count$|^classification$/;
/** A load outdates what engines have counted. Hive would answer `count(*)` from it, and others plan joins by it. */
export const STATISTIC =
  /^(COLUMN_STATS_ACCURATE|numRows|numFiles|totalSize|rawDataSize|spark\.sql\.statistics\..*)$/;

/** A dataset that was deleted and made again counts from 1 under a new id. */
export function isSuperseded(commit: Commit, applied: Commit | undefined): boolean {
  return applied?.dataset === commit.dataset && applied.number > commit.number;
}

/** What a catalog keeps for `inferred`. A flag would outlive an owner's ALTER TABLE. */
export function columnsDigest(table: Pick<Table, 'columns' | 'partitionColumns'>): string {
  return digest([...table.columns, ...table.partitionColumns].map(({ name, type }) => [name, type]));
}

export function keepOthersParameters(storage: HiveStorage, old: HiveStorage | undefined): HiveStorage {
  return {
    ...storage,
    serdeParameters: { ...stillTrue(old?.serdeParameters), ...storage.serdeParameters },
    tableParameters: { ...stillTrue(old?.tableParameters), ...storage.tableParameters },
  };
}

/** The parameters that a load cannot have made wrong. */
export function stillTrue(parameters: Record<string, string> | undefined): Record<string, string> {
  return without(without(parameters, READING_PARAMETER), STATISTIC);
}

export function without(parameters: Record<string, string> = {}, names: RegExp): Record<string, string> {
  return Object.fromEntries(Object.entries(parameters).filter(([name]) => !names.test(name)));
}

/** Whether a directory's levels are the table's partition columns. */
export function fitsTable(directory: string, table: Table): boolean {
  if (table.template) return matchTemplate(table.template, `${directory}/`)?.directory === directory;
  return isDeepStrictEqual(
    parsePartitionDirectory(directory).map(({ name }) => name.toLowerCase()),
    table.partitionColumns.map(({ name }) => name.toLowerCase()),
  );
}

/** The catalog's values for a directory that fits the table. */
export function valuesIn(directory: string, { template }: Table): string[] {
  return template ? matchTemplate(template, `${directory}/`)!.values : catalogValues(directory);
}

/** The directories that can be partitions of the table, with the catalog's values for them. */
export function listFitting(directories: string[], table: Table): { directory: string; values: string[] }[] {
  return (
    directories
      .filter((directory) => table.partitionColumns.length > 0 && fitsTable(directory, table))
      .map((directory) => ({ directory, values: valuesIn(directory, table) }))
      // A catalog has no empty value. Only older datasets have such a directory, whose files a merge may write anew.
      .filter(({ values }) => !values.includes(''))
  );
}
