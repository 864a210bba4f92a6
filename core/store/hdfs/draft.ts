// A draft is a directory with a name that is never used again, which holds a file on its way to its place.
// Every rename of the file, or of the one that it replaces, passes through that directory. So once the directory is
// gone, nothing that a stalled process or a delayed request does can have any effect.
import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { quoted, SluiceError } from '../../support/errors.ts';
import { hasEnded, processTag } from '../../support/liveness.ts';
import { ABANDONED_AFTER_MS, SCRATCH_PREFIX } from '../keys.ts';
import type { FileStatus, FileSystem } from './file-system.ts';

/** Where a draft keeps the file that it replaces. */
export const OLD = `${SCRATCH_PREFIX}old`;

const MAX_NAME_BYTES = 255;

export function createDraftName(): string {
  return `${processTag()}.${randomBytes(8).toString('hex')}`;
}

export function isAbandoned({ pathSuffix, modificationTime }: FileStatus): boolean {
  return hasEnded(pathSuffix.split('.')[0]) || Date.now() - modificationTime > ABANDONED_AFTER_MS;
}

/** An append keeps a file's id, and so does a truncation. */
export function computeEtag({ fileId, length, modificationTime }: FileStatus): string {
  return `${fileId}-${length}-${modificationTime}`;
}

/** Refuses a path that HDFS cannot have. A staged file gets its name only after the commit point. */
export function checkPath(path: string): string {
  for (const name of path.split('/')) {
    if (Buffer.byteLength(name) > MAX_NAME_BYTES) {
      const problem = `${quoted(name)} is over the ${MAX_NAME_BYTES} bytes of a file name.`;
      throw new SluiceError('LIMIT', problem, 'Use shorter names or partition values.');
    }
    if (name.includes(':'))
      throw new SluiceError('USAGE', `${quoted(name)} cannot name a file on HDFS: it holds a colon.`);
  }
  return path;
}

/** The file at `path`, if there is one. */
export async function statTarget(files: FileSystem, path: string): Promise<FileStatus | undefined> {
  const status = await files.stat(path);
  if (status?.type !== 'DIRECTORY') return status;
  throw new SluiceError('STORE', `Cannot write ${files.root}${path}: it is a directory.`, 'Move it away.');
}

/**
 * Moves a draft's file to `path`, over the file that is `there`. True if that is known to have happened.
 * HttpFS takes two renames, and a draft that holds both its file and `OLD` is between them.
 */
export async function moveIn(
  files: FileSystem,
  file: string,
  path: string,
  there?: FileStatus,
): Promise<boolean> {
  if (await files.rename(file, path, { overwrite: there !== undefined })) return true;
  // A retry may have met its own work, and what is at `path` must then stay.
  if (!there || !(await files.stat(file))) return false;
  const old = posix.join(posix.dirname(file), OLD);
  const isCommitted = (await files.rename(path, old)) || (await files.stat(old))?.fileId === there.fileId;
  if (isCommitted) await files.rename(file, path);
  return isCommitted;
}
