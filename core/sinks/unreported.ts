// The note of an append that committed, but was taken for failed.
import { Log, UNREPORTED_DIRECTORY } from '../dataset/log.ts';
import type { DataFile, Selection } from '../dataset/record.ts';
import { putJson } from '../store/json.ts';
import { joinLocation } from '../store/location.ts';
import { openStore } from '../store/registry.ts';
import { FORMAT_VERSION, type Versioned } from '../store/versioned.ts';
import { digest } from '../support/digest.ts';
import { sumBy } from '../support/sum.ts';
import type { UnreportedAppend } from './sink.ts';

interface Unreported extends Versioned {
  run: string;
  keys: string[];
  rows: number;
  /** The run that has repeated it, and reported success. Not deleting the note lets that run's plan be retried. */
  repeatedBy?: string;
}

export function toUnreportedKey(selection: Selection | undefined, fixed: Record<string, string>): string {
  return `${UNREPORTED_DIRECTORY}${digest([selection, fixed])}.json`;
}

export async function noteUnreported(
  run: string,
  key: string,
  location: string,
  add: { key: string; rows: number }[],
) {
  const [keys, rows] = [add.map((file) => file.key), sumBy(add, (file) => file.rows)];
  const note: Unreported = { formatVersion: FORMAT_VERSION, run, keys, rows };
  await putJson(await openStore(location), key, note);
}

export async function findUnreported(
  run: string,
  key: string,
  { location, files, table }: { location: string; files: DataFile[]; table?: string },
  onlyAppends: boolean,
): Promise<UnreportedAppend | undefined> {
  const log = await Log.open(location);
  const note = await log.document<Unreported>(key);
  if (!note) return undefined;
  const keys = new Set(onlyAppends && (note.repeatedBy ?? run) === run ? note.keys : []);
  return {
    run: note.run,
    rows: note.rows,
    files: files.filter((file) => keys.has(file.key)),
    table,
    note: joinLocation(location, key),
    settle: async (isRepeat) =>
      void (await (isRepeat
        ? putJson(log.store, key, { ...note, repeatedBy: run })
        : log.store.delete([key]))),
  };
}
