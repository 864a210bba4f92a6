import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { Progress } from './state.ts';
import type { Transfer } from './transfer.ts';

/** The rows that the last whole run wrote to a target. */
export const ROWS_NOTE = 'rows';

/** The rows of each branch, with those of the partial runs that this one completes. */
export function countRows({ branches }: Transfer, { plan, done }: Progress): Record<string, number> {
  const count = (name: string, branch: number): number =>
    sumBy(done, (split) => split.branches[branch].rows) + (plan.earlierRows?.[name] ?? 0);
  return Object.fromEntries(branches.map(({ name }, branch) => [name, count(name, branch)]));
}

/** What must hold before the commit point. */
export function checkRead(transfer: Transfer, table: Progress): void {
  const { plan, done, failed } = table;
  const outcome = transfer.sink.writesAtOnce
    ? 'Its rows have been sent, but no checkpoint has moved.'
    : 'Nothing was changed.';
  const refuse = (problem: string): never => {
    throw new SluiceError('CHECK_FAILED', `${problem} ${outcome}`);
  };
  const [read, counts] = [sumBy(done, (split) => split.rows), countRows(transfer, table)];
  for (const [index, { name, runChecks = {} }] of transfer.branches.entries()) {
    const { previousRows, replaces } = plan.branches[index];
    const results = done.map((split) => split.branches[index]);
    const which = plan.branches.length > 1 ? `Branch ${quoted(name)}` : 'The run';
    const known = sumBy(results, ({ rows, dropped, quarantined }) => rows + dropped + quarantined);
    if (known !== read) refuse(`${which} read ${read} rows, but accounts for ${known}.`);
    if (failed.length > 0 && (replaces || !plan.canResume)) {
      const { code, message } = failed[0].failure;
      throw new SluiceError(
        code,
        `${message} A partial run never replaces old data, and must be one that the next can complete, so nothing was changed.`,
      );
    }
    const { minRows = 0, maxRejected = Infinity, maxDropPercent = Infinity } = runChecks;
    const rejected = sumBy(results, (result) => result.rejected);
    if (rejected > maxRejected)
      refuse(`${which} rejected ${rejected} rows, and ${setting('max-rejected')} is ${maxRejected}.`);
    // Only a whole result can be measured against a least size.
    if (failed.length > 0) continue;
    const rows = counts[name];
    if (rows < minRows) refuse(`${which} has ${rows} rows, and ${setting('min-rows')} is ${minRows}.`);
    if (previousRows && (100 * (previousRows - rows)) / previousRows > maxDropPercent)
      refuse(
        `${which} has ${rows} rows where the last one had ${previousRows}, and ${setting('max-drop-percent')} is ${maxDropPercent}.`,
      );
  }
}
