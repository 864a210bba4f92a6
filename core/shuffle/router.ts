import { type Batch, createBatch } from '../batch/batch.ts';
import { appendRows } from '../batch/ops/take.ts';
import type { NewFile } from '../dataset/record.ts';
import type { DataFileWriter, RowWriter } from '../dataset/data-file.ts';
import type { Partitioner } from './partitioner.ts';
import { Sorter } from './sorter.ts';
import type { Outputs, Work } from './output-plan.ts';

const HELD_BYTES = 16 << 20;
/** Each open file holds a row group and a part of its upload. */
const MOST_OPEN = 12;
/** A partition with this much of a full buffer has enough rows for a file of its own from this split. */
const LARGE_FRACTION = 1 / 32;

interface Route {
  file: DataFileWriter;
  /** The rows of the current batch. */
  rows: Int32Array;
  count: number;
  /** Whether it has had rows since the buffer was last full. */
  isActive: boolean;
}

/**
 * Takes one split's rows to their partitions. The few large ones get a file from this split. The rest are set
 * aside, so that a later round makes one file of what all splits have for each.
 */
export class Router implements RowWriter<Work> {
  private readonly sorter: Sorter;
  private readonly taken: Batch;
  private readonly routes: (Route | undefined)[] = [];
  private readonly open = new Map<number, Route>();
  /** Every file so far, by partition: a split has one name in each. */
  private readonly begun = new Map<number, DataFileWriter>();
  private readonly files: NewFile[] = [];
  private others = new Int32Array(0);

  constructor(
    private readonly outputs: Outputs,
    private readonly partitioner: Partitioner,
    private readonly split: number,
  ) {
    const { store, run, fields } = outputs;
    this.sorter = new Sorter(store, run, fields, HELD_BYTES, (number) => partitioner.tags[number]);
    this.taken = createBatch(fields, 0);
  }

  async write(incoming: Batch): Promise<void> {
    const numbers = this.partitioner.assign(incoming);
    // Without the columns that exist only as directories.
    const { fields } = this.outputs;
    const batch = { fields, columns: incoming.columns.slice(0, fields.length), rows: incoming.rows };
    const others = this.route(numbers, batch.rows);
    for (const route of this.open.values()) {
      if (route.count === 0) continue;
      route.isActive = true;
      this.taken.rows = 0;
      if (route.count < batch.rows) appendRows(this.taken, batch, route.rows, route.count);
      await route.file.write(route.count < batch.rows ? this.taken : batch);
    }
    this.sorter.hold(batch, numbers, this.others, others);
    if (this.sorter.isFull) await this.makeRoom();
  }

  async finish(): Promise<Work> {
    for (const number of this.open.keys()) await this.close(number);
    return { files: this.files, scratch: await this.sorter.finish() };
  }

  async discard(): Promise<void> {
    await Promise.all([this.sorter.discard(), ...[...this.begun.values()].map((file) => file.discard())]);
  }

  /** Lists each row under its open file, or among the others, whose count it returns. */
  private route(numbers: Int32Array, rows: number): number {
    if (this.others.length < rows) this.others = new Int32Array(rows);
    for (const route of this.open.values()) {
      if (route.rows.length < rows) route.rows = new Int32Array(rows);
      route.count = 0;
    }
    const { routes, others } = this;
    while (routes.length < this.partitioner.tags.length) routes.push(undefined);
    let count = 0;
    for (let row = 0; row < rows; row++) {
      const route = routes[numbers[row]];
      if (route) route.rows[route.count++] = row;
      else others[count++] = row;
    }
    return count;
  }

  private async makeRoom(): Promise<void> {
    const { sorter, open, begun } = this;
    // Rows that come in the order of their partitions leave each file behind.
    for (const [number, route] of open) {
      if (!route.isActive) await this.close(number);
      route.isActive = false;
    }
    const large = sorter.groupsOver(LARGE_FRACTION).filter((number) => !begun.has(number));
    const chosen = large.slice(0, MOST_OPEN - open.size);
    const sharers = open.size + chosen.length;
    for (const number of chosen) {
      const place = { directory: this.partitioner.tags[number], index: this.split, sharers };
      const file = this.outputs.open(place);
      begun.set(number, file);
      open.set(number, (this.routes[number] = { file, rows: new Int32Array(0), count: 0, isActive: false }));
    }
    await sorter.flush((number) => open.get(number)?.file);
  }

  private async close(number: number): Promise<void> {
    const { file } = this.open.get(number)!;
    this.open.delete(number);
    this.routes[number] = undefined;
    this.files.push(...(await file.finish()));
  }
}
