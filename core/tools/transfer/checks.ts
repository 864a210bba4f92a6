import { fromFailure, setting, quoted, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import type { ImportPlan, ImportRun, ImportState } from '../../steps/import/state.ts';

/** Everything that must hold before the commit point. */
export function checkRun({ job }: ImportRun, { plan, done, failed }: ImportState): void {
  if (failed.length > 0 && done.length === 0) throw fromFailure(failed[0].failure);
  const read = sumBy(done, (split) => split.rows);
  const fresh = read - sumBy(done, (split) => split.known);
  const counted = sumBy(done, (split) => split.counted ?? 0);
  if (job.driver?.validate && counted !== read) {
    refuse(
      `Validation failed: the source counts ${counted} rows in ${plan.description.label}, but ${read} were read.`,
    );
  }
  for (const [index, { name, runChecks = {}, previousRows, target }] of plan.branches.entries()) {
    const results = done.map((split) => split.branches[index]);
    const which = plan.branches.length > 1 ? `Branch ${quoted(name)}` : 'The run';
    const written = sumBy(results, (result) =>
      result.spill ? result.rows : sumBy(result.files, (file) => file.rows),
    );
    const setAside = sumBy(results, (result) => result.dropped + result.quarantined);
    if (written + setAside !== fresh)
      refuse(`${which} read ${fresh} rows, but accounts for ${written + setAside}.`);
    if (failed.length > 0 && (target.oldFiles.length > 0 || target.reloaded || !canResume(plan))) {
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
    const rows = written + (plan.resumed?.rows[name] ?? 0);
    if (rows < minRows) refuse(`${which} has ${rows} rows, and ${setting('min-rows')} is ${minRows}.`);
    const drop = previousRows ? (100 * (previousRows - rows)) / previousRows : 0;
    if (drop > maxDropPercent) {
      refuse(
        `${which} has ${rows} rows where the last one had ${previousRows}, and ${setting('max-drop-percent')} is ${maxDropPercent}.`,
      );
    }
  }
}

/** The next run must come to the same place, and find the same lists there. */
function canResume({ increment, memory }: ImportPlan): boolean {
  return !memory?.rotates && increment?.known.location === increment?.location;
}

function refuse(problem: string): never {
  throw new SluiceError('CHECK_FAILED', `${problem} Nothing was changed.`);
}
