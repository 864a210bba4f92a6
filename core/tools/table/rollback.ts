// Takes a table back to an earlier snapshot, with the columns, partitions and checkpoints of that time.
import { indexOfField } from '../../batch/types.ts';
import { SPEC_KEY } from '../../iceberg/change.ts';
import {
  findCurrent,
  findSnapshot,
  getSchema,
  getSpec,
  listAncestry,
  type Metadata,
  type Snapshot,
} from '../../iceberg/metadata.ts';
import { chooseSnapshot } from '../../iceberg/scan.ts';
import {
  CHANGED_KEY,
  EMPTIED_KEY,
  findOwnSnapshot,
  PARTITIONS_KEY,
  REMOVED_KEY,
  ROWS_KEY,
  RUN_KEY,
  STATE_KEY,
} from '../../iceberg/state.ts';
import { getLabel, type OpenedTable, requireTable } from '../../iceberg/table.ts';
import {
  applyUpdates,
  listPartitionSources,
  moveMain,
  redefine,
  type Update,
} from '../../iceberg/updates.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';

const MOST_TRIES = 5;

/** Snapshots by their ids, as text. */
export interface Move {
  from?: string;
  to: string;
}

/** Undefined where the load to undo was the table's first. */
export function chooseTarget(metadata: Metadata, name: string | undefined): Snapshot | undefined {
  if (name !== undefined) return chooseSnapshot(metadata, name).snapshot;
  const changesRows = ({ summary = {} }: Snapshot): boolean =>
    summary[RUN_KEY] ? CHANGED_KEY in summary || EMPTIED_KEY in summary : summary.operation !== 'replace';
  const refuse = (cause: string) =>
    new SluiceError(
      'USAGE',
      `${metadata.location} ${cause}.`,
      `If "sluice table --history" lists a snapshot to go to, name it with ${setting('to')}.`,
    );
  const last = listAncestry(metadata, findCurrent(metadata)).find(changesRows);
  if (!last || last.summary?.[EMPTIED_KEY]) throw refuse('has no load left to undo');
  if (!last.summary?.[RUN_KEY])
    throw refuse(
      `was last changed by another engine, in snapshot ${last['snapshot-id']}, which a rollback would undo too`,
    );
  const parent = findSnapshot(metadata, last['parent-snapshot-id']);
  // Version 1 has no sequence numbers, so its snapshots may have come before the first.
  const isFirst =
    last['sequence-number'] === 1 &&
    !last['parent-snapshot-id'] &&
    !Number(last.summary[REMOVED_KEY]) &&
    last.summary['total-records'] === last.summary[ROWS_KEY];
  if (!parent && !isFirst) throw refuse('no longer has the snapshot from before its last load');
  return parent;
}

/** Repeatable, since it moves the table only from where the plan found it. */
export async function moveTable(opened: OpenedTable, { from, to }: Move, run: string): Promise<void> {
  const { catalog, place } = opened;
  for (let tries = 0; ; tries++) {
    const loaded = requireTable({ ...opened, loaded: await catalog.load() });
    const { metadata } = loaded;
    const current = findCurrent(metadata)?.['snapshot-id'].toString();
    if (current === to) return catalog.repair?.(loaded);
    if (current !== from || tries === MOST_TRIES) {
      const problem = `Another writer has committed to ${getLabel(place.address)} meanwhile, so nothing was rolled back.`;
      throw new SluiceError('CONFLICT', problem, 'Look at its history again.');
    }
    const updates = listUpdates(metadata, chooseSnapshot(metadata, to).snapshot!);
    await catalog.swap(loaded, {
      updates,
      next: applyUpdates(metadata, updates),
      attempt: run,
    });
  }
}

export function listUpdates(metadata: Metadata, target: Snapshot): Update[] {
  const [now, own] = [findCurrent(metadata), findOwnSnapshot(metadata, target)];
  // What has changed since the current snapshot is another engine's doing, and stays unless a load is undone there too.
  const schema =
    (target['schema-id'] !== now?.['schema-id'] && getSchema(metadata, target['schema-id'] ?? undefined)) ||
    getSchema(metadata);
  const [specId, specIdNow] = [own, findOwnSnapshot(metadata, now)].map((each) => each?.summary?.[SPEC_KEY]);
  const spec = (specId !== specIdNow && getSpec(metadata, Number(specId))) || getSpec(metadata);
  const sources = listPartitionSources(metadata);
  const retained = getSchema(metadata).fields.filter(
    ({ id }) => sources.has(id) && !schema.fields.some((column) => column.id === id),
  );
  const clash = retained.find(({ name }) => indexOfField(schema.fields, name) >= 0);
  if (clash) {
    const problem = `Column ${quoted(clash.name)} has had another type since that snapshot, and the table has been partitioned by it.`;
    throw new SluiceError(
      'UNSUPPORTED',
      problem,
      `Export that snapshot with ${setting('snapshot')}, or load a new table.`,
    );
  }
  const fields = [...schema.fields, ...retained.map((column) => ({ ...column, required: false }))];
  const removals = [...(own ? [] : [STATE_KEY]), ...(spec === getSpec(metadata) ? [] : [PARTITIONS_KEY])];
  const pointer = own && { [STATE_KEY]: own.summary![STATE_KEY] };
  return [
    ...redefine(metadata, {
      schema: { ...schema, fields },
      partitions: spec.fields,
      lastColumnId: metadata['last-column-id'],
    }),
    moveMain(metadata, target['snapshot-id']),
    ...(pointer ? [{ action: 'set-properties' as const, updates: pointer }] : []),
    ...(removals.length > 0 ? [{ action: 'remove-properties' as const, removals }] : []),
  ];
}
