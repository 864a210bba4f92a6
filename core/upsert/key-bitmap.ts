import type { Batch } from '../batch/batch.ts';
import { type Field, wordsPerValue } from '../batch/types.ts';
import { int64At } from '../batch/values.ts';
import type { KeySet } from '../shuffle/key-table.ts';
import type { RankRange } from '../dataset/ranks.ts';

/** 16 MB. */
const MOST_BITS = 2 ** 27;

/** Keys of one integer column that lie close together, as a bit each. Old keys in order walk through it in order. */
export class KeyBitmap implements KeySet {
  private readonly least: number;
  private readonly span: number;
  private readonly bits: Int32Array;

  private constructor(least: number, span: number) {
    this.least = least;
    this.span = span | 0;
    this.bits = new Int32Array(Math.ceil(span / 32));
  }

  /** Undefined for keys of another kind, or too far apart. `range` is that of the keys to come. */
  static over(fields: readonly Field[], range: RankRange | undefined): KeyBitmap | undefined {
    if (!range || !KeyBitmap.suits(fields, range)) return undefined;
    return new KeyBitmap(Number(range.min), Number(range.max) - Number(range.min) + 1);
  }

  static suits(fields: readonly Field[], range: RankRange): boolean {
    const width = wordsPerValue(fields[0].type);
    if (fields.length > 1 || width === 0 || width === 4) return false;
    const [min, max] = [Number(range.min), Number(range.max)];
    return Number.isSafeInteger(min) && Number.isSafeInteger(max) && max - min < MOST_BITS;
  }

  include({ columns: [{ words, width }], rows }: Batch): void {
    const { bits, least } = this;
    for (let row = 0; row < rows; row++) {
      const bit = (width === 1 ? words[row] : int64At(words, row)) - least;
      bits[bit >> 5] |= 1 << bit;
    }
  }

  addAll({ columns: [{ words, width }], rows }: Batch): number {
    const { bits, least } = this;
    for (let row = 0; row < rows; row++) {
      const bit = (width === 1 ? words[row] : int64At(words, row)) - least;
      if ((bits[bit >> 5] >>> bit) & 1) return row;
      bits[bit >> 5] |= 1 << bit;
    }
    return -1;
  }

  findAll({ columns: [{ valid, words, width }], rows }: Batch, found: Int32Array): number {
    const { bits, least, span } = this;
    const leastLow = least | 0;
    let count = 0;
    for (let row = 0, at = 0; row < rows; row++, at = (at + width) | 0) {
      // The low word alone rules out nearly all.
      const bit = (words[at] - leastLow) | 0;
      if (bit < 0 || bit >= span || ((bits[bit >> 5] >>> bit) & 1) === 0 || valid[row] === 0) continue;
      if ((width === 1 ? words[row] : int64At(words, row)) === least + bit) found[count++] = row;
    }
    return count;
  }

  mayHold({ min, max }: RankRange): boolean {
    const { bits, least, span } = this;
    const last = Math.min(span - 1, Number(max) - least);
    for (let bit = Math.max(0, Number(min) - least); bit <= last; bit++) {
      const rest = bits[bit >> 5] >>> bit;
      if (rest & 1) return true;
      if (rest === 0) bit |= 31;
    }
    return false;
  }
}
