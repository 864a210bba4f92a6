// The note of an append that committed, but was taken for failed.
import { Log } from '../../dataset/log.ts';
import type { NewFile } from '../../dataset/record.ts';
import { putJson } from '../../store/json.ts';
import { joinLocation } from '../../store/location.ts';
import { openStore } from '../../store/registry.ts';
import { FORMAT_VERSION, type Versioned } from '../../store/versioned.ts';
import { sumBy } from '../../support/sum.ts';
import type { UnreportedAppend } from '../sink.ts';
import type { FoundTarget, PlannedDirectory } from './target.ts';

interface Unreported extends Versioned {
  run: string;
  keys: string[];
  rows: number;
  /** The run that has repeated it, and reported success. Not deleting the note lets that run's plan be retried. */
  repeatedBy?: string;
}

export async function noteUnreported(run: string, { plan, writer }: PlannedDirectory, add: NewFile[]) {
  if (!plan.unreportedKey || plan.change.mode !== 'append') return;
  const [keys, rows] = [add.map(({ key }) => key), sumBy(add, (file) => file.rows)];
  const note: Unreported = { formatVersion: FORMAT_VERSION, run, keys, rows };
  await putJson(await openStore(writer.location), plan.unreportedKey, note);
}

export async function findUnreported(
  run: string,
  key: string,
  { dataset: { location, files }, catalog }: FoundTarget,
  { plan }: PlannedDirectory,
): Promise<UnreportedAppend | undefined> {
  const log = await Log.open(location);
  const note = await log.document<Unreported>(key);
  if (!note) return undefined;
  const mayRepeat = plan.change.mode === 'append' && !plan.reload && (note.repeatedBy ?? run) === run;
  const keys = new Set(mayRepeat ? note.keys : []);
  return {
    run: note.run,
    rows: note.rows,
    files: files.filter((file) => keys.has(file.key)),
    table: catalog && `${catalog.name.database}.${catalog.name.name}`,
    note: joinLocation(location, key),
    settle: async (isRepeat) =>
      void (await (isRepeat
        ? putJson(log.store, key, { ...note, repeatedBy: run })
        : log.store.delete([key]))),
  };
}
