// A table's columns after the run, by Iceberg's rules of evolution.
import { widens } from '../../batch/ops/cast.ts';
import {
  type ColumnType,
  type Field,
  getScalar,
  indexOfField,
  sameType,
  typeName,
  WIDE,
} from '../../batch/types.ts';
import { tableColumns } from '../../catalog/names.ts';
import { RELOAD } from '../../dataset/reload-advice.ts';
import { getSchema, type Metadata, type SchemaField, stringifyExactly } from '../../iceberg/metadata.ts';
import { promotes, toIcebergType, toWritable, widenForIceberg } from '../../iceberg/types.ts';
import { type Definition, listPartitionSources } from '../../iceberg/updates.ts';
import type { Target } from '../../job/schema.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { declaredNames, nameTaken, notImported, withColumnTypes } from '../columns.ts';
import type { DecimalColumn } from '../misfits.ts';
import type { TargetRequest } from '../sink.ts';

export interface Evolution {
  to: Target;
  metadata: Metadata;
  /** No old row stays, so the columns become just those of the source. */
  isAfresh: boolean;
  /** The table's owner chose its column types, so values are converted to them. */
  declared: boolean;
  /** One more column, which marks deleted rows. */
  marker?: Field;
}

interface Choice extends Pick<Definition, 'schema' | 'lastColumnId'> {
  decimals: DecimalColumn[];
  mergeKey?: string[];
}

export function chooseSchema(evolution: Evolution, request: TargetRequest): Choice {
  const { to, metadata, isAfresh, declared } = evolution;
  const { fields: old = [], 'identifier-field-ids': oldKey = [] } = getSchema(metadata) ?? {};
  const findOld = (name: string): SchemaField | undefined => old[indexOfField(old, name)];
  const { wanted, decimals } = listWanted(
    evolution,
    request,
    (name) => findOld(name) && toWritable(findOld(name)!)?.type,
  );
  tableColumns(wanted);
  if (declared)
    declaredNames(
      old.flatMap((column) => toWritable(column) ?? []),
      wanted,
      false,
      metadata.location,
    );

  const merged = to.mergeKey?.map((name) => {
    if (indexOfField(request.fields, name) < 0) throw notImported('merge-key', name);
    return indexOfField(wanted, name);
  });
  const optional = (request.hints.optionalColumns ?? []) as string[];
  const mayIdentify = ({ type }: Field): boolean => !/^(float|list)/.test(type.kind);
  // A table that keeps every version of a row has no key.
  const named = merged ?? (request.increment === 'changes' ? [] : request.key);
  const key = named.every((index) => mayIdentify(wanted[index])) ? named : [];

  const sources = listPartitionSources(metadata);
  const partitionNames = metadata['partition-specs'].flatMap(({ fields }) => fields);
  let lastColumnId = metadata['last-column-id'];
  const filled = wanted.map((field, index): SchemaField => {
    const before = findOld(field.name);
    const type = before && evolveType(evolution, before, field, sources.has(before.id), request);
    // A column that is optional may have NULLs in some snapshot.
    const required =
      before && type
        ? before.required && (!isAfresh || key.includes(index))
        : isAfresh && key.includes(index);
    const doc =
      (isAfresh
        ? field.comment || before?.doc
        : (before?.doc ?? (declared && before ? undefined : field.comment))) || undefined;
    const mayBeNull = optional.includes((before ?? field).name);
    if (before && type) return { ...before, type, required: required && !mayBeNull, doc };
    if (partitionNames[indexOfField(partitionNames, field.name)]) {
      const problem = `Column ${quoted(field.name)} has the name of a partition of ${metadata.location}.`;
      throw new SluiceError(
        'SCHEMA_CHANGED',
        problem,
        `Rename it with AS in ${setting('query')}, or load a new table.`,
      );
    }
    const id = ++lastColumnId;
    return {
      id,
      name: field.name,
      required: required && !mayBeNull,
      type: toIcebergType(field.type, () => ++lastColumnId),
      doc,
    };
  });

  const kept = old.flatMap((column): SchemaField | [] => {
    const now = filled.find(({ id }) => id === column.id);
    if (now || (isAfresh && !sources.has(column.id))) return now ?? [];
    if (!column.required || !declared) return { ...column, required: false };
    const problem = `Column ${quoted(column.name)} of ${metadata.location} is required, and the import has no values for it.`;
    throw new SluiceError('SCHEMA_CHANGED', problem, {
      wayOut: 'Import it too, or make it optional.',
      subject: { column: column.name },
    });
  });
  const fields = isAfresh
    ? [...filled, ...kept.filter((column) => !filled.includes(column))]
    : [...kept, ...filled.filter((column) => !kept.includes(column))];
  const identifiers = isAfresh ? key.map((index) => filled[index].id) : oldKey;
  const isSound = identifiers.every((id) => fields.find((column) => column.id === id)?.required !== false);
  return {
    schema: { type: 'struct', 'identifier-field-ids': isSound ? identifiers : [], fields },
    lastColumnId,
    decimals,
    mergeKey: merged?.map((index) => filled[index].name),
  };
}

/** The incoming columns in the types that a new table would give them, and then the fixed partitions. */
function listWanted(
  { to, isAfresh, marker }: Evolution,
  { fields, numbers, hints }: TargetRequest,
  findStored: (name: string) => ColumnType | undefined,
): { wanted: Field[]; decimals: DecimalColumn[] } {
  const typed = withColumnTypes(fields, to.table?.columnTypes ?? {});
  const asked = Object.keys(to.table?.columnTypes ?? {}).map((name) => ({ name }));
  const decimals: DecimalColumn[] = [];
  for (const { index, source } of numbers.filter(
    (each) => indexOfField(asked, fields[each.index].name) < 0,
  )) {
    const { name, type: text } = fields[index];
    const stored = findStored(name);
    // An overwrite keeps the choice of text too, or queries would meet another type from night to night.
    const isKept =
      stored !== undefined && (isAfresh ? sameType(stored, text) : getScalar(stored).kind === 'decimal');
    const isNew = !stored || (isAfresh && !isKept);
    const wide: ColumnType = text.kind === 'list' ? { kind: 'list', element: WIDE } : WIDE;
    const isText = ((hints.textColumns ?? []) as string[]).includes(source);
    typed[index] = { ...fields[index], type: isKept ? stored : isNew && !isText ? wide : text };
    if (getScalar(typed[index].type).kind === 'decimal') decimals.push({ index, source, isNew });
  }
  const constants = (to.partitions ?? []).flatMap(({ name, value }): Field | [] => {
    if (value !== undefined && indexOfField(fields, name) >= 0) throw nameTaken(name);
    return value === undefined ? [] : { name, type: findStored(name) ?? { kind: 'string' } };
  });
  const wanted = typed.map((field, index) => ({
    ...field,
    type: widenForIceberg(field.type),
    comment: fields[index].comment,
  }));
  return { wanted: [...wanted, ...constants, ...(marker ? [marker] : [])], decimals };
}

/** Undefined where a new column takes the old one's place. */
function evolveType(
  { to, metadata: { location }, isAfresh, declared }: Evolution,
  column: SchemaField,
  { name, type }: Field,
  isPartitioned: boolean,
  { increment, ownership }: TargetRequest,
): SchemaField['type'] | undefined {
  const stored = toWritable(column);
  if (stored && (declared || sameType(stored.type, type))) return column.type;
  if (stored && promotes(stored.type, type)) return toIcebergType(type, () => stored.elementId!);
  if (isAfresh && !isPartitioned) return undefined;
  if (stored && widens(type, stored.type)) return column.type;
  const subject = { column: name };
  if (!stored) {
    const problem = `Column ${quoted(name)} of ${location} is ${quoted(stringifyExactly(column.type).replace(/^"|"$/g, ''))}, which Sluice does not write.`;
    throw new SluiceError('UNSUPPORTED', problem, {
      wayOut: `Make it a string, or leave it out with ${setting('columns')}.`,
      subject,
    });
  }
  const problem = `Column ${quoted(name)} is ${typeName(stored.type)} in ${location}, but ${typeName(type)} now, and Iceberg cannot change one into the other.`;
  const overwrite = `Replace the table's rows with ${setting('hive-overwrite')}, as ${setting('reload')} would for an incremental job, or cast the column in ${setting('query')}.`;
  const shared = `Other jobs' rows have the old type. Cast the column in ${setting('query')}, or replace all rows by a plain import with ${setting('hive-overwrite')} and run each job again.`;
  const usual = ownership?.reload ? shared : increment || to.mergeKey ? RELOAD : overwrite;
  const wayOut = isPartitioned
    ? `The table has been partitioned by it, so cast it in ${setting('query')}, or load a new table.`
    : usual;
  throw new SluiceError('SCHEMA_CHANGED', problem, { wayOut, subject });
}
