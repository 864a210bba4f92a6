import { Column } from '../../batch/column.ts';
import { hasNull } from '../../batch/ops/compact.ts';
import type { ScalarType } from '../../batch/types.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { SLACK } from '../../batch/ops/copy-bytes.ts';

/** The definition level of a list's element that has a value. Below it: NULL element, empty list, NULL list. */
export const LIST_VALUE_LEVEL = 3;

/** The rows of one column that wait to become a page, as Parquet wants them: levels, and values without the NULLs. */
export class PageBuffer {
  /** Its bytes have SLACK to spare. */
  readonly values: Column;
  count = 0;
  readonly definitions = new ByteBuffer();
  readonly repetitions = new ByteBuffer();

  /** `type` is the stored one, which may be narrower than that of the rows. */
  constructor(type: ScalarType) {
    this.values = new Column(type, 0);
  }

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

  private appendValues(column: Column, from: number, to: number): void {
    const { values } = this;
    const most = this.count + to - from;
    if (most > values.valid.length) {
      values.reserveRows(most);
      values.valid.fill(1);
    }
    if (column.width === 0) this.appendBytes(column, from, to);
    else this.appendWords(column, from, to);
  }

  private appendBytes({ valid, offsets, bytes }: Column, from: number, to: number): void {
    const { values } = this;
    const into = values.offsets;
    let { count } = this;
    const shift = into[count] - offsets[from];
    values.reserveBytes(offsets[to] + shift + SLACK);
    bytes.copy(values.bytes, into[count], offsets[from], offsets[to]);
    for (let row = from; row < to; row++) if (valid[row] !== 0) into[++count] = offsets[row + 1] + shift;
    this.count = count;
  }

  private appendWords(column: Column, from: number, to: number): void {
    const { valid, words, width } = column;
    const { words: into, width: kept } = this.values;
    if (kept === width && !hasNull(column, to - from, from)) {
      into.set(words.subarray(from * width, to * width), this.count * width);
      this.count += to - from;
      return;
    }
    let at = this.count * kept;
    for (let row = from; row < to; row++) {
      if (valid[row] === 0) continue;
      for (let word = 0; word < kept; word++) into[at++] = words[row * width + word];
    }
    this.count = at / kept;
  }
}
