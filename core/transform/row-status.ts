import { SluiceError } from '../support/errors.ts';
import type { OnFail } from '../job/transforms.ts';

export const KEPT = 0;
export const FILTERED = 1;
export const DROPPED = 2;
export const QUARANTINED = 3;

/** What becomes of each row of a batch. */
export class RowStatus {
  of = new Uint8Array(0);
  /** Why each quarantined row is. */
  readonly reasons = new Map<number, string>();
  /** Whether a check, and not just a filter, has removed a row. */
  anyRejected = false;
  #rows = 0;
  #runs = new Int32Array(0);

  /** With `keysFiltered`, filtered rows are still converted, so that their keys are known. */
  constructor(private readonly keysFiltered: boolean) {}

  reset(rows: number): void {
    if (this.of.length < rows) [this.of, this.#runs] = [new Uint8Array(rows), new Int32Array(rows + 1)];
    else this.of.fill(KEPT);
    this.#rows = rows;
    this.reasons.clear();
    this.anyRejected = false;
  }

  /** The runs of rows with a status, as pairs of first row and end. The next call reuses the result. */
  findRuns(status: number): Int32Array {
    const { of } = this;
    const runs = this.#runs;
    const rows = this.#rows;
    let length = 0;
    for (let row = 0; row < rows; row++) {
      if (of[row] !== status) continue;
      runs[length++] = row;
      while (row < rows && of[row] === status) row++;
      runs[length++] = row;
    }
    return runs.subarray(0, length);
  }

  /** Whether the row is still to be written anywhere. */
  isWanted(row: number): boolean {
    return this.of[row] === KEPT || this.of[row] === QUARANTINED;
  }

  /** Whether a built-in converter must still work out the row's values. */
  needsValues(row: number): boolean {
    return this.isWanted(row) || (this.keysFiltered && this.of[row] === FILTERED);
  }

  /** A row's first fault counts. `reason` holds no value, since a later transform or another branch may mask it. */
  reject(row: number, onFail: OnFail, reason: string): void {
    if (this.of[row] !== KEPT) return;
    if (onFail === undefined || onFail === 'fail') {
      const wayOut = 'Set its onFail to "quarantine" to see such rows, or to "drop".';
      throw new SluiceError('CHECK_FAILED', `A row failed a transform: ${reason}.`, wayOut);
    }
    this.anyRejected = true;
    this.of[row] = onFail === 'drop' ? DROPPED : QUARANTINED;
    if (onFail === 'quarantine') this.reasons.set(row, reason);
  }
}
