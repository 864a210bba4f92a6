// A commit ends even if its catalog refuses the change, and leaves a note. No run writes to the dataset past that note.
import { quoted, SluiceError, toFailure } from '../support/errors.ts';
import { joinLocation } from '../store/location.ts';
import { Deadline } from './clock.ts';
import { repair } from './finish.ts';
import { Log, pendingCatalogKey } from './log.ts';
import type { CatalogNote, CommitRecord } from './record.ts';

/** Throws CATALOG_PENDING unless the catalog has the change of a run's commit, or takes it now. */
export async function requireCatalog(location: string, run: string): Promise<void> {
  await catchUp(await Log.open(location), pendingCatalogKey(run));
}

export async function catchUp(log: Log, key: string): Promise<void> {
  const record = await notedRecord(log, key);
  if (!record) return;
  try {
    await repair(log, record, new Deadline(), true);
  } catch (cause) {
    const { message, transient } = toFailure(cause);
    const wayOut =
      'Remove the cause and run the job again, which updates the catalog first and adds no row twice. Or give up ' +
      `that change to the catalog, and free the dataset, by deleting ${joinLocation(log.store.location, key)}.`;
    const problem = `${describePending(log, record)} ${message}`;
    throw new SluiceError('CATALOG_PENDING', problem, { wayOut, cause, transient });
  }
  await log.store.delete([key]);
}

export async function notedRecord(log: Log, key: string): Promise<CommitRecord | undefined> {
  const note = await log.document<CatalogNote>(key);
  return note && log.record(note.number);
}

export function describePending(log: Log, { run, table }: CommitRecord): string {
  const label = quoted(`${table!.table.database}.${table!.table.name}`);
  return `Run ${run} is committed, catalog pending: its files are in ${log.store.location}, but table ${label} does not have the change yet.`;
}
