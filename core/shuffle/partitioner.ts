import type { Batch } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { setSafeInteger } from '../batch/text/parse-number.ts';
import { valueText } from '../batch/text/render.ts';
import { type Field, indexOfField } from '../batch/types.ts';
import { getValue } from '../batch/values.ts';
import type { PartitionKey } from '../dataset/record.ts';
import { setting, SluiceError } from '../support/errors.ts';
import { hashKeys, KeyTable } from './key-table.ts';
import { choosePartitionDirectory } from './placement.ts';
import type { OutputPlan } from './output-plan.ts';

export const MAX_PARTITIONS = 20_000;

/** An hour is 3,515,625 times 2^10 microseconds. */
const HOUR_IN_1024_MICROS = 3_515_625;
const PERIOD: Field = { name: 'period', type: { kind: 'int64' } };

type Period = NonNullable<PartitionKey['unit']>;

export function tooManyPartitions(): SluiceError {
  return new SluiceError(
    'LIMIT',
    `The rows fall into more than ${MAX_PARTITIONS} partitions, which is the limit for one run.`,
    `Partition by a coarser value, such as day(column), or import part of the rows at a time with ${setting('where')}.`,
  );
}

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

/** Numbers the partitions that rows fall into. Text is made once for each distinct value, and not for each row. */
export class Partitioner {
  /** By number, each ending in `/`. */
  readonly directories: string[] = [];
  /** `periods` holds the hours or days since 1970 of a partition that has a unit. */
  private readonly sources: { index: number; unit?: Period; periods?: Column }[];
  private readonly seen: KeyTable;
  private readonly numberOfSeen: number[] = [];
  private readonly numberOfDirectory = new Map<string, number>();
  private numbers = new Int32Array(0);

  constructor(private readonly plan: OutputPlan) {
    this.sources = dynamicPartitions(plan).map(({ name, column = name, unit }) => {
      const index = indexOfField(plan.fields, column);
      const isTimestamp = plan.fields[index].type.kind === 'timestamp';
      return { index, unit, periods: unit && isTimestamp ? new Column(PERIOD.type, 0) : undefined };
    });
    const fields = this.sources.map(({ index, periods }) => (periods ? PERIOD : plan.fields[index]));
    this.seen = new KeyTable(fields, 0);
  }

  /** Each row's partition. The result is valid until the next call. */
  assign(batch: Batch): Int32Array {
    const { rows } = batch;
    const columns = this.sources.map(({ index, unit, periods }) => {
      const column = batch.columns[index];
      return periods ? toPeriods(column, rows, unit === 'hour' ? 1 : 24, periods) : column;
    });
    if (this.numbers.length < rows) this.numbers = new Int32Array(rows);
    const { seen, numberOfSeen, numbers } = this;
    const hashes = hashKeys({ fields: seen.keys.fields, columns, rows });
    for (let row = 0; row < rows; row++) {
      let known = seen.find(columns, row, hashes[row]);
      if (known < 0) {
        known = seen.add(columns, row, hashes[row]);
        numberOfSeen.push(this.numberFor(columns, row));
      }
      numbers[row] = numberOfSeen[known];
    }
    return numbers;
  }

  private numberFor(columns: readonly Column[], row: number): number {
    const values = this.sources.map(({ unit }, level) =>
      unit ? periodText(columns[level], row, unit) : valueText(columns[level], row),
    );
    const directory = buildDirectory(this.plan, values);
    let number = this.numberOfDirectory.get(directory);
    if (number === undefined) {
      if (this.directories.length === MAX_PARTITIONS) throw tooManyPartitions();
      this.numberOfDirectory.set(directory, (number = this.directories.push(directory) - 1));
    }
    return number;
  }
}

function toPeriods({ valid, words }: Column, rows: number, hours: number, into: Column): Column {
  into.reserveRows(rows);
  const period = hours * HOUR_IN_1024_MICROS;
  for (let row = 0; row < rows; row++) {
    // Without its last ten bits, a timestamp is exact as a double.
    if (valid[row] === 0) into.setNull(row);
    else
      setSafeInteger(
        into,
        row,
        Math.floor((words[row * 2 + 1] * 2 ** 22 + (words[row * 2] >>> 10)) / period),
      );
  }
  return into;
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
