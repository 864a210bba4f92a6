// Glue has no dry run, and asking IAM or Lake Formation takes rights that a loader lacks. So each call that a change
// needs is made once in a form that can have no effect, and only a denial counts.
import { randomUUID } from 'node:crypto';
import {
  BatchCreatePartitionCommand,
  BatchDeletePartitionCommand,
  BatchUpdatePartitionCommand,
  CreateTableCommand,
  type GlueClient,
  type Table as GlueTable,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import { isAwsError, getHttpStatus } from '../support/aws.ts';
import { getMessage } from '../support/errors.ts';
import type { TableChange } from './catalog.ts';
import { hasSameKeys, readsAlike } from './entry.ts';

const NO_SUCH_VERSION = '2147483647';
const NO_SUCH_KEY = [{ IndexName: 'sluice_probe', Keys: ['sluice_probe_of_permissions'] }];

/** Throws the first denial. False if the table's database is missing. */
export async function probePermissions(
  glue: GlueClient,
  { table, addPartitions, dropPartitions }: TableChange,
  input: TableInput,
  old: GlueTable | undefined,
): Promise<boolean> {
  const target = { DatabaseName: table.database, TableName: table.name };
  const onPartitions: Promise<unknown>[] = [];
  if (addPartitions.length > 0)
    onPartitions.push(glue.send(new BatchCreatePartitionCommand({ ...target, PartitionInputList: [] })));
  if (old?.PartitionKeys?.length) {
    const keepsKeys = hasSameKeys(old, input);
    if (dropPartitions.length > 0 || !keepsKeys)
      onPartitions.push(glue.send(new BatchDeletePartitionCommand({ ...target, PartitionsToDelete: [] })));
    if (keepsKeys && !readsAlike(old.StorageDescriptor, input.StorageDescriptor)) {
      // This batch may not be empty.
      const Values = old.PartitionKeys.map(() => randomUUID());
      const Entries = [{ PartitionValueList: Values, PartitionInput: { Values } }];
      onPartitions.push(glue.send(new BatchUpdatePartitionCommand({ ...target, Entries })));
    }
  }
  const outcomes = await Promise.allSettled([probeTable(glue, table.database, input, old), ...onPartitions]);
  const [ofTable, ...ofPartitions] = outcomes.map((each) => (each.status === 'rejected' ? each.reason : {}));
  // Lake Formation grants a new table to its creator, and until then may deny all of it.
  const telling = ofPartitions.filter((error) => old || !/Lake Formation/i.test(getMessage(error)));
  const denial = [ofTable, ...telling].find(
    (error) =>
      getHttpStatus(error) === 403 || isAwsError(error, 'AccessDeniedException', 'GlueEncryptionException'),
  );
  if (denial) throw denial;
  return old !== undefined || !isAwsError(ofTable, 'EntityNotFoundException');
}

function probeTable(glue: GlueClient, DatabaseName: string, input: TableInput, old?: GlueTable) {
  const request = { DatabaseName, TableInput: input };
  if (!old) return glue.send(new CreateTableCommand({ ...request, PartitionIndexes: NO_SUCH_KEY }));
  // The table as it is, in case an imitation of Glue ignores the version.
  const unchanged = Object.keys(input).map((field) => [field, old[field as keyof GlueTable]]);
  request.TableInput = Object.fromEntries(unchanged);
  return glue.send(new UpdateTableCommand({ ...request, VersionId: NO_SUCH_VERSION, SkipArchive: true }));
}
