// Lists a table's keys, for the targets that delete the rows which it no longer has.
import { indexOfField } from '../../batch/types.ts';
import type { Description, Session } from '../../databases/database.ts';
import type { Selection } from '../../dataset/record.ts';
import { filledFiles, type TargetState } from '../../dataset/target-state.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import type { TargetView } from '../source.ts';
import { covers } from './incremental/ownership.ts';
import type { SqlRun } from './plan.ts';

/** What to select for that, if any target asks. */
export async function describeKeys(
  { job: { from, identity } }: SqlRun,
  session: Session,
  { source, fields }: Description,
  selection: Selection,
  targets: { state: TargetState; view: TargetView }[],
): Promise<Description | undefined> {
  const asking = targets.filter(({ view }) => view.keyColumns);
  if (asking.length === 0) return undefined;
  const flag = setting('delete-missing');
  if (from.where !== identity.where || from.query !== identity.query) {
    const problem = `With a date placeholder in the filter, ${flag} would remove the rows of all other dates.`;
    throw new SluiceError('USAGE', problem, 'Leave one of the two out.');
  }
  for (const { state } of asking) {
    const origins = filledFiles(state).map(({ committed }) => committed?.origin);
    if (
      !origins.some((origin) => origin?.selection && (origin.mixed || !covers(selection, origin.selection)))
    )
      continue;
    const problem = `Another source or filter has filled ${state.location} too, and ${flag} would remove its rows.`;
    const wayOut = `Leave it out, or give this job a target of its own. To keep only this job's rows, first replace all by a plain import with ${setting('overwrite')}.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  const wanted = new Set(asking.flatMap(({ view }) => view.keyColumns!));
  const columns = fields.map(({ name }) => name).filter((name) => wanted.has(name));
  // A mapping may name a column that is not among these.
  const mapped = Object.entries(source.mapColumnJava ?? {}).filter(([typed]) =>
    wanted.has(fields[indexOfField(fields, typed)]?.name),
  );
  return session.describe({ ...source, columns, mapColumnJava: Object.fromEntries(mapped) });
}
