import { columnOfText } from '../../batch/ops/constant.ts';
import { type ColumnType, type Field, indexOfField, typeName } from '../../batch/types.ts';
import type { Layout } from '../../dataset/record.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { ExistingLayout } from '../../dataset/existing-layout.ts';
import { nameTaken } from '../columns.ts';
import type { FoundTarget } from './target.ts';

const STRING: ColumnType = { kind: 'string' };
const UNIT_TYPES = { hour: STRING, day: { kind: 'date' }, month: STRING, year: { kind: 'int32' } } as const;

/** The job's partitions, completed by those that the target has already. `binding` says that those must stay. */
export function choosePartitions(
  { to: { partitions: asked = [] }, dataset: { location } }: FoundTarget,
  fields: readonly Field[],
  before: ExistingLayout['partitions'],
  binding: boolean,
): { partitions: Layout['partitions']; fixed: Record<string, string> } {
  const fits = asked.every(({ name }) => indexOfField(before, name) >= 0);
  if (binding && !fits) {
    const list = (keys: { name: string }[]): string => keys.map(({ name }) => name).join(', ');
    const has = before.length > 0 ? `is partitioned by ${list(before)}` : 'has no partitions';
    const wayOut = `Keep to that, or replace all of it with ${setting('delete-target-dir')} or ${setting('drop-and-create-hcatalog-table')}.`;
    throw new SluiceError(
      'SCHEMA_CHANGED',
      `${location} ${has}, and the job asks for ${list(asked)}.`,
      wayOut,
    );
  }
  const fixed: [string, string][] = [];
  const levels: typeof before = fits ? before : asked.map(({ name }) => ({ name }));
  const partitions = levels.map((kept) => {
    const { name } = kept;
    const own = asked[indexOfField(asked, name)];
    if (own?.value !== undefined) {
      if (indexOfField(fields, name) >= 0) throw nameTaken(name);
      const type = kept.field?.type ?? STRING;
      const reason = columnOfText(type, own.value || null);
      if (typeof reason === 'string') {
        const problem = `Partition ${quoted(name)} of ${location} is ${typeName(type)}, and the value ${quoted(own.value)} ${reason}. Query engines would read it as NULL.`;
        throw new SluiceError('USAGE', problem, 'Give a value of that type.');
      }
      fixed.push([name, own.value]);
      return { name, field: { name, type } };
    }
    const { column = name, unit } = own ?? kept;
    const isSame = kept.unit === unit && kept.column?.toLowerCase() === column.toLowerCase();
    if (binding && kept.column !== undefined && !isSame) {
      const was = kept.unit ? `${kept.unit}(${kept.column})` : kept.column;
      const problem = `Partition ${quoted(name)} of ${location} is made from ${was}.`;
      throw new SluiceError('SCHEMA_CHANGED', problem, 'Keep to that, or replace all of the data.');
    }
    const source = findSource(fields, name, column, unit);
    if (unit) return { name, column: source.name, unit, field: { name, type: UNIT_TYPES[unit] } };
    // The values are text in the directory names either way.
    const type = binding && kept.field?.type.kind === 'string' ? STRING : source.type;
    return { name, column: source.name, field: { ...source, type } };
  });
  return { partitions, fixed: Object.fromEntries(fixed) };
}

function findSource(fields: readonly Field[], name: string, column: string, unit?: string): Field {
  const source = fields[indexOfField(fields, column)];
  if (!source) {
    const problem = `Partition ${quoted(name)} needs a value, but ${quoted(column)} is not among the imported columns.`;
    const wayOut = `Import that column, or give --hive-partition-key and ${setting('hive-partition-value')}.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  const namesake = fields[indexOfField(fields, name)];
  if (namesake && (unit || namesake !== source)) throw nameTaken(name);
  const { kind } = source.type;
  const suits = unit
    ? kind === 'timestamp' || (kind === 'date' && unit !== 'hour')
    : kind !== 'list' && kind !== 'binary';
  if (suits) return source;
  const what = unit ? `has no ${unit}` : 'cannot name a directory';
  const problem = `Column ${quoted(source.name)} is ${typeName(source.type)}, which ${what}.`;
  throw new SluiceError('USAGE', problem, 'Partition by another column.');
}
