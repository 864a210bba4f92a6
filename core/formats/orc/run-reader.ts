import { MOST_RUN_BYTES, MOST_RUN_VALUES, type RunDecoder } from './decode-runs.ts';
import { endsEarly, type StreamReader } from './stream-reader.ts';

/** The values of a stream of runs, which can be looked at before they are taken. */
export class RunReader {
  /** Two words for each value. */
  private words = new Int32Array(0);
  private at = 0;
  private end = 0;

  constructor(
    private readonly stream: StreamReader,
    private readonly decode: RunDecoder,
  ) {}

  /** Decoded, and not taken. */
  get held(): number {
    return this.end - this.at;
  }

  /** The next `count` values, which are good until the next call. */
  async peek(count: number): Promise<Int32Array> {
    const { stream } = this;
    if (this.held < count) this.makeRoom(count);
    while (this.end < this.at + count) {
      if (stream.buffered < MOST_RUN_BYTES && stream.hasMore) await stream.fill(MOST_RUN_BYTES);
      if (stream.buffered === 0) throw endsEarly();
      this.decodeRuns(count);
    }
    return this.words.subarray(this.at * 2, (this.at + count) * 2);
  }

  async take(count: number): Promise<Int32Array> {
    const values = await this.peek(count);
    this.at += count;
    return values;
  }

  private decodeRuns(count: number): void {
    const { stream, words } = this;
    const least = stream.hasMore ? MOST_RUN_BYTES : 1;
    while (this.end < count && stream.buffered >= least)
      this.end += this.decode(stream.cursor, words, this.end);
  }

  private makeRoom(count: number): void {
    const held = this.words.subarray(this.at * 2, this.end * 2);
    const size = (count + MOST_RUN_VALUES) * 2;
    if (size > this.words.length) this.words = new Int32Array(size);
    this.words.set(held);
    this.end -= this.at;
    this.at = 0;
  }
}

/** The sum of some lengths, or Infinity where one is too long for any batch. */
export function sumLengths(words: Int32Array): number {
  let sum = 0;
  let excess = 0;
  for (let at = 0; at < words.length; at += 2) {
    sum += words[at];
    excess |= words[at + 1] | (words[at] >> 31);
  }
  return excess === 0 ? sum : Infinity;
}
