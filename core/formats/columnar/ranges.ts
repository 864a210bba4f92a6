// Fetching the ranges of a file in which its columns lie, all of them side by side.
import type { ByteSource } from '../../batch/bytes.ts';
import type { Section } from '../format.ts';

const KB = 1024;
const MB = 1024 * KB;
/** What all columns together fetch at a time. As much again is on its way. */
export const WINDOW_BUDGET = 12 * MB;
export const LARGEST_WINDOW = 2 * MB;
const LARGEST_SINGLE_READ = 48 * MB;

export type Readable = Omit<ByteSource, 'size'>;

export function spanRanges(ranges: readonly Section[]): Section {
  const start = ranges.reduce((least, range) => Math.min(least, range.start), Infinity);
  return { start, end: ranges.reduce((most, range) => Math.max(most, range.end), 0) };
}

/** Fetches many small ranges in one request. Undefined where they are to be read a window at a time. */
export async function holdIfSmall(
  file: ByteSource,
  ranges: readonly Section[],
): Promise<Readable | undefined> {
  if (ranges.length === 0) return file;
  const { start, end } = spanRanges(ranges);
  if (end - start > Math.min(LARGEST_SINGLE_READ, MB + ranges.length * 256 * KB)) return undefined;
  const all = await file.read(start, end);
  return { name: file.name, read: async (from, to) => all.subarray(from - start, to - start) };
}

/** Sections of about `bytes` each, cut where row groups begin. */
export function cutAt(groups: readonly Section[], { size }: ByteSource, bytes: number): Section[] {
  const starts = groups.map(({ start }) => start).sort((left, right) => left - right);
  const cuts = [0];
  for (const start of starts.slice(1)) if (start - cuts[cuts.length - 1] >= bytes) cuts.push(start);
  return cuts.map((start, index) => ({ start, end: cuts[index + 1] ?? size }));
}

/** One range, read from front to back while its next window is on its way. */
export class RangeStream {
  protected readonly end: number;
  /** Where `unread` begins, and where the bytes that have been asked for end. */
  protected position: number;
  private requested: number;
  protected ahead: Promise<Buffer> | undefined;
  protected unread: Buffer = Buffer.alloc(0);

  constructor(
    protected readonly file: Readable,
    { start, end }: Section,
    protected window: number,
  ) {
    this.position = this.requested = start;
    this.end = end;
    this.fetchAhead();
  }

  protected async take(size: number): Promise<Buffer> {
    await this.buffer(size);
    const bytes = this.unread.subarray(0, size);
    this.pass(size);
    return bytes;
  }

  /** The same, with no copy of the rest of a window. */
  protected async takePart(size: number): Promise<Buffer> {
    const held = this.unread.length;
    if (held === 0 || held >= size) return this.take(size);
    return Buffer.concat([await this.take(held), await this.take(size - held)]);
  }

  protected pass(size: number): void {
    this.unread = this.unread.subarray(size);
    this.position += size;
  }

  /** Holds at least `size` bytes afterwards, or all that are left. */
  protected async buffer(size: number): Promise<void> {
    const buffers = this.unread.length > 0 ? [this.unread] : [];
    for (let held = this.unread.length; held < size && this.ahead;) {
      const buffer = await this.ahead;
      buffers.push(buffer);
      held += buffer.length;
      this.fetchAhead(size - held);
    }
    this.unread = buffers.length === 1 ? buffers[0] : Buffer.concat(buffers);
  }

  private fetchAhead(least = 0): void {
    const start = this.requested;
    this.requested = Math.min(this.end, start + Math.max(least, this.window));
    this.ahead = start < this.end ? this.file.read(start, this.requested) : undefined;
    // A failure is thrown where the bytes are needed, and is no crash if they never are.
    this.ahead?.catch(() => {});
  }
}
