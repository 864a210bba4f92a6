// A table's partition spec after the run.
import { type Field, indexOfField, typeName } from '../../batch/types.ts';
import { getSpec, type Metadata, type PartitionField, type SchemaField } from '../../iceberg/metadata.ts';
import { PARTITIONS_KEY } from '../../iceberg/state.ts';
import { suitsColumn } from '../../iceberg/transforms.ts';
import type { Target } from '../../job/schema.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { notImported } from '../columns.ts';

type Asked = Omit<PartitionField, 'field-id'> & { isFixed: boolean };

/** `columns` are all of the table's, and `fields` those that we write. `asked` is for the property that notes the job's wish. */
export function choosePartitions(
  to: Target,
  metadata: Metadata,
  columns: SchemaField[],
  fields: Field[],
  recreates: boolean,
): { partitions: PartitionField[]; asked?: string } {
  const current = recreates ? [] : (getSpec(metadata)?.fields ?? []);
  const wanted = (to.partitions ?? []).map((partition) => toAsked(partition, fields));
  refuseRedundant(wanted, fields);
  const asked = JSON.stringify(wanted.map((each) => [each['source-id'], each.transform]));
  const isMet = (each: Asked): boolean => current.some((field) => isSame(field, each));
  const isKnown = !recreates && asked === metadata.properties[PARTITIONS_KEY];
  const isOnlyFixed = to.partitions?.length !== 0 && wanted.every(({ isFixed }) => isFixed);
  const stays = (isKnown || isOnlyFixed) && wanted.filter(({ isFixed }) => isFixed).every(isMet);
  if (!stays) return { partitions: numberFields(metadata, wanted, columns), asked };

  const strange = current.find(({ transform, 'source-id': source }) => {
    const field = fields.find(({ id }) => id === source);
    return transform !== 'void' && !(field && suitsColumn(transform, field.type));
  });
  if (!strange) return { partitions: current, asked: recreates ? asked : undefined };
  const problem = `${metadata.location} has the partition ${quoted(strange.name)}, by ${quoted(strange.transform)} of a column that Sluice cannot partition by.`;
  throw new SluiceError('UNSUPPORTED', problem, `Give it other partitions with ${setting('partition-by')}.`);
}

function toAsked(
  { name, value, column = name, unit, buckets, truncate }: NonNullable<Target['partitions']>[number],
  fields: Field[],
): Asked {
  const source = fields[indexOfField(fields, column)] as Field | undefined;
  if (!source) throw notImported('partition-by', column);
  const transform =
    unit ?? (buckets ? `bucket[${buckets}]` : truncate ? `truncate[${truncate}]` : 'identity');
  if (!suitsColumn(transform, source.type)) {
    const problem = `Column ${quoted(source.name)} is ${typeName(source.type)}, which Iceberg cannot partition by ${transform}.`;
    throw new SluiceError('USAGE', problem, 'Partition by another column, or in another way.');
  }
  return {
    name: transform === 'identity' ? source.name : name,
    'source-id': source.id!,
    transform,
    isFixed: value !== undefined,
  };
}

function isSame(left: Asked | PartitionField, right: Asked): boolean {
  return left['source-id'] === right['source-id'] && left.transform === right.transform;
}

function refuseRedundant(wanted: Asked[], fields: Field[]): void {
  const kinds = wanted.map(
    (each) => `${each['source-id']} ${each.transform.replace(/^(year|month|day|hour)$/, 'time')}`,
  );
  const twice = wanted.find((_, at) => kinds.indexOf(kinds[at]) < at);
  if (!twice) return;
  const problem = `Two partitions go by ${quoted(fields.find(({ id }) => id === twice['source-id'])!.name)} in the same way.`;
  throw new SluiceError(
    'USAGE',
    problem,
    'Keep the finer one: in Iceberg, a partition by day also serves a filter on a month.',
  );
}

/** A field that the table has had gets its id and name back. A new one needs a name that nothing else has had. */
function numberFields(metadata: Metadata, wanted: Asked[], columns: SchemaField[]): PartitionField[] {
  const known = metadata['partition-specs'].flatMap(({ fields }) => fields);
  let lastId = metadata['last-partition-id'];
  return wanted.map((each) => {
    const same = known.find((field) => isSame(field, each));
    if (same) return same;
    const id = ++lastId;
    const isTaken =
      indexOfField(each.transform === 'identity' ? known : [...known, ...columns], each.name) >= 0;
    return {
      name: isTaken ? `${each.name}_${id}` : each.name,
      transform: each.transform,
      'source-id': each['source-id'],
      'field-id': id,
    };
  });
}
