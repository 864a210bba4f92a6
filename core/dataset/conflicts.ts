import { isDeepStrictEqual } from 'node:util';
import { quoted } from '../support/errors.ts';
import { isDataKey, type Log } from './log.ts';
import type { CommitRecord, Layout, PendingCommit } from './record.ts';

/** The run's own record, or the reason why it can never have one, or the first number that is still free. */
type LogSlot = { record: CommitRecord } | { conflict: string } | { free: number };

/**
 * Reads the log from the commit after `base`. Records never change, so everyone who asks, however late, finds
 * the same record or the same conflict. Without a pending commit, only the record is looked for.
 */
export async function findLogSlot(
  log: Log,
  run: string,
  base: number,
  pending?: PendingCommit,
): Promise<LogSlot> {
  for (let number = base + 1; ; number++) {
    const record = await log.record(number);
    if (!record) return { free: number };
    if (record.run === run) return { record };
    const clash = pending && clashWith(pending, record);
    if (clash)
      return { conflict: `Run ${record.run} committed to ${log.store.location} first, and ${clash}.` };
  }
}

/** A file that no commit made may be in the way of one whose name does not carry the run. */
export async function findTakenKey(log: Log, pending: PendingCommit): Promise<string | undefined> {
  const keys = new Set(pending.add.map(({ key }) => key).filter((key) => !key.includes(pending.run)));
  const taken = keys.size > 0 ? (await log.listing()).find(({ key }) => keys.has(key)) : undefined;
  return taken && `${log.store.location} already has a file ${quoted(taken.key)}.`;
}

/** A voided commit counts too: the pending commit's run may have read its files while they were visible. */
function clashWith(pending: PendingCommit, other: CommitRecord): string | undefined {
  const notes = Object.keys({ ...other.notes, ...other.lastWinsNotes });
  const note = notes.find((name) => Object.hasOwn(pending.notes, name));
  if (note !== undefined) return `moved ${quoted(note)}`;

  const own = new Set([...pending.add, ...pending.remove].map(({ key }) => key));
  const claims = new Set(pending.claims.map((directory) => directory.replace(/\/$/, '')));
  const file = [...other.add, ...other.remove].find(
    ({ key }) => own.has(key) || (isDataKey(key) && listDirectories(key).some((each) => claims.has(each))),
  );
  if (file) return `changed ${quoted(file.key)}`;

  return isDeepStrictEqual(withoutCodec(pending.layout), withoutCodec(other.layout))
    ? undefined
    : 'has other columns or another format';
}

/** Every directory that holds a key, from `''` down, without trailing slashes. */
export function listDirectories(key: string): string[] {
  return key.split('/').map((_, depth, names) => names.slice(0, depth).join('/'));
}

/** Each file names its own codec, so codecs may mix. */
function withoutCodec(layout: Layout): unknown {
  return JSON.parse(JSON.stringify({ ...layout, format: { ...layout.format, codec: undefined } }));
}
