import { createHash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hasEnded, processTag } from '../../support/liveness.ts';
import { ABANDONED_AFTER_MS, SCRATCH_PREFIX } from '../keys.ts';
import type { PutOptions } from '../store.ts';
import * as files from './files.ts';

/** Followed by the process and a random part, with a dot between. */
const DRAFT_PREFIX = `${SCRATCH_PREFIX}draft.`;

/** Writes a draft beside `path` and moves it into place in one step, so that a kill never leaves half a file. */
export async function putFile(
  path: string,
  bytes: Uint8Array,
  options: PutOptions,
  privateRoot?: string,
): Promise<boolean> {
  if (options.ifMatch !== undefined && files.readEtag(path) !== options.ifMatch) return false;
  const draft = join(dirname(path), `${DRAFT_PREFIX}${processTag()}.${randomUUID()}`);
  const open = (): number => fs.openSync(draft, 'wx', privateRoot ? 0o600 : 0o666);
  const descriptor = files.inDirectory(dirname(path), open, privateRoot).created;
  let moved = false;
  try {
    try {
      fs.writeFileSync(descriptor, bytes);
      files.stamp(descriptor, options.ifMatch);
      if (!options.temporary) await files.flushFile(descriptor);
    } finally {
      fs.closeSync(descriptor);
    }
    if (options.ifAbsent) {
      if (!files.succeeds(['EEXIST'], () => fs.linkSync(draft, path))) return false;
    } else if (options.ifMatch !== undefined) {
      moved = replaceVersion(path, options.ifMatch, draft);
      if (!moved) return false;
    } else {
      fs.renameSync(draft, path);
      moved = true;
    }
  } finally {
    if (!moved) files.removeFile(draft);
  }
  if (!options.temporary) await files.flushDirectory(dirname(path));
  return true;
}

/** Removes the drafts and claims of killed puts, and the directories below `kept` that held nothing else. */
export function sweepPuts(directory: string, kept: string, deep: boolean): void {
  for (const entry of files.listEntries(directory)) {
    const path = join(directory, entry.name);
    if (deep && entry.isDirectory()) sweepPuts(path, kept, deep);
    const isDraft = entry.name.startsWith(DRAFT_PREFIX);
    const isClaim = entry.isSymbolicLink() && entry.name.startsWith(SCRATCH_PREFIX);
    const orphaned = isDraft && hasEnded(entry.name.slice(DRAFT_PREFIX.length).split('.')[0]);
    if (!orphaned && !((isDraft || isClaim) && isStale(path))) continue;
    files.removeFile(path);
    files.removeEmpty(dirname(path), kept);
  }
}

export function isStale(path: string): boolean {
  const stats = files.unless(files.MISSING, () => fs.lstatSync(path));
  return stats !== undefined && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS;
}

/**
 * Compare-and-swap without a lock, which a killed holder would never release. Writers compete to create one symbolic
 * link per version, naming its successor. Whoever sees the link moves that draft into place, which can happen only once.
 */
function replaceVersion(path: string, etag: string, draft: string): boolean {
  const version = createHash('sha256')
    .update(`${basename(path)}/${etag}`)
    .digest('hex');
  const claim = join(dirname(path), SCRATCH_PREFIX + version);
  const won = files.succeeds(['EEXIST'], () => fs.symlinkSync(basename(draft), claim));
  const successor = won ? basename(draft) : files.unless(files.MISSING, () => fs.readlinkSync(claim));
  // Checked after the claim is read: a claim made for a version that has been replaced already counts for nothing.
  if (successor && files.readEtag(path) === etag) {
    files.unless(files.MISSING, () => fs.renameSync(join(dirname(path), successor), path));
  }
  files.removeFile(claim);
  return won && !fs.existsSync(draft);
}
