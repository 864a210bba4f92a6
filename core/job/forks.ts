import { isMetastore } from '../catalog/names.ts';
import { getFileFormat } from '../formats/registry.ts';
import { renamed } from '../transform/lineage.ts';
import type { Branch, ImportJob, Target } from './schema.ts';

/** A fork's target, with what it leaves unsaid taken from the job's own. */
export function forkTarget({ to: main = {} }: ImportJob, fork: Branch): Target {
  const { to } = fork;
  const mergeKey = main.mergeKey?.map((column) => renamed([fork], column));
  if (to.kafka) return { ...to, mergeKey: to.mergeKey ?? (to.kafka.recordKey ? undefined : mergeKey) };
  const target: Target = { ...to };
  if ((to.link ?? to.filesystem) === undefined) {
    target.link = main.link;
    target.filesystem = main.filesystem;
  }
  if (to.table || to.directory === undefined) target.warehouse ??= main.warehouse;
  if (to.table) target.table = { ...to.table, database: to.table.database ?? main.table?.database };
  target.input ??= main.input;
  if (to.table && main.format === 'iceberg') target.format ??= 'iceberg';
  if (target.format === 'iceberg' || (to.table && isMetastore(main.catalog))) target.catalog ??= main.catalog;
  // Only as a default, so that a fork's dataset keeps the format that it has.
  target.defaultFormat ??= getFileFormat(main.format) ?? main.defaultFormat;
  target.emptyPartition ??= main.emptyPartition;
  if ((to.mode ?? to.mergeKey) !== undefined) return target;
  target.mode = main.mode;
  target.mergeKey = mergeKey;
  target.deleteMissing ??= main.deleteMissing;
  // An overwrite is confined by its partitions, and would replace the whole fork without them.
  if (main.mode?.startsWith('overwrite'))
    target.partitions ??= main.partitions?.map((partition) =>
      partition.value === undefined
        ? { ...partition, column: renamed([fork], partition.column ?? partition.name) }
        : partition,
    );
  return target;
}
