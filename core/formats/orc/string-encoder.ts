import { Column } from '../../batch/column.ts';
import { SLACK } from '../../batch/ops/copy-bytes.ts';
import { takeRows } from '../../batch/ops/take.ts';
import { Dictionary, FEWEST_REPEATS, MAX_ENTRIES, TRIAL_VALUES } from '../columnar/dictionary.ts';
import { scratchInts } from '../columnar/scratch.ts';
import type { Encoder, StripeEncoding } from './encoders.ts';
import { ENCODING, STREAM } from './messages.ts';
import type { Summary } from './statistics.ts';
import { RunWriter, type StreamSettings, StreamWriter } from './stream-writer.ts';

/** A dictionary whose entries were used less often than this is not tried again. */
const FEWEST_USES = 4;

const scratch = scratchInts();
const marks = scratchInts();
const distinct = new Column({ kind: 'string' }, 0);

/**
 * Strings and binaries. A stripe has a dictionary for all of a column's values or for none, so its first values decide,
 * and a dictionary that grows too large ends the stripe.
 */
export class StringEncoder implements Encoder {
  readonly streams: StreamWriter[];
  private readonly indexes: RunWriter;
  private readonly data: StreamWriter;
  private readonly entries: StreamWriter;
  private readonly lengths: RunWriter;
  private dictionary: Dictionary | undefined;
  private usesDictionary = false;
  private count = 0;

  /** Binaries cannot have a dictionary, and so get no `dictionaryBytes`. */
  constructor(settings: StreamSettings, dictionaryBytes?: number) {
    this.indexes = new RunWriter(STREAM.DATA, settings);
    this.data = new StreamWriter(STREAM.DATA, settings);
    this.entries = new StreamWriter(STREAM.DICTIONARY_DATA, settings);
    this.lengths = new RunWriter(STREAM.LENGTH, settings);
    this.streams = [this.indexes, this.data, this.entries, this.lengths];
    if (dictionaryBytes) this.dictionary = new Dictionary({ kind: 'string' }, dictionaryBytes, true);
  }

  get heldBytes(): number {
    const { dictionary } = this;
    if (!dictionary || !this.usesDictionary) return 0;
    // Its buffers grow by halves, and it is held once more as a stream.
    return dictionary.size > MAX_ENTRIES ? Infinity : dictionary.byteLength * 2;
  }

  write(values: Column, count: number, summary: Summary): void {
    const indexes = scratch(count);
    const { dictionary } = this;
    let known = 0;
    if (dictionary && this.count === 0) {
      known = Math.min(count, TRIAL_VALUES);
      dictionary.lookUp(values, 0, known, indexes);
      this.usesDictionary = known - dictionary.size >= known * FEWEST_REPEATS;
    }
    this.count += count;
    summary.sum += values.offsets[count];
    if (!dictionary || !this.usesDictionary) {
      // ORC has no bounds for binaries.
      if (values.type.kind === 'string') summary.include(values, count);
      return this.writePlain(this.data, values, count);
    }
    dictionary.lookUp(values, known, count, indexes);
    this.indexes.appendIntegers(indexes, 1, count, false);
    if (dictionary.size * FEWEST_USES > count) summary.include(values, count);
    else summary.include(distinct, takeDistinct(dictionary, indexes, count));
  }

  finishStripe(): StripeEncoding {
    const { dictionary, usesDictionary, count } = this;
    this.count = 0;
    this.usesDictionary = false;
    if (!dictionary || !usesDictionary) {
      dictionary?.clear();
      return { encoding: { kind: ENCODING.DIRECT_V2 }, indexed: [this.data, this.lengths] };
    }
    const { size } = dictionary;
    this.writePlain(this.entries, dictionary.entries, size);
    dictionary.clear();
    if (size * FEWEST_USES > count && size > TRIAL_VALUES) this.dictionary = undefined;
    const encoding = { kind: ENCODING.DICTIONARY_V2, dictionarySize: size };
    return { encoding, indexed: [this.indexes], dictionary: [this.entries, this.lengths] };
  }

  private writePlain(stream: StreamWriter, { bytes, offsets }: Column, count: number): void {
    const lengths = scratch(count);
    for (let row = 0; row < count; row++) lengths[row] = offsets[row + 1] - offsets[row];
    this.lengths.appendIntegers(lengths, 1, count, false);
    stream.append(bytes.subarray(0, offsets[count]));
  }
}

/** Copies the entries that are in use to `distinct`, and counts them. */
function takeDistinct({ entries, size }: Dictionary, indexes: Int32Array, count: number): number {
  const used = marks(size).fill(0, 0, size);
  for (let row = 0; row < count; row++) used[indexes[row]] = 1;
  let found = 0;
  for (let index = 0; index < size; index++) if (used[index] === 1) used[found++] = index;
  takeRows(distinct, 0, entries, used, found);
  distinct.reserveBytes(distinct.offsets[found] + SLACK);
  return found;
}
