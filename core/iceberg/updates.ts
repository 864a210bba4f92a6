// Changes to a table's metadata, as the REST protocol spells them. A REST catalog applies them itself, and we do for the others.
import { isDeepStrictEqual } from 'node:util';
import {
  getSpec,
  type Long,
  MAIN,
  type Metadata,
  type PartitionField,
  type PartitionSpec,
  type Ref,
  type Schema,
  type Snapshot,
  type SortOrder,
  UNSORTED,
} from './metadata.ts';

export type Update =
  | { action: 'add-schema'; schema: Schema; 'last-column-id': number }
  | { action: 'set-current-schema'; 'schema-id': number }
  | { action: 'add-spec'; spec: PartitionSpec }
  | { action: 'set-default-spec'; 'spec-id': number }
  | { action: 'add-sort-order'; 'sort-order': SortOrder }
  | { action: 'set-default-sort-order'; 'sort-order-id': number }
  | { action: 'add-snapshot'; snapshot: Snapshot }
  | ({ action: 'set-snapshot-ref'; 'ref-name': string } & Ref)
  | { action: 'remove-snapshot-ref'; 'ref-name': string }
  | { action: 'remove-snapshots'; 'snapshot-ids': Long[] }
  | { action: 'set-properties'; updates: Record<string, string> }
  | { action: 'remove-properties'; removals: string[] };

export function applyUpdates(metadata: Metadata, updates: Update[], nowMs = Date.now()): Metadata {
  // Readers refuse logs whose times go backwards, and another writer's clock may be ahead.
  const timeMs = Math.max(nowMs, metadata['last-updated-ms']);
  const apply = (before: Metadata, update: Update): Metadata => ({
    ...before,
    ...findChanges(before, update),
  });
  return updates.reduce(apply, { ...metadata, 'last-updated-ms': timeMs });
}

function findChanges(metadata: Metadata, update: Update): Partial<Metadata> {
  const { refs, snapshots, properties, 'snapshot-log': log } = metadata;
  switch (update.action) {
    case 'add-schema':
      return { schemas: [...metadata.schemas, update.schema], 'last-column-id': update['last-column-id'] };
    case 'set-current-schema':
      return { 'current-schema-id': update['schema-id'] };
    case 'add-spec':
      return {
        'partition-specs': [...metadata['partition-specs'], update.spec],
        'last-partition-id': Math.max(
          metadata['last-partition-id'],
          ...update.spec.fields.map((field) => field['field-id']),
        ),
      };
    case 'set-default-spec':
      return { 'default-spec-id': update['spec-id'] };
    case 'add-sort-order':
      return { 'sort-orders': [...metadata['sort-orders'], update['sort-order']] };
    case 'set-default-sort-order':
      return { 'default-sort-order-id': update['sort-order-id'] };
    case 'add-snapshot':
      return {
        snapshots: [...snapshots, update.snapshot],
        'last-sequence-number': update.snapshot['sequence-number'],
      };
    case 'set-snapshot-ref': {
      const { action: _action, 'ref-name': _name, ...ref } = update;
      const entry = { 'timestamp-ms': metadata['last-updated-ms'], 'snapshot-id': ref['snapshot-id'] };
      return {
        refs: { ...refs, [MAIN]: ref },
        'current-snapshot-id': ref['snapshot-id'],
        'snapshot-log': [...log, entry],
      };
    }
    case 'remove-snapshot-ref':
      return { refs: without(refs, [MAIN]), 'current-snapshot-id': -1, 'snapshot-log': [] };
    case 'remove-snapshots': {
      const gone = new Set(update['snapshot-ids']);
      const stays = (each: { 'snapshot-id': Long }): boolean => !gone.has(each['snapshot-id']);
      return {
        snapshots: snapshots.filter(stays),
        // With entries before a gap, a query for a time inside it would get another snapshot than the table had then.
        'snapshot-log': log.slice(log.findLastIndex((entry) => !stays(entry)) + 1),
        statistics: metadata.statistics?.filter(stays),
        'partition-statistics': metadata['partition-statistics']?.filter(stays),
      };
    }
    case 'set-properties':
      return { properties: { ...properties, ...update.updates } };
    case 'remove-properties':
      return { properties: without(properties, update.removals) };
  }
}

function without<Value>(record: Record<string, Value>, keys: string[]): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));
}

/** The branch keeps its own settings for expiry. */
export function moveMain({ refs }: Metadata, id: Long): Update {
  return { action: 'set-snapshot-ref', 'ref-name': MAIN, ...refs[MAIN], type: 'branch', 'snapshot-id': id };
}

/** What a table's columns and partitions are to be. */
export interface Definition {
  schema: Omit<Schema, 'schema-id'>;
  partitions: PartitionField[];
  lastColumnId: number;
}

/** The updates that give a table this definition. As in a catalog, an equal schema or spec that it has had is used again. */
export function redefine(metadata: Metadata, { schema, partitions, lastColumnId }: Definition): Update[] {
  const updates: Update[] = [];
  const essence = (each: Definition['schema']): unknown =>
    JSON.parse(JSON.stringify([each.fields, each['identifier-field-ids']?.toSorted() ?? []]));
  const known = metadata.schemas.filter((each) => isDeepStrictEqual(essence(each), essence(schema)));
  const schemaIds = known.map((each) => each['schema-id']);
  if (!schemaIds.includes(metadata['current-schema-id'])) {
    const id = schemaIds[0] ?? nextId(metadata.schemas.map((each) => each['schema-id']));
    if (known.length === 0)
      updates.push({
        action: 'add-schema',
        schema: { ...schema, 'schema-id': id },
        'last-column-id': lastColumnId,
      });
    updates.push({ action: 'set-current-schema', 'schema-id': id });
  }
  const specId = findSpecId(metadata, partitions);
  if (!getSpec(metadata, specId))
    updates.push({ action: 'add-spec', spec: { 'spec-id': specId, fields: partitions } });
  if (specId !== metadata['default-spec-id']) updates.push({ action: 'set-default-spec', 'spec-id': specId });

  // No engine opens a table that is sorted by a column which it no longer has.
  const orders = metadata['sort-orders'];
  const isDropped = (id: number): boolean =>
    !schema.fields.some((field) => field.id === id) &&
    metadata.schemas.some(({ fields }) => fields.some((field) => field.id === id));
  const order = orders.find((each) => each['order-id'] === metadata['default-sort-order-id']);
  if (!order?.fields.some((field) => isDropped(field['source-id']))) return updates;
  if (!orders.some((each) => each['order-id'] === 0))
    updates.push({ action: 'add-sort-order', 'sort-order': UNSORTED });
  return [...updates, { action: 'set-default-sort-order', 'sort-order-id': 0 }];
}

/** The id that the spec with these fields has, or will get. */
export function findSpecId(metadata: Metadata, partitions: PartitionField[]): number {
  const specs = metadata['partition-specs'];
  const same = [getSpec(metadata), ...specs].find((spec) => isDeepStrictEqual(spec?.fields, partitions));
  return same?.['spec-id'] ?? nextId(specs.map((spec) => spec['spec-id']));
}

function nextId(ids: number[]): number {
  return Math.max(-1, ...ids) + 1;
}

/** The ids of the columns that any spec goes by. Engines cannot open a table that has dropped one of them. */
export function listPartitionSources(metadata: Metadata): Set<number> {
  return new Set(
    metadata['partition-specs'].flatMap(({ fields }) => fields.map((field) => field['source-id'])),
  );
}
