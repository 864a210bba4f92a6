import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { isBegun, type Planning, type State, type Table } from './state.ts';
import type { Transfer } from './transfer.ts';

/** The state before any table is planned. Large tables come first, so that none is begun last. */
export async function listTables({
  source,
}: Transfer): Promise<Omit<State, 'tables'> & { tables: Planning[] }> {
  const list = await source.listTables();
  const isList = 'tables' in list;
  const names = isList
    ? list.tables
        .toSorted((a, b) => (b.estimatedBytes ?? 0) - (a.estimatedBytes ?? 0))
        .map(({ name }) => name)
    : [list.table];
  return {
    isList,
    tables: names.map((name, index) => ({ phase: 'plan', index, name, restarts: 0, setbacks: 0, hints: {} })),
    notices: (isList && list.notices) || [],
    reads: 0,
  };
}

/** Two tables whose names differ in letter case only would share one catalog table. */
export function refuseSharedTargets(tables: Table[]): void {
  const seen = new Map<string, string>();
  for (const table of tables) {
    if (!isBegun(table)) continue;
    const [{ name = '', plan }, other] = [table, seen.get(table.plan.location)];
    seen.set(plan.location, name);
    if (other === undefined) continue;
    throw new SluiceError(
      'USAGE',
      `Tables ${[other, name]
        .sort()
        .map((each) => quoted(each))
        .join(' and ')} have the same name in the catalog or the target: ${plan.location}.`,
      `Leave one out with ${setting('exclude-tables')}, and import it with ${setting('hive-table')}.`,
    );
  }
}
