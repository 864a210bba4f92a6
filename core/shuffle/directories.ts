// The Hive-style directory of each row.
import { Column } from '../batch/column.ts';
import { setSafeInteger } from '../batch/text/parse-number.ts';
import { valueText } from '../batch/text/render.ts';
import { indexOfField } from '../batch/types.ts';
import { getValue } from '../batch/values.ts';
import type { PartitionKey } from '../dataset/record.ts';
import type { OutputPlan } from './output-plan.ts';
import { byColumn, byPeriod, Partitioner } from './partitioner.ts';
import { choosePartitionDirectory } from './placement.ts';

type Period = NonNullable<PartitionKey['unit']>;

/** The directory of every row, where the run fixes all partition values or there are none. */
export function fixedDirectory(plan: OutputPlan): string | undefined {
  return dynamicPartitions(plan).length === 0 ? buildDirectory(plan, []) : undefined;
}

function dynamicPartitions({ layout, fixed }: OutputPlan): PartitionKey[] {
  return layout.partitions.filter(({ name }) => !Object.hasOwn(fixed, name));
}

function buildDirectory(plan: OutputPlan, dynamic: readonly (string | null)[]): string {
  const { layout, fixed } = plan;
  let next = 0;
  const values = layout.partitions.map(({ name }) =>
    Object.hasOwn(fixed, name) ? fixed[name] : dynamic[next++],
  );
  return choosePartitionDirectory(plan, values);
}

export function createDirectoryPartitioner(plan: OutputPlan): Partitioner {
  const keys = dynamicPartitions(plan);
  const levels = keys.map(({ name, column = name, unit }) => {
    const index = indexOfField(plan.fields, column);
    return unit ? byPeriod(plan.fields, index, unit) : byColumn(plan.fields, index);
  });
  return new Partitioner(levels, (columns, row) =>
    buildDirectory(
      plan,
      keys.map(({ unit }, level) =>
        unit ? periodText(columns[level], row, unit) : valueText(columns[level], row),
      ),
    ),
  );
}

const day = new Column({ kind: 'date' }, 1);

function periodText(periods: Column, row: number, unit: Period): string | null {
  if (periods.valid[row] === 0) return null;
  const period = Number(getValue(periods, row));
  const days = unit === 'hour' ? Math.floor(period / 24) : period;
  setSafeInteger(day, 0, days);
  const date = valueText(day, 0)!;
  if (unit === 'hour') return `${date}-${String(period - days * 24).padStart(2, '0')}`;
  if (unit === 'year') return String(Number.parseInt(date));
  return unit === 'month' ? date.slice(0, -3) : date;
}
