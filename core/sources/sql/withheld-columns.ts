import { indexOfField } from '../../batch/types.ts';
import type { Description, Session } from '../../databases/database.ts';
import type { TargetState } from '../../dataset/target-state.ts';
import { hasCode, setting, quoted, SluiceError } from '../../support/errors.ts';
import type { TargetView } from '../source.ts';

/**
 * MySQL does not list a column on which the account has no privilege, so it looks dropped, and the dataset's values
 * would become NULL. Only selecting it by name tells the two apart.
 */
export async function refuseWithheldColumns(
  session: Session,
  description: Description,
  { location, columns: stored }: TargetState,
  { columns: filled, unfilled }: TargetView,
): Promise<void> {
  const { source, columns, label } = description;
  if (!session.traits.hidesDeniedColumns || source.table === undefined || source.columns) return;
  const known = [...columns, ...filled.map((name) => ({ name }))];
  for (const name of new Set([...unfilled, ...stored])) {
    if (indexOfField(known, name) >= 0) continue;
    try {
      await session.query(session.limitSql(session.probeSql(description, session.quoteName(name)), 0));
    } catch (error) {
      if (hasCode(error, 'DATABASE')) continue;
      if (!hasCode(error, 'DENIED')) throw error;
      const problem = `${location} has the column ${quoted(name)}, which this account may not read in ${label}.`;
      const wayOut = `Grant SELECT on it, or list the other columns with ${setting('columns')} to go on without its values.`;
      throw new SluiceError('DENIED', problem, wayOut);
    }
  }
}
