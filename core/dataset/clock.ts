import { SluiceError } from '../support/errors.ts';
import { slices } from '../support/slices.ts';

/** The work so far is saved, and repeating the step goes on from there. */
export class OutOfTime extends SluiceError {
  constructor() {
    super('LIMIT', 'Time ran out while a commit was being finished.', { transient: true });
  }
}

/** Cuts long work into slices, and starts none that might end after `stopMs`, the step's `windDownMs`. */
export class Deadline {
  #longestMs: number | undefined;

  constructor(private readonly stopMs = Infinity) {}

  /** The first slice always runs, so that every call gets further. */
  async inSlices<T>(items: readonly T[], size: number, work: (slice: T[]) => Promise<void>): Promise<void> {
    for (const slice of slices(items, size)) {
      const startedMs = Date.now();
      if (this.#longestMs !== undefined && startedMs + this.#longestMs >= this.stopMs) throw new OutOfTime();
      await work(slice);
      this.#longestMs = Math.max(this.#longestMs ?? 0, Date.now() - startedMs);
    }
  }
}
