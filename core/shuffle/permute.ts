// Rows are read in order and written to their places. Fetching them by place would miss the cache for each value.
import type { Column } from '../batch/column.ts';
import { hasNull } from '../batch/ops/compact.ts';
import { SHORT_BYTES, createView } from '../batch/ops/copy-bytes.ts';
import { ByteBuffer } from '../batch/byte-buffer.ts';

/** Reorders columns in place, through spare memory that they share. */
export class Permuter {
  private readonly spare = new ByteBuffer();
  private readonly spareOffsets = new ByteBuffer();

  /** Moves each of the first `rows` rows to the place that `places` gives it. */
  permute(column: Column, rows: number, places: Int32Array): void {
    const { valid, width } = column;
    if (hasNull(column, rows)) {
      this.spare.reserve(rows);
      const moved = this.spare.bytes;
      for (let row = 0; row < rows; row++) moved[places[row]] = valid[row];
      valid.set(moved.subarray(0, rows));
    }
    if (width > 0) return this.permuteWords(column, rows, places);
    const moved = this.movedOffsets(column, rows, places);
    if (!column.items) {
      this.permuteBytes(column, rows, places, moved);
      return column.offsets.set(moved);
    }
    const { offsets } = column;
    const itemPlaces = new Int32Array(offsets[rows]);
    for (let row = 0; row < rows; row++) {
      const shift = moved[places[row]] - offsets[row];
      for (let item = offsets[row]; item < offsets[row + 1]; item++) itemPlaces[item] = item + shift;
    }
    offsets.set(moved);
    this.permute(column.items, itemPlaces.length, itemPlaces);
  }

  private permuteWords({ words, width }: Column, rows: number, places: Int32Array): void {
    const moved = intsIn(this.spare, rows * width);
    const top = width - 1;
    for (let row = 0, from = 0; row < rows; row++, from += width) {
      const to = Math.imul(places[row], width);
      moved[to] = words[from];
      moved[to + top] = words[from + top];
      if (width < 4) continue;
      moved[to + 1] = words[from + 1];
      moved[to + 2] = words[from + 2];
    }
    words.set(moved);
  }

  private movedOffsets({ offsets }: Column, rows: number, places: Int32Array): Int32Array {
    const moved = intsIn(this.spareOffsets, rows + 1);
    moved[0] = 0;
    for (let row = 0; row < rows; row++) moved[places[row] + 1] = offsets[row + 1] - offsets[row];
    for (let row = 0; row < rows; row++) moved[row + 1] += moved[row];
    return moved;
  }

  private permuteBytes(column: Column, rows: number, places: Int32Array, starts: Int32Array): void {
    const { offsets, bytes } = column;
    this.spare.reserve(offsets[rows]);
    const [source, moved] = [createView(bytes), this.spare.view];
    for (let row = 0; row < rows; row++) {
      let from = offsets[row];
      let to = starts[places[row]];
      const end = offsets[row + 1];
      if (end - from > SHORT_BYTES) {
        bytes.copy(this.spare.bytes, to, from, end);
        continue;
      }
      // Not `copyShort`, which writes past a value's end, where another's bytes may lie already.
      for (; from + 4 <= end; from += 4, to += 4) moved.setInt32(to, source.getInt32(from, true), true);
      for (; from < end; from++, to++) moved.setUint8(to, source.getUint8(from));
    }
    this.spare.bytes.copy(bytes, 0, 0, offsets[rows]);
  }
}

function intsIn(buffer: ByteBuffer, count: number): Int32Array {
  buffer.reserve(count * 4);
  return new Int32Array(buffer.bytes.buffer, 0, count);
}
