import type { Batch } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { setSafeInteger } from '../batch/text/parse-number.ts';
import type { ColumnType, Field } from '../batch/types.ts';
import { setting, SluiceError } from '../support/errors.ts';
import { hashKeys, KeyTable } from './key-table.ts';

export const MAX_PARTITIONS = 20_000;

/** An hour is 3,515,625 times 2^10 microseconds. */
const HOUR_IN_1024_MICROS = 3_515_625;

export function tooManyPartitions(): SluiceError {
  return new SluiceError(
    'LIMIT',
    `The rows fall into more than ${MAX_PARTITIONS} partitions, which is the limit for one run.`,
    `Partition by a coarser value, such as day(column), or import part of the rows at a time with ${setting('where')}.`,
  );
}

/** Gives a column that is equal for rows of one partition, as far as this level goes. */
export interface Level {
  type: ColumnType;
  derive(batch: Batch): Column;
}

export function byColumn(fields: readonly Field[], index: number): Level {
  return { type: fields[index].type, derive: ({ columns }) => columns[index] };
}

/** Hours since 1970 for the unit `hour`, and days for every other. */
export function byPeriod(fields: readonly Field[], index: number, unit: string): Level {
  if (fields[index].type.kind === 'date') return byColumn(fields, index);
  const periods = new Column({ kind: 'int64' }, 0);
  const hours = unit === 'hour' ? 1 : 24;
  return {
    type: periods.type,
    derive: ({ columns, rows }) => toPeriods(columns[index], rows, hours, periods),
  };
}

/** Numbers the partitions that rows fall into. A tag is made once for each distinct value, and not for each row. */
export class Partitioner {
  /** By number. */
  readonly tags: string[] = [];
  private readonly seen: KeyTable;
  private readonly numberOfSeen: number[] = [];
  private readonly numberOfTag = new Map<string, number>();
  private numbers = new Int32Array(0);

  constructor(
    private readonly levels: Level[],
    private readonly createTag: (columns: readonly Column[], row: number) => string,
  ) {
    this.seen = new KeyTable(
      levels.map(({ type }) => ({ name: '', type })),
      0,
    );
  }

  /** Each row's partition. The result is valid until the next call. */
  assign(batch: Batch): Int32Array {
    const { rows } = batch;
    const columns = this.levels.map((level) => level.derive(batch));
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
    const tag = this.createTag(columns, row);
    let number = this.numberOfTag.get(tag);
    if (number === undefined) {
      if (this.tags.length === MAX_PARTITIONS) throw tooManyPartitions();
      this.numberOfTag.set(tag, (number = this.tags.push(tag) - 1));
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
