import { Column } from '../../batch/column.ts';
import { hasNull } from '../../batch/ops/compact.ts';
import { SLACK } from '../../batch/ops/copy-bytes.ts';
import type { ScalarType } from '../../batch/types.ts';

/** The values of one column that wait to be encoded, without the NULLs. */
export class ValueBuffer {
  /** Its bytes have SLACK to spare. */
  readonly values: Column;
  count = 0;

  /** `type` is the stored one, which may be narrower than that of the rows. */
  constructor(type: ScalarType) {
    this.values = new Column(type, 0);
  }

  appendValues(column: Column, from: number, to: number): void {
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
