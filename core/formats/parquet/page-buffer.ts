import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { ValueBuffer } from '../columnar/value-buffer.ts';

/** The definition level of a list's element that has a value. Below it: NULL element, empty list, NULL list. */
export const LIST_VALUE_LEVEL = 3;

/** The rows of one column that wait to become a page, as Parquet wants them: levels, and values without the NULLs. */
export class PageBuffer extends ValueBuffer {
  readonly definitions = new ByteBuffer();
  readonly repetitions = new ByteBuffer();

  get byteLength(): number {
    return this.values.byteLength(this.count) + this.definitions.length + this.repetitions.length;
  }

  clear(): void {
    this.count = this.definitions.length = this.repetitions.length = 0;
  }

  append(column: Column, from: number, to: number): void {
    if (column.items) {
      this.appendListLevels(column, column.items, from, to);
      this.appendValues(column.items, column.offsets[from], column.offsets[to]);
    } else {
      this.definitions.append(column.valid.subarray(from, to));
      this.appendValues(column, from, to);
    }
  }

  private appendListLevels({ valid, offsets }: Column, items: Column, from: number, to: number): void {
    const most = to - from + offsets[to] - offsets[from];
    this.definitions.reserve(most);
    this.repetitions.reserve(most);
    const definitions = this.definitions.bytes;
    const repetitions = this.repetitions.bytes;
    let at = this.definitions.length;
    for (let row = from; row < to; row++) {
      const first = offsets[row];
      const end = offsets[row + 1];
      if (first === end) {
        repetitions[at] = 0;
        definitions[at++] = valid[row];
      }
      for (let item = first; item < end; item++) {
        repetitions[at] = item === first ? 0 : 1;
        definitions[at++] = LIST_VALUE_LEVEL - 1 + items.valid[item];
      }
    }
    this.definitions.length = this.repetitions.length = at;
  }
}
