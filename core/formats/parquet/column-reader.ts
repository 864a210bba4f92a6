import { BATCH_BYTES } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import { copyValue } from '../../batch/ops/take.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { NestedReader } from './nested-reader.ts';
import type { ColumnReader, PageReader } from './page-reader.ts';
import { scratchInts } from '../columnar/scratch.ts';
import type { StoredColumn } from './stored-columns.ts';
import { spread } from '../columnar/gather.ts';

const LIST_STEP = 4096;

const definitionScratch = scratchInts();
const repetitionScratch = scratchInts();

/** In a column that is no list, a level is a row, so its pages are read as they are. */
export function createColumnReader({ field, shape }: StoredColumn, leaves: PageReader[]): ColumnReader {
  if (field.nested) return new NestedReader(shape, leaves);
  const [pages] = leaves;
  return shape.kind === 'list' ? new ListReader(pages, shape.definition) : pages;
}

/** A list may go on in the next page, so rows are assembled ahead, and the last one begun waits for its end. */
class ListReader implements ColumnReader {
  readonly rowBytes = 0;
  private lists: Column;
  private spare: Column;
  private begun = 0;
  private taken = 0;

  /** At the definition level `emptyLevel` a list is empty, and above it there is an element. */
  constructor(
    private readonly pages: PageReader,
    private readonly emptyLevel: number,
  ) {
    const type = { kind: 'list', element: pages.column.type } as const;
    this.lists = new Column(type, 1);
    this.spare = new Column(type, 1);
  }

  get available(): number {
    return Math.max(0, this.begun - this.taken - (this.pages.isAtEnd ? 0 : 1));
  }

  get isAtEnd(): boolean {
    return this.pages.isAtEnd && this.taken === this.begun;
  }

  async load(): Promise<void> {
    if (this.taken < this.begun) copyValue(this.spare, 0, this.lists, this.taken);
    [this.lists, this.spare] = [this.spare, this.lists];
    this.begun -= this.taken;
    this.taken = 0;
    const { pages } = this;
    while (this.available === 0) {
      await pages.load();
      this.assemble(Math.min(pages.available, LIST_STEP, Math.ceil(BATCH_BYTES / pages.rowBytes)));
      if (this.lists.byteLength(this.begun) > MAX_BLOCK_BYTES) throw tooLarge('A list');
    }
  }

  read(into: Column, at: number, count: number): void {
    for (let row = at; row < at + count; row++) copyValue(into, row, this.lists, this.taken++);
  }

  private assemble(count: number): void {
    const { pages, lists, emptyLevel } = this;
    const valueLevel = pages.column.definition;
    const items = lists.items!;
    const definitions = definitionScratch(count);
    const repetitions = repetitionScratch(count);
    pages.definitions!.read(definitions, 0, count);
    pages.repetitions!.read(repetitions, 0, count);
    pages.available -= count;
    const first = lists.offsets[this.begun];
    lists.reserveRows(this.begun + count);
    items.reserveRows(first + count);
    let present = 0;
    for (let index = 0; index < count; index++) if (definitions[index] === valueLevel) present++;
    if (present > 0) pages.values(items, first, present);
    const { valid, offsets } = lists;
    let item = first;
    for (let index = 0; index < count; index++) {
      const level = definitions[index];
      if (repetitions[index] === 0) valid[this.begun++] = level >= emptyLevel ? 1 : 0;
      else if (this.begun === 0 || valid[this.begun - 1] === 0)
        throw new Error('an element belongs to no list');
      if (level > emptyLevel) items.valid[item++] = level === valueLevel ? 1 : 0;
      offsets[this.begun] = item;
    }
    spread(items, first, item - first, present);
  }
}
