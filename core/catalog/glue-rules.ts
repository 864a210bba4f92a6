// What Glue's API model and its guide to partition indexes say that it refuses.
import { gzipSync } from 'node:zlib';
import {
  GetPartitionIndexesCommand,
  type GlueClient,
  type Table as GlueTable,
  type TableInput,
} from '@aws-sdk/client-glue';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import type { TableChange } from './catalog.ts';
import { valuesIn } from './changes.ts';
import { parseCatalogValue } from './partition-path.ts';

const MAX_NAME_BYTES = 255;
const MAX_PARAMETER_BYTES = 512_000;
const MAX_ZIPPED_TABLE_BYTES = 1 << 20;
const NO_CHARACTER = /[\ufffe\uffff]/;
const INTEGER_BITS: Record<string, number> = { tinyint: 8, smallint: 16, int: 32, bigint: 64, long: 64 };

export function requireWithinLimits(change: TableChange, input: TableInput): void {
  const { database, name, location, columns, partitionColumns } = change.table;
  const names = [...columns, ...partitionColumns].map((column) => column.name);
  const refuse = createRefusal(change);
  const query = setting('query');
  const long = names.find((each) => Buffer.byteLength(each) > MAX_NAME_BYTES);
  if (long)
    throw refuse(`the name ${quoted(long)} is over ${MAX_NAME_BYTES} bytes`, `Rename it with AS in ${query}`);
  const texts = [database, name, location, ...names, ...change.addPartitions];
  const odd = texts.find((text) => NO_CHARACTER.test(text));
  if (odd)
    throw refuse(`${quoted(odd)} holds U+FFFE or U+FFFF`, `Change that name, or that value in ${query}`);
  const parameters = { ...input.Parameters, ...input.StorageDescriptor?.SerdeInfo?.Parameters };
  const definition = JSON.stringify(input);
  if (
    Object.values(parameters).some((value) => Buffer.byteLength(value) > MAX_PARAMETER_BYTES) ||
    (definition.length > MAX_ZIPPED_TABLE_BYTES && gzipSync(definition).length > MAX_ZIPPED_TABLE_BYTES)
  )
    throw refuse('its definition would be too large', `Choose fewer columns with ${setting('columns')}`);
}

export async function requireFitForIndexes(glue: GlueClient, change: TableChange, old: GlueTable) {
  const { database, name, partitionColumns } = change.table;
  // An account that may not see the indexes may still load the table. Three can be in force, so one page has them.
  const { PartitionIndexDescriptorList: indexes = [] } = await glue
    .send(new GetPartitionIndexesCommand({ DatabaseName: database, TableName: name }))
    .catch(() => ({ PartitionIndexDescriptorList: [] }));
  const oldNames = old.PartitionKeys!.map(({ Name }) => Name!.toLowerCase());
  for (const { IndexName, IndexStatus, Keys = [] } of indexes) {
    if (IndexStatus !== 'ACTIVE' && IndexStatus !== 'CREATING') continue;
    const index = `its partition index ${quoted(IndexName!)}`;
    const refuse = (problem: string, wayOut: string): SluiceError =>
      createRefusal(change)(`${index} ${problem}`, `${wayOut}, or delete the index`);
    if (oldNames.some((each, level) => partitionColumns[level]?.name !== each))
      throw refuse(`ties it to the partition keys ${quoted(oldNames.join(', '))}`, 'Keep to those');
    for (const key of Keys) {
      const [level, type] = [oldNames.indexOf(key.Name!.toLowerCase()), key.Type!.toLowerCase()];
      if (partitionColumns[level].type !== type) {
        const problem = `ties ${quoted(key.Name!)} to the type ${type}, and the import has ${partitionColumns[level].type}`;
        throw refuse(problem, `Convert the column with ${setting('map-column-hive')}`);
      }
      const values = change.addPartitions
        .map((each) => valuesIn(each, change.table)[level])
        .filter(Boolean)
        .map(parseCatalogValue);
      const misfit = values.find((value) => !isIndexable(type, value));
      if (misfit === undefined) continue;
      const problem = `cannot hold ${misfit === null ? 'NULL' : quoted(misfit)} in the ${type} key ${quoted(key.Name!)}`;
      const wayOut = `Change the value in ${setting('query')}, leave its rows out with ${setting('where')}`;
      throw refuse(problem, wayOut);
    }
  }
}

/** The catalog's name for NULL is text like any other. */
function isIndexable(type: string, value: string | null): boolean {
  if (type === 'date') return /^\d{4}-\d\d-\d\d$/.test(value ?? '');
  if (!Object.hasOwn(INTEGER_BITS, type)) return !/[\0-\x02]/.test(value ?? '');
  if (value === null || !/^[+-]?\d+$/.test(value)) return false;
  return BigInt.asIntN(INTEGER_BITS[type], BigInt(value)) === BigInt(value);
}

function createRefusal({ table }: TableChange) {
  const subject = { table: `${table.database}.${table.name}` };
  const problem = `Glue would refuse the change to table ${quoted(subject.table)}`;
  return (reason: string, wayOut: string) =>
    new SluiceError('CATALOG', `${problem}: ${reason}.`, { wayOut: `${wayOut}.`, subject });
}
