// Records bring columns that a job's masks could not name.
import type { Field } from '../../batch/types.ts';
import type { KafkaSourceSettings } from '../../job/kafka-source.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { Hiding } from '../../transform/lineage.ts';
import type { TableRequest } from '../source.ts';
import { HEADERS_FIELD, isKeyColumn } from './columns.ts';
import type { ValueColumn } from './values/format.ts';

const MASKS: Hiding[] = ['hash', 'redact', 'drop'];

/** A key or a header often repeats a field, so a job that masks one gets them only if it names them. */
export function withoutUnmasked(
  all: Field[],
  { keyColumns }: KafkaSourceSettings,
  { isHidden }: TableRequest,
): Field[] {
  const isMasked = ({ name }: Field): boolean => isHidden(name, MASKS);
  if (!all.some((field) => !field.name.startsWith('_kafka_') && isMasked(field))) return all;
  const isNamed = (field: Field) =>
    isMasked(field) || keyColumns.some((name) => name.toLowerCase() === field.name);
  return all.filter((field) => !(isKeyColumn(field) || field === HEADERS_FIELD) || isNamed(field));
}

export function refuseUnmaskedTwin(columns: ValueColumn[], { isHidden }: TableRequest): void {
  const twin = columns.find(
    ({ name, key }) => key && isHidden(key, MASKS) && !isHidden(name, [...MASKS, 'select']),
  );
  if (!twin) return;
  const problem = `A converter masks the field ${quoted(twin.key!)}, and the values have a second one of that name, which would arrive in clear as ${quoted(twin.name)}.`;
  throw new SluiceError('SCHEMA_CHANGED', problem, 'Name that column in the converter too.');
}
