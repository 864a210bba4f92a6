import { SluiceError } from '../support/errors.ts';
import { slices } from '../support/slices.ts';

/** The work so far is saved, and repeating the step goes on from there. */
export class OutOfTime extends SluiceError {
  constructor() {
    super('LIMIT', 'Time ran out while a commit was being finished.', { transient: true });
  }
}

/** Cuts long work into slices, and stops between two of them while there is still time to say so. */
export class Clock {
  readonly #deadlineMs: number;
  #longestSliceMs: number | undefined;

  constructor(deadlineMs = Infinity) {
    this.#deadlineMs = deadlineMs;
  }

  /** The first slice always runs, so that every call gets further. */
  async inSlices<T>(items: readonly T[], size: number, work: (slice: T[]) => Promise<void>): Promise<void> {
    for (const slice of slices(items, size)) {
      const startedMs = Date.now();
      if (this.#longestSliceMs !== undefined && startedMs + 3 * this.#longestSliceMs >= this.#deadlineMs) {
        throw new OutOfTime();
      }
      await work(slice);
      this.#longestSliceMs = Math.max(this.#longestSliceMs ?? 0, Date.now() - startedMs);
    }
  }
}
